#include "check.cuh"

// Toolkits before CUDA 9 have no _sync primitives.
#if defined(__CUDACC__) && !(__CUDACC_VER_MAJOR__ >= 9 || CUDA_VERSION >= 9000)
#define __ballot_sync(mask, ...) __ballot(__VA_ARGS__)
#define __activemask() __ballot(1)
#define __syncwarp(...) ((void)0)
#endif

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

__device__ unsigned voters(int, uint1 mask = make_uint1(__activemask())) { return __ballot_sync(mask.x, 1); }
__device__ unsigned voters(int, unsigned fixed) { return fixed; }

__global__ void kernel(const int *in)
{
    __shared__ volatile int cells[64];
    const int t = threadIdx.x;
    cells[t] = t;
    __syncwarp();
    equal(cells[t ^ 1], t ^ 1);
    unsigned loop_mask = 0xffffffffu;
    for (int i = 0; warp_loop(loop_mask, i < in[t] % 4); i++)
        met(voters(i, make_uint1(loop_mask)), i);
    if (t % 2 == 0)
        met(__ballot_sync(0x55555555u, 1));
    __syncthreads();
}

int main()
{
    kernel<<<1, 64>>>(device_noise());
    check();
}
