// How a test kernel states its results, on the CPU and on a GPU alike. Threads log claims; after each
// launch the host calls check(), which ends the program with status 1 if one is false.
//
//   met(lanes, trip)        `lanes` is exactly the lanes of this warp that make the same claim: the
//                           same file and line, and the same `trip`, which tells a loop's rounds apart
//   equal(actual, wanted)
#ifndef CHECK_CUH
#define CHECK_CUH

#include <stdio.h>
#include <stdlib.h>

enum { MAX_THREADS = 512, MAX_CLAIMS = 128 };

struct Claim {
    int line;
    bool about_lanes;
    unsigned actual, wanted_or_trip;
    unsigned file; // a hash of its name
};

static __device__ Claim claims[MAX_THREADS][MAX_CLAIMS];
static __device__ unsigned claim_counts[MAX_THREADS];

// Each block starts a new warp, so index / 32 tells the warps of a launch apart.
static __device__ inline unsigned log_index()
{
    const unsigned threads = blockDim.x * blockDim.y * blockDim.z;
    const unsigned thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    return blockIdx.x * ((threads + 31) / 32 * 32) + thread;
}

static __device__ inline void log_claim(Claim claim)
{
    claims[log_index()][claim_counts[log_index()]++ % MAX_CLAIMS] = claim;
}

static __device__ inline void met(unsigned lanes, unsigned trip = 0, int line = __builtin_LINE(),
                                  const char *file = __builtin_FILE())
{
    Claim claim = {line, true, lanes, trip, 0};
    while (*file)
        claim.file = claim.file * 31 + *file++;
    log_claim(claim);
}

static __device__ inline void equal(unsigned actual, unsigned wanted, int line = __builtin_LINE())
{
    const Claim claim = {line, false, actual, wanted, 0};
    log_claim(claim);
}

// A number below 256 that looks random.
static __host__ __device__ inline int noise(unsigned seed)
{
    const unsigned mixed = (seed + 1) * 2654435761u;
    return (mixed ^ mixed >> 15) * 2246822519u >> 24;
}

// noise(0) to noise(1023), in global memory.
static inline int *device_noise()
{
    int numbers[1024], *copy;
    for (int i = 0; i < 1024; i++)
        numbers[i] = noise(i);
    cudaMalloc(&copy, sizeof numbers);
    cudaMemcpy(copy, numbers, sizeof numbers, cudaMemcpyHostToDevice);
    return copy;
}

static inline void require(bool holds, const char *complaint)
{
    if (!holds) {
        printf("%s\n", complaint);
        exit(1);
    }
}

static inline void check()
{
    static Claim log[MAX_THREADS][MAX_CLAIMS];
    static const unsigned zeros[MAX_THREADS] = {0};
    unsigned counts[MAX_THREADS], total = 0;
    cudaMemcpyFromSymbol(log, claims, sizeof log);
    cudaMemcpyFromSymbol(counts, claim_counts, sizeof counts);
    cudaMemcpyToSymbol(claim_counts, zeros, sizeof zeros);
    const cudaError_t status = cudaGetLastError();
    require(status == cudaSuccess, cudaGetErrorString(status));
    for (int thread = 0; thread < MAX_THREADS; thread++) {
        require(counts[thread] <= MAX_CLAIMS, "a thread made too many claims");
        total += counts[thread];
    }
    require(total > 0, "the launch made no claim");

    for (int thread = 0; thread < MAX_THREADS; thread++)
        for (const Claim *claim = log[thread]; claim < log[thread] + counts[thread]; claim++) {
            unsigned wanted = claim->about_lanes ? 0 : claim->wanted_or_trip;
            for (int peer = thread / 32 * 32; claim->about_lanes && peer / 32 == thread / 32; peer++)
                for (const Claim *other = log[peer]; other < log[peer] + counts[peer]; other++)
                    if (other->about_lanes && other->line == claim->line && other->file == claim->file &&
                        other->wanted_or_trip == claim->wanted_or_trip)
                        wanted |= 1u << peer % 32;
            if (claim->actual != wanted) {
                printf("line %d: thread %d got %08x, not %08x\n", claim->line, thread, claim->actual, wanted);
                exit(1);
            }
        }
}

#endif
