#!/usr/bin/env python3
"""Lists the branches whose ballots never split a warp in the trial run, each with the fact that the analysis lacked.

A branch is listed if whole warps executed every computed site behind it. The inputs are made up, so an entry
is a candidate for a new proof, and no evidence that the ballot is needless. Each tree is migrated in a copy.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import support


def patch(tree):
    """`patch` leaves the lines where the dump has them."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(tree, Path(scratch, "tree"), symlinks=True)
        command = [support.SHFLSYNC, "patch", "--select=legacy", "--verify", "--format=json", "-o", Path(scratch, "mail")]
        done = subprocess.run(command, cwd=copy, env={**os.environ, "SHFLSYNC_DUMP": "lanes"}, capture_output=True,
                              text=True, errors="replace")
    if done.returncode not in (0, 1):
        sys.exit(f"in {tree}, patch exited with {done.returncode}")
    output = done.stdout + done.stderr
    report, _ = json.JSONDecoder().raw_decode(output, re.search(r"^{", output, re.M).start())
    return report, done.stderr


def place(entry):
    return f"{entry['file']}:{entry['line']}"


def idle_branches(report, dump):
    lacked = dict(re.findall(r"^diverges: (.+?:\d+), (.*)", dump, re.M))
    whole = {place(site) for site in report["verification"]["run"]["undiverged"]}
    idle, others = set(), set()
    for site in report["findings"]:
        if site.get("verdict") == "computed":
            (idle if place(site) in whole else others).update(place(note) for note in site["notes"])
    return {branch: lacked[branch] for branch in sorted((idle - others) & lacked.keys())}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trees", metavar="TREE", nargs="+", type=Path, help="a tree of legacy CUDA")
    causes = Counter()
    for tree in parser.parse_args().trees:
        for branch, fact in idle_branches(*patch(tree)).items():
            print(f"{tree.name}/{branch}: {fact}", flush=True)
            causes[fact.split(": ", 1)[1].split(";")[0]] += 1
    for cause, count in causes.most_common():
        print(f"{count:5} {cause}")


if __name__ == "__main__":
    main()
