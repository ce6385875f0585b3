"""Where `fix --repair` puts `__syncwarp`, and what the last line says is left."""

import argparse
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

    def test_generated_kernels_on_the_cpu(self):
        arguments = argparse.Namespace(option=[], exchanges=True, without=[], shrink=False, failures=None)
        self.check_each(lambda seed: self.assertEqual(stress.try_seed(seed, arguments), [(seed, "right", "")]), SEEDS)


class LastLine(support.Case):
    def last_lines(self, files):
        """Those of diff, patch and fix, and the patch."""
        support.write_files(self.folder, files)
        self.commit()
        diff, patch = self.shflsync("diff", ".", status=1), self.shflsync("patch", "--no-verify", ".", status=(0, 1))
        fix = self.shflsync("fix", "--no-verify", ".", status=patch.returncode)
        return [text.splitlines()[-1] for text in (diff.stderr, patch.stderr, fix.stdout)], patch.stdout

    def test_a_race_is_counted_until_it_is_repaired(self):
        lines, patch = self.last_lines({"k.cu": WITHIN_A_WARP})
        for text in (*lines, patch):
            self.assertIn("Left: 1 shared-memory race.", text)
        self.assertIn("run: shflsync diff --repair", lines[-1])
        self.assertIn("Nothing is left to do.", self.shflsync("fix", "--repair", "--no-verify", ".").stdout)

    def test_repair_is_not_advised_without_an_edit(self):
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
            self.assertIn("Left: 4 outdated build lines.", text)
        for name in builds:
            self.assertIn(f"{name}:1", patch)


if __name__ == "__main__":
    support.main()
