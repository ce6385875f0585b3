// Reads declarations of registers, variables and parameters. Each variable gets its address here.
#include "lib/trial/reader.h"

enum {
    MAX_FRAME = 1 << 20,
    MAX_INITIAL_BYTES = 64 << 20,
    MAX_SHARED_SLOTS = 4000, // they must fit 32-bit addresses; more than that share the slots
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

bool ptx_starts_variable(const PtxReader *reader)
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
    if (!ptx_starts_variable(reader))
        scan_unexpected(reader, "a declaration");
    bool pointee = false; // after .ptr, .align speaks of what is pointed to
    for (scan_next(reader); reader->kind == WORD_DOTTED;) {
        if (scan_accept(reader, ".align")) {
            const uint64_t alignment = scan_integer(reader, MAX_FRAME);
            specifiers.alignment = pointee ? specifiers.alignment : MAX(alignment, 1);
        } else if (scan_accept(reader, ".attribute")) {
            scan_skip_past(reader, ")");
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

// The name of a function's static variable holds the function's parameters, which a migration changes. So
// only what follows the last `E` counts of it.
static char *variable_key(PtxReader *reader, const char *name, Space space, uint64_t size)
{
    const char *own_name = g_str_has_prefix(name, "_ZZ") ? strrchr(name, 'E') : NULL;
    char *key = g_strdup_printf("%s %d %" G_GUINT64_FORMAT, own_name ? own_name : name, space, size);
    const unsigned rank = GPOINTER_TO_UINT(g_hash_table_lookup(reader->namesakes, key));
    char *ranked = g_strdup_printf("%s %u", key, rank);
    g_hash_table_insert(reader->namesakes, key, GUINT_TO_POINTER(rank + 1));
    return ranked;
}

static uint64_t place_variable(PtxReader *reader, const char *name, Space space, uint64_t size)
{
    Addresses *known = reader->code->addresses;
    char *key = variable_key(reader, name, space, size);
    uint64_t address = GPOINTER_TO_SIZE(g_hash_table_lookup(known->addresses, key));
    if (!address && space == SPACE_SHARED) {
        address = (2 + known->shared_count++ % MAX_SHARED_SLOTS) * SHARED_STRIDE;
    } else if (!address) {
        address = known->next_global;
        known->next_global += (size / SHARED_STRIDE + 2) * SHARED_STRIDE;
    }
    g_hash_table_insert(known->addresses, key, GSIZE_TO_POINTER(address));
    return address;
}

// One that has no initializer may be filled by the host, so its contents are made up. But the host cannot
// name a function's static variable, nor a temporary of nvcc's, which has a `$`.
static void define_global(PtxReader *reader, const char *name, const Specifiers *specifiers, uint64_t size)
{
    const uint64_t address = place_variable(reader, name, SPACE_GLOBAL, size);
    ptx_symbol_define(reader, name, (Operand){.kind = OPERAND_NUMBER, .number = address});
    const bool has_initializer = scan_accept(reader, "=");
    if (has_initializer || g_str_has_prefix(name, "_ZZ") || strchr(name, '$')) {
        GByteArray *bytes = has_initializer ? read_initializer(reader, specifiers->type) : g_byte_array_new();
        const InitialData data = {address, MAX(size, bytes->len), bytes};
        g_array_append_val(reader->code->initial, data);
    }
}

static Operand place_shared(PtxReader *reader, const char *name, const Specifiers *specifiers, uint64_t size)
{
    if (specifiers->is_extern && !size)
        return (Operand){.kind = OPERAND_NUMBER, .number = DYNAMIC_SHARED};
    const Code *code = reader->code;
    const guint slot = place_variable(reader, name, SPACE_SHARED, size) / SHARED_STRIDE;
    g_array_set_size(code->shared_sizes, MAX(code->shared_sizes->len, slot + 1));
    uint64_t *known = &g_array_index(code->shared_sizes, uint64_t, slot);
    *known = MAX(*known, size);
    return (Operand){.kind = OPERAND_NUMBER, .number = (uint64_t)slot * SHARED_STRIDE};
}

static Operand place_in_frame(PtxReader *reader, const Specifiers *specifiers, uint64_t size)
{
    CodeFunction *function = reader->function;
    const uint64_t alignment = MAX(specifiers->alignment, type_bytes(specifiers->type));
    const uint64_t offset = (reader->frame_used + alignment - 1) / alignment * alignment;
    if (offset + size > (uint64_t)MAX_FRAME * 64)
        scan_fail(reader, "the variables of a function are too large");
    else
        reader->frame_used = offset + size;
    function->frame_size = MAX(function->frame_size, reader->frame_used);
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
    g_autofree char *name = scan_name(reader);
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
    Operand operand = specifiers->space == SPACE_SHARED ? place_shared(reader, name, specifiers, size)
                                                        : place_in_frame(reader, specifiers, size);
    if (of_kernel)
        operand = (Operand){.kind = OPERAND_NUMBER, .index = size, .number = ARGUMENTS_BASE + operand.number};
    return ptx_symbol_define(reader, name, operand)->operand;
}

void ptx_read_variables(PtxReader *reader, bool is_extern)
{
    Specifiers specifiers = read_specifiers(reader);
    specifiers.is_extern = is_extern;
    do
        read_declarator(reader, &specifiers, false);
    while (scan_accept(reader, ","));
    scan_expect(reader, ";");
}

void ptx_read_parameters(PtxReader *reader, GArray *parameters)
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
