// Follows each use of a register back to the loads that it came from. PTX has no pointer type, yet a made-up
// pointer must be a region of its own and a made-up size must be small. And races.c asks which loads feed a
// shuffle or a vote.
#include "lib/trial/code.h"

enum {
    PASSES = 3, // loops carry values against the order of the text
    IS_POINTER = 8,
    IS_COMPUTED = 16, // a product, a shifted or a widened value
};

typedef struct {
    const CodeFunction *function;
    const Instruction *at;
} Visit;

// NO_REGISTER takes the flags of all that is not a register, and gives none.
static uint32_t slot_of(Visit visit, unsigned index)
{
    const Operand *operand = operand_of(visit.function, visit.at, index);
    return operand->kind == OPERAND_REGISTER ? operand->index : NO_REGISTER;
}

static unsigned flags_of(Visit visit, unsigned index)
{
    const uint32_t slot = slot_of(visit, index);
    return slot == NO_REGISTER ? 0 : visit.function->usage[slot];
}

static void add_flags(Visit visit, unsigned index, unsigned flags)
{
    visit.function->usage[slot_of(visit, index)] |= flags;
}

static bool only_computes(Opcode opcode)
{
    return opcode == OP_MUL || opcode == OP_SHL || opcode == OP_SHR || opcode == OP_DIV || opcode == OP_REM ||
           opcode == OP_CVT || opcode == OP_MIN || opcode == OP_MAX || opcode == OP_NEG || opcode == OP_NOT;
}

static void follow_forwards(Visit visit)
{
    const Opcode opcode = visit.at->opcode;
    const unsigned left = flags_of(visit, 1), right = flags_of(visit, 2);
    if (opcode == OP_CVTA)
        add_flags(visit, 0, IS_POINTER);
    else if (only_computes(opcode))
        add_flags(visit, 0, IS_COMPUTED);
    else if (opcode == OP_MOV || opcode == OP_ADD || opcode == OP_SELP)
        add_flags(visit, 0, ((left | right) & IS_POINTER) | (left & right & IS_COMPUTED));
}

static void follow_sum(Visit visit, unsigned usage)
{
    if (!(usage & USED_AS_ADDRESS)) {
        add_flags(visit, 1, usage);
        add_flags(visit, 2, usage);
        return;
    }
    const unsigned left = flags_of(visit, 1), right = flags_of(visit, 2);
    const bool swapped = !(left & IS_POINTER) && (right & IS_POINTER || left & IS_COMPUTED);
    add_flags(visit, swapped ? 2 : 1, USED_AS_ADDRESS);
    add_flags(visit, swapped ? 1 : 2, USED_AS_NUMBER);
}

static void follow_backwards(Visit visit)
{
    g_assert(visit.at);
    const Opcode opcode = visit.at->opcode;
    const unsigned usage = flags_of(visit, 0) & (USED_AS_ADDRESS | USED_AS_NUMBER);
    const bool is_null_test =
        opcode == OP_SETP && slot_of(visit, 2) == NO_REGISTER &&
        !(visit.at->form->comparison & IS_LESS) == !(visit.at->form->comparison & IS_GREATER);
    for (unsigned i = 0; i < visit.at->count; i++) {
        if (operand_of(visit.function, visit.at, i)->is_address || (i == 1 && opcode == OP_CVTA))
            add_flags(visit, i, USED_AS_ADDRESS);
        else if (i > 0 &&
                 (opcode == OP_MOV || opcode == OP_SELP || opcode == OP_AND || (opcode == OP_MAD && i == 3)))
            add_flags(visit, i, usage);
        else if (i > 0 && (only_computes(opcode) || opcode == OP_MAD || (opcode == OP_SETP && !is_null_test)))
            add_flags(visit, i, USED_AS_NUMBER);
    }
    if (opcode == OP_ADD || opcode == OP_SUB)
        follow_sum(visit, usage);
}

static void follow_exchange(Visit visit)
{
    const Opcode opcode = visit.at->opcode;
    const bool computes = opcode >= OP_MOV && opcode < OP_LD;
    if (opcode >= OP_SHFL && opcode <= OP_REDUX)
        add_flags(visit, 1, USED_IN_EXCHANGE);
    for (unsigned i = 1; opcode == OP_MATRIX && i < visit.at->count; i++) {
        const Operand *list = operand_of(visit.function, visit.at, i);
        for (unsigned k = 0; k < element_count(list); k++)
            if (element_of(visit.function, list, k)->kind == OPERAND_REGISTER)
                visit.function->usage[element_of(visit.function, list, k)->index] |= USED_IN_EXCHANGE;
    }
    for (unsigned i = 1; computes && flags_of(visit, 0) & USED_IN_EXCHANGE && i < visit.at->count; i++)
        add_flags(visit, i, USED_IN_EXCHANGE);
}

static gint ascending(gconstpointer a, gconstpointer b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

// nvcc packs all variables into one array, and takes the address of each by adding a constant to the array's.
static void find_variable_starts(CodeFunction *function)
{
    const Operand *array = NULL;
    uint32_t local = NO_REGISTER, generic = NO_REGISTER;
    EACH_ITEM (Instruction, at, function->instructions) {
        const Visit visit = {function, at};
        const Operand *source = operand_of(function, at, 1), *offset = operand_of(function, at, 2);
        if (!array && at->opcode == OP_MOV && source->kind == OPERAND_FRAME) {
            array = source;
            local = slot_of(visit, 0);
            g_array_append_vals(function->variable_starts, &(uint64_t){array->number + array->index}, 1);
        } else if (!array || source->kind != OPERAND_REGISTER) {
            continue;
        } else if (at->opcode == OP_CVTA && source->index == local) {
            generic = slot_of(visit, 0);
        } else if (at->opcode == OP_ADD && source->index == generic && offset->kind == OPERAND_NUMBER) {
            g_array_append_vals(function->variable_starts, &(uint64_t){array->number + offset->number}, 1);
        }
    }
    g_array_sort(function->variable_starts, ascending);
}

void find_usage(CodeFunction *function)
{
    find_variable_starts(function);
    function->usage = g_new0(uint8_t, function->registers);
    EACH_ITEM (Instruction, at, function->instructions)
        follow_forwards((Visit){function, at});
    for (int pass = 0; pass < PASSES; pass++)
        for (guint i = function->instructions->len; i-- > 0;) {
            const Visit visit = {function, &g_array_index(function->instructions, Instruction, i)};
            follow_backwards(visit);
            follow_exchange(visit);
        }
}
