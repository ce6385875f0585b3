// What a function does that bears on how it is run, itself or in any function that it calls.
#include "lib/lanes/interpreter.h"

typedef struct {
    const Function *function;
    unsigned traits;
    GPtrArray *callers; // Entry *
} Entry;

typedef struct {
    Program *program;
    GHashTable *by_function; // Function * -> Entry *
    GPtrArray *entries;
    Entry *current;
} Survey;

static void entry_free(gpointer data)
{
    Entry *entry = data;
    g_ptr_array_unref(entry->callers);
    g_free(entry);
}

static Entry *entry_for(Survey *survey, const Function *function)
{
    Entry *entry = g_hash_table_lookup(survey->by_function, function);
    if (!entry) {
        entry = g_memdup2(&(Entry){function, 0, g_ptr_array_new()}, sizeof *entry);
        g_hash_table_insert(survey->by_function, (Function *)function, entry);
        g_ptr_array_add(survey->entries, entry);
    }
    return entry;
}

// Code that we do not have, or not in this build, may read them too.
static bool may_read_y_or_z(const Function *function, const Node *node)
{
    const Declaration *declaration = function->declaration;
    const Call *call = node->call;
    // No node stands for a destructor off all paths, or for the conversion of what a head declares.
    const bool declares =
        node->kind >= NODE_IF && node->kind <= NODE_SWITCH && node->kids[PART_DECLARE] && !node->unvotable;
    // Nor for the operators in a template as written.
    bool hides_calls =
        declaration->incomplete || declaration->is_variant || declaration->module->has_destructors;
    EACH (Function, callee, call ? call->targets : NULL)
        hides_calls |= callee->is_pattern && !callee->declaration->is_lambda;
    if (declaration->reads_y_or_z && (hides_calls || declares))
        return true;
    switch (node->kind) {
    case NODE_CALL:
        return call && !call->site && !call->launches && call->kind != CALL_EXTERNAL && !call->targets->len &&
               !call->constructs && !builtin_find(node->name) && !g_str_has_prefix(node->name, "__") &&
               !g_str_has_prefix(node->name, "make_");
    case NODE_THREAD:
        return node->value > 0 && among(node->name, "threadIdx blockDim");
    case NODE_VARYING:
    case NODE_GLOBAL:
        return node->first == node->last &&
               among(piece_text(function_stream(function), node->first), "threadIdx blockDim");
    default:
        return false;
    }
}

static unsigned traits_of_asm(const Asm *statement)
{
    const char *text = statement->text->str;
    unsigned traits = strstr(text, "tid.y") || strstr(text, "tid.z") ? READS_Y_OR_Z : 0;
    traits |= strstr(text, "lane") ? READS_LANE : 0;
    traits |= strstr(text, ".volatile") ? USES_SHARED : 0;
    EACH_ITEM (PtxInstruction, instruction, statement->instructions)
        traits |= instruction->sync ? 0 : HAS_LEGACY_SITE;
    return traits;
}

static bool survey_node(Node *node, void *context)
{
    Survey *survey = context;
    Entry *entry = survey->current;
    if (node->call && node->call->site && !node->call->site->has_mask)
        entry->traits |= HAS_LEGACY_SITE;
    if ((node->kind == NODE_GLOBAL && node->shared) || node_is_volatile_memory(node) ||
        (node->kind == NODE_CALL &&
         (g_str_has_prefix(node->name, "__syncthreads") || same(node->name, "this_thread_block") ||
          g_str_has_prefix(node->name, "__threadfence"))))
        entry->traits |= USES_SHARED;
    if (may_read_y_or_z(entry->function, node))
        entry->traits |= READS_Y_OR_Z;
    if (node->kind == NODE_ASM)
        entry->traits |= traits_of_asm(program_asm(survey->program, entry->function, node));
    EACH (Function, callee, node->call && !node->call->launches ? node->call->targets : NULL) {
        GPtrArray *callers = entry_for(survey, callee)->callers;
        if (!callers->len || callers->pdata[callers->len - 1] != entry)
            g_ptr_array_add(callers, entry);
    }
    return true;
}

GHashTable *traits_of_functions(Program *program)
{
    g_autoptr(GHashTable) by_function = g_hash_table_new_full(NULL, NULL, NULL, entry_free);
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    Survey survey = {program, by_function, entries, NULL};
    EACH (Routine, routine, program->routines)
        EACH (Function, function, routine->functions)
            entry_for(&survey, function);
    EACH (Entry, entry, entries) {
        survey.current = entry;
        function_walk(entry->function, survey_node, &survey);
    }
    // An entry that gains a trait joins the list again, to pass it on.
    GHashTable *traits = g_hash_table_new(NULL, NULL);
    EACH (Entry, entry, entries) {
        g_hash_table_insert(traits, (Function *)entry->function, GUINT_TO_POINTER(entry->traits));
        EACH (Entry, caller, entry->callers) {
            if (entry->traits & ~caller->traits)
                g_ptr_array_add(entries, caller);
            caller->traits |= entry->traits;
        }
    }
    return traits;
}

typedef struct {
    const Stream *stream;
    bool is_plain;
} FlowSurvey;

static bool survey_flow(Node *node, void *context)
{
    FlowSurvey *survey = context;
    switch (node->kind) {
    case NODE_BLOCK:
        survey->is_plain &= !piece_is(survey->stream, node->first, "try");
        break;
    case NODE_CALL:
        survey->is_plain &= !strstr(node->name, "setjmp") && !g_str_has_suffix(node->name, "context");
        break;
    case NODE_EXPRESSION:
    case NODE_IF:
    case NODE_LOOP:
    case NODE_SWITCH:
    case NODE_CASE:
    case NODE_BREAK:
    case NODE_CONTINUE:
    case NODE_RETURN:
        break;
    default:
        survey->is_plain &= node->kind < NODE_BLOCK && node->kind != NODE_ASM;
    }
    return survey->is_plain;
}

bool has_plain_control_flow(const Function *function)
{
    FlowSurvey survey = {function_stream(function), true};
    function_walk(function, survey_flow, &survey);
    return survey.is_plain;
}
