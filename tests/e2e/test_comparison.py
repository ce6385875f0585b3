"""The comparison of old and new code as a user meets it, in `fix` and in `verify --against`."""

import json
import sys

import support
from support import ROOT

sys.path.insert(0, str(ROOT / "tests" / "kernels"))
import against

HEAD = "#define T threadIdx.x\n__global__ void k(const int *in, int *out, int n)\n{\n"
LEGACY = HEAD + """\
    int v = in[T];
    if (v++ & 1)
        v += __popc(__ballot(v > 2));
    __syncthreads();
    out[T] = v;
}
"""
MIGRATED = LEGACY.replace("    if (v++ & 1)", "    const unsigned m = __ballot_sync(~0u, v & 1);\n    if (v++ & 1)") \
                 .replace("__ballot(", "__ballot_sync(m, ")
# Right for any lanes that happen to be together.
SUBTOTALS = HEAD + """\
    const unsigned together = __activemask(), votes = __ballot_sync(together, in[T] & 1);
    if (T % 32 == __ffs(together) - 1)
        atomicAdd(out, __popc(votes));
}
"""


class Comparing(support.Case):
    def setUp(self):
        super().setUp()
        self.nvcc = support.need_nvcc()


class Against(Comparing):
    def verify(self, old, new, *options, status):
        self.write("k.cu", old)
        self.commit()
        self.write("k.cu", new)
        return self.shflsync("verify", "--against", "HEAD", *options, status=status)

    def test_a_right_migration_passes(self):
        self.assertIn("Compared 1 of 1 kernel with HEAD", self.verify(LEGACY, MIGRATED, status=0).stdout)

    def test_a_difference_is_shown_with_both_stores(self):
        twice = MIGRATED.replace("~0u, v & 1", "~0u, v++ & 1").replace("if (v++ & 1)", "if (v++, m >> T % 32 & 1)")
        report = json.loads(self.verify(LEGACY, twice, "--format=json", status=3).stdout)
        (finding,) = report["findings"]
        self.assertEqual((finding["rule"], finding["line"]), ("changed-result", 9))
        self.assertRegex(finding["message"], r"^thread \d+ stores -?\d+ in byte \d+ of argument 2, where the old code stores -?\d+$")
        self.assertEqual(len(finding["witness"]["groups"]), 2)

    def test_a_value_that_the_kernel_tests_for_is_tried(self):
        for test in ("n == 777", "n % 1001 == 777"):
            old, new = (text.replace("= v;", f"= {test} ? v : 0;") for text in (LEGACY, MIGRATED.replace("> 2", "> 60")))
            self.folder = self.new_folder()
            self.assertIn("777", self.verify(old, new, status=3).stdout)

    def test_wrong_masks_are_rejected(self):
        for mask, rule in (("~0u", "mask-too-wide"), ("m & 0xffu << (T & 24)", "changed-result"),
                           ("__activemask()", "changed-result")):
            with self.subTest(mask):
                self.assertIn(f"[{rule}]", self.verify(LEGACY, MIGRATED.replace("(m, ", f"({mask}, "), status=3).stdout)

    def test_a_fault_that_the_revision_has_too_does_not_reject(self):
        faulty = MIGRATED.replace("(m, ", "(~0u, ")
        self.assertIn("[mask-too-wide]", self.verify(faulty, "// moved down\n" + faulty, status=(0, 1)).stdout)

    def test_a_result_must_not_come_to_depend_on_the_schedule(self):
        self.assertIn("[changed-result]", self.verify(SUBTOTALS, SUBTOTALS.replace("_sync(together", "_sync(~0u"), status=3).stdout)

    def test_an_aggregated_atomic_may_ask_for_the_active_lanes(self):
        legacy = SUBTOTALS.replace("__activemask()", "__ballot(1)").replace("_sync(together, ", "(")
        self.verify(legacy, SUBTOTALS, status=0)

    def test_each_shape_that_host_code_spells_is_tried(self):
        launch = "void f();\nvoid start(int *c) { dim3 b(8, 8); try { f(); b = dim3(32, 2); } catch (...) {} k<<<1, b>>>(c, c, 1); }\n"
        old = LEGACY.replace("v++ & 1", "threadIdx.y == 0") + launch
        self.assertIn("[mask-too-wide]", self.verify(old, old.replace("__ballot(", "__ballot_sync(~0u, "), status=3).stdout)

    def test_a_new_error_rejects(self):
        self.verify(LEGACY, MIGRATED.replace("(m, ", "("), status=3)

    def test_a_kernel_with_other_parameters_is_not_called_compared(self):
        done = self.verify(LEGACY, MIGRATED.replace("int n", "long n"), "-v", status=1)
        self.assertIn("'k' was not compared with the old code", done.stdout + done.stderr)

    def test_an_unknown_revision(self):
        self.write("k.cu", MIGRATED)
        self.commit()
        self.assertIn("nowhere", self.shflsync("verify", "--against=nowhere", status=2).stderr)

    def test_generated_kernels(self):
        self.assertEqual(against.verify_right_migrations([1])[0], 0)
        self.assertEqual(against.verify_damaged_migration(1), ("widened", True, True))


class Fix(Comparing):
    def test_the_last_line_counts_the_compared_sites(self):
        self.write("k.cu", LEGACY)
        self.assertIn("(1 executed, 1 in a diverged warp), 1 compared with the old code", self.shflsync("fix").stdout)

    def test_an_edit_that_changes_a_result_is_never_written(self):
        """This nvcc stands in for a faulty edit: in migrated code, a count of bits turns into another operation."""
        nvcc = self.new_folder() / "nvcc"
        nvcc.write_text(f'''#!/bin/sh
"{self.nvcc}" "$@" || exit
for ptx in *.ptx; do grep -qs vote.sync "$ptx" && sed -i s/popc.b32/clz.b32/ "$ptx"; done
exit 0
''')
        nvcc.chmod(0o755)
        self.write("k.cu", LEGACY)
        self.assertIn("where the old code stores", self.shflsync("fix", f"--nvcc={nvcc}", status=1).stdout)
        self.assertEqual(self.read("k.cu"), LEGACY)

    def test_a_repair_without_an_edit_still_runs_the_kernels(self):
        self.write("k.cu", MIGRATED)
        self.assertIn("Ran 1 kernel", self.shflsync("fix", "--repair").stdout)

    def test_runs_get_past_the_barriers_of_newer_gpus(self):
        self.write("k.cu", "#include <cooperative_groups.h>\n#include <cuda/barrier>\n" + HEAD + """\
    __shared__ cuda::barrier<cuda::thread_scope_block> all;
    if (T == 0) init(&all, blockDim.x);
    __syncthreads();
    all.arrive_and_wait();
    cooperative_groups::this_grid().sync();
    out[T] = __ballot(in[T] > 1);
}
""")
        self.assertIn("(1 executed, 0 in a diverged warp), 1 compared", self.shflsync("fix", "--arch=sm_80").stdout)

    def test_a_full_disk_is_no_fault_of_the_source(self):
        nvcc = self.new_folder() / "nvcc"
        nvcc.write_text(f'''#!/bin/sh
case $1 in --version|--help) exec "{self.nvcc}" "$1";; esac
echo "cc1plus: fatal error: closing dependency file: No space left on device"
exit 1
''')
        nvcc.chmod(0o755)
        self.write("k.cu", LEGACY)
        self.assertIn("no room for its files", self.shflsync("fix", f"--nvcc={nvcc}", status=2).stderr)
        self.assertEqual(self.read("k.cu"), LEGACY)

    def test_flags_from_the_environment(self):
        for name in ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"):
            with self.subTest(name):
                self.write("k.cu", "consteval int two() { return 2; }\n" + LEGACY.replace("> 2", "> two()"))
                done = self.shflsync("fix", env={name: "-arch=sm_86 -std=c++20"})
                self.assertRegex(done.stdout, "; verified with nvcc .* sm_86")


if __name__ == "__main__":
    support.main()
