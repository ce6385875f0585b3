#!/usr/bin/env python3
"""Migrates generated kernels and runs them on the CPU, for more seeds than the test suite tries."""

import argparse
import collections
import concurrent.futures
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import generator
import programs
import shrink
import support


def attempt(text, options):
    """What became of a program, in a word or two, and the details."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as scratch:
        programs.stage(folder, {"main.cu": text})
        outcome = "tool failed"
        try:
            done = programs.migrate(folder, options, status=(0, 1))
            if done.returncode:
                return "declined", done.stdout + done.stderr
            outcome = "does not compile"
            program = programs.build_for_cpu(folder, scratch)
            outcome = "wrong"
            programs.run_cpu_program(program, exact="--strict" in options)
        except AssertionError as failure:
            return outcome, str(failure)
        return "right", ""


def valid_legacy_code(text):
    command = ["g++", "-std=c++17", "-w", "-fsyntax-only", "-x", "c++", "-include", programs.HERE / "cuda_on_cpu.hpp",
               f"-I{programs.HERE}", "-D__ballot=", "-D__any=", "-D__all=", "-D__shfl=", "-D__shfl_xor=", "-"]
    return support.run(command, input=programs.as_host_code(text), status=None).returncode == 0


def try_seed(seed, arguments):
    options = programs.options_for(seed) + arguments.option
    program = generator.generate(seed, arguments.without)
    outcome, details = attempt(program.text(), options)
    if outcome != "right" and arguments.shrink:
        program = shrink.shrink(program, lambda text: attempt(text, options)[0] == outcome and valid_legacy_code(text))
        details = attempt(program.text(), options)[1]
    if outcome != "right" and arguments.failures:
        programs.stage(arguments.failures / f"seed-{seed}",
                       {"main.cu": program.text(), "failure.txt": f"{outcome} with {' '.join(options)}\n{details}"})
    return seed, outcome


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int)
    parser.add_argument("--option", action="append", default=[], help="pass to shflsync, as in --option=--strict")
    parser.add_argument("--without", action="append", default=[], choices=generator.FEATURES)
    parser.add_argument("--failures", type=Path, help="a folder for the legacy programs that fail")
    parser.add_argument("--shrink", action="store_true", help="cut each failure down first")
    arguments = parser.parse_args()

    outcomes = collections.Counter()
    seeds = range(arguments.first, arguments.first + arguments.count)
    with concurrent.futures.ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for seed, outcome in pool.map(try_seed, seeds, [arguments] * len(seeds)):
            outcomes[outcome] += 1
            if outcome != "right":
                print(f"seed {seed}: {outcome}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    return outcomes["right"] != len(seeds)


if __name__ == "__main__":
    sys.exit(main())
