// `__ballot(1) == 0xffffffff` asks whether the whole warp is here. Where it holds the mask is full, whoever
// the callers are.
#include "lib/plan/planner.h"

static const Node *bare(const Node *node)
{
    while (node && (node->kind == NODE_CAST || node->kind == NODE_SEQUENCE) && node->count == 1 &&
           (node->kind != NODE_CAST || node->type.kind == TYPE_BOOL || node->type.size >= sizeof(uint32_t)))
        node = node->kids[0];
    return node;
}

bool is_lane_question(const Node *node)
{
    const Site *site = node->kind == NODE_CALL ? node->call->site : NULL;
    const Node *argument = site && !site->kept && !site->has_mask && node->count == 1 ? node->kids[0] : NULL;
    while (argument && argument->kind == NODE_CAST)
        argument = argument->kids[0];
    return argument && site->primitive && site->primitive->operation == OPERATION_BALLOT &&
           argument->kind == NODE_CONSTANT && argument->value;
}

// The ballot that the node compares with the full mask, or NULL.
static const Node *compared_ballot(const Node *node)
{
    for (int side = 0; node && node->kind == NODE_BINARY && same(node->name, "==") && side < 2; side++) {
        const Node *ballot = node->kids[side], *other = bare(node->kids[!side]);
        if (is_lane_question(ballot) && !ballot->call->targets->len && other->kind == NODE_CONSTANT &&
            (uint32_t)other->value == UINT32_MAX)
            return ballot;
    }
    return NULL;
}

static bool only_returns_test(const Function *function)
{
    const Node *only = function->body->count == 1 ? function->body->kids[0] : NULL;
    const Declaration *declaration = function->declaration;
    return only && only->kind == NODE_RETURN && only->count == 1 && !declaration->is_virtual &&
           !declaration->has_unsure_text && compared_ballot(bare(only->kids[0]));
}

static bool is_whole_warp_test(const Node *test)
{
    if (!test || test->kind != NODE_CALL)
        return compared_ballot(test) != NULL;
    const Call *call = test->call;
    bool is_test = call->targets->len && !call->is_open && call->kind != CALL_INDIRECT;
    EACH (Function, target, call->targets)
        is_test &= only_returns_test(target);
    return is_test;
}

static bool admits_whole_warps(const Function *function, const Node *node)
{
    return node->kind == NODE_IF && !piece_at(function_stream(function), node->at)->outermost &&
           is_whole_warp_test(bare(node->kids[PART_TEST]));
}

bool is_whole_warp_body(const Flow *flow)
{
    const Flow *branch = flow->parent;
    if (!branch || branch->kind != FLOW_IF || flow != branch->parts[PART_BODY])
        return false;
    EACH_ITEM (Use, use, branch->tests)
        if (!admits_whole_warps(use->function, use->node))
            return false;
    return true;
}

Mask whole_warp_mask(Planner *p, const Flow *branch)
{
    if (p->plan->unstructured || p->plan->root->irregular ||
        g_hash_table_contains(p->program->unseen_arms, body_token(p->plan->routine->declaration)))
        return unknown_mask(
            obstacle_at(p, flow_span(branch),
                        "a jump or an #if may lead past this test for a whole warp; write the mask by hand"));
    return (Mask){.name = FULL_NAME};
}

typedef struct {
    Use use;
    bool found;
} Search;

static bool find_branch_around(Node *node, void *context)
{
    Search *search = context;
    const uint32_t at = search->use.node->at;
    search->found |= admits_whole_warps(search->use.function, node) && node->kids[PART_BODY] &&
                     node->kids[PART_BODY]->first <= at && at <= node->kids[PART_BODY]->last;
    return !search->found;
}

bool lies_in_whole_warp_body(Use use)
{
    Search search = {use, false};
    function_walk(use.function, find_branch_around, &search);
    return search.found;
}

static bool find_comparison(Node *node, void *context)
{
    Search *search = context;
    search->found |= compared_ballot(node) == search->use.node;
    return !search->found;
}

bool only_tests_for_whole_warp(const Planner *p, const Site *site)
{
    GArray *uses = g_hash_table_lookup(p->program->site_uses, site);
    if (!uses || !uses->len || g_hash_table_contains(p->program->unseen_uses, site))
        return false;
    EACH_ITEM (Use, use, uses) {
        Search search = {*use, false};
        function_walk(use->function, find_comparison, &search);
        if (!search.found)
            return false;
    }
    return true;
}
