#pragma once

#include "guard.cuh"

#define PARTNER(value) __shfl_xor_sync(0xffffffffu, value, 1)

__device__ inline unsigned present(unsigned mask = 0xffffffffu)
{
    return __ballot_sync(mask, 1);
}

__device__ inline unsigned present_in_ptx(unsigned mask = 0xffffffffu)
{
    unsigned lanes;
#if __CUDACC_VER_MAJOR__ >= 9 || CUDA_VERSION >= 9000
    asm volatile("{ .reg .pred p; setp.eq.u32 p, 0, 0; vote.sync.ballot.b32 %0, p, %1; }" : "=r"(lanes) : "r"(mask));
#else
    asm volatile("{ .reg .pred p; setp.eq.u32 p, 0, 0; vote.ballot.b32 %0, p; }" : "=r"(lanes));
#endif
    return lanes;
}
