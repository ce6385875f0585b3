// Something else stands where the mask belongs, or PTX with `.sync` cannot assemble.
#include "rules/audit.h"

static const Node *uncast(const Node *node)
{
    while (node->kind == NODE_CAST && node->first == node->kids[0]->first)
        node = node->kids[0];
    return node;
}

static bool is_all_ones(const Node *node)
{
    node = uncast(node);
    const Node *inner = node->kind == NODE_UNARY ? uncast(node->kids[0]) : node;
    if (node->kind == NODE_UNARY)
        return inner->kind == NODE_CONSTANT && same(node->name, "~") && !inner->value;
    return node->kind == NODE_CONSTANT && node->value == UINT32_MAX;
}

static void report(Audit *audit, const Event *event, DemandKind repair, int misplaced, const char *message)
{
    Problem *problem = audit_report(audit, RULE_NOT_A_MASK, event, "%s", message);
    if (problem) {
        problem->repairable = true;
        problem->repair = repair;
        problem->misplaced = misplaced;
    }
}

static bool is_computed_mask(const Value *mask)
{
    return mask->origin & (FROM_VOTE | FROM_ACTIVE_MASK);
}

// In `v += shuffle(v, ...)`, v is data.
static bool receives_result(const Stream *stream, const Node *call, const Node *argument)
{
    uint32_t length = argument->last - argument->first + 1;
    Node target = {.first = call->first - 1 - length, .last = call->first - 2};
    return call->first > length && among(piece_text(stream, call->first - 1), "= += *= + *") &&
           nodes_spelled_alike(stream, &target, argument);
}

static bool accumulates(const Stream *stream, const Node *call)
{
    return among(piece_text(stream, call->first - 1), "+= *= + *");
}

// Each lane is in its own mask, or the code calls it a mask and its type is a mask's.
static bool looks_like_mask(const Event *event, const Node *mask)
{
    bool holds_callers = value_is_exact(event->mask);
    for (int thread = 0; holds_callers && thread < event->values->threads; thread++)
        holds_callers =
            !threads_has(event->lanes, thread) || value_at(event->mask, thread) >> thread % WARP & 1;
    g_autofree char *spelling = mask->first == NOWHERE
                                    ? NULL
                                    : stream_quote(function_stream(event->function), mask->first, mask->last);
    return holds_callers || (spelling && strcasestr(spelling, "mask") && mask->type.kind == TYPE_INTEGER &&
                             !mask->type.is_signed);
}

// If no mask was added, the argument in the lane's place is the old width.
static bool may_be_width(const Value *value)
{
    int64_t width = value->constant;
    return value_is_constant(value) ? width > 1 && width <= WARP && !(width & (width - 1))
                                    : value->kind == VALUE_OFFSET && !value->table;
}

static void check_call(Audit *audit, const Event *event)
{
    const Node *call = event->node;
    const Primitive *primitive = event->site->primitive;
    int written = call->call->written;
    bool packed =
        piece_find(function_stream(event->function), call->open + 1, call->close, "...") < call->close;
    if (!written || packed)
        return;
    const Node *mask = uncast(call->kids[0]);
    bool wrong_type =
        mask->type.kind == TYPE_FLOAT || mask->type.kind == TYPE_BOOL || mask->type.kind == TYPE_POINTER;
    bool differs = !value_is_uniform(event->values, event->mask, event->lanes) &&
                   !is_computed_mask(event->mask) && !looks_like_mask(event, mask);
    // Nobody shuffles a constant: with a mask that differs by lane, all arguments have moved up by one.
    bool shuffles_distance = operation_shuffles(event->operation) && written < primitive->most_arguments &&
                             event->mask->kind == VALUE_VARYING && event->mask->origin & FROM_DATA &&
                             !is_computed_mask(event->mask) && event->value->kind == VALUE_EXACT;
    shuffles_distance |= operation_shuffles(event->operation) && !is_computed_mask(event->mask) &&
                         !value_is_exact(event->mask) &&
                         receives_result(function_stream(event->function), call, mask);
    // An unsigned one may well be a mask from a table or a caller, unless what is shuffled is a constant.
    bool has_mask_type = mask->type.kind == TYPE_INTEGER && !mask->type.is_signed && mask->type.bits == WARP;
    shuffles_distance &= !looks_like_mask(event, mask) && (written < 3 || may_be_width(event->lane)) &&
                         (!has_mask_type || written < 3 || value_is_constant(event->value) ||
                          accumulates(function_stream(event->function), call));
    for (int i = 1; i < written && !is_all_ones(mask); i++) {
        if (is_all_ones(call->kids[i]) && !is_computed_mask(event->mask) &&
            (wrong_type || differs || (i != 1 && !looks_like_mask(event, mask)))) {
            report(audit, event, DEMAND_INSERT_MASK, i,
                   "the arguments have changed places: the mask goes first");
            return;
        }
    }
    if (written < primitive->fewest_arguments && !is_all_ones(mask))
        report(audit, event, DEMAND_INSERT_MASK, 0,
               "the call was renamed but has no mask: its first argument is taken for one");
    else if (written < primitive->most_arguments && (wrong_type || shuffles_distance))
        report(
            audit, event, DEMAND_INSERT_MASK, 0,
            "the value to shuffle stands in the mask's place: the call was renamed, but no mask was added");
    else if (wrong_type ||
             (written > 1 && differs &&
              nodes_spelled_alike(function_stream(event->function), mask, uncast(call->kids[1]))))
        report(audit, event, DEMAND_REPLACE_MASK, 0, "the first argument is data, not a mask of lanes");
}

static void check_ptx(Audit *audit, const Event *event)
{
    const PtxInstruction *instruction = event->instruction;
    const Asm *statement = program_asm(audit->program, event->function, event->node);
    int last = ptx_operands_expected(instruction) - 1,
        mask = asm_operand_number(statement, instruction, last);
    int value = asm_operand_number(statement, instruction, 1);
    g_autofree char *mask_text = asm_operand_text(statement, instruction, last);
    bool reused = mask >= 0 && value >= 0 &&
                  nodes_spelled_alike(function_stream(event->function), event->node->kids[mask],
                                      event->node->kids[value]);
    for (int operand = 0; operand < last && mask >= 0; operand++)
        reused |= asm_operand_number(statement, instruction, operand) == mask;
    if (instruction->malformed)
        report(audit, event, DEMAND_REPLACE_MASK, 0,
               "the instruction has an empty or unknown qualifier, and does not assemble");
    else if (instruction->operand_count == last)
        report(audit, event, DEMAND_REPLACE_MASK, 0,
               "the instruction has `.sync` but no mask operand, and does not assemble");
    else if (mask < 0 && mask_text[0] == '%' && g_ascii_isdigit(mask_text[1]))
        report(audit, event, DEMAND_REPLACE_MASK, 0,
               "the mask names an operand that the asm statement does not have");
    else if (mask >= 0 && !is_computed_mask(event->mask) &&
             (event->node->kids[mask]->type.kind == TYPE_FLOAT ||
              (reused && !(value_is_constant(event->mask) && (uint32_t)event->mask->constant == UINT32_MAX))))
        report(audit, event, DEMAND_REPLACE_MASK, 0,
               "the mask operand is one that the instruction already uses for data");
}

static void watch(Audit *audit, const Event *event, G_GNUC_UNUSED void **state)
{
    if (has_own_mask(event))
        (event->instruction ? check_ptx : check_call)(audit, event);
}

// clang-format off
const Rule not_a_mask_rule = {
    .name = "not-a-mask",
    .severity = SEVERITY_ERROR,
    .repairable = true,
    .watch = watch,
    .priority = 1,
    .summary = "Data stands where the mask belongs",
    .help = "Any number converts to a mask, so the compiler accepts a call that was only renamed, one "
            "whose arguments are swapped, and PTX that reuses a data operand as the mask. The lanes then "
            "pass masks that differ and mostly leave out the caller. The rule also reports `.sync` PTX "
            "that cannot assemble.\n\n"
            "The mask is the first argument in C++, and the last operand in PTX.",
    .before = "__global__ void swap_pairs(float *cells)\n"
              "{\n"
              "    const float own = cells[threadIdx.x];\n"
              "    cells[threadIdx.x] = __shfl_xor_sync(own, 1, 32);\n"
              "}\n",
    .after = "__global__ void swap_pairs(float *cells)\n"
             "{\n"
             "    const float own = cells[threadIdx.x];\n"
             "    cells[threadIdx.x] = __shfl_xor_sync(0xffffffffu, own, 1, 32);\n"
             "}\n",
};
// clang-format on
