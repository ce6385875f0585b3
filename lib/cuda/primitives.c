#include "lib/cuda/primitives.h"
#include "lib/pp/lexer.h"

static const Primitive primitives[] = {
    {"__shfl", "__shfl_sync", OPERATION_SHUFFLE_INDEX, 2, 3, false},
    {"__shfl_up", "__shfl_up_sync", OPERATION_SHUFFLE_UP, 2, 3, false},
    {"__shfl_down", "__shfl_down_sync", OPERATION_SHUFFLE_DOWN, 2, 3, false},
    {"__shfl_xor", "__shfl_xor_sync", OPERATION_SHUFFLE_XOR, 2, 3, false},
    {"__ballot", "__ballot_sync", OPERATION_BALLOT, 1, 1, false},
    {"__any", "__any_sync", OPERATION_VOTE, 1, 1, false},
    {"__all", "__all_sync", OPERATION_VOTE, 1, 1, false},
    {"ballot", "__ballot_sync", OPERATION_BALLOT, 1, 1, true},
    {"any", "__any_sync", OPERATION_VOTE, 1, 1, true},
    {"all", "__all_sync", OPERATION_VOTE, 1, 1, true},
    {"__shfl_sync", NULL, OPERATION_SHUFFLE_INDEX, 3, 4, false},
    {"__shfl_up_sync", NULL, OPERATION_SHUFFLE_UP, 3, 4, false},
    {"__shfl_down_sync", NULL, OPERATION_SHUFFLE_DOWN, 3, 4, false},
    {"__shfl_xor_sync", NULL, OPERATION_SHUFFLE_XOR, 3, 4, false},
    {"__ballot_sync", NULL, OPERATION_BALLOT, 2, 2, false},
    {"__any_sync", NULL, OPERATION_VOTE, 2, 2, false},
    {"__all_sync", NULL, OPERATION_VOTE, 2, 2, false},
    {"__uni_sync", NULL, OPERATION_VOTE, 2, 2, false},
    {"__match_any_sync", NULL, OPERATION_MATCH, 2, 2, false},
    {"__match_all_sync", NULL, OPERATION_MATCH, 3, 3, false},
    {"__reduce_add_sync", NULL, OPERATION_REDUCE, 2, 2, false},
    {"__reduce_min_sync", NULL, OPERATION_REDUCE, 2, 2, false},
    {"__reduce_max_sync", NULL, OPERATION_REDUCE, 2, 2, false},
    {"__reduce_and_sync", NULL, OPERATION_REDUCE, 2, 2, false},
    {"__reduce_or_sync", NULL, OPERATION_REDUCE, 2, 2, false},
    {"__reduce_xor_sync", NULL, OPERATION_REDUCE, 2, 2, false},
    {"__syncwarp", NULL, OPERATION_SYNCWARP, 0, 1, false},
};

const Primitive *primitive_find(const char *name)
{
    const bool may_be_one = (name[0] == '_' && name[1] == '_' && name[2] && strchr("sbaumr", name[2])) ||
                            among(name, "ballot any all");
    for (size_t i = 0; i < G_N_ELEMENTS(primitives) && may_be_one; i++)
        if (same(primitives[i].name, name))
            return &primitives[i];
    return NULL;
}

bool primitive_starts_with(const char *prefix)
{
    for (size_t i = 0; i < G_N_ELEMENTS(primitives); i++)
        if (primitives[i].sync_name && !primitives[i].bare && g_str_has_prefix(primitives[i].name, prefix))
            return true;
    return false;
}

int shuffle_control_width(Operation operation, int64_t control)
{
    enum { LAST_LANE = 31, SEGMENT_SHIFT = 8 };
    int width = LAST_LANE + 1 - (int)(control >> SEGMENT_SHIFT & LAST_LANE);
    bool is_usual = (control & LAST_LANE) == (operation == OPERATION_SHUFFLE_UP ? 0 : LAST_LANE);
    return is_usual && !(width & (width - 1)) ? width : 0;
}

Operation operation_of_instruction(const PtxInstruction *instruction)
{
    if (instruction->family > PTX_VOTE)
        return instruction->family == PTX_WARP_BARRIER ? OPERATION_SYNCWARP
               : instruction->family == PTX_REDUCE     ? OPERATION_REDUCE
                                                       : OPERATION_MATCH;
    static const char *const modes[] = {"idx", "up", "down", "bfly", "ballot", "all any uni"};
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++)
        if (among(instruction->mode, modes[i]))
            return (Operation)i;
    return OPERATION_MATCH;
}

static gpointer index_builtins(G_GNUC_UNUSED gpointer unused)
{
    static const char *const names[] = {
        [BUILTIN_PURE] =
            "abs labs llabs fabs fabsf floor floorf ceil ceilf round roundf rint rintf trunc truncf "
            "sqrt sqrtf rsqrt rsqrtf exp expf exp2 exp2f log logf log2 log2f log10 log10f pow powf "
            "sin sinf cos cosf tan tanf tanh tanhf fmod fmodf fma fmaf isnan isinf isfinite __expf "
            "__logf __log2f __powf __fdividef __popc __popcll __brev __brevll __byte_perm __mul24 "
            "__umul24 __mulhi __umulhi __mul64hi __umul64hi __float_as_int __int_as_float "
            "__float_as_uint __uint_as_float __double_as_longlong __longlong_as_double "
            "__double2hiint __double2loint __hiloint2double __float2int_rn __float2int_rz "
            "__float2int_rd __float2int_ru __float2half __half2float __builtin_expect",
        [BUILTIN_SYMMETRIC] = "min max umin umax llmin llmax ullmin ullmax fmin fminf fmax fmaxf",
        [BUILTIN_LOAD] = "__ldg",
        [BUILTIN_FRESH_LOAD] = "__ldca __ldcg __ldcs __ldcv __ldlu",
        [BUILTIN_BARRIER] =
            "__syncthreads __syncthreads_and __syncthreads_or __syncthreads_count __barrier_sync "
            "__barrier_sync_count",
        [BUILTIN_FIND_LANE] = "__ffs __ffsll __clz __clzll __fns",
        [BUILTIN_ACTIVE_MASK] = "__activemask",
    };
    GHashTable *builtins = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char **words = g_strsplit(names[i] ? names[i] : "", " ", 0);
        for (char **word = words; *word; word++)
            g_hash_table_insert(builtins, *word, GUINT_TO_POINTER(i));
    }
    return builtins;
}

Builtin builtin_find(const char *name)
{
    static GOnce builtins = G_ONCE_INIT;
    gpointer builtin = NULL;
    if (g_hash_table_lookup_extended(g_once(&builtins, index_builtins, NULL), name, NULL, &builtin))
        return (Builtin)GPOINTER_TO_UINT(builtin);
    if (g_str_has_prefix(name, "cudaFunc") || g_str_has_prefix(name, "cudaOccupancy"))
        return BUILTIN_CONFIGURE;
    return g_str_has_prefix(name, "atomic") ? BUILTIN_ATOMIC : BUILTIN_UNKNOWN;
}

bool toolkit_may_declare(const char *name)
{
    static const char *const maths =
        "acos acosh asin asinh atan atan2 atanh cbrt copysign cosh cospi erf erfc erfcinv erfcx erfinv exp10 "
        "expm1 "
        "fdim fdivide frexp hypot ilogb j0 j1 jn ldexp lgamma llrint llround log1p logb lrint lround modf "
        "nan "
        "nearbyint nextafter norm norm3d norm4d normcdf normcdfinv rcbrt remainder remquo rhypot rnorm "
        "rnorm3d "
        "rnorm4d saturate scalbln scalbn signbit sincos sincospi sinh sinpi tgamma y0 y1 yn";
    g_autofree char *stem = g_strndup(name, strlen(name) - g_str_has_suffix(name, "f"));
    return builtin_find(name) || among(name, maths) || among(stem, maths) || g_str_has_prefix(name, "__") ||
           among(name, "malloc free memcpy memset printf clock mul24 umul24 mulhi mul64hi");
}

bool name_suggests_thread(const char *name)
{
    return strcasestr(name, "lane") || g_str_has_prefix(name, "elect") ||
           (strcasestr(name, "thread") && !strcasestr(name, "threads") && !g_str_has_prefix(name, "this_"));
}

bool name_suggests_warp_size(const char *name)
{
    return strcasestr(name, "warp") &&
           g_regex_match_simple("(^|_)(warp_?(size|sz|width|threads|lanes)|(threads|lanes)_per_warp)_*$",
                                name, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

bool is_shuffled_type_word(const char *word)
{
    return among(word, "const volatile signed unsigned int long float double uint int32_t uint32_t int64_t "
                       "uint64_t size_t std :: half half2 __half __half2");
}
