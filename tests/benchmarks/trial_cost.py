#!/usr/bin/env python3
"""What the trial run adds to a verification, as a Markdown table. Nothing here is a test.

Each tree is verified once with --no-run and once without, on one core, and is only read. Times are processor
seconds, so other load matters little. Memory is the peak of shflsync's own process, without nvcc.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import support


def verify(tree, *options):
    """Seconds in all, seconds of shflsync's own process, its megabytes, and its summary."""
    with tempfile.TemporaryFile("w+") as messages:
        child = subprocess.Popen([support.SHFLSYNC, "diff", "--verify", "-j1", *options], cwd=tree,
                                 stdout=subprocess.DEVNULL, stderr=messages)
        process, kilobytes = Path(f"/proc/{child.pid}"), 0
        while not os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            kilobytes = max([kilobytes, *map(int, re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text()))])
            time.sleep(0.05)
        seconds = [int(ticks) / os.sysconf("SC_CLK_TCK") for ticks in (process / "stat").read_text().split()[13:17]]
        child.wait()
        messages.seek(0)
        return sum(seconds), sum(seconds[:2]), kilobytes / 1024, messages.readlines()[-1].strip()


def main():
    if len(sys.argv) < 2 or not all(map(os.path.isdir, sys.argv[1:])):
        sys.exit(f"usage: {sys.argv[0]} TREE...\n\n{__doc__}")
    print("| Tree | With `--no-run` | With the run | Added | Of that, by executing | Memory |\n|---|--:|--:|--:|--:|--:|")
    for tree in map(Path, sys.argv[1:]):
        before, own_before, _, _ = verify(tree, "--no-run")
        after, own_after, megabytes, summary = verify(tree)
        print(summary, file=sys.stderr)
        print(f"| {tree.name} | {before:.1f} s | {after:.1f} s | {after / before - 1:.0%} "
              f"| {(own_after - own_before) / before:.0%} | {megabytes:.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
