#pragma once

// Toolkits before CUDA 9 have no _sync primitives.
#if defined(__CUDACC__) && !(__CUDACC_VER_MAJOR__ >= 9 || CUDA_VERSION >= 9000)
#ifndef __shfl_xor_sync
#define __shfl_xor_sync(mask, ...) __shfl_xor(__VA_ARGS__)
#endif
#ifndef __ballot_sync
#define __ballot_sync(mask, ...) __ballot(__VA_ARGS__)
#endif
#endif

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
