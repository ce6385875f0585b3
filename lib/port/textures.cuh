// Texture references, which CUDA 12 has removed: here each is a __constant__ that holds a texture object.
// Its settings live in the host's copy, and take effect when it is bound. Binding waits for the device.
#if CUDART_VERSION >= 12000 && defined(__cplusplus)
#include <string.h>
#define TEXTURE_REFERENCE __constant__
#ifdef __NVCC__
#pragma nv_diag_suppress 20091, 20092 // the host uses its copy of a __constant__
#endif

struct textureReference {
    cudaTextureObject_t object;
    int normalized, sRGB, disableTrilinearOptimization;
    cudaTextureFilterMode filterMode, mipmapFilterMode;
    cudaTextureAddressMode addressMode[3];
    cudaChannelFormatDesc channelDesc;
    unsigned maxAnisotropy;
    float mipmapLevelBias, minMipmapLevelClamp, maxMipmapLevelClamp;
    cudaTextureReadMode readMode;
    mutable bool isBound, isListed;
    mutable const textureReference *next;
    mutable size_t offset;
    mutable cudaResourceDesc resource;
    mutable cudaTextureDesc applied;
};

extern "C++" {
template <class Type, int = cudaTextureType1D, cudaTextureReadMode mode = cudaReadModeElementType>
struct texture : textureReference {
#ifndef __CUDA_ARCH__
    texture() : textureReference()
    {
        addressMode[0] = addressMode[1] = addressMode[2] = cudaAddressModeClamp;
        channelDesc = cudaCreateChannelDesc<Type>();
        readMode = mode;
    }
#endif
};

namespace legacy_texture {
// What the old calls took by reference or by address.
template <class Type> struct Either {
    const Type *to;
    Either(const Type &value) : to(&value) {}
    Either(const Type *address) : to(address) {}
};
typedef Either<textureReference> Reference;
typedef Either<cudaChannelFormatDesc> Format;

inline const textureReference *&ever_bound()
{
    static const textureReference *first;
    return first;
}

// Freeing an array unbinds its references.
template <class Array> Array unbound(Array array)
{
    for (const textureReference *t = ever_bound(); t; t = t->next)
        if ((const void *)t->resource.res.array.array == (const void *)array)
            t->isBound = false;
    return array;
}

inline cudaError_t bind(const textureReference *t, const cudaResourceDesc &resource, bool if_changed = false)
{
    cudaTextureDesc how = {};
    how.readMode = t->readMode;
    if (resource.resType != cudaResourceTypeLinear) {
        for (int i = 0; i < 3; i++)
            how.addressMode[i] = t->addressMode[i];
        how.normalizedCoords = t->normalized, how.filterMode = t->filterMode, how.sRGB = t->sRGB;
        how.maxAnisotropy = t->maxAnisotropy, how.disableTrilinearOptimization = t->disableTrilinearOptimization;
        how.mipmapFilterMode = t->mipmapFilterMode, how.mipmapLevelBias = t->mipmapLevelBias;
        how.minMipmapLevelClamp = t->minMipmapLevelClamp, how.maxMipmapLevelClamp = t->maxMipmapLevelClamp;
    }
    if (if_changed && !(t->isBound && memcmp(&how, &t->applied, sizeof how)))
        return cudaSuccess;
    const void *symbol = t;
    cudaTextureObject_t before = 0, object = 0;
    cudaError_t status = cudaDeviceSynchronize(); // a kernel may still read the object before
    if (status || (status = cudaMemcpyFromSymbol(&before, symbol, sizeof before)) || (if_changed && !before))
        return status; // with no object, the device has been reset
    if ((status = cudaCreateTextureObject(&object, &resource, &how, 0)) ||
        (status = cudaMemcpyToSymbol(symbol, &object, sizeof object)) || (status = cudaDeviceSynchronize()))
        return status;
    if (!t->isListed)
        t->isListed = true, t->next = ever_bound(), ever_bound() = t;
    t->isBound = true, t->resource = resource, t->applied = how;
    return before ? cudaDestroyTextureObject(before) : cudaSuccess;
}

// An object needs an aligned address, and the old calls gave the rest back as an offset.
inline void *align(const textureReference *t, const void *address, size_t *offset)
{
    int device = 0, alignment = 512;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&alignment, cudaDevAttrTextureAlignment, device);
    t->offset = offset ? (*offset = (size_t)address % alignment) : 0;
    return (void *)((size_t)address - t->offset);
}
} // namespace legacy_texture

inline cudaError_t cudaBindTexture(size_t *offset, legacy_texture::Reference t, const void *address,
                                   legacy_texture::Format format, size_t size = 0xffffffffu)
{
    cudaResourceDesc resource = {};
    resource.resType = cudaResourceTypeLinear;
    resource.res.linear.devPtr = legacy_texture::align(t.to, address, offset);
    resource.res.linear.desc = *format.to;
    resource.res.linear.sizeInBytes = size + t.to->offset;
    return size ? legacy_texture::bind(t.to, resource) : cudaSuccess;
}

inline cudaError_t cudaBindTexture(size_t *offset, legacy_texture::Reference t, const void *address, size_t size = 0xffffffffu)
{
    return cudaBindTexture(offset, t, address, t.to->channelDesc, size);
}

inline cudaError_t cudaBindTexture2D(size_t *offset, legacy_texture::Reference t, const void *address,
                                     legacy_texture::Format format, size_t width, size_t height, size_t pitch)
{
    cudaResourceDesc resource = {};
    resource.resType = cudaResourceTypePitch2D;
    resource.res.pitch2D.devPtr = legacy_texture::align(t.to, address, offset);
    resource.res.pitch2D.desc = *format.to;
    const size_t bits = format.to->x + format.to->y + format.to->z + format.to->w;
    resource.res.pitch2D.width = width + (bits ? t.to->offset * 8 / bits : 0);
    resource.res.pitch2D.height = height, resource.res.pitch2D.pitchInBytes = pitch;
    return legacy_texture::bind(t.to, resource);
}

inline cudaError_t cudaBindTexture2D(size_t *offset, legacy_texture::Reference t, const void *address, size_t width,
                                     size_t height, size_t pitch)
{
    return cudaBindTexture2D(offset, t, address, t.to->channelDesc, width, height, pitch);
}

// An array knows its own format.
inline cudaError_t cudaBindTextureToArray(legacy_texture::Reference t, cudaArray_const_t array, legacy_texture::Format = 0)
{
    cudaResourceDesc resource = {};
    resource.resType = cudaResourceTypeArray;
    resource.res.array.array = const_cast<cudaArray_t>(array);
    return legacy_texture::bind(t.to, resource);
}

inline cudaError_t cudaBindTextureToMipmappedArray(legacy_texture::Reference t, cudaMipmappedArray_const_t array,
                                                   legacy_texture::Format = 0)
{
    cudaResourceDesc resource = {};
    resource.resType = cudaResourceTypeMipmappedArray;
    resource.res.mipmap.mipmap = const_cast<cudaMipmappedArray_t>(array);
    return legacy_texture::bind(t.to, resource);
}

// A kernel may still run, so the object lasts until the next binding.
inline cudaError_t cudaUnbindTexture(legacy_texture::Reference t) { return t.to->isBound = false, cudaSuccess; }
inline cudaError_t cudaGetTextureAlignmentOffset(size_t *offset, legacy_texture::Reference t) { return *offset = t.to->offset, cudaSuccess; }
inline cudaError_t cudaGetTextureReference(const textureReference **found, const void *t) { return *found = (const textureReference *)t, cudaSuccess; }

#define cudaFreeArray(array) cudaFreeArray(legacy_texture::unbound<cudaArray_t>(array))
#define cudaFreeMipmappedArray(array) cudaFreeMipmappedArray(legacy_texture::unbound<cudaMipmappedArray_t>(array))

// Linear memory may have been freed since it was bound, which is no error.
inline void apply_texture_settings(legacy_texture::Reference t)
{
    if (legacy_texture::bind(t.to, t.to->resource, true))
        t.to->isBound = false, cudaGetLastError();
}

#ifdef __CUDACC__
namespace legacy_texture {
template <int> struct Floats { typedef float type; };
template <> struct Floats<2> { typedef float2 type; };
template <> struct Floats<4> { typedef float4 type; };
template <class Type, class = void> struct Parts { typedef Type type, part; typedef float fractions; };
template <class Type> struct Parts<Type, decltype(void(Type::x))> {
    typedef decltype(Type::x) part;
    typedef typename Floats<sizeof(Type) / sizeof(part)>::type fractions;
};
template <class Type, cudaTextureReadMode> struct Texel { typedef Type type; };
template <class Type> struct Texel<Type, cudaReadModeNormalizedFloat> { typedef typename Parts<Type>::fractions type; };
char4 four(char), four(signed char);
uchar4 four(unsigned char);
short4 four(short);
ushort4 four(unsigned short);
int4 four(int);
uint4 four(unsigned);
float4 four(float);
template <class Type, cudaTextureReadMode reading> struct Gathered { typedef decltype(four(typename Parts<typename Texel<Type, reading>::type>::part())) type; };
} // namespace legacy_texture

#define LEGACY_FETCH(name, Result) \
    template <class Type, int shape, cudaTextureReadMode reading, class... Place> \
    __device__ __forceinline__ typename legacy_texture::Result<Type, reading>::type name(const texture<Type, shape, reading> &t, Place... place) \
    { return name<typename legacy_texture::Result<Type, reading>::type>(t.object, place...); }
#define LEGACY_FETCHES(name) LEGACY_FETCH(name, Texel) LEGACY_FETCH(name##Lod, Texel) LEGACY_FETCH(name##Grad, Texel)
LEGACY_FETCH(tex1Dfetch, Texel) LEGACY_FETCH(tex2Dgather, Gathered)
LEGACY_FETCHES(tex1D) LEGACY_FETCHES(tex2D) LEGACY_FETCHES(tex3D) LEGACY_FETCHES(texCubemap)
LEGACY_FETCHES(tex1DLayered) LEGACY_FETCHES(tex2DLayered) LEGACY_FETCHES(texCubemapLayered)
#endif
}
#else
#define TEXTURE_REFERENCE
#define apply_texture_settings(t) ((void)0)
#endif
