// What each name means, brace by brace. A register gets its slot when it is first used, as nvcc declares many
// that it never uses.
#include "lib/trial/reader.h"

#include <stdlib.h>

enum { MAX_SCOPES = 256, MAX_REGISTERS = 1 << 22 };

void ptx_scope_open(PtxReader *reader)
{
    const PtxScope scope = {NULL, reader->open_uses->len, reader->frame_used};
    g_array_append_val(reader->scopes, scope);
    if (reader->scopes->len > MAX_SCOPES)
        scan_fail(reader, "braces nest too deeply");
}

void ptx_scope_close(PtxReader *reader)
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
    reader->frame_used = scope->frame_used;
    g_clear_pointer(&scope->symbols, g_hash_table_unref);
    g_array_set_size(reader->scopes, reader->scopes->len - 1);
}

void ptx_resolve_labels(PtxReader *reader)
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

static PtxSymbol *define_in(PtxScope *scope, const char *name, Operand operand)
{
    if (!scope->symbols)
        scope->symbols = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    PtxSymbol *symbol = g_new0(PtxSymbol, 1);
    symbol->operand = operand;
    g_hash_table_insert(scope->symbols, g_strdup(name), symbol);
    return symbol;
}

PtxSymbol *ptx_symbol_define(PtxReader *reader, const char *name, Operand operand)
{
    return define_in(&g_array_index(reader->scopes, PtxScope, reader->scopes->len - 1), name, operand);
}

Operand ptx_pool_list(PtxReader *reader, const Operand *elements, unsigned count)
{
    GArray *pool = reader->function->operands;
    g_array_append_vals(pool, elements, count);
    return (Operand){.kind = OPERAND_LIST, .count = count, .index = pool->len - count};
}

// A vector, or a register of 128 bits, is a list of registers.
Operand ptx_new_registers(PtxReader *reader, unsigned elements)
{
    Operand registers[8];
    elements = CLAMP(elements, 1, G_N_ELEMENTS(registers));
    for (unsigned i = 0; i < elements; i++)
        registers[i] = (Operand){.kind = OPERAND_REGISTER, .index = reader->function->registers++};
    if (reader->function->registers > MAX_REGISTERS)
        scan_fail(reader, "a function has too many registers");
    return elements > 1 ? ptx_pool_list(reader, registers, elements) : registers[0];
}

// `%r<9>` is defined under the name `%r<`.
static const PtxSymbol *find_in_range(PtxReader *reader, PtxScope *scope, const char *name)
{
    char key[64];
    size_t length = g_strlcpy(key, name, sizeof key);
    while (length > 1 && length < sizeof key && g_ascii_isdigit(name[length - 1])) {
        key[length - 1] = '<';
        key[length--] = '\0';
        const PtxSymbol *range = g_hash_table_lookup(scope->symbols, key);
        if (range && strtoull(name + length, NULL, 10) < range->range)
            return define_in(scope, name, ptx_new_registers(reader, range->elements));
    }
    return NULL;
}

const PtxSymbol *ptx_symbol_find(PtxReader *reader, const char *name)
{
    const PtxSymbol *symbol = NULL;
    for (guint i = reader->scopes->len; i-- > 0 && !symbol;) {
        PtxScope *scope = &g_array_index(reader->scopes, PtxScope, i);
        if (scope->symbols && !(symbol = g_hash_table_lookup(scope->symbols, name)))
            symbol = find_in_range(reader, scope, name);
    }
    return symbol;
}
