"""Migrates legacy kernels, runs them, and compares their results with the known ones.

Each fixtures/kernels/NAME, a file or a folder, is a program that checks itself with tests/kernels/check.cuh.

    // options: FLAGS      a run with these flags, in place of one for each guard style
    // build: FLAGS        the program is built once with each such line; shflsync is not told of them
    // all-full            no site may get a computed mask
    // declined            after code: the site on this line is `manual`. No other site may be

KERNELS=TEXT runs only the fixtures whose name holds TEXT. tests/kernels/stress.py tries more seeds.
"""

import re
import sys

import support

sys.path.insert(0, str(support.ROOT / "tests" / "kernels"))
import cpp_generator
import cpp_programs
import generator
import programs

# In the last three, lanes that have left the kernel look as if they still waited at a vote.
SEEDS = [*range(60), 81, 375, 514]
CPP_SEEDS = range(60)
MOST_CPP_DECLINED = 12


def cpp_trees(seeds):
    return {seed: cpp_generator.generate(seed) for seed in seeds}


def paste(files, mask):
    return {name: re.sub(r"\b(__shfl(?:_up|_down|_xor)?|__ballot|__any|__all)\(", rf"\1_sync({mask}, ", text)
            for name, text in files.items()}


class KernelCase(support.Case):
    def stage(self, files):
        folder = self.new_folder()
        programs.stage(folder, files)
        return folder


class Migrated(KernelCase):
    def test_fixtures_on_the_cpu(self):
        def check(fixture):
            for options in programs.option_sets(fixture):
                folder = self.new_folder()
                for flags in programs.migrate_fixture(folder, fixture, options):
                    programs.run_on_cpu(folder, self.new_folder(), flags, exact="--strict" in options)

        self.check_each(check, programs.fixtures())

    @support.once_for_both_builds
    def test_fixtures_compile_with_nvcc_and_run_on_any_gpu(self):
        def check(fixture):
            folder = self.new_folder()
            for flags in programs.migrate_fixture(folder, fixture, programs.option_sets(fixture)[0]):
                program = programs.build_for_gpu(folder, self.new_folder(), flags)
                if programs.gpu_present():
                    # A wrong mask can hang the card.
                    programs.run_on_cpu(folder, self.new_folder(), flags)
                    support.run([program], timeout=60)

        support.need_nvcc()
        self.check_each(check, programs.fixtures())

    def test_generated_kernels_on_the_cpu(self):
        def check(seed):
            folder = self.stage({"main.cu": generator.generate(seed).text()})
            programs.migrate(folder, programs.options_for(seed))
            programs.run_on_cpu(folder, self.new_folder())

        self.check_each(check, SEEDS)

    def test_generated_cpp_trees_on_the_cpu(self):
        outcomes = {}
        self.check_each(lambda seeds: outcomes.update(cpp_programs.outcomes(cpp_trees(seeds))), cpp_programs.batches(CPP_SEEDS))
        for seed, outcome in sorted(outcomes.items()):
            with self.subTest(seed=seed):
                self.assertIn(outcome.kind, ("right", "declined"), outcome.details)
        declined = {seed: outcome.details for seed, outcome in outcomes.items() if outcome.kind == "declined"}
        self.assertLessEqual(len(declined), MOST_CPP_DECLINED, declined)


class WrongMasksFail(KernelCase):
    """The harness itself: it must pass a right migration by hand, and no wrong one."""

    def run_kernel(self, body, exact=False):
        source = ('#include "check.cuh"\n__device__ unsigned vote(unsigned mask) { return __ballot_sync(mask, 1); }\n'
                  f"__global__ void kernel() {{ const unsigned t = threadIdx.x;\n{body}\n}}\n"
                  "int main() { kernel<<<1, 32>>>(); check(); }\n")
        programs.run_on_cpu(self.stage({"main.cu": source}), self.new_folder(), exact=exact)

    def run_pasted(self, files, mask):
        programs.run_on_cpu(self.stage(paste(files, mask)), self.new_folder())

    def test_right_masks_pass(self):
        self.run_kernel("if (t < 8) met(vote(0xff));\nelse met(vote(~0xffu));\n__syncthreads();")
        self.run_kernel("if (t >= 8) return;\nmet(vote(~0u));")

    def test_each_broken_rule_is_named(self):
        for complaint, body in [
            ("hangs", "if (t < 8) met(vote(~0u));\n__syncthreads();"),
            ("hangs", "if (t < 8) met(vote(~0u), 0); else met(vote(~0u), 1);"),
            ("omits its caller", "met(vote(0x1f));"),
            ("got 0000ffff, not ffffffff", "met(vote(t < 16 ? 0xffffu : 0xffff0000u));"),
            ("not 000000ff", "for (int i = 0; i < 2; i++) if (t / 8 == i) met(vote(0xffff), i);"),
            ("got bad00000", "if (t < 8) equal(__shfl_sync(0xff, t, 9), 9);"),
            ("cannot run the PTX", 'int v = t; asm("shfl.idx.b32 %0, %0, 0, 31;" : "+r"(v)); equal(v, 0);'),
            ("made no claim", "vote(~0u);"),
        ]:
            with self.subTest(body), self.assertRaisesRegex(AssertionError, complaint):
                self.run_kernel(body)
        with self.assertRaisesRegex(AssertionError, "has exited"):
            self.run_kernel("if (t >= 8) return;\nmet(vote(~0u));", exact=True)

    def test_generated_cpp_trees_pass_in_lockstep(self):
        seeds = CPP_SEEDS[:20]
        self.assertEqual(cpp_programs.outcomes_in_lockstep(cpp_trees(seeds)), dict.fromkeys(seeds, cpp_programs.RIGHT))

    def test_pasted_masks_fail_in_generated_cpp_trees(self):
        def kinds(mask):
            trees = {seed: (paste(tree.files, mask), tree.builds) for seed, tree in cpp_trees(CPP_SEEDS[:10]).items()}
            return {outcome.kind for outcome in cpp_programs.run_all(trees).values()}

        self.assertEqual(kinds("__activemask()"), {"wrong"})
        self.assertEqual(kinds("0xffffffffu"), {"wrong", "right"})

    def test_pasted_masks_fail(self):
        def check(files):
            with self.assertRaisesRegex(AssertionError, "the kernel hangs"):
                self.run_pasted(files, "0xffffffffu")
            with self.assertRaisesRegex(AssertionError, r"thread \d+ got"):
                self.run_pasted(files, "__activemask()")

        kernels = support.ROOT / "fixtures" / "kernels"
        for name in ("branch-shuffles.cu", "loop-forms.cu", "switch-fall-through.cu", "call-chains.cu"):
            with self.subTest(name):
                check({name: (kernels / name).read_text()})
