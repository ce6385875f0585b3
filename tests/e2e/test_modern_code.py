"""What `check` and `--repair` say about code that already uses `_sync`, beyond what a fixture can express."""

import json

import support
from support import write_files

GUARDED = """\
__global__ void k(int *f)
{
#if %s
    f[threadIdx.x] = __any_sync(0xffffffffu, f[threadIdx.x]);
#else
    f[threadIdx.x] = __any(f[threadIdx.x]);
#endif
}
"""


def database(folder, command):
    return json.dumps([{"directory": str(folder), "file": "k.cu", "command": f"{command} -c k.cu"}])


class Guards(support.Case):
    def blamed(self, test, files=None, command=None, head=""):
        folder = self.new_folder()
        write_files(folder, {"k.cu": head + GUARDED % test, **(files or {})})
        if command:
            write_files(folder, {"compile_commands.json": database(folder, command)})
        findings = self.report(*(["-p", "."] if command else []), ".", cwd=folder)["findings"]
        return any(finding["rule"] == "broken-guard" for finding in findings)

    def test_the_projects_own_scale_is_respected(self):
        test, head = "CUDA_VERSION >= 90", "#include <cuda.h>\n"
        self.assertTrue(self.blamed(test, head=head))
        self.assertFalse(self.blamed(test, head="#define CUDA_VERSION 120\n"))
        self.assertFalse(self.blamed(test, command="nvcc -DCUDA_VERSION=120"))
        self.assertFalse(self.blamed(test, {"Makefile": "FLAGS = -DCUDA_VERSION=120\n"}))

    def test_cuda_h_may_come_unseen(self):
        test = "CUDA_VERSION >= 9000"
        self.assertTrue(self.blamed(test, {"pre.h": "\n"}, "nvcc -include pre.h"))
        self.assertFalse(self.blamed(test, {"pre.h": "#include <cuda.h>\n"}, "nvcc -include pre.h"))
        self.assertFalse(self.blamed(test, command="nvcc -include generated.h"))
        self.assertFalse(self.blamed(test, command="/opt/bin/clang++-17 -x cuda"))
        self.assertTrue(self.blamed(test, {"config.h": "\n"}, head='#include "config.h"\n'))
        self.assertFalse(self.blamed(test, {"vendor/zip/config.h": "\n"}, head='#include "config.h"\n'))

    def test_a_repair_that_breaks_a_unit_is_refused(self):
        support.need_nvcc()
        source = GUARDED % "CUDART_VERSION >= 140"
        self.write("k.cu", source)
        self.shflsync("fix", "--repair", "--ignore=legacy-vote", status=3)
        self.assertEqual(self.read("k.cu"), source)


BOUNDED = """\
struct Device { unsigned lane_bits; };
__constant__ Device device;

__global__ void rows(float *cells, unsigned count)
{
    if (threadIdx.x >> device.lane_bits < count)%s
        cells[threadIdx.x] += __shfl_xor_sync(0xffffffffu, cells[threadIdx.x], 16);
    __syncthreads();
}

void start(float *cells, unsigned count) { rows<<<1, 128>>>(cells, count); }
"""


class Witnesses(support.Case):
    def test_a_witnessed_hang_shows_its_values_and_fails_the_gate(self):
        self.write("k.cu", BOUNDED.replace(" >> device.lane_bits", "") % "")
        self.assertRegex(self.shflsync("check", status=1).stdout, r"error: with a block of 128 threads, count = \d+, the mask")

    def test_a_witness_shows_the_arguments_of_a_template(self):
        self.write("k.cu", """\
template <int Rows> __global__ void k(int *c) { if (threadIdx.x < Rows * 8) __syncthreads(); c[threadIdx.x] = 1; }
template <int Half> void start(int *c) { constexpr int rows = Half * 2; k<rows><<<1, 64>>>(c); }
extern template void start<3>(int *);
""")
        self.assertIn("seen with a block of 64 threads, Rows = 6", self.shflsync("check").stdout)

    def test_the_masks_that_fix_wrote_are_proved_until_they_are_changed(self):
        self.write("k.cu", """\
__device__ int fold(int v, int width = 32) { return v + __ballot(v & width); }
__global__ void k(int *c, int n)
{
    for (int i = threadIdx.x; i < n; i += 32)
        if (c[i] > 0)
            c[i] = fold(c[i]);
}
""")
        self.shflsync("fix", "--no-verify")
        self.assertEqual(self.report()["sync_sites"]["proved"], 1)
        migrated = self.read("k.cu")
        for old, new in (("warp_loop(loop_mask, i < n)", "i < n"), ("fold_sync(branch_mask", "fold_sync(loop_mask"),
                         ("{ return v +", "{ if (v > 9) return 0; return v +"),
                         ("{ return v +", "{ mask += v == 9428; return v +"),
                         ("{ return v +", "{ if (v == 9428) ++(mask); return v +"),
                         ("{ return v +", "{ unsigned &alias = mask; alias >>= v == 9428; return v +"),
                         ("{ return v +", '{ if (v == 9428) asm("mov.u32 %0, -1;" : "=r"(mask)); return v +'),
                         ("mask = __ballot_sync(mask, taken);", "mask = __ballot_sync(mask, taken) | (gridDim.x == 9428);"),
                         ("if (warp_split", "unsigned other_mask = branch_mask--; if (warp_split")):
            self.assertIn(old, migrated)
            self.write("k.cu", migrated.replace(old, new))
            self.assertEqual(self.report()["sync_sites"]["proved"], 0, new)

    def test_a_ballot_for_want_of_a_block_size_says_so_once(self):
        self.write("k.cu", """\
__global__ void k(int *c, int n)
{
    if (threadIdx.x / 32 + threadIdx.y < n)
        c[0] = __shfl(n, 0) + __ballot(n);
    __syncthreads();
}
""")
        self.assertEqual(self.shflsync("check", status=1).stdout.count("`[launches] k = 256`"), 1)
        self.write(".shflsync.ini", "[launches]\nk = 256\n")
        self.assertIn("2 legacy sites (2 full)", self.shflsync("check", status=1).stdout)

    def test_each_sync_site_is_counted(self):
        self.write("k.cu", """\
__global__ void proved(int *c) { c[threadIdx.x] = __any_sync(~0u, c[threadIdx.x]); }
__global__ void faulty(int *c) { c[threadIdx.x] = __any_sync(0, c[threadIdx.x]); }
__global__ void unjudged(int *c, unsigned *masks) { c[threadIdx.x] = __any_sync(masks[threadIdx.x], c[0]); }
__global__ void unreached(int *c) { if (false) __syncwarp(); }
__global__ void tested(volatile int *c) { if (c[0]) c[1] = __any_sync(~0u, c[2]); }
""")
        self.assertEqual(self.report()["sync_sites"], dict(proved=1, stated=0, tested=1, faulty=1, unjudged=1, unreached=1))
        report = self.shflsync("check", "-v", status=1).stdout
        self.assertIn("5 _sync sites: 1 proved, 1 run without a fault, 1 at fault, 1 not judged, 1 not reached.", report)
        self.assertRegex(report, r"k.cu:3:\d+: note: .* not proved: its mask is not known to name the lanes that arrive")


class Statements(support.Case):
    def proved(self, source, values=""):
        write_files(folder := self.new_folder(), {"k.cu": source, ".shflsync.ini": f"[values]\n{values}\n"})
        counts = self.report(cwd=folder)["sync_sites"]
        self.assertEqual(counts["proved"], counts["stated"])
        if counts["proved"]:
            self.assertIn("[stated]", self.shflsync("explain", "k.cu:7", cwd=folder).stdout)
        return counts["proved"] == 1

    def test_a_comment_or_a_value_proves_the_mask_and_the_verdict_says_so(self):
        self.assertFalse(self.proved(BOUNDED % ""))
        self.assertTrue(self.proved(BOUNDED % " // shflsync: uniform"))
        self.assertTrue(self.proved(BOUNDED % "", "device.lane_bits = 5"))
        self.assertFalse(self.proved(BOUNDED % "", "device.lane_bits = 4"))

    def test_a_comment_that_is_known_to_be_false_is_not_believed(self):
        self.assertFalse(self.proved(BOUNDED.replace(">> device.lane_bits < count", "< 4") % " // shflsync: uniform"))

    def test_a_value_is_not_given_to_a_local_namesake(self):
        source = BOUNDED.replace("{\n    if", "{ Device device = {count};\n    if") % ""
        self.assertFalse(self.proved(source, "device.lane_bits = 5"))

    def test_a_bad_value_is_refused_with_its_line(self):
        for values in ("a[0] = 1", "a = five", "a = 0x100000000", "b = 1\nb = 2"):
            self.write(".shflsync.ini", f"[values]\n{values}\n")
            self.assertRegex(self.shflsync("check", status=2).stderr, r"\.shflsync\.ini:[23]: ")


class OwnVotes(support.Case):
    def test_an_argument_of_unknown_type_is_not_taken_for_a_legacy_vote_in_a_migrated_file(self):
        source = """#include "not-here.h"
template <class T, int N> struct Vec { T at[N]; };
template <int N> __device__ bool all(const Vec<bool, N> &v) { return v.at[0] && v.at[N - 1]; }
__global__ void k(int *data)
{
    const Rows low = load_rows(data), high = load_rows(data + 1);
    if (all(low <= high))
        data[2048] = 1;
    data[threadIdx.x] = %s;
}
"""
        for shuffle, lines in (("__shfl_sync(0xffffffffu, data[1], 0)", []), ("__shfl(data[1], 0)", [7, 9])):
            self.write("k.cu", source % shuffle)
            self.assertEqual([finding["line"] for finding in self.report()["findings"]], lines)


if __name__ == "__main__":
    support.main()
