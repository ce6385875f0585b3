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
