#include "lib/port/removed.h"

static const char attribute_helper[] =
    "// A cudaDeviceProp does not say which device it describes, but the address on the bus does.\n"
    "#if CUDART_VERSION >= 13000\n"
    "static __inline int legacy_attribute(struct cudaDeviceProp properties, enum cudaDeviceAttr attribute)\n"
    "{\n"
    "    int count = 0, device, domain, bus, slot, value = 0;\n"
    "    cudaGetDeviceCount(&count);\n"
    "    for (device = 0; device < count; device++)\n"
    "        if (!cudaDeviceGetAttribute(&domain, cudaDevAttrPciDomainId, device) && domain == "
    "properties.pciDomainID &&\n"
    "            !cudaDeviceGetAttribute(&bus, cudaDevAttrPciBusId, device) && bus == properties.pciBusID "
    "&&\n"
    "            !cudaDeviceGetAttribute(&slot, cudaDevAttrPciDeviceId, device) && slot == "
    "properties.pciDeviceID)\n"
    "            cudaDeviceGetAttribute(&value, attribute, device);\n"
    "    return value;\n"
    "}\n"
    "#endif\n";

#define LOCATION_HELPER(name, include, Location, host, device)                                               \
    "// The " Location " for a device's number, or for the CPU's.\n"                                         \
    "#if CUDART_VERSION >= 13000\n" include "static __inline " Location " " name "(int device)\n"            \
    "{\n"                                                                                                    \
    "    " Location " location;\n"                                                                           \
    "    location.type = device == cudaCpuDeviceId ? " host " : " device ";\n"                               \
    "    location.id = device == cudaCpuDeviceId ? 0 : device;\n"                                            \
    "    return location;\n"                                                                                 \
    "}\n"                                                                                                    \
    "#endif\n"
static const char location_helper[] = LOCATION_HELPER("legacy_location", "", "struct cudaMemLocation",
                                                      "cudaMemLocationTypeHost", "cudaMemLocationTypeDevice");
static const char driver_location_helper[] =
    LOCATION_HELPER("legacy_driver_location", "#include <cuda.h>\n", "CUmemLocation",
                    "CU_MEM_LOCATION_TYPE_HOST", "CU_MEM_LOCATION_TYPE_DEVICE");

#define RENAMED(version, name, now) {REMOVED_NAME, version, name, .new_name = now}
#define GONE(version, name, instead) {REMOVED_NAME, version, name, .advice = instead}
#define PROPERTY(name, attribute)                                                                            \
    {                                                                                                        \
        REMOVED_FIELD,                                                                                       \
        13000,                                                                                               \
        name,                                                                                                \
        .stand_in = "(p) legacy_attribute(p, cudaDevAttr" attribute ")",                                     \
        attribute_helper,                                                                                    \
        "cudaDeviceProp"}
#define CHANGED(name, parameters, arguments, ...)                                                            \
    {REMOVED_CALL, 13000, name, .stand_in = parameters " " name arguments, __VA_ARGS__}
// CUDA 13 gave these the data of a graph's edges.
#define WITH_EDGES(name, before, after, ...)                                                                 \
    CHANGED("cuda" name, "(" before ", " after ")", "(" before ", NULL, " after ")", __VA_ARGS__),           \
        CHANGED("cu" name, "(" before ", " after ")", "(" before ", NULL, " after ")", )
#define HEADER(version, name, instead) {REMOVED_HEADER, version, name, .advice = instead}
#define FLAG(version, name, instead) {REMOVED_FLAG, version, name, .advice = instead}

// clang-format off
const Removed removed_table[] = {
    RENAMED(13000, "cudaThreadSynchronize", "cudaDeviceSynchronize"),
    RENAMED(13000, "cudaThreadExit", "cudaDeviceReset"),
    RENAMED(13000, "cudaThreadSetLimit", "cudaDeviceSetLimit"),
    RENAMED(13000, "cudaThreadGetLimit", "cudaDeviceGetLimit"),
    RENAMED(13000, "cudaThreadSetCacheConfig", "cudaDeviceSetCacheConfig"),
    RENAMED(13000, "cudaThreadGetCacheConfig", "cudaDeviceGetCacheConfig"),
    RENAMED(13000, "cudaDevAttrMaxTimelineSemaphoreInteropSupported", "cudaDevAttrTimelineSemaphoreInteropSupported"),
    RENAMED(12000, "int_as_float", "__int_as_float"),
    RENAMED(12000, "float_as_int", "__float_as_int"),
    RENAMED(12000, "uint_as_float", "__uint_as_float"),
    RENAMED(12000, "float_as_uint", "__float_as_uint"),
    RENAMED(12000, "mul24", "__mul24"),
    RENAMED(12000, "umul24", "__umul24"),
    RENAMED(12000, "saturate", "__saturatef"),
    GONE(12000, "mulhi|mul64hi|float2u?int|u?int2float", "use the intrinsic for its type and rounding, such as __umulhi or __float2int_rz"),

    PROPERTY("clockRate", "ClockRate"),
    PROPERTY("memoryClockRate", "MemoryClockRate"),
    PROPERTY("computeMode", "ComputeMode"),
    PROPERTY("deviceOverlap", "GpuOverlap"),
    PROPERTY("kernelExecTimeoutEnabled", "KernelExecTimeout"),
    PROPERTY("maxTexture1DLinear", "MaxTexture1DLinearWidth"),
    PROPERTY("singleToDoublePrecisionPerfRatio", "SingleToDoublePrecisionPerfRatio"),
    {REMOVED_FIELD, 13000, "cooperativeMultiDeviceLaunch", .stand_in = "(p) ((void)(p), 0)", .owner = "cudaDeviceProp"},
    {REMOVED_FIELD, 11000, "isManaged", .stand_in = "(p) ((p).type == cudaMemoryTypeManaged)", .owner = "cudaPointerAttributes"},
    {REMOVED_FIELD, 11000, "memoryType", .owner = "cudaPointerAttributes", .written_as = "(p) (p).type",
     .stand_in = "(p) ((p).type == cudaMemoryTypeManaged ? cudaMemoryTypeDevice : (p).type)"},

    {REMOVED_CALL, 13000, "cudaSetDoubleForDevice", .stand_in = "(value) ((void)(value), cudaPeekAtLastError())"},
    {REMOVED_CALL, 13000, "cudaSetDoubleForHost", .stand_in = "(value) ((void)(value), cudaPeekAtLastError())"},
    CHANGED("cudaMemPrefetchAsync", "(p, n, device, stream)", "(p, n, legacy_location(device), 0, stream)", location_helper, .optional = 1),
    CHANGED("cudaMemAdvise", "(p, n, advice, device)", "(p, n, advice, legacy_location(device))", location_helper),
    CHANGED("cuMemPrefetchAsync", "(p, n, device, stream)", "(p, n, legacy_driver_location(device), 0, stream)", driver_location_helper),
    CHANGED("cuMemAdvise", "(p, n, advice, device)", "(p, n, advice, legacy_driver_location(device))", driver_location_helper),
    CHANGED("cuCtxCreate", "(context, flags, device)", "(context, NULL, flags, device)", ),
    WITH_EDGES("GraphAddDependencies", "graph, from, to", "n", ),
    WITH_EDGES("GraphRemoveDependencies", "graph, from, to", "n", ),
    WITH_EDGES("GraphGetEdges", "graph, from, to", "n", ),
    WITH_EDGES("GraphNodeGetDependencies", "node, nodes", "n", ),
    WITH_EDGES("GraphNodeGetDependentNodes", "node, nodes", "n", ),
    WITH_EDGES("GraphAddNode", "node, graph, nodes", "n, parameters", ),
    WITH_EDGES("StreamGetCaptureInfo", "stream, status, id, graph, nodes", "n", ),
    WITH_EDGES("StreamUpdateCaptureDependencies", "stream, nodes", "n, flags", ),

    GONE(10010, "cudaConfigureCall|cudaSetupArgument|cudaLaunch", "use cudaLaunchKernel"),
    GONE(13000, "cudaLaunchCooperativeKernelMultiDevice|this_multi_grid", "launch on each device, and synchronise them with events"),
    GONE(13000, "cudaStreamGetCaptureInfo_v2|cuda(?:Create|Get)TextureObject\\w*_v2", "use the name without _v2"),
    GONE(12000, "cudaProfilerInitialize", "delete the call; Nsight Systems needs none"),
    GONE(12000, "cudaDevicePropDontCare", "clear the structure with memset"),
    GONE(12000, "cuModuleGet(?:Tex|Surf)Ref", "nvcc makes no references for it to find; pass an object from cuTexObjectCreate"),
    {REMOVED_LOOKUP, 5000, "cudaMemcpy(?:To|From)Symbol(?:Async)?|cudaGetSymbol(?:Address|Size)|cudaFunc(?:SetCacheConfig|GetAttributes)",
     .advice = "the call fails when it runs, so pass the symbol itself"},
    GONE(5000, "cudaGet(?:Texture|Surface)Reference(?=[^;,]*,\\s*\")", "it takes no name in a string; pass the reference's address"),
    {REMOVED_NAME, 13000, "CUFFT_INCOMPLETE_PARAMETER_LIST", .stand_in = " ((cufftResult)0xA)"},
    {REMOVED_NAME, 13000, "CUFFT_PARSE_ERROR", .stand_in = " ((cufftResult)0xC)"},
    {REMOVED_NAME, 13000, "CUFFT_LICENSE_ERROR", .stand_in = " ((cufftResult)0xF)"},

    GONE(11000, "cusparse[SDCZ](?:csr|hyb)mv(?:_mp)?|cusparseCsrmvEx\\w*", "use cusparseSpMV"),
    GONE(11000, "cusparse[SDCZ](?:csrmm2?|gemmi)", "use cusparseSpMM"),
    GONE(11000, "cusparse[SDCZX]csrgemm\\w*", "use cusparseSpGEMM"),
    GONE(11000, "cusparse[SDCZX]csrgeam(?:Nnz)?", "use the csrgeam2 functions"),
    GONE(11000, "cusparse[SDCZX](?:csr|hyb)sv2?_\\w+|cusparseCreateSolveAnalysisInfo|cusparseCreateCsrsv2Info", "use cusparseSpSV"),
    GONE(11000, "cusparse[SDCZX]csrsm2?_\\w+", "use cusparseSpSM"),
    GONE(11000, "cusparse[SDCZ]csr2csc", "use cusparseCsr2cscEx2"),
    GONE(11000, "cusparse[SDCZ]csri(?:c|lu)0", "use the csric02 and csrilu02 functions"),
    GONE(11000, "cusparse[SDCZ]gtsv(?:_nopivot|StridedBatch)?", "use the gtsv2 functions"),
    GONE(11000, "cusparse[SDCZ](?:\\w+2hyb|hyb2\\w+)|cusparseCreateHybMat", "the HYB format is gone; keep the matrix as CSR"),
    GONE(12000, "cusparse[SDCZ](?:dense2cs[rc]|cs[rc]2dense)", "use cusparseDenseToSparse_convert or cusparseSparseToDense"),
    GONE(12000, "cusparse[SDCZ](?:axpyi|gthrz?|sctr|roti|dotc?i)", "use cusparseAxpby, cusparseGather, cusparseScatter or cusparseSpVV"),
    GONE(10010, "cufftSetCompatibilityMode", "delete the call; the layout is always FFTW's"),

    {REMOVED_HEADER, 12000, "texture_fetch_functions\\.h|surface_functions\\.h|cuda_(?:texture|surface)_types\\.h", .new_name = "cuda_runtime.h"},
    HEADER(9010, "(?:math|device)_functions\\.hpp", "include cuda_runtime.h"),
    HEADER(12090, "nvToolsExt\\w*\\.h", "include it from nvtx3/, which needs no library"),
    HEADER(11000, "nvgraph\\.h", "cuGraph has replaced it"),
    HEADER(0, "THC(?:/[\\w/]+)?\\.(?:h|cuh|hpp)", "PyTorch 1.11 has removed THC; use ATen's headers, or give an older one's folder with -I"),
    HEADER(0, "helper_(?:cuda\\w*|functions|math|timer|string|image|gl)\\.h", "it is in Common/ of NVIDIA's cuda-samples; copy it, or give its folder with -I"),
    HEADER(0, "cutil(?:_\\w+)?\\.h|shrUtils\\.h", "it came with the SDK before CUDA 5; use helper_cuda.h from NVIDIA's cuda-samples"),

    FLAG(10000, "-lcublas_device", "cuBLAS can no longer be called from device code; call it from the host"),
    FLAG(12090, "-lnvToolsExt", "delete it; the headers in nvtx3/ need no library"),
    FLAG(9000, "-lnppi", "link its parts, such as -lnppig"),
    {REMOVED_FLAG, 12000, "-abi=no", .new_name = "-abi=yes"},
    {REMOVED_FLAG, 0, "/usr/local/cuda-[0-9]+\\.[0-9]+", .new_name = "/usr/local/cuda"},
    {REMOVED_FLAG, 13000, "-Wundef(?=.*Xcompiler.*-Werror\\b(?!=))", .new_name = "-Wno-undef", .reason = "CUDA 13's own headers fail -Wundef with -Werror"},
    FLAG(12000, "(?i:nv(?:cc|_?flags))[^\\n]*\\K-m32", "it is for 64-bit hosts only"),
    FLAG(9000, "-?-opencc-options|-Xopencc|-deviceemu", "delete it"),
};
const size_t removed_count = G_N_ELEMENTS(removed_table);

const AddedOverload added_overloads[] = {
    {"atomicAdd", "double", 8000, 600},
    {"atomicAdd", "float", 3000, 200},
    {"atomic(?:Min|Max|And|Or|Xor)", "(?:unsigned\\s+)?long\\s+long(?:\\s+int)?", 5000, 320},
};
const size_t added_overload_count = G_N_ELEMENTS(added_overloads);
// clang-format on
