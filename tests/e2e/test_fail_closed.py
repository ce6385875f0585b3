"""What shflsync has not seen never makes a mask bolder: neither work that it skips, nor text that is damaged."""

import damage
import sample_trees
import samples
import shortcuts
import support

GENERATED = range(100, 130)
DAMAGE_SEEDS = range(80)


class Shortcuts(support.Case):
    def stage(self, files):
        folder = self.new_folder()
        support.write_files(folder, files)
        return folder

    def test_no_shortcut_loses_a_vote(self):
        def check(sample):
            self.assertEqual(shortcuts.lost_votes(self.stage(sample.files), sample.options), [])

        self.check_each(check, [*sample_trees.fixtures(), *map(sample_trees.generated, GENERATED)])

    def test_the_comparison_sees_a_lost_verdict_and_a_lost_vote(self):
        def run(outer, inner):
            source = (f"__global__ void kernel(int *cells, int n)\n{{\n    if ({outer})\n        if ({inner})\n"
                      "            *cells = __shfl(*cells, 0);\n    __syncthreads();\n}\n")
            return self.stage({"a.cu": source}), [], {}

        none, one, two = run("n", "n > 1"), run("threadIdx.x < 9", "n > 1"), run("threadIdx.x < 9", "threadIdx.x > 1")
        self.assertIn("a.cu:5:22: full by default, but computed without shortcuts", shortcuts.differences(none, one)[0])
        self.assertEqual(shortcuts.differences(one, two), ["a.cu: only the run without shortcuts votes on `threadIdx.x>1`"])
        self.assertEqual(shortcuts.differences(two, one), [])


class Damage(support.Case):
    def test_damage_makes_no_mask_bolder(self):
        self.check_each(lambda seed: self.assertEqual([message for message, _ in damage.faults_of_seed(seed)], []), DAMAGE_SEEDS)

    def test_sites_are_matched_across_damage(self):
        files = {name: support.encode(text) for name, text in samples.PARTIAL_WARP.items()}
        header = "include/lead.cuh"
        (place,) = damage.sites(files, [])
        self.assertTrue(files[header][place[1]:].startswith(b"__shfl("))
        for harm in (damage.Damage("", header, 13, 14, header), damage.Damage("", header, 0, 0, "moved/lead.cuh")):
            self.assertEqual(list(damage.sites(harm.applied_to(files), [])), [harm.moved(place)])
