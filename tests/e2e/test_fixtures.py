"""Runs each fixtures/GROUP/NAME, a file or a folder, against the results that its comments expect.

    // options: FLAGS      flags for shflsync; each such line is a run of its own
    // expect: WORD...     after code: that line's findings, each a verdict or a rule. No other may
                           exist, though `kept` sites need not be listed
    // fixed: TEXT         occurs in this file after `fix`
    // not-fixed: TEXT     does not
    // no-compile          nvcc cannot compile the fixed files

A second `fix` must change nothing. FIXTURES=TEXT runs only the fixtures whose path holds TEXT.
"""

import os
import re
from collections import defaultdict

import support
from directives import Fixture

NAMES = ("options", "expect", "fixed", "not-fixed", "no-compile")
TESTED_ELSEWHERE = ("compared", "example", "kernels")


def fixtures():
    paths = sorted((support.ROOT / "fixtures").glob("*/*"))
    chosen = [Fixture(path, NAMES) for path in paths
              if path.parent.name not in TESTED_ELSEWHERE and os.environ.get("FIXTURES", "") in str(path)]
    assert chosen, "no fixture was found"
    return chosen


def mismatches(fixture, findings):
    """One message for each expected finding that is missing, and for each finding that is not expected."""
    left = defaultdict(list)
    for finding in findings:
        left[os.path.normpath(finding["file"]), finding["line"]].append(finding)
    messages = []
    for directive in fixture.all("expect"):
        here = left[directive.file, directive.line]
        # A legacy rule's name matches any verdict, so the verdicts choose first.
        for word in sorted(directive.value.split(), key=lambda word: "-" in word):
            match = next((finding for finding in here if word in (finding["rule"], finding.get("verdict"))), None)
            if match:
                here.remove(match)
            else:
                messages.append(f"{directive.file}:{directive.line}: expected {word}")
    return messages + [f"{file}:{line}: unexpected {finding.get('verdict') or finding['rule']}: {finding['message']}"
                       for (file, line), here in left.items() for finding in here if finding.get("verdict") != "kept"]


class Fixtures(support.Case):
    def stage(self, fixture):
        folder = self.new_folder()
        support.write_files(folder, fixture.files)
        return folder

    def fix(self, folder, options):
        support.shflsync("fix", "--no-verify", *options, ".", cwd=folder, status=(0, 1))
        return support.snapshot(folder)

    def test_findings(self):
        def check(fixture):
            for options in fixture.flag_sets("options"):
                findings = support.report(*options, ".", cwd=self.stage(fixture))["findings"]
                messages = mismatches(fixture, findings)
                if messages:
                    self.fail("\n".join([f"with options {options}", *messages]))

        self.check_each(check, fixtures())

    def test_fixed_text(self):
        def check(fixture):
            for options in fixture.flag_sets("options"):
                folder = self.stage(fixture)
                fixed = self.fix(folder, options)
                for directive in fixture.all("fixed") + fixture.all("not-fixed"):
                    text = support.decode(fixed[directive.file])
                    if (directive.value in text) != (directive.name == "fixed"):
                        self.fail(f"{directive.file}:{directive.line}: {directive.name}: {directive.value}\n{text}")
                self.assertEqual(self.fix(folder, options), fixed, "a second fix changed the files")

        self.check_each(check, fixtures())

    @support.once_for_both_builds
    def test_fixed_files_compile(self):
        nvcc = support.need_nvcc()

        def check(fixture):
            compiled = []
            for options in fixture.flag_sets("options"):
                names_style = any(option.startswith("--guard") for option in options)
                for guard in [[]] if names_style else [[f"--guard={style}"] for style in support.GUARD_STYLES]:
                    folder = self.stage(fixture)
                    fixed = self.fix(folder, options + guard)
                    if fixed not in compiled:
                        compiled.append(fixed)
                        flags = [option for option in options if re.fullmatch("-[DI].+", option)]
                        for unit in units(fixed):
                            support.run([nvcc, "-x", "cu", "-dc", "-arch=sm_75", "-I.", *flags, unit,
                                         "-o", self.new_folder() / "unit.o"], cwd=folder)

        self.check_each(check, [fixture for fixture in fixtures() if not fixture.all("no-compile")])


def units(files):
    """The .cu files, or in a fixture that has none, the headers."""
    found = [name for name in files if name.endswith(".cu")] or [name for name in files if name.endswith((".cuh", ".h"))]
    assert found, "nothing to compile: add `// no-compile`"
    return found
