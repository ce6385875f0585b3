#!/usr/bin/env python3
"""Runs `fix --verify` on a copy of each tree, and prints what the trial run reached and what it cost.

Times are processor seconds beyond those of `fix --no-verify`. nvcc's are those of child processes. The run gets
all of shflsync's own, so staging and reading line tables count against it. Memory is shflsync's own peak from
the first compilation on, when the analysis is over.
"""

import argparse
import glob
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import namedtuple
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import support

Usage = namedtuple("Usage", "own children megabytes")


def watch(child, temporary):
    """Once the process is reaped, its own time and its children's cannot be told apart."""
    process, megabytes, verifies = Path("/proc", str(child.pid)), 0, False
    while not os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
        if not verifies and glob.glob(f"{temporary}/shflsync-*/w*"):
            verifies = True
            (process / "clear_refs").write_text("5")  # restarts the peak
        peak = re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())
        megabytes = int(peak[1]) // 1024 if peak else megabytes
        time.sleep(0.05)
    ticks = (process / "stat").read_text().rsplit(")", 1)[1].split()[11:15]
    user, system, child_user, child_system = (int(tick) / os.sysconf("SC_CLK_TCK") for tick in ticks)
    return Usage(user + system, child_user + child_system, megabytes)


def fix(tree, *options):
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as output:
        copy = shutil.copytree(tree, Path(scratch, "tree"), symlinks=True)
        with subprocess.Popen([support.SHFLSYNC, "fix", "--format=json", *options], cwd=copy, stdout=output,
                              env={**os.environ, "TMPDIR": scratch}) as child:
            usage = watch(child, scratch)
        if child.returncode not in (0, 1):
            sys.exit(f"in {tree}, fix exited with {child.returncode}")
        output.seek(0)
        return usage, json.load(output)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trees", metavar="TREE", nargs="+", type=Path, help="a tree of legacy CUDA")
    parser.add_argument("--reports", type=Path, help="a folder for each tree's JSON report")
    arguments = parser.parse_args()
    print("| Tree | Edited | Compiled | Executed | Diverged | Compared | Witnesses | nvcc | Run | Share | MB |\n" + "|---" * 11 + "|")
    for tree in arguments.trees:
        plain, _ = fix(tree, "--no-verify")
        usage, report = fix(tree, "--verify")
        if arguments.reports:
            (arguments.reports / f"{tree.name}.json").write_text(json.dumps(report))
        counts = report["verification"]
        nvcc, run = usage.children - plain.children, usage.own - plain.own
        witnesses = sum("witness" in finding for finding in report["findings"])
        print(f"| {tree.name} | {counts['edited_sites']} | {counts['reached_sites']} | {counts['run']['executed_sites']} "
              f"| {counts['run']['diverged_sites']} | {counts['run']['comparison']['compared_sites']} | {witnesses} "
              f"| {nvcc:.0f} s | {run:.1f} s | {run / nvcc:.1%} | {usage.megabytes} |", flush=True)


if __name__ == "__main__":
    main()
