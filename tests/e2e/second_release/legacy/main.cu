#include "check.cuh"

__device__ unsigned voters(int) { return __ballot(1); }
__device__ unsigned voters(int, unsigned fixed) { return fixed; }

__global__ void kernel(const int *in)
{
    __shared__ volatile int cells[64];
    const int t = threadIdx.x;
    cells[t] = t;
    equal(cells[t ^ 1], t ^ 1);
    for (int i = 0; i < in[t] % 4; i++)
        met(voters(i), i);
    if (t % 2 == 0)
        met(__ballot(1));
    __syncthreads();
}

int main()
{
    kernel<<<1, 64>>>(device_noise());
    check();
}
