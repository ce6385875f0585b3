#pragma once
#include "check.cuh"
#include "lanes.cuh"

__global__ void early(const int *in)
{
    int v = in[threadIdx.x];
    equal(PARTNER(v), in[threadIdx.x ^ 1]);
    if (v & 1)
        met(present());
    for (int i = 0; i < 4; i++) {
        if (v++ % 5 == 0)
            break;
        met(present_in_ptx(), i);
    }
    __syncthreads();
}

inline void run_early()
{
    const int *in = device_noise();
    early<<<1, 64>>>(in);
    check();
}
