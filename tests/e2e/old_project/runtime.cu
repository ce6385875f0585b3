#include "check.h"
#include <thrust/reduce.h>

__device__ double atomicAdd(double *sum, double more)
{
    unsigned long long *bits = (unsigned long long *)sum, before;
    do
        before = *bits;
    while (atomicCAS(bits, before, __double_as_longlong(__longlong_as_double(before) + more)) != before);
    return __longlong_as_double(before);
}

__constant__ float step;

__global__ void add_up(double *sum) { atomicAdd(sum, (double)__shfl(step * saturate(threadIdx.x), 1)); }

void use_runtime()
{
    double *sum;
    const float half = 0.5f;
    cudaMallocManaged(&sum, sizeof *sum);
    *sum = 0;
    CHECK(cudaMemcpyToSymbol("step", &half, sizeof half) == cudaSuccess);
    CHECK(cudaMemAdvise(sum, sizeof *sum, cudaMemAdviseSetAccessedBy, 0) == cudaSuccess);
    CHECK(cudaMemPrefetchAsync(sum, sizeof *sum, 0) == cudaSuccess);
    add_up<<<1, 64>>>(sum);
    CHECK(cudaMemPrefetchAsync(sum, sizeof *sum, cudaCpuDeviceId, 0) == cudaSuccess);
    cudaThreadSynchronize();
    CHECK(thrust::reduce(sum, sum + 1) == 32);

    cudaPointerAttributes attributes;
    cudaPointerGetAttributes(&attributes, sum);
    CHECK(attributes.isManaged && attributes.memoryType == cudaMemoryTypeDevice);
}
