// How a tree of cpp_generator.py states its results. It is check.cuh for programs of several units, with
// the work done in cpu_claims.c so that there is little to compile.
#ifndef CLAIMS_CUH
#define CLAIMS_CUH

extern "C" {
// `lanes` is exactly the lanes of this warp that make a claim at the same moment.
__device__ void met(unsigned lanes, unsigned moment, int line = __builtin_LINE());
__device__ void equal(unsigned actual, unsigned wanted, int line = __builtin_LINE());
// A moment within another: a call, a claim, or one round of a loop.
__device__ unsigned trip(unsigned moment, unsigned number);
const int *device_noise();
void check();
}

__device__ inline int noise(unsigned seed)
{
    return (seed + 1) * 2654435761u >> 24;
}

#endif
