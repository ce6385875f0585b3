#!/usr/bin/env python3
"""Checks that skipping work loses no vote: compares a default run with one under SHFLSYNC_SHORTCUTS=0.

Nothing in the folders is written. Each difference is printed, and the exit status is 1 if there is one.
"""

import argparse
import re
import sys
from collections import Counter

import support

DEFAULT, THOROUGH = {"SHFLSYNC_SHORTCUTS": None}, {"SHFLSYNC_SHORTCUTS": "0"}
CAUTION = {"kept": 0, "full": 1, "assumed": 2, "computed": 3, "manual": 4}
VOTE = re.compile(r"\b(?:(?:__ballot_sync|warp_(?:split|loop)\w*)\((?:[^,()]|\([^()]*\))*,|__ballot\()")
MASK = re.compile(r"\w*mask\w*|0xffffffffu")
SECONDS = 1800


def verdicts(folder, options, env):
    """{(file, line, column): verdict}"""
    findings = support.report(*options, ".", cwd=folder, env=env, status=(0, 1, 2), timeout=SECONDS)["findings"]
    return {(finding["file"], finding["line"], finding["column"]): finding["verdict"]
            for finding in findings if "verdict" in finding}


def conditions(text):
    """What each ballot in the text votes on. The names of masks depend on the other votes, so they are left out."""
    for vote in VOTE.finditer(text):
        end, depth = vote.end(), 1
        while end < len(text) and (depth := depth + (text[end] == "(") - (text[end] == ")")):
            end += 1
        yield "".join(MASK.sub("", text[vote.end():end]).split())


def added_votes(folder, options, env):
    """Counts (file, condition) for the votes that `diff` adds."""
    diff = support.shflsync("diff", *options, ".", cwd=folder, env=env, status=(0, 1, 2), timeout=SECONDS).stdout
    votes = Counter()
    for name, hunks in re.findall(r"^\+\+\+ ([^\n]*)\n(@@.*?)(?=^--- [^\n]*\n\+\+\+ |\Z)", diff, re.M | re.S):
        def side(sign):
            lines = [line[1:] for line in hunks.split("\n") if line[:1] in (sign, " ") and "#define warp_" not in line]
            return Counter((name.removeprefix("b/"), condition) for condition in conditions("\n".join(lines)))

        votes += side("+") - side("-")
    return votes


def differences(default, thorough):
    """A message for each way in which the first run is bolder. Each is a folder, options and an environment."""
    quick, slow = verdicts(*default), verdicts(*thorough)
    messages = [f"{':'.join(map(str, site))}: {quick.get(site, 'not found')} by default, but {verdict} without shortcuts"
                for site, verdict in slow.items() if site not in quick or CAUTION[quick[site]] < CAUTION[verdict]]
    if "computed" in slow.values():
        messages += [f"{file}: only the run without shortcuts votes on `{condition}`"
                     for file, condition in added_votes(*thorough) - added_votes(*default)]
    return messages


def lost_votes(folder, options=()):
    return differences((folder, options, DEFAULT), (folder, options, THOROUGH))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", metavar="FOLDER", nargs="+")
    parser.add_argument("--option", action="append", default=[], help="pass to shflsync, as in --option=--strict")
    arguments = parser.parse_args()
    total = 0
    for folder in arguments.folders:
        messages = lost_votes(folder, arguments.option)
        total += len(messages)
        print(f"{folder}: {len(messages)} differences", *messages, sep="\n  ", flush=True)
    return total > 0


if __name__ == "__main__":
    sys.exit(main())
