// A project's own macros count only where they stand for the toolkit, as `#define LIB_ARCH __CUDA_ARCH__`
// does. Any other may be set by the build, so both arms of a test on it are live.
#include "lib/pp/worlds.h"

const World worlds[] = {
    {WORLD_DEVICE, 12040, 750},     {WORLD_DEVICE, 13000, 900},     {WORLD_DEVICE, 13000, 1000},
    {WORLD_DEVICE, 13000, 1200},    {WORLD_DEVICE, 12000, 860},     {WORLD_DEVICE, 11080, 800},
    {WORLD_DEVICE, 11000, 700},     {WORLD_DEVICE, 11040, 610},     {WORLD_DEVICE, 10020, 600},
    {WORLD_DEVICE, 10010, 530},     {WORLD_DEVICE, 10000, 520},     {WORLD_DEVICE, 10000, 500},
    {WORLD_DEVICE, 9020, 370},      {WORLD_DEVICE, 9010, 350},      {WORLD_DEVICE, 9000, 320},
    {WORLD_DEVICE, 9000, 300},      {WORLD_HOST, 12040, 0},         {WORLD_OLD_TOOLKIT, 8000, 600},
    {WORLD_OLD_TOOLKIT, 7050, 520}, {WORLD_OLD_TOOLKIT, 7000, 350}, {WORLD_OLD_TOOLKIT, 5000, 300},
    {WORLD_OLD_GPU, 8000, 210},     {WORLD_OLD_GPU, 8000, 200},     {WORLD_OLD_GPU, 6000, 130},
    {WORLD_OLD_GPU, 6000, 120},     {WORLD_OLD_GPU, 3000, 100},     {WORLD_HIP, 0, 0},
    {WORLD_EDITOR, 12040, 0},       {WORLD_NOT_CUDA, 0, 0},
};
const int world_count = G_N_ELEMENTS(worlds);

enum { UNDEFINED = -1, NOT_OF_THE_TOOLKIT = -2 };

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

static int toolkit_macro(const World *world, const char *name)
{
    if (among(name,
              "__HIP__ __HIPCC__ __HCC__ __HIP_DEVICE_COMPILE__ __HIP_PLATFORM_AMD__ __HIP_PLATFORM_HCC__ "
              "USE_ROCM __AMDGCN__"))
        return world->kind == WORLD_HIP ? 1 : UNDEFINED;
    if (among(name, "__INTELLISENSE__ __CDT_PARSER__ __JETBRAINS_IDE__ __CLION_IDE__ __RESHARPER__"))
        return world->kind == WORLD_EDITOR ? 1 : UNDEFINED;
    if (!among(name, cuda_macros))
        return NOT_OF_THE_TOOLKIT;
    if (!world->version || (g_str_has_prefix(name, "__CUDACC_VER") && world->version < 7050))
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
    return toolkit_macro(&worlds[0], name) != NOT_OF_THE_TOOLKIT;
}

char *world_defines(const World *world)
{
    GString *text = g_string_new(NULL);
    g_auto(GStrv) names = g_strsplit(cuda_macros, " ", -1);
    for (char **name = names; *name; name++)
        if (toolkit_macro(world, *name) >= 0)
            g_string_append_printf(text, "#define %s %d\n", *name, toolkit_macro(world, *name));
    return g_string_free(text, FALSE);
}

typedef struct {
    Sources *sources;
    int world;
    bool default_build; // macros that nothing defines are undefined, not unknown
    bool saw_toolkit;
} Question;

typedef struct {
    Operand defined, value;
} Meaning;

static Operand lookup(void *context, const char *name, bool defined);

static Operand test_arm(Question *question, const Outline *outline, uint32_t arm)
{
    g_autoptr(GPtrArray) words = arm_condition(outline, arm);
    return operand_truth(condition_evaluate(words, lookup, question));
}

// Whether the arm's own chain rules it out; `basis` says on what grounds.
static bool chain_excludes(Question *question, const Outline *outline, uint32_t arm, Basis *basis)
{
    if (arm == outline->include_guard)
        return false;
    for (uint32_t at = arm; at; at = arm_at(outline, at)->previous) {
        Operand test = test_arm(question, outline, at);
        *basis = test.basis;
        if (test.known && test.value == (at != arm))
            return true;
    }
    return false;
}

static Operand body_value(Question *question, const Macro *macro)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    for (uint32_t i = macro->body; i < macro->end && !macro->parameters; i++)
        g_ptr_array_add(words, (char *)macro->outline->tokens[i].text);
    return condition_evaluate(words, lookup, question);
}

static Meaning meaning_in_tree(Question *question, const char *name)
{
    const GPtrArray *macros = sources_definitions(question->sources, name);
    Question inner = {question->sources, question->world, true, false};
    Operand value = operand_of(BASIS_LITERAL, 0);
    bool defined = false;
    EACH (Macro, macro, macros) {
        Basis basis;
        uint32_t arm = macro->outline->tokens[macro->name].arm;
        while (arm && !chain_excludes(&inner, macro->outline, arm, &basis))
            arm = arm_at(macro->outline, arm)->parent;
        if (arm)
            continue;
        Operand own = body_value(&inner, macro);
        own.known &= !defined || (value.known && value.value == own.value);
        value = own;
        defined = true;
    }
    value.basis = inner.saw_toolkit ? BASIS_TOOLKIT : BASIS_PROJECT;
    value.known &= defined || inner.saw_toolkit;
    return (Meaning){operand_of(value.basis, defined), value};
}

static Operand lookup(void *context, const char *name, bool defined)
{
    Question *question = context;
    int value = toolkit_macro(&worlds[question->world], name);
    if (value != NOT_OF_THE_TOOLKIT) {
        question->saw_toolkit = true;
        return operand_of(BASIS_TOOLKIT, defined ? value >= 0 : MAX(value, 0));
    }
    g_autofree char *key = g_strdup_printf("%d %s", question->world, name);
    Meaning *meaning = g_hash_table_lookup(question->sources->toolkit_macros, key);
    if (!meaning) {
        // Until it is known, a macro is undefined, as it is in the `#ifndef` around its own default.
        meaning = g_new0(Meaning, 1);
        meaning->defined = operand_of(BASIS_PROJECT, 0);
        g_hash_table_insert(question->sources->toolkit_macros, g_steal_pointer(&key), meaning);
        *meaning = meaning_in_tree(question, name);
    }
    Operand result = defined ? meaning->defined : meaning->value;
    question->saw_toolkit |= result.basis == BASIS_TOOLKIT;
    if (question->default_build && result.basis != BASIS_TOOLKIT && !meaning->defined.value)
        return operand_of(BASIS_LITERAL, 0);
    return result;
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
    for (guint i = chain->len; i-- > 0;) {
        uint32_t at = g_array_index(chain, uint32_t, i);
        Arm *inner = arm_at(outline, at);
        const Arm *outer = arm_at(outline, inner->parent);
        inner->never = outer->never;
        for (int world = 0; world < world_count; world++) {
            Question question = {sources, world, false, false};
            Basis basis = BASIS_LITERAL;
            if (!chain_excludes(&question, outline, at, &basis))
                inner->possible |= (WorldSet)1 << world;
            else if (basis == BASIS_LITERAL)
                inner->never = true;
        }
        // An arm that no world allows waits for a switch that we do not know, or for a GPU that we do not
        // list.
        inner->possible = inner->possible ? inner->possible & outer->possible : outer->possible;
        inner->classified = true;
    }
    return arm;
}

WorldSet arm_worlds(Sources *sources, Outline *outline, uint32_t arm)
{
    const Arm *classified = classify(sources, outline, arm);
    return classified->never ? 0 : classified->possible;
}

const char *arm_kept_because(Sources *sources, Outline *outline, uint32_t arm)
{
    static const char *const reasons[] = {
        [WORLD_HOST] = "it is never compiled for a GPU that has `_sync` forms",
        [WORLD_OLD_TOOLKIT] = "it is in the arm for toolkits before CUDA 9",
        [WORLD_OLD_GPU] = "it is in an arm for GPUs that no toolkit pairs with `_sync` forms",
        [WORLD_HIP] = "it is in an arm for HIP",
        [WORLD_EDITOR] = "only editors read its arm",
        [WORLD_NOT_CUDA] = "its arm is not compiled as CUDA",
    };
    WorldSet possible = arm_worlds(sources, outline, arm);
    if (possible & worlds_of(WORLD_DEVICE))
        return NULL;
    return possible ? reasons[worlds[__builtin_ctz(possible)].kind] : "its arm is never compiled";
}

bool chain_may_be_skipped(Sources *sources, Outline *outline, uint32_t last)
{
    WorldSet around = arm_worlds(sources, outline, arm_at(outline, last)->parent) & worlds_of(WORLD_DEVICE);
    for (int world = 0; world < world_count; world++) {
        Question question = {sources, world, false, false};
        bool skipped = around >> world & 1;
        for (uint32_t arm = last; arm && skipped; arm = arm_at(outline, arm)->previous) {
            Operand test = test_arm(&question, outline, arm);
            skipped = !test.known || !test.value;
        }
        if (skipped)
            return true;
    }
    return false;
}
