#include "lib/pp/predefined.h"

// expander.c gives __LINE__, __FILE__, __COUNTER__ and the pragma operators their meaning. Qualifiers are
// macros in the toolkit, and projects test for them.
const char compiler_defines[] =
    "#define __cplusplus 201703L\n#define __GNUC__ 12\n#define __GNUC_MINOR__ 2\n"
    "#define __GNUC_PATCHLEVEL__ 0\n#define __linux__ 1\n#define __unix__ 1\n#define __x86_64__ 1\n"
    "#define __LP64__ 1\n#define __STDC_HOSTED__ 1\n#define __SIZEOF_POINTER__ 8\n#define __LINE__ 0\n"
    "#define __FILE__ \"\"\n#define __COUNTER__ 0\n#define _Pragma(text)\n#define __pragma(...)\n"
    "#define __has_include __has_include\n#define __has_include_next __has_include_next\n"
    "#define __has_attribute(name) 0\n#define __has_builtin(name) 0\n"
    "#define __has_cpp_attribute(name) 0\n#define __declspec(...)\n#define __launch_bounds__(...)\n";

// A build may or may not define NDEBUG, so the argument is evaluated under a condition that is unknown,
// though the same for all lanes. The prelude declares it.
static const char assert_defines[] =
    "#define assert(...) ((void)(sizeof(shflsync_asserts) && (__VA_ARGS__)))\n";

static const char limits_defines[] =
    "#define CHAR_BIT 8\n#define SCHAR_MIN (-128)\n#define SCHAR_MAX 127\n#define UCHAR_MAX 255\n"
    "#define CHAR_MIN (-128)\n#define CHAR_MAX 127\n#define SHRT_MIN (-32768)\n#define SHRT_MAX 32767\n"
    "#define USHRT_MAX 65535\n#define INT_MIN (-2147483647 - 1)\n#define INT_MAX 2147483647\n"
    "#define UINT_MAX 4294967295U\n#define LONG_MIN (-9223372036854775807L - 1)\n"
    "#define LONG_MAX 9223372036854775807L\n#define ULONG_MAX 18446744073709551615UL\n"
    "#define LLONG_MIN (-9223372036854775807LL - 1)\n#define LLONG_MAX 9223372036854775807LL\n"
    "#define ULLONG_MAX 18446744073709551615ULL\n";

static const char stdint_defines[] =
    "#define INT8_MIN (-127 - 1)\n#define INT8_MAX 127\n#define UINT8_MAX 255\n#define INT8_C(n) n\n"
    "#define UINT8_C(n) n\n#define INT16_MIN (-32767 - 1)\n#define INT16_MAX 32767\n"
    "#define UINT16_MAX 65535\n#define INT16_C(n) n\n#define UINT16_C(n) n\n"
    "#define INT32_MIN (-2147483647 - 1)\n#define INT32_MAX 2147483647\n#define UINT32_MAX 4294967295U\n"
    "#define INT32_C(n) n\n#define UINT32_C(n) n ## U\n#define INT64_MIN (-9223372036854775807L - 1)\n"
    "#define INT64_MAX 9223372036854775807L\n#define UINT64_MAX 18446744073709551615UL\n"
    "#define INT64_C(n) n ## L\n#define UINT64_C(n) n ## UL\n#define INTMAX_MIN INT64_MIN\n"
    "#define INTMAX_MAX INT64_MAX\n#define UINTMAX_MAX UINT64_MAX\n#define INTMAX_C(n) n ## L\n"
    "#define UINTMAX_C(n) n ## UL\n#define INTPTR_MIN INT64_MIN\n#define INTPTR_MAX INT64_MAX\n"
    "#define UINTPTR_MAX UINT64_MAX\n#define PTRDIFF_MIN INT64_MIN\n#define PTRDIFF_MAX INT64_MAX\n"
    "#define SIZE_MAX UINT64_MAX\n";

static const char float_defines[] =
    "#define FLT_RADIX 2\n#define FLT_MANT_DIG 24\n#define FLT_DIG 6\n#define FLT_MIN_EXP (-125)\n"
    "#define FLT_MAX_EXP 128\n#define FLT_MIN_10_EXP (-37)\n#define FLT_MAX_10_EXP 38\n"
    "#define FLT_MIN 1.17549435e-38F\n#define FLT_MAX 3.40282347e+38F\n"
    "#define FLT_EPSILON 1.19209290e-7F\n#define DBL_MANT_DIG 53\n#define DBL_DIG 15\n"
    "#define DBL_MIN_EXP (-1021)\n#define DBL_MAX_EXP 1024\n#define DBL_MIN_10_EXP (-307)\n"
    "#define DBL_MAX_10_EXP 308\n#define DBL_MIN 2.2250738585072014e-308\n"
    "#define DBL_MAX 1.7976931348623157e+308\n#define DBL_EPSILON 2.2204460492503131e-16\n";

static const char param_defines[] =
    "#define MIN(a, b) (((a) < (b)) ? (a) : (b))\n#define MAX(a, b) (((a) > (b)) ? (a) : (b))\n"
    "#define howmany(x, y) (((x) + ((y) - 1)) / (y))\n"
    "#define roundup(x, y) ((((x) + ((y) - 1)) / (y)) * (y))\n"
    "#define powerof2(x) ((((x) - 1) & (x)) == 0)\n#define NBBY 8\n";

const char *header_defines(const char *name, bool for_device)
{
    static const struct {
        const char *headers, *defines;
    } table[] = {
        {"assert.h cassert cuda/std/cassert", assert_defines},
        {"limits.h climits cuda/std/climits", limits_defines},
        {"stdint.h cstdint inttypes.h cinttypes cuda/std/cstdint", stdint_defines},
        {"float.h cfloat cuda/std/cfloat", float_defines},
        {"stdlib.h cstdlib", "#define RAND_MAX 2147483647\n#define EXIT_SUCCESS 0\n#define EXIT_FAILURE 1\n"},
        {"sys/param.h", param_defines},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
        if (among(name, table[i].headers))
            return table[i].defines;
    if (among(name, "hip/hip_runtime.h hip/hip_runtime_api.h hip/hip_common.h"))
        return for_device ? "#define __HIPCC__ 1\n#define __HIP_DEVICE_COMPILE__ 1\n"
                          : "#define __HIPCC__ 1\n";
    return NULL;
}

const char *cplusplus_of(const char *standard)
{
    static const char *const table[][2] = {{"98 03", "199711L"}, {"0x 11", "201103L"}, {"1y 14", "201402L"},
                                           {"1z 17", "201703L"}, {"2a 20", "202002L"}, {"2b 23", "202302L"},
                                           {"2c 26", "202400L"}};
    const char *plus = standard ? strrchr(standard, '+') : NULL;
    for (size_t i = 0; plus && i < G_N_ELEMENTS(table); i++)
        if (among(plus + 1, table[i][0]))
            return table[i][1];
    return NULL;
}
