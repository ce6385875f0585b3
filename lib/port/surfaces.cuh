// Surface references, which CUDA 12 has removed: here each is a __constant__ that holds a surface object.
#if CUDART_VERSION >= 12000 && defined(__cplusplus)
#define SURFACE_REFERENCE __constant__

extern "C++" {
struct surfaceReference {
    cudaSurfaceObject_t object;
    cudaChannelFormatDesc channelDesc;
    __host__ __device__ operator cudaSurfaceObject_t() const { return object; }
};
template <class Type, int = cudaSurfaceType1D> struct surface : surfaceReference {};

// An array knows its own format.
template <class... Format> cudaError_t cudaBindSurfaceToArray(const surfaceReference *s, cudaArray_const_t array, Format...)
{
    cudaResourceDesc resource = {};
    resource.resType = cudaResourceTypeArray;
    resource.res.array.array = const_cast<cudaArray_t>(array);
    const void *symbol = s;
    cudaSurfaceObject_t before = 0, object = 0;
    cudaError_t status = cudaDeviceSynchronize(); // a kernel may still use the object before
    if (status || (status = cudaMemcpyFromSymbol(&before, symbol, sizeof before)) ||
        (status = cudaCreateSurfaceObject(&object, &resource)) ||
        (status = cudaMemcpyToSymbol(symbol, &object, sizeof object)) || (status = cudaDeviceSynchronize()))
        return status;
    return before ? cudaDestroySurfaceObject(before) : cudaSuccess;
}

template <class... Format> cudaError_t cudaBindSurfaceToArray(const surfaceReference &s, cudaArray_const_t array, Format...)
{
    return cudaBindSurfaceToArray(&s, array);
}

inline cudaError_t cudaGetSurfaceReference(const surfaceReference **found, const surfaceReference *s) { return *found = s, cudaSuccess; }
}
#else
#define SURFACE_REFERENCE
#endif
