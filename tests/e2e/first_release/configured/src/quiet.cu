// shflsync: ignore-file[legacy-vote]
__global__ void quiet(int *cells)
{
    cells[0] = __ballot(cells[0]);
    cells[1] = __shfl(cells[1], 0);
}
