// An arm is ruled out only if no toolkit, GPU or setting of the project's switches lets it and all the arms
// around it be taken. meanings.c evaluates the conditions.
#include "lib/pp/meanings.h"

const World worlds[] = {
    {WORLD_DEVICE, 12040, 750, false},
    {WORLD_DEVICE, 13000, 900, false},
    {WORLD_DEVICE, 13000, 1000, false},
    {WORLD_DEVICE, 13000, 1200, false},
    {WORLD_DEVICE, 12000, 860, false},
    {WORLD_DEVICE, 11080, 800, false},
    {WORLD_DEVICE, 11000, 700, false},
    {WORLD_DEVICE, 11040, 610, false},
    {WORLD_DEVICE, 10020, 600, false},
    {WORLD_DEVICE, 10010, 530, false},
    {WORLD_DEVICE, 10000, 520, false},
    {WORLD_DEVICE, 10000, 500, false},
    {WORLD_DEVICE, 9020, 370, false},
    {WORLD_DEVICE, 9010, 350, false},
    {WORLD_DEVICE, 9000, 320, false},
    {WORLD_DEVICE, 9000, 300, false},
    {WORLD_HOST, 12040, 0, false},
    {WORLD_OLD_TOOLKIT, 8000, 600, false},
    {WORLD_OLD_TOOLKIT, 7050, 520, false},
    {WORLD_OLD_TOOLKIT, 7000, 350, false},
    {WORLD_OLD_TOOLKIT, 5000, 300, false},
    {WORLD_OLD_GPU, 8000, 210, false},
    {WORLD_OLD_GPU, 8000, 200, false},
    {WORLD_OLD_GPU, 6000, 130, false},
    {WORLD_OLD_GPU, 6000, 120, false},
    {WORLD_OLD_GPU, 3000, 100, false},
    {WORLD_HIP, 0, 0, false},
    {WORLD_EDITOR, 12040, 0, false},
    {WORLD_NOT_CUDA, 0, 0, false},
};
const int world_count = G_N_ELEMENTS(worlds);

static const Gpu gpus[] = {
    {300, 0, 10020},        {320, 0, 10020},        {350, 0, 11080},        {370, 0, 11080},
    {500, 0, 12090},        {520, 0, 12090},        {530, 0, 12090},        {600, 0, 12090},
    {610, 0, 12090},        {620, 0, 12090},        {700, 0, 12090},        {720, 0, 12090},
    {750, 10000, INT_MAX},  {800, 11000, INT_MAX},  {860, 11010, INT_MAX},  {870, 11040, INT_MAX},
    {890, 11080, INT_MAX},  {900, 11080, INT_MAX},  {1000, 12080, INT_MAX}, {1010, 12080, 12090},
    {1030, 12090, INT_MAX}, {1100, 13000, INT_MAX}, {1200, 12080, INT_MAX}, {1210, 12090, INT_MAX},
    {880, 13000, INT_MAX},  {100, 0, 6000},         {110, 0, 6050},         {120, 0, 6050},
    {130, 0, 6050},         {200, 0, 8000},         {210, 0, 8000}};

enum { MOST_SWITCHES = 6, MOST_OUTER_ARMS = 32 };

static const char cuda_macros[] =
    "__CUDACC__ __NVCC__ __CUDA_ARCH__ CUDA_VERSION CUDART_VERSION "
    "__CUDACC_VER_MAJOR__ __CUDACC_VER_MINOR__ __CUDACC_VER_BUILD__ __CUDACC_VER__";

WorldSet worlds_of(WorldKind kind)
{
    WorldSet set = 0;
    for (int i = 0; i < world_count; i++)
        set |= (WorldSet)(worlds[i].kind == kind) << i;
    return set;
}

WorldSet worlds_without_lockstep(void)
{
    enum { VOLTA = 700 };
    WorldSet set = 0;
    for (int i = 0; i < world_count; i++)
        set |= (WorldSet)(worlds[i].arch >= VOLTA) << i;
    return set;
}

const Gpu *gpu_find(const char *number)
{
    for (size_t i = 0; i < G_N_ELEMENTS(gpus); i++)
        if (gpus[i].arch == g_ascii_strtoll(number, NULL, 10) * 10)
            return &gpus[i];
    return NULL;
}

static bool is_documentation_macro(const char *name)
{
    const char *word = strstr(name, "DOXYGEN");
    return word && (word == name || word[-1] == '_');
}

bool is_customary_macro(const char *name)
{
    return same(name, "USE_ROCM") || is_documentation_macro(name);
}

int world_macro(const World *world, const char *name)
{
    if (among(name,
              "__HIP__ __HIPCC__ __HCC__ __HIP_DEVICE_COMPILE__ __HIP_PLATFORM_AMD__ __HIP_PLATFORM_HCC__ "
              "USE_ROCM __AMDGCN__"))
        return world->kind == WORLD_HIP ? 1 : UNDEFINED;
    if (among(name, "__INTELLISENSE__ __CDT_PARSER__ __JETBRAINS_IDE__ __CLION_IDE__ __RESHARPER__") ||
        is_documentation_macro(name))
        return world->kind == WORLD_EDITOR ? 1 : UNDEFINED;
    if (!among(name, cuda_macros))
        return NOT_OF_THE_WORLD;
    if (!world->version || (world->kind == WORLD_NOT_CUDA && *name == '_') ||
        (world->is_not_nvcc && same(name, "__NVCC__")) ||
        (g_str_has_prefix(name, "__CUDACC_VER") && world->version < 7050))
        return UNDEFINED;
    if (same(name, "__CUDA_ARCH__"))
        return world->arch ? world->arch : UNDEFINED;
    if (same(name, "__CUDACC_VER_MAJOR__"))
        return world->version / 1000;
    if (same(name, "__CUDACC_VER_MINOR__"))
        return world->version % 1000 / 10;
    if (same(name, "__CUDACC_VER__"))
        return world->version * 10;
    return g_str_has_suffix(name, "_VERSION") ? world->version : 1;
}

bool is_toolkit_macro(const char *name)
{
    return world_macro(&worlds[0], name) != NOT_OF_THE_WORLD;
}

char *world_defines(const World *world)
{
    GString *text = g_string_new(NULL);
    g_auto(GStrv) names = g_strsplit(cuda_macros, " ", -1);
    for (char **name = names; *name; name++)
        if (world_macro(world, *name) >= 0)
            g_string_append_printf(text, "#define %s %d\n", *name, world_macro(world, *name));
    return g_string_free(text, FALSE);
}

static bool excludes(Operand taken)
{
    return taken.known && !taken.value;
}

// Whether the arm and those around it can all be taken. A switch that leaves a definition open is tried both
// ways, since `#ifdef LIB_CUDA` and `#if LIB_CUDA_VERSION < 9000` may hang on the same one.
static bool can_reach(Question *question, const Outline *outline, uint32_t arm, int switched)
{
    question->reads.open_switch = NULL;
    for (uint32_t at = arm, count = 0; at && count <= MOST_OUTER_ARMS;
         at = arm_at(outline, at)->parent, count++)
        if (arm_at(outline, at)->narrows && excludes(test_chain(question, outline, at)))
            return false;
    const char *open = question->reads.open_switch, *before = question->switches;
    if (!open || switched == MOST_SWITCHES)
        return true;
    bool reached = false;
    for (const char *sign = "-+"; *sign && !reached; sign++) {
        g_autofree char *switches = g_strdup_printf("%s %c%s", before ? before : "", *sign, open);
        question->switches = switches;
        reached = can_reach(question, outline, arm, switched + 1);
    }
    question->switches = before;
    return reached;
}

// The list of worlds is a sample. This tries each toolkit with `_sync` on each GPU that it supports.
static bool some_device_reaches(Sources *sources, const Outline *outline, uint32_t arm)
{
    static const int versions[] = {9000,  9010,  9020,  10000, 10010, 10020, 11000, 11010, 11020,
                                   11030, 11040, 11050, 11060, 11070, 11080, 12000, 12010, 12020,
                                   12030, 12040, 12050, 12060, 12080, 12090, 13000, 13010};
    Question question = {.sources = sources};
    for (size_t gpu = 0; gpu < G_N_ELEMENTS(gpus) && (!gpu || question.reads.arch || question.reads.version);
         gpu++) {
        for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
            if (versions[i] < gpus[gpu].since || versions[i] > gpus[gpu].until)
                continue;
            question.world = (World){WORLD_DEVICE, versions[i], gpus[gpu].arch, false};
            if (can_reach(&question, outline, arm, 0))
                return true;
            if (!question.reads.version)
                break;
        }
    }
    return false;
}

// clang and NVRTC lack __NVCC__, and nvc++ has one pass with no __CUDA_ARCH__. That is asked only of an arm
// with a warp primitive: to take all else that they see for another build would double the work.
static bool other_compiler_reaches(Sources *sources, const Outline *outline, uint32_t index)
{
    const Arm *arm = arm_at(outline, index);
    bool has_primitive = false, is_for_one_pass = false;
    for (uint32_t at = arm->hash; at < arm->end; at++) {
        const char *text = token_at(outline, at)->text;
        has_primitive |= !token_is(outline, at - 1, "define") &&
                         (g_str_has_prefix(text, "__shfl") || among(text, "__ballot __any __all") ||
                          strstr(text, "shfl."));
        is_for_one_pass |= at < arm->body && among(text, "_NVHPC_CUDA __NVCOMPILER");
    }
    Question question = {
        .sources = sources,
        .world = {WORLD_DEVICE, worlds[0].version, is_for_one_pass ? 0 : worlds[0].arch, true}};
    return has_primitive && can_reach(&question, outline, index, 0);
}

// The arm around it has been classified.
static void classify_one(Sources *sources, Outline *outline, uint32_t index)
{
    Arm *arm = arm_at(outline, index);
    const Arm *outer = arm_at(outline, arm->parent);
    arm->classified = true;
    arm->never = outer->never;
    arm->possible = outer->possible;
    bool some_allow = false, tests_toolkit = false;
    for (int world = 0; world < world_count && !arm->never && !(some_allow && tests_toolkit); world++) {
        Question question = {.sources = sources, .world = worlds[world]};
        Operand taken = test_chain(&question, outline, index);
        arm->never = excludes(taken) && taken.basis == BASIS_LITERAL;
        some_allow |= !excludes(taken);
        tests_toolkit |= question.reads.toolkit;
    }
    // An arm that no world allows waits for a switch that we do not know, or for a GPU that we do not list.
    arm->narrows = some_allow && !arm->never;
    if (!arm->narrows || !tests_toolkit)
        return;
    for (int world = 0; world < world_count; world++) {
        Question question = {.sources = sources, .world = worlds[world]};
        if (outer->possible >> world & 1 &&
            (excludes(test_chain(&question, outline, index)) ||
             (question.reads.open_switch && !can_reach(&question, outline, index, 0))))
            arm->possible &= ~((WorldSet)1 << world);
    }
    const WorldSet devices = outer->possible & worlds_of(WORLD_DEVICE);
    if (devices && !(arm->possible & devices) &&
        (some_device_reaches(sources, outline, index) || other_compiler_reaches(sources, outline, index)))
        arm->possible |= devices;
}

static const Arm *classify(Sources *sources, Outline *outline, uint32_t index)
{
    Arm *arm = arm_at(outline, index);
    if (arm->classified)
        return arm;
    g_autoptr(GArray) chain = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t at = index; at && !arm_at(outline, at)->classified; at = arm_at(outline, at)->parent)
        g_array_append_val(chain, at);
    arm_at(outline, 0)->possible = ((WorldSet)1 << world_count) - 1;
    for (guint i = chain->len; i-- > 0;)
        classify_one(sources, outline, g_array_index(chain, uint32_t, i));
    return arm;
}

WorldSet arm_worlds(Sources *sources, Outline *outline, uint32_t arm)
{
    const Arm *classified = classify(sources, outline, arm);
    return classified->never ? 0 : classified->possible;
}

bool arm_is_current(Sources *sources, Outline *outline, uint32_t arm)
{
    static const World current[] = {{WORLD_HOST, 13000, 0, false},
                                    {WORLD_NOT_CUDA, 13000, 0, false},
                                    {WORLD_DEVICE, 13000, 750, false},
                                    {WORLD_DEVICE, 13000, 1200, false}};
    for (size_t i = 0; i < G_N_ELEMENTS(current) && !classify(sources, outline, arm)->never; i++)
        if (can_reach(&(Question){.sources = sources, .world = current[i]}, outline, arm, 0))
            return true;
    return false;
}

const char *arm_kept_because(Sources *sources, Outline *outline, uint32_t arm)
{
    static const char *const reasons[] = {
        [WORLD_HOST] = "it is never compiled for a GPU that has `_sync` forms",
        [WORLD_OLD_TOOLKIT] = "it is in the #if branch for toolkits before CUDA 9",
        [WORLD_OLD_GPU] = "it is in an #if branch for GPUs that no toolkit pairs with `_sync` forms",
        [WORLD_HIP] = "it is in an #if branch for HIP",
        [WORLD_EDITOR] = "only editors and documentation tools read its #if branch",
        [WORLD_NOT_CUDA] = "its #if branch is not compiled as CUDA",
    };
    WorldSet possible = arm_worlds(sources, outline, arm);
    if (possible & worlds_of(WORLD_DEVICE))
        return NULL;
    return possible ? reasons[worlds[__builtin_ctz(possible)].kind] : "its #if branch is never compiled";
}

WorldSet chain_skipping_worlds(Sources *sources, Outline *outline, uint32_t last)
{
    WorldSet found = 0;
    WorldSet around = arm_worlds(sources, outline, arm_at(outline, last)->parent) & worlds_of(WORLD_DEVICE);
    for (int world = 0; world < world_count; world++) {
        Question question = {.sources = sources, .world = worlds[world]};
        bool skipped = around >> world & 1;
        for (uint32_t arm = last; arm && skipped; arm = arm_at(outline, arm)->previous) {
            Operand test = test_arm(&question, outline, arm);
            skipped = !test.known || !test.value;
        }
        found |= (WorldSet)skipped << world;
    }
    return found;
}
