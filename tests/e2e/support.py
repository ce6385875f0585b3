"""What the end-to-end tests share: running shflsync in a scratch folder, git, and skips.

ctest runs `support.py test_NAME` for each test file. By hand, with an optional class or method:

    SHFLSYNC=build/shflsync python3 tests/e2e/support.py test_NAME[.Class[.method]]
"""

import concurrent.futures
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHFLSYNC = os.path.abspath(os.environ.get("SHFLSYNC", ROOT / "build" / "shflsync"))
BUILD = Path(os.environ.get("SHFLSYNC_BUILD", Path(SHFLSYNC).parent))
IN_CI = os.environ.get("CI") == "true"
# AddressSanitizer reserves terabytes of address space, so such a build cannot run under `ulimit -v`.
SANITIZED = os.environ.get("SHFLSYNC_SANITIZED") == "1"
GUARD_STYLES = ("block", "inline", "none")

# Keeps the user's own git configuration out of the tests.
GIT_ENVIRONMENT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def need(program, how="run `scripts/setup test`"):
    """The path of a program. Skips the test, saying how to get it, if there is none."""
    path = shutil.which(program)
    if not path:
        raise unittest.SkipTest(f"{program} is missing: {how}")
    return path


def once_for_both_builds(test):
    """Leaves a test out of the sanitized run: it is slow, and says nothing new of memory."""
    return None if SANITIZED else test


def need_nvcc():
    return need("nvcc", "install the CUDA toolkit, or run `scripts/setup nvcc`")


def need_nvcc12():
    """An nvcc that still compiles for compute_60, where the legacy primitives exist."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "shflsync/cuda12/bin/nvcc")
    return need(os.environ.get("SHFLSYNC_NVCC12", str(default)),
                "run `scripts/setup nvcc`, or set SHFLSYNC_NVCC12 to an nvcc of CUDA 12")


def run(command, cwd=None, env=None, status=0, timeout=300, text=True, **options):
    """Runs a command and fails the test unless it exits with `status`: a number, a tuple, or None for any.

    `env` is added to the environment; a value of None removes a name. Text output keeps its line ends,
    and bytes that are not UTF-8 come back as surrogates.
    """
    command = [os.fspath(word) for word in command]
    merged = {**os.environ, **GIT_ENVIRONMENT, **(env or {})}
    if isinstance(options.get("input"), str):
        options["input"] = encode(options["input"])
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(command, cwd=cwd, capture_output=True, timeout=timeout, check=False,
                          env={name: value for name, value in merged.items() if value is not None}, **options)
    output, errors = decode(done.stdout), decode(done.stderr)
    allowed = (status,) if isinstance(status, int) else status
    # The sanitizers exit with 1, which is also an ordinary status of shflsync.
    sanitizer_spoke = "Sanitizer: " in errors or ": runtime error: " in errors
    if sanitizer_spoke or (allowed is not None and done.returncode not in allowed):
        raise AssertionError(f"`{' '.join(map(shlex.quote, map(str, command)))}` exited with "
                             f"{done.returncode}, expected {status}\n{output[-4000:]}{errors[-6000:]}")
    if text:
        done.stdout, done.stderr = output, errors
    return done


def shflsync(*arguments, **options):
    return run([SHFLSYNC, *arguments], **options)


def report(*arguments, **options):
    """The parsed JSON of `shflsync check ARGUMENTS`."""
    options.setdefault("status", (0, 1))
    return json.loads(shflsync("check", "--format=json", *arguments, **options).stdout)


def encode(content):
    return content if isinstance(content, bytes) else content.encode("utf-8", "surrogateescape")


def decode(content):
    return content.decode("utf-8", "surrogateescape")


def write_files(folder, files):
    """Writes {relative path: text or bytes} exactly, with no change to line ends."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(content))


def snapshot(folder):
    """{relative path: bytes} of every file outside .git."""
    paths = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    return {str(path): Path(folder, path).read_bytes() for path in sorted(paths) if ".git" not in path.parts}


def commit(folder, message="Add files"):
    """Commits everything in the folder, which becomes a repository if it is not one yet."""
    git = need("git")
    if not Path(folder, ".git").exists():
        run([git, "init", "-q", "-b", "main"], cwd=folder)
        run([git, "config", "user.name", "Test Author"], cwd=folder)
        run([git, "config", "user.email", "author@example.com"], cwd=folder)
    run([git, "add", "-A"], cwd=folder)
    run([git, "commit", "-q", "--allow-empty", "-m", message], cwd=folder)


class Case(unittest.TestCase):
    """Each test gets an empty folder, `self.folder`, in which the methods below work."""

    maxDiff = None

    def setUp(self):
        self.folder = self.new_folder()

    def new_folder(self):
        folder = tempfile.TemporaryDirectory(prefix="shflsync-test-")
        self.addCleanup(folder.cleanup)
        return Path(folder.name).resolve()

    def write(self, name, content):
        write_files(self.folder, {name: content})
        return self.folder / name

    def read(self, name):
        return decode((self.folder / name).read_bytes())

    def shflsync(self, *arguments, **options):
        return shflsync(*arguments, **{"cwd": self.folder, **options})

    def report(self, *arguments, **options):
        return report(*arguments, **{"cwd": self.folder, **options})

    def git(self, *arguments, **options):
        return run([need("git"), *arguments], **{"cwd": self.folder, **options})

    def commit(self, message="Add files", folder=None):
        commit(folder or self.folder, message)

    def check_each(self, check, items):
        """Calls `check` on all items, using every core, and reports each failure as a subtest."""
        with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            for item, future in [(item, pool.submit(check, item)) for item in items]:
                with self.subTest(str(item)):
                    future.result()


def main(module="__main__"):
    """Runs tests. Exits with 77 if none failed and some were skipped, which in CI is a failure."""
    result = unittest.main(module=module, exit=False, verbosity=2).result
    if not result.wasSuccessful() or not (result.testsRun or result.skipped):
        sys.exit(1)
    for reason in sorted({reason for _, reason in result.skipped}):
        print(f"skipped: {reason}")
    if result.skipped:
        sys.exit(1 if IN_CI else 77)


if __name__ == "__main__":
    main(module=None)
