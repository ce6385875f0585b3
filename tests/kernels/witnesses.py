#!/usr/bin/env python3
"""Scores the trial run on generated kernels: it must blame no right migration, and most wrong ones.

Starting nvcc costs more than compiling such a kernel, so several share a file, each in a namespace of its own.
"""

import argparse
import json
import re
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import generator
import programs
import support

BATCH = 10
HEAD = '#include "check.cuh"\n'


def with_full_masks(text):
    text = re.sub(r"\b(__shfl(?:_up|_down|_xor)?|__ballot|__any|__all)\(", r"\1_sync(0xffffffffu, ", text)
    return text.replace("vote.ballot.b32 %0, p;", "vote.sync.ballot.b32 %0, p, 0xffffffff;")


def set_apart(seed, text):
    """Macros know no namespace, and launches and calls in templates go by name."""
    names = "|".join(["kernel", r"helper\d+", *re.findall(r"#define (\w+)", text)])
    return f"namespace program{seed} {{\n" + re.sub(rf"\b({names})\b", rf"\1_{seed}", text.replace(HEAD, "")) + "}\n"


def run_together(texts, *command):
    """`texts` is {seed: program}. Returns the seeds that drew a witness, and the counts of the run."""
    with tempfile.TemporaryDirectory() as folder:
        programs.stage(folder, {"main.cu": HEAD + "".join(map(set_apart, texts, texts.values()))})
        report = json.loads(support.shflsync(*command, "-j1", "--format=json", cwd=folder, status=(0, 1)).stdout)
    kernels = {finding["witness"]["kernel"] for finding in report["findings"] if "witness" in finding}
    (unit,) = report["verification"]["units"]
    assert unit["outcome"] in ("compiles", "fails-at-manual-sites"), unit
    return {int(name.removeprefix("kernel_")) for name in kernels}, report["verification"]["run"]


def blamed_migrations(seeds):
    """`fix` is stricter than `check --run`: it also blames lanes that meet at different calls."""
    return run_together({seed: generator.generate(seed).text() for seed in seeds}, "fix", "--deny-warnings")


def fails_on_cpu(text):
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as scratch:
        programs.stage(folder, {"main.cu": text})
        program = programs.build_for_cpu(folder, scratch)
        try:
            programs.run_cpu_program(program)
        except AssertionError:
            return True
    return False


def wrong_and_found(seeds):
    """With the full mask everywhere: the seeds that the CPU harness fails, and those of them with a witness."""
    texts = {seed: with_full_masks(generator.generate(seed).text()) for seed in seeds}
    wrong = {seed: text for seed, text in texts.items() if fails_on_cpu(text)}
    return set(wrong), run_together(wrong, "check", "--run")[0] if wrong else set()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int)
    parser.add_argument("--full-masks", action="store_true", help="paste the full mask instead of migrating")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.count)
    batches = [seeds[start:start + BATCH] for start in range(0, len(seeds), BATCH)]
    if arguments.full_masks:
        wrong = found = 0
        for failing, shown in map(wrong_and_found, batches):
            wrong, found = wrong + len(failing), found + len(shown)
            for seed in sorted(failing - shown):
                print(f"seed {seed}: no witness", flush=True)
        print(f"the harness fails {wrong} of {len(seeds)} kernels, and {found} of those have a witness")
        return found < 0.9 * wrong
    blamed, counts = 0, dict.fromkeys(("compiled_sites", "executed_sites", "diverged_sites"), 0)
    for shown, run in map(blamed_migrations, batches):
        blamed += len(shown)
        counts = {key: count + run[key] for key, count in counts.items()}
        for seed in sorted(shown):
            print(f"seed {seed}: blamed", flush=True)
    print(f"{blamed} of {len(seeds)} migrations are blamed; {counts}")
    return blamed > 0


if __name__ == "__main__":
    sys.exit(main())
