#!/usr/bin/env python3
"""Migrates generated programs and runs them on the CPU, for more seeds than the test suite tries."""

import argparse
import collections
import concurrent.futures
import os
import re
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import cpp_generator
import cpp_programs
import exchanges
import generator
import programs
import shrink
import support


def attempt(text, options, in_two_runs=False):
    """What became of a program, in a word or two, and the details."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as scratch:
        programs.stage(folder, {"main.cu": text})
        outcome = "tool failed"
        try:
            if in_two_runs:
                # The barriers then have to do with the masks that an earlier run has left.
                support.shflsync("fix", "--no-verify", "--select=legacy", *options, ".", cwd=folder, status=(0, 1))
            done = programs.migrate(folder, options, status=(0, 1))
            if done.returncode or "shared-memory race" in done.stdout:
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
    options = programs.options_for(seed) + arguments.option + ["--repair"] * arguments.exchanges
    program = (exchanges if arguments.exchanges else generator).generate(seed, arguments.without)
    outcome, details = attempt(program.text(), options, arguments.in_two_runs)
    if outcome != "right" and arguments.shrink:
        program = shrink.shrink(program, lambda text: attempt(text, options)[0] == outcome and valid_legacy_code(text))
        details = attempt(program.text(), options)[1]
    if outcome != "right" and arguments.failures:
        programs.stage(arguments.failures / f"seed-{seed}",
                       {"main.cu": program.text(), "failure.txt": f"{outcome} with {' '.join(options)}\n{details}"})
    return [(seed, outcome, details)]


def try_cpp_seeds(seeds, arguments):
    def outcomes(trees):
        return cpp_programs.outcomes_in_lockstep(trees) if arguments.lockstep else cpp_programs.outcomes(trees, arguments.option)

    def keep(seed, tree, outcome):
        if arguments.shrink:
            tree = cpp_generator.shrink(seed, lambda smaller: outcomes({seed: smaller})[seed].kind == outcome.kind)
            outcome = outcomes({seed: tree})[seed]
        options = " ".join(programs.options_for(seed) + arguments.option)
        support.write_files(arguments.failures / f"seed-{seed}",
                            {**tree.files, "failure.txt": f"{outcome.kind} with {options}\n{outcome.details}\n"})

    trees = {seed: cpp_generator.generate(seed) for seed in seeds}
    results = outcomes(trees)
    for seed, outcome in results.items():
        if arguments.failures and outcome.kind != "right" and (outcome.kind != "declined" or arguments.keep_declined):
            keep(seed, trees[seed], outcome)
    return [(seed, *outcome) for seed, outcome in results.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int)
    parser.add_argument("--option", action="append", default=[], help="pass to shflsync, as in --option=--strict")
    parser.add_argument("--without", action="append", default=[], choices=generator.FEATURES)
    parser.add_argument("--failures", type=Path, help="a folder for the legacy programs that fail")
    parser.add_argument("--shrink", action="store_true", help="cut each failure down first")
    parser.add_argument("--exchanges", action="store_true", help="use exchanges.py: shared memory, and `fix --repair`")
    parser.add_argument("--in-two-runs", action="store_true", help="with --exchanges, migrate the masks first")
    parser.add_argument("--cpp", action="store_true", help="use cpp_generator.py: C++, several files and several builds")
    parser.add_argument("--keep-declined", action="store_true", help="with --cpp, keep the declined trees as failures too")
    parser.add_argument("--lockstep", action="store_true", help="with --cpp, test the generator: run the legacy code in lockstep")
    arguments = parser.parse_args()

    outcomes, reasons = collections.Counter(), collections.Counter()
    seeds = range(arguments.first, arguments.first + arguments.count)
    action, jobs = (try_cpp_seeds, cpp_programs.batches(seeds)) if arguments.cpp else (try_seed, seeds)
    with concurrent.futures.ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for results in pool.map(action, jobs, [arguments] * len(jobs)):
            for seed, outcome, details in results:
                outcomes[outcome] += 1
                if arguments.cpp and outcome == "declined":
                    reasons[re.sub(r"'[^']*'", "'...'", details)] += 1
                elif outcome != "right":
                    print(f"seed {seed}: {outcome}", flush=True)
    for reason, count in reasons.most_common():
        print(f"{count:5} declined: {reason}")
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    return outcomes["right"] + sum(reasons.values()) != len(seeds)


if __name__ == "__main__":
    sys.exit(main())
