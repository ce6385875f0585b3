// Times each migrated kernel against its hand-written twin, in turns, after checking that the two agree.
// With RESULTS_ONLY it only checks, on an input small enough for the CPU.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "by_hand.cuh"
#include "legacy.cuh"

struct Buffers {
    int count, *in, *out;
};

static const char *const names[] = {"warp reduction", "block scan", "ragged loop"};

// Even numbers are the migrated kernels, odd ones their twins.
static void launch(int kernel, const Buffers &b)
{
    const int blocks = b.count / 256;
    if (kernel == 0)
        legacy::warp_reduction<<<blocks, 256>>>(b.in, b.out);
    if (kernel == 1)
        by_hand::warp_reduction<<<blocks, 256>>>(b.in, b.out);
    if (kernel == 2)
        legacy::block_scan<<<blocks, 256>>>(b.in, b.out);
    if (kernel == 3)
        by_hand::block_scan<<<blocks, 256>>>(b.in, b.out);
    if (kernel == 4)
        legacy::ragged_loop<<<blocks, 256>>>(b.in, b.out);
    if (kernel == 5)
        by_hand::ragged_loop<<<blocks, 256>>>(b.in, b.out);
}

static bool twins_agree(int pair, const Buffers &b)
{
    const size_t size = b.count * sizeof(int);
    int *results[2];
    for (int twin = 0; twin < 2; twin++) {
        results[twin] = (int *)calloc(size, 1);
        cudaMemcpy(b.out, results[twin], size, cudaMemcpyHostToDevice);
        launch(2 * pair + twin, b);
        cudaMemcpy(results[twin], b.out, size, cudaMemcpyDeviceToHost);
    }
    const bool agree = cudaGetLastError() == cudaSuccess && memcmp(results[0], results[1], size) == 0;
    free(results[0]);
    free(results[1]);
    return agree;
}

#ifdef RESULTS_ONLY
static const int counts[] = {512};
static void time_twins(int, const Buffers &) {}
#else
// One input fits in the L2 cache of a large GPU, and one does not.
static const int counts[] = {1 << 22, 1 << 26};

static int ascending(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static void time_twins(int pair, const Buffers &b)
{
    enum { ROUNDS = 51, LAUNCHES = 20 };
    float times[2][ROUNDS];
    cudaEvent_t start, stop;
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    for (int turn = 0; turn < 2 * ROUNDS; turn++) {
        cudaEventRecord(start);
        for (int i = 0; i < LAUNCHES; i++)
            launch(2 * pair + turn % 2, b);
        cudaEventRecord(stop);
        cudaEventSynchronize(stop);
        cudaEventElapsedTime(&times[turn % 2][turn / 2], start, stop);
    }
    qsort(times[0], ROUNDS, sizeof(float), ascending);
    qsort(times[1], ROUNDS, sizeof(float), ascending);
    const double migrated = times[0][ROUNDS / 2] * 1000 / LAUNCHES, twin = times[1][ROUNDS / 2] * 1000 / LAUNCHES;
    printf("%-15s %9d ints: migrated %7.1f us, by hand %7.1f us, %+.1f%%\n", names[pair], b.count, migrated, twin,
           100 * (migrated / twin - 1));
}
#endif

int main()
{
    for (int count : counts) {
        Buffers b = {count};
        int *numbers = (int *)malloc(count * sizeof(int));
        for (int i = 0; i < count; i++)
            numbers[i] = rand() % 65536;
        cudaMalloc(&b.in, count * sizeof(int));
        cudaMalloc(&b.out, count * sizeof(int));
        cudaMemcpy(b.in, numbers, count * sizeof(int), cudaMemcpyHostToDevice);
        free(numbers);
        for (int pair = 0; pair < 3; pair++) {
            if (!twins_agree(pair, b)) {
                printf("%s: the two versions disagree\n", names[pair]);
                return 1;
            }
            time_twins(pair, b);
        }
    }
}
