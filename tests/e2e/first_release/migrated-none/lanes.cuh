#pragma once

#define PARTNER(value) __shfl_xor_sync(0xffffffffu, value, 1)

__device__ inline unsigned present(unsigned mask = 0xffffffffu)
{
    return __ballot_sync(mask, 1);
}

__device__ inline unsigned present_in_ptx(unsigned mask = 0xffffffffu)
{
    unsigned lanes;
    asm volatile("{ .reg .pred p; setp.eq.u32 p, 0, 0; vote.sync.ballot.b32 %0, p, %1; }" : "=r"(lanes) : "r"(mask));
    return lanes;
}
