// The life of a decoded file and of its functions.
#include "lib/trial/code.h"

CodeFunction *code_function_new(bool is_kernel)
{
    CodeFunction *function = g_new(CodeFunction, 1);
    *function = (CodeFunction){.is_kernel = is_kernel,
                               .parameters = g_array_new(false, false, sizeof(Operand)),
                               .results = g_array_new(false, false, sizeof(Operand)),
                               .instructions = g_array_new(false, false, sizeof(Instruction)),
                               .operands = g_array_new(false, false, sizeof(Operand)),
                               .variable_starts = g_array_new(false, false, sizeof(uint64_t)),
                               .registers = NO_REGISTER + 1};
    return function;
}

void code_function_free(gpointer data)
{
    CodeFunction *function = data;
    g_array_unref(function->parameters);
    g_array_unref(function->results);
    g_array_unref(function->instructions);
    g_array_unref(function->operands);
    g_array_unref(function->variable_starts);
    g_free(function->usage);
    g_free(function->name);
    g_free(function);
}

const CodeFunction *code_function_at(const Code *code, uint64_t address)
{
    const uint64_t number = (address - FUNCTIONS_BASE) / FUNCTION_STRIDE;
    return number < code->functions->len ? code->functions->pdata[number] : NULL;
}

static void form_free(gpointer form)
{
    g_free(((Form *)form)->name);
    g_free(form);
}

static Addresses *addresses_new(void)
{
    Addresses empty = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), VARIABLES_BASE, 0};
    return g_rc_box_dup(sizeof empty, &empty);
}

static void addresses_clear(gpointer addresses)
{
    g_hash_table_unref(((Addresses *)addresses)->addresses);
}

Code *code_new(const Code *sibling)
{
    Code *code = g_new(Code, 1);
    *code = (Code){.addresses = sibling ? g_rc_box_acquire(sibling->addresses) : addresses_new(),
                   .by_name = g_hash_table_new(g_str_hash, g_str_equal),
                   .functions = g_ptr_array_new_with_free_func(code_function_free),
                   .initial = g_array_new(false, false, sizeof(InitialData)),
                   .shared_sizes = g_array_new(false, true, sizeof(uint64_t)),
                   .files = g_hash_table_new(NULL, NULL),
                   .forms = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, form_free),
                   .origins = origins_new()};
    g_array_set_size(code->shared_sizes, 2);
    g_array_index(code->shared_sizes, uint64_t, DYNAMIC_SHARED / SHARED_STRIDE) = SHARED_STRIDE / 2;
    return code;
}

void code_free(Code *code)
{
    if (!code)
        return;
    EACH_ITEM (InitialData, data, code->initial)
        g_byte_array_unref(data->bytes);
    g_rc_box_release_full(code->addresses, addresses_clear);
    g_hash_table_unref(code->by_name);
    g_ptr_array_unref(code->functions);
    g_array_unref(code->initial);
    g_array_unref(code->shared_sizes);
    g_hash_table_unref(code->files);
    g_hash_table_unref(code->forms);
    g_hash_table_unref(code->origins);
    g_free(code);
}

GPtrArray *code_file_names(const Code *code)
{
    GPtrArray *names = g_ptr_array_new();
    GHashTableIter files;
    g_hash_table_iter_init(&files, code->files);
    for (gpointer name; g_hash_table_iter_next(&files, NULL, &name);)
        g_ptr_array_add(names, name);
    return names;
}
