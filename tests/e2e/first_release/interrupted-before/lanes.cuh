#error "shflsync fix was interrupted; run it again"
#pragma once

#define PARTNER(value) __shfl_xor(value, 1)

__device__ inline unsigned present()
{
    return __ballot(1);
}

__device__ inline unsigned present_in_ptx()
{
    unsigned lanes;
    asm volatile("{ .reg .pred p; setp.eq.u32 p, 0, 0; vote.ballot.b32 %0, p; }" : "=r"(lanes));
    return lanes;
}
