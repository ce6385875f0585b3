// SHFLSYNC_DUMP=lanes prints each test at which a warp may diverge, with what was not known there.
#include "lib/model/dump.h"
#include "lib/lanes/interpreter.h"

static const char *kind_of(const Value *value)
{
    if (value->kind == VALUE_RECORD)
        return "has fields that differ";
    if (value_is_exact(value))
        return "differs";
    if (value->origin & FROM_DATA)
        return "is loaded or shuffled";
    return value_follows_thread(value) ? "follows the thread" : "is not known";
}

static bool dump_variable(Node *node, void *context)
{
    const Interpreter *in = context;
    const State *state = &in->frame->state;
    const Slot *slot = node->kind == NODE_VARIABLE ? &state->slots[node->value] : NULL;
    if (slot && !value_is_uniform(&in->values, slot->value, &state->lanes))
        g_printerr("; '%s' %s", in->frame->function->variables[node->value].name,
                   slot->mode == SLOT_ESCAPED ? "has had its address kept" : kind_of(slot->value));
    return true;
}

void dump_divergence(Interpreter *in, const Node *construct, const Value *test)
{
    const Function *function = in->frame->function;
    if (!function->reaches_site)
        return;
    const Step *start = in->frame->state.route;
    while (start->previous)
        start = start->previous;
    g_autofree char *place = dump_place(function_stream(function), construct->at);
    g_printerr("diverges: %s, in %s%s from %s with blocks of %d,%d,%d: the test %s", place,
               function->declaration->name, function->is_pattern ? " as written" : "",
               start->function->declaration->name, start->shape.size[0], start->shape.size[1],
               start->shape.size[2], kind_of(test));
    if (construct->kind != NODE_OPAQUE && construct->count)
        node_walk(construct->kids[construct->kind < NODE_BLOCK ? 0 : PART_TEST], dump_variable, in);
    g_printerr("\n");
}
