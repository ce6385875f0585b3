// Reads a PTX file: its variables, its functions, and its line information. Each variable gets its address
// here. Directives that do not bear on execution are stepped over.
#include "lib/trial/reader.h"

enum {
    MAX_SCOPES = 256,
    MAX_FRAME = 1 << 20,
    MAX_INITIAL_BYTES = 64 << 20,
    MAX_SHARED_SLOTS = 4000, // they must fit 32-bit addresses; more than that share the slots
    FUNCTION_STRIDE = 16,
};
#define MAX_VARIABLE_BYTES (UINT64_C(1) << 36)

// What stands before the names of a declaration.
typedef struct {
    bool is_register, is_extern;
    Space space;
    DataType type;
    unsigned vector;
    uint64_t alignment;
} Specifiers;

// Scopes

static void open_scope(PtxReader *reader)
{
    const PtxScope scope = {NULL, reader->open_uses->len};
    g_array_append_val(reader->scopes, scope);
    if (reader->scopes->len > MAX_SCOPES)
        scan_fail(reader, "braces nest too deeply");
}

static void close_scope(PtxReader *reader)
{
    PtxScope *scope = &g_array_index(reader->scopes, PtxScope, reader->scopes->len - 1);
    for (guint i = reader->open_uses->len; scope->symbols && i-- > scope->first_use;) {
        LabelUse *use =
            &g_array_index(reader->label_uses, LabelUse, g_array_index(reader->open_uses, guint, i));
        const PtxSymbol *symbol = g_hash_table_lookup(scope->symbols, use->name);
        if (symbol && symbol->operand.kind == OPERAND_LABEL) {
            use->target = symbol->operand.index;
            g_array_remove_index_fast(reader->open_uses, i);
        }
    }
    g_clear_pointer(&scope->symbols, g_hash_table_unref);
    g_array_set_size(reader->scopes, reader->scopes->len - 1);
}

static void resolve_labels(PtxReader *reader)
{
    guint first = G_MAXUINT;
    EACH_ITEM (guint, number, reader->open_uses)
        first = MIN(first, *number);
    if (reader->open_uses->len) {
        const LabelUse *use = &g_array_index(reader->label_uses, LabelUse, first);
        reader->line = use->line;
        scan_fail(reader, "'%s' is not declared", use->name);
    }
    EACH_ITEM (Operand, operand, reader->function->operands)
        if (operand->kind == OPERAND_LABEL)
            operand->index = g_array_index(reader->label_uses, LabelUse, operand->number).target;
    g_array_set_size(reader->open_uses, 0);
    g_array_set_size(reader->label_uses, 0);
}

// Stepping over

static void skip_line(PtxReader *reader)
{
    for (const unsigned line = reader->line; reader->kind != WORD_END && reader->line == line;)
        scan_next(reader);
}

static void skip_past(PtxReader *reader, const char *sign)
{
    while (reader->kind != WORD_END && !scan_is(reader, sign))
        scan_next(reader);
    scan_expect(reader, sign);
}

static char *take_name(PtxReader *reader)
{
    char *name = g_strdup(reader->word->str);
    if (reader->kind != WORD_NAME)
        scan_unexpected(reader, "a name");
    scan_next(reader);
    return name;
}

// Line information

static guint hash_line(gconstpointer key)
{
    const Origin *origin = key;
    return (origin->file * 8191 + origin->line) * 257 + origin->column;
}

static gboolean same_line(gconstpointer a, gconstpointer b)
{
    const Origin *left = a, *right = b;
    return left->file == right->file && left->line == right->line && left->column == right->column;
}

static guint hash_origin(gconstpointer key)
{
    return hash_line(key) ^ g_direct_hash(((const Origin *)key)->inlined_at);
}

static gboolean same_origin(gconstpointer a, gconstpointer b)
{
    return same_line(a, b) && ((const Origin *)a)->inlined_at == ((const Origin *)b)->inlined_at;
}

static Origin *intern_origin(Code *code, Origin origin)
{
    Origin *known = g_hash_table_lookup(code->origins, &origin);
    if (!known)
        g_hash_table_add(code->origins, known = g_memdup2(&origin, sizeof origin));
    return known;
}

static Origin read_line_numbers(PtxReader *reader)
{
    Origin origin = {0};
    origin.file = scan_integer(reader, G_MAXINT);
    origin.line = scan_integer(reader, G_MAXINT);
    origin.column = scan_integer(reader, G_MAXINT);
    return origin;
}

// `inlined_at` names only one level. The levels above it are those of the latest .loc for that place.
static void read_loc(PtxReader *reader)
{
    Origin origin = read_line_numbers(reader);
    while (scan_accept(reader, ",")) {
        if (scan_accept(reader, "inlined_at")) {
            const Origin caller = read_line_numbers(reader);
            origin.inlined_at = g_hash_table_lookup(reader->latest_origins, &caller);
            if (!origin.inlined_at)
                origin.inlined_at = intern_origin(reader->code, caller);
        } else {
            scan_expect(reader, "function_name");
            scan_next(reader);
            if (scan_is(reader, "+"))
                scan_constant(reader);
        }
    }
    Origin *interned = intern_origin(reader->code, origin);
    g_hash_table_add(reader->latest_origins, interned);
    reader->origin = interned;
}

static void read_file_name(PtxReader *reader)
{
    const unsigned number = scan_integer(reader, G_MAXINT);
    if (reader->kind != WORD_STRING)
        scan_unexpected(reader, "a file name");
    g_autofree char *name = g_strcompress(reader->word->str);
    g_hash_table_insert(reader->code->files, GUINT_TO_POINTER(number), (char *)g_intern_string(name));
    skip_line(reader);
}

// Variables

static bool starts_variable(const PtxReader *reader)
{
    return reader->kind == WORD_DOTTED &&
           among(reader->word->str, ".reg .param .local .shared .global .const .tex");
}

static Specifiers read_specifiers(PtxReader *reader)
{
    Specifiers specifiers = {.is_register = scan_is(reader, ".reg"), .vector = 1, .alignment = 1};
    specifiers.space = scan_is(reader, ".param")    ? SPACE_PARAM
                       : scan_is(reader, ".local")  ? SPACE_LOCAL
                       : scan_is(reader, ".shared") ? SPACE_SHARED
                                                    : SPACE_GLOBAL;
    if (!starts_variable(reader))
        scan_unexpected(reader, "a declaration");
    bool pointee = false; // after .ptr, .align speaks of what is pointed to
    for (scan_next(reader); reader->kind == WORD_DOTTED;) {
        if (scan_accept(reader, ".align")) {
            const uint64_t alignment = scan_integer(reader, MAX_FRAME);
            specifiers.alignment = pointee ? specifiers.alignment : MAX(alignment, 1);
        } else if (scan_accept(reader, ".attribute")) {
            skip_past(reader, ")");
            scan_accept(reader, ")");
        } else {
            pointee |= scan_is(reader, ".ptr");
            if (among(reader->word->str, ".v2 .v4 .v8"))
                specifiers.vector = reader->word->str[2] - '0';
            data_type_named(reader->word->str + 1, &specifiers.type);
            scan_next(reader);
        }
    }
    if (!specifiers.type.bits)
        scan_unexpected(reader, "a type");
    return specifiers;
}

static unsigned type_bytes(DataType type)
{
    return MAX(type.bits / 8, 1);
}

// 0 if an extent is left open.
static uint64_t read_size(PtxReader *reader, const Specifiers *specifiers)
{
    uint64_t size = (uint64_t)type_bytes(specifiers->type) * specifiers->vector;
    while (scan_accept(reader, "[")) {
        size *= scan_is(reader, "]") ? 0 : scan_integer(reader, MAX_VARIABLE_BYTES / MAX(size, 1));
        scan_expect(reader, "]");
    }
    return size;
}

// A number, an address, `generic(address)`, or one byte of an address as `0xff00(address)`.
static uint64_t read_initial_value(PtxReader *reader, DataType type)
{
    uint64_t mask = 0;
    if (reader->kind != WORD_NAME) {
        Operand literal = scan_constant(reader);
        if (literal.kind == OPERAND_DOUBLE && type.bits == 32) {
            double wide;
            memcpy(&wide, &literal.number, sizeof wide);
            memcpy(&literal.number, &(float){(float)wide}, sizeof(float));
        }
        if (!scan_accept(reader, "("))
            return literal.number;
        mask = literal.number;
    }
    const bool generic = scan_accept(reader, "generic") && scan_accept(reader, "(");
    const PtxSymbol *symbol = ptx_symbol_find(reader, reader->word->str);
    uint64_t value = symbol ? symbol->operand.number : 0;
    scan_next(reader);
    if (generic)
        scan_expect(reader, ")");
    if (scan_is(reader, "+") || scan_is(reader, "-"))
        value += scan_constant(reader).number;
    if (!mask)
        return value;
    scan_expect(reader, ")");
    return (value & mask) >> __builtin_ctzll(mask);
}

static GByteArray *read_initializer(PtxReader *reader, DataType type)
{
    GByteArray *bytes = g_byte_array_new();
    int depth = 0;
    do {
        while (scan_accept(reader, "{"))
            depth++;
        if (!scan_is(reader, "}")) {
            const uint64_t value[2] = {GUINT64_TO_LE(read_initial_value(reader, type))};
            g_byte_array_append(bytes, (const guint8 *)value, type_bytes(type));
        }
        while (depth > 0 && scan_accept(reader, "}"))
            depth--;
        if (bytes->len > MAX_INITIAL_BYTES)
            scan_fail(reader, "an initializer is too large");
    } while (depth > 0 && scan_accept(reader, ","));
    if (depth > 0)
        scan_unexpected(reader, "'}'");
    return bytes;
}

// One that has no initializer may be filled by the host, so its contents are made up.
static void define_global(PtxReader *reader, const char *name, const Specifiers *specifiers, uint64_t size)
{
    const uint64_t address = reader->next_variable;
    ptx_symbol_define(reader, name, (Operand){.kind = OPERAND_NUMBER, .number = address});
    if (scan_accept(reader, "=")) {
        GByteArray *bytes = read_initializer(reader, specifiers->type);
        const InitialData data = {address, size = MAX(size, bytes->len), bytes};
        g_array_append_val(reader->code->initial, data);
    }
    reader->next_variable += (size / SHARED_STRIDE + 2) * SHARED_STRIDE;
}

static Operand place_shared(Code *code, const Specifiers *specifiers, uint64_t size)
{
    if (specifiers->is_extern && !size)
        return (Operand){.kind = OPERAND_NUMBER, .number = DYNAMIC_SHARED};
    const guint slot = 2 + code->shared_count++ % MAX_SHARED_SLOTS;
    g_array_set_size(code->shared_sizes, MAX(code->shared_sizes->len, slot + 1));
    uint64_t *known = &g_array_index(code->shared_sizes, uint64_t, slot);
    *known = MAX(*known, size);
    return (Operand){.kind = OPERAND_NUMBER, .number = (uint64_t)slot * SHARED_STRIDE};
}

static Operand place_in_frame(PtxReader *reader, const Specifiers *specifiers, uint64_t size)
{
    CodeFunction *function = reader->function;
    const uint64_t alignment = MAX(specifiers->alignment, type_bytes(specifiers->type));
    const uint64_t offset = (function->frame_size + alignment - 1) / alignment * alignment;
    if (offset + size > (uint64_t)MAX_FRAME * 64)
        scan_fail(reader, "the variables of a function are too large");
    else
        function->frame_size = offset + size;
    return (Operand){.kind = OPERAND_FRAME, .index = size, .number = offset};
}

static Operand read_register(PtxReader *reader, const char *name, const Specifiers *specifiers)
{
    const unsigned elements = specifiers->type.bits == 128 ? 2 : specifiers->vector;
    if (!scan_accept(reader, "<"))
        return ptx_symbol_define(reader, name, ptx_new_registers(reader, elements))->operand;
    g_autofree char *key = g_strconcat(name, "<", NULL);
    PtxSymbol *symbol = ptx_symbol_define(reader, key, (Operand){0});
    symbol->range = scan_integer(reader, G_MAXUINT32);
    symbol->elements = elements;
    scan_expect(reader, ">");
    return symbol->operand;
}

// A kernel's parameters lie in global memory, where all threads see the same.
static Operand read_declarator(PtxReader *reader, const Specifiers *specifiers, bool of_kernel)
{
    g_autofree char *name = take_name(reader);
    if (!reader->function && specifiers->space != SPACE_SHARED) {
        define_global(reader, name, specifiers, read_size(reader, specifiers));
        return (Operand){0};
    }
    if (specifiers->is_register)
        return read_register(reader, name, specifiers);
    const uint64_t size = read_size(reader, specifiers);
    if (specifiers->space == SPACE_GLOBAL) {
        define_global(reader, name, specifiers, size);
        return (Operand){0};
    }
    Operand operand = specifiers->space == SPACE_SHARED ? place_shared(reader->code, specifiers, size)
                                                        : place_in_frame(reader, specifiers, size);
    if (of_kernel)
        operand = (Operand){.kind = OPERAND_NUMBER, .index = size, .number = ARGUMENTS_BASE + operand.number};
    return ptx_symbol_define(reader, name, operand)->operand;
}

static void read_variables(PtxReader *reader, bool is_extern)
{
    Specifiers specifiers = read_specifiers(reader);
    specifiers.is_extern = is_extern;
    do
        read_declarator(reader, &specifiers, false);
    while (scan_accept(reader, ","));
    scan_expect(reader, ";");
}

// Functions

static void read_parameters(PtxReader *reader, GArray *parameters)
{
    if (!scan_accept(reader, "("))
        return;
    for (bool more = !scan_is(reader, ")"); more; more = scan_accept(reader, ",")) {
        const Specifiers specifiers = read_specifiers(reader);
        const Operand operand = read_declarator(reader, &specifiers, reader->function->is_kernel);
        g_array_append_val(parameters, operand);
    }
    scan_expect(reader, ")");
}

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
            skip_past(reader, ";");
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
    if (scan_accept(reader, ":"))
        ptx_symbol_define(reader, reader->mnemonic->str,
                          (Operand){.kind = OPERAND_LABEL, .index = reader->function->instructions->len});
    else
        ptx_read_instruction(reader, instruction);
}

static void read_body(PtxReader *reader)
{
    open_scope(reader);
    while (reader->kind != WORD_END && !scan_is(reader, "}")) {
        if (scan_accept(reader, ".loc"))
            read_loc(reader);
        else if (scan_accept(reader, "{"))
            read_body(reader);
        else if (starts_variable(reader))
            read_variables(reader, false);
        else if (scan_accept(reader, ".extern"))
            read_variables(reader, true);
        else if (scan_accept(reader, ".file"))
            read_file_name(reader);
        else if (reader->kind == WORD_DOTTED &&
                 among(reader->word->str, ".pragma .callprototype .calltargets"))
            skip_past(reader, ";");
        else if (!scan_accept(reader, ";"))
            read_statement(reader);
    }
    scan_expect(reader, "}");
    close_scope(reader);
}

static void function_free(gpointer data)
{
    CodeFunction *function = data;
    g_array_unref(function->parameters);
    g_array_unref(function->results);
    g_array_unref(function->instructions);
    g_array_unref(function->operands);
    g_free(function->usage);
    g_free(function->name);
    g_free(function);
}

const CodeFunction *code_function_at(const Code *code, uint64_t address)
{
    const uint64_t number = (address - FUNCTIONS_BASE) / FUNCTION_STRIDE;
    return number < code->functions->len ? code->functions->pdata[number] : NULL;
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
        function_free(functions->pdata[function->number]);
        functions->pdata[function->number] = function;
    }
}

static void read_function(PtxReader *reader, bool is_kernel)
{
    CodeFunction *function = reader->function = g_new(CodeFunction, 1);
    *function = (CodeFunction){.is_kernel = is_kernel,
                               .parameters = g_array_new(false, false, sizeof(Operand)),
                               .results = g_array_new(false, false, sizeof(Operand)),
                               .instructions = g_array_new(false, false, sizeof(Instruction)),
                               .operands = g_array_new(false, false, sizeof(Operand)),
                               .registers = NO_REGISTER + 1};
    reader->origin = NULL;
    g_hash_table_remove_all(reader->latest_origins);
    if (scan_accept(reader, ".attribute")) {
        skip_past(reader, ")");
        scan_accept(reader, ")");
    }
    open_scope(reader);
    read_parameters(reader, function->results);
    function->name = take_name(reader);
    const PtxScope own = g_array_index(reader->scopes, PtxScope, 1);
    g_array_set_size(reader->scopes, 1); // the name belongs to the file's scope
    enter_function(reader, function);
    g_array_append_val(reader->scopes, own);
    read_parameters(reader, function->parameters);
    read_attributes(reader);
    if (is_kernel)
        function->frame_size = 0;
    function->has_body = scan_accept(reader, "{");
    if (function->has_body)
        read_body(reader);
    else
        scan_expect(reader, ";");
    close_scope(reader);
    resolve_labels(reader);
    find_pointers(function);
    reader->function = NULL;
}

static void read_alias(PtxReader *reader)
{
    g_autofree char *alias = take_name(reader);
    scan_expect(reader, ",");
    const PtxSymbol *target = ptx_symbol_find(reader, reader->word->str);
    if (target)
        ptx_symbol_define(reader, alias, target->operand);
    skip_past(reader, ";");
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
    else if (starts_variable(reader))
        read_variables(reader, is_extern);
    else if (scan_accept(reader, ".file"))
        read_file_name(reader);
    else if (scan_accept(reader, ".alias"))
        read_alias(reader);
    else if (scan_accept(reader, ".section"))
        skip_past(reader, "}");
    else if (scan_accept(reader, ".pragma"))
        skip_past(reader, ";");
    else if (scan_accept(reader, ".target"))
        do
            scan_next(reader);
        while (scan_accept(reader, ","));
    else if (!scan_accept(reader, ".address_size"))
        scan_unexpected(reader, "a directive");
    else if (!scan_accept(reader, "64"))
        scan_fail(reader, "only PTX with 64-bit addresses can be run");
}

static void form_free(gpointer form)
{
    g_free(((Form *)form)->name);
    g_free(form);
}

static Code *code_new(void)
{
    Code *code = g_new(Code, 1);
    *code = (Code){.functions = g_ptr_array_new_with_free_func(function_free),
                   .initial = g_array_new(false, false, sizeof(InitialData)),
                   .shared_sizes = g_array_new(false, true, sizeof(uint64_t)),
                   .files = g_hash_table_new(NULL, NULL),
                   .forms = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, form_free),
                   .origins = g_hash_table_new_full(hash_origin, same_origin, g_free, NULL)};
    g_array_set_size(code->shared_sizes, 2);
    g_array_index(code->shared_sizes, uint64_t, DYNAMIC_SHARED / SHARED_STRIDE) = SHARED_STRIDE / 2;
    return code;
}

static void label_use_clear(gpointer use)
{
    g_free(((LabelUse *)use)->name);
}

Code *code_read(const char *text, size_t size, GError **error)
{
    g_autoptr(GString) word = g_string_new(NULL);
    g_autoptr(GString) mnemonic = g_string_new(NULL);
    g_autoptr(GArray) scopes = g_array_new(false, false, sizeof(PtxScope));
    g_autoptr(GArray) label_uses = g_array_new(false, false, sizeof(LabelUse));
    g_autoptr(GArray) open_uses = g_array_new(false, false, sizeof(guint));
    g_autoptr(GHashTable) latest_origins = g_hash_table_new(hash_line, same_line);
    g_array_set_clear_func(label_uses, label_use_clear);
    PtxReader reader = {.at = text + bom_length(text, size),
                        .end = text + size,
                        .word = word,
                        .next_line = 1,
                        .code = code_new(),
                        .scopes = scopes,
                        .next_variable = VARIABLES_BASE,
                        .label_uses = label_uses,
                        .open_uses = open_uses,
                        .mnemonic = mnemonic,
                        .latest_origins = latest_origins};
    open_scope(&reader);
    scan_next(&reader);
    scan_expect(&reader, ".version");
    scan_constant(&reader);
    while (reader.kind != WORD_END)
        read_directive(&reader);
    close_scope(&reader);
    if (!reader.error)
        return reader.code;
    g_propagate_error(error, reader.error);
    code_free(reader.code);
    return NULL;
}

void code_free(Code *code)
{
    if (!code)
        return;
    EACH_ITEM (InitialData, data, code->initial)
        g_byte_array_unref(data->bytes);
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
