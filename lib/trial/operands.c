// Reads one instruction, and resolves the names in it.
#include "lib/trial/reader.h"

enum { MAX_OPERANDS = 4096, MAX_LIST_DEPTH = 4 };

static bool find_special(const char *name, Operand *operand)
{
    // clang-format off
    static const char *const names[] = {
        [SPECIAL_TID] = "%tid", [SPECIAL_NTID] = "%ntid", [SPECIAL_CTAID] = "%ctaid %clusterid",
        [SPECIAL_NCTAID] = "%nctaid %nclusterid", [SPECIAL_LANEID] = "%laneid", [SPECIAL_WARPID] = "%warpid",
        [SPECIAL_LANEMASK_EQ] = "%lanemask_eq", [SPECIAL_LANEMASK_LT] = "%lanemask_lt",
        [SPECIAL_LANEMASK_LE] = "%lanemask_le", [SPECIAL_LANEMASK_GT] = "%lanemask_gt",
        [SPECIAL_LANEMASK_GE] = "%lanemask_ge",
        [SPECIAL_CLOCK] = "%clock %clock64 %globaltimer %globaltimer_lo",
        [SPECIAL_SHARED_SIZE] = "%dynamic_smem_size %total_smem_size %aggr_smem_size",
        [SPECIAL_GRID_WORKSPACE] = "%envreg1",
        [SPECIAL_ONE] = "%nsmid %nwarpid %cluster_nctaid %cluster_nctarank",
        [SPECIAL_ZERO] = ("%smid %gridid %clock_hi %globaltimer_hi %cluster_ctaid %cluster_ctarank "
                          "%is_explicit_cluster %current_graph_exec"),
    };
    // clang-format on
    *operand = (Operand){.kind = OPERAND_SPECIAL, .index = SPECIAL_ZERO};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (names[i] && among(name, names[i])) {
            operand->index = i;
            return true;
        }
    return g_str_has_prefix(name, "%envreg") || g_str_has_prefix(name, "%pm") ||
           g_str_has_prefix(name, "%reserved_smem");
}

static Operand use_label(PtxReader *reader)
{
    const LabelUse use = {g_strdup(reader->word->str), reader->line, 0};
    g_array_append_val(reader->open_uses, reader->label_uses->len);
    g_array_append_val(reader->label_uses, use);
    return (Operand){.kind = OPERAND_LABEL, .number = reader->label_uses->len - 1};
}

// `.x` of a vector, or `.b0` and `.h1` of a word.
static void apply_suffix(PtxReader *reader, Operand *operand)
{
    static const char axes[] = "xyzwrgba";
    const char *word = reader->word->str + 1;
    const char *axis = word[1] ? NULL : strchr(axes, word[0]);
    const unsigned element = axis ? (axis - axes) % 4 : 0;
    if (axis && operand->kind == OPERAND_SPECIAL)
        operand->index += operand->index < SPECIAL_LANEID ? MIN(element, 2) : 0;
    else if (axis && operand->kind == OPERAND_LIST && element < operand->count)
        *operand = *element_of(reader->function, operand, element);
    else if (among(word, "b0 b1 b2 b3 h0 h1"))
        operand->selector = (word[0] == 'b' ? SELECT_BYTE : SELECT_HALF) + word[1] - '0';
    else
        operand->selector = SELECT_OTHER;
    scan_next(reader);
}

static const PtxSymbol *find_symbol(PtxReader *reader)
{
    const char *name = reader->word->str;
    const PtxSymbol *symbol = ptx_symbol_find(reader, name);
    if (symbol || !reader->is_unchecked || *name != '%' || find_special(name, &(Operand){0}))
        return symbol;
    return ptx_symbol_define(reader, name, ptx_new_registers(reader, 1));
}

static Operand read_name(PtxReader *reader)
{
    Operand operand = {.kind = OPERAND_NONE};
    const PtxSymbol *symbol = find_symbol(reader);
    if (symbol && symbol->operand.kind != OPERAND_LABEL)
        operand = symbol->operand;
    else if (!scan_is(reader, "_") &&
             !(*reader->word->str == '%' && find_special(reader->word->str, &operand)))
        operand = use_label(reader);
    scan_next(reader);
    if (reader->kind == WORD_DOTTED)
        apply_suffix(reader, &operand);
    if (operand.kind != OPERAND_LABEL && (scan_is(reader, "+") || scan_is(reader, "-")))
        operand.number += scan_constant(reader).number;
    return operand;
}

static bool name_follows(const PtxReader *reader)
{
    const char *next = reader->at + strspn(reader->at, " \t");
    return (g_ascii_isalpha(*next) || *next == '%' || *next == '_' || *next == '$') &&
           !g_str_has_prefix(next, "WARP_SZ");
}

static Operand read_operand(PtxReader *reader, bool in_call);

// Nested lists are flattened. A single operand in square brackets is an address.
static Operand read_list(PtxReader *reader, const char *close)
{
    g_autoptr(GArray) elements = g_array_new(false, false, sizeof(Operand));
    if (++reader->depth > MAX_LIST_DEPTH)
        scan_fail(reader, "an operand nests too deeply");
    for (bool more = !scan_is(reader, close); more && !reader->error; more = scan_accept(reader, ",")) {
        const Operand operand = read_operand(reader, false);
        for (unsigned i = 0; i < element_count(&operand); i++)
            g_array_append_vals(elements, element_of(reader->function, &operand, i), 1);
        if (elements->len > MAX_OPERANDS)
            scan_fail(reader, "an instruction has too many operands");
    }
    reader->depth--;
    scan_expect(reader, close);
    Operand list = *close == ']' && elements->len == 1
                       ? g_array_index(elements, Operand, 0)
                       : ptx_pool_list(reader, (Operand *)elements->data, MIN(elements->len, MAX_OPERANDS));
    list.is_address = *close == ']';
    return list;
}

static Operand read_operand(PtxReader *reader, bool in_call)
{
    if (reader->kind == WORD_NAME && !scan_is(reader, "WARP_SZ"))
        return read_name(reader);
    if (scan_accept(reader, "["))
        return read_list(reader, "]");
    if (scan_accept(reader, "{"))
        return read_list(reader, "}");
    if (in_call && scan_accept(reader, "("))
        return read_list(reader, ")");
    if ((scan_is(reader, "!") || scan_is(reader, "-")) && name_follows(reader)) {
        scan_next(reader);
        Operand operand = read_name(reader);
        operand.negated = true;
        return operand;
    }
    return scan_constant(reader);
}

static uint32_t read_predicate(PtxReader *reader)
{
    const PtxSymbol *symbol = find_symbol(reader);
    const bool is_register = symbol && symbol->operand.kind == OPERAND_REGISTER;
    if (!is_register && !scan_is(reader, "_"))
        scan_unexpected(reader, "a predicate register");
    scan_next(reader);
    return is_register ? symbol->operand.index : NO_REGISTER;
}

void ptx_read_guard(PtxReader *reader, Instruction *instruction)
{
    instruction->guard_negated = scan_accept(reader, "!");
    instruction->guard = read_predicate(reader);
}

static void round_literal(Operand *operand, DataType type)
{
    if (operand->kind != OPERAND_DOUBLE)
        return;
    operand->kind = OPERAND_NUMBER;
    if (type.bits == 64)
        return;
    double wide;
    memcpy(&wide, &operand->number, sizeof wide);
    const float narrow = (float)wide;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    operand->number = bits;
}

void ptx_read_instruction(PtxReader *reader, Instruction instruction)
{
    for (; reader->kind == WORD_DOTTED; scan_next(reader))
        g_string_append(reader->mnemonic, reader->word->str);
    const Form *form = instruction.form = form_for(reader->code, reader->mnemonic->str);
    instruction.opcode = form->opcode;
    instruction.origin = reader->origin;

    Operand operands[MAX_OPERANDS];
    for (bool more = !scan_is(reader, ";"); more && instruction.count < MAX_OPERANDS;
         more = scan_accept(reader, ",")) {
        Operand *operand = &operands[instruction.count++];
        *operand = read_operand(reader, form->opcode == OP_CALL);
        round_literal(operand, form->types[2]);
        if (instruction.count == 1 && scan_accept(reader, "|"))
            instruction.flag = read_predicate(reader);
        const bool unusual_parts =
            operand->selector == SELECT_OTHER || (operand->selector && form->simd_parts);
        if (unusual_parts && form->opcode < OP_LD)
            instruction.opcode = OP_OTHER;
    }
    if (scan_is(reader, ";") && instruction.count < form->fewest_operands)
        scan_fail(reader, "%s takes at least %u operands, not %u", form->name, form->fewest_operands,
                  instruction.count);
    scan_expect(reader, ";");
    instruction.first = ptx_pool_list(reader, operands, instruction.count).index;
    g_array_append_val(reader->function->instructions, instruction);
    reader->code->instruction_count++;
}
