// A shuffle orders no memory. But a lane cannot hand on a value before it has loaded it, so a store by a lane
// that has met it in the shuffle comes after that load.
#include "lib/hazards/watch.h"

// The variable that a statement gives a new value to, or -1.
static int64_t variable_set_by(const Node *statement)
{
    const Node *node = statement;
    while (node && (node->kind == NODE_EXPRESSION || node->kind == NODE_SEQUENCE) && node->count == 1)
        node = node->kids[0];
    if (node && node->kind == NODE_ASSIGN && node->kids[0]->kind == NODE_VARIABLE)
        return node->kids[0]->value;
    return node && node->kind == NODE_DECLARE ? node->value : -1;
}

// Whether the primitive at hand takes that variable, itself or as the argument of a wrapper.
static bool is_given(const Moment *now, const Function *function, int64_t variable)
{
    Use use = now->use;
    for (const Caller *caller = now->callers; caller && use.function != function; caller = caller->outer)
        use = caller->call;
    EACH_CHILD (argument, use.node)
        if (use.function == function && argument->kind == NODE_VARIABLE && argument->value == variable)
            return true;
    return false;
}

LaneSet handovers_of(const Moment *now, const Function *function, const Node *statement)
{
    int64_t variable = variable_set_by(statement);
    LaneSet lanes = 0;
    if (variable >= 0 && now->site && now->site->has_mask && !now->arguments[0].made &&
        is_given(now, function, variable))
        EACH_LANE (lane, now->present)
            lanes |= lockstep_members(&now->arguments[0], lane) == warp_of(lane) ? lane_bit(lane) : 0;
    return lanes;
}
