// Twenty kernels whose lanes share memory; the names say which of them race within a warp. `races N` launches
// the Nth, for compute-sanitizer's racecheck. None can hang.
#include <cstdio>
#include <cstdlib>

#define KERNEL(name) __global__ void name(const int *in, int *out)
#define START                                                                                                \
    __shared__ volatile int s[128];                                                                          \
    const int t = threadIdx.x;                                                                               \
    s[t] = in[t] + t;                                                                                        \
    s[t + 64] = t
#define READY                                                                                                \
    START;                                                                                                   \
    __syncthreads()

KERNEL(racy_neighbour) { START; out[t] = s[t ^ 1]; }
KERNEL(clean_neighbour) { START; __syncwarp(); out[t] = s[t ^ 1]; }

KERNEL(racy_reduction)
{
    READY;
    if (t < 32)
        for (int step = 16; step > 0; step /= 2)
            s[t] += s[t + step];
    out[t] = s[t];
}
KERNEL(clean_reduction)
{
    READY;
    if (t < 16)
        for (int step = 8; step > 0; step /= 2) {
            const int sum = s[t] + s[t + step];
            __syncwarp(0xffff);
            s[t] = sum;
            __syncwarp(0xffff);
        }
    out[t] = s[t];
}

KERNEL(racy_overwrite) { READY; out[t] = s[t & 32]; s[t] = -t - 1; }
KERNEL(clean_overwrite) { READY; out[t] = s[t & 32]; __syncwarp(); s[t] = -t - 1; }

KERNEL(racy_one_cell) { READY; s[t / 32] = t; __syncthreads(); out[t] = s[t / 32]; }
KERNEL(clean_one_writer) { READY; if (t % 32 == 0) s[t / 32] = t; __syncthreads(); out[t] = s[t / 32]; }

KERNEL(racy_halves) { START; __syncwarp(t & 16 ? 0xffff0000 : 0xffff); out[t] = s[t ^ 16]; }
KERNEL(clean_halves) { START; __syncwarp(t & 16 ? 0xffff0000 : 0xffff); out[t] = s[t ^ 8]; }

KERNEL(racy_shuffle_is_no_barrier) { START; out[t] = __shfl_xor_sync(~0u, t, 1); out[t] += s[t ^ 1]; }
KERNEL(clean_own_cell) { START; out[t] = __shfl_xor_sync(~0u, s[t], 1); }

KERNEL(racy_counter_reset)
{
    __shared__ int counts[2];
    if (threadIdx.x % 32 == 0)
        counts[threadIdx.x / 32] = 0;
    atomicAdd(&counts[threadIdx.x / 32], threadIdx.x + 1);
    __syncthreads();
    out[threadIdx.x] = counts[0];
}
KERNEL(clean_counter)
{
    __shared__ int counts[2];
    if (threadIdx.x % 32 == 0)
        counts[threadIdx.x / 32] = 0;
    __syncwarp();
    atomicAdd(&counts[threadIdx.x / 32], threadIdx.x + 1);
    __syncthreads();
    out[threadIdx.x] = counts[0];
}

KERNEL(racy_bytes_as_word)
{
    __shared__ volatile int words[16];
    ((volatile char *)words)[threadIdx.x] = threadIdx.x;
    out[threadIdx.x] = words[threadIdx.x / 4];
}
KERNEL(clean_bytes)
{
    __shared__ volatile char bytes[64];
    bytes[threadIdx.x] = threadIdx.x;
    out[threadIdx.x] = bytes[threadIdx.x];
}

KERNEL(racy_next_round)
{
    READY;
    for (int round = 1; round < 4; round++) {
        s[t] = round * t + round;
        __syncwarp();
        out[t] += s[t ^ round];
    }
}
KERNEL(clean_two_buffers)
{
    READY;
    for (int round = 1; round < 4; round++) {
        s[round % 2 * 64 + t] = round * t + round;
        __syncwarp();
        out[t] += s[round % 2 * 64 + (t ^ round)];
    }
}

__device__ __noinline__ int peek(volatile int *cells, int at) { return cells[at]; }
KERNEL(racy_through_call) { START; out[t] = peek(s, t ^ 3); }
KERNEL(clean_through_call) { READY; out[t] = peek(s, 63 - t); }

#define BOTH(racy, clean) {#racy, racy}, {#clean, clean}

int main(int, char **arguments)
{
    static const struct {
        const char *name;
        void (*kernel)(const int *, int *);
    } kernels[] = {
        BOTH(racy_neighbour, clean_neighbour),
        BOTH(racy_reduction, clean_reduction),
        BOTH(racy_overwrite, clean_overwrite),
        BOTH(racy_one_cell, clean_one_writer),
        BOTH(racy_halves, clean_halves),
        BOTH(racy_shuffle_is_no_barrier, clean_own_cell),
        BOTH(racy_counter_reset, clean_counter),
        BOTH(racy_bytes_as_word, clean_bytes),
        BOTH(racy_next_round, clean_two_buffers),
        BOTH(racy_through_call, clean_through_call),
    };
    int *cells;
    cudaMalloc(&cells, 128 * sizeof(int));
    cudaMemset(cells, 1, 128 * sizeof(int));
    const int number = atoi(arguments[1]);
    puts(kernels[number].name);
    kernels[number].kernel<<<1, 64>>>(cells, cells + 64);
    return cudaDeviceSynchronize() != cudaSuccess;
}
