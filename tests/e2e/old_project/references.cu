#include "check.h"
#include "shared.cuh"

typedef texture<float, 2, cudaReadModeElementType> Image;
Image image;
texture<uchar4, 2, cudaReadModeNormalizedFloat> colours;
texture<float, cudaTextureType2DLayered> layers;
texture<float, 3> volume;
surface<void, 2> canvas;
namespace detail {
texture<int2> halves, spare;
}

__device__ double fetch_double(texture<int2> from, int i)
{
    const int2 both = tex1Dfetch(from, i);
    return __hiloint2double(both.y, both.x);
}

__global__ void fetch(float *out, int i, long long wait)
{
    for (const long long start = clock64(); clock64() - start < wait;)
        ;
    *out = tex1Dfetch(per_unit, i);
}
__global__ void fetch_wide(float *out, int i) { *out = fetch_double(detail::halves, i); }
__global__ void sample(float *out, float x, float y) { *out = tex2D(image, x, y); }
__global__ void gather(float *out) { *out = tex2Dgather(image, 1.0f, 1.0f).y; }
__global__ void sample_colour(float *out) { *out = tex2D(colours, 1, 0).z; }
__global__ void sample_deep(float *out) { *out = tex2DLayered(layers, 1, 0, 1) + 100 * tex3D(volume, 0, 1, 1); }
__global__ void paint() { surf2Dwrite(surf2Dread<float>(canvas, 0, 0) + 6, canvas, 4, 1); }

static float result_in(const float *out, int i = 0)
{
    cudaThreadSynchronize();
    return out[i];
}

static void bind_linear(const textureReference *reference, const void *cells, size_t size)
{
    cudaBindTexture(0, reference, cells, &reference->channelDesc, size);
}

static void set_filter(bool smooth)
{
    image.filterMode = smooth ? cudaFilterModeLinear : cudaFilterModePoint;
}

static cudaArray *array_of(const float *cells, int depth, unsigned flags)
{
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaArray *array;
    cudaMalloc3DArray(&array, &format, make_cudaExtent(2, 2, depth), flags);
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr((void *)cells, 2 * sizeof(float), 2, 2);
    copy.dstArray = array, copy.extent = make_cudaExtent(2, 2, depth ? depth : 1), copy.kind = cudaMemcpyDefault;
    cudaMemcpy3D(&copy);
    return array;
}

static void use_linear_memory(float *out, float *cells)
{
    size_t offset = 0;
    CHECK(cudaBindTexture(&offset, per_unit, cells + 3, 8 * sizeof(float)) == cudaSuccess && offset == 12);
    CHECK(read_in_other_unit(cells + 128) == 128);
    fetch<<<1, 1>>>(out, offset / sizeof(float) + 7, 0);
    CHECK(result_in(out) == 10);
    fetch<<<1, 1>>>(out, 11, 0);
    CHECK(result_in(out) == 0);

    // A launch keeps the binding that it started with.
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaBindTexture(0, per_unit, cells);
    fetch<<<1, 1, 0, stream>>>(out, 1, 20000000);
    cudaUnbindTexture(per_unit);
    cudaBindTexture(0, per_unit, cells + 128);
    fetch<<<1, 1, 0, stream>>>(out + 1, 1, 0);
    CHECK(result_in(out) == 1 && result_in(out, 1) == 129);

    const double wide[2] = {0.5, 2.25};
    cudaMemcpy(cells + 256, wide, sizeof wide, cudaMemcpyHostToDevice);
    bind_linear(&detail::halves, cells + 256, sizeof wide);
    fetch_wide<<<1, 1>>>(out, 1);
    CHECK(result_in(out) == 2.25f);

    const uchar4 pixels[2] = {{0, 0, 0, 0}, {0, 0, 255, 0}};
    cudaMemcpy(cells + 384, pixels, sizeof pixels, cudaMemcpyHostToDevice);
    cudaBindTexture2D(0, colours, cells + 384, 2, 1, 512);
    sample_colour<<<1, 1>>>(out);
    CHECK(result_in(out) == 1);
}

static void use_arrays(float *out, const float *cells)
{
    cudaArray *flat = array_of(cells, 0, cudaArraySurfaceLoadStore | cudaArrayTextureGather);
    image.normalized = true;
    set_filter(false);
    cudaBindTextureToArray(image, flat);
    sample<<<1, 1>>>(out, 1.25f, 0.25f);
    CHECK(result_in(out) == 1); // clamped by default
    set_filter(true);
    sample<<<1, 1>>>(out, 0.5f, 0.25f);
    CHECK(result_in(out) == 0.5f);
    if (cells)
        image.normalized = false;
    gather<<<1, 1>>>(out);
    CHECK(result_in(out) == 3);

    cudaBindSurfaceToArray(canvas, flat);
    paint<<<1, 1>>>();
    sample<<<1, 1>>>(out, 1.5f, 1.5f);
    CHECK(result_in(out) == 6);

    cudaFreeArray(flat);
    set_filter(false);
    CHECK(cudaGetLastError() == cudaSuccess);
    cudaBindTextureToArray(image, array_of(cells, 0, 0));

    const textureReference *found;
    cudaGetTextureReference(&found, &volume);
    cudaBindTextureToArray(found, array_of(cells, 2, 0), &found->channelDesc);
    cudaBindTextureToArray(layers, array_of(cells, 2, cudaArrayLayered), layers.channelDesc);
    sample_deep<<<1, 1>>>(out);
    CHECK(result_in(out) == 605);
}

void use_references()
{
    float numbers[512], *out, *cells;
    for (int i = 0; i < 512; i++)
        numbers[i] = i;
    cudaMallocManaged(&out, 2 * sizeof(float));
    cudaMalloc(&cells, sizeof numbers);
    cudaMemcpy(cells, numbers, sizeof numbers, cudaMemcpyHostToDevice);
    use_arrays(out, cells);
    use_linear_memory(out, cells);
}
