"""What scripts/release put into dist/, and pip's build from a git URL. These download, so ctest leaves them out.
They are compared with build/shflsync, and bubblewrap needs user namespaces.

    scripts/release && python3 tests/e2e/support.py released
"""

import glob
import os
import re
import shutil
import signal
import subprocess
import tempfile
import zipfile
from pathlib import Path

import support
from support import ROOT, run

# One name each from libclang's built-in headers, the C library's and the C++ library's.
NEEDS_HEADERS = ("struct S { int a, b; };\n"
                 "__global__ void k(int *d) { *d = __shfl(*d * M_PI, offsetof(S, b) + std::is_signed<int>::value); }\n")


def install(folder, requirement, *options):
    run(["/usr/bin/python3", "-m", "venv", folder])
    run([folder / "bin/pip", "install", *options, requirement], timeout=1200)
    return folder / "bin/shflsync"


def bare_machine():
    """The start of a command that runs without root's powers, nvcc, and the libraries that the wheel brings."""
    command = [support.need("bwrap", "run `scripts/setup release`"), "--unshare-user", "--uid", "65534",
               "--dev-bind", "/", "/", "--tmpfs", "/usr/include/clang", "--tmpfs", "/usr/lib/llvm-19"]
    hidden = [path for name in ("clang", "LLVM", "glib-2", "jansson", "z3")
              for path in glob.glob(f"/usr/lib/*-linux-gnu/lib{name}*.so*")] + glob.glob("/usr/bin/nvcc")
    for path in {os.path.realpath(path) for path in hidden}:
        command += ["--ro-bind", os.devnull, path] if not path.startswith("/usr/lib/llvm-19") else []
    return [*command, "--setenv", "PATH", "/usr/bin:/bin"]


class Installed(support.Case):
    def migrate(self, *program, options=("--no-verify",)):
        tree = shutil.copytree(ROOT / "fixtures" / "example", self.folder / "tree")
        expected = support.shflsync("diff", ".", cwd=tree, status=None).stdout
        self.assertIn("__shfl_down_sync", expected)
        self.assertEqual(run([*program, "diff", "."], cwd=tree, status=None).stdout, expected)
        run([*program, "check", "."], cwd=tree, status=1)
        output = run([*program, "fix", *options, "."], cwd=tree).stdout
        run([*program, "check", "."], cwd=tree)
        return output


class Wheel(Installed):
    @classmethod
    def setUpClass(cls):
        (cls.wheel,) = ROOT.glob("dist/shflsync-*-py3-none-manylinux_*.whl")
        folder = tempfile.TemporaryDirectory(prefix="shflsync test ")
        cls.addClassCleanup(folder.cleanup)
        cls.program = install(Path(folder.name), f"{cls.wheel}[nvcc]")

    def test_it_migrates_and_verifies_on_a_bare_machine(self):
        self.assertIn("libglib", run([*bare_machine(), support.SHFLSYNC, "--version"], status=127).stderr)
        self.assertRegex(self.migrate(*bare_machine(), self.program, options=["--verify"]), r"nvcc 13\.")

    def test_libclang_finds_its_headers(self):
        self.write("k.cu", NEEDS_HEADERS)
        dump = run([*bare_machine(), "--tmpfs", "/usr/include", self.program, "check"],
                   cwd=self.folder, env={"SHFLSYNC_DUMP": "parse"}, status=1)
        self.assertIn("lowered: k.cu", dump.stderr)
        self.assertNotIn("libclang:", dump.stderr)

    def test_the_nvcc_on_path_comes_first(self):
        self.write("k.cu", NEEDS_HEADERS)
        self.write("bin/nvcc", "#!/bin/sh\n").chmod(0o755)
        done = run([self.program, "verify"], cwd=self.folder, env={"PATH": f"{self.folder}/bin:/usr/bin"}, status=2)
        self.assertIn(f"{self.folder}/bin/nvcc: does not answer like nvcc", done.stderr)

    def test_a_closed_pipe_ends_it_as_it_ends_the_program(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        self.assertEqual(subprocess.call([self.program, "--help"], stdout=writer), -signal.SIGPIPE)

    def test_each_library_has_its_notice(self):
        with zipfile.ZipFile(self.wheel) as wheel:
            names = wheel.namelist()
            (index,) = (wheel.read(name).decode() for name in names if name.endswith("/licenses/README"))
        notices = {Path(name).name for name in names if "/licenses/" in name}
        libraries = {match[1] for name in names if (match := re.search(r"/(lib[A-Za-z]{1,3})[^/]*\.so", name))}
        self.assertLessEqual({"libcla", "libLLV", "libgli", "libpcr", "libjan"}, libraries)
        for library in libraries:
            self.assertRegex(index, rf"(?im)^{library}\S*: apt-get source \S+=")
        self.assertLessEqual({f"{name}.txt" for name in re.findall(r"(?m)^(\S+): ", index)} | {"LGPL-2.1"}, notices)

    def test_all_have_one_version(self):
        version = run([self.program, "--version"]).stdout.split()[1]
        self.assertEqual([re.split("[-_]", path.name)[1] for path in ROOT.glob("dist/*")], [version, version])
        self.assertIn(f"\n## {version}\n", (ROOT / "CHANGELOG.md").read_text())


class OtherRoutes(Installed):
    def test_debian_package(self):
        (package,) = ROOT.glob("dist/*.deb")
        run(["dpkg-deb", "--extract", package, self.folder])
        self.migrate(self.folder / "usr/bin/shflsync")

    def test_git_url(self):
        # pip takes the last commit. It is built unoptimised, to be quick.
        self.migrate(install(self.folder / "venv", f"git+{ROOT.as_uri()}", "--config-settings=cmake.build-type=None"))
