"""The preprocessor's token stream, against `clang -E` and, where compilers cannot tell, against the right answer.

SHFLSYNC_PROGRAMS sets how many random macro programs are tried.
"""

import json
import os
import random
import re

from support import BUILD, Case, main, need, run, write_files

TOKEN = re.compile(r'''(?:u8|[LuU])?"(?:\\.|[^"\\])*"|\.?\d(?:[eEpP][+-]|[\w.'])*|'(?:\\.|[^'\\])*'|\w+|\S''')

AS_IN_CLANG = {
    "rescanning": """
        #define twice(a) a*other
        #define other(a) twice(a)
        #define self 1 + self
        #define open(a) a(self
        #define same(a) a
        twice(2)(9) same(self) open(same)) same(same)(3)
        #define loop same(loop
        loop)
    """,
    "places": """
        #define HERE __LINE__
        #define JOIN_(a, b) a ## b
        #define JOIN(a, b) JOIN_(a, b)
        #define BOTH(a) a a
        HERE __FILE__ JOIN(v, __LINE__) JOIN(v, __COUNTER__) BOTH(__COUNTER__) __COUNTER__
        #line 100
        __LINE__
        #line HERE "made.y"
        __LINE__ __FILE__
        # 7 "marker.y"
        #if __LINE__ == 7 && defined(__COUNTER__)
        __FILE__
        #endif
    """,
    "variadics": """
        #define NOTHING
        #define OPT(a, ...) f(a __VA_OPT__(,) __VA_ARGS__) a ## __VA_OPT__(x y) #__VA_OPT__(a(a))
        #define GNU(a, ...) g(a, ## __VA_ARGS__)
        #define ONLY(...) h(0, ## __VA_ARGS__)
        #define NAMED(a, rest...) n(a, ## rest) #rest
        #define NOT_GNU(a, b) a, ## b
        OPT(p) OPT(p,) OPT(p, NOTHING) OPT(p, 2, 3) GNU(1) GNU(1,) GNU(1, 2, 3) ONLY() ONLY(1)
        NAMED(1) NAMED(1, 2, 3) NOT_GNU(1,)
    """,
    "push and pop": """
        #define N 1
        #define PRAGMA(text) _Pragma(#text)
        #define SWAP(a, b) b a
        #pragma push_macro("N")
        #pragma push_macro("FRESH")
        #undef N
        #define N 2
        #define FRESH 3
        PRAGMA(push_macro("N")) N FRESH
        #undef N
        N SWAP(N, _Pragma("pop_macro(\\"N\\")")) N
        #pragma pop_macro("N")
        #pragma pop_macro("FRESH")
        N FRESH
    """,
    "conditions": """
        #define SET
        #define TEST defined(SET) && !defined UNSET
        #define HEADER "a.cu"
        %:if TEST and not (1 bitand 2) and (compl 0 xor 1) not_eq 0
        words
        %:endif
        #if -1 > 0u && (0u - 1) / 2 > 0 && -1 >> 1 < 0 && (1 ? -1 : 0u) > 0 && 0xffffffffffffffff > 0
        unsigned
        #endif
        #if 'a' == 97 && '\\n' == 10 && '\\x41' == '\\101' && L'0' == 48 && 1'000 == 0b1111101000
        literals
        #endif
        #if __has_include("a.cu") && __has_include(HEADER) && !__has_include(<no/such.h>)
        includes
        #endif
        #if 0
        #elif 1
        return error;
        #endif
    """,
}


def tokens(text):
    """Punctuators go sign by sign and strings lose their blanks, since neither spacing has a meaning here."""
    return [token.replace(" ", "") for token in TOKEN.findall(text)]


class Program:
    """Random macros that use each other, and random tests and uses of them."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.shapes = {f"M{i}": self.random.choice([None, ["a"], ["a", "b"], ["a", "..."], ["..."]]) for i in range(7)}

    def item(self, parameters, depth):
        pick = self.random.choice
        kind = self.random.random()
        if kind < 0.35 and depth < 2:
            name = pick(list(self.shapes))
            shape = self.shapes[name]
            if not shape or kind < 0.03:
                return name
            count = len(shape) + (pick([-1, 0, 1]) if "..." in shape else 0)
            return f"{name}({', '.join(self.items(parameters, depth + 1, 2) for _ in range(count))})"
        named = [name for name in parameters if name != "..."]
        if kind < 0.45 and parameters:
            return "#" + pick(parameters).replace("...", "__VA_ARGS__")
        if kind < 0.55:
            return f"{pick(named + ['M', 'x'])} ## {pick(named + ['1', '2'])}"
        if kind < 0.65 and "..." in parameters and not depth:
            return pick([f"__VA_OPT__({self.items(parameters, 1, 2)})", "(x, ## __VA_ARGS__)"])
        if kind < 0.85 and parameters:
            return pick(parameters).replace("...", "(__VA_ARGS__)")
        return pick(["x", "y", "3", "+", "__LINE__", '"s\\n"'])

    def items(self, parameters, depth, most):
        return " ".join(self.item(parameters, depth) for _ in range(self.random.randint(0, most)))

    def number(self, depth):
        pick = self.random.choice
        if not depth:
            return pick(["0", "1", "7", "3u", "0x8000000000000000", "'a'", "UNSET", "defined(M1)", "1'0", "true"])
        a, b, c = (self.number(self.random.randrange(depth)) for _ in range(3))
        sign = pick("+ - * < > <= >= == != & | ^ && || and or bitor not_eq".split())
        return pick([f"{a} {sign} {b}", f"({a} {sign} {b})", f"{pick(['-', '~', '!', 'not'])} {a}",
                     f"({a} ? {b} : {c})", f"(({a}) {pick(['/', '%', '>>', '<<'])} {pick(['3', '5u'])})"])

    def definition(self, name):
        shape = self.shapes[name]
        head = f"({', '.join(shape)})" if shape else ""
        return f"#undef {name}\n#define {name}{head} {self.items(shape or [], 0, 4)}"

    def text(self):
        lines = [self.definition(name) for name in self.shapes]
        for _ in range(12):
            name = self.random.choice(list(self.shapes))
            lines.append(self.random.choice([
                f"{self.items([], 0, 3)} ;", f"{self.items([], 0, 3)} ;", self.definition(name),
                f'#pragma {self.random.choice(["push", "pop"])}_macro("{name}")',
                f"#if {self.number(4)}\nyes\n#else\nno\n#endif"]))
        return "\n".join(lines) + "\n"


class Streams(Case):
    def printed(self, folder, *arguments):
        return run([BUILD / "tests" / "print_stream", *(arguments or ["a.cu"])], cwd=folder, timeout=60)

    def stream(self, folder, *arguments):
        return " ".join(line.partition(": ")[2] for line in self.printed(folder, *arguments).stdout.splitlines())

    def ours(self, text):
        self.write("a.cu", text)
        return self.stream(self.folder)

    def compare(self, text):
        """False if clang rejects the program."""
        folder = self.new_folder()
        write_files(folder, {"a.cu": text})
        theirs = run([need("clang-19"), "-E", "-P", "-w", "-xc++", "-std=gnu++20", "a.cu"], cwd=folder, status=None)
        if theirs.returncode == 0:
            self.assertEqual(tokens(self.stream(folder)), tokens(theirs.stdout), text)
        return theirs.returncode == 0

    def test_written_programs_expand_as_in_clang(self):
        for name, text in AS_IN_CLANG.items():
            with self.subTest(name):
                self.assertTrue(self.compare(text))

    def test_random_programs_expand_as_in_clang(self):
        count = int(os.environ.get("SHFLSYNC_PROGRAMS", "150"))
        valid = []
        self.check_each(lambda seed: valid.append(self.compare(Program(seed).text())), range(count))
        print(f"{sum(valid)} of {count} programs were valid")
        self.assertGreater(sum(valid), count // 3)

    def test_header_macros_have_the_values_of_the_real_ones(self):
        need("clang-19")
        names = ("CHAR_BIT SHRT_MIN INT_MIN UINT_MAX LONG_MAX ULLONG_MAX INT8_MIN UINT16_MAX INT32_MIN UINT32_MAX "
                 "INT64_MIN UINT64_C(5) UINT32_C(5) SIZE_MAX FLT_MAX FLT_MIN FLT_EPSILON DBL_MAX DBL_MIN "
                 "DBL_EPSILON RAND_MAX MIN(3,4) MAX(3,4) roundup(33,32) howmany(33,32)").split()
        headers = "#include <cfloat>\n#include <cstdint>\n#include <sys/param.h>\n"
        values = self.ours(headers + "".join(f"@ {name}\n" for name in names)).split("@")[1:]
        self.write("b.cpp", headers + "#include <cstdlib>\n" + "".join(
            f"static_assert({name} == {value} && __is_same(decltype({name}), decltype({value})));\n"
            for name, value in zip(names, values, strict=True)))
        self.assertFalse([value for value in values if re.search(r"\b[A-Za-z]", value)])
        run(["clang-19", "-fsyntax-only", "b.cpp"], cwd=self.folder)
        self.assertEqual(self.ours("FLT_MAX MIN(1, 2) CHAR_BIT"), "FLT_MAX MIN ( 1 , 2 ) 8")

    def test_other_spellings_get_the_usual_text(self):
        self.assertEqual(self.ours("#define S(op) __shfl_##op\nS(xor) a<:0:> <% b and not c xor_eq d %> v<::T>"),
                         "__shfl_xor a [ 0 ] { b && ! c ^= d } v < :: T >")
        self.write("b.c", "int xor;")
        self.assertEqual(self.stream(self.folder, "b.c"), "int xor ;")

    def test_a_paste_that_makes_no_token_keeps_both(self):
        self.assertEqual(self.ours("#define CALL(f) ns::##f##(1)\nCALL(lead)"), "ns :: lead ( 1 )")

    def test_a_live_sibling_stands_in_for_an_error_arm(self):
        self.assertEqual(self.ours("#if defined(A)\na\n#elif defined(__HIP__)\nhip\n#else\n#error\n#endif\n"), "a")

    def test_the_standard_comes_from_the_command(self):
        self.write("a.cu", "__cplusplus")
        self.write("c.json", json.dumps([{"file": "a.cu", "command": "nvcc -std=c++11 a.cu"}]))
        self.assertEqual(self.stream(self.folder, "a.cu", "c.json"), "201103L")

    def test_include_next_goes_on_along_the_path(self):
        write_files(self.folder, {"a.cu": "#include <x.h>", "1/x.h": "one\n#include_next <x.h>",
                                  "2/x.h": 'two\n#include_next "x.h"', "3/x.h": "three",
                                  "c.json": json.dumps([{"file": "a.cu", "command": "nvcc -I1,2,3 a.cu"}])})
        self.assertEqual(self.stream(self.folder, "a.cu", "c.json"), "one two three")

    def test_missing_and_ambiguous_includes_are_told(self):
        names = ["Windows.h", "sys/mman.h", "thrust/sort.h", "cub/cub.cuh", "gone.h", "wide.h", "x.h", "SUB\\Y.H"]
        write_files(self.folder, {"a.cu": "".join(f"#include <{name}>\n" for name in names), "1/x.h": "one",
                                  "2/x.h": "two", "ext/cub/cub.cuh": "cub", "sub/y.h": "why",
                                  "wide.h": "wide".encode("utf-16")})
        self.assertEqual(self.stream(self.folder), "cub one why")
        self.assertEqual(self.printed(self.folder).stderr, "missing: gone.h\nmissing: wide.h\none of 2: 1/x.h\n")

    def test_broken_and_endless_input_fails_the_stream(self):
        self.assertIn("macro F is never closed", self.ours("#define F(a) a\nF(1, (2)\nint x;"))
        self.assertIn("a.cu:2 has a merge conflict", self.ours("a;\n<<<<<<< ours\nb;\n||||||| base\n=======\n"))
        write_files(self.folder, {f"{i}.h": f'#include "{i + 1}.h"\n' * 2 for i in range(60)} | {"60.h": ""})
        self.assertIn("8 million", self.ours('#include "0.h"'))

    def test_what_only_looks_like_a_conflict_is_none(self):
        text = '/*\n<<<<<<< a\n*/ R"(\n>>>>>>> b\n)"\n#if 0\nTitle\n=======\n#endif\nT<int\n>>>>>>> x;'
        self.assertNotIn("conflict", self.ours(text))


if __name__ == "__main__":
    main()
