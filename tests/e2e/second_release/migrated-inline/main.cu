#include "check.cuh"

#ifndef WARP_LOOP_DEFINED
#define WARP_LOOP_DEFINED
#if defined(_NVHPC_CUDA) || (defined(__CUDA_ARCH__) && (__CUDACC_VER_MAJOR__ >= 9 || CUDA_VERSION >= 9000))
// Narrows mask to the lanes that make another trip of a loop.
__device__ inline bool warp_loop(unsigned &mask, bool taken)
{
    mask = __ballot_sync(mask, taken);
    return taken;
}
#else
#define warp_loop(mask, ...) ((void)(mask), (__VA_ARGS__))
#endif
#endif

#ifndef WARP_BARRIER
#if defined(_NVHPC_CUDA) || (defined(__CUDA_ARCH__) && (__CUDACC_VER_MAJOR__ >= 9 || CUDA_VERSION >= 9000))
#define WARP_BARRIER(mask) __syncwarp(mask)
#else
#define WARP_BARRIER(mask) ((void)(mask))
#endif
#endif

#if __CUDACC_VER_MAJOR__ >= 9 || CUDA_VERSION >= 9000
__device__ unsigned voters(int, uint1 mask = make_uint1(__activemask())) { return __ballot_sync(mask.x, 1); }
#else
__device__ unsigned voters(int, uint1 mask = make_uint1(__ballot(1))) { return __ballot(1); }
#endif
__device__ unsigned voters(int, unsigned fixed) { return fixed; }

__global__ void kernel(const int *in)
{
    __shared__ volatile int cells[64];
    const int t = threadIdx.x;
    cells[t] = t;
    WARP_BARRIER(0xffffffffu);
    equal(cells[t ^ 1], t ^ 1);
    unsigned loop_mask = 0xffffffffu;
    for (int i = 0; warp_loop(loop_mask, i < in[t] % 4); i++)
        met(voters(i, make_uint1(loop_mask)), i);
    if (t % 2 == 0)
#if __CUDACC_VER_MAJOR__ >= 9 || CUDA_VERSION >= 9000
        met(__ballot_sync(0x55555555u, 1));
#else
        met(__ballot(1));
#endif
    __syncthreads();
}

int main()
{
    kernel<<<1, 64>>>(device_noise());
    check();
}
