#!/usr/bin/env python3
"""Fuzzes the whole of `shflsync check` with seeded mutations of the fixtures and of generated trees.

libFuzzer does not suit it: the parsing is done in forked workers, whose coverage is lost, and a run is too slow
for changes of single bytes to get anywhere. So this changes tokens and lines, and starts the real program,
which scripts/fuzz builds with the sanitizers. It takes the options of libFuzzer that mean something here.
"""

import argparse
import concurrent.futures
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import sample_trees
import support

TOKEN = re.compile(r'\s+|\w+|"(?:[^"\\\n]|\\.)*"|<<<|>>>|::|->|&&|\|\||##|.', re.S)
WORDS = [*"( ) { } [ ] < > , ; : ? & * = # ## ... <<< >>> :: \" ' /* */ // \\ <% %> %: R\"( \0 \udcff \u00a0".split(" "),
         *"if else for while do switch case default break continue return goto template typename struct namespace operator "
          "auto asm __device__ __global__ __shared__ threadIdx.x __syncthreads() __ballot(1) __shfl __shfl_sync any "
          "__activemask() __VA_ARGS__ __VA_OPT__( __LINE__ 0 -1 4294967296 9223372036854775807".split(),
         "\\\n", "\r", "\n#if A\n", "\n#if 0\n", "\n#elif B\n", "\n#else\n", "\n#endif\n", "\n#define ", "\n#undef ",
         "\n#include __FILE__\n", '\n#pragma pop_macro("A")\n', "\n<<<<<<< ours\n", "\n=======\n"]
OPTIONS = ("--strict", "--pedantic", "--repair", "--mask-params", "--whole-warps", "--fallback=full", "--guard=inline")


def mutate(text, donor, chance):
    split = TOKEN.findall if chance.random() < 0.5 else lambda whole: whole.splitlines(keepends=True)
    parts, others = split(text), split(donor)
    start, other = chance.randint(0, len(parts)), chance.randint(0, len(others))
    end = start + chance.choice((1, 1, 1, 2, 4, 10))
    before, chosen, after = "".join(parts[:start]), "".join(parts[start:end]), "".join(parts[end:])
    borrowed = "".join(others[other:other + end - start])
    return before + chance.choice([
        after,
        chosen,
        chosen * chance.choice((2, 2, 3, 40)) + after,
        borrowed + after,
        borrowed + chosen + after,
        f" {chance.choice(WORDS)} {after}",
        f" {chance.choice(WORDS)} {chosen}{after}",
        f"\n#if A\n{chosen}\n#else\n{chance.choice((chosen, borrowed, ''))}\n#endif\n{after}",
        f"\n#define HIDDEN {' '.join(chosen.split())}\nHIDDEN {after}",
    ])


def make_input(seed, run, fixtures):
    chance = random.Random(f"{seed} {run}")

    def sample():
        return chance.choice(fixtures) if chance.random() < 0.6 else sample_trees.generated(chance.getrandbits(32))

    def own_file(files):
        return chance.choice(sorted(set(files) - {"check.cuh", "claims.cuh"}))

    files = dict(sample().files)
    for _ in range(chance.choice((1, 1, 2, 3, 6))):
        name, donor = own_file(files), files if chance.random() < 0.6 else sample().files
        files[name] = mutate(files[name], donor[own_file(donor)], chance)
    return files, [option for option in OPTIONS if chance.random() < 0.15]


def fault(files, options, seconds):
    """What went wrong, or None."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as logs:
        support.write_files(folder, files)
        # A worker's death does not end the run, so the sanitizers write to files.
        env = {name: f"{os.environ.get(name, '')}:log_path={logs}/report" for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS")}
        try:
            done = support.shflsync("check", "--format=json", "-j1", *options, ".", cwd=folder, env=env, status=(0, 1, 2),
                                    timeout=seconds)
            assert not re.search(r"-(CRITICAL|WARNING) \*\*", done.stderr), done.stderr
            # Status 2 without a report is a config file that was refused.
            findings = json.loads(done.stdout)["findings"] if done.stdout or done.returncode != 2 else []
            for place in (place for finding in findings for place in (finding, *finding["notes"])):
                text = support.encode(files.get(os.path.normpath(place["file"]), ""))
                assert 1 <= place["line"] <= len(text.splitlines()) + 1 and place["column"] >= 1, f"no such place: {place}"
            failure = None
        except (AssertionError, ValueError, subprocess.TimeoutExpired) as error:
            failure = f"{error}\n"
        return "".join(map(support.decode, support.snapshot(logs).values())) or failure


def signature(failure):
    """The same for two inputs that hit one fault, so that only the first is kept."""
    return " ".join(re.findall(r"SUMMARY: .*|(?<=shflsync\+)0x\w+", failure)[:3]) or failure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-seed", type=int, default=random.getrandbits(32))
    parser.add_argument("-runs", type=int, default=sys.maxsize)
    parser.add_argument("-max_total_time", type=int, default=600, metavar="SECONDS")
    parser.add_argument("-timeout", type=int, default=120, metavar="SECONDS", help="for one run")
    parser.add_argument("-artifact_prefix", default="check-", help="failing trees go to folders that start with this")
    arguments = parser.parse_args()
    fixtures, deadline = sample_trees.fixtures(), time.monotonic() + arguments.max_total_time
    runs, results = iter(range(arguments.runs)), []

    def work():
        while time.monotonic() < deadline and (run := next(runs, None)) is not None:
            files, options = make_input(arguments.seed, run, fixtures)
            failure = fault(files, options, arguments.timeout)
            results.append(failure and signature(failure))
            if failure and results.count(signature(failure)) == 1:
                folder = f"{arguments.artifact_prefix}{arguments.seed}-{run}"
                support.write_files(folder, {**files, "failure.txt": f"check {' '.join(options)}\n{failure}"})
                print(f"{folder}: {failure[:2000]}".encode(errors="replace").decode(), flush=True)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        for worker in [pool.submit(work) for _ in os.sched_getaffinity(0)]:
            worker.result()
    print(f"seed {arguments.seed}: {len(results)} runs, {len(results) - results.count(None)} faults of {len(set(results) - {None})} kinds")
    return any(results)


if __name__ == "__main__":
    sys.exit(main())
