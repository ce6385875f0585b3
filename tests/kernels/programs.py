"""Takes a legacy CUDA program through shflsync, then builds and runs it on the CPU or on a GPU.

A program checks its own results, as check.cuh describes, and exits with 0 if they are right.
"""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

import support
from directives import Fixture

HERE = Path(__file__).resolve().parent
RUNTIME = support.BUILD / "tests" / "libcpu_warp.so"

STRING = r'"(?:[^"\\]|\\.)*"'
LAUNCH = re.compile(r"([\w:]+(?:<[^;{}()]*?>)?)\s*<<<(.*?)>>>\s*(\([^;]*\))\s*;", re.S)
ASM = re.compile(rf"\b(?:asm|__asm__)(?:\s+(?:volatile|__volatile__))?\s*\(((?:\s|{STRING})+):((?:{STRING}|[^;\"])*)\)\s*;")


def fixtures():
    paths = [*sorted((support.ROOT / "fixtures" / "kernels").iterdir()), support.ROOT / "fixtures" / "example"]
    chosen = [Fixture(path, ("options", "build", "all-full", "declined"))
              for path in paths if os.environ.get("KERNELS", "") in path.name]
    assert chosen, "no fixture was found"
    return chosen


def option_sets(fixture):
    return fixture.flag_sets("options") if fixture.all("options") else [[f"--guard={style}"] for style in support.GUARD_STYLES]


def options_for(seed):
    return [f"--guard={support.GUARD_STYLES[seed % len(support.GUARD_STYLES)]}"]


def stage(folder, files):
    support.write_files(folder, {"check.cuh": (HERE / "check.cuh").read_bytes(), **files})


def migrate(folder, options, status=0, env=None):
    """Runs `fix` twice, and returns the first run. The second must change nothing, and find no new fault."""
    first = support.shflsync("fix", "--no-verify", *options, ".", cwd=folder, status=status, env=env)
    fixed = support.snapshot(folder)
    support.shflsync("fix", "--no-verify", *options, ".", cwd=folder, status=(0, first.returncode), env=env)
    assert support.snapshot(folder) == fixed, "a second fix changed the files"
    return first


def check_declined(folder, fixture, options):
    """Exactly the marked sites must be `manual`. Returns the report."""
    report = support.report(*options, ".", cwd=folder)
    manual = sorted({(os.path.normpath(finding["file"]), finding["line"])
                     for finding in report["findings"] if finding.get("verdict") == "manual"})
    marked = sorted((directive.file, directive.line) for directive in fixture.all("declined"))
    assert manual == marked, f"the manual sites are {manual}, but `// declined` marks {marked}"
    return report


def migrate_fixture(folder, fixture, options):
    """Returns the flags of each build of the fixture: none if it has a declined site, which cannot be built."""
    stage(folder, fixture.files)
    if fixture.all("all-full") or fixture.all("declined"):
        report = check_declined(folder, fixture, options)
        if fixture.all("declined"):
            return []
        if report["summary"]["computed"]:
            raise AssertionError("needless votes:\n" + support.shflsync("diff", ".", cwd=folder, status=None).stdout)
    migrate(folder, options)
    return fixture.flag_sets("build")


def units(folder):
    return sorted(Path(folder).rglob("*.cu"))


def as_host_code(preprocessed):
    """Spells launches and asm statements as calls, keeping each on its lines."""

    def asm_call(match):
        operands = re.sub(r'(^|[:,])\s*"([=+]?)[rfn]"\s*\(',
                          lambda operand: ", cpu::output(" if operand[2] else ", cpu::input(", match[2])
        operands = re.sub(r':\s*(:\s*)?("memory"\s*)?$', "", operands)
        lost_lines = "\n" * (match[2].count("\n") - operands.count("\n"))
        return f"cpu::ptx(__builtin_LINE(), {match[1]}{operands}{lost_lines});"

    return ASM.sub(asm_call, LAUNCH.sub(r"cpu::launch([&] { \1\3; }, \2);", preprocessed))


def build_for_cpu(folder, scratch, flags=(), lockstep=False):
    """Builds without optimisation, so that each call in the source stays one call."""
    compiler = [support.need("g++"), "-std=c++17", "-w"]
    if lockstep:
        compiler += ["-fsanitize-coverage=trace-pc", "-fno-exceptions"]
        flags = [*flags, "-include", HERE / "legacy_on_cpu.hpp"]
    sources = []
    for number, unit in enumerate(units(folder)):
        done = support.run([*compiler, "-E", "-x", "c++", "-include", HERE / "cuda_on_cpu.hpp", *flags, unit])
        sources.append(Path(scratch, f"{number}.ii"))
        sources[-1].write_bytes(support.encode(as_host_code(done.stdout)))
    program = Path(scratch, "on-cpu")
    support.run([*compiler, "-O0", "-fno-omit-frame-pointer", *sources, RUNTIME,
                 f"-Wl,-rpath,{RUNTIME.parent}", "-o", program])
    return program


def run_cpu_program(program, exact=False, arguments=()):
    for reverse in "01":
        support.run([program, *arguments], env={"CPU_WARP_REVERSE": reverse, "CPU_WARP_EXACT": str(int(exact))}, timeout=60)


def run_on_cpu(folder, scratch, flags=(), exact=False):
    run_cpu_program(build_for_cpu(folder, scratch, flags), exact)


@functools.cache
def gpu_present():
    tool = shutil.which("nvidia-smi")
    return bool(tool) and b"GPU 0" in subprocess.run([tool, "-L"], capture_output=True, check=False).stdout


def build_for_gpu(folder, scratch, flags=()):
    """Linked for the machine's GPU; where there is none, only compiled."""
    sources = units(folder)
    command = [support.need_nvcc(), "-lineinfo", *flags, *(["-rdc=true"] if len(sources) > 1 else []), *sources]
    program = Path(scratch, "on-gpu")
    support.run([*command, *(["-arch=native", "-o", program] if gpu_present() else ["-arch=sm_75", "-c"])], cwd=scratch)
    return program
