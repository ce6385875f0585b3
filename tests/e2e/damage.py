#!/usr/bin/env python3
"""Checks that damage never makes a mask bolder: no `computed` site becomes `full`, and `check` ends by itself.

Each seed damages one fixture or generated tree in each of four ways: it deletes a bracket, cuts off the end of a
file, removes a header, and renames a file. A site is excused only if a call or a branch that led to its vote
was in the text that is gone, since nothing is then left to show it.
"""

import argparse
import concurrent.futures
import functools
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePath

import sample_trees
import support

HARNESS = ("check.cuh", "claims.cuh")
BRACKET = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|([][(){}])""", re.S)
SECONDS = 60 if support.SANITIZED else 10  # a sound run takes well under one


@dataclass
class Damage:
    """Removes the bytes from `start` to `end` of one file, and gives the rest a name, or None to remove the file."""

    description: str
    file: str
    start: int
    end: int
    name: str

    def applied_to(self, files):
        rest = {name: text for name, text in files.items() if name != self.file}
        text = files[self.file]
        return {**rest, self.name: text[:self.start] + text[self.end:]} if self.name else rest

    def moved(self, place):
        """Where a (file, offset) is afterwards, or None if it is gone."""
        file, offset = place
        if file != self.file:
            return place
        if offset < self.start:
            return self.name, offset
        return (self.name, offset - (self.end - self.start)) if offset >= self.end else None


def damages(files, chance):
    names = sorted(name for name in files if name not in HARNESS and files[name] and not name.endswith((".ini", ".json")))
    name = chance.choice(names)
    # Latin-1 keeps the offsets those of the bytes.
    brackets = [match.start() for match in BRACKET.finditer(files[name].decode("latin-1")) if match[1]]
    if brackets:
        at = chance.choice(brackets)
        line = files[name].count(b"\n", 0, at) + 1
        yield Damage(f"a {chr(files[name][at])} deleted from {name}:{line}", name, at, at + 1, name)
    name = chance.choice(names)
    at = chance.randrange(len(files[name]) // 2, len(files[name]))
    yield Damage(f"{name} cut off after {at} bytes", name, at, len(files[name]), name)
    headers = [name for name in names if name.endswith((".h", ".cuh", ".hpp", ".inl"))]
    if headers:
        name = chance.choice(headers)
        yield Damage(f"{name} removed", name, 0, len(files[name]), None)
    if len(names) > 1:
        path = PurePath(chance.choice(names))
        new = chance.choice((path.with_stem("renamed"), PurePath("moved", "away", path.name)))
        yield Damage(f"{path} renamed to {new}", str(path), 0, 0, str(new))


def place_of(entry, files):
    """(file, offset) of a finding or a note."""
    file = os.path.normpath(entry["file"])
    return file, sum(map(len, files.get(file, b"").splitlines(keepends=True)[:entry["line"] - 1])) + entry["column"] - 1


def sites(files, options):
    """{(file, offset): finding}"""
    with tempfile.TemporaryDirectory() as folder:
        support.write_files(folder, files)
        done = support.shflsync("check", "--format=json", "-j1", *options, ".", cwd=folder, status=(0, 1, 2), timeout=SECONDS)
    findings = json.loads(done.stdout)["findings"] if done.stdout else []
    return {place_of(finding, files): finding for finding in findings if "verdict" in finding}


def cause_is_gone(finding, damage, files):
    if damage.end - damage.start <= 1:
        return False
    if any(damage.moved(place_of(note, files)) is None for note in finding["notes"]):
        return True
    # A caller that is gone may have passed the value that differed between lanes.
    lost = support.decode(files[damage.file][damage.start:damage.end])
    names = [finding.get("function", ""), *(name for note in finding["notes"] for name in re.findall(r"in '(.*)'$", note["message"]))]
    return any(re.search(rf"\b{re.escape(name.split('::')[-1])}\s*(<[^<>]*>)?\s*\(", lost) for name in names if name)


def faults(sample, seed):
    """A message and the damaged files for each fault."""
    files = {name: support.encode(text) for name, text in sample.files.items()}
    try:
        computed = {place: finding for place, finding in sites(files, sample.options).items() if finding["verdict"] == "computed"}
    except (AssertionError, subprocess.TimeoutExpired) as failure:
        return [(f"{sample}, undamaged: {failure}".rstrip(), files)]
    found = []
    for damage in damages(files, random.Random(seed)):
        damaged, title = damage.applied_to(files), f"{sample}, {damage.description}"
        try:
            after = sites(damaged, sample.options)
        except (AssertionError, subprocess.TimeoutExpired) as failure:
            found.append((f"{title}: {failure}".rstrip(), damaged))
            continue
        bolder = [f"{finding['file']}:{finding['line']}:{finding['column']}" for place, finding in computed.items()
                  if after.get(damage.moved(place), {}).get("verdict") == "full" and not cause_is_gone(finding, damage, files)]
        if bolder:
            found.append((f"{title}: computed became full at {', '.join(bolder)}", damaged))
    return found


fixtures = functools.cache(sample_trees.fixtures)


def faults_of_seed(seed):
    return faults(sample_trees.generated(seed // 2) if seed % 2 else random.Random(seed).choice(fixtures()), seed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int)
    parser.add_argument("--failures", type=Path, help="a folder for the damaged trees that fail")
    arguments = parser.parse_args()
    seeds, total = range(arguments.first, arguments.first + arguments.count), 0
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for seed, found in zip(seeds, pool.map(faults_of_seed, seeds)):
            total += len(found)
            for number, (message, files) in enumerate(found):
                print(f"seed {seed}: {message}", flush=True)
                if arguments.failures:
                    support.write_files(arguments.failures / f"seed-{seed}-{number}", {**files, "failure.txt": message + "\n"})
    print(f"{len(seeds)} seeds, {total} faults")
    return total > 0


if __name__ == "__main__":
    sys.exit(main())
