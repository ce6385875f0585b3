"""Injects each fault that `fix` must survive, at every step of its writing, through faults.c."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import samples
import support
from support import snapshot, write_files

MARK = b'#error "shflsync fix was interrupted; run it again"\n'
FIX = ["fix", "--no-verify", "--guard-header=include/guard.cuh", "."]

# Old callers of the new helper would compile, with the full mask that is its default.
TREE = {
    **samples.PARTIAL_WARP,
    "src/twin.cu": "\ufeff" + samples.PARTIAL_WARP["src/spread.cu"].replace("spread", "twin").replace("start", "go"),
}


def sources(files):
    return {name: text for name, text in files.items() if ".shflsync-" not in name}


class Faults(support.Case):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="shflsync-test-")
        cls.addClassCleanup(scratch.cleanup)
        cls.shim, log, tree = (Path(scratch.name, name) for name in ("faults.so", "log", "tree"))
        support.run([support.need("cc"), "-shared", "-fPIC", "-o", cls.shim, Path(__file__).with_name("faults.c")])
        write_files(tree, TREE)
        cls.old = snapshot(tree)
        support.shflsync(*FIX, cwd=tree, env={**cls.fault("", -1), "FAULT_LOG": str(log)})
        cls.new = snapshot(tree)
        cls.calls = log.read_text().split()

    @classmethod
    def fault(cls, kind, at):
        options = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        return {"LD_PRELOAD": str(cls.shim), "ASAN_OPTIONS": options, "FAULT": kind, "FAULT_AT": str(at)}

    def steps(self, *kinds):
        return [number for number, call in enumerate(self.calls) if call in kinds]

    def run_with(self, kind, at, status):
        folder = self.new_folder()
        write_files(folder, TREE)
        return folder, support.shflsync(*FIX, cwd=folder, env=self.fault(kind, at), status=status)

    def start(self, arguments=FIX, env=None):
        process = subprocess.Popen([support.SHFLSYNC, *arguments], cwd=self.folder, env={**os.environ, **(env or {})},
                                   stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def start_and_stop_at(self, step):
        write_files(self.folder, TREE)
        process = self.start(env=self.fault("stop", step))
        self.assertTrue(os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1]))
        return process

    def resume(self, process, status):
        process.send_signal(signal.SIGCONT)
        return self.finish(process, status)

    def finish(self, process, status):
        output = process.communicate(timeout=60)[0]
        self.assertEqual(process.returncode, status, output)
        return output

    def assert_safe(self, folder):
        """Every text is whole, and no old file could be compiled together with a new one."""
        files, states = sources(snapshot(folder)), set()
        self.assertLessEqual(self.old.keys(), files.keys())
        for name, text in files.items():
            if MARK in text:
                self.assertEqual(text.replace(MARK, b""), self.old[name])
                self.assertTrue(text.removeprefix(b"\xef\xbb\xbf").startswith(MARK))
            else:
                self.assertIn(text, (self.old.get(name), self.new[name]))
                states.add(text == self.new[name])
        self.assertEqual(len(states), 1)

    def test_the_sample_spans_files(self):
        self.assertEqual([name for name in self.new if self.new[name] == self.old.get(name)], [])
        self.assertEqual(len(self.new), len(self.old) + 1)
        self.assertEqual(set(self.calls), {"write", "rename", "unlink"})

    def test_kill(self):
        def check(step):
            folder, _ = self.run_with("kill", step, -signal.SIGKILL)
            self.assert_safe(folder)
            support.shflsync(*FIX, cwd=folder)
            self.assertEqual(snapshot(folder), self.new)

        self.check_each(check, range(len(self.calls)))

    def test_kill_during_recovery(self):
        def check(steps):
            folder, _ = self.run_with("kill", steps[0], -signal.SIGKILL)
            support.shflsync(*FIX, cwd=folder, env=self.fault("kill", steps[1]), status=-signal.SIGKILL)
            self.assert_safe(folder)
            support.shflsync(*FIX, cwd=folder)
            self.assertEqual(snapshot(folder), self.new)

        before, after = self.steps("rename")[2:4]  # the two sides of the point of no return
        self.check_each(check, [(before, 1), (before, 5), (before, 7), (after, 1)])

    def test_ctrl_c(self):
        def check(step):
            folder, _ = self.run_with("interrupt", step, -signal.SIGINT)
            self.assertIn(snapshot(folder), (self.old, self.new))

        self.check_each(check, range(len(self.calls)))

    def test_full_disk(self):
        def check(step):
            folder, done = self.run_with("full", step, 2)
            self.assertIn("No space left on device; nothing was written", done.stderr)
            self.assertEqual(snapshot(folder), self.old)

        self.check_each(check, self.steps("write"))

    def test_failing_rename(self):
        def check(step):
            folder, done = self.run_with("error", step, 2)
            self.assert_safe(folder)
            self.assertEqual("nothing was written" in done.stderr, snapshot(folder) == self.old)
            support.shflsync(*FIX, cwd=folder)
            self.assertEqual(snapshot(folder), self.new)

        self.check_each(check, self.steps("rename"))

    def test_other_commands_refuse_an_unfinished_tree(self):
        folder, _ = self.run_with("kill", self.steps("rename")[3], -signal.SIGKILL)
        left = snapshot(folder)
        self.assertIn("interrupted", support.shflsync("check", cwd=folder, status=2).stderr)
        self.assertIn("interrupted", support.shflsync("fix", "--no-verify", "src", cwd=folder, status=2).stderr)
        self.assertEqual(snapshot(folder), left)

    def test_an_edit_after_a_kill_is_kept(self):
        for step, status in zip(self.steps("rename")[2:4], (0, 2)):
            folder, _ = self.run_with("kill", step, -signal.SIGKILL)
            with open(folder / "src/twin.cu", "a") as file:
                file.write("// mine\n")
            support.shflsync(*FIX, cwd=folder, status=status)
            self.assertTrue((folder / "src/twin.cu").read_bytes().endswith(b"// mine\n"))

    def test_restoring_the_tree_after_a_kill(self):
        folder, _ = self.run_with("kill", self.steps("rename")[4], -signal.SIGKILL)
        write_files(folder, TREE)
        support.shflsync(*FIX, cwd=folder)
        self.assertEqual(snapshot(folder), self.new)

    def test_a_file_edited_during_the_run(self):
        for step in (0, self.steps("rename")[1]):
            self.folder = self.new_folder()
            process = self.start_and_stop_at(step)
            mine = self.old["include/lead.cuh"] + b"// mine\n"
            self.write("include/lead.cuh", mine)
            self.assertIn("lead.cuh: changed during the run; nothing was written", self.resume(process, 2))
            self.assertEqual(snapshot(self.folder), {**self.old, "include/lead.cuh": mine})

    def test_a_caller_edited_during_the_run(self):
        caller = '#include "../include/lead.cuh"\n__global__ void third(int *c) { %s *c = lead(*c); }\n'
        self.write("src/third.cu", caller % "")
        process = self.start_and_stop_at(0)
        self.write("src/third.cu", caller % "if (threadIdx.x < 2)")
        self.assertIn("third.cu: changed during the run", self.resume(process, 2))
        self.assertEqual(self.read("include/lead.cuh"), TREE["include/lead.cuh"])

    def test_two_runs_at_once(self):
        first = self.start_and_stop_at(self.steps("rename")[3])
        others = [self.start(), self.start(["fix", "--no-verify", "src"])]
        time.sleep(0.5)
        self.assertEqual([other.poll() for other in others], [None, None])
        self.resume(first, 0)
        # A SIGCONT would cancel the stop for which the leak checker of an ending process waits.
        for process in others:
            self.finish(process, 0)
        self.assertEqual(snapshot(self.folder), self.new)


class Files(support.Case):
    def fix(self, *paths, **options):
        return self.shflsync("fix", "--no-verify", "--", *paths, **options)

    def fix_without_privilege(self):
        """The superuser may read and write anything, so it hands the folder to `nobody`."""
        if os.geteuid() != 0:
            return self.fix(".", status=2)
        home = self.new_folder()
        program = shutil.copy(support.SHFLSYNC, home)
        for path in (home, self.folder, *self.folder.rglob("*")):
            os.chown(path, 65534, 65534)
        return support.run([program, "fix", "--no-verify", "."], cwd=self.folder, env={"HOME": str(home), "TMPDIR": str(home)},
                           status=2, user=65534, group=65534, extra_groups=[])

    def test_mode_and_owner_are_kept(self):
        path = self.write("a.cu", samples.WHOLE_WARP)
        if os.geteuid() == 0:
            os.chown(path, 65534, 65534)
        path.chmod(0o751)
        old = path.stat()
        self.fix(".", umask=0o077)
        new = path.stat()
        self.assertIn("__shfl_sync", self.read("a.cu"))
        self.assertEqual((new.st_mode, new.st_uid, new.st_gid), (old.st_mode, old.st_uid, old.st_gid))

    def test_a_read_only_file_stops_the_whole_change(self):
        write_files(self.folder, TREE)
        old = snapshot(self.folder)
        (self.folder / "src/twin.cu").chmod(0o444)
        self.assertIn("src/twin.cu: the file is read-only", self.fix(".", status=2).stderr)
        self.assertEqual(snapshot(self.folder), old)

    def test_a_read_only_folder(self):
        write_files(self.folder, TREE)
        old = snapshot(self.folder)
        (self.folder / "src").chmod(0o555)
        self.assertIn("its folder is read-only", self.fix_without_privilege().stderr)
        self.assertEqual(snapshot(self.folder), old)

    def test_unreadable_files_are_named(self):
        self.write("secret.cu", samples.WHOLE_WARP).chmod(0)
        self.write("closed/a.cu", samples.WHOLE_WARP).parent.chmod(0)
        wide = self.write("wide.cu", samples.WHOLE_WARP.encode("utf-16"))
        errors = self.fix_without_privilege().stderr
        for message in ("secret.cu: Permission denied", "closed: Permission denied", "wide.cu: saved as UTF-16"):
            self.assertIn(message, errors)
        self.assertEqual(wide.read_text("utf-16"), samples.WHOLE_WARP)

    def test_symlinks(self):
        write_files(self.folder, {"tree/a.cpp": samples.WHOLE_WARP, "outside/b.cu": samples.WHOLE_WARP})
        links = {"a.cu": "a.cpp", "b.cu": "../outside/b.cu", "out": "../outside", "loop": "."}
        for name, target in links.items():
            (self.folder / "tree" / name).symlink_to(target)
        self.assertIn("tree/b.cu: a symlink that leads outside", self.fix("tree", "tree/a.cu").stderr)
        self.assertEqual(self.read("tree/a.cpp").count("__shfl_sync(0xffffffff"), 1)
        self.assertEqual(self.read("outside/b.cu"), samples.WHOLE_WARP)
        self.assertEqual({name: os.readlink(self.folder / "tree" / name) for name in links}, links)

    def test_odd_names(self):
        names = ["-dash.cu", "a b.cu", "line\nbreak.cu", "caf\udce9.cu", "n" * 252 + ".cu"]
        write_files(self.folder, {name: samples.WHOLE_WARP for name in names})
        self.fix(*names)
        files = snapshot(self.folder)
        self.assertEqual(sorted(files), sorted(names))
        self.assertEqual([name for name in names if b"__shfl_sync(0xffffffff" not in files[name]], [])


if __name__ == "__main__":
    support.main()
