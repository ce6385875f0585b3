"""The gate: `check --staged` and `--since` with the real git, and the hooks with the real pre-commit."""

import re
import os
import shutil

from samples import PARTIAL_WARP, WHOLE_WARP
from support import ROOT, SHFLSYNC, Case, main, need, need_nvcc, run, write_files

HELPER, CALLER = "include/lead.cuh", "src/spread.cu"
# The helper's full mask is right until the caller gains its branch.
SOUND_TREE = {HELPER: PARTIAL_WARP[HELPER].replace("__shfl(", "__shfl_sync(0xffffffffu, "),
              CALLER: PARTIAL_WARP[CALLER].replace("    if (threadIdx.x < 8)\n", "")}


class Changes(Case):
    def found(self, *arguments, **options):
        return [(f["file"], f["line"], f["rule"]) for f in self.report(*arguments, **options)["findings"]]

    def test_staged_reads_the_index(self):
        self.write("k.cu", "")
        self.commit()
        self.write("k.cu", WHOLE_WARP)
        self.shflsync("check", "--staged")
        self.git("add", "k.cu")
        self.write("k.cu", "")
        self.shflsync("check")
        self.assertEqual(self.found("--staged"), [("k.cu", 3, "legacy-shuffle")])
        self.assertEqual(self.found("--staged", "--since=HEAD"), [("k.cu", 3, "legacy-shuffle")])

    def test_since_passes_over_old_sites(self):
        self.write("src/k.cu", WHOLE_WARP)
        self.commit()
        self.write("src/k.cu", "// Moves the old site down.\n" + WHOLE_WARP)
        self.shflsync("check", "--since=HEAD")
        self.write("src/k.cu", WHOLE_WARP + WHOLE_WARP.replace("rotate", "turn"))
        self.commit()
        self.assertEqual(self.found("--since=HEAD~"), [("src/k.cu", 7, "legacy-shuffle")])
        self.assertEqual(self.found("--since=HEAD~", cwd=self.folder / "src"), [("k.cu", 7, "legacy-shuffle")])
        self.assertEqual(self.report("--since=HEAD~")["summary"]["full"], 1)
        self.assertTrue(self.shflsync("check", "--since=HEAD~", status=1).stdout.endswith("shflsync fix src/k.cu\n"))

    def test_a_changed_caller_breaks_an_unchanged_helper(self):
        write_files(self.folder, SOUND_TREE)
        self.commit()
        self.shflsync("check")
        self.write(CALLER, PARTIAL_WARP[CALLER])
        self.git("add", CALLER)
        for arguments in (["--since=HEAD"], ["--since=HEAD", "src"], ["--staged", "--since=HEAD"], [CALLER]):
            self.assertEqual(self.found(*arguments), [(CALLER, 6, "mask-too-wide")], arguments)
        self.commit()
        self.write("src/other.cu", "__global__ void other() {}\n")
        self.shflsync("check", "--since=HEAD")
        self.shflsync("check", "src/other.cu")

    def test_a_suppression_counts_at_the_mask_and_at_the_call(self):
        for name, call in ((HELPER, "_sync("), (CALLER, "lead(")):
            files = {**SOUND_TREE, CALLER: PARTIAL_WARP[CALLER]}
            files[name] = re.sub(f"(?m)^ .*{re.escape(call)}.*", r"\g<0> // shflsync: ignore", files[name])
            write_files(self.folder, files)
            self.shflsync("check")

    def test_a_hook_leaves_the_other_callers_of_a_helper_alone(self):
        write_files(self.folder, {**SOUND_TREE, "src/bystander.cu": SOUND_TREE[CALLER].replace("spread", "bystander"),
                                  CALLER: PARTIAL_WARP[CALLER]})
        self.commit()
        done = self.shflsync("check", "src/bystander.cu", env={"SHFLSYNC_DUMP": "builds,parse"})
        self.assertEqual(re.findall(r"(?m)^lowered: (\S+):", done.stderr), ["src/bystander.cu"])
        self.assertEqual(self.found(CALLER), [(CALLER, 6, "mask-too-wide")])

    def test_a_changed_header_breaks_the_helper_below_it(self):
        write_files(self.folder, {
            HELPER: SOUND_TREE[HELPER],
            "include/few.cuh": '#include "lead.cuh"\n'
                               "__device__ inline int few(int v) { return threadIdx.x < 8 ? lead(v) : v; }\n",
            "src/a.cu": '#include "../include/few.cuh"\n'
                        "__global__ void k(int *c) { c[0] = few(c[1]); __syncthreads(); }\n",
        })
        self.commit()
        self.assertEqual(self.found("include/few.cuh"), [("include/few.cuh", 2, "mask-too-wide")])

    def test_an_unchanged_caller_counts_for_a_changed_helper(self):
        write_files(self.folder, PARTIAL_WARP)
        self.commit()
        self.write(HELPER, SOUND_TREE[HELPER])
        for argument in ("--since=HEAD", HELPER):
            self.assertEqual(self.found(argument), [(CALLER, 6, "mask-too-wide")], argument)

    def test_a_gate_that_cannot_look_fails(self):
        self.write("k.cu", WHOLE_WARP)
        for flag in ("--staged", "--since=HEAD"):
            self.assertIn("git", self.shflsync("check", flag, status=2).stderr)
        self.commit()
        self.assertIn("no-such-branch", self.shflsync("check", "--since=no-such-branch", status=2).stderr)


class PreCommit(Case):
    def publish_shflsync(self):
        """A repository of this checkout as it stands, with nothing built."""
        folder = self.new_folder()
        shutil.copytree(ROOT, folder, dirs_exist_ok=True, symlinks=True,
                        ignore=lambda at, names: [name for name in names if at == str(ROOT) and (
                            name in (".git", "dist") or name.startswith("build"))])
        author = ["-c", "user.name=Test Author", "-c", "user.email=author@example.com"]
        for arguments in (["init", "-q"], ["add", "-A"], [*author, "commit", "-qm", "Add files"]):
            self.git(*arguments, cwd=folder)
        return folder.as_uri(), self.git("rev-parse", "HEAD", cwd=folder).stdout.strip()

    def use_hook(self, hook):
        self.write(".pre-commit-config.yaml",
                   f"repos:\n  - repo: {self.url}\n    rev: '{self.revision}'\n    hooks:\n      - id: {hook}\n")

    def try_commit(self, status):
        self.git("add", "-A")
        return self.git("commit", "-qm", "Change", env=self.environment, status=status, timeout=1200).stderr

    def test_the_hook_uses_an_installed_program_of_its_version(self):
        pre_commit = need("pre-commit")
        self.url, self.revision = self.publish_shflsync()
        (programs := self.new_folder()).joinpath("shflsync").symlink_to(SHFLSYNC)
        self.environment = {"PRE_COMMIT_HOME": str(self.new_folder()), "PATH": f"{programs}:{os.environ['PATH']}"}
        self.use_hook("shflsync-check")
        self.commit()
        run([pre_commit, "install"], cwd=self.folder, env=self.environment)

        self.write("k.cu", WHOLE_WARP)
        output = self.try_commit(status=1)
        self.assertIn("k.cu:3:26: error: ", output)
        self.assertNotIn("building", output)

    def test_a_hook_that_cannot_build_installs_nothing(self):
        checkout, programs, home = self.new_folder(), self.new_folder(), self.new_folder()
        shutil.copytree(ROOT / "scripts", checkout / "scripts")
        shutil.copy(ROOT / "CMakeLists.txt", checkout)
        # A machine with no packages, whose installers leave a mark.
        write_files(programs, {name: "#!/bin/sh\nexit 1\n" for name in ("shflsync", "cmake", "dpkg-query")})
        write_files(programs, {name: f'#!/bin/sh\n: >"$HOME/{name}"\n' for name in ("sudo", "apt-get", "micromamba")})
        for program in programs.iterdir():
            program.chmod(0o755)
        done = run([checkout / "scripts/pre-commit-hook", "check"], cwd=self.folder, status=2,
                   env={"PATH": f"{programs}:{os.environ['PATH']}", "HOME": str(home), "XDG_CACHE_HOME": None})
        self.assertIn(f"Install the wheel of {self.shflsync('--version').stdout.strip()},", done.stderr)
        self.assertEqual(list(home.iterdir()), [])

    def test_the_hooks_build_themselves_and_guard_commits(self):
        pre_commit, nvcc = need("pre-commit"), need_nvcc()
        self.url, self.revision = self.publish_shflsync()
        # These stand first on PATH, and would fail a hook that relied on either program.
        write_files(decoys := self.new_folder(), {"shflsync": "#!/bin/sh\nexit 99\n", "nvcc": "#!/bin/sh\nexit 99\n"})
        for decoy in decoys.iterdir():
            decoy.chmod(0o755)
        self.environment = {"PRE_COMMIT_HOME": str(self.new_folder()), "PATH": f"{decoys}:{os.environ['PATH']}",
                            "CMAKE_BUILD_TYPE": "None"}  # unoptimised, to be quick
        write_files(self.folder, SOUND_TREE)
        self.use_hook("shflsync-check")
        self.commit()
        run([pre_commit, "install"], cwd=self.folder, env=self.environment)

        self.write("-my kernel.cu", WHOLE_WARP)
        output = self.try_commit(status=1)
        self.assertIn("building, on this first run only", output)
        self.assertIn("-my kernel.cu:3:26: error: ", output)

        self.use_hook("shflsync-fix")
        output = self.try_commit(status=1)
        self.assertIn("files were modified by this hook", output)
        self.assertNotIn("building", output)
        self.assertIn("Passed", self.try_commit(status=0))
        shutil.copy(self.folder / "-my kernel.cu", copy := self.new_folder() / "k.cu")
        run([nvcc, "-c", "-arch=sm_75", copy], cwd=copy.parent)

        self.use_hook("shflsync-check")
        self.write(CALLER, PARTIAL_WARP[CALLER])
        self.assertRegex(self.try_commit(status=1), r"src/spread\.cu:6:30: error: .*\[mask-too-wide\]")

        # Once it is in, that finding blocks no other change to the file, but a run over all files still has it.
        self.git("commit", "--no-verify", "-m", "A fault")
        self.write(CALLER, PARTIAL_WARP[CALLER] + "\n\n// More to come.\n")
        self.assertIn("Passed", self.try_commit(status=0))
        done = run([pre_commit, "run", "--all-files"], cwd=self.folder, env=self.environment, status=1)
        self.assertIn("[mask-too-wide]", done.stdout)


if __name__ == "__main__":
    main()
