"""Runs each program of fixtures/compared/ as it is, in lockstep, and migrated, under both schedules. All must agree.

A program defines `run`, which tests/kernels/print_results.cuh calls. shflsync does not see the files under
`outside/`: they are the user of a library. `// build`, `// declined` and KERNELS are as in test_kernels.py.
"""

import os
import sys

import support
from directives import Fixture

sys.path.insert(0, str(support.ROOT / "tests" / "kernels"))
import programs


class Compared(support.Case):
    def outputs(self, folder, flags, lockstep=False):
        support.write_files(folder, {"print_results.cu": (programs.HERE / "print_results.cuh").read_bytes()})
        program = programs.build_for_cpu(folder, self.new_folder(), flags, lockstep)
        return {support.run([program], env={"CPU_WARP_REVERSE": reverse}, timeout=60).stdout for reverse in "01"}

    def compare(self, prefix, env=None):
        def check(fixture):
            legacy, migrated = self.new_folder(), self.new_folder()
            outside = {name: text for name, text in fixture.files.items() if name.startswith("outside/")}
            support.write_files(legacy, fixture.files)
            support.write_files(migrated, {name: fixture.files[name] for name in fixture.files.keys() - outside.keys()})
            programs.check_declined(migrated, fixture, [])
            if fixture.all("declined"):
                return
            programs.migrate(migrated, [], env=env)
            support.write_files(migrated, outside)
            for flags in fixture.flag_sets("build"):
                (wanted,) = self.outputs(legacy, flags, lockstep=True)
                self.assertGreater(len(set(wanted.split())), 1)
                self.assertEqual(self.outputs(migrated, flags), {wanted})

        paths = sorted((support.ROOT / "fixtures" / "compared").iterdir())
        self.check_each(check, [Fixture(path, ("build", "declined")) for path in paths
                                if path.name.startswith(prefix) and os.environ.get("KERNELS", "") in path.name])

    def test_migrated_code_gives_the_results_of_lockstep(self):
        self.compare("")

    def test_so_it_does_where_a_unit_is_too_large_for_a_pass_for_each_branch(self):
        self.compare("build-", {"SHFLSYNC_LIMITS": "pass-tokens=0"})
