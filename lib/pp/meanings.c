#include "lib/pp/meanings.h"
#include "lib/pp/search.h"

typedef struct {
    Operand defined, value;
    Reads reads;
    bool is_pending; // it is being worked out
} Meaning;

// The evaluation of one condition or macro body.
typedef struct {
    Question *question;
    const Outline *outline;
    bool in_definition;
    bool tests_itself;        // the macro that is being worked out, as in the `#ifndef` around its default
    const char *first_switch; // that it has met
} Evaluation;

static const Operand unknown = {.basis = BASIS_TOOLKIT};

static Operand look_up(void *context, const char *name, bool defined);

static Operand evaluate_arm(Evaluation *evaluation, uint32_t arm)
{
    g_autoptr(GPtrArray) words = arm_condition(evaluation->outline, arm);
    return operand_truth(condition_evaluate(words, look_up, evaluation));
}

static Operand evaluate_chain(Evaluation *evaluation, uint32_t arm)
{
    bool certain = true;
    for (uint32_t at = arm == evaluation->outline->include_guard ? 0 : arm; at;
         at = arm_at(evaluation->outline, at)->previous) {
        Operand test = evaluate_arm(evaluation, at);
        if (test.known && test.value == (at != arm))
            return operand_of(test.basis, false);
        certain &= test.known;
    }
    return certain ? operand_of(BASIS_TOOLKIT, true) : unknown;
}

Operand test_arm(Question *question, const Outline *outline, uint32_t arm)
{
    return evaluate_arm(&(Evaluation){.question = question, .outline = outline}, arm);
}

Operand test_chain(Question *question, const Outline *outline, uint32_t arm)
{
    return evaluate_chain(&(Evaluation){.question = question, .outline = outline}, arm);
}

// `#ifndef LIB_H`, `#define LIB_H` around the token, in a file that has more than that.
static bool guards(const Outline *outline, uint32_t index, uint32_t token)
{
    const Arm *arm = arm_at(outline, index);
    return token_is(outline, arm->hash + 1, "ifndef") && token_is(outline, arm->body + 1, "define") &&
           token > arm->body + 2 && token_is(outline, arm->body + 2, token_at(outline, arm->hash + 2)->text);
}

// Whether the arms around a token are all taken.
static Operand is_reached(Evaluation *evaluation, uint32_t token)
{
    const Outline *outline = evaluation->outline;
    Operand reached = operand_of(BASIS_TOOLKIT, true);
    for (uint32_t arm = outline->tokens[token].arm; arm; arm = arm_at(outline, arm)->parent) {
        Operand taken = guards(outline, arm, token) ? reached : evaluate_chain(evaluation, arm);
        if (taken.known && !taken.value)
            return taken;
        reached.known &= taken.known;
    }
    return reached;
}

typedef bool FileTest(Sources *sources, const Outline *outline, const char *name);

static bool ask_once(Sources *sources, FileTest *test, const Outline *outline, const char *name)
{
    g_autofree char *key = g_strdup_printf("%p %s", (const void *)outline, name);
    bool *answer = g_hash_table_lookup(sources->toolkit_macros, key);
    if (!answer) {
        bool found = test(sources, outline, name);
        g_hash_table_insert(sources->toolkit_macros, g_steal_pointer(&key),
                            answer = g_memdup2(&found, sizeof found));
    }
    return *answer;
}

static Operand reached_with(Sources *sources, HipOnNvidia hip, const Outline *outline, uint32_t token)
{
    Question question = {.sources = sources, .world = worlds[0], .hip = hip};
    return is_reached(&(Evaluation){.question = &question, .outline = outline}, token);
}

// An #include under `#ifdef __HIPCC__` cannot be what defines that macro.
static bool nvcc_may_include(Sources *sources, G_GNUC_UNUSED const Outline *anywhere, const char *header)
{
    g_autoptr(GPtrArray) files = search_directives(sources, header);
    EACH (SourceFile, file, files)
        EACH (Include, line, sources_outline(sources, file)->includes) {
            Operand reached = line->name && g_str_has_suffix(line->name, header)
                                  ? reached_with(sources, HIP_ABSENT, file->outline, line->hash)
                                  : operand_of(BASIS_LITERAL, false);
            if (!reached.known || reached.value)
                return true;
        }
    return false;
}

// `#if defined(__NVCC__) && defined(__HIPCC__)`, `#error`
static bool rejects_hip_on_nvidia(Sources *sources, const Outline *outline, G_GNUC_UNUSED const char *name)
{
    for (uint32_t at = 0; at < outline->count; at = line_after(outline, at)) {
        if (!outline->tokens[at].in_directive || !token_is(outline, at + 1, "error"))
            continue;
        Operand with = reached_with(sources, HIP_PRESENT, outline, at),
                without = reached_with(sources, HIP_ABSENT, outline, at);
        if (with.known && with.value && without.known && !without.value)
            return true;
    }
    return false;
}

static bool builds_define(Sources *sources, const Outline *outline, const char *name)
{
    const size_t length = strlen(name);
    EACH (BuildFlags, flags, outline->file ? build_flags_all(sources->builds, outline->file) : NULL)
        EACH (char, definition, flags->defines)
            if (strcspn(definition, "=(") == length && strncmp(definition, name, length) == 0)
                return true;
    return false;
}

static bool may_have_hip(const Evaluation *evaluation, const char *name)
{
    static const char *const headers[] = {"hip_runtime.h", "hip_runtime_api.h", "hip_common.h", "hip_fp16.h",
                                          "hip_cooperative_groups.h"};
    Sources *sources = evaluation->question->sources;
    bool included = builds_define(sources, evaluation->outline, name);
    for (size_t i = 0; i < G_N_ELEMENTS(headers) && !included; i++)
        included = ask_once(sources, nvcc_may_include, NULL, headers[i]);
    return included && !ask_once(sources, rejects_hip_on_nvidia, evaluation->outline, "#error");
}

// Whether the tree's definitions may not be what this file sees: a flag sets the macro, or the file is a unit
// that includes none of them.
static bool is_set_otherwise(Sources *sources, const Outline *outline, const char *name)
{
    if (builds_define(sources, outline, name))
        return true;
    if (!outline->file || !sources_is_cuda_unit(sources, outline->file) ||
        sources_includers(sources, outline->file)->len)
        return false;
    g_autoptr(GPtrArray) below = sources_below(sources, outline->file);
    EACH (Macro, macro, sources_definitions(sources, name))
        if (g_ptr_array_find(below, macro->outline->file, NULL))
            return false;
    return true;
}

static Operand value_of_body(Evaluation *evaluation, const Macro *macro)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    for (uint32_t i = macro->body; i < macro->end && !macro->parameters; i++)
        g_ptr_array_add(words, (char *)macro->outline->tokens[i].text);
    return condition_evaluate(words, look_up, evaluation);
}

static Meaning meaning_in_tree(Question question, const char *name)
{
    const GPtrArray *macros = sources_definitions(question.sources, name);
    question.reads = (Reads){0};
    Operand value = operand_of(BASIS_LITERAL, 0);
    bool may_be_defined = false, is_defined = false, is_default = false;
    EACH (Macro, macro, macros) {
        Evaluation evaluation = {.question = &question, .outline = macro->outline, .in_definition = true};
        Operand reached = is_reached(&evaluation, macro->name);
        if (reached.known && !reached.value)
            continue;
        if (!reached.known && !question.reads.open_switch)
            question.reads.open_switch = evaluation.first_switch;
        is_default |= evaluation.tests_itself;
        Operand own = value_of_body(&evaluation, macro);
        own.known &= !may_be_defined || (value.known && value.value == own.value);
        value = own;
        may_be_defined = true;
        is_defined |= reached.known;
    }
    const Reads reads = question.reads;
    Operand defined = operand_of(reads.toolkit ? BASIS_TOOLKIT : BASIS_PROJECT, may_be_defined);
    defined.known = is_defined || !may_be_defined;
    value.basis = defined.basis;
    value.known &= reads.toolkit ? defined.known : may_be_defined;
    // A default is a switch even if it stands under `#ifdef __CUDACC__`.
    value.known &= !(is_default && reads.toolkit && !reads.version && !reads.arch &&
                     question.world.kind == WORLD_DEVICE);
    return (Meaning){defined, value, reads, false};
}

static const Meaning *meaning_of(const Question *question, const char *name)
{
    const World *world = &question->world;
    g_autofree char *key =
        g_strdup_printf("%s %d %d %d %d %s", name, world->kind, world->version, world->arch, question->hip,
                        question->switches ? question->switches : "");
    Meaning *meaning = g_hash_table_lookup(question->sources->toolkit_macros, key);
    if (!meaning) {
        meaning = g_new0(Meaning, 1);
        meaning->is_pending = true;
        g_hash_table_insert(question->sources->toolkit_macros, g_steal_pointer(&key), meaning);
        *meaning = meaning_in_tree(*question, name);
    }
    return meaning;
}

static Operand look_up_in_world(Evaluation *evaluation, const char *name, bool defined, int value)
{
    Question *question = evaluation->question;
    question->reads.toolkit = true;
    question->reads.arch |= !defined && same(name, "__CUDA_ARCH__");
    question->reads.version |= !defined && strstr(name, "_VER");
    const WorldKind kind = question->world.kind;
    if ((same(name, "__HIPCC__") && (kind == WORLD_DEVICE || kind == WORLD_HOST)) ||
        (same(name, "__HIP_DEVICE_COMPILE__") && kind == WORLD_DEVICE)) {
        if (question->hip == HIP_IF_INCLUDED && may_have_hip(evaluation, name))
            return unknown;
        value = question->hip == HIP_PRESENT ? 1 : value;
    }
    return operand_of(BASIS_TOOLKIT, defined ? value >= 0 : MAX(value, 0));
}

static bool is_switched(const Question *question, char sign, const char *name)
{
    g_autofree char *word = question->switches ? g_strdup_printf("%c%s", sign, name) : NULL;
    return word && among(word, question->switches);
}

static Operand look_up_switch(Evaluation *evaluation, const char *name, bool defined, const Meaning *meaning)
{
    if (is_switched(evaluation->question, '-', name))
        return operand_of(BASIS_TOOLKIT, 0);
    if (is_switched(evaluation->question, '+', name))
        return operand_of(BASIS_TOOLKIT, !defined && meaning->value.known && meaning->value.value
                                             ? meaning->value.value
                                             : 1);
    // A name such as _NVHPC_CUDA belongs to another compiler.
    if (evaluation->in_definition && name[0] == '_' && !meaning->defined.value)
        return operand_of(BASIS_LITERAL, 0);
    if (!evaluation->first_switch)
        evaluation->first_switch = name;
    return defined ? meaning->defined : meaning->value;
}

static Operand look_up(void *context, const char *name, bool defined)
{
    Evaluation *evaluation = context;
    Question *question = evaluation->question;
    // USE_ROCM or DOXYGEN means what it does by custom, unless the tree defines it.
    int value = world_macro(&question->world, name);
    const SourceFile *file = evaluation->outline->file;
    // No compiler of strings includes cuda.h unasked.
    if (same(name, "CUDA_VERSION") && file && file->string && !strstr(file->text, "cuda.h"))
        value = UNDEFINED;
    if (value > 0 && !defined && same(name, "__CUDACC_VER_BUILD__"))
        return unknown;
    if (value != NOT_OF_THE_WORLD &&
        !(is_customary_macro(name) && sources_definitions(question->sources, name)->len))
        return look_up_in_world(evaluation, name, defined, value);
    const Meaning *meaning = meaning_of(question, name);
    if (meaning->is_pending) {
        evaluation->tests_itself = true;
        return operand_of(BASIS_LITERAL, 0);
    }
    if (!meaning->reads.toolkit)
        return look_up_switch(evaluation, name, defined, meaning);
    if (!evaluation->in_definition &&
        ask_once(question->sources, is_set_otherwise, evaluation->outline, name))
        return unknown;
    question->reads.toolkit = true;
    question->reads.version |= meaning->reads.version;
    question->reads.arch |= meaning->reads.arch;
    if (!question->reads.open_switch)
        question->reads.open_switch = meaning->reads.open_switch;
    return defined ? meaning->defined : meaning->value;
}
