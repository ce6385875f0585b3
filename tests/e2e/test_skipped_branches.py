"""A loop's bound is uniform in the default build, and follows the lane in an #if branch that this build skips."""

import support

PRELUDE = """\
__device__ int lane() { return threadIdx.x; }
#define BODY { return lane(); }
#define HEAD(name) __device__ int name()
#define DEFINE(name) __device__ int name() { return lane(); }
#define DEFINE_LAST __device__ int last() { return lane(); }
#define DEFINE_PASTED(a, b) __device__ int l##a##b() { return lane(); }
#define JOIN(a, b) a##b
#define DEFINE_JOINED(start) __device__ int JOIN(start, st)() { return lane(); }
#define DEFINE_NESTED DEFINE(last)
#define DEFINE_ALIAS DEFINE
#define DEFINE_CLASS struct Limits { __device__ int last() { return lane(); } };
#define EACH_NAME(action) action(first) action(last)
#define NOTHING(name)
#define SAME(...) __VA_ARGS__
#define BOUNDED(threads) __launch_bounds__(threads)
typedef int Count;
struct Plain {};
struct Functor { __device__ int operator()(); };
template <class T> __device__ int last_of() { return 3; }
template <class T> struct Traits { __device__ static int last() { return 3; } };
"""
FUNCTION = "__device__ int last() { return 3; }"

# (the default build's definition, the bound, [what the other build has in its place])
REDEFINED = [
    (FUNCTION, "last()", [
        "__device__ int last() BODY", "__device__ Count (last)() BODY", "__device__ auto last() -> int BODY",
        'extern "C" { __device__ int last() BODY }', "namespace own { __device__ int last() BODY } using own::last;",
        "HEAD(last) { return lane(); }", "static HEAD(last) { return lane(); }", "DEFINE(last)", "static DEFINE(last)",
        "NOTHING(a) DEFINE(last)", "DEFINE_LAST", "int count = 1; DEFINE_LAST", "DEFINE_PASTED(a, st)",
        "DEFINE_JOINED(la)", "DEFINE_NESTED", "DEFINE_ALIAS(last)", "EACH_NAME(DEFINE)", "SAME(DEFINE_LAST)",
        "SAME(__device__ int last() { return lane(); })", "FROM_A_MISSING_HEADER(last)",
        "#define POINTER __device__ int (*const last)() = lane;\nPOINTER",
        "#define BOTH __device__ int JOIN(fir, st)() BODY __device__ int JOIN(la, st)() BODY\nBOTH",
        "#define TWO_JOINED DEFINE_JOINED(fir) DEFINE_JOINED(la)\nTWO_JOINED",
        "#ifdef WIDE\n__device__ int last(int = 0) {\n#else\n__device__ int last() {\n#endif\nreturn lane(); }"]),
    (f"struct Limits {{ {FUNCTION} }};", "Limits().last()", [
        "struct Limits { DEFINE(last) };", "struct Limits { DEFINE_LAST };", "DEFINE_CLASS",
        "NOTHING(a) struct Limits { __device__ int last() { return lane(); } };",
        "struct Base { __device__ int last() { return lane(); } }; struct Limits : Base {};"]),
    ("struct Limits { int last; __device__ Limits() : last(3) {} };", "Limits().last", [
        "struct Limits { int last; __device__ Limits() : last(lane()) {} };", "struct Limits { int last = lane(); };"]),
    ("struct Limits { __device__ operator int() { return 3; } };", "(int)Limits()", [
        "struct Limits { __device__ operator int() { return lane(); } };"]),
    ("__device__ int operator+(Plain, int) { return 3; }", "(Plain() + 1)", [
        "__device__ int operator+(Plain, int) { return lane(); }",
        "#define ADD(T) __device__ int operator+(T, int) { return lane(); }\nADD(Plain)",
        "#define ADD __device__ int operator+(Plain, int) { return lane(); }\nADD"]),
    ("__device__ int Functor::operator()() { return 3; }", "Functor()()", [
        "#define CALL __device__ int Functor::operator()() { return lane(); }\nCALL"]),
    ("", "last_of<int>()", ["#define OF_INT template <> __device__ int last_of<int>() { return lane(); }\nOF_INT"]),
    ("enum { WIDTH = 32 };", "(threadIdx.x < WIDTH)", ["#define WIDTHS enum { NONE, WIDTH, WIDER };\nWIDTHS"]),
    ("", "Traits<int>::last()", [
        "template <> struct Traits<int> { __device__ static int last() { return lane(); } };",
        "template <> __device__ int Traits<int>::last() { return lane(); }",
        "#define SPECIALISE(T) template <> struct Traits<T> { static DEFINE_LAST };\nSPECIALISE(int)"]),
]

ONLY_USED = [
    "__device__ int twice() { return 2 * last(); }",
    "struct Pool { int size; int tasks() const { const int a = 1, b = last(); return a + b; } };",
    "#define TWICE(name) __device__ int name() { return 2 * last(); }\nTWICE(twice)",
    "__global__ void BOUNDED(last) other() {}",
]


class SkippedBranches(support.Case):
    def verdict(self, default, bound, other):
        folder = self.new_folder()
        support.write_files(folder, {"a.cu": f"""{PRELUDE}#ifdef OTHER\n{other}\n#else\n{default}\n#endif
__global__ void count(int *data)
{{
    for (int i = 0; i < {bound}; i++)
        data[threadIdx.x] += __ballot(1);
    __syncthreads();
}}
"""})
        (finding,) = self.report(".", cwd=folder)["findings"]
        return finding["verdict"]

    def test_another_definition_calls_for_a_ballot(self):
        self.check_each(lambda case: self.assertEqual(self.verdict(*case), "computed"),
                        [(default, bound, other) for default, bound, others in REDEFINED for other in others])

    def test_an_operator_that_a_macro_adds_to_a_class_calls_for_a_ballot(self):
        limits = """#define PICK __device__ int operator[](int) const { return lane(); }
struct Limits {
    __device__ int operator[](long) const { return 3; }
#ifdef PICKING
    PICK
#endif
};"""
        self.assertEqual(self.verdict(limits, "Limits()[1]", ""), "computed")

    def test_a_mere_use_does_not(self):
        self.check_each(lambda other: self.assertEqual(self.verdict(FUNCTION, "last()", other), "full"), ONLY_USED)

    def test_a_register_that_another_build_names_has_no_value(self):
        self.write("k.cu", """\
#ifdef BY_LANE
#define UNIT "%%laneid"
#else
#define UNIT "%%warpid"
#endif
__global__ void k(int *d)
{
    int unit;
    asm("mov.u32 %0, " UNIT ";" : "=r"(unit));
    if (unit & 1) d[0] = __ballot(d[1]);
    __syncthreads();
}
""")
        (site,) = self.report(env={"SHFLSYNC_LIMITS": "pass-tokens=0"})["findings"]
        self.assertEqual(site["verdict"], "computed")

    def test_a_moved_jump_skips_the_plain_statements_of_another_build(self):
        self.write("k.cu", """\
__device__ int count;
__device__ int tally(int v)
{
    if (v > 20) {
        if (v % 3 == 0) return 1;
#ifdef COUNTED
        v = atomicAdd(&count, 1);
#endif
    }
    return __ballot(v & 1);
}
__global__ void k(int *d) { d[threadIdx.x] = tally(d[threadIdx.x]); __syncthreads(); }
""")
        self.shflsync("fix", "--no-verify", ".", env={"SHFLSYNC_LIMITS": "pass-tokens=0"})
        self.assertIn("{ returns = true; goto rejoin; }", self.read("k.cu"))
