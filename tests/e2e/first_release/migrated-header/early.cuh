#pragma once
#include "check.cuh"
#include "lanes.cuh"
#include "guard.cuh"

__global__ void early(const int *in)
{
    int v = in[threadIdx.x];
    equal(PARTNER(v), in[threadIdx.x ^ 1]);
    const unsigned branch_mask = __ballot_sync(0xffffffffu, v & 1);
    if (v & 1)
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
