"""Compiles the arm of each guard that toolkits before CUDA 9 take.

No such toolkit is at hand. CUDA 12 still has the legacy primitives for compute_60, so it stands in, with the
guard's version tests made false. The PTX then shows which arm was taken.
"""

import re

import support
from support import write_files

TREE = {
    "warp.cuh": """\
#pragma once

#define SWAP(v) __shfl_xor(v, 1)

__device__ inline int lead(int value)
{
    return __shfl(value, 0);
}

__device__ inline int below(int value)
{
    asm volatile("shfl.up.b32 %0, %0, 1, 0;" : "+r"(value));
    return value;
}

__device__ inline unsigned present()
{
    return __ballot(1);
}
""",
    "kernel.cu": """\
#include "warp.cuh"

__global__ void kernel(int *cells, double *wide)
{
    int value = SWAP(cells[threadIdx.x]);
    wide[threadIdx.x] = __shfl_down(wide[threadIdx.x], 1, 16);
    if (threadIdx.x < 8)
        value = lead(value) + below(value);
    else if (value > 0)
        value = __any(value & 1) + __all(value & 2);
    for (int i = value; i < 100; i += 7)
        value += __ballot(i & 4);
    __syncthreads();
    cells[threadIdx.x] = value + __shfl_up(value, 1);
}

void start(int *cells, double *wide) { kernel<<<1, 64>>>(cells, wide); }
""",
}
VERSION_TEST = re.compile(r"\b(__CUDACC_VER_MAJOR__|CUDA_VERSION)( *(?:>=|<) *9)")
INSTRUCTION = re.compile(r"\b(?:shfl|vote)\.[.\w]+")


class OldArm(support.Case):
    def instructions(self, folder):
        output = self.new_folder()
        support.run([self.nvcc, "-c", "-arch=compute_60", "-code=sm_60", "-w", "--keep", folder / "kernel.cu"],
                    cwd=output)
        return set(INSTRUCTION.findall((output / "kernel.ptx").read_text()))

    def test_each_guard_style(self):
        self.nvcc = support.need_nvcc12()
        write_files(self.folder, TREE)
        original = self.instructions(self.folder)
        self.assertEqual(len(original), 7)

        def check(option):
            folder = self.new_folder()
            write_files(folder, TREE)
            support.shflsync("fix", "--no-verify", option, cwd=folder)
            self.assertEqual({name.replace(".sync", "", 1) + ".sync" * (".sync" in name)
                              for name in self.instructions(folder)}, {name + ".sync" for name in original})
            for path in folder.iterdir():
                path.write_text(VERSION_TEST.sub(r"8\2", path.read_text()))
            # `none` has no old arm, and so stays as it is.
            old_arm = self.instructions(folder)
            if option == "--guard=none":
                self.assertEqual([name for name in old_arm if ".sync" not in name], [])
            else:
                self.assertEqual(old_arm, original)

        self.check_each(check, ["--guard=block", "--guard-header=guard.cuh", "--guard=inline", "--guard=none"])

    def test_repair_below_a_guarded_head(self):
        self.nvcc = support.need_nvcc12()
        path = self.write("kernel.cu", """\
__global__ void swap(int *cells, int limit)
{
    __shared__ int staged[32];
#if __CUDACC_VER_MAJOR__ >= 9 || CUDA_VERSION >= 9000
    if (__shfl_xor_sync(0xffffffffu, cells[threadIdx.x], 2) < limit) {
#else
    if (__shfl_xor(cells[threadIdx.x], 2) < limit) {
#endif
        staged[threadIdx.x] = limit;
        cells[threadIdx.x] = staged[threadIdx.x ^ 1];
    }
    __syncthreads();
}

void start(int *cells) { swap<<<1, 32>>>(cells, 9); }
""")
        self.shflsync("fix", "--repair", "--no-verify", "--guard=inline")
        self.assertIn("WARP_BARRIER(branch_mask);", path.read_text())
        path.write_text(VERSION_TEST.sub(r"8\2", path.read_text()))
        self.assertEqual(self.instructions(self.folder), {"shfl.bfly.b32"})


if __name__ == "__main__":
    support.main()
