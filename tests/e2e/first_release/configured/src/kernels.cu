#include <library.cuh>

__global__ void rows(int *cells)
{
    if (threadIdx.y == 0)
        cells[threadIdx.x] = __shfl(cells[threadIdx.x], 0);
    __syncthreads();
}

__global__ void defined_outside(int *cells)
{
    if (threadIdx.x < ROW)
        cells[0] = __ballot(cells[threadIdx.x]);
    if (threadIdx.x < LEADERS)
        cells[1] = __ballot(cells[threadIdx.x]);
    __syncthreads();
}

__global__ void whole_warps(int *cells)
{
    if ((blockIdx.x * blockDim.x + threadIdx.x) / 32 == 3)
        cells[0] = __any(cells[threadIdx.x]);
    __syncthreads();
}

__global__ void unsynchronised(int *data)
{
    __shared__ int cells[64];
    cells[threadIdx.x] = data[threadIdx.x];
    data[threadIdx.x] = cells[threadIdx.x ^ 1];
}

__global__ void suppressed(int *cells)
{
    cells[0] = __shfl(cells[0], 0); // shflsync: ignore[legacy-shuffle]
    // shflsync: ignore[legacy-shuffle,legacy-vote]
    cells[1] = __ballot(cells[1]);
    cells[2] = __all(cells[2]); /* shflsync: ignore */
    cells[3] = __any(cells[3]); // shflsync: ignore[legacy-shuffle]
}

#if __CUDACC_VER_MAJOR__ < 9
__device__ int old_toolkits(int value) { return __shfl_up(value, 1); }
#endif

const char *source = "__global__ void k(int *c) { *c = __shfl(*c, 0); }";
