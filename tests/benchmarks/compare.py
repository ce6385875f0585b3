#!/usr/bin/env python3
"""Times shflsync beside rg, nvcc, sed and spatch, and prints a Markdown table. Nothing here is a test.

Times are medians from hyperfine, with warm caches. Memory is the peak of the largest process.
The trees that are named are only read. `scripts/setup bench` installs the programs.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections import namedtuple
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import growth
import support

Cost = namedtuple("Cost", "seconds megabytes")

CALLS = ("__shfl", "__shfl_up", "__shfl_down", "__shfl_xor", "__any", "__all", "__ballot")
NAMES = ("shfl", "vote.", "__any", "__all", "__ballot", "activemask", "__syncwarp", "__shared__", "__syncthreads",
         "this_thread_block")
RG = ["rg", "--files-with-matches", "--fixed-strings", *(f"--regexp={name}" for name in NAMES)]
VERDICTS = ("full", "computed", "assumed", "kept", "manual")
SLOW_SECONDS = 10
SOURCES = (".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".inl")


def measure(command, cwd, statuses=(0, 1), runs=10):
    """Slow commands get fewer runs. For the slowest, or with `runs` 0, the run that checks the status is timed."""
    command = [str(word) for word in command]
    # GNU time is small. A child of this process would start with our own peak memory as its own.
    with tempfile.NamedTemporaryFile() as usage:
        start = time.monotonic()
        child = subprocess.run(["time", "--quiet", "--format=%M", "--output", usage.name, *command], cwd=cwd,
                               stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)
        seconds = time.monotonic() - start
        kilobytes = int(Path(usage.name).read_text())
    if statuses and child.returncode not in statuses:
        sys.exit(f"in {cwd}, `{shlex.join(command)}` exited with {child.returncode}")
    if runs and seconds < SLOW_SECONDS:
        runs = min(runs, max(3, int(5 / max(seconds, 0.01))))
        with tempfile.NamedTemporaryFile() as export:
            support.run(["hyperfine", "--shell=none", "--ignore-failure", f"--runs={runs}", "--export-json", export.name,
                         shlex.join(command)], cwd=cwd, timeout=3600)
            seconds = json.loads(Path(export.name).read_text())["results"][0]["median"]
    return Cost(seconds, kilobytes / 1024)


def shflsync(*arguments, cwd, runs=10):
    return measure([support.SHFLSYNC, *arguments], cwd, runs=runs)


def total(costs):
    costs = list(costs)
    return Cost(sum(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


def duration(cost):
    return f"{cost.seconds:.2f} s" if cost.seconds >= 1 else f"{cost.seconds * 1000:.1f} ms"


def row(work, ours, baseline_name, baseline):
    print(f"| {work} | {duration(ours)}, {ours.megabytes:.0f} MB | {baseline_name}: {duration(baseline)} "
          f"| {ours.seconds / baseline.seconds:.2f} |", flush=True)


def make_repository(folder):
    support.run(["git", "init", "-q"], cwd=folder)
    support.run(["git", "add", "-A"], cwd=folder)


def make_plain_tree(trees, folder):
    """Copies those sources of `trees` that hold none of NAMES, over again if need be, up to a million lines."""
    pattern = re.compile(b"|".join(re.escape(name.encode()) for name in NAMES) + rb"|\b(any|all|ballot)\s*\(")
    plain = {f"{tree.name}/{name}": content for tree in trees for name, content in support.snapshot(tree).items()
             if name.endswith(SOURCES) and not pattern.search(content) and b"\0" not in content}
    lines = sum(content.count(b"\n") for content in plain.values())
    if not lines:
        sys.exit("the trees hold no source file without warp primitives")
    copies = 1_000_000 // lines + 1
    for copy in range(copies):
        support.write_files(folder / f"copy{copy}", plain)
    make_repository(folder)
    host_files = [f"copy0/{name}" for name, content in plain.items() if name.endswith((".c", ".cpp")) and b"__" not in content]
    return lines * copies, host_files[:3]


def compare_with_rg(folder, lines, host_files):
    row(f"`check` on {lines:,} lines with no warp primitive", shflsync("check", ".", cwd=folder, runs=30),
        "rg", measure([*RG, "."], folder, runs=30))
    row(f"`check` on {len(host_files)} files with no device code", shflsync("check", *host_files, cwd=folder, runs=200),
        "rg", measure([*RG, *host_files], folder, runs=200))


def compare_with_nvcc(arguments, large_tree):
    """nvcc gets a migrated copy, since it would stop early at the original."""
    migrated = large_tree / "project"
    alone = shutil.copytree(arguments.project, large_tree.parent / "project", symlinks=True,
                            ignore=shutil.ignore_patterns(".git"))
    support.shflsync("fix", "--no-verify", ".", cwd=alone)
    alone.rename(migrated)
    make_repository(large_tree)
    includes = [f"-I{folder}" for folder in arguments.include]
    compiles = {unit: measure(["nvcc", "-c", "-arch=sm_75", *includes, unit, "-o", large_tree.parent / "unit.o"],
                              migrated, statuses=(0,), runs=3) for unit in arguments.unit}
    row(f"`diff` on {arguments.project.name}", shflsync("diff", ".", cwd=arguments.project),
        f"nvcc on {len(compiles)} files", total(compiles.values()))
    for unit, cost in compiles.items():
        row(f"`check {unit}` in a tree of a million lines", shflsync("check", unit, cwd=migrated), "nvcc", cost)


def compare_with_renames(trees, scratch):
    """Also prints each tree's verdicts, seconds, largest worker and largest process, to standard error."""
    rules = scratch / "rename.cocci"
    rules.write_text("".join(f"@@\nexpression list E;\n@@\n- {call}(E)\n+ {call}_sync(0xffffffff, E)\n\n" for call in CALLS))
    script = rf"s/\b({'|'.join(CALLS)})\(/\1_sync(0xffffffff, /g"
    ours, sed, spatch = [], [], []
    for tree in trees:
        traced = support.shflsync("check", "--format=json", ".", cwd=tree, status=None, timeout=3600,
                                  env={"SHFLSYNC_DUMP": "builds,parse"})
        report = json.loads(traced.stdout)
        files = sorted({finding["file"] for finding in report["findings"] if finding.get("verdict")})
        worker = max(map(int, re.findall(r"(?m)^lowered: .*; (\d+) MB$", traced.stderr)), default=0)
        ours.append(measure([support.SHFLSYNC, "diff", "."], tree, statuses=(0, 1, 2), runs=3))
        counts = " | ".join(str(report["summary"][verdict]) for verdict in VERDICTS)
        print(f"| {tree.name} | {counts} | {ours[-1].seconds:.1f} | {worker} | {ours[-1].megabytes:.0f} |", file=sys.stderr)
        if files:
            sed.append(measure(["sed", "-E", script, *files], tree, statuses=(0,)))
        # spatch cannot parse some files, and that time counts too.
        spatch += [measure(["spatch", "--c++", "--no-includes", "--timeout", "60", "--sp-file", rules, file], tree,
                           statuses=None, runs=0) for file in files]
    for name, costs in (("sed", sed), ("spatch", spatch)):
        row(f"`diff` on {len(trees)} trees", total(ours), name, total(costs))


def show_growth(scratch):
    print("\n| Ten times the | Sizes | Time | Ratio | Memory | Ratio |\n|---|---|---|---|---|---|")
    for name, make, size in growth.AXES:
        costs = []
        for count in (size, 10 * size):
            folder = Path(tempfile.mkdtemp(dir=scratch))
            support.write_files(folder, make(count))
            verdicts = support.report(".", cwd=folder)["summary"]
            if verdicts["manual"] or not verdicts["computed"]:
                sys.exit(f"{name} at size {count} was not analysed: {verdicts}")
            costs.append(shflsync("diff", ".", cwd=folder, runs=3))
        small, large = costs
        print(f"| {name} | {size}, {10 * size} | {duration(small)}, {duration(large)} | {large.seconds / small.seconds:.1f} "
              f"| {small.megabytes:.0f} MB, {large.megabytes:.0f} MB | {large.megabytes / small.megabytes:.1f} |", flush=True)


def main():
    def folder(text):
        return Path(text).resolve(strict=True)

    parts = ("rg", "nvcc", "renames", "growth")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trees", metavar="TREE", nargs="+", type=folder, help="a tree of legacy CUDA")
    parser.add_argument("--project", type=folder, help="a tree that nvcc can compile once it is migrated")
    parser.add_argument("--unit", action="append", default=[], help="a CUDA file of the project, relative to it")
    parser.add_argument("-I", dest="include", action="append", default=[], help="an include folder, likewise")
    parser.add_argument("--only", action="append", choices=parts, help="run this part alone")
    arguments = parser.parse_args()
    if bool(arguments.project) != bool(arguments.unit):
        parser.error("--project and --unit go together")
    chosen = arguments.only or parts

    print(f"Load average at the start: {os.getloadavg()[0]:.1f}\n\n| Work | shflsync | Baseline | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        large_tree = Path(scratch, "large")
        lines, host_files = make_plain_tree(arguments.trees, large_tree)
        if "rg" in chosen:
            compare_with_rg(large_tree, lines, host_files)
        if "nvcc" in chosen and arguments.project:
            compare_with_nvcc(arguments, large_tree)
        if "renames" in chosen:
            compare_with_renames(arguments.trees, Path(scratch))
        if "growth" in chosen:
            show_growth(scratch)


if __name__ == "__main__":
    main()
