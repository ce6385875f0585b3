"""Each function is read once, and what a limit leaves unread never counts as proved."""

import re

import shortcuts
import support

SITE = "__shfl_sync(0xffffffff, v, 0)"
LIMITS = re.findall(r'X\(LIMIT_\w+, "([a-z-]+)"', (support.ROOT / "lib/limits.h").read_text())
LIMITS_OF_PRECISION = [limit for limit in LIMITS if limit != "run-tokens"]
HANG = f"""\
template <int N> struct Tile {{
    static __device__ int lead(int v) {{ return {SITE}; }}
}};
template <int N> __global__ void k(int *d)
{{
    for (int i = 0; i < 3; i++)
        if (threadIdx.x < N + i)
            d[threadIdx.x] = Tile<N>::lead(d[0]);
    __syncthreads();
}}
template <int N> void start(int *d) {{ k<N><<<1, 64>>>(d); }}
void run(int *d) {{ start<8>(d); }}
"""


def least(limit):
    return {"SHFLSYNC_LIMITS": f"{limit}=0"}


class LeastLimits(support.Case):
    @support.once_for_both_builds
    def test_no_mask_gets_bolder(self):
        for group in ("calls", "divergent", "uniform"):
            folder = support.ROOT / "fixtures" / group
            usual = shortcuts.verdicts(folder, ["--select=legacy"], {})
            self.assertIn("computed", usual.values())

            def check(limit):
                limited = shortcuts.verdicts(folder, ["--select=legacy"], least(limit))
                self.assertEqual([site for site, verdict in usual.items()
                                  if limited[site] in ("full", "kept") and limited[site] != verdict], [])

            self.check_each(check, LIMITS_OF_PRECISION)

    def test_a_hang_gets_no_all_clear(self):
        self.write("k.cu", HANG)
        self.assertIn("mask-too-wide", self.shflsync("check", status=(0, 1)).stdout)

        def check(limit):
            self.assertEqual(self.report(env=least(limit), status=None)["sync_sites"]["proved"], 0)
            self.assertNotIn("nothing to do", self.shflsync("check", env=least(limit), status=None).stdout)

        self.check_each(check, LIMITS_OF_PRECISION)

    def test_a_run_that_would_fill_the_memory_is_refused(self):
        legacy = "__global__ void k(int *d) { d[0] = __ballot(1); }\n"
        self.write("k.cu", legacy)
        self.write("other.cu", legacy.replace("k(", "other("))
        self.assertIn("past the limit `run-tokens`", self.shflsync("fix", env=least("run-tokens"), status=2).stderr)
        self.assertEqual(self.read("k.cu"), legacy)

    def test_the_manual_lists_each(self):
        manual = (support.ROOT / "docs/architecture.md").read_text()
        self.assertEqual([limit for limit in LIMITS if f"`{limit}`" not in manual], [])

    def test_an_unknown_name_is_an_error(self):
        self.write("k.cu", HANG)
        self.assertIn("'depth=0' is not the name of a limit", self.shflsync("check", env=least("depth"), status=2).stderr)


class AsWritten(support.Case):
    """In each program, `pick` seems to be uniform, and the one that runs is not."""

    LANE = "struct Lane { template <class T> static __device__ int pick(T) { return threadIdx.x; } };\n"
    PRIMARY = "template <class T> struct Policy { static __device__ int pick(T) { return 0; } };\n"
    SITE = "if (%s < 5) d[0] = __ballot(d[1]);"
    KERNEL = "template <class T> __global__ void k(int *d, T n) { %s }\nvoid run(int *d) { k<<<1, 64>>>(d, 1); }\n"
    MEMBER = "template <class T> struct Op %s __device__ void run(int *d, T n) { " + SITE % "pick(n)" + " } };\n"
    PROGRAMS = {
        "inherited": LANE + PRIMARY + "template <> struct Policy<int> : Lane {};\n" + KERNEL % (SITE % "Policy<T>::pick(n)"),
        "functor": "struct Functor { __device__ int operator()(int) const { return threadIdx.x; } };\n" + PRIMARY
                   + "template <> struct Policy<int> { Functor pick; };\n" + KERNEL % (SITE % "Policy<T>().pick(n)"),
        "inline namespace": "namespace lib { __device__ int pick(float) { return 0; }\n"
                            "inline namespace v2 { __device__ int pick(int) { return threadIdx.x; } } }\n"
                            + KERNEL % (SITE % "lib::pick(n)"),
        "using": LANE + MEMBER % ": Lane { using Lane::pick; __device__ int pick(float *) { return 0; }"
                 + KERNEL % "Op<T>().run(d, n);",
        "alias": "namespace other { struct Part { static __device__ int pick(int) { return 0; } }; }\n" + LANE
                 + "template <class T> struct Own : Lane {};\ntemplate <class T> using Part = Own<T>;\n"
                 + KERNEL % (SITE % "Part<T>::pick(n)"),
        "virtual": "template <class T> struct Base { virtual __device__ int pick() { return 0; } };\n"
                   "template <class T> struct Derived : Base<T> { __device__ int pick() { return threadIdx.x; } };\n"
                   + KERNEL % ("Derived<T> own; Base<T> &base = own; " + SITE % "base.pick()"),
        "specialised member": MEMBER % "{ __device__ int pick(T) { return 0; }"
                              + "template <> __device__ int Op<int>::pick(int) { return threadIdx.x; }\n"
                              + KERNEL % "Op<T>().run(d, n);",
    }

    def test_a_call_runs_all_that_its_name_may_mean(self):
        for name, text in self.PROGRAMS.items():
            with self.subTest(name):
                self.write("k.cu", text)
                (site,) = self.report("--select=legacy", env=least("instance-tokens"))["findings"]
                self.assertEqual(site["verdict"], "computed")

    def test_a_type_parameter_may_have_a_constructor_that_votes(self):
        self.write("k.cu", "struct Count { int bits; __device__ Count(int v) { bits = __ballot(v); } };\n"
                   "template <class C> __device__ int count(int v) { if (v & 2) { C c(v); v = c.bits; } return v; }\n"
                   "__global__ void k(int *d) { d[threadIdx.x] = count<Count>(d[threadIdx.x]); }\n")
        (site,) = self.report("--select=legacy", env=least("instance-tokens"))["findings"]
        self.assertEqual(site["verdict"], "manual")


class ReadOnce(support.Case):
    def work(self):
        said = self.shflsync("diff", env={"SHFLSYNC_DUMP": "work"}, status=1).stderr
        return [float(ratio) for ratio in re.findall(r"([0-9.]+) for each of", said)]

    def write_library(self, lines):
        steps = "".join(f"    v += __shfl_xor(v, {step % 31 + 1});\n" for step in range(100))
        self.write("sum.cuh", f"__device__ inline int sum(int v)\n{{\n{lines}{steps}    return v;\n}}\n")

    def test_units_share_the_functions_of_a_header(self):
        self.write_library("")
        for number in range(12):
            self.write(f"k{number}.cu", '#include "sum.cuh"\n'
                       f"__global__ void k{number}(int *d) {{ if (threadIdx.x < 8) d[0] = sum(d[0]); }}\n")
        tokens, bodies = self.work()
        self.assertLess(tokens, 1.2)
        self.assertEqual(bodies, 1)

    def test_independent_switches_share_their_passes(self):
        self.write_library("".join(f"#ifdef SKIP{number}\n    if (v == {number}) return 0;\n#endif\n" for number in range(20)))
        self.write("k.cu", '#include "sum.cuh"\n__global__ void k(int *d) { d[0] = sum(d[threadIdx.x]); }\n')
        self.assertLessEqual(max(self.work()), 2)


class Audits(support.Case):
    def proved(self):
        masks = self.report(timeout=600)["sync_sites"]
        self.assertEqual(masks["proved"] + masks["unjudged"], 1)
        return masks["proved"]

    def test_every_caller_of_a_whole_library_counts(self):
        kernels = "".join(f"__global__ void k{number}(int *d) {{ d[0] = lead(d[0]); }}\n" for number in range(2001))
        self.write("k.cu", f"__device__ int lead(int v) {{ return {SITE}; }}\n{kernels}")
        self.assertEqual(self.proved(), 1)
        self.write("last.cu", "__device__ int lead(int v);\n"
                   "__global__ void last(int *d, int n) { if (threadIdx.x < n) d[0] = lead(d[0]); }\n")
        self.assertEqual(self.report()["sync_sites"]["proved"], 0)

    def test_a_large_unit_still_gets_a_build_for_a_site(self):
        self.write("k.cu", "__device__ const char table[] = {" + "1," * 51000 + "};\n"
                   f"__device__ int lead(int v) {{ return {SITE}; }}\n"
                   "__global__ void k(int *d, int n)\n{\n    d[0] = lead(table[n]);\n"
                   "#ifdef SOMETIMES\n    d[1] = __shfl_sync(0x1f, n, 0);\n#endif\n}\n")
        self.assertEqual([(finding["rule"], finding["line"]) for finding in self.report()["findings"]],
                         [("mask-omits-caller", 7)])

    def test_host_code_that_expands_too_far_leaves_its_headers_not_judged(self):
        self.write("k.cuh", f"__device__ inline int lead(int v) {{ return {SITE}; }}\n"
                   "__global__ void k(int *d) { d[0] = lead(d[0]); }\n")
        for depth, proved in ((2, 1), (40, 0)):
            self.write("host.cu", '#include "k.cuh"\n#define M0 ;\n'
                       + "".join(f"#define M{i + 1} M{i} M{i}\n" for i in range(depth))
                       + f"void start(int *d) {{ M{depth} k<<<1, 32>>>(d); }}\n")
            self.assertEqual(self.proved(), proved)
            self.shflsync("check")

    def test_a_command_that_edits_audits_only_a_tree_that_it_migrates(self):
        race = ("__global__ void %s(int *d) { __shared__ int s[32]; s[threadIdx.x] = d[0];\n"
                "d[threadIdx.x] = s[threadIdx.x ^ 1]; %s }\n")
        self.write("old.cu", race % ("old", "d[0] = __shfl(d[0], 0);"))
        self.write("other.cu", race % ("other", ""))
        self.assertIn("other.cu:2", self.shflsync("diff", status=1).stderr)
        for options, audited in (([], False), (["--deny-warnings"], True)):
            said = self.shflsync("diff", *options, "other.cu", status=int(audited)).stderr
            self.assertEqual("other.cu:2" in said, audited)
