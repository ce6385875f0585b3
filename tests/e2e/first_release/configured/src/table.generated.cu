__global__ void table(int *cells) { *cells = __shfl(*cells, 0); }
