"""The C++ that cpp_generator.py composes. A new construct is one new row.

A row has a weight, the code at the place of use, and the declarations that it needs at file scope.
`@` is a number that belongs to this use of the row. Each hole is filled anew, at random:

    $uniform $varying $value    an int from 0 up: the same in all lanes, not the same, or either
    $test                       a condition, of any type that `if` takes
    $lanes                      an expression whose value is the set of lanes that evaluate it together
    $at                         a name for this moment, for met(); see claims.cuh
    $block $round               statements; $round is the body of a loop whose counter is i@
    $params $args $body         of a function; $closure is the body of a lambda, which may capture
    $on(VALUE)                  a branch or a loop on VALUE, with a site in it
    $switch                     the condition of an #if
    $tunable                    a macro that is 32 under its own #ifndef, and less in some builds
    $fn                         what makes a function inline device code
    $x $y                       what the row is applied to

Claims hold whatever the holes are filled with, so rows need not know of each other.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    weight: float
    use: str
    declare: str = ""
    setup: str = ""  # statements before the use
    configure: str = ""  # goes to the configuration header
    read: str = ""  # of a place: another way to read it
    remote: str = ""  # goes to a unit of its own
    needs: str = ""  # "barrier": the whole block is here; "rare": may have to be declined; "loop", "return"


# Values that are made from the values $x and $y. Often one of the two is a decoy.
VALUES = [
    Row(2, "($x + $y)"),
    Row(1, "($test ? $x : $y)"),
    Row(1, "pick@<1>($y, $x)", """template <int N> $fn int pick@(int a, int) { return a; }
        template <> $fn int pick@<1>(int, int b) { return b; }"""),
    Row(1, "Pick@<int *>::of($y, $x)", """template <class T> struct Pick@ { static __device__ int of(int a, int) { return a; } };
        template <class T> struct Pick@<T *> { static __device__ int of(int, int b) { return b; } };"""),
    Row(1, "pick@($y, $x, 1.0f)", """$fn int pick@(int a, int, int) { return a; }
        $fn int pick@(int, int b, float) { return b; }"""),
    Row(1, "second@::pick($y, $x)", """namespace first@ { $fn int pick(int a, int) { return a; } }
        namespace second@ { $fn int pick(int, int b) { return b; } }"""),
    Row(1, "through@<Derived@>($y, $x)", """struct Base@ { __device__ int pick(int a, int) const { return a; } };
        struct Derived@ : Base@ { __device__ int pick(int, int b) const { return b; } };
        template <class T> $fn int through@(int a, int b) { return T().pick(a, b); }"""),
    Row(1, "apply@<second@>($y, $x)", """$fn int second@(int, int b) { return b; }
        template <int (*F)(int, int)> $fn int apply@(int a, int b) { return F(a, b); }"""),
    Row(1, "sum@($y, 1, $x)", "template <class... T> $fn int sum@(T... terms) { return (terms + ...); }"),
    Row(1, "last@($y, 1, $x)", """$fn int last@(int only) { return only; }
        template <class... T> $fn int last@(int, int next, T... rest) { return last@(next, rest...); }"""),
    Row(1, "plus@($x)", "$fn int plus@(int a, int b = $value) { return a + b; }"),
    Row(1, "(Preset@().field + $x)", "struct Preset@ { int field = $value; };"),
    Row(1, "Partly@{$x}.second", "struct Partly@ { int first; int second = first + $value; };"),
    Row(1, "(int)Number@{$x}", "struct Number@ { int held; __device__ operator int() const { return held + $value; } };"),
    Row(1, "unbox@($x)", """struct Box@ { int held; __device__ Box@(int a) : held(a + $value) {} };
        $fn int unbox@(const Box@ &box) { return box.held; }"""),
    Row(1, "Child@($y, $x).held", """struct Parent@ { int held; __device__ Parent@(int a) : held(a) {} };
        struct Child@ : Parent@ { int other; __device__ Child@(int a, int b) : Parent@(b), other(a) {} };"""),
    Row(1, "Twice@($x).held", """struct Twice@ {
        int held;
        __device__ Twice@(int a, int b) : held(a + b) {}
        __device__ Twice@(int a) : Twice@(a, $value) {}
        };"""),
    Row(1, "(Term@{$y} + Term@{$x}).held", """struct Term@ { int held; };
        $fn Term@ operator+(Term@, Term@ b) { return b; }"""),
    Row(1, "call@([](int a, int b) { return a / 256 + b; }, $y, $x)",
        "template <class F> $fn int call@(F f, int a, int b) { return f(a, b); }"),
    Row(1, "PICK@($y, $x)", configure="#if $switch\n#define PICK@(a, b) (b)\n#else\n#define PICK@(a, b) (a)\n#endif"),
    Row(1, "($x * SCALE@ + $y)", configure="#if $switch\n#define SCALE@ 1\n#endif\n#ifndef SCALE@\n#define SCALE@ 0\n#endif"),
    Row(1, "(second@ ? $x : $y)", configure="#if $switch\nconst bool second@ = true;\n#else\nconst bool second@ = false;\n#endif"),
    Row(1, "pick@($y, $x)", "$fn int pick@(int a, int b)\n{\n#if $switch\na = b;\n#endif\nreturn a;\n}"),
    Row(1, "outer@($y, $x)", """#if $switch
        $fn int inner@(int, int b) { return b; }
        #else
        $fn int inner@(int a, int) { return a; }
        #endif
        $fn int outer@(int a, int b) { return inner@(a, b); }"""),
    Row(1, "Chosen@::of($y, $x)", """struct First@ { static __device__ int of(int a, int) { return a; } };
        struct Second@ { static __device__ int of(int, int b) { return b; } };
        #if $switch
        typedef Second@ Chosen@;
        #else
        typedef First@ Chosen@;
        #endif"""),
]

# Values that differ between lanes in some block shapes or builds only.
INDICES = [
    Row(2, "(int)threadIdx.y"),
    Row(2, "(int)(threadIdx.x / 32)"),
    Row(1, "(int)((threadIdx.x + threadIdx.y * blockDim.x) / warpSize)"),
    Row(1, "(int)(threadIdx.x / TILE@)", configure="#if $switch\n#define TILE@ 8\n#else\n#define TILE@ 32\n#endif"),
    Row(1, "(int)(threadIdx.x / (8 * sizeof(Word@)))",
        configure="#if $switch\ntypedef char Word@;\n#else\ntypedef int Word@;\n#endif"),
    Row(1, "(int)(threadIdx.x / Tile@<4>::WIDTH)", """template <int N> struct Tile@ { enum { WIDTH = 32 }; };
        #if $switch
        template <> struct Tile@<4> { enum { WIDTH = 4 }; };
        #endif"""),
    Row(1, "(int)(threadIdx.x / $tunable)"),
]

# Conditions on the value $x.
TESTS = [
    Row(6, "$x % 3"),
    Row(2, "($x & 2) == 0"),
    Row(1, "$x % 3 * 0.25f"),
    Row(1, "(unsigned long long)($x % 3) << 40"),
    Row(0.5, "(Key@)($x % 3) << (8 * sizeof(Key@) - 2)",
        configure="#if $switch\ntypedef unsigned long long Key@;\n#else\ntypedef unsigned Key@;\n#endif"),
    Row(0.5, "(Real@)($x % 3) / 2", configure="#if $switch\ntypedef float Real@;\n#else\ntypedef int Real@;\n#endif"),
    Row(0.5, "scaled@<double>($x)", "template <class T> $fn T scaled@(int a) { return T(a % 3) / 2; }"),
    Row(0.5, "Truth@($x)", """struct Truth@ {
        int held;
        __device__ explicit Truth@(int a) : held(a) {}
        __device__ explicit operator bool() const { return held % 3; }
        };"""),
    Row(0.5, "($x % 3 && $test)"),
    Row(0.5, "($x % 2 || $test)"),
    Row(0.3, "__any($x % 7 == 0)"),
    Row(0.7, "WANTED@($x)", configure="#if $switch\n#define WANTED@(a) ((a) % 3)\n#else\n#define WANTED@(a) true\n#endif"),
]

# An int that starts out the same in all lanes.
PLACES = [
    Row(4, "x@", setup="int x@ = $uniform;"),
    Row(2, "x@", setup="int x@ = $uniform;\nconst int &seen@ = x@;", read="seen@"),
    Row(1, "alias@", setup="int x@ = $uniform;\nint &alias@ = x@;", read="x@"),
    Row(1, "x@", setup="int x@ = $uniform;\nconst int *seen@ = &x@;", read="*seen@"),
    Row(1, "x@", setup="int x@ = $uniform;\nauto seen@ = [&] { return x@; };", read="seen@()"),
    Row(1, "x@", "struct View@ { const int &target; };", "int x@ = $uniform;\nconst View@ view@ = {x@};", read="view@.target"),
    Row(1, "cells@[1]", setup="int cells@[2] = {$uniform, $uniform};"),
    Row(1, "pair@.b", "struct Pair@ { int a, b; };", "Pair@ pair@ = {$value, $uniform};"),
    Row(1, "pair@.b", "struct Pair@ { int a, b; };", "Pair@ pair@ = {$value, $uniform};\nconst Pair@ &seen@ = pair@;", read="seen@.b"),
    Row(1, "b@", "struct Pair@ { int a, b; };", "Pair@ pair@ = {$value, $uniform};\nauto &[a@, b@] = pair@;", read="pair@.b"),
    Row(1, "nest@.inner.held", "struct Nest@ { struct { int held; } inner; int held; };", "Nest@ nest@ = {{$uniform}, $uniform};"),
    Row(1, "both@.a", "union Both@ { int a; int b; };", "Both@ both@ = {$uniform};", read="both@.b"),
    Row(2, "vec@[1]", "struct Vec@ { int x, y; __device__ int &operator[](int i) { return i ? y : x; } };",
        "Vec@ vec@ = {$uniform, $uniform};", read="vec@.y"),
    Row(1, "cell@.place()", """struct Cell@ {
        int held;
        __device__ int &place() { return held; }
        __device__ int get() const { return this->held; }
        };""", "Cell@ cell@ = {$uniform};", read="cell@.get()"),
    Row(2, "child@.Parent@::held", """struct Parent@ { int held; __device__ int get() const { return held; } };
        struct Child@ : Parent@ { int held; };""",
        "Child@ child@;\nchild@.Parent@::held = $uniform;\nchild@.held = $uniform;", read="child@.get()"),
    Row(1, "child@.held", "struct Parent@ { int held; };\nstruct Child@ : Parent@ { int held; };",
        "Child@ child@;\nchild@.held = $uniform;\nParent@ &parent@ = child@;\nparent@.held = $uniform;"),
    Row(1, "(pair@.*field@)", "struct Pair@ { int a, b; };", "Pair@ pair@ = {1, $uniform};\nint Pair@::*field@ = &Pair@::b;", read="pair@.b"),
]

# Other spellings of the place $x.
LVALUES = [
    Row(2, "($test ? $x : spare@)", setup="int spare@ = 0;"),
    Row(1, "static_cast<int &>($x)"),
    Row(1, "((int &)(unsigned &)$x)"),
    Row(1, "const_cast<int &>(static_cast<const int &>($x))"),
    Row(1, "(*&$x)"),
    Row(1, "((void)0, $x)"),
    Row(1, "(++$x)"),
    Row(1, "same@($x)", "template <class T> $fn T &same@(T &place) { return place; }"),
    Row(1, "PLACE@($x)", configure="#define PLACE@(place) (place)"),
]

# Statements that store the value $y in the place $x.
STORES = [
    Row(5, "$x = $y;"),
    Row(1, "$x += $y;"),
    Row(1, "if ($test)\n$x = $y;"),
    Row(1, "#if $switch\n$x = $y;\n#endif"),
    Row(1, "STORE@($x, $y);", configure="#if $switch\n#define STORE@(a, b) a = (b)\n#else\n#define STORE@(a, b)\n#endif"),
    Row(1, "store@($x, $y);", "template <class T> $fn void store@(T &&place, int a) { place = a; }"),
    Row(1, "store@(&$x, $y);", "template <class T> $fn void store@(T *place, int a) { *place = a; }"),
    Row(1, "store@($x, $y);", """template <class T> $fn void store@(
        #if $switch
        T &place,
        #else
        T place,
        #endif
        int a) { place = a; }"""),
    Row(1, "int spare@;\nstore@($y, spare@, $x);",
        "template <class... T> $fn void store@(int a, T &...places) { ((places = a), ...); }"),
    Row(1, "int spare@;\nstore@($y, spare@, $x);", """$fn void store@(int) {}
        template <class T, class... Rest> $fn void store@(int a, T &first, Rest &...rest) { first = a; store@(a, rest...); }"""),
    Row(1, "auto &target@ = $x;\nauto store@ = [&](int a) { target@ = a; };\nstore@($y);"),
    Row(1, "auto &target@ = $x;\nwith@($y, [&](int a) { target@ = a; });",
        "template <class F> $fn void with@(int a, F f) { f(a); }"),
    Row(1, "Source@{$y} >> $x;",
        "struct Source@ { int held; template <class T> __device__ void operator>>(T &place) const { place = held; } };"),
    Row(1, "Setter@ setter@{$x, $y};", "struct Setter@ { template <class T> __device__ Setter@(T &place, int a) { place = a; } };"),
    Row(1, "{\nLater@ later@ = {(int *)&$x, $y};\n}", "struct Later@ { int *place, held; __device__ ~Later@() { *place = held; } };"),
    Row(1, "for (int &item@ : One@{(int *)&$x})\nitem@ = $y;", """struct One@ {
        int *place;
        __device__ int *begin() const { return place; }
        __device__ int *end() const { return place + 1; }
        };"""),
]

# Ways to ask which lanes are here.
LANES = [
    Row(12, "__ballot(1)"),
    Row(2, "here@()", "$fn unsigned here@() { return $lanes; }"),
    Row(1, "Here@<int>::lanes()", "template <class T> struct Here@ { static __device__ unsigned lanes() { return $lanes; } };"),
    Row(1, "Group@($value).lanes", "struct Group@ { unsigned lanes; __device__ explicit Group@(int) : lanes($lanes) {} };"),
    Row(1, "HERE@()", configure="#define HERE@() __ballot(1)"),
    Row(0.5, "VOTE@(>=)", configure="#define VOTE@(op) __ballot(1 op 0)"),
    Row(0.5, "here@(1, 2.0f)", "template <class... T> $fn unsigned here@(T...) { return $lanes; }"),
    Row(4, "given@()", "$fn unsigned here@() { return $lanes; }\n$fn unsigned given@(unsigned lanes = here@()) { return lanes; }",
        needs="rare"),
    Row(4, "Group@().lanes", "$fn unsigned here@() { return $lanes; }\nstruct Group@ { unsigned lanes = here@(); };", needs="rare"),
    Row(4, "lanes_of@($value)", """struct Group@ { unsigned lanes; __device__ Group@(int) : lanes($lanes) {} };
        $fn unsigned lanes_of@(Group@ group) { return group.lanes; }""", needs="rare"),
    Row(4, "Child@(1).lanes", """struct Group@ { unsigned lanes; __device__ Group@() : lanes($lanes) {} };
        struct Child@ : Group@ { __device__ explicit Child@(int) {} };""", needs="rare"),
    Row(4, "(Vote@() + 1)", "struct Vote@ { __device__ unsigned operator+(int) const { return $lanes; } };", needs="rare"),
]

# Things to call. The use is an expression, which one of CALLERS evaluates once or several times.
CALLEES = [
    Row(3, "helper@($args)", "$fn void helper@($params)\n{\n$body\n}"),
    Row(1, "helper@($args)", "template <class T> $fn void helper@(unsigned at, int u, T v)\n{\n$body\n}"),
    Row(1, "helper@<2>($args)", """template <int N> $fn void helper@($params)\n{\n$body\n}
        template <> $fn void helper@<2>($params)\n{\n$body\n}"""),
    Row(1, "helper@<2>($args)", """template <int N> __device__ void helper@($params)\n{\n$body\n}
        template __device__ void helper@<2>(unsigned, int, int);"""),
    Row(1, "Outer@<int>::run($args)", """template <class T> struct Outer@ { static __device__ void run($params); };
        template <class T> __device__ void Outer@<T>::run($params)\n{\n$body\n}"""),
    Row(1, "object@.run($at)", "struct Object@ {\nint u, v;\n__device__ void run(unsigned at) const\n{\n$body\n}\n};",
        "const Object@ object@ = {$uniform, $value};"),
    Row(1, "child@.run($args)", """struct Parent@ {\n__device__ void run($params)\n{\n$body\n}\n};
        struct Child@ : Parent@ {};""", "Child@ child@;"),
    Row(1, "Leaf@().run($args)", """template <class T> struct Root@ {
        __device__ void run($params) { static_cast<T *>(this)->step(at, u, v); }
        };
        struct Leaf@ : Root@<Leaf@> {\n__device__ void step($params)\n{\n$body\n}\n};"""),
    Row(1, "(void)Made@($args)", "struct Made@ {\n__device__ Made@($params)\n{\n$body\n}\n};"),
    Row(1, "(void)Child@($args)", """struct Parent@ {\n__device__ Parent@($params)\n{\n$body\n}\n};
        struct Child@ : Parent@ { __device__ Child@($params) : Parent@(at, u, v) {} };"""),
    Row(1, "functor@($args)", "struct Functor@ {\n__device__ void operator()($params) const\n{\n$body\n}\n};", "Functor@ functor@;"),
    Row(1.5, "apply@<helper@>($args)", """$fn void helper@($params)\n{\n$body\n}
        template <void (*F)(unsigned, int, int)> $fn void apply@($params) { F(at, u, v); }"""),
    Row(1, "forward@($args)", """$fn void helper@($params)\n{\n$body\n}
        template <class... T> $fn void forward@(T... all) { helper@(all...); }"""),
    Row(0.7, "each@($at, $value, $value)", """$fn void helper@($params)\n{\n$body\n}
        template <class... T> $fn void each@(unsigned at, T... all) { (helper@(at = trip(at, 0), 1, all), ...); }"""),
    Row(50, "each@($at, $value, $value)", """$fn bool helper@(unsigned at, int v) { met($lanes, at); return v % 3; }
        template <class... T> $fn void each@(unsigned at, T... all) { (void)(helper@(at = trip(at, 0), all) && ...); }""",
        needs="rare"),
    Row(1, "helper@($args)", "$fn void helper@($params, int k = 7)\n{\nequal(k, 7);\n$body\n}"),
    Row(1, "helper@($args)", """$fn int index@() { return threadIdx.x + 1; }
        $fn void helper@($params, int k = index@())\n{\nequal(k, threadIdx.x + 1);\n$body\n}"""),
    Row(0.5, "helper@($args)", """#if $switch\n#define USUAL@ 3\n#else\n#define USUAL@ 4\n#endif
        $fn void helper@($params, int k = USUAL@)\n{\nequal(k, USUAL@);\n$body\n}"""),
    Row(50, "helper@($args)", "const int usual@ = 5;\n$fn void helper@($params, int k = usual@)\n{\nequal(k, 5);\n$body\n}",
        "const int usual@ = 6;", needs="rare"),
    Row(50, "space@::helper($args)", """const int usual@ = 6;
        namespace space@ {\nconst int usual@ = 5;\n$fn void helper($params, int k = usual@)\n{\nequal(k, 5);\n$body\n}\n}""",
        needs="rare"),
    Row(1, "helper@($args)", "$fn void helper@($params)\n{\n#if $switch\n$body\n#else\n$body\n#endif\n}"),
    Row(0.7, "helper@($args)", """#if $switch\n$fn void helper@($params)\n{\n$body\n}
        #else\n$fn void helper@($params)\n{\n$body\n}\n#endif"""),
    Row(50, "helper@($args EXTRA@)", "$fn void helper@($params\n#ifdef WIDE@\n, int extra\n#endif\n)\n{\n$body\n}",
        configure="#if $switch\n#define WIDE@\n#define EXTRA@ , 1\n#else\n#define EXTRA@\n#endif", needs="rare"),
    Row(1, "remote@($args)", remote="__device__ void remote@($params)\n{\n$body\n}"),
    Row(2, "lambda@($args)", setup="auto lambda@ = [&]($params) {\n$closure\n};"),
    Row(1, "lambda@($args)", setup="auto lambda@ = [=](unsigned at, int u, auto v) {\n$closure\n};"),
    Row(1, "outer@($args)", setup="""auto inner@ = [&]($params) {\n$closure\n};
        auto outer@ = [&]($params) { if (v % 3) inner@(at, u, v); };"""),
    Row(2, "repeat@($at, $value % 3, [&]($params) {\n$closure\n})", """template <class F> $fn void repeat@(unsigned at, int count, F f)
        {\nfor (int i = 0; i <= count; i++)\nf(trip(at, i), i, count);\n}"""),
    Row(1, "when@($args, lambda@)", "template <class F> $fn void when@($params, const F &f)\n{\nif (v % 3)\nf(at, u, v);\n}",
        "auto lambda@ = [&]($params) {\n$closure\n};"),
    Row(1, "kept@.f($args)", """template <class F> struct Kept@ { F f; };
        template <class F> $fn Kept@<F> keep@(F f) { return {f}; }""", "auto kept@ = keep@([&]($params) {\n$closure\n});"),
    Row(50, "library::repeat($at, $value % 3, [&]($params) {\n$closure\n})", needs="rare"),
]

CALLERS = [
    Row(4, "$call;"),
    Row(2, "if ($test)\n$call;"),
    Row(1, "$call;\nif ($test)\n$call;"),
    Row(1, "$call;\n#if $switch\nif ($test)\n$call;\n#endif"),
    Row(2, "for (int i@ = 0; i@ <= $value % 3; i@++)\n$repeated;"),
    Row(0.5, "$test ? $call : (void)0;"),
]

# Control flow on the condition $x, or the value $y, around the statements $inside.
BRANCHES = [
    Row(8, "if ($x) {\n$inside\n}"),
    Row(2, "if ($x) {\n$inside\n} else {\n$block\n}"),
    Row(2, "for (int i@ = 0; i@ <= $y % 3; i@++) {\n$round\n}"),
    Row(0.7, "int i@ = 0;\nwhile (i@++ <= $y % 2) {\n$round\n}"),
    Row(0.7, "if (const int rest@ = $y % 3; rest@ > 0) {\n$inside\n}"),
    Row(0.7, "int reads@ = 0;\nif (count@(reads@) && ($x)) {\n$inside\n}\nequal(reads@, 1);",
        "$fn bool count@(int &reads) { return ++reads; }"),
    Row(0.7, "Queue@ queue@ = {$y % 3};\nif (queue@.pop()) {\n$inside\n}\nequal(queue@.pops, 1);",
        "struct Queue@ { int left, pops; __device__ bool pop() { pops++; return left-- > 0; } };"),
    Row(6, "if ($uniform >= 0\n#if $switch\n&& ($x)\n#endif\n) {\n$inside\n}", needs="rare"),
    Row(6, "ONLY_IF@($x) {\n$inside\n}",
        configure="#if $switch\n#define ONLY_IF@(test) if (test)\n#else\n#define ONLY_IF@(test)\n#endif", needs="rare"),
    Row(1, "if ($x)\nreturn;\n$site", needs="return"),
    Row(1, "#if $switch\nif ($x)\nreturn;\n#endif\n$site", needs="return"),
    Row(0.7, "LEAVE_IF@($x);\n$site", needs="return",
        configure="#if $switch\n#define LEAVE_IF@(test) if (test) return\n#else\n#define LEAVE_IF@(test)\n#endif"),
    Row(4, "if ($x)\ncontinue;\n$site", needs="loop"),
    Row(4, "if ($x)\nbreak;\n$site", needs="loop"),
]

SITES = [
    Row(8, "met($lanes, $at);"),
    Row(1, "const int own@ = $value;\nequal(__shfl_xor(own@, 0), own@);"),
    Row(0.5, "int own@ = $value;\nconst int was@ = own@;\nFOLD@(own@, +);\nequal(own@, 2 * was@);",
        configure="#define FOLD@(a, op) a = a op __shfl_down(a, 0)"),
]

STATEMENTS = [
    Row(2, "$site"),
    Row(7, "$on($value)"),
    Row(9, "$stored"),
    Row(8, "$called"),
    Row(2, "$shared"),
    Row(1, "#if $switch\n{\n$block\n}\n#endif"),
    Row(0.7, "const int row@ = $value;\n{\nconst uint3 threadIdx = {0, (unsigned)row@, 0};\n$on((int)threadIdx.y)\n}"),
    Row(0.4, "const int row@ = $value;\n{\nconst uint3 blockIdx = {(unsigned)row@, 0, 0};\n$on((int)blockIdx.x)\n}"),
    Row(0.7, "const int items@[] = {$value, $value};\nint i@ = 0;\nfor (const int item@ : items@) {\ni@++;\n$each(item@)\n}"),
    Row(0.5, "Slot@ slots@[2];\n$on(slots@[1].held)", "struct Slot@ { int held; __device__ Slot@() : held($value) {} };"),
    Row(0.5, "const Copied@ first@($uniform);\nconst Copied@ second@ = first@;\n$on(second@.held)", """struct Copied@ {
        int held;
        __device__ explicit Copied@(int a) : held(a) {}
        __device__ Copied@(const Copied@ &other) : held(other.held + $value) {}
        };"""),
    Row(0.5, "chosen@<false>($args);", """template <bool WAIT> $fn void chosen@($params)
        {\nif (v % 3) {\nif (WAIT)\n__syncthreads();\nmet($lanes, at);\n}\n}"""),
    Row(2, """__shared__ int taken@;\ntaken@ = 0;\n__syncthreads();
        if (taken@ == 0) {\ntaken@ = 1;\n$site\n}\n__syncthreads();""", needs="barrier"),
    Row(2, "after_barrier@($args);", """template <class T> $fn void after_barrier@(unsigned at, int u, T v)
        {\n__syncthreads();\nif (v % 3 == 0)\nreturn;\n$body\n}""", needs="barrier"),
    Row(2, "const int left@ = after_barrier@($value);\n$on(left@)", """$fn int after_barrier@(int a)
        {\n__syncthreads();\nif (a % 2)\nreturn 0;\nreturn 1;\n}""", needs="barrier"),
    Row(10, "Group@ groups@[2];\nmet(groups@[1].lanes, $at);",
        "struct Group@ { unsigned lanes; __device__ Group@() : lanes($lanes) {} };", needs="rare"),
    Row(10, "{\nconst Flush@ flush@ = {$at};\n}", "struct Flush@ { unsigned at; __device__ ~Flush@() { met($lanes, at); } };",
        needs="rare"),
    Row(10, "for (unsigned lanes@ : Range@{$value % 3, $at})\n(void)lanes@;", """struct Cursor@ {
        int i;
        unsigned at;
        __device__ unsigned operator*() const { met($lanes, trip(at, i)); return 0; }
        __device__ void operator++() { i++; }
        __device__ bool operator!=(const Cursor@ &end) const { return i != end.i; }
        };
        struct Range@ {
        int last;
        unsigned at;
        __device__ Cursor@ begin() const { return {0, at}; }
        __device__ Cursor@ end() const { return {last + 1, at}; }
        };""", needs="rare"),
]
