"""Help, exit statuses, the config file, the terminal, `explain`, and the documents that repeat the options."""

import json
import os
import pty
import re
import subprocess

from samples import IN_A_STRING, PARTIAL_WARP, WHOLE_WARP
from support import ROOT, SHFLSYNC, Case, main, need, run, snapshot, write_files

COMMANDS = ("check", "fix", "diff", "patch", "verify", "explain")

WARNS = """\
__global__ void total(int *cells)
{
    int sum = cells[threadIdx.x];
    for (int step = 16; step > 0; step /= 2)
        sum += __shfl_xor_sync(__activemask(), sum, step);
    cells[threadIdx.x] = sum;
}
"""


class Help(Case):
    def options(self):
        pages = "".join(self.shflsync(command, "--help").stdout for command in COMMANDS)
        return set(re.findall(r"^  (?:-\w,|   ) (--[a-z-]+)", pages, re.M))

    def test_version_is_the_projects(self):
        version = re.search(r"project\(shflsync VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
        self.assertEqual(self.shflsync("--version").stdout, f"shflsync {version}\n")

    def test_each_command_has_help_that_fits_a_terminal(self):
        overview = self.shflsync("--help").stdout
        self.write(".shflsync.ini", "a broken config does not stand in the way")
        for command in COMMANDS:
            page = self.shflsync(command, "--help").stdout
            self.assertIn(f"\n  {command} ", overview)
            self.assertTrue(page.startswith(f"Usage: shflsync {command} "))
            self.assertEqual(page, self.shflsync("help", command).stdout)
            self.assertLessEqual(max(map(len, page.splitlines())), 80)

    def test_wrong_usage_says_what_to_type(self):
        self.assertIn("Commands:", self.shflsync(status=2).stderr)
        self.assertIn("did you mean 'check'?", self.shflsync("chekc", status=2).stderr)
        self.assertIn("did you mean '--version'?", self.shflsync("--verison", status=2).stderr)
        self.assertIn("`shflsync check .`", self.shflsync(".", status=2).stderr)
        self.assertIn("did you mean '--no-verify'?", self.shflsync("fix", "--noverify", status=2).stderr)

    def test_the_manuals_list_exactly_the_options(self):
        manual = (ROOT / "docs/shflsync.1").read_text().replace("\\-", "-")
        section = manual[manual.index(".SH OPTIONS"):manual.index(".SH EXIT STATUS")]
        self.assertEqual(set(re.findall(r"^\.TP\n.*?(--[a-z-]+)", section, re.M)), self.options())
        table = (ROOT / "docs/command-line.md").read_text()
        self.assertEqual(set(re.findall(r"^\| (?:`-\w`, )?`(--[a-z-]+)", table, re.M)), self.options())

    def test_the_documented_keys_are_the_config_files(self):
        table = (ROOT / "docs/command-line.md").read_text()
        documented = set(re.findall(r"^\| (?:`-\w`, )?`(--[a-z-]+)\S* \| ✓", table, re.M))
        for option in self.options():
            self.write(".shflsync.ini", f"{option[2:]} =\n")
            refused = "unknown key" in self.shflsync("explain", status=None).stderr
            self.assertEqual(not refused, option in documented, option)

    def test_the_documented_config_is_valid(self):
        document = (ROOT / "docs/command-line.md").read_text()
        self.write(".shflsync.ini", re.search(r"```ini\n(.*?)```", document, re.S)[1])
        self.write("device.h", "struct { int laneBits; } device;\n")
        self.assertIn("nothing to do", self.shflsync("check").stdout)


class Completion(Case):
    def complete(self, *words):
        script = ('source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _shflsync "$1"; '
                  'printf "%s\\n" "${COMPREPLY[@]}"')
        command = [need("bash"), "-c", script, ROOT / "scripts/shflsync.bash", SHFLSYNC, *words]
        return run(command, cwd=self.folder).stdout.split()

    def test_completes(self):
        self.commit()
        self.assertEqual(self.complete(""), [*COMMANDS, "--help", "--version"])
        self.assertEqual(self.complete("check", "--st"), ["--strict", "--staged"])
        self.assertEqual(self.complete("fix", "--st"), ["--strict"])
        self.assertEqual(self.complete("fix", "--guard", "="), ["block", "inline", "none"])
        self.assertEqual(self.complete("check", "--format", "=", "s"), ["sarif"])
        self.assertEqual(self.complete("check", "--ignore", "legacy-ptx,br"), ["legacy-ptx,broken-guard"])
        self.assertEqual(self.complete("check", "--since", "m"), ["main"])
        self.assertEqual(self.complete("explain", "mask-"), ["mask-too-wide", "mask-omits-caller"])
        self.assertEqual(self.complete("fix", "sr"), [])


class Statuses(Case):
    def test_sites_remain_until_they_are_fixed(self):
        self.write("k.cu", WHOLE_WARP)
        self.assertEqual(self.shflsync("check", "--guard=none", "k.cu", status=1).stdout.splitlines()[-1],
                         "Checked 1 file: 1 legacy site (1 full). "
                         "To migrate 1 of them, run: shflsync fix --guard=none k.cu")
        self.shflsync("diff", status=1)
        self.assertEqual(self.read("k.cu"), WHOLE_WARP)
        self.assertIn("Migrated 1 site (1 full) in 1 file; not verified.", self.shflsync("fix", "--no-verify").stdout)
        self.assertIn("nothing to do", self.shflsync("check").stdout)
        self.assertEqual(self.shflsync("diff").stdout, "")

    def test_what_fix_leaves_is_reported_at_its_new_line(self):
        self.write("k.cu", WHOLE_WARP + IN_A_STRING)
        output = self.shflsync("fix", "--no-verify", status=1).stdout
        line = self.read("k.cu").splitlines(keepends=True).index(IN_A_STRING) + 1
        self.assertGreater(line, 5)
        self.assertRegex(output, rf"(?m)^k\.cu:{line}:\d+: error: ")
        self.assertTrue(output.endswith(f"Left: 1 manual site. Next: shflsync explain k.cu:{line}\n"), output)

    def test_warnings_fail_only_when_denied(self):
        self.write("k.cu", WARNS)
        self.assertIn("[activemask-as-mask]", self.shflsync("check").stdout)
        self.shflsync("check", "--deny-warnings", status=1)
        self.shflsync("fix", "--deny-warnings", "--no-verify", status=1)
        self.shflsync("check", "--deny-warnings", "--ignore=activemask-as-mask")
        self.shflsync("check", "--deny-warnings", "--select=legacy")

    def test_a_missing_path_does_not_hide_the_other_findings(self):
        self.write("k.cu", WHOLE_WARP)
        done = self.shflsync("check", "--format=json", "k.cu", "gone.cu", status=2)
        self.assertIn("gone.cu: No such file", done.stderr)
        self.assertEqual([len(json.loads(done.stdout)[key]) for key in ("findings", "problems")], [1, 1])

    def test_lost_output_is_an_error(self):
        self.write("k.cu", WHOLE_WARP)
        done = run(["sh", "-c", '"$0" diff >/dev/full', SHFLSYNC], cwd=self.folder, status=2)
        self.assertIn("No space left", done.stderr)
        self.assertIn("gone", self.shflsync("diff", "-o", "gone/k.diff", status=2).stderr)

    def test_output_never_replaces_a_source(self):
        write_files(self.folder, {"a.cu": WHOLE_WARP, "b.cu": WHOLE_WARP})
        for command in ("check", "diff"):
            self.assertIn("source file", self.shflsync(command, "-o", "a.cu", "b.cu", status=2).stderr)
        self.assertEqual(self.read("a.cu"), WHOLE_WARP)

    def test_without_nvcc(self):
        self.write("k.cu", WHOLE_WARP)
        no_nvcc = {"PATH": str(self.new_folder())}
        self.assertIn("nvcc", self.shflsync("verify", env=no_nvcc, status=2).stderr)
        self.assertIn("--verify needs nvcc", self.shflsync("fix", "--verify", env=no_nvcc, status=2).stderr)
        self.assertEqual(self.read("k.cu"), WHOLE_WARP)
        self.assertIn("not verified (no nvcc on PATH)", self.shflsync("fix", env=no_nvcc).stdout)
        self.assertIn("__shfl_sync(", self.read("k.cu"))


class Config(Case):
    def test_is_found_from_the_paths_and_loses_to_flags(self):
        write_files(self.folder, {"tree/.shflsync.ini": "[shflsync]\nguard = none\nexclude = src/old\n",
                                  "tree/src/k.cu": WHOLE_WARP, "tree/src/old/k.cu": WHOLE_WARP})
        for folder, path in ((".", "tree"), (".", "tree/src"), ("tree/src", ".")):
            diff = self.shflsync("diff", path, cwd=self.folder / folder, status=1).stdout
            self.assertEqual([diff.count("+++ "), diff.count("#if")], [1, 0], diff)
        self.assertIn("#else", self.shflsync("diff", "--guard=inline", "tree", status=1).stdout)
        self.assertEqual(self.shflsync("diff", "--no-config", "tree", status=1).stdout.count("+++ "), 2)

    def test_one_above_the_repository_is_not_read(self):
        write_files(self.folder, {".shflsync.ini": "nonsense", "tree/k.cu": ""})
        self.shflsync("check", "tree", status=2)
        self.git("init", "-q", "tree")
        self.shflsync("check", "tree")

    def test_an_error_gives_its_line_and_nothing_is_written(self):
        write_files(self.folder, {".shflsync.ini": "[shflsync]\n\ngaurd = none\n", "k.cu": WHOLE_WARP})
        before = snapshot(self.folder)
        self.assertEqual(self.shflsync("fix", status=2).stderr,
                         "shflsync: error: .shflsync.ini:3: unknown key 'gaurd'; did you mean 'guard'?\n")
        self.assertEqual(snapshot(self.folder), before)

    def test_launch_shapes_decide_masks(self):
        self.write("k.cu", WHOLE_WARP.replace("{\n", "{\n    if (threadIdx.y == 0)\n").replace(
            "}\n", "    __syncthreads();\n}\n"))
        for shape, verdict in (("32, 4", "full"), ("16, 4", "computed")):
            self.write(".shflsync.ini", f"[launches]\nrotate = {shape}\n")
            self.assertEqual(self.report()["summary"][verdict], 1, shape)


class Terminal(Case):
    def on_terminal(self, *arguments, **environment):
        reader, writer = pty.openpty()
        self.addCleanup(os.close, reader)
        with subprocess.Popen([SHFLSYNC, *arguments], cwd=self.folder, stdout=writer, stderr=writer,
                              env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment}):
            os.close(writer)
            screen = b""
            try:
                while chunk := os.read(reader, 4096):
                    screen += chunk
            except OSError:  # how Linux ends a terminal's output
                pass
        return screen.decode()

    def test_colour_and_progress_need_a_terminal(self):
        self.write("k.cu", WHOLE_WARP)
        red, wipe = "\033[1;31m", "\r\033[K"
        screen = self.on_terminal("check")
        self.assertIn(red + "error: ", screen)
        self.assertRegex(screen, r"^\r\033\[K.+\r\033\[K\033\[1mk\.cu:3")
        self.assertIn(red + "-    cells", self.on_terminal("diff"))
        self.assertNotIn(wipe, self.on_terminal("check", "--quiet"))
        self.assertNotRegex(self.on_terminal("check", NO_COLOR="1"), r"\033\[[\d;]*m")
        self.assertNotIn("\033", self.on_terminal("check", TERM="dumb"))
        piped = self.shflsync("check", status=1)
        self.assertNotIn("\033", piped.stdout + piped.stderr)
        self.assertIn(red, self.shflsync("check", "--color=always", status=1).stdout)


class Explain(Case):
    def test_leads_from_the_launch_to_the_site(self):
        write_files(self.folder, PARTIAL_WARP)
        text = self.shflsync("explain", "include/lead.cuh:5").stdout
        self.assertIn("Verdict: computed", text)
        route = text[text.index("Path 1 of 1"):]
        self.assertEqual(re.findall(r"^src/spread\.cu:(\d+)", route, re.M), ["10", "5", "6"])
        self.assertIn("warp 0       ######## ........ ........ ........  0x000000ff\n", route)
        self.assertIn("8 of 64 threads", route)
        for place in ("include/lead.cuh:5:12:", "src/spread.cu:6"):
            self.assertEqual(self.shflsync("explain", place).stdout, text)

    def test_covers_code_that_is_already_migrated(self):
        write_files(self.folder, PARTIAL_WARP)
        self.shflsync("fix", "--no-verify", "--guard=none")
        line = next(number for number, text in enumerate(self.read("include/lead.cuh").splitlines(), 1)
                    if "__shfl_sync" in text)
        self.assertIn("0x000000ff", self.shflsync("explain", f"include/lead.cuh:{line}").stdout)

    def test_says_what_is_wrong_with_a_subject(self):
        self.write("k.cu", "// Rotates.\n" + WHOLE_WARP)
        for subject, message in (("k.cu:1", "the nearest is on line 4"), ("k.cu", "name a line too"),
                                 ("gone.cu:1", "No such file"), ("mask-to-wide", "did you mean 'mask-too-wide'?")):
            self.assertIn(message, self.shflsync("explain", subject, status=2).stderr)


if __name__ == "__main__":
    main()
