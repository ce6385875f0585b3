#include "lib/files/headers.h"
#include "lib/base.h"

static const char standard_headers[] =
    "algorithm array atomic bitset cassert cctype cerrno cfloat chrono cinttypes climits cmath "
    "complex cstdarg cstddef cstdint cstdio cstdlib cstring ctime deque exception fstream "
    "functional initializer_list iomanip iosfwd iostream istream iterator limits list map "
    "memory mutex new numeric ostream queue random set sstream stack stdexcept string thread "
    "tuple type_traits typeinfo unordered_map unordered_set utility vector assert.h ctype.h "
    "errno.h float.h inttypes.h limits.h malloc.h math.h memory.h pthread.h stdarg.h "
    "stdbool.h stddef.h stdint.h stdio.h stdlib.h string.h time.h unistd.h sys/time.h "
    "sys/types.h sys/resource.h";

bool is_standard_header(const char *name)
{
    return among(name, standard_headers);
}

bool is_toolkit_header(const char *name)
{
    return among(name, "cuda.h cuda_runtime.h cuda_runtime_api.h cuda_fp16.h cuda_bf16.h cuda_fp8.h "
                       "builtin_types.h device_functions.h device_launch_parameters.h device_types.h "
                       "driver_types.h host_defines.h math_functions.h vector_functions.h vector_types.h "
                       "sm_30_intrinsics.h sm_32_intrinsics.h sm_35_intrinsics.h");
}

static const char system_headers[] =
    // C and C++
    "any barrier bit cfenv charconv ciso646 clocale codecvt compare concepts condition_variable csetjmp "
    "csignal "
    "cstdbool ctgmath cuchar cwchar cwctype execution filesystem format forward_list future ios latch locale "
    "memory_resource numbers optional ranges ratio regex scoped_allocator semaphore shared_mutex "
    "source_location span streambuf string_view strstream system_error typeindex valarray variant version "
    "complex.h fenv.h iso646.h locale.h setjmp.h signal.h stdalign.h stdatomic.h tgmath.h uchar.h wchar.h "
    "wctype.h "
    // POSIX, Windows and the host's compiler
    "alloca.h byteswap.h cpuid.h cxxabi.h dirent.h dlfcn.h endian.h err.h execinfo.h fcntl.h fnmatch.h "
    "getopt.h "
    "glob.h grp.h ifaddrs.h libgen.h netdb.h poll.h pwd.h regex.h sched.h semaphore.h spawn.h strings.h "
    "syslog.h termios.h utime.h conio.h crtdbg.h direct.h intrin.h io.h process.h psapi.h tchar.h windows.h "
    "winsock2.h ws2tcpip.h emmintrin.h immintrin.h mmintrin.h nmmintrin.h pmmintrin.h smmintrin.h "
    "tmmintrin.h "
    "x86intrin.h xmmintrin.h arm_neon.h omp.h mpi.h "
    // The toolkit
    "channel_descriptor.h common_functions.h cooperative_groups.h cucomplex.h cublas.h cublas_api.h "
    "cublas_v2.h "
    "cublaslt.h cublasxt.h cuda_awbarrier.h cuda_device_runtime_api.h cuda_fp4.h cuda_fp6.h "
    "cuda_gl_interop.h "
    "cuda_occupancy.h cuda_pipeline.h cuda_pipeline_primitives.h cuda_profiler_api.h cuda_surface_types.h "
    "cuda_texture_types.h cudagl.h cudaprofiler.h cudatypedefs.h cudnn.h cufft.h cufftw.h cufftxt.h cufile.h "
    "cupti.h "
    "curand.h curand_kernel.h curand_mtgp32_host.h cusolverdn.h cusolversp.h cusparse.h cusparse_v2.h "
    "device_atomic_functions.h driver_functions.h host_config.h library_types.h math_constants.h mma.h "
    "nccl.h "
    "npp.h nppi.h npps.h nvfunctional nvml.h nvrtc.h nvtoolsext.h nvtoolsextcuda.h nvtoolsextcudart.h "
    "sm_20_atomic_functions.h sm_20_intrinsics.h sm_60_atomic_functions.h sm_61_intrinsics.h "
    "surface_functions.h "
    "surface_types.h texture_fetch_functions.h texture_types.h "
    // Whole folders
    "arpa/ bits/ ext/ gl/ linux/ mach/ net/ netinet/ sys/ tr1/ cooperative_groups/ crt/ cub/ nv/ nvtx3/ "
    "thrust/ "
    "cuda/std/ cuda/annotated_ptr cuda/atomic cuda/barrier cuda/functional cuda/latch cuda/pipeline cuda/ptx "
    "cuda/semaphore hip/hip_runtime.h hip/hip_runtime_api.h hip/hip_fp16.h";

bool is_system_header(const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    bool found = among(lower, system_headers);
    for (char *slash; !found && (slash = strrchr(lower, '/')); *slash = '\0') {
        slash[1] = '\0';
        found = among(lower, system_headers);
    }
    return found;
}

bool holds_standard_header(const char *folder)
{
    g_auto(GStrv) names = g_strsplit(standard_headers, " ", -1);
    for (char **name = names; *name; name++) {
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return true;
    }
    return false;
}
