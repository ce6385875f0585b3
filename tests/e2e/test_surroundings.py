"""What counts as part of the tree: submodules, worktrees, oddly saved files, and files that come or go."""

import json

from support import Case, main, write_files

HELPER = "__device__ inline int first(int v) { return __shfl(v, 0); }\n"
ALL_LANES = """#include "first.cuh"
__global__ void all_lanes(int *d) { d[threadIdx.x] = first(d[threadIdx.x]); }
void run_all(int *d) { all_lanes<<<1, 64>>>(d); }
"""
SOME_LANES = """
__global__ void some_lanes(int *d)
{
    if (threadIdx.x < 11)
        d[threadIdx.x] = first(d[threadIdx.x]);
    __syncthreads();
}
void run_some(int *d) { some_lanes<<<1, 64>>>(d); }
"""
KERNEL = "__global__ void k(int *d) { d[threadIdx.x] = __shfl(d[0], 0); }\n"


class Base(Case):
    def verdicts(self, *arguments):
        return [finding["verdict"] for finding in self.report(*arguments)["findings"]]

    def add_submodule(self, path, files):
        origin = self.new_folder()
        write_files(origin, files)
        self.git("init", "-q", cwd=origin)
        self.git("add", ".", cwd=origin)
        self.git("-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-qm", "Start", cwd=origin)
        self.commit()
        self.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", origin, path)
        self.commit()


class Callers(Base):
    def test_each_way_to_reach_the_helper_is_followed(self):
        callers = {
            "letter case": '#include "..\\LIB\\First.CUH"' + SOME_LANES,
            "linked folder": "#include <project/first.cuh>" + SOME_LANES,
            "linked file": '#include "alias.cuh"' + SOME_LANES,
            "inferred folder": '#include "first.cuh"' + SOME_LANES,
            "byte order mark": '// Licence\n\ufeff#\u00a0include "lib/first.cuh"' + SOME_LANES,
            "digraph": '%:include "lib/first.cuh"' + SOME_LANES,
            "spliced name": '#include "lib/first.cuh"' + SOME_LANES.replace("first", "fir\\\nst"),
            "spaces around the name": '#include "lib/first.cuh"' + SOME_LANES.replace("first", "\u200bfirst\u2003"),
        }
        for name, text in callers.items():
            with self.subTest(name):
                self.folder = self.new_folder()
                write_files(self.folder, {"lib/first.cuh": HELPER, "lib/all.cu": ALL_LANES, "app/some.cu": text})
                (self.folder / "include").mkdir()
                (self.folder / "include/project").symlink_to("../lib")
                (self.folder / "include/alias.cuh").symlink_to("../lib/first.cuh")
                self.assertEqual(self.verdicts(), ["computed"])

    def test_a_header_of_any_name_may_hold_a_caller(self):
        layouts = {
            "no extension": {"lib/Core": '#include "first.cuh"' + SOME_LANES},
            "included": {"lib/ops.def": SOME_LANES, "main.cu": '#include "first.cuh"\n#include <ops.def>\n'},
            "in a chain": {"a/Outer": 'namespace {}\n#include "inner.tbl"\n', "b/inner.tbl": SOME_LANES,
                           "main.cu": '#include "first.cuh"\n#  include "Outer"\n'},
        }
        for name, files in layouts.items():
            for path in (".", "first.cuh"):
                with self.subTest(name, path=path):
                    self.folder = self.new_folder()
                    write_files(self.folder, {"first.cuh": HELPER, "all.cu": ALL_LANES, **files})
                    self.commit()
                    self.assertEqual([finding["verdict"] for finding in self.report("--select=legacy", path)["findings"]],
                                     ["computed" if path == "." else "manual"])

    def test_a_header_of_any_name_may_hold_a_site(self):
        strangers = {"NOTES": KERNEL, "k.cl": KERNEL, "vector": KERNEL}
        write_files(self.folder, {"Core": "// Kernels\n" + KERNEL, "k.def": KERNEL, **strangers,
                                  "main.cu": '#include <vector>\n#include "k.def"\n'})
        self.assertIn("Left: 2 manual sites.", self.shflsync("fix", "--no-verify", status=1).stdout)
        for name in ("Core", "k.def"):
            self.assertIn("__shfl_sync(0xffffffffu, d[0], 0)", self.read(name))
        self.assertEqual({name: self.read(name) for name in strangers}, strangers)

    def test_a_launcher_with_a_common_name_stands_for_all_its_instances(self):
        kernel = ("template <int N> __global__ void k(int *d)\n"
                  "{ if (threadIdx.x < N) d[threadIdx.x] = __ballot(d[0]); __syncthreads(); }\n"
                  "template <int N> void run(int *d) { k<N><<<1, 64>>>(d); }\n")
        for last, verdict in ((32, "full"), (8, "computed")):
            self.write("k.cu", f"{kernel}void a(int *d) {{ run<32>(d); }}\nvoid b(int *d) {{ run<{last}>(d); }}\n")
            self.assertEqual([finding["verdict"] for finding in self.report()["findings"]], [verdict])
        self.write("k.cu", self.read("k.cu") + "".join(f"void c{n}(int *d) {{ run<32>(d); }}\n" for n in range(120)))
        self.assertEqual([finding["verdict"] for finding in self.report()["findings"]], ["computed"])

    def test_a_forced_include_makes_an_includer(self):
        write_files(self.folder, {"lib/first.cuh": HELPER, "lib/all.cu": ALL_LANES, "some.cu": SOME_LANES})
        self.write("compile_commands.json", json.dumps([{"file": "some.cu", "command": "nvcc -Ilib -include first.cuh"}]))
        self.assertEqual(self.verdicts("-p", "."), ["computed"])

    def test_the_superproject_is_read(self):
        self.write("some.cu", '#include "lib/first.cuh"' + SOME_LANES)
        self.add_submodule("lib", {"first.cuh": HELPER, "all.cu": ALL_LANES})
        self.assertEqual(self.verdicts("lib"), ["manual"])  # the caller needs an edit, and is not named

    def test_a_submodule_is_read_for_staged_files(self):
        write_files(self.folder, {"first.cuh": HELPER, "all.cu": ALL_LANES})
        self.add_submodule("app", {"some.cu": '#include "../first.cuh"' + SOME_LANES})
        self.assertEqual(self.verdicts("--staged"), ["manual"])

    def test_a_spaced_launch_bounds_the_block(self):
        self.write("a.cu", "__global__ void k(int *d) { if (threadIdx.y == 0) d[0] = __any(1); __syncthreads(); }\n"
                           "void run(int *d) { k << <1, dim3(16, 4) >> > (d); }\n")
        self.assertEqual(self.verdicts(), ["computed"])
        self.write("a.cu", self.read("a.cu").replace("16, 4", "32, 2"))
        self.assertEqual(self.verdicts("--strict"), ["full"])

    def test_a_file_that_appears_during_the_run_stops_the_write(self):
        write_files(self.folder, {"first.cuh": HELPER, "all.cu": ALL_LANES})
        nvcc = self.new_folder() / "nvcc"
        nvcc.write_text(f"""#!/bin/sh
case $1 in
--version) echo "release 12.4, V12.4.1" ;;
--help) echo "'sm_70', 'sm_80', 'sm_90'" ;;
*) : >'{self.folder}/late.cu' ;;
esac
""")
        nvcc.chmod(0o755)
        self.assertIn("late.cu: appeared during the run", self.shflsync("fix", f"--nvcc={nvcc}", status=2).stderr)
        self.assertEqual(self.read("first.cuh"), HELPER)


class LeftAlone(Base):
    def test_a_file_with_a_conflict_is_named_and_not_edited(self):
        for body in ("__global__ void idle() {}\n", KERNEL):
            text = body + "<<<<<<< ours\nint a;\n||||||| base\n=======\nint b;\n>>>>>>> theirs\n"
            self.write("a.cu", text)
            done = self.shflsync("fix", "--no-verify", status=1)
            self.assertIn("a.cu:2 has a merge conflict", done.stderr)
            self.assertNotIn("Nothing is left", done.stdout)
            self.assertNotIn("nothing to do", self.shflsync("check", status=1).stdout)
            self.assertEqual(self.read("a.cu"), text)

    def test_host_code_with_a_conflict_or_in_utf16_is_no_problem(self):
        self.write("a.cpp", "<<<<<<< ours\n=======\n>>>>>>> theirs\n")
        for encoding in ("utf-16", "utf-16-be", "utf-32", "utf-32-be"):
            self.write("resource.h", "#define ICON 1\n".encode(encoding))
            self.shflsync("check")
            self.write("resource.h", "__device__ int icon;\n".encode(encoding))
            self.assertIn("resource.h: saved as UTF-16", self.shflsync("check", status=2).stderr)

    def test_another_worktree_is_edited_only_if_named(self):
        self.write("a.cu", KERNEL)
        self.commit()
        self.git("worktree", "add", "-q", "trees/topic")
        self.assertIn("trees/topic: another git worktree", self.shflsync("fix", "--no-verify").stderr)
        self.assertEqual(self.read("trees/topic/a.cu"), KERNEL)
        self.shflsync("fix", "--no-verify", "trees/topic")
        self.assertEqual(self.read("trees/topic/a.cu"), self.read("a.cu"))

    def test_exclude_lists_are_understood_or_refused(self):
        write_files(self.folder, {"ext/old/a.cu": KERNEL, "my lib/a.cu": KERNEL})
        for value in ('"my lib", "ext/old"', "['my lib', 'ext/old']", "my lib; ext\\old", '"my lib, ext"'):
            self.write(".shflsync.ini", f"exclude = {value}\n")
            self.assertEqual(self.verdicts(), [], value)
        for value in ("vendor ext/old", '"vendor" "ext"', "*.inl *.gen.cu"):
            self.write(".shflsync.ini", f"exclude = {value}\n")
            self.assertIn("put commas between them", self.shflsync("check", status=2).stderr)

    def test_the_guard_header_must_be_a_header(self):
        write_files(self.folder, {"a.cu": KERNEL, "Makefile": "all:\n"})
        self.commit()
        for path in (".git/config", ".git/a.h", "Makefile", ".envrc"):
            self.write(".shflsync.ini", f"guard-header = {path}\n")
            self.assertIn("not a place for a header", self.shflsync("fix", "--no-verify", status=2).stderr)
        self.assertEqual(self.read("a.cu"), KERNEL)

    def test_a_mark_without_its_journal_gets_other_advice(self):
        self.write("a.cu", '#error "shflsync fix was interrupted; run it again"\n' + KERNEL)
        self.write("b.cu", "__device__ int lead(int v) { return __shfl(v, 0); }\n")
        done = self.shflsync("fix", "--no-verify", status=2)
        self.assertIn("journal is gone", done.stderr)
        self.assertNotIn("run that command again", done.stdout + done.stderr)


class Git(Base):
    def test_everything_is_new_before_the_first_commit(self):
        self.write("a.cu", KERNEL)
        self.git("init", "-q")
        self.git("add", ".")
        self.assertEqual(len(self.verdicts("--staged", "--since", "HEAD")), 1)
        self.shflsync("check", "--since", "no-such-branch", status=2)

    def test_a_patch_applies_to_a_file_with_an_ident(self):
        write_files(self.folder, {".gitattributes": "* ident\n", "a.cu": KERNEL.replace("\n", " // $Id$\n")})
        self.commit()
        (self.folder / "a.cu").unlink()
        self.git("checkout", "a.cu")
        self.assertIn("$Id: ", self.read("a.cu"))
        self.git("am", input=self.shflsync("patch", "--no-verify").stdout)
        self.assertIn("__shfl_sync(", self.read("a.cu"))

    def test_a_patch_does_not_reach_into_a_submodule(self):
        self.write("a.cu", KERNEL)
        self.add_submodule("ext", {"b.cu": KERNEL})
        self.assertIn("leave 'ext' out", self.shflsync("patch", "--no-verify", status=2).stderr)
        self.git("am", input=self.shflsync("patch", "--no-verify", "--exclude=ext").stdout)


if __name__ == "__main__":
    main()
