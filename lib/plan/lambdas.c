// A lambda that runs only while the statement that makes it does, and in the same lanes, captures that
// statement's mask. The functions that carry it, such as a `for_each`, then need none.
#include "lib/plan/planner.h"

typedef struct {
    const Planner *planner;
    const Function *function;
    const Routine *lambda;
    GHashTable *visited, *carriers; // Function *: in this round; and those known to lead to the lambda
    GHashTable *made;               // the Token * that opens each lambda that is made on the way
    bool found, parted;
} Descent;

static bool descend_to_lambda(Node *node, void *context);

// A template as written seems to call the lambdas of all its callers. Another can have ours only as an
// argument, or if it was made on the way.
static bool may_hold_lambda(const Descent *descent, const Function *function)
{
    bool may = !function->declaration->is_lambda ||
               g_hash_table_contains(descent->made, body_token(function->declaration));
    for (int i = 1; i <= function->parameter_count; i++)
        may |= function->variables[i].type.kind < TYPE_BOOL || function->variables[i].type.kind > TYPE_FLOAT;
    return may;
}

static bool leads_to_lambda(Descent *outer, const Function *function)
{
    if (function->declaration->routine == outer->lambda)
        return true;
    if (may_hold_lambda(outer, function) && g_hash_table_add(outer->visited, (Function *)function)) {
        Descent inner = *outer;
        inner.function = function;
        inner.found = inner.parted = false;
        function_walk(function, descend_to_lambda, &inner);
        if (inner.found)
            g_hash_table_add(outer->carriers, (Function *)function);
        outer->parted |= inner.found && inner.parted;
    }
    return g_hash_table_contains(outer->carriers, function);
}

static bool descend_to_lambda(Node *node, void *context)
{
    Descent *descent = context;
    descent->parted |= plan_diverges(descent->planner, descent->function, node);
    if (node->kind == NODE_LAMBDA)
        g_hash_table_add(descent->made,
                         (Token *)piece_token(piece_at(function_stream(descent->function), node->at)));
    EACH (Function, target, node->call ? node->call->targets : NULL)
        descent->found |= target->reaches_site && leads_to_lambda(descent, target);
    return true;
}

RoutinePlan *lambda_plan(Planner *p, const Flow *flow)
{
    Use use = flow_use(flow);
    for (const Declaration *d = use.function->declaration->module->declarations; d; d = d->next)
        if (d->body == use.node->at && d->routine)
            return plan_of(p, d->routine);
    return NULL;
}

bool lambda_runs_in_place(Planner *p, const Flow *flow)
{
    const RoutinePlan *lambda = lambda_plan(p, flow);
    const Declaration *creator = flow_use(flow).function->declaration;
    if (!lambda || flow->parent->kind != FLOW_CALL ||
        g_hash_table_contains(p->program->loose_lambdas, lambda->routine) ||
        !(creator->is_device || creator->is_kernel))
        return false;
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL), carriers = g_hash_table_new(NULL, NULL),
                          made = g_hash_table_new(NULL, NULL);
    Descent descent = {p, NULL, lambda->routine, visited, carriers, made, false, false};
    // On a cycle of calls, a function is known to be a carrier only in a later round.
    for (guint known = G_MAXUINT; known != g_hash_table_size(made) + g_hash_table_size(carriers);) {
        known = g_hash_table_size(made) + g_hash_table_size(carriers);
        g_hash_table_remove_all(visited);
        EACH_ITEM (Use, use, flow->parent->calls)
            EACH (Function, target, use->node->call->targets)
                descent.found |= leads_to_lambda(&descent, target);
    }
    return !descent.parted && (descent.found || !lambda->routine->callers->len);
}

void plan_lambda(Planner *p, Flow *flow, Mask mask)
{
    RoutinePlan *lambda = lambda_plan(p, flow);
    if (!lambda || !lambda->runs_in_place || !lambda->needs)
        return;
    if (!lambda->captured.name || !same(lambda->captured.name, mask.name))
        replan(p, lambda);
    lambda->captured = (Mask){.name = mask.name, .is_local = mask.is_local};
    if (!lambda->routine->callers->len && !lambda->assumed)
        lambda->assumed = lambda->routine->declaration;
    plan_inherit(p, lambda, mask.obstacle);
    EACH_ITEM (Use, use, flow->spellings) {
        const Stream *stream = function_stream(use->function);
        uint32_t open = use->node->first, close = piece_partner(stream, open);
        bool by_default =
            among(piece_text(stream, open + 1), "& =") && among(piece_text(stream, open + 2), ", ]");
        if (by_default || same(mask.name, FULL_NAME) || same(mask.name, ACTIVE_NAME))
            continue;
        g_autofree char *variable = g_strndup(mask.name + 1, strcspn(mask.name + 1, "." NAME_END));
        change_at(p, *use, CHANGE_WRAP, close, close, flow->depth)->before =
            plan_text(p, close > open + 1 ? ", %s" : "%s", variable);
    }
}
