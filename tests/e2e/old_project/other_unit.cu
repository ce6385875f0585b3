#include "shared.cuh"

static __managed__ float seen;
static __global__ void read_first() { seen = tex1Dfetch(per_unit, 0); }

float read_in_other_unit(const float *cells)
{
    cudaBindTexture(0, per_unit, cells);
    read_first<<<1, 1>>>();
    cudaThreadSynchronize();
    return seen;
}
