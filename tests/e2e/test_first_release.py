"""What the first release read and wrote still works. first_release/README.md says how each file was made."""

import json
import sys
from pathlib import Path

import support

sys.path.insert(0, str(support.ROOT / "tests" / "kernels"))
import programs

STORED = Path(__file__).with_name("first_release")
STYLES = {"block": "--guard=block", "inline": "--guard=inline", "none": "--guard=none", "header": "--guard-header=guard.cuh"}

# It needs warp_split, as the old code does, and a primitive that the old guard blocks do not define.
LATER = """\
#pragma once
#include "check.cuh"

__global__ void later(const int *in)
{
    int v = in[threadIdx.x];
    for (int i = 0; v++ % 3; i++) {
        met(__ballot(1), i);
        equal(__shfl_down(v, 0), v);
    }
    __syncthreads();
}
"""
BOTH = """\
#include "%s"
#include "%s"

int main()
{
    run_early();
    const int *in = device_noise();
    later<<<1, 64>>>(in);
    check();
}
"""


def fields(value, path=""):
    """(path, type) for each key of a JSON document."""
    found = {(path, type(value).__name__)}
    if isinstance(value, dict):
        return found.union(*(fields(inner, f"{path}.{key}") for key, inner in value.items()))
    if isinstance(value, list):
        return found.union(*(fields(item, f"{path}[]") for item in value))
    return found


class Stored(support.Case):
    def stage(self, *names):
        folder = self.new_folder()
        for name in names:
            programs.stage(folder, support.snapshot(STORED / name))
        return folder


class MigratedCode(Stored):
    def test_it_draws_no_finding_and_is_not_rewritten(self):
        def check(style):
            folder = self.stage(f"migrated-{style}")
            before = support.snapshot(folder)
            findings = support.report("--deny-warnings", ".", cwd=folder, status=0)["findings"]
            self.assertEqual([finding for finding in findings if finding.get("verdict") != "kept"], [])
            for options in ([], ["--repair", STYLES[style]]):
                support.shflsync("fix", "--no-verify", *options, ".", cwd=folder)
                self.assertEqual(support.snapshot(folder), before)

        self.check_each(check, STYLES)

    def test_it_runs_beside_newly_migrated_code(self):
        def check(style):
            folder = self.stage(f"migrated-{style}")
            support.write_files(folder, {"later.cuh": LATER, "main.cu": BOTH % ("early.cuh", "later.cuh")})
            programs.migrate(folder, [STYLES[style]])
            for name in ("early.cuh", "lanes.cuh"):
                self.assertEqual((folder / name).read_bytes(), (STORED / f"migrated-{style}" / name).read_bytes())
            programs.run_on_cpu(folder, self.new_folder())
            support.write_files(folder, {"main.cu": BOTH % ("later.cuh", "early.cuh")})
            programs.run_on_cpu(folder, self.new_folder())

        self.check_each(check, STYLES)

    def test_a_file_of_it_takes_new_sites(self):
        def check(style):
            folder = self.stage(f"migrated-{style}")
            early = (folder / "early.cuh").read_text() + LATER.partition('"check.cuh"\n')[2]
            support.write_files(folder, {"early.cuh": early, "main.cu": BOTH % ("check.cuh", "early.cuh")})
            programs.migrate(folder, [STYLES[style]])
            programs.run_on_cpu(folder, self.new_folder())

        self.check_each(check, STYLES)


class Journal(Stored):
    def recovered(self, name):
        folder = self.stage(name)
        self.assertIn("interrupted", support.shflsync("check", ".", cwd=folder, status=2).stderr)
        support.shflsync("fix", "--no-verify", ".", cwd=folder)
        return support.snapshot(folder)

    def test_a_change_that_stopped_early_is_undone_and_made_again(self):
        undisturbed = self.stage("legacy")
        programs.migrate(undisturbed, [])
        self.assertEqual(self.recovered("interrupted-before"), support.snapshot(undisturbed))

    def test_a_change_that_stopped_late_is_completed(self):
        self.assertEqual(self.recovered("interrupted-after"), support.snapshot(self.stage("migrated-block")))


class Reports(Stored):
    def assert_keeps_fields(self, old, new):
        self.assertEqual(new["version"], old["version"])
        self.assertEqual(fields(old) - fields(new), set())

    def test_the_config_file_and_suppressions_give_the_same_findings(self):
        def essence(report):
            return [[finding.get(key) for key in ("file", "line", "column", "rule", "severity", "verdict", "function", "fixable")]
                    for finding in report["findings"]]

        old, new = json.loads((STORED / "configured.json").read_text()), support.report(".", cwd=self.stage("configured"))
        # That release left a whole kernel in a string to the user.
        in_string, = (finding for finding in old["findings"] if (finding["file"], finding["line"]) == ("src/kernels.cu", 46))
        in_string.update(verdict="full", function="k", fixable=True)
        old["summary"].update(full=old["summary"]["full"] + 1, manual=old["summary"]["manual"] - 1)
        self.assertEqual(essence(new), essence(old))
        self.assertEqual(new["summary"], {**new["summary"], **old["summary"]})
        self.assert_keeps_fields(old, new)

    def test_a_verified_report_keeps_its_fields(self):
        folder = self.stage("legacy", "verified")
        # Today's verifier reaches the site that the stored report lists as unreached.
        support.write_files(folder, {"unreached.cu": "__global__ void lost() { undeclared(__shfl(1, 0)); }\n"})
        done = support.shflsync("fix", "--verify", f"--nvcc={support.need_nvcc()}", "--arch=sm_75", "--format=json", ".",
                                cwd=folder, status=(0, 1))
        self.assert_keeps_fields(json.loads((STORED / "verified.json").read_text()), json.loads(done.stdout))
