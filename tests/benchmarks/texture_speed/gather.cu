// The same gather through a texture reference, which `fix --port` ports, and through an object made by hand.
//
//     shflsync fix --port --arch=sm_90 COPY && nvcc -O2 -arch=sm_90 COPY/gather.cu && ./a.out
#include <algorithm>
#include <cstdio>
#include <vector>

enum { CELLS = 1 << 24, THREADS = 256, ROUNDS = 51, LAUNCHES = 20 };

texture<float> cells;

__device__ int place_of(unsigned i, unsigned stride) { return i * stride % CELLS; }

__global__ void by_reference(float *out, unsigned stride)
{
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = tex1Dfetch(cells, place_of(i, stride));
}

__global__ void by_object(float *out, unsigned stride, cudaTextureObject_t object)
{
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = tex1Dfetch<float>(object, place_of(i, stride));
}

template <class Launch> static float microseconds(Launch launch)
{
    cudaEvent_t start, end;
    cudaEventCreate(&start), cudaEventCreate(&end), cudaEventRecord(start);
    for (int i = 0; i < LAUNCHES; i++)
        launch();
    cudaEventRecord(end), cudaEventSynchronize(end);
    float milliseconds;
    cudaEventElapsedTime(&milliseconds, start, end);
    return milliseconds * 1000 / LAUNCHES;
}

int main()
{
    float *in, *out;
    cudaMalloc(&in, CELLS * sizeof *in), cudaMalloc(&out, CELLS * sizeof *out);
    cudaBindTexture(0, cells, in, CELLS * sizeof *in);
    cudaResourceDesc resource = {};
    resource.resType = cudaResourceTypeLinear;
    resource.res.linear = {in, cudaCreateChannelDesc<float>(), CELLS * sizeof *in};
    const cudaTextureDesc how = {};
    cudaTextureObject_t object;
    cudaCreateTextureObject(&object, &resource, &how, 0);
    for (unsigned stride : {1, 4099}) {
        std::vector<float> ported, by_hand;
        for (int round = 0; round < ROUNDS; round++) {
            ported.push_back(microseconds([&] { by_reference<<<CELLS / THREADS, THREADS>>>(out, stride); }));
            by_hand.push_back(microseconds([&] { by_object<<<CELLS / THREADS, THREADS>>>(out, stride, object); }));
        }
        std::sort(ported.begin(), ported.end()), std::sort(by_hand.begin(), by_hand.end());
        std::printf("stride %u: ported %.1f us, by hand %.1f us\n", stride, ported[ROUNDS / 2], by_hand[ROUNDS / 2]);
    }
    return cudaGetLastError() != cudaSuccess;
}
