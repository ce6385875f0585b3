// Right kernels whose threads are ordered by other means than __syncwarp and __syncthreads.
__global__ void released(int *cells)
{
    __shared__ int message, sent;
    sent = 0;
    __syncthreads();
    if (threadIdx.x == 5) {
        message = cells[0];
        asm volatile("st.release.cta.b32 [%0], 1;" ::"l"(&sent) : "memory");
    }
    for (int seen = 0; !seen;)
        asm volatile("ld.acquire.cta.b32 %0, [%1];" : "=r"(seen) : "l"(&sent) : "memory");
    cells[threadIdx.x + 1] = message;
}

__global__ void multiplied(double *cells)
{
    __shared__ double operands[64];
    operands[threadIdx.x] = operands[threadIdx.x + 32] = cells[threadIdx.x];
    __syncwarp();
    const double a = operands[31 - threadIdx.x], b = operands[63 - threadIdx.x];
    double low = 0, high = 0;
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(low), "+d"(high)
                 : "d"(a), "d"(b));
    operands[threadIdx.x] = low + high;
    __syncwarp();
    cells[threadIdx.x] = operands[threadIdx.x ^ 1];
}

__global__ void arrives_early(int *cells)
{
    asm volatile("barrier.cluster.arrive.aligned;");
    if (threadIdx.x < 32) {
        asm volatile("barrier.cluster.wait.aligned;");
        asm volatile("bar.arrive 2, 64;");
    } else {
        asm volatile("bar.sync 2, 64;");
        asm volatile("barrier.cluster.wait.aligned;");
    }
    cells[threadIdx.x] = __shfl_sync(0xffffffffu, cells[threadIdx.x], 0);
}

void start(int *cells, double *numbers)
{
    released<<<1, 32>>>(cells);
    multiplied<<<1, 32>>>(numbers);
    arrives_early<<<1, 64>>>(cells);
}
