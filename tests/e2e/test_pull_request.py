"""The way upstream: `patch` through the real `git am`, and `diff` through `git apply` and `patch`."""

import shutil

from samples import IN_A_STRING, PARTIAL_WARP, WHOLE_WARP
from support import Case, main, need, need_nvcc, run, snapshot, write_files


def kernel(name):
    return WHOLE_WARP.replace("rotate", name)


AWKWARD_FILES = {
    "src/crlf.cu": kernel("a").replace("\n", "\r\n"),
    "src/mixed.cu": kernel("b").replace("\n", "\r\n", 2),
    "src/no last newline.cu": kernel("c").rstrip("\n"),
    "src/größe/和.cu": "\ufeff" + kernel("d"),
    "src/latin1.cu": kernel("e").replace(";", "; // caf\udce9 = \t"),
    "src/-dash \"quoted\"\n.cu": "/*\nFrom here\n-- \n*/ " + kernel("f"),
    "src/long.cu": kernel("g").replace(";", "; // " + "x" * 2000),
}


class Upstream(Case):
    def fixed_twin(self, *arguments, folder="."):
        """The files as `fix` would leave them."""
        shutil.copytree(self.folder, twin := self.new_folder(), dirs_exist_ok=True, symlinks=True)
        self.shflsync("fix", "--no-verify", *arguments, cwd=twin / folder, status=(0, 1))
        self.assertNotEqual(snapshot(twin), snapshot(self.folder))
        return snapshot(twin)

    def message(self):
        return " ".join(self.git("log", "-1", "--format=%B").stdout.split())

    def test_a_verified_patch_becomes_a_commit_that_compiles(self):
        nvcc = need_nvcc()
        write_files(self.folder, {**PARTIAL_WARP, "src/rotate.cu": WHOLE_WARP + """
template <typename T> __device__ typename T::Cell unused(T box) { return __shfl_xor(box.cell, 1); }
"""})
        self.commit()
        expected, mail = self.fixed_twin(), self.new_folder() / "warp.patch"
        done = self.shflsync("patch", "--arch=sm_75", "-o", mail)
        self.assertEqual(done.stdout, "")
        self.assertTrue(done.stderr.endswith(f"git am {mail}\n"), done.stderr)
        self.assertEqual(self.git("status", "--porcelain", "--ignored").stdout, "")

        self.git("am", mail)
        self.assertEqual(snapshot(self.folder), expected)
        self.assertEqual(self.git("log", "-1", "--format=%an <%ae>|%s").stdout,
                         "Test Author <author@example.com>|Use the _sync forms of CUDA's warp shuffles\n")
        site = self.read("include/lead.cuh").split("return __shfl_sync")[0].count("\n") + 1
        for part in ("do not compile for sm_70", f"masks of their own: - include/lead.cuh:{site}: ",
                     "(src/spread.cu:", "assumed, as the tree does not show which lanes arrive: - src/rotate.cu:",
                      "for sm_75 (2 of 3 sites reached)", "- src/spread.cu compiles",
                     "was not reached by the compiler", "nothing was run on a GPU"):
            self.assertIn(part, self.message())
        self.assertNotIn("Signed-off-by", self.message())
        run([nvcc, "-c", "-arch=sm_90", "src/spread.cu", "-o", self.new_folder() / "spread.o"], cwd=self.folder)
        self.assertEqual(self.shflsync("patch").stdout, "")

    def test_the_message_groups_sites_by_cause_and_stays_short(self):
        kernel = "__global__ void rows{0}(int *io, int n)\n{{\n    if (threadIdx.x < n) {{\n{1}    }}\n}}\n"
        sites = "        io[threadIdx.x] += __ballot(n);\n" * 5
        write_files(self.folder, {"many.cu": "".join(kernel.format(number, sites) for number in range(40))})
        self.commit()
        mail = self.new_folder() / "many.patch"
        self.shflsync("patch", "--no-verify", "-o", mail, "many.cu")
        self.git("am", mail)
        self.assertLessEqual(len(self.git("log", "-1", "--format=%B").stdout.strip().splitlines()), 60)
        self.assertIn("- 5 sites in rows0, from many.cu:", self.message())
        self.assertRegex(self.message(), r"- and \d+ more")

    def test_awkward_files_survive_the_mail_from_a_subfolder(self):
        write_files(self.folder, AWKWARD_FILES)
        self.commit()
        expected = self.fixed_twin("--guard-header=warp.cuh", folder="src")
        mail = self.shflsync("patch", "--no-verify", "--guard-header=warp.cuh", cwd=self.folder / "src").stdout
        self.assertTrue(mail.isascii())
        self.assertLessEqual(max(map(len, mail.split("\n"))), 78)
        self.git("am", input=mail)
        self.assertEqual(snapshot(self.folder), expected)
        self.assertIn("The change is not verified", self.message())

    def test_files_that_git_checks_out_with_crlf(self):
        write_files(self.folder, {".gitattributes": "*.cu text eol=crlf\n", "k.cu": WHOLE_WARP.replace("\n", "\r\n")})
        self.commit()
        expected = self.fixed_twin()
        done = self.shflsync("patch", "--no-verify")
        self.assertNotIn("warning", done.stderr)
        self.git("am", input=done.stdout)
        self.assertEqual(snapshot(self.folder), expected)

    def test_the_author_and_the_signoff(self):
        self.write("k.cu", WHOLE_WARP)
        self.commit()
        for name in ("Author, Test (CI)", "Tëst Äuthor whose name needs several words 和"):
            self.git("config", "user.name", name)
            mail = self.shflsync("patch", "--no-verify", "--signoff",
                                 env={"GIT_AUTHOR_DATE": "2020-02-03T04:05:06-0330"}).stdout
            self.git("am", input=mail)
            self.assertEqual(self.git("log", "-1", "--format=%an|%aI|%(trailers)").stdout.strip(),
                             f"{name}|2020-02-03T04:05:06-03:30|Signed-off-by: {name} <author@example.com>")
            self.git("reset", "-q", "--hard", "HEAD~")

    def test_says_what_stands_in_the_way(self):
        self.write("k.cu", WHOLE_WARP)
        self.assertIn("git repository", self.shflsync("patch", "--no-verify", status=2).stderr)
        self.commit()
        self.write("k.cu", WHOLE_WARP + IN_A_STRING)
        done = self.shflsync("patch", "--no-verify", status=1)
        self.assertIn("k.cu has uncommitted changes", done.stderr)
        self.assertIn("need an edit by hand", done.stdout)
        self.git("config", "--unset", "user.email")
        done = self.shflsync("patch", "--no-verify", status=2, env={"EMAIL": None, "GIT_AUTHOR_EMAIL": None})
        self.assertIn("user.email", done.stderr)
        self.assertEqual(done.stdout, "")

    def test_a_diff_applies_where_it_was_made(self):
        write_files(self.folder, AWKWARD_FILES)
        (self.folder / "src/alias.cu").symlink_to("crlf.cu")
        self.commit()
        expected = self.fixed_twin("--guard-header=src/warp.cuh")
        for folder, header in ((self.folder, "src/warp.cuh"), (self.folder / "src", "warp.cuh")):
            diff = self.shflsync("diff", f"--guard-header={header}", cwd=folder, status=1).stdout
            for command in ([need("git"), "apply"], [need("patch"), "-p1"]):
                run(command, cwd=folder, input=diff)
                self.assertEqual(snapshot(self.folder), expected)
                self.git("checkout", "-q", ".")
                self.git("clean", "-qf")

    def test_a_diff_of_a_tree_elsewhere_applies_at_its_top(self):
        write_files(self.folder, PARTIAL_WARP)
        expected, elsewhere = self.fixed_twin(), self.new_folder()
        advice = self.shflsync("diff", "-o", "w.diff", self.folder, cwd=elsewhere, status=1).stderr
        need("patch")
        run(["sh", "-c", advice.rsplit("run: ", 1)[1]], cwd=elsewhere)
        self.assertEqual(snapshot(self.folder), expected)


if __name__ == "__main__":
    main()
