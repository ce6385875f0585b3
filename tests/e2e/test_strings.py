"""CUDA in strings. The main check: what the edited host gives at run time is what `fix` makes of the same kernel
in a file of its own, with no guards."""

import ast
import sys

import support

KERNEL = r'''
__device__ int from_left(int v) { return __shfl_up(v, 1); }
extern "C" __global__ void k(TYPE *d, int n)
{
    int v = d[threadIdx.x];
    const int odd = threadIdx.x % 2;
    if (odd == n % 2) {
        v = from_left(v);
    }
    while (v > 3)
        v = __shfl_xor(v, 1) / 2 + '\0';
    if (v != 0)
        asm volatile("shfl.idx.b32 %0, %0, 0, 31;\n" : "+r"(v));
    d[threadIdx.x] = v;
}
'''


def braced(text):
    return text.replace("{", "{{").replace("}", "}}")


def escaped(text, quote='"'):
    return text.replace("\\", "\\\\").replace(quote, "\\" + quote)


def lines(text, quote='"', between="\n    "):
    return between.join(quote + escaped(line, quote) + "\\n" + quote for line in text.split("\n")[:-1])


PLAIN = KERNEL.replace("TYPE", "int")
BEFORE, AFTER = KERNEL.split("TYPE")
PYTHON_FORMS = {
    "raw": f'source = r"""{PLAIN}"""',
    "long": "source = '''" + PLAIN.replace("\\", "\\\\") + "'''",
    "one line": f"source = {PLAIN!r}",
    "side by side": "source = (" + lines(PLAIN, "'", "  # note\n    ") + ")",
    "continued": 'source = "' + escaped(PLAIN).replace("\n", "\\n\\\n") + '"',
    "percent": 'source = r"""' + KERNEL.replace("%", "%%").replace("TYPE", "%s") + '""" % "int"',
    "percent, later": 'text = r"""' + KERNEL.replace("%", "%%").replace("TYPE", "%(t)s")
                      + '"""\nsource = text % {"t": "int"}',
    "format, later": 'text = r"""' + braced(KERNEL).replace("TYPE", "{}") + '"""\nsource = text.format("int")',
    "f-string": 'source = rf"""' + braced(KERNEL).replace("TYPE", "{int.__name__}") + '"""',
    "template": 'import string\nsource = string.Template(r"""' + KERNEL.replace("TYPE", "${t}")
                + '""").substitute(t="int")',
    "sum": f'source = r"""{BEFORE}""" + int.__name__.lower() + r"""{AFTER}"""',
}
CPP_FORMS = {
    "raw": f'std::string source = R"cuda({PLAIN})cuda";',
    "side by side": f"std::string source =\n    {lines(PLAIN)};",
    "macro": f'#define TYPE "int"\nstd::string source = R"({BEFORE})" TYPE R"({AFTER})";',
    "in a directive": "#define SOURCE " + lines(PLAIN, between=" \\\n    ") + "\nstd::string source = SOURCE;",
}


def words(text):
    return text.split()


class SameAsAFile(support.Case):
    def fixed(self, name, text, *options):
        folder = self.new_folder()
        support.write_files(folder, {name: text})
        support.shflsync("fix", "--no-verify", *options, cwd=folder)
        once = support.snapshot(folder)
        support.shflsync("fix", "--no-verify", *options, cwd=folder)
        self.assertEqual(support.snapshot(folder), once)
        return folder / name

    def expected(self):
        text = self.fixed("k.cu", PLAIN, "--guard=none").read_text()
        self.assertIn("__shfl_up_sync(mask", text)
        return words(text)

    def test_python(self):
        expected = self.expected()

        def check(case):
            text = (PYTHON_FORMS[case[0]] + '\nprint(source)\n').replace("\n", case[1])
            script = self.fixed("k.py", text, f"--guard={case[2]}")
            self.assertEqual(words(support.run([sys.executable, script]).stdout), expected)
            self.assertNotIn(b"\n", script.read_bytes().replace(case[1].encode(), b""))

        self.check_each(check, [(form, *rest) for form in PYTHON_FORMS for rest in (("\n", "block"), ("\r\n", "inline"))])

    def test_cpp(self):
        expected = self.expected()

        def check(form):
            host = self.fixed("k.cpp", "#include <cstdio>\n#include <string>\n" + CPP_FORMS[form]
                              + "\nint main() { std::puts(source.c_str()); }\n")
            support.run([support.need("g++"), host, "-o", host.parent / "k"])
            self.assertEqual(words(support.run([host.parent / "k"]).stdout), expected)

        self.check_each(check, CPP_FORMS)


def kernel(body):
    return f'SOURCE = """\nextern "C" __global__ void k(int *d)\n{{\n{body}\n}}\n"""\n'


class Verdicts(support.Case):
    def verdicts(self, *arguments):
        return [(finding["file"], finding["line"], finding.get("verdict") or finding["rule"])
                for finding in self.report(*arguments)["findings"]]

    def test_a_placeholder_for_statements_may_hide_a_branch(self):
        for before in ("    %(prologue)s\n", "\n    $test ", "\n    if (d[1]) $test "):
            self.write("k.py", kernel(before + "d[0] = __shfl(d[0], 0);"))
            self.assertEqual(self.verdicts(), [("k.py", 5, "manual")], before)

    def test_assembled_text_gets_only_edits_within_a_line(self):
        whole, looping = (kernel(head + "d[0] = __shfl(d[0], 0);") for head in ("", "while (d[threadIdx.x + 1]--) "))
        for use in ("text = 'template <int>' + SOURCE", "run(SOURCE.replace('WARP', '8'))", "parts = [SOURCE]", "mangle(SOURCE)",
                    "other = SOURCE\nother += ';'", "Module(''.join((SOURCE, ';')))"):
            self.write("k.py", whole + use + "\n")
            self.assertEqual(self.verdicts(), [("k.py", 4, "assumed")], use)
            self.write("k.py", looping + use + "\n")
            self.assertEqual(self.verdicts(), [("k.py", 4, "manual")], use)
        self.write("k.py", looping + "k = cupy.RawKernel(code=textwrap.dedent(SOURCE), name='k')\n")
        self.assertEqual(self.verdicts(), [("k.py", 4, "computed")])
        self.write("user.py", "from k import SOURCE\ntext = header + SOURCE\n")
        self.assertEqual(self.verdicts(), [("k.py", 4, "manual")])

    def test_a_first_line_may_be_a_name(self):
        self.write("k.cpp", 'const char *text = "spread\\n__global__ void k(int *d) { d[0] = __shfl(d[0], 0); }";\n')
        self.shflsync("fix", "--no-verify")
        self.assertIn('"spread\\n__global__ void k(int *d) { d[0] = __shfl_sync(', self.read("k.cpp"))

    def test_the_lines_of_a_template_engine_are_not_read_as_code(self):
        for start, end in (("% if few:", "% endif"), ("{% if few %}", "{% endif %}")):
            body = f"{start}\n    if (threadIdx.x < 4)\n{end}\n    d[0] = __shfl(d[0], 0);"
            self.write("k.py", kernel(body))
            self.write("k.cu", kernel(body).split('"""')[1])
            self.assertEqual(self.verdicts(), [("k.cu", 7, "manual"), ("k.py", 7, "manual")], start)

    def test_any_text_may_call_a_helper(self):
        self.write("lead.cuh", "__device__ inline int lead(int v) { return __shfl(v, 0); }\n")
        self.write("all.cu", '#include "lead.cuh"\n__global__ void all(int *d) { d[0] = lead(d[0]); }\n')
        self.commit()
        self.assertEqual(self.verdicts("lead.cuh"), [("lead.cuh", 1, "full")])
        call = "if (threadIdx.x) d[0] = lead(d[0]);"
        for name, text in (("k.cu.in", call), ("k.go", f"const body = `{call}`"), ("k.ipynb", f'{{"source": ["{call}\\n"]}}'),
                           ("jit.cpp", f'void add(Text &s) {{ s += "__global__ void k(int *d) {{"; s += "{call}"; }}')):
            self.write(name, text + "\n")
            self.assertEqual(self.verdicts("lead.cuh"), [("lead.cuh", 1, "manual")], name)
            (self.folder / name).unlink()
        self.write("operations.yaml", "first: y = lead(x);\n")
        self.assertEqual(self.verdicts("lead.cuh"), [("lead.cuh", 1, "assumed")])

    def test_warp_code_that_was_not_analysed_is_named(self):
        self.write("k.rs", 'const K: &str = r#"__global__ void k(int *d) { *d = __shfl_sync(1, *d, 9); }"#;\n')
        done = self.shflsync("check")
        self.assertIn("k.rs: 1 warp call in text that could not be analysed", done.stderr)
        self.assertNotIn("nothing to do", done.stdout)
        self.write("k.rs", self.read("k.rs").replace("_sync(1, ", "("))
        self.assertEqual(self.verdicts(), [("k.rs", 1, "manual")])

    def test_a_string_has_no_cuda_version(self):
        self.write("k.py", kernel("#if CUDA_VERSION < 9000\n    d[0] = __shfl(d[0], 0);\n#endif"))
        self.assertEqual(self.verdicts(), [("k.py", 5, "full")])

    def test_a_placeholder_for_a_value_may_differ_between_lanes(self):
        self.write("k.py", kernel("    if (${wanted})\n        d[0] = __shfl(d[0], 0);"))
        self.assertEqual(self.verdicts(), [("k.py", 5, "computed")])

    def test_a_placeholder_for_a_test_is_converted_as_a_whole(self):
        self.write("k.py", kernel("    while (${wanted})\n        d[0] = __shfl(d[0], 0);"))
        self.shflsync("fix", "--no-verify")
        self.assertIn("!!(${wanted})", self.read("k.py"))

    def test_a_file_with_placeholders_is_assembled(self):
        for value in ("{{ lanes }}", "%(lanes)d", "${lanes}", "@LANES@"):
            self.write("k.cu", f"__global__ void k(int *d) {{ d[1] = d[0] * {value}; d[0] = __shfl(d[0], 0); }}\n")
            self.assertEqual(self.verdicts(), [("k.cu", 1, "assumed")], value)

    def test_an_array_of_a_given_size_is_left_alone(self):
        self.write("k.cpp", 'const char text[64] = "__global__ void k(int *d) { d[0] = __shfl(d[0], 0); }";\n')
        self.assertEqual(self.verdicts(), [("k.cpp", 1, "manual")])

    def test_a_placeholder_may_complete_a_name(self):
        self.write("k.py", kernel("    d[0] = __shfl_${way}(d[0], 1);"))
        self.assertEqual(self.verdicts("--fallback=full"), [("k.py", 4, "manual")])

    def test_a_placeholder_may_stand_for_device(self):
        self.write("k.py", 'SOURCE = """\n__device__ int lead(int v) { return __shfl(v, 0); }\n'
                   "$where int some(int v) { return v ? lead(v) : 0; }\n"
                   '__global__ void k(int *d) { d[threadIdx.x] = lead(1) + some(d[threadIdx.x]); }\n"""\n')
        self.assertEqual(self.verdicts(), [("k.py", 2, "computed")])

    def test_no_edit_repeats_a_placeholder(self):
        self.write("k.py", kernel("    d[0] = __shfl(d[0], %d);").rstrip() + " % 1\n")
        self.assertEqual(self.verdicts(), [("k.py", 4, "full")])
        self.write("k.py", kernel("    if (threadIdx.x < %d)\n        d[0] = __shfl(d[0], 0);").rstrip() + " % 1\n")
        self.shflsync("fix", "--no-verify")
        self.assertEqual(self.read("k.py").count("%d"), 1)

    def test_a_fragment_in_another_file_may_call_a_helper(self):
        self.write("helper.py", 'HELPER = "__device__ int lead(int v) { return __shfl(v, 0); }"\n')
        self.write("prose.py", '"""Takes the lead of the warp."""\n')
        self.commit()
        self.assertEqual(self.verdicts("helper.py"), [("helper.py", 1, "assumed")])
        self.write("user.py", 'OPERATION = "if (x) y = lead(x);"\n')
        self.assertEqual(self.verdicts("helper.py"), [("helper.py", 1, "manual")])

    def test_a_string_of_one_line_may_call_a_helper(self):
        self.write("lead.cuh", "__device__ inline int lead(int v) { return __shfl(v, 0); }\n")
        self.write("k.cu", '#include "lead.cuh"\n__global__ void k(int *d) { d[threadIdx.x] = lead(1); }\n')
        for name, text, verdict in (("log.cpp", 'const char *note = "lead(x) has failed";', "full"),
                                    ("jit.cpp", 'const char *step = "if (x) y = lead(x);";', "manual"),
                                    ("opencl.cpp", 'const char *all = "__kernel void k() { y = lead(x); }";', "full"),
                                    ("log.py", "NOTE = 'y = lead(x)'", "full"),
                                    ("jit.py", "k = Kernel('y = x ? lead(x) : 0', preamble='#include <lead.cuh>')", "manual")):
            self.write(name, text + "\n")
            self.assertEqual(self.verdicts(), [("lead.cuh", 1, verdict)], name)
            (self.folder / name).unlink()

    def test_a_kernel_passes_its_mask_to_a_header(self):
        self.write("lead.cuh", "__device__ inline int lead(int v) { return __shfl(v, 0); }\n")
        self.write("all.cu", '#include "lead.cuh"\n__global__ void all(int *d) { d[0] = lead(d[0]); }\n')
        self.write("k.py", kernel("    if (threadIdx.x < 7)\n        d[0] = lead(__ballot(1));")
                   .replace("extern", '#include "lead.cuh"\nextern'))
        self.shflsync("fix", "--no-verify")
        self.assertIn("lead(__ballot_sync(0x0000007fu, 1), 0x0000007fu)", self.read("k.py").replace("branch_mask", "0x0000007fu"))

    def test_masks_and_races_are_audited(self):
        self.write("k.py", kernel("    __shared__ int row[32];\n    row[threadIdx.x % 32] = __shfl_sync(0, d[0], 0);\n"
                                  "    d[threadIdx.x] = row[31 - threadIdx.x % 32];"))
        self.assertLessEqual({("k.py", 5, "mask-omits-caller"), ("k.py", 6, "implicit-warp-sync")}, set(self.verdicts()))

    def test_the_host_can_suppress(self):
        self.write("k.py", "# shflsync: ignore-file\n" + kernel("    d[0] = __shfl(d[0], 0);"))
        self.assertEqual(self.verdicts(), [])

    def test_only_the_fallback_edits_a_fragment(self):
        text = 'A = "{0} += __shfl_xor({0}, i);"\nB = \'asm("shfl.up.b32 %0, %0, 1, 0;" : "+r"(v));\'\n'
        self.write("k.py", text)
        self.shflsync("fix", "--no-verify", status=1)
        self.assertEqual(self.read("k.py"), text)
        self.shflsync("fix", "--no-verify", "--fallback=full")
        self.assertEqual([node.value.value for node in ast.parse(self.read("k.py")).body],
                         ["{0} += __shfl_xor_sync(0xffffffffu, {0}, i);",
                          'asm("shfl.sync.up.b32 %0, %0, 1, 0, 0xffffffff;" : "+r"(v));'])

    def test_another_language_is_never_edited(self):
        text = kernel("    d[0] = __shfl(d[0], 0);")
        self.write("k.jl", text)
        self.assertIn("1 manual site", self.shflsync("fix", "--no-verify", "--fallback=full", "k.jl", status=1).stdout)
        self.assertEqual(self.read("k.jl"), text)

    def test_a_patch_applies(self):
        self.write("k.py", kernel("    d[0] = __shfl(d[0], 0);") * 2)
        self.commit()
        self.git("am", input=self.shflsync("patch", "--no-verify").stdout)
        self.assertEqual(self.read("k.py").count("__shfl_sync(0xffffffffu, d[0], 0)"), 2)

    @support.once_for_both_builds
    def test_a_kernel_without_placeholders_is_compiled_and_run(self):
        support.need_nvcc()
        self.write("k.py", PYTHON_FORMS["raw"] + "\n")
        self.assertRegex(self.shflsync("fix").stdout, r"; verified with nvcc .*\(3 of 3 sites reached\) and a trial run")


if __name__ == "__main__":
    support.main()
