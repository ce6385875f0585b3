// Stands in for the CUDA toolkit's headers, so that parsing needs no toolkit. Only shapes matter: nothing here
// is compiled. A name that is missing gets a stub. Vectors and halves have their true layout; see slice.c for the rest.
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((device))
#define __grid_constant__
#define __forceinline__ inline
#define __forceinline inline
#define __align__(n) __attribute__((aligned(n)))
#define __builtin_align__(n) __attribute__((aligned(n)))
#define __device_builtin__
#define CUDARTAPI
#define NULL __null
#define SHFLSYNC_ANYWHERE __host__ __device__

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef unsigned int uint;
typedef unsigned short ushort;
typedef unsigned long ulong;
typedef long clock_t;
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long uint64_t;

// The type of whatever a stub stands for. The lowering treats it as unknown.
typedef __int128 shflsync_unknown;

#define SHFLSYNC_VECTORS(name, T) \
    struct name##1 { T x; }; struct __align__(2 * sizeof(T)) name##2 { T x, y; }; struct name##3 { T x, y, z; }; \
    struct __align__(sizeof(T) > 4 ? 16 : 4 * sizeof(T)) name##4 { T x, y, z, w; }; \
    SHFLSYNC_ANYWHERE name##1 make_##name##1(T); SHFLSYNC_ANYWHERE name##2 make_##name##2(T, T); \
    SHFLSYNC_ANYWHERE name##3 make_##name##3(T, T, T); SHFLSYNC_ANYWHERE name##4 make_##name##4(T, T, T, T);
SHFLSYNC_VECTORS(char, signed char) SHFLSYNC_VECTORS(uchar, unsigned char) SHFLSYNC_VECTORS(short, short)
SHFLSYNC_VECTORS(ushort, unsigned short) SHFLSYNC_VECTORS(int, int) SHFLSYNC_VECTORS(uint, unsigned)
SHFLSYNC_VECTORS(long, long) SHFLSYNC_VECTORS(ulong, unsigned long) SHFLSYNC_VECTORS(longlong, long long)
SHFLSYNC_VECTORS(ulonglong, unsigned long long) SHFLSYNC_VECTORS(float, float) SHFLSYNC_VECTORS(double, double)

struct dim3 {
    unsigned x, y, z;
    SHFLSYNC_ANYWHERE dim3(unsigned = 1, unsigned = 1, unsigned = 1);
    SHFLSYNC_ANYWHERE dim3(uint3);
};
struct __half {
    unsigned short x;
    __half() = default;
    SHFLSYNC_ANYWHERE __half(float);
    SHFLSYNC_ANYWHERE operator float() const;
};
struct __align__(4) __half2 { __half x, y; };
struct __half_raw { unsigned short x; };
typedef __half half;
typedef __half2 half2;

namespace nvcuda { namespace wmma {
struct matrix_a; struct matrix_b; struct accumulator; struct row_major; struct col_major;
enum layout_t { mem_row_major, mem_col_major };
template <class, int, int, int, class T, class = void> struct fragment { static const int num_elements; T x[16]; };
template <class F, class T> SHFLSYNC_ANYWHERE void fill_fragment(F &, T);
template <class F, class T, class... A> SHFLSYNC_ANYWHERE void load_matrix_sync(F &, const T *, unsigned, A...);
template <class F, class T> SHFLSYNC_ANYWHERE void store_matrix_sync(T *, const F &, unsigned, layout_t);
template <class F, class... A> SHFLSYNC_ANYWHERE void mma_sync(F &, A...);
} }

extern const __device__ uint3 threadIdx, blockIdx;
extern const __device__ dim3 blockDim, gridDim;
__device__ const int warpSize = 32;
struct shflsync_asserts {}; // its size has no value, as it is not known whether a build evaluates an assert

typedef enum cudaError {
    cudaSuccess, cudaErrorMemoryAllocation, cudaErrorInvalidValue, cudaErrorInvalidConfiguration,
    cudaErrorNotSupported, cudaErrorNotReady, cudaErrorUnknown
} cudaError_t;
enum cudaMemcpyKind {
    cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice, cudaMemcpyDefault
};
enum cudaFuncCache {
    cudaFuncCachePreferNone, cudaFuncCachePreferShared, cudaFuncCachePreferL1, cudaFuncCachePreferEqual
};
enum cudaSharedMemConfig {
    cudaSharedMemBankSizeDefault, cudaSharedMemBankSizeFourByte, cudaSharedMemBankSizeEightByte
};
enum cudaTextureReadMode { cudaReadModeElementType, cudaReadModeNormalizedFloat };
enum { cudaTextureType1D = 1, cudaTextureType2D, cudaTextureType3D };
enum { cudaEventDefault, cudaEventBlockingSync, cudaEventDisableTiming, cudaStreamNonBlocking };
typedef struct CUstream_st *cudaStream_t;
extern const cudaStream_t cudaStreamPerThread, cudaStreamLegacy;
typedef struct CUevent_st *cudaEvent_t;
typedef unsigned long long cudaTextureObject_t, cudaSurfaceObject_t;
struct cudaChannelFormatDesc { int x, y, z, w, f; };
struct textureReference { int normalized, filterMode, addressMode[3]; cudaChannelFormatDesc channelDesc; };
template <class T, int = 1, cudaTextureReadMode = cudaReadModeElementType> struct texture : textureReference {};
enum cudaResourceType { cudaResourceTypeArray, cudaResourceTypeLinear };
struct cudaResourceDesc {
    cudaResourceType resType;
    struct { struct { void *devPtr; cudaChannelFormatDesc desc; size_t sizeInBytes; } linear; } res;
};
struct cudaTextureDesc { int addressMode[3], filterMode, normalizedCoords; cudaTextureReadMode readMode; };
template <class T> SHFLSYNC_ANYWHERE cudaChannelFormatDesc cudaCreateChannelDesc();
enum cudaDeviceAttr {
    cudaDevAttrMultiProcessorCount, cudaDevAttrMaxGridDimX, cudaDevAttrComputeCapabilityMajor,
    cudaDevAttrComputeCapabilityMinor, cudaDevAttrMaxThreadsPerBlock, cudaDevAttrMaxSharedMemoryPerBlock
};
struct cudaDeviceProp {
    char name[256];
    size_t totalGlobalMem, sharedMemPerBlock, totalConstMem, textureAlignment, sharedMemPerMultiprocessor;
    int major, minor, warpSize, multiProcessorCount, maxThreadsPerBlock, maxThreadsPerMultiProcessor, regsPerBlock;
    int maxThreadsDim[3], maxGridSize[3], clockRate, memoryClockRate, memoryBusWidth, ECCEnabled, l2CacheSize;
};
struct cudaFuncAttributes {
    size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
    int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion;
};
extern "C" SHFLSYNC_ANYWHERE int cudaConfigureCall(dim3, dim3, size_t = 0, cudaStream_t = 0);
extern "C" SHFLSYNC_ANYWHERE int __cudaPushCallConfiguration(dim3, dim3, size_t = 0, cudaStream_t = 0);

#define SHFLSYNC_SHUFFLE(name, T, Lane) \
    SHFLSYNC_ANYWHERE T name(T, Lane, int = 32); SHFLSYNC_ANYWHERE T name##_sync(unsigned, T, Lane, int = 32);
#define SHFLSYNC_SHUFFLES(T) \
    SHFLSYNC_SHUFFLE(__shfl, T, int) SHFLSYNC_SHUFFLE(__shfl_xor, T, int) \
    SHFLSYNC_SHUFFLE(__shfl_up, T, unsigned) SHFLSYNC_SHUFFLE(__shfl_down, T, unsigned)
SHFLSYNC_SHUFFLES(int) SHFLSYNC_SHUFFLES(unsigned) SHFLSYNC_SHUFFLES(long) SHFLSYNC_SHUFFLES(unsigned long)
SHFLSYNC_SHUFFLES(long long) SHFLSYNC_SHUFFLES(unsigned long long) SHFLSYNC_SHUFFLES(float)
SHFLSYNC_SHUFFLES(double) SHFLSYNC_SHUFFLES(__half) SHFLSYNC_SHUFFLES(__half2) SHFLSYNC_SHUFFLES(shflsync_unknown)
SHFLSYNC_ANYWHERE unsigned __ballot(int), __ballot_sync(unsigned, int), ballot(bool), __activemask();
SHFLSYNC_ANYWHERE int __any(int), __all(int), __any_sync(unsigned, int), __all_sync(unsigned, int);
SHFLSYNC_ANYWHERE bool any(bool), all(bool);
SHFLSYNC_ANYWHERE void __syncwarp(unsigned = 0xffffffff);
// clang's own __syncthreads is for device functions only, and an unknown macro may hide the `__device__`.
#define __syncthreads shflsync_syncthreads
SHFLSYNC_ANYWHERE void __syncthreads();

// Templates lose to a project's or the C library's function of the same name, and so never clash with one.
#define SHFLSYNC_GIVES(T, name) template <class... A> SHFLSYNC_ANYWHERE T name(A...);
#define SHFLSYNC_GIVE(T, a, b, c, d) SHFLSYNC_GIVES(T, a) SHFLSYNC_GIVES(T, b) SHFLSYNC_GIVES(T, c) SHFLSYNC_GIVES(T, d)
#define SHFLSYNC_MATHS(name) \
    template <class T, class... A> SHFLSYNC_ANYWHERE decltype(T() + 0) name(T, A...); SHFLSYNC_GIVES(float, name##f)
#define SHFLSYNC_MATHS4(a, b, c, d) SHFLSYNC_MATHS(a) SHFLSYNC_MATHS(b) SHFLSYNC_MATHS(c) SHFLSYNC_MATHS(d)
#define SHFLSYNC_ATOMIC(name) template <class T, class... A> SHFLSYNC_ANYWHERE T name(T *, A...);
SHFLSYNC_MATHS4(sqrt, rsqrt, cbrt, pow) SHFLSYNC_MATHS4(exp, exp2, exp10, expm1) SHFLSYNC_MATHS4(log, log2, log10, log1p)
SHFLSYNC_MATHS4(sin, cos, tan, tanh) SHFLSYNC_MATHS4(asin, acos, atan, atan2) SHFLSYNC_MATHS4(floor, ceil, round, trunc)
SHFLSYNC_MATHS4(fabs, fmin, fmax, fmod) SHFLSYNC_MATHS4(fma, rint, erf, copysign) SHFLSYNC_MATHS4(abs, hypot, sinh, cosh)
template <class A, class B> SHFLSYNC_ANYWHERE decltype(A() % 1 + B() % 1) min(A, B);
template <class A, class B> SHFLSYNC_ANYWHERE decltype(A() % 1 + B() % 1) max(A, B);
template <class... None> SHFLSYNC_ANYWHERE float min(float, float, None...);
template <class... None> SHFLSYNC_ANYWHERE float max(float, float, None...);
template <class... None> SHFLSYNC_ANYWHERE double min(double, double, None...);
template <class... None> SHFLSYNC_ANYWHERE double max(double, double, None...);
#define SHFLSYNC_LOAD(name) template <class T, class... None> SHFLSYNC_ANYWHERE T name(const T *, None...);
SHFLSYNC_LOAD(__ldg) SHFLSYNC_LOAD(__ldca) SHFLSYNC_LOAD(__ldcg) SHFLSYNC_LOAD(__ldcs) SHFLSYNC_LOAD(__ldcv) SHFLSYNC_LOAD(__ldlu)
template <class T, int N, cudaTextureReadMode M, class... A> SHFLSYNC_ANYWHERE T tex1Dfetch(texture<T, N, M>, A...);
template <class T, int N, cudaTextureReadMode M, class... A> SHFLSYNC_ANYWHERE T tex2D(texture<T, N, M>, A...);
template <class T, class... A> SHFLSYNC_ANYWHERE T tex1Dfetch(cudaTextureObject_t, A...);
template <class T, class... A> SHFLSYNC_ANYWHERE T tex2D(cudaTextureObject_t, A...);
SHFLSYNC_ATOMIC(atomicAdd) SHFLSYNC_ATOMIC(atomicSub) SHFLSYNC_ATOMIC(atomicExch) SHFLSYNC_ATOMIC(atomicMin)
SHFLSYNC_ATOMIC(atomicMax) SHFLSYNC_ATOMIC(atomicInc) SHFLSYNC_ATOMIC(atomicDec) SHFLSYNC_ATOMIC(atomicCAS)
SHFLSYNC_ATOMIC(atomicAnd) SHFLSYNC_ATOMIC(atomicOr) SHFLSYNC_ATOMIC(atomicXor)
SHFLSYNC_GIVE(int, __popc, __popcll, __ffs, __ffsll) SHFLSYNC_GIVE(int, __clz, __clzll, __mul24, __mulhi)
SHFLSYNC_GIVE(int, __syncthreads_and, __syncthreads_or, __syncthreads_count, __uni_sync)
SHFLSYNC_GIVE(int, __float_as_int, __double2hiint, __double2loint, printf)
SHFLSYNC_GIVE(int, __float2int_rn, __float2int_rz, __float2int_rd, __float2int_ru)
SHFLSYNC_GIVE(unsigned, __brev, __byte_perm, __umul24, __umulhi) SHFLSYNC_GIVE(unsigned, umin, umax, __fns, __float_as_uint)
SHFLSYNC_GIVE(unsigned, __match_any_sync, __match_all_sync, __funnelshift_l, __funnelshift_r)
SHFLSYNC_GIVE(unsigned, __reduce_add_sync, __reduce_min_sync, __reduce_max_sync, __reduce_or_sync)
SHFLSYNC_GIVE(long long, __double_as_longlong, __mul64hi, clock64, clock)
SHFLSYNC_GIVE(float, __int_as_float, __uint_as_float, __half2float, __fdividef)
SHFLSYNC_GIVE(float, __fmul_rn, __fadd_rn, __fmaf_rn, __saturatef) SHFLSYNC_GIVE(float, __expf, __logf, __powf, __log2f)
SHFLSYNC_GIVES(double, __hiloint2double) SHFLSYNC_GIVES(double, __longlong_as_double) SHFLSYNC_GIVES(__half, __float2half)
SHFLSYNC_GIVE(__half2, __hadd2, __hsub2, __hmul2, __float2half2_rn) SHFLSYNC_GIVE(__half, __hadd, __hsub, __hmul, __hneg)
SHFLSYNC_GIVE(__half2, __float22half2_rn, __half2half2, __halves2half2, __hneg2) SHFLSYNC_GIVES(float2, __half22float2)
SHFLSYNC_GIVES(unsigned long long, __umul64hi) SHFLSYNC_GIVES(const char *, cudaGetErrorString)
SHFLSYNC_GIVES(bool, isnan) SHFLSYNC_GIVES(bool, isinf) SHFLSYNC_GIVES(bool, isfinite)
SHFLSYNC_GIVE(void, __threadfence, __threadfence_block, __threadfence_system, __barrier_sync)
SHFLSYNC_GIVES(unsigned long, __cvta_generic_to_shared)
SHFLSYNC_GIVES(void *, memcpy) SHFLSYNC_GIVES(void *, memset) SHFLSYNC_GIVES(void, __trap)
SHFLSYNC_GIVE(cudaError_t, cudaDeviceGetAttribute, cudaCreateTextureObject, cudaDestroyTextureObject, cudaMemcpy2D)
SHFLSYNC_GIVE(cudaError_t, cudaDeviceSetSharedMemConfig, cudaDeviceGetSharedMemConfig, cudaDeviceSetCacheConfig, cudaDeviceReset)
SHFLSYNC_GIVE(cudaError_t, cudaEventQuery, cudaStreamQuery, cudaHostAlloc, cudaMallocPitch)
SHFLSYNC_GIVE(cudaError_t, cudaMalloc, cudaFree, cudaMemcpy, cudaMemcpyAsync)
SHFLSYNC_GIVE(cudaError_t, cudaMallocHost, cudaFreeHost, cudaMemset, cudaMemsetAsync)
SHFLSYNC_GIVE(cudaError_t, cudaGetLastError, cudaPeekAtLastError, cudaDeviceSynchronize, cudaThreadSynchronize)
SHFLSYNC_GIVE(cudaError_t, cudaGetDevice, cudaSetDevice, cudaGetDeviceCount, cudaGetDeviceProperties)
SHFLSYNC_GIVE(cudaError_t, cudaStreamCreate, cudaStreamDestroy, cudaStreamSynchronize, cudaStreamWaitEvent)
SHFLSYNC_GIVE(cudaError_t, cudaEventCreate, cudaEventDestroy, cudaEventRecord, cudaEventSynchronize)
SHFLSYNC_GIVE(cudaError_t, cudaEventElapsedTime, cudaEventCreateWithFlags, cudaMemGetInfo, cudaMallocManaged)
SHFLSYNC_GIVE(cudaError_t, cudaMemcpyToSymbol, cudaMemcpyFromSymbol, cudaBindTexture, cudaUnbindTexture)
SHFLSYNC_GIVE(cudaError_t, cudaFuncSetCacheConfig, cudaFuncGetAttributes, cudaFuncSetAttribute,
              cudaOccupancyMaxActiveBlocksPerMultiprocessor)
