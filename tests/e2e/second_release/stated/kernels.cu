__global__ void by_value(int *cells, int shift, int count)
{
    if (threadIdx.x >> shift < count)
        cells[threadIdx.x] = __ballot(cells[threadIdx.x]);
    __syncthreads();
}

__global__ void by_comment(int *cells)
{
    if (cells[threadIdx.x]) // shflsync: uniform
        cells[threadIdx.x] = __ballot(1);
    __syncthreads();
}
