// Enough of CUDA 12 for a host compiler to build the test kernels against cpu_warp.h. The legacy primitives
// are absent, as on a current GPU. programs.py turns launches and asm into cpu::launch and cpu::ptx.
#pragma once

#include <stddef.h>

extern "C" {
#include "cpu_warp.h"
}

#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDA_ARCH__ 750
#define CUDART_VERSION 12000

#define __host__
#define __device__
#define __global__
#define __constant__
#define __shared__ static
#define __forceinline__ inline
#define __launch_bounds__(...)

#define threadIdx cpu_thread_index
#define blockIdx cpu_block_index
#define blockDim cpu_block_size
#define gridDim cpu_grid_size
const int warpSize = 32;

struct uint1 {
    unsigned x;
};
inline uint1 make_uint1(unsigned x) { return {x}; }

typedef CpuIndex uint3;

struct dim3 : CpuIndex {
    dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : CpuIndex{x, y, z} {}
};

namespace cpu {

template <class Kernel> void launch(Kernel kernel, dim3 grid, dim3 block)
{
    cpu_launch(grid, block, [](void *closure) { (*static_cast<Kernel *>(closure))(); }, &kernel);
}

struct Operand {
    uint32_t value;
    void *output;
};
template <class T> Operand input(T value)
{
    static_assert(sizeof value == 4, "the constraints r and f take 32 bits");
    return {__builtin_bit_cast(uint32_t, value), nullptr};
}
template <class T> Operand output(T &variable)
{
    return {input(variable).value, &variable};
}
template <class... Operands> void ptx(int line, const char *text, Operands... given)
{
    const Operand operands[] = {given...};
    uint32_t values[] = {given.value...};
    cpu_ptx(text, values, sizeof...(given), line);
    for (size_t i = 0; i < sizeof...(given); i++)
        if (operands[i].output)
            __builtin_memcpy(operands[i].output, &values[i], 4);
}

template <class T> T shuffle(CpuSite site, CpuShuffle mode, unsigned mask, T value, unsigned source, int width)
{
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    bits = cpu_shuffle(site, mode, mask, bits, source, (32 - width) << 8 | (mode == CPU_SHUFFLE_UP ? 0 : 31)).value;
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

} // namespace cpu

#define CPU_LINE int line = __builtin_LINE()
#define CPU_SHUFFLE(T, name, mode, Source)                                                                   \
    inline T name(unsigned mask, T value, Source source, int width = 32, CPU_LINE)                           \
    {                                                                                                        \
        return cpu::shuffle({#name, line}, mode, mask, value, source, width);                                \
    }
#define CPU_SHUFFLES(T)                                                                                      \
    CPU_SHUFFLE(T, __shfl_sync, CPU_SHUFFLE_IDX, int)                                                        \
    CPU_SHUFFLE(T, __shfl_up_sync, CPU_SHUFFLE_UP, unsigned)                                                 \
    CPU_SHUFFLE(T, __shfl_down_sync, CPU_SHUFFLE_DOWN, unsigned)                                             \
    CPU_SHUFFLE(T, __shfl_xor_sync, CPU_SHUFFLE_BFLY, int)
CPU_SHUFFLES(int)
CPU_SHUFFLES(unsigned)
CPU_SHUFFLES(long)
CPU_SHUFFLES(unsigned long)
CPU_SHUFFLES(long long)
CPU_SHUFFLES(unsigned long long)
CPU_SHUFFLES(float)
CPU_SHUFFLES(double)

inline unsigned __ballot_sync(unsigned mask, int yes, CPU_LINE)
{
    return cpu_vote({"__ballot_sync", line}, mask, yes).yes;
}
inline int __any_sync(unsigned mask, int yes, CPU_LINE)
{
    return cpu_vote({"__any_sync", line}, mask, yes).yes != 0;
}
inline int __all_sync(unsigned mask, int yes, CPU_LINE)
{
    return cpu_vote({"__all_sync", line}, mask, !yes).yes == 0;
}
inline void __syncwarp(unsigned mask = 0xffffffff, CPU_LINE)
{
    cpu_vote({"__syncwarp", line}, mask, true);
}
inline void __syncthreads(CPU_LINE)
{
    cpu_barrier(line);
}
// A thread runs alone, which the hardware allows too.
inline unsigned __activemask()
{
    return 1u << cpu_lane();
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }
template <class T, class U> T atomicAdd(T *address, U amount)
{
    return (*address += amount) - amount;
}

enum cudaError_t { cudaSuccess };
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
inline const char *cudaGetErrorString(cudaError_t) { return "no error"; }
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
template <class T> cudaError_t cudaMalloc(T **address, size_t size)
{
    *address = static_cast<T *>(__builtin_malloc(size));
    return cudaSuccess;
}
inline cudaError_t cudaMemcpy(void *to, const void *from, size_t size, cudaMemcpyKind = {})
{
    __builtin_memcpy(to, from, size);
    return cudaSuccess;
}
template <class T> cudaError_t cudaMemcpyToSymbol(T &symbol, const void *from, size_t size)
{
    return cudaMemcpy(&symbol, from, size);
}
template <class T> cudaError_t cudaMemcpyFromSymbol(void *to, const T &symbol, size_t size)
{
    return cudaMemcpy(to, &symbol, size);
}
