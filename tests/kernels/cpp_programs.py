"""Takes trees of cpp_generator.py through shflsync, and runs each of their builds on the CPU.

Starting the compiler costs more than compiling such a tree. So many builds share one program, each in a
namespace of its own, with its units still in separate object files. Whatever fails there is built again
alone and in the ordinary way, and only that result counts.
"""

import json
import re
import subprocess
import tempfile
from collections import namedtuple
from pathlib import Path

import programs
import support

Outcome = namedtuple("Outcome", "kind details", defaults=("",))
RIGHT = Outcome("right")
BATCH = 10
LAUNCH = re.compile(r"(\w+(?:<\d+>)?)<< ?<(.*?)>>>(\(.*\));")


def compiler(lockstep):
    """Without optimisation, so that each call in the source stays one call, and code lies in the source's order."""
    legacy = ["-fsanitize-coverage=trace-pc", "-include", programs.HERE / "legacy_on_cpu.hpp"]
    return [support.need("g++"), "-std=c++17", "-w", "-O0", "-fno-omit-frame-pointer", "-fno-exceptions",
            "-fno-asynchronous-unwind-tables", "-pipe", f"-I{programs.HERE / 'library'}",
            "-include", programs.HERE / "cuda_on_cpu.hpp", *(legacy if lockstep else [])]


def link(command, sources, program):
    return support.run([*command, "-x", "c++", *sources, "-x", "none", programs.RUNTIME,
                        f"-Wl,-rpath,{programs.RUNTIME.parent}", "-o", program], status=None)


def write_as_host_code(folder, files):
    """Returns the units. The last line keeps `#pragma once` from taking two copies of a file for one."""
    for name, text in files.items():
        # Trees that share a program cannot share an -I.
        text = text.replace("<helpers.cuh>", f'"{folder}/include/helpers.cuh"')
        support.write_files(folder, {name: LAUNCH.sub(r"cpu::launch([&] { \1\3; }, \2);", text) + f"\n// {folder}\n"})
    return [Path(folder, name) for name in sorted(files) if name.endswith(".cu")]


def run_alone(files, builds, lockstep=False):
    with tempfile.TemporaryDirectory() as scratch:
        units, program = write_as_host_code(scratch, files), Path(scratch, "program")
        for build in builds:
            flags = [f"-D{name}={value}" for name, value in build.items()]
            done = link([*compiler(lockstep), *flags], units, program)
            if done.returncode:
                return Outcome("does not compile", f"built with {flags}\n{done.stderr[:3000]}")
            try:
                programs.run_cpu_program(program)
            except (AssertionError, subprocess.TimeoutExpired) as failure:
                return Outcome("wrong", f"built with {flags}\n{failure}")
    return RIGHT


def link_together(scratch, members, lockstep):
    """`members` is {namespace: (files, build, units)}. The program's argument is the index of the one to run."""
    head = f'#include "{programs.HERE / "claims.cuh"}"\n#include <unseen_library.h>\n'
    sources = {}
    for space, (files, build, units) in members.items():
        macros = {*build, *re.findall(r"^\s*#\s*define\s+(\w+)", "\n".join(files.values()), re.M)} - {"CLAIMS_CUH"}
        for index, unit in enumerate(units):
            sources[index] = "\n".join([sources.get(index, head), *(f"#define {name} {value}" for name, value in build.items()),
                                        f'namespace {space} {{\n#include "{unit}"\n}}', *(f"#undef {name}" for name in macros)])
    sources[0] += (f"\nint (*const mains[])() = {{{', '.join(f'{space}::main' for space in members)}}};\n"
                   'extern "C" int atoi(const char *);\nint main(int, char **words) { return mains[atoi(words[1])](); }\n')
    support.write_files(scratch, {f"{index}.cpp": text for index, text in sources.items()})
    return link(compiler(lockstep), [Path(scratch, f"{index}.cpp") for index in sources], Path(scratch, "program"))


def passing_together(trees, lockstep):
    """The keys of those trees, {key: (files, builds)}, whose builds all pass as parts of one program."""
    with tempfile.TemporaryDirectory() as scratch:
        owners, members = {}, {}
        for key, (files, builds) in trees.items():
            for build in builds:
                space = f"build_{len(owners)}"
                owners[space], members[space] = key, (files, build, write_as_host_code(Path(scratch, space), files))
        while members and (done := link_together(scratch, members, lockstep)).returncode:
            blamed = {owners[space] for space in re.findall(r"/(build_\d+)/[^:\n]*:\d+:\d+: error", done.stderr)}
            members = {space: member for space, member in members.items() if blamed and owners[space] not in blamed}
        passing = {owners[space] for space in members}
        for index, space in enumerate(members):
            try:
                programs.run_cpu_program(Path(scratch, "program"), arguments=[str(index)])
            except (AssertionError, subprocess.TimeoutExpired):
                passing.discard(owners[space])
        return passing


def run_all(trees, lockstep=False):
    passing = passing_together(trees, lockstep) if len(trees) > 1 else ()
    return {key: RIGHT if key in passing else run_alone(*tree, lockstep) for key, tree in trees.items()}


def migrate(tree, options):
    """The migrated files, or the outcome if there is nothing to run."""
    with tempfile.TemporaryDirectory() as folder:
        support.write_files(folder, tree.files)
        try:
            done = support.shflsync("fix", "--no-verify", "--format=json", "-j1", *options, ".", cwd=folder, status=(0, 1))
        except (AssertionError, subprocess.TimeoutExpired) as failure:
            return Outcome("tool failed", str(failure))
        manual = [finding["message"] for finding in json.loads(done.stdout)["findings"] if finding.get("verdict") == "manual"]
        if manual:
            return Outcome("declined", manual[0].partition(": ")[2])
        return {name: support.decode(text) for name, text in support.snapshot(folder).items()}


def outcomes(trees, options=()):
    """What becomes of each of {seed: Tree}."""
    results = {seed: migrate(tree, [*programs.options_for(seed), *options]) for seed, tree in trees.items()}
    return {**results, **run_all({seed: (files, trees[seed].builds) for seed, files in results.items()
                                  if not isinstance(files, Outcome)})}


def outcomes_in_lockstep(trees):
    """The same for the legacy code as it stands. Anything but `right` is a fault of the generator."""
    return run_all({seed: (tree.files, tree.builds) for seed, tree in trees.items()}, lockstep=True)


def batches(seeds):
    return [seeds[start:start + BATCH] for start in range(0, len(seeds), BATCH)]
