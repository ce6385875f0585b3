// Reads the directives and functions of a PTX file. Directives that do not bear on execution are stepped
// over.
#include "lib/trial/reader.h"

static void read_block_shape(PtxReader *reader, int *block)
{
    for (int axis = 0; axis < 3; axis++)
        block[axis] = !axis || scan_accept(reader, ",") ? (int)scan_integer(reader, G_MAXINT) : 1;
}

static void read_attributes(PtxReader *reader)
{
    while (reader->kind == WORD_DOTTED) {
        if (scan_accept(reader, ".maxntid")) {
            read_block_shape(reader, reader->function->largest_block);
        } else if (scan_accept(reader, ".reqntid")) {
            read_block_shape(reader, reader->function->required_block);
        } else if (scan_accept(reader, ".pragma")) {
            scan_skip_past(reader, ";");
        } else {
            do
                scan_next(reader);
            while (reader->kind == WORD_NUMBER || scan_is(reader, ","));
        }
    }
}

static void read_statement(PtxReader *reader)
{
    Instruction instruction = {.ptx_line = reader->line};
    if (scan_accept(reader, "@"))
        ptx_read_guard(reader, &instruction);
    if (reader->kind != WORD_NAME && !scan_is(reader, ".branchtargets")) {
        scan_unexpected(reader, "an instruction");
        return;
    }
    g_string_assign(reader->mnemonic, reader->word->str);
    scan_next(reader);
    instruction.has_label = reader->follows_label;
    reader->follows_label = scan_accept(reader, ":");
    if (reader->follows_label)
        ptx_symbol_define(reader, reader->mnemonic->str,
                          (Operand){.kind = OPERAND_LABEL, .index = reader->function->instructions->len});
    else
        ptx_read_instruction(reader, instruction);
}

static void read_body(PtxReader *reader)
{
    ptx_scope_open(reader);
    while (reader->kind != WORD_END && !scan_is(reader, "}")) {
        if (scan_accept(reader, ".loc"))
            ptx_read_loc(reader);
        else if (scan_accept(reader, "{"))
            read_body(reader);
        else if (ptx_starts_variable(reader))
            ptx_read_variables(reader, false);
        else if (scan_accept(reader, ".extern"))
            ptx_read_variables(reader, true);
        else if (scan_accept(reader, ".file"))
            ptx_read_file_name(reader);
        else if (reader->kind == WORD_DOTTED &&
                 among(reader->word->str, ".pragma .callprototype .calltargets"))
            scan_skip_past(reader, ";");
        else if (!scan_accept(reader, ";"))
            read_statement(reader);
    }
    scan_expect(reader, "}");
    ptx_scope_close(reader);
}

// A definition takes the place of its declaration, whose address the code before it holds.
static void enter_function(PtxReader *reader, CodeFunction *function)
{
    GPtrArray *functions = reader->code->functions;
    const PtxSymbol *declared = ptx_symbol_find(reader, function->name);
    const CodeFunction *earlier = declared ? code_function_at(reader->code, declared->operand.number) : NULL;
    function->number = earlier ? earlier->number : functions->len;
    if (!earlier) {
        const uint64_t address = FUNCTIONS_BASE + (uint64_t)function->number * FUNCTION_STRIDE;
        ptx_symbol_define(reader, function->name, (Operand){.kind = OPERAND_NUMBER, .number = address});
        g_ptr_array_add(functions, function);
    } else {
        code_function_free(functions->pdata[function->number]);
        functions->pdata[function->number] = function;
    }
}

static void read_function(PtxReader *reader, bool is_kernel)
{
    CodeFunction *function = reader->function = code_function_new(is_kernel);
    reader->origin = NULL;
    g_hash_table_remove_all(reader->latest_origins);
    g_hash_table_remove_all(reader->repeated_places);
    if (scan_accept(reader, ".attribute")) {
        scan_skip_past(reader, ")");
        scan_accept(reader, ")");
    }
    ptx_scope_open(reader);
    ptx_read_parameters(reader, function->results);
    function->name = scan_name(reader);
    const PtxScope own = g_array_index(reader->scopes, PtxScope, 1);
    g_array_set_size(reader->scopes, 1); // the name belongs to the file's scope
    enter_function(reader, function);
    g_array_append_val(reader->scopes, own);
    ptx_read_parameters(reader, function->parameters);
    read_attributes(reader);
    if (is_kernel)
        function->frame_size = reader->frame_used = 0;
    function->has_body = scan_accept(reader, "{");
    if (function->has_body)
        read_body(reader);
    else
        scan_expect(reader, ";");
    ptx_scope_close(reader);
    ptx_resolve_labels(reader);
    find_usage(function);
    reader->function = NULL;
}

static void read_alias(PtxReader *reader)
{
    g_autofree char *alias = scan_name(reader);
    scan_expect(reader, ",");
    const PtxSymbol *target = ptx_symbol_find(reader, reader->word->str);
    if (target)
        ptx_symbol_define(reader, alias, target->operand);
    scan_skip_past(reader, ";");
}

static void read_directive(PtxReader *reader)
{
    const bool is_extern = scan_is(reader, ".extern");
    while (reader->kind == WORD_DOTTED && among(reader->word->str, ".extern .visible .weak .common"))
        scan_next(reader);
    if (scan_accept(reader, ".entry"))
        read_function(reader, true);
    else if (scan_accept(reader, ".func"))
        read_function(reader, false);
    else if (ptx_starts_variable(reader))
        ptx_read_variables(reader, is_extern);
    else if (scan_accept(reader, ".file"))
        ptx_read_file_name(reader);
    else if (scan_accept(reader, ".alias"))
        read_alias(reader);
    else if (scan_accept(reader, ".section"))
        scan_skip_past(reader, "}");
    else if (scan_accept(reader, ".pragma"))
        scan_skip_past(reader, ";");
    else if (scan_accept(reader, ".target"))
        do
            scan_next(reader);
        while (scan_accept(reader, ","));
    else if (!scan_accept(reader, ".address_size"))
        scan_unexpected(reader, "a directive");
    else if (!scan_accept(reader, "64"))
        scan_fail(reader, "only PTX with 64-bit addresses can be run");
}

static void label_use_clear(gpointer use)
{
    g_free(((LabelUse *)use)->name);
}

static gint by_address(gconstpointer a, gconstpointer b)
{
    const uint64_t left = ((const InitialData *)a)->address, right = ((const InitialData *)b)->address;
    return (left > right) - (left < right);
}

Code *code_read(const char *text, size_t size, const Code *sibling, GError **error)
{
    g_autoptr(GHashTable) namesakes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) word = g_string_new(NULL);
    g_autoptr(GString) mnemonic = g_string_new(NULL);
    g_autoptr(GArray) scopes = g_array_new(false, false, sizeof(PtxScope));
    g_autoptr(GArray) label_uses = g_array_new(false, false, sizeof(LabelUse));
    g_autoptr(GArray) open_uses = g_array_new(false, false, sizeof(guint));
    g_autoptr(GHashTable) latest_origins = origins_new_by_line();
    g_autoptr(GHashTable) repeated_places = origins_new_by_line();
    g_array_set_clear_func(label_uses, label_use_clear);
    PtxReader reader = {.at = text + bom_length(text, size),
                        .end = text + size,
                        .word = word,
                        .next_line = 1,
                        .code = code_new(sibling),
                        .scopes = scopes,
                        .namesakes = namesakes,
                        .is_unchecked = sibling != NULL,
                        .label_uses = label_uses,
                        .open_uses = open_uses,
                        .mnemonic = mnemonic,
                        .latest_origins = latest_origins,
                        .repeated_places = repeated_places};
    ptx_scope_open(&reader);
    scan_next(&reader);
    scan_expect(&reader, ".version");
    scan_constant(&reader);
    while (reader.kind != WORD_END)
        read_directive(&reader);
    ptx_scope_close(&reader);
    if (reader.error) {
        g_propagate_error(error, reader.error);
        code_free(reader.code);
        return NULL;
    }
    g_array_sort(reader.code->initial, by_address);
    EACH (CodeFunction, function, reader.code->functions)
        g_hash_table_insert(reader.code->by_name, function->name, function);
    return reader.code;
}
