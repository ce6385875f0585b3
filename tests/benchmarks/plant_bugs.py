#!/usr/bin/env python3
"""Plants mask bugs in copies of trees that use `_sync`, one at a time, and counts those that `check` reports.

The seed fixes the whole list before any is tried. A bug counts as found if `check FILE` has a new finding on its
line, or with a note there. The rules about shared memory are off.
"""

import argparse
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, namedtuple
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import support

MASKED_CALL = re.compile(r"(__(?:shfl(?:_up|_down|_xor)?|ballot|any|all)_sync\s*\(\s*)(\w+|uint32_t\(-1\))(?=\s*,)")
NO_CALL = re.compile(r"\s*(//|/?\*|#\s*define\s+__)")  # a comment, or a shim
ASSIGNMENT = re.compile(r"^(\s*)([\w\[\].]+ [-+*|&]?= .*;)\s*$")
SUFFIXES = {".cu", ".cuh", ".h", ".hpp"}

Bug = namedtuple("Bug", "tree path line kind text")


def with_mask(*masks):
    def plant(line, chance):
        mask = chance.choice(masks)
        return MASKED_CALL.sub(lambda call: call[1] + mask, line, count=1)
    return plant


def under(*heads):
    def plant(line, chance):
        statement = ASSIGNMENT.match(line)
        return statement and f"{statement[1]}{{ {chance.choice(heads)} {statement[2]} }}"
    return plant


# Each test divides a warp in any block that is at least four threads wide.
KINDS = {
    "test": under("if (threadIdx.x % 32 == 0)", "if (threadIdx.x & 1)", "if (threadIdx.x < 3)"),
    "loop": under("for (int trip = threadIdx.x % 32; trip < 3; trip += 32)"),
    "constant": with_mask("0xffff", "0x1f", "0xfffffff", "0xff", "0xffff0000"),
    "ballot": with_mask("__ballot_sync(0xffffffff, threadIdx.x % 32 < 3)"),
    "activemask": with_mask("__activemask()"),
}
WEIGHTS = {"test": 7, "loop": 2, "constant": 6, "ballot": 3, "activemask": 2}


def read_lines(path):
    return path.read_bytes().decode("latin-1").split("\n")


def masked_calls(tree):
    return [(path.relative_to(tree), number, line)
            for path in sorted(tree.rglob("*")) if path.suffix in SUFFIXES and path.is_file()
            for number, line in enumerate(read_lines(path), 1)
            if MASKED_CALL.search(line) and not NO_CALL.match(line)]


def choose(tree, count, chance):
    calls, bugs = masked_calls(tree), {}
    if not calls:
        sys.exit(f"{tree} has no shuffle or vote with a plain mask")
    for _ in range(count * 100):
        path, number, line = chance.choice(calls)
        kind = chance.choices(list(WEIGHTS), list(WEIGHTS.values()))[0]
        text = KINDS[kind](line, chance)
        if text and len(bugs) < count:
            bugs.setdefault((path, number, kind), Bug(tree, path, number, kind, text))
    return list(bugs.values())


def blamed_lines(folder, paths):
    """Each place that a finding or one of its notes points at, with the finding's rule and own place."""
    run = subprocess.run([support.SHFLSYNC, "check", "--format=json", "--ignore=implicit-warp-sync,divergent-barrier",
                          *map(str, paths)], cwd=folder, capture_output=True, check=False)
    if run.returncode not in (0, 1):
        sys.exit(f"check exited with {run.returncode}: {run.stderr.decode(errors='replace')}")
    return {(place["file"], place["line"], finding["rule"], finding["file"], finding["line"])
            for finding in json.loads(run.stdout)["findings"] for place in [finding, *finding.get("notes", [])]}


def is_found(copy, bug, known):
    file = copy / bug.path
    original, lines = file.read_bytes(), read_lines(file)
    lines[bug.line - 1] = bug.text
    file.write_bytes("\n".join(lines).encode("latin-1"))
    news = blamed_lines(copy, [bug.path]) - known
    file.write_bytes(original)
    return any(place[:2] == (str(bug.path), bug.line) for place in news)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trees", metavar="TREE", nargs="+", type=Path)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--each", type=int, default=10, help="bugs for each tree")
    arguments = parser.parse_args()
    planted, found = Counter(), Counter()
    for tree in arguments.trees:
        bugs = choose(tree, arguments.each, random.Random(f"{arguments.seed} {tree.name}"))
        with tempfile.TemporaryDirectory() as scratch:
            copy = shutil.copytree(tree, Path(scratch, "tree"), symlinks=True)
            subprocess.run(["git", "init", "--quiet"], cwd=copy, check=True)  # callers are sought in a repository
            known = blamed_lines(copy, sorted({bug.path for bug in bugs}))
            for bug in bugs:
                hit = is_found(copy, bug, known)
                planted[bug.kind] += 1
                found[bug.kind] += hit
                print("found " if hit else "MISSED", f"{tree.name}/{bug.path}:{bug.line}: {bug.text.strip()}", flush=True)
    for kind in KINDS:
        print(f"{kind}: {found[kind]} of {planted[kind]}")
    print(f"all: {found.total()} of {planted.total()}")


if __name__ == "__main__":
    main()
