// A kernel is run if own code that it can reach has a warp operation, a barrier or shared memory, or if a
// change may have touched it. Its block
// shapes come from .reqntid, its launches or .maxntid, in that order; what they leave open is guessed.
#include "lib/trial/kernels.h"

#include <stdlib.h>

enum { MAX_SHAPES = 8, MAX_SPECIAL_VALUES = 8 };

typedef struct {
    const Code *code;
    const TrialRequest *request;
    Kernel *kernel;
    GPtrArray *functions; // CodeFunction *: those reached so far
    GHashTable *reached;
    bool synchronizes, has_legacy_operation, reads_y, calls_by_pointer;
} Survey;

char *plain_name(const char *mangled)
{
    const char *at = g_str_has_prefix(mangled, "_Z") ? mangled : strstr(mangled, "__Z"); // -dc adds a prefix
    if (!at)
        return g_strdup(mangled);
    at = strchr(at, 'Z') + 1;
    const bool nested = *at == 'N';
    const char *name = mangled;
    size_t length = strlen(mangled);
    for (at += nested; g_ascii_isdigit(at[*at == 'L']);) {
        char *start;
        const size_t count = strtoul(at + (*at == 'L'), &start, 10);
        if (count > strlen(start))
            break;
        name = start;
        length = count;
        at = nested ? start + count : "";
    }
    return g_strndup(name, length);
}

SourceStep own_place(const Code *code, const TrialRequest *request, Spot spot)
{
    if (!request->own_files)
        return (SourceStep){.line = spot.instruction->ptx_line};
    const Origin *origins[MAX_TRACE];
    for (unsigned i = 0, count = spot_origins(spot, origins); i < count; i++) {
        const SourceStep step = origin_step(code, origins[i]);
        if (step.line && g_hash_table_contains(request->own_files, step.file))
            return step;
    }
    return (SourceStep){0};
}

static void reach(Survey *survey, const CodeFunction *function)
{
    if (function && function->has_body && g_hash_table_add(survey->reached, (gpointer)function))
        g_ptr_array_add(survey->functions, (gpointer)function);
}

static void follow_call(Survey *survey, const Operand *target)
{
    if (target->kind == OPERAND_NUMBER) {
        reach(survey, code_function_at(survey->code, target->number));
        return;
    }
    EACH (CodeFunction, function, survey->calls_by_pointer ? NULL : survey->code->functions)
        if (!function->is_kernel)
            reach(survey, function);
    survey->calls_by_pointer = true;
}

static void survey_function(Survey *survey, const CodeFunction *function)
{
    survey->kernel->size += function->instructions->len;
    EACH_ITEM (Operand, operand, function->operands)
        survey->reads_y |= operand->kind == OPERAND_SPECIAL &&
                           (operand->index == SPECIAL_TID + 1 || operand->index == SPECIAL_TID + 2);
    EACH_ITEM (Instruction, at, function->instructions) {
        if (at->opcode == OP_CALL)
            follow_call(survey, call_target(function, at));
        survey->has_legacy_operation |= is_warp_operation(at) && !HAS(at->form, sync);
        if (!is_warp_operation(at) && at->opcode != OP_BARRIER && at->form->space != SPACE_SHARED)
            continue;
        if (!own_place(survey->code, survey->request, (Spot){at, NULL}).line)
            continue;
        survey->synchronizes = true;
        if (is_warp_operation(at))
            g_ptr_array_add(survey->kernel->operations, at);
    }
}

static int64_t threads_in(const int *extents)
{
    return (int64_t)MIN(extents[0], MAX_THREADS + 1) * MIN(extents[1], MAX_THREADS + 1) *
           MIN(extents[2], MAX_THREADS + 1);
}

static void add_shape(Kernel *kernel, BlockShape shape)
{
    const int64_t bound = threads_in(kernel->entry->largest_block), threads = threads_in(shape.extents);
    if (threads < 1 || threads > MAX_THREADS || (bound && threads > bound) ||
        kernel->shapes->len == MAX_SHAPES)
        return;
    EACH_ITEM (BlockShape, known, kernel->shapes)
        if (memcmp(known->extents, shape.extents, sizeof shape.extents) == 0)
            return;
    g_array_append_val(kernel->shapes, shape);
}

// `known` has 0 for each extent that is open.
static void add_guesses(const Survey *survey, const int *known)
{
    static const int rows[][2] = {{64, 1}, {32, 1}, {128, 1}, {256, 1}},
                     grids[][2] = {{32, 2}, {32, 4}, {32, 8}, {32, 1}};
    const int bound = (int)MIN(threads_in(survey->kernel->entry->largest_block), MAX_THREADS);
    const bool has_rows = survey->reads_y && known[1] != 1;
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        const int *guess = has_rows ? grids[i] : rows[i];
        BlockShape shape = {
            {known[0] ? known[0] : guess[0], known[1] ? known[1] : guess[1], MAX(known[2], 1)},
            .is_guessed = !known[0] || !known[1]};
        const int open = has_rows && !known[1] ? 1 : 0;
        // A kernel that states its largest block is as a rule written for just that.
        if (bound && !known[open]) {
            shape.extents[open] = 1;
            shape.extents[open] = (int)MAX(bound / MAX(threads_in(shape.extents), 1), 1);
        }
        add_shape(survey->kernel, shape);
    }
}

// Whether the mangled name has this number among its template arguments.
static bool has_template_argument(const char *mangled, int64_t number)
{
    for (const char *type = "ijlm"; *type; type++) {
        g_autofree char *spelling = g_strdup_printf("L%c%" G_GINT64_FORMAT "E", *type, number);
        if (strstr(mangled, spelling))
            return true;
    }
    return false;
}

// Launches go by name, so each instance of a template is offered those of all. Where its arguments spell the
// size of some, it takes only those.
static bool add_launches(const Survey *survey)
{
    const char *mangled = survey->kernel->entry->name;
    g_autofree char *name = plain_name(mangled);
    const GArray *launches = survey->request->launches;
    bool found = false;
    for (int any_size = 0; launches && any_size <= 1 && !found; any_size++)
        EACH_ITEM (LaunchShape, launch, launches) {
            if (!same(launch->kernel, name) ||
                !(any_size || (launch->block[0] && has_template_argument(mangled, launch->block[0]))))
                continue;
            add_guesses(survey, launch->block);
            found = true;
        }
    return found;
}

static void choose_shapes(const Survey *survey)
{
    Kernel *kernel = survey->kernel;
    const int *required = kernel->entry->required_block, open[3] = {0};
    add_shape(kernel, (BlockShape){.extents = {required[0], required[1], required[2]}});
    if (kernel->shapes->len)
        return;
    const bool is_launched = add_launches(survey);
    if (!kernel->shapes->len)
        add_guesses(survey, open);
    if (!is_launched && survey->reads_y && survey->request->masks_only && !survey->request->whole_warps)
        add_shape(kernel, (BlockShape){{16, 4, 1}, true, true});
    if (!kernel->shapes->len) {
        const BlockShape least = {
            {(int)CLAMP(threads_in(kernel->entry->largest_block), 1, WARP_SIZE), 1, 1}, true, false};
        g_array_append_val(kernel->shapes, least);
    }
}

static GArray *constants_for(const CodeFunction *entry, const TrialRequest *request)
{
    GArray *constants = g_array_new(false, false, sizeof(LaunchArgument));
    g_autofree char *name = plain_name(entry->name);
    for (guint i = 0; request->arguments && i < request->arguments->len; i++) {
        const LaunchArgument *argument = &g_array_index(request->arguments, LaunchArgument, i);
        if (argument->is_constant && argument->index < entry->parameters->len && same(argument->kernel, name))
            g_array_append_val(constants, *argument);
    }
    return constants;
}

static void kernel_free(gpointer data)
{
    Kernel *kernel = data;
    g_ptr_array_unref(kernel->operations);
    g_array_unref(kernel->shapes);
    g_array_unref(kernel->constants);
    g_array_unref(kernel->special_values);
    g_free(kernel);
}

static bool comes_from_arguments(const CodeFunction *entry, const Instruction *at, GHashTable *arguments)
{
    bool has_argument = false;
    for (unsigned i = 1; i < at->count; i++) {
        const Operand *operand = operand_of(entry, at, i);
        if (operand->kind == OPERAND_NUMBER)
            continue;
        if (operand->kind != OPERAND_REGISTER ||
            !g_hash_table_contains(arguments, GUINT_TO_POINTER(operand->index)))
            return false;
        has_argument = true;
    }
    return has_argument;
}

// As in `if (mode == 7)` or `if (n % 8 == 7)`, which the usual inputs would seldom pass.
static GArray *special_values_of(const CodeFunction *entry)
{
    GArray *values = g_array_new(false, false, sizeof(int));
    g_autoptr(GHashTable) arguments = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    EACH_ITEM (Instruction, at, entry->instructions) {
        const bool is_computed = at->opcode >= OP_MOV && at->opcode < OP_LD && at->opcode != OP_SETP;
        if ((at->opcode == OP_LD && at->form->space == SPACE_PARAM) ||
            (is_computed && comes_from_arguments(entry, at, arguments)))
            g_hash_table_add(arguments, GUINT_TO_POINTER(operand_of(entry, at, 0)->index));
        const uint8_t comparison = at->opcode == OP_SETP ? at->form->comparison : 0;
        if (comparison != IS_EQUAL && comparison != (IS_LESS | IS_GREATER))
            continue;
        const Operand *left = operand_of(entry, at, 1), *right = operand_of(entry, at, 2);
        const int value = (int)right->number;
        if (left->kind == OPERAND_REGISTER && right->kind == OPERAND_NUMBER &&
            !type_is_float(at->form->types[0]) &&
            g_hash_table_contains(arguments, GUINT_TO_POINTER(left->index)) && value != 0 && value != 1 &&
            values->len < MAX_SPECIAL_VALUES && g_hash_table_add(seen, GINT_TO_POINTER(value)))
            g_array_append_val(values, value);
    }
    return values;
}

static Kernel *kernel_new(const CodeFunction *entry, const TrialRequest *request)
{
    const Kernel kernel = {.entry = entry,
                           .operations = g_ptr_array_new(),
                           .shapes = g_array_new(false, false, sizeof(BlockShape)),
                           .special_values = special_values_of(entry),
                           .constants = constants_for(entry, request)};
    return g_memdup2(&kernel, sizeof kernel);
}

static Survey survey_kernel(const Code *code, const TrialRequest *request, Kernel *kernel)
{
    g_autoptr(GPtrArray) functions = g_ptr_array_new();
    g_autoptr(GHashTable) reached = g_hash_table_new(NULL, NULL);
    Survey survey = {
        .code = code, .request = request, .kernel = kernel, .functions = functions, .reached = reached};
    reach(&survey, kernel->entry);
    EACH (CodeFunction, function, functions)
        survey_function(&survey, function);
    survey.functions = NULL;
    survey.reached = NULL;
    return survey;
}

// A wrong edit may leave the new code with no warp operation at all.
static bool may_have_changed(const Kernel *kernel, const TrialRequest *request)
{
    if (!kernel->old_entry || request->by_hand)
        return kernel->old_entry;
    Kernel *old = kernel_new(kernel->old_entry, request);
    const bool had_site = survey_kernel(request->old_code, request, old).has_legacy_operation;
    kernel_free(old);
    return had_site;
}

static const CodeFunction *twin_in(const Code *code, const CodeFunction *entry)
{
    const CodeFunction *twin = code ? g_hash_table_lookup(code->by_name, entry->name) : NULL;
    return twin && twin->has_body ? twin : NULL;
}

GPtrArray *kernels_choose(const Code *code, const TrialRequest *request)
{
    GPtrArray *kernels = g_ptr_array_new_with_free_func(kernel_free);
    EACH (CodeFunction, entry, code->functions) {
        if (!entry->has_body ||
            !(entry->is_kernel || (request->probe_prefix && strstr(entry->name, request->probe_prefix))))
            continue;
        Kernel *kernel = kernel_new(entry, request);
        kernel->old_entry = twin_in(request->old_code, entry);
        kernel->new_entry = twin_in(request->new_code, entry);
        const Survey survey = survey_kernel(code, request, kernel);
        choose_shapes(&survey);
        if (kernel->operations->len || (survey.synchronizes && entry->is_kernel && !request->masks_only) ||
            may_have_changed(kernel, request))
            g_ptr_array_add(kernels, kernel);
        else
            kernel_free(kernel);
    }
    return kernels;
}
