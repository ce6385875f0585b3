"""Where `fix` puts `__syncwarp`, and what the last line says is left."""

import argparse
import re
import sys

import support

sys.path.insert(0, str(support.ROOT / "tests" / "kernels"))
import stress

# From 12 on: a mask that is assigned in an argument, a case behind asm, votes on the key of a switch, and an index from asm.
SEEDS = [*range(8), 12, 29, 48, 103]
MIRROR = """\
__global__ void mirror(int *data)
{
    __shared__ int row[64];
    row[threadIdx.x] = __shfl_xor(data[threadIdx.x], 1);
    data[threadIdx.x] = row[threadIdx.x ^ %d];
}

void start(int *data) { mirror<<<1, 64>>>(data); }
"""
WITHIN_A_WARP, BETWEEN_WARPS, NO_RACE = MIRROR % 31, MIRROR % 32, MIRROR % 0
WITHOUT_A_SITE = WITHIN_A_WARP.replace("__shfl_xor", "max").replace("mirror", "other").replace("start", "go")
ACROSS_AND_WITHIN = NO_RACE.replace("row[threadIdx.x ^ 0]", "row[0]")
DIVERGENT_BARRIER = NO_RACE.replace("    row[threadIdx.x] =", "    if (threadIdx.x < 9)\n        __syncthreads();\n    row[threadIdx.x] =")
IN_A_LOOP = """\
__device__ int swapped(int *row, int v)
{
    row[threadIdx.x] = __shfl_xor(v, 2);
    return row[threadIdx.x ^ 1];
}

__global__ void k(int *data, int n)
{
    __shared__ int row[32];
    for (int i = threadIdx.x; i < n + row[31 - threadIdx.x]; i += 32) {
        if (data[i] > 0)
            data[i] = swapped(row, data[i]);
    }
    __syncthreads();
}

void start(int *data, int n) { k<<<1, 32>>>(data, n); }
"""


class Repairs(support.Case):
    def repaired(self, body):
        head, tail = "__global__ void k(int *data)\n{\n    __shared__ int s[64];\n    const int t = threadIdx.x;\n", \
                     "}\n\nvoid start(int *data) { k<<<1, 32>>>(data); }\n"
        self.write("k.cu", head + body + tail)
        self.shflsync("fix", "--repair", "--no-verify", "--guard=none", ".")
        return self.read("k.cu").removeprefix(head).removesuffix(tail)

    def test_one_barrier_serves_two_exchanges(self):
        stores, loads = "    s[t] = data[t];\n    s[t + 32] = t;\n", "    data[t] = s[t ^ 1];\n    data[t] += s[63 - t];\n"
        self.assertEqual(self.repaired(stores + loads), stores + "    __syncwarp();\n" + loads)

    def test_a_statement_is_split_only_where_lanes_overlap(self):
        self.assertEqual(self.repaired("    s[t] += s[t + 32];\n"), "    s[t] += s[t + 32];\n")
        self.assertEqual(self.repaired("    s[t] += s[t + 16];\n"),
                         "    const int loaded = s[t + 16];\n    __syncwarp();\n    s[t] += loaded;\n")

    def test_a_split_spells_no_type_that_a_build_may_change(self):
        cells = "#ifdef WIDE\n    __shared__ int w[64];\n#else\n    __shared__ short w[64];\n#endif\n"
        self.assertIn("auto loaded = w[t + 16];", self.repaired(cells + "    w[t] += w[t + 16];\n"))

    def test_a_proxy_is_not_kept_across_the_barrier(self):
        self.write("k.cu", "struct Cell { int *at; __device__ operator int() const { return *at; } };\n" + MIRROR.replace(
            "data[threadIdx.x] = row[threadIdx.x ^ %d]", "__syncthreads();\n    row[threadIdx.x] += Cell{row + (threadIdx.x ^ 1)}"))
        self.assertIn("loads only when it is converted", self.shflsync("fix", "--no-verify", ".", status=1).stdout)

    def test_each_build_of_a_helper_is_searched_in_a_large_unit(self):
        self.write("k.cu", "__device__ int other(volatile int *row)\n{\n#ifdef MIRRORS\n    return row[threadIdx.x ^ 1];\n#else\n    return 0;\n#endif\n}\n"
                   + MIRROR.replace("row[threadIdx.x ^ %d]", "other(row)"))
        self.shflsync("fix", "--no-verify", "--guard=none", ".", env={"SHFLSYNC_LIMITS": "pass-tokens=0"})
        self.assertIn("__syncwarp", self.read("k.cu"))

    def test_generated_kernels_on_the_cpu(self):
        def check(case):
            seed, in_two_runs = case
            arguments = argparse.Namespace(option=[], exchanges=True, in_two_runs=in_two_runs, without=[], shrink=False, failures=None)
            self.assertEqual(stress.try_seed(seed, arguments), [(seed, "right", "")])

        self.check_each(check, [(seed, False) for seed in SEEDS] + [(seed, True) for seed in range(8)])


class OneRunOrTwo(support.Case):
    def fixed(self, *runs):
        self.write("k.cu", IN_A_LOOP)
        for options in runs:
            self.shflsync("fix", "--no-verify", *options)
        return self.read("k.cu")

    def test_a_later_run_uses_the_same_masks(self):
        at_once = self.fixed([])
        self.assertIn("__syncwarp(mask);", at_once)
        self.assertIn("warp_loop(loop_mask, i < n + row[31 - threadIdx.x]); i += 32)", at_once)
        later = self.fixed(["--select=legacy"], ["--repair"])
        self.assertIn("__syncwarp(mask);", later)
        self.assertEqual(*([line for line in text.splitlines() if "__syncwarp(loop_mask)" not in line] for text in (later, at_once)))

    def test_a_mask_that_was_changed_by_hand_is_not_used(self):
        self.write("k.cu", self.fixed(["--select=legacy"]).replace("loop_mask = 0xffffffffu;", "loop_mask = data[0];"))
        self.shflsync("fix", "--no-verify", "--repair")
        self.assertIn("unsigned loop_mask2 = 0xffffffffu;", self.read("k.cu"))

    def test_a_patch_has_masks_and_barriers_in_commits_of_their_own(self):
        at_once = self.fixed([])
        self.write("k.cu", IN_A_LOOP)
        self.commit()
        series = self.shflsync("patch", "--no-verify").stdout
        self.assertEqual(re.findall(r"Subject: \[PATCH (.*?)\] (\w+)", series), [("1/2", "Use"), ("2/2", "Add")])
        self.git("am", input=series)
        self.assertEqual(self.read("k.cu"), at_once)
        self.assertEqual(self.git("show", "HEAD~:k.cu").stdout, self.fixed(["--select=legacy"]))


class Orderings(support.Case):
    @support.once_for_both_builds
    def test_the_trial_run_knows_them(self):
        support.need_nvcc()
        self.write("k.cu", (support.ROOT / "tests/kernels/orderings.cu").read_text())
        self.assertIn("Ran 3 kernels", self.shflsync("check", "--run", "--deny-warnings", "--arch=sm_90").stdout)


class LastLine(support.Case):
    def last_lines(self, files):
        """Those of diff, patch and fix, and the patch."""
        support.write_files(self.folder, files)
        self.commit()
        diff, patch = self.shflsync("diff", ".", status=1), self.shflsync("patch", "--no-verify", ".", status=(0, 1))
        fix = self.shflsync("fix", "--no-verify", ".", status=patch.returncode)
        return [text.splitlines()[-1] for text in (diff.stderr, patch.stderr, fix.stdout)], patch.stdout

    def test_a_migration_adds_the_barriers_in_all_files(self):
        lines, _ = self.last_lines({"k.cu": NO_RACE, "other.cu": WITHOUT_A_SITE})
        self.assertIn("Nothing is left to do.", lines[-1])
        self.assertIn("__syncwarp();", self.read("other.cu"))

    def test_a_site_that_only_the_parse_shows_brings_the_barriers_too(self):
        self.last_lines({"k.cu": "__global__ void k(int *d) { d[0] = any(d[1]); }\n", "other.cu": WITHOUT_A_SITE})
        self.assertIn("__syncwarp();", self.read("other.cu"))

    def test_a_barrier_is_assumed_only_by_a_migration(self):
        helper = WITHOUT_A_SITE.split("\nvoid go")[0].replace("__global__", "__device__")
        self.write("helper.cuh", helper)
        self.assertIn("nothing in the tree calls", self.shflsync("fix", "--no-verify", "--repair").stdout)
        self.write("k.cu", NO_RACE)
        self.assertIn("the barrier's mask is assumed", self.shflsync("fix", "--no-verify").stdout)
        self.assertIn("// Assumes that all 32 lanes", self.read("helper.cuh"))

    def test_barriers_can_be_declined_and_need_a_migration(self):
        self.write("k.cu", WITHIN_A_WARP)
        self.shflsync("fix", "--no-verify", "--ignore=implicit-warp-sync")
        self.shflsync("fix", "--no-verify")
        self.assertNotIn("__syncwarp", self.read("k.cu"))

    def test_a_race_that_counts_as_one_within_a_warp_says_so(self):
        self.write("k.cu", ACROSS_AND_WITHIN)
        self.assertIn("what lanes of this warp and of others wrote", self.shflsync("check", status=1).stdout)

    def test_what_needs_lockstep_comes_first_and_fails(self):
        for text, left in ((ACROSS_AND_WITHIN, "1 race within a warp"), (DIVERGENT_BARRIER, "1 divergent barrier")):
            self.write("k.cu", text)
            self.commit()
            for command in ("patch", "fix"):
                done = self.shflsync(command, "--no-verify", status=1)
                last = (done.stdout if command == "fix" else done.stderr).splitlines()[-1]
                self.assertTrue(last.startswith(f"Not safe to run yet: {left} left."), last)
            self.assertNotIn("__syncwarp", self.read("k.cu"))

    @support.once_for_both_builds
    def test_a_divergent_barrier_disproves_no_mask(self):
        support.need_nvcc()
        self.write("k.cu", DIVERGENT_BARRIER)
        self.assertIn("Migrated 1 site (1 full)", self.shflsync("fix", status=1).stdout)

    def test_a_race_between_warps_is_counted(self):
        lines, _ = self.last_lines({"k.cu": BETWEEN_WARPS})
        for line in lines:
            self.assertIn("Left: 1 shared-memory race.", line)
            self.assertNotIn("--repair", line)

    def test_a_broken_guard_leads_to_repair(self):
        lines, patch = self.last_lines({"k.cu": f"#if __CUDACC_VER__ >= 70500\n{NO_RACE}#endif\n"})
        for text in (*lines, patch):
            self.assertIn("Left: 1 broken version guard.", text)
        self.assertIn("run: shflsync diff --repair", lines[-1])

    def test_build_lines_are_counted_even_if_nvcc_is_not_run(self):
        builds = {"Makefile.inc": "ARCH = -arch=sm_35\n", "flags.mk": "SMS = 30 75\n", "cuda.cmake": "set(FLAGS -arch=sm_20)\n",
                  "setup.py": 'os.environ["TORCH_CUDA_ARCH_LIST"] = "3.5;8.0"\n'}
        lines, patch = self.last_lines({"k.cu": NO_RACE, "other.py": "ARCH = 'sm_35'\n", **builds})
        for text in (*lines, patch):
            self.assertIn("Left: 4 obstacles to the build (see --port).", text)
        for name in builds:
            self.assertIn(f"{name}:1", patch)


if __name__ == "__main__":
    support.main()
