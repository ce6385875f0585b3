#!/usr/bin/env python3
"""Scores `verify --against` on generated kernels: it must pass each right migration, and reject damaged ones."""

import argparse
import json
import os
import random
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import generator
import programs
import support
import witnesses

MASK = r"(?:\w*mask\d*|0xffffffffu)"
SITE = r"__(?:shfl\w*|ballot|any|all)_sync"
# Each is a pattern and what takes its place.
DAMAGES = {
    "narrowed": (rf"({SITE}\()({MASK}),", r"\1\2 & (0xffffu << (log_index() & 16)),"),
    "widened": (rf"({SITE}\()\w*mask\d*,", r"\g<1>0xffffffffu,"),
    "dropped": (rf"(\b(?:helper\d+|ptx_ballot)\((?:[^();]|\([^();]*\))*), \w*mask\d*\)", r"\1)"),
    "swapped": (rf"(\b(?:__(?:ballot|any|all)_sync\((?={MASK})|ptx_ballot\())([\w %]+), ([\w %]+)\)", r"\1\3, \2)"),
    "twice": (rf"(warp_(?:split|loop)\({MASK}, )((?:[^();]|\((?:[^();]|\([^();]*\))*\))*(?:\+\+|--|[-+*^]=)"
              r"(?:[^();]|\((?:[^();]|\([^();]*\))*\))*)\)", r"\1((void)(\2), \2))"),
}


def migrated(text):
    with tempfile.TemporaryDirectory() as folder:
        programs.stage(folder, {"main.cu": text})
        support.shflsync("fix", "--no-verify", "--guard=none", "-j1", cwd=folder)
        return Path(folder, "main.cu").read_text()


def is_migrated_whole(seed):
    """A few programs have a template that nothing calls, whose sites are `manual`."""
    with tempfile.TemporaryDirectory() as folder:
        programs.stage(folder, {"main.cu": generator.generate(seed).text()})
        return support.shflsync("fix", "--no-verify", "-j1", cwd=folder, status=(0, 1)).returncode == 0


def verify(old, new):
    """The exit status, and the counts of the comparison."""
    with tempfile.TemporaryDirectory() as folder:
        programs.stage(folder, {"main.cu": old})
        support.commit(folder)
        programs.stage(folder, {"main.cu": new})
        done = support.shflsync("verify", "--against=HEAD", "-j1", "--format=json", cwd=folder, status=(0, 1, 3))
    return done.returncode, json.loads(done.stdout)["verification"]["run"]["comparison"]


def verify_right_migrations(seeds):
    old = witnesses.HEAD + "".join(witnesses.set_apart(seed, generator.generate(seed).text()) for seed in seeds)
    return verify(old, migrated(old))


def damaged(text, seed):
    """The kind of damage and the text with it. The kinds take turns, as far as the text has places for them."""
    start = text.index("wanted[]")
    kinds = list(DAMAGES)
    for kind in kinds[seed % len(kinds):] + kinds:
        pattern, replacement = DAMAGES[kind]
        places = list(re.compile(pattern).finditer(text, start))
        if places:
            place = random.Random(seed).choice(places)
            return kind, text[:place.start()] + place.expand(replacement) + text[place.end():]
    return None, text


def verify_damaged_migration(seed):
    """The kind of damage, whether the CPU harness fails it, and whether it is then rejected."""
    old = generator.generate(seed).text()
    kind, new = damaged(migrated(old), seed)
    fails = witnesses.fails_on_cpu(new)
    return kind, fails, fails and verify(old, new)[0] == 3


def score_right(pool, seeds):
    batches = [seeds[start:start + witnesses.BATCH] for start in range(0, len(seeds), witnesses.BATCH)]
    refused = compared = 0
    for batch, (status, comparison) in zip(batches, pool.map(verify_right_migrations, batches)):
        refused += status != 0
        compared += comparison["kernels"]
        if status:
            print(f"seeds {batch[0]} to {batch[-1]}: exit status {status}", flush=True)
    print(f"{compared} of {len(seeds)} kernels were compared; {refused} of {len(batches)} files did not pass")
    return refused == 0


def score_damaged(pool, seeds):
    failed, rejected = Counter(), Counter()
    for seed, (kind, fails, is_rejected) in zip(seeds, pool.map(verify_damaged_migration, seeds)):
        failed[kind] += fails
        rejected[kind] += is_rejected
        if fails and not is_rejected:
            print(f"seed {seed}: {kind}, and not rejected", flush=True)
    print(f"the harness fails {failed.total()} of {len(seeds)}, and {rejected.total()} of those are rejected: "
          + ", ".join(f"{kind} {rejected[kind]} of {failed[kind]}" for kind in DAMAGES))
    return rejected.total() >= 0.95 * failed.total()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int)
    parser.add_argument("--damage", action="store_true", help="damage each migration once")
    arguments = parser.parse_args()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        score = score_damaged if arguments.damage else score_right
        return not score(pool, list(islice(filter(is_migrated_whole, count(arguments.first)), arguments.count)))


if __name__ == "__main__":
    sys.exit(main())
