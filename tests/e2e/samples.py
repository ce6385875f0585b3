"""Small CUDA trees that the tests of the command line share."""

# One site that the whole warp reaches, on line 3.
WHOLE_WARP = """\
__global__ void rotate(int *cells)
{
    cells[threadIdx.x] = __shfl(cells[threadIdx.x], threadIdx.x + 1);
}
"""

# A helper with a site on line 5, which only eight lanes call.
PARTIAL_WARP = {
    "include/lead.cuh": """\
#pragma once

__device__ inline int lead(int value)
{
    return __shfl(value, 0);
}
""",
    "src/spread.cu": """\
#include "../include/lead.cuh"

__global__ void spread(int *cells)
{
    if (threadIdx.x < 8)
        cells[threadIdx.x] = lead(cells[threadIdx.x]);
    __syncthreads();
}

void start(int *cells) { spread<<<1, 64>>>(cells); }
""",
}

# A site in a string, on line 1, which is always left to the user.
IN_A_STRING = 'const char *fragment = "*c = __shfl(*c, 0);";\n'
