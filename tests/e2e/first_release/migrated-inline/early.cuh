#pragma once
#include "check.cuh"
#include "lanes.cuh"

#ifndef WARP_SPLIT_DEFINED
#define WARP_SPLIT_DEFINED
#if defined(__CUDA_ARCH__) && (__CUDACC_VER_MAJOR__ >= 9 || CUDA_VERSION >= 9000)
// Narrows mask to the lanes that branch the same way as this one.
__device__ inline bool warp_split(unsigned &mask, bool taken)
{
    const unsigned yes = __ballot_sync(mask, taken);
    mask = taken ? yes : mask & ~yes;
    return taken;
}
#else
#define warp_split(mask, ...) ((void)(mask), (__VA_ARGS__))
#endif
#endif

__global__ void early(const int *in)
{
    int v = in[threadIdx.x];
    equal(PARTNER(v), in[threadIdx.x ^ 1]);
    unsigned branch_mask = 0xffffffffu;
    if (warp_split(branch_mask, v & 1))
        met(present(branch_mask));
    unsigned loop_mask = 0xffffffffu;
    for (int i = 0; i < 4; i++) {
        if (warp_split(loop_mask, v++ % 5 == 0))
            break;
        met(present_in_ptx(loop_mask), i);
    }
    __syncthreads();
}

inline void run_early()
{
    const int *in = device_noise();
    early<<<1, 64>>>(in);
    check();
}
