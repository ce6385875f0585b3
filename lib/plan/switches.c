// A switch whose lanes part gets one vote for each arm, taken before it. The mask of an arm that others fall
// into starts as all the lanes of those arms, and a stop at its label takes off the ones that have jumped.
#include "lib/plan/planner.h"

typedef struct Voting {
    Flow *flow;
    Mask outer;
    const char *key; // NULL until a vote needs it
    GPtrArray *labels;
    bool in_head; // the key cannot be moved out of the head, which becomes its declaration
} Voting;

static void gather_labels(Flow *flow, void *labels)
{
    if (flow->kind != FLOW_SCOPE || flow->role != SCOPE_CASE)
        return;
    if (flow->kids->len)
        gather_labels(flow->kids->pdata[0], labels);
    g_ptr_array_extend(labels, flow->labels, NULL, NULL);
}

static const char *quoted(Planner *p, Use use, uint32_t first, uint32_t last)
{
    const char *spelling = repeated_text(p, use, first, last);
    // One name may be a macro for several tokens, in this build or another.
    bool simple = true;
    for (uint32_t at = first; at <= last; at++)
        simple &= !piece_at(function_stream(use.function), at)->context;
    simple |= first == last && !use.function->declaration->has_unsure_text;
    for (const char *c = spelling; *c; c++)
        simple &= is_name_byte(*c) || strchr(":.'", *c) || (c == spelling && *c == '-');
    return plan_text(p, simple ? "%s" : "(%s)", spelling);
}

// No conversion of the key changes how it compares with such a label.
static bool is_small_number(Use label)
{
    const Node *value = label.node->count ? node_uncast(label.node->kids[0]) : NULL;
    return !value ||
           (value->kind == NODE_CONSTANT && value->value >= 0 && value->value <= INT_MAX &&
            piece_find(function_stream(label.function), value->first, value->last, "::") == value->last);
}

// `auto` suits each instance and build, but needs C++11 and would keep an object that converts.
static const char *key_type(const Voting *voting)
{
    bool has_small_labels = true;
    EACH (Flow, label, voting->labels)
        has_small_labels &= is_small_number(flow_use(label));
    bool is_wide = false, converts = false;
    EACH_ITEM (Use, use, voting->flow->tests) {
        const Node *key = use->node->kids[PART_TEST];
        is_wide |= key->type.bits == 64 && !key->type.is_signed;
        converts |= node_uncast(key)->kind == NODE_CALL && node_uncast(key)->call->is_operator;
    }
    return !converts && !has_small_labels ? "auto" : is_wide ? "unsigned long long" : "long long";
}

// A key that cannot be said twice is kept in a variable.
static void name_key(Planner *p, Voting *voting)
{
    Use use = flow_use(voting->flow);
    const Node *node = use.node, *test = node->kids[PART_TEST];
    const bool is_alone = !node->kids[PART_INIT] && !node->kids[PART_DECLARE];
    const char *value = is_alone ? repeated_text(p, use, test->first, test->last) : NULL;
    const bool needs_block =
        same(key_type(voting), "auto") && may_be_bypassed(voting->flow) && !lanes_may_repeat(p->lanes, test);
    const bool movable =
        value && !needs_block && !in_macro(voting->flow) && !voting->flow->parts[PART_TEST]->needs;
    if (node->kids[PART_DECLARE])
        voting->key = use.function->variables[test->value].name;
    else if (movable && lanes_may_repeat(p->lanes, test))
        voting->key = quoted(p, use, test->first, test->last);
    else
        voting->key = fresh_name(p, voting->flow, "selector");
    voting->in_head = !movable;
    if (!movable || lanes_may_repeat(p->lanes, test))
        return;
    plan_declare(p, voting->flow, plan_text(p, "const %s", key_type(voting)), voting->key,
                 plan_text(p, test->kind == NODE_SEQUENCE ? "(%s)" : "%s", value));
    EACH_ITEM (Use, spelling, voting->flow->spellings)
        replace_pieces(p, *spelling, spelling->node->open + 1, spelling->node->close - 1, voting->flow,
                       voting->key);
}

static const char *arm_condition_text(Planner *p, const Voting *voting, Flow *arm)
{
    g_autoptr(GPtrArray) own = g_ptr_array_new();
    gather_labels(arm, own);
    bool is_default = false;
    EACH (Flow, label, own)
        is_default |= !flow_node(label)->count;
    g_autoptr(GString) condition = g_string_new(NULL);
    EACH (Flow, label, voting->labels) {
        Use use = flow_use(label);
        if (!use.node->count || g_ptr_array_find(own, label, NULL) == is_default)
            continue;
        g_string_append(condition, !condition->len ? "" : is_default ? " && " : " || ");
        g_string_append_printf(condition, "%s %s %s", voting->key, is_default ? "!=" : "==",
                               quoted(p, use, use.node->first + 1, use.node->last - 1));
    }
    return plan_text(p, "%s", condition->len ? condition->str : "true");
}

static bool has_definition_in(Use statement)
{
    const Stream *stream = function_stream(statement.function);
    const Piece *first = piece_seen_from(stream, piece_at(stream, statement.node->first), 0),
                *last = piece_seen_from(stream, piece_at(stream, statement.node->last), 0);
    for (uint32_t at = first->token; at < last->token; at++)
        if (token_at(first->outline, at)->in_directive &&
            among(token_at(first->outline, at)->text, "define include"))
            return true;
    return false;
}

// Whether the votes before the switch can repeat its key and its labels, with the same meaning and no effect.
static bool can_be_repeated(Planner *p, const Voting *voting)
{
    Use head = flow_use(voting->flow);
    const Node *test = head.node->kids[PART_TEST];
    if (head.node->kids[PART_DECLARE] && head.function->variables[test->value].type.kind != TYPE_INTEGER)
        return false;
    EACH (Flow, label, voting->labels) {
        Use use = flow_use(label);
        const Stream *stream = function_stream(use.function);
        // In device code, nvcc 13.0 takes `case 4 ... 5` for `case 4`.
        if (piece_find(stream, use.node->first, use.node->last, "...") < use.node->last)
            return false;
        const uint32_t first = use.node->first + 1, last = use.node->last - 1;
        if (use.node->count && !repeated_text(p, use, first, last))
            return false;
        if (has_definition_in(head) && has_varying_macro(p, stream, first, last, 0))
            return false;
        for (uint32_t at = use.node->first + 1; use.function == head.function && at < use.node->last; at++)
            if (is_declared_between(stream, head.node->close, use.node->first, at))
                return false;
    }
    return true;
}

void plan_case(Planner *p, Flow *flow, Region region)
{
    Voting *voting = p->voting;
    bool needs = false, is_left = flow->farthest < flow->depth;
    EACH (Flow, kid, flow->kids)
        needs |= kid->needs && !(kid->kind == FLOW_SCOPE && kid->role == SCOPE_CASE);
    Stop stop = {0};
    Region inside = {voting->outer, false,
                     flow->parent->kind == FLOW_SCOPE ? open_stop(&stop, flow, region) : region.stop};
    if (needs && !voting->key && !voting->outer.obstacle && !p->plan->unstructured)
        name_key(p, voting);
    if (needs)
        inside.mask = vote_before(p, voting->flow, voting->outer, "case_mask",
                                  voting->key ? arm_condition_text(p, voting, flow) : "", is_left);
    plan_statements(p, flow, inside);
    close_stop(p, &stop, region);
}

// The votes must follow the key, which stays where it is along with any edits inside it.
static void move_votes_after_key(Planner *p, const Voting *voting, gsize votes_start)
{
    Flow *flow = voting->flow;
    GString *lines = lines_of(p, flow)->before;
    g_autofree char *votes = g_strdelimit(g_strdup(lines->str + votes_start), "\n", ' ');
    g_string_truncate(lines, votes_start);
    EACH_ITEM (Use, use, flow->spellings) {
        const Node *node = use->node;
        const Node *key = node->kids[PART_TEST];
        const bool has_comma =
            !node->kids[PART_DECLARE] &&
            piece_find(function_stream(use->function), key->first, key->last, ",") < key->last;
        const char *declaration =
            node->kids[PART_DECLARE]
                ? ""
                : plan_text(p, "const %s %s = %s", key_type(voting), voting->key, has_comma ? "(" : "");
        replace_pieces(p, *use, node->at, node->open, flow,
                       plan_text(p, "{ %s", node->kids[PART_INIT] ? "" : declaration));
        if (node->kids[PART_INIT] && *declaration)
            change_at(p, *use, CHANGE_WRAP, node->kids[PART_TEST]->first, node->kids[PART_TEST]->last,
                      flow->depth)
                ->before = declaration;
        replace_pieces(p, *use, node->close, node->close, flow,
                       plan_text(p, "%s; %sswitch (%s)", has_comma ? ")" : "", votes, voting->key));
        Change *closer = change_at(p, *use, CHANGE_WRAP, node->first, node->last, flow->depth);
        closer->after = " }";
        closer->macro_holds_site = macro_holds_site(flow);
    }
}

void plan_switch(Planner *p, Flow *flow, Region region)
{
    Flow *body = flow->parts[PART_BODY];
    for (ControlPart part = PART_INIT; part <= PART_TEST; part++)
        plan_flow(p, flow->parts[part], (Region){region.mask, true, region.stop});
    Stop stop = {0};
    Region inside = {region.mask, (region.live && !flow->splits) || body->needs,
                     flow->splits ? open_stop(&stop, flow, region) : region.stop};
    if (!flow->diverges) {
        if (flow->splits && body->needs)
            inside.mask = copy_mask(p, flow, region.mask, "switch_mask");
        plan_flow(p, body, inside);
        close_stop(p, &stop, region);
        return;
    }
    g_autoptr(GPtrArray) labels = g_ptr_array_new();
    flow_each(body, gather_labels, labels);
    Voting voting = {flow, region.mask, NULL, labels, false}, *outer = p->voting;
    gsize votes_start = lines_of(p, flow)->before->len;
    if (body->needs && !region.mask.obstacle && !can_be_repeated(p, &voting))
        voting.outer = unknown_mask(obstacle_at(p, flow_span(flow),
                                                "no ballot before this `switch` can repeat its key and "
                                                "labels; declare them before it, and write out ranges"));
    p->voting = &voting;
    EACH (Flow, arm, body->kids)
        plan_flow(p, arm, (Region){region.mask, false, inside.stop});
    p->voting = outer;
    if (voting.in_head && lines_of(p, flow)->before->len > votes_start)
        move_votes_after_key(p, &voting, votes_start);
    close_stop(p, &stop, region);
}
