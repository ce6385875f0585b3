// A body whose head differs between builds is in the flow once for each head:
//
//   #ifdef BOUNDS
//       if (i < n)
//   #endif
//       { ... }
//
// All of them get one copy of the mask, made before the #if, which each head narrows in its own way.
#include "lib/plan/planner.h"

static const Piece *end_of(const Flow *flow, bool last)
{
    Use use = flow_use(flow);
    return piece_at(function_stream(use.function), last ? use.node->last : use.node->first);
}

static bool share_body(const Flow *a, const Flow *b)
{
    return b->spellings->len && !end_of(b, true)->outermost &&
           piece_token(end_of(a, true)) == piece_token(end_of(b, true));
}

// The #if chain of which an arm starts with the statement and ends within it; 0 if there is none.
static uint32_t chain_of_head(const Flow *flow)
{
    const Piece *first = end_of(flow, false), *last = end_of(flow, true);
    uint32_t arm = piece_token(first)->arm;
    bool is_head = (flow->kind == FLOW_IF || flow->kind == FLOW_LOOP) && arm && !first->outermost &&
                   first->outline == last->outline && arm_at(first->outline, arm)->body == first->token &&
                   arm_at(first->outline, arm)->parent == piece_token(last)->arm;
    return is_head ? arm_group(first->outline, arm) : 0;
}

guint heads_count(const Flow *block, guint first)
{
    const Flow *start = block->kids->pdata[first];
    uint32_t chain =
        start->needs && start->spellings->len && flow_node(block)->open != NOWHERE ? chain_of_head(start) : 0;
    guint count = 0;
    bool splits = false;
    for (; chain && first + count < block->kids->len && share_body(start, block->kids->pdata[first + count]);
         count++) {
        const Flow *one = block->kids->pdata[first + count];
        bool is_body = piece_token(end_of(one, false))->arm == piece_token(end_of(one, true))->arm;
        if (flow_is_left(one) || one->may_jump || one->barrier_follows ||
            (!is_body && chain_of_head(one) != chain))
            return 0;
        splits |= one->splits;
    }
    return splits && count > 1 ? count : 0;
}

void heads_hoist_declarations(const Planner *p, Flow *flow)
{
    while (flow->kind == FLOW_SCOPE && flow->kids->len)
        flow = flow->kids->pdata[0];
    const uint32_t chain = flow->spellings->len ? chain_of_head(flow) : 0;
    if (!chain)
        return;
    const Piece *first = end_of(flow, false);
    bool has_kept_head = false;
    for (uint32_t arm = chain; arm; arm = arm_at(first->outline, arm)->next) {
        if (arm == piece_token(first)->arm)
            continue;
        if (!arm_kept_because(p->program->sources, first->outline, arm))
            return;
        has_kept_head = true;
    }
    if (has_kept_head)
        flow->directive = (Place){first->outline, arm_at(first->outline, chain)->hash};
}

static void copy_name(gpointer name, gpointer value, gpointer table)
{
    g_hash_table_insert(table, name, value);
}

void heads_plan(Planner *p, Flow *block, guint first, guint count, Region region)
{
    Flow *start = block->kids->pdata[first];
    Outline *outline = end_of(start, false)->outline;
    start->directive = (Place){outline, arm_at(outline, chain_of_head(start))->hash};
    Mask mask = copy_mask(p, start, region.mask, "branch_mask");
    // The body must come out the same each time, names and all.
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_foreach(p->names, copy_name, names);
    for (guint i = first; i < first + count; i++) {
        g_hash_table_remove_all(p->names);
        g_hash_table_foreach(names, copy_name, p->names);
        ((Flow *)block->kids->pdata[i])->shares_body = true;
        plan_flow(p, block->kids->pdata[i], (Region){mask, false, region.stop});
    }
}
