// The kernels of legacy.cuh with masks written by hand: constants wherever the lanes are known.
#pragma once

namespace by_hand {

__global__ void warp_reduction(const int *in, int *out)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    int sum = in[i];
    for (int offset = 16; offset > 0; offset /= 2)
        sum += __shfl_down_sync(0xffffffff, sum, offset);
    if (threadIdx.x % 32 == 0)
        out[i / 32] = sum;
}

template <int WIDTH> __device__ int warp_scan(int value, unsigned mask)
{
    for (int offset = 1; offset < WIDTH; offset *= 2) {
        const int below = __shfl_up_sync(mask, value, offset, WIDTH);
        if (threadIdx.x % WIDTH >= offset)
            value += below;
    }
    return value;
}

__global__ void block_scan(const int *in, int *out)
{
    __shared__ int totals[8];
    const int tid = threadIdx.x, i = blockIdx.x * blockDim.x + tid;
    const int sum = warp_scan<32>(in[i], 0xffffffff);
    if (tid % 32 == 31)
        totals[tid / 32] = sum;
    __syncthreads();
    if (tid < 8)
        totals[tid] = warp_scan<8>(totals[tid], 0xff);
    __syncthreads();
    out[i] = sum + (tid >= 32 ? totals[tid / 32 - 1] : 0);
}

__global__ void ragged_loop(const int *in, int *out)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x, bits = in[i];
    int agreeing = 0;
    unsigned mask = 0xffffffff;
    for (int trip = 0; mask = __ballot_sync(mask, trip < bits % 16), trip < bits % 16; trip++)
        agreeing += __popc(__ballot_sync(mask, bits >> trip & 1));
    out[i] = agreeing;
}

} // namespace by_hand
