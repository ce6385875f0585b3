#!/usr/bin/env python3
"""Checks migrated kernels on a real GPU, in two steps that may be taken on different machines.

prepare   migrates the fixtures, generated kernels and the speed benchmark into FOLDER. A program that
          fails on the CPU is left out, because a wrong mask can hang the card
run       builds and runs each, alone and under compute-sanitizer's synccheck; needs no shflsync
"""

import argparse
import concurrent.futures
import os
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import generator
import programs
import support

BUILDS = "builds.txt"  # the compiler flags of each build, a line each
SPEED = "speed"


def each(action, items):
    """Prints each failure, and returns how many there were."""
    failures = 0
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for item, future in [(item, pool.submit(action, item)) for item in items]:
            if future.exception():
                failures += 1
                print(f"{item}: {future.exception()}", flush=True)
    print(f"{action.__name__}: {len(items) - failures} passed, {failures} failed", flush=True)
    return failures


def prepare(top, seeds):
    def keep_if_right(name, migrate):
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as scratch:
            builds = migrate(folder)
            for flags in builds:
                programs.run_on_cpu(folder, scratch, flags)
            if builds:
                support.write_files(top / name, {**support.snapshot(folder),
                                                 BUILDS: "".join(" ".join(flags) + "\n" for flags in builds)})

    def fixtures(fixture):
        keep_if_right(fixture.path.stem, lambda folder: programs.migrate_fixture(folder, fixture, programs.option_sets(fixture)[0]))

    def generated(seed):
        def migrate(folder):
            programs.stage(folder, {"main.cu": generator.generate(seed).text()})
            declined = programs.migrate(folder, programs.options_for(seed), status=(0, 1)).returncode
            if declined:
                print(f"seed {seed} has manual sites and is left out", flush=True)
            return [] if declined else [[]]

        keep_if_right(f"seed-{seed}", migrate)

    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(support.ROOT / "tests" / "benchmarks" / "kernel_speed", folder, dirs_exist_ok=True)
        programs.migrate(folder, [])
        programs.run_on_cpu(folder, scratch, ["-DRESULTS_ONLY"])
        support.write_files(top / SPEED, support.snapshot(folder))
    return each(fixtures, programs.fixtures()) + each(generated, range(seeds))


def run(top):
    if not programs.gpu_present():
        sys.exit("nvidia-smi finds no GPU")
    print(support.run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]).stdout, end="")
    builds = [(path.parent.name, line) for path in sorted(top.glob(f"*/{BUILDS}")) for line in path.read_text().splitlines()]
    built = {}
    with tempfile.TemporaryDirectory() as scratch:
        def results(build):
            program = programs.build_for_gpu(top / build[0], tempfile.mkdtemp(dir=scratch), build[1].split())
            support.run([program], timeout=60)
            built[build] = program

        def synccheck(build):
            support.run(["compute-sanitizer", "--tool=synccheck", "--print-limit=1", "--show-backtrace=no",
                         "--error-exitcode=9", built[build]], timeout=120)

        failures = each(results, builds) + each(synccheck, sorted(built))
        print(support.run([programs.build_for_gpu(top / SPEED, scratch)]).stdout, end="")
    return failures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=("prepare", "run"))
    parser.add_argument("folder", metavar="FOLDER", type=lambda text: Path(text).resolve())
    parser.add_argument("--seeds", type=int, default=200, help="how many kernels to generate")
    arguments = parser.parse_args()
    return bool(prepare(arguments.folder, arguments.seeds) if arguments.step == "prepare" else run(arguments.folder))


if __name__ == "__main__":
    sys.exit(main())
