// Gives the merged tree its final shape: #if groups, and a scope for each kind of jump to leave. Then works
// out which nodes split the lanes: those whose test diverges, and the targets of jumps out of a node that
// splits.
#include "lib/plan/flow.h"

typedef struct {
    GPtrArray *pool;
    Flow *root;
    bool exits;
    GPtrArray *jumps;
} Shaper;

// Moves kids [first, end) of `parent` into a new node, which takes their place.
static Flow *enclose(Shaper *shaper, Flow *parent, guint first, guint end, FlowKind kind)
{
    Flow *outer = flow_new(shaper->pool, kind, parent);
    for (guint i = first; i < end; i++) {
        ((Flow *)parent->kids->pdata[i])->parent = outer;
        g_ptr_array_add(outer->kids, parent->kids->pdata[i]);
    }
    g_ptr_array_remove_range(parent->kids, first, end - first);
    g_ptr_array_insert(parent->kids, (gint)first, outer);
    return outer;
}

static Flow *kid_at(const Flow *flow, guint index)
{
    return flow->kids->pdata[index];
}

static const Piece *visible_start(const Flow *flow)
{
    Use use = flow_use(flow);
    const Stream *stream = function_stream(use.function);
    return piece_seen_from(stream, piece_at(stream, use.node->first), 0);
}

// The arm directly inside `outer` that holds the whole statement, or 0.
static uint32_t arm_below(const Flow *flow, const Outline *outline, uint32_t outer)
{
    const Piece *start = visible_start(flow);
    Use use = flow_use(flow);
    const Piece *end = piece_seen_from(function_stream(use.function),
                                       piece_at(function_stream(use.function), use.node->last), 0);
    uint32_t arm = start->outline == outline ? piece_token(start)->arm : 0;
    while (arm > outer && arm_at(outline, arm)->parent != outer)
        arm = arm_at(outline, arm)->parent;
    return arm > outer && end->outline == outline && arm_within(outline, piece_token(end)->arm, arm) ? arm
                                                                                                     : 0;
}

static void group_arms(Shaper *shaper, Flow *block, Outline *outline, uint32_t outer)
{
    for (guint first = 0, end; first < block->kids->len; first++) {
        uint32_t arm = arm_below(kid_at(block, first), outline, outer);
        bool has_label = false;
        for (end = first; arm && end < block->kids->len; end++) {
            uint32_t next = arm_below(kid_at(block, end), outline, outer);
            if (!next || arm_group(outline, next) != arm_group(outline, arm))
                break;
            has_label |= kid_at(block, end)->kind == FLOW_CASE || kid_at(block, end)->kind == FLOW_LABEL;
        }
        block->irregular |= has_label;
        if (!arm || has_label)
            continue;
        Flow *group = enclose(shaper, block, first, end, FLOW_GROUP);
        group->directive = (Place){outline, arm_at(outline, arm_group(outline, arm))->hash};
        for (guint start = 0; start < group->kids->len; start++) {
            arm = arm_below(kid_at(group, start), outline, outer);
            for (end = start; end < group->kids->len && arm_below(kid_at(group, end), outline, outer) == arm;)
                end++;
            group_arms(shaper, enclose(shaper, group, start, end, FLOW_ARM), outline, arm);
        }
    }
}

static void gather_jumps(Flow *flow, void *jumps)
{
    if (flow->kind == FLOW_JUMP)
        g_ptr_array_add(jumps, flow);
    flow_each(flow, gather_jumps, jumps);
}

static Flow *innermost(const Flow *flow, bool switch_too)
{
    Flow *outer = flow->parent;
    while (outer && outer->kind != FLOW_LOOP && outer->kind != FLOW_OPAQUE &&
           !(switch_too && outer->kind == FLOW_SWITCH))
        outer = outer->parent;
    return outer;
}

// The index of the kid of `block` that holds `flow`; the number of kids if none does.
static guint index_within(const Flow *block, const Flow *flow)
{
    while (flow && flow->parent != block)
        flow = flow->parent;
    guint index = block->kids->len;
    g_ptr_array_find(block->kids, flow, &index);
    return index;
}

static void scope_gotos(Shaper *shaper, Flow *block)
{
    for (guint at = 0; at < block->kids->len; at++) {
        Flow *label = kid_at(block, at);
        g_autoptr(GPtrArray) arriving = g_ptr_array_new();
        guint first = at;
        EACH (Flow, jump, label->kind == FLOW_LABEL ? shaper->jumps : NULL) {
            if (flow_node(jump)->kind == NODE_GOTO && same(flow_node(jump)->name, flow_node(label)->name) &&
                index_within(block, jump) < at) {
                first = MIN(first, index_within(block, jump));
                g_ptr_array_add(arriving, jump);
            }
        }
        bool crosses_case = false;
        for (guint i = first; i < at; i++)
            crosses_case |= kid_at(block, i)->kind == FLOW_CASE;
        if (first == at || crosses_case)
            continue;
        g_ptr_array_remove_index(block->kids, at);
        Flow *scope = enclose(shaper, block, first, at, FLOW_SCOPE);
        scope->role = SCOPE_GOTO;
        g_ptr_array_add(scope->labels, label);
        EACH (Flow, jump, arriving)
            jump->target = scope;
        at = first;
    }
}

static void scope_trip(Shaper *shaper, Flow *loop)
{
    Flow *body = loop->parts[PART_BODY];
    guint first = body->kids->len;
    g_autoptr(GPtrArray) inside = g_ptr_array_new();
    gather_jumps(body, inside);
    EACH (Flow, jump, inside)
        if (flow_node(jump)->kind == NODE_CONTINUE && !jump->target)
            first = MIN(first, index_within(body, jump));
    if (first == body->kids->len)
        return;
    Flow *scope = enclose(shaper, body, first, body->kids->len, FLOW_SCOPE);
    EACH (Flow, jump, inside)
        if (flow_node(jump)->kind == NODE_CONTINUE && !jump->target)
            jump->target = scope;
}

static bool all_fall(const Flow *flow)
{
    bool falls = true;
    EACH (Flow, kid, flow->kids)
        falls = kid->kind == FLOW_CASE || kid->kind == FLOW_LABEL || (falls && kid->falls);
    return falls;
}

static void scope_cases(Shaper *shaper, Flow *body)
{
    guint at = 0;
    while (at < body->kids->len && kid_at(body, at)->kind != FLOW_CASE)
        at++;
    for (Flow *previous = NULL; at < body->kids->len; at++) {
        g_autoptr(GPtrArray) labels = g_ptr_array_new();
        while (at < body->kids->len && kid_at(body, at)->kind == FLOW_CASE)
            g_ptr_array_add(labels, g_ptr_array_remove_index(body->kids, at));
        guint end = at;
        while (end < body->kids->len && kid_at(body, end)->kind != FLOW_CASE)
            end++;
        at -= previous && previous->falls;
        previous = enclose(shaper, body, at, end, FLOW_SCOPE);
        previous->role = SCOPE_CASE;
        previous->diverges = true;
        g_ptr_array_extend(previous->labels, labels, NULL, NULL);
        previous->falls = true;
        EACH (Flow, kid, previous->kids)
            previous->falls = kid->role == SCOPE_CASE || (previous->falls && kid->falls);
    }
}

static void shape(Flow *flow, void *context)
{
    Shaper *shaper = context;
    flow_each(flow, shape, shaper);
    flow->falls = flow->kind != FLOW_JUMP;
    if (flow->kind == FLOW_BLOCK) {
        const Piece *brace = visible_start(flow);
        if (flow_node(flow)->kind == NODE_BLOCK && flow_node(flow)->open != NOWHERE) {
            guint known = shaper->pool->len;
            group_arms(shaper, flow, brace->outline, piece_token(brace)->arm);
            scope_gotos(shaper, flow);
            while (known < shaper->pool->len)
                ((Flow *)shaper->pool->pdata[known++])->falls = true;
        }
        flow->falls = all_fall(flow) || flow->irregular;
    } else if (flow->kind == FLOW_IF) {
        // Where variants disagree about the `else`, both arms may be skipped.
        const Flow *otherwise = flow->parts[PART_ELSE];
        flow->falls = !otherwise || otherwise->spellings->len < flow->spellings->len || otherwise->falls ||
                      flow->parts[PART_BODY]->falls;
    } else if (flow->kind == FLOW_LOOP) {
        scope_trip(shaper, flow);
    } else if (flow->kind == FLOW_SWITCH && flow->diverges) {
        flow->irregular |= flow->parts[PART_BODY]->irregular;
        scope_cases(shaper, flow->parts[PART_BODY]);
    } else if (flow->kind == FLOW_CASE &&
               (!flow->parent->parent || flow->parent->parent->kind != FLOW_SWITCH)) {
        for (Flow *outer = flow->parent; outer; outer = outer->kind == FLOW_SWITCH ? NULL : outer->parent)
            outer->irregular = true;
    }
}

static void set_depth(Flow *flow, G_GNUC_UNUSED void *context)
{
    flow->depth = flow->parent ? flow->parent->depth + 1 : 0;
    flow->farthest = INT_MAX;
    flow->splits = flow->diverges && flow->kind != FLOW_CALL && flow->kind != FLOW_IMPLIED;
    flow_each(flow, set_depth, NULL);
    if (flow->parent) {
        flow->parent->blocks |= flow->blocks;
        flow->parent->may_jump |= flow->may_jump;
    }
}

// Lanes that wait at a barrier before they leave the kernel would keep the others' shuffle waiting for ever.
static bool waits_before_leaving(const Flow *jump)
{
    for (const Flow *flow = jump; flow->parent; flow = flow->parent)
        if (flow->parent->diverges && flow->blocks && flow->parent->kind != FLOW_LOOP)
            return true;
    return false;
}

static gint inner_targets_first(gconstpointer a, gconstpointer b)
{
    const Flow *x = (*(Flow *const *)a)->target, *y = (*(Flow *const *)b)->target;
    return (y ? y->depth : -1) - (x ? x->depth : -1);
}

static bool inside_split(const Flow *flow)
{
    while (flow && !flow->splits)
        flow = flow->parent;
    return flow != NULL;
}

static void find_split_labels(Flow *flow, void *found)
{
    *(bool *)found |= flow->kind == FLOW_LABEL && inside_split(flow);
    flow_each(flow, find_split_labels, found);
}

void flow_shape(Flow *root, bool exits, GPtrArray *pool)
{
    g_autoptr(GPtrArray) jumps = g_ptr_array_new();
    Shaper shaper = {pool, root, exits, jumps};
    gather_jumps(root, jumps);
    shape(root, &shaper);
    set_depth(root, NULL);
    bool stray_goto = false, lanes_jump = false;
    EACH (Flow, jump, jumps) {
        NodeKind kind = flow_node(jump)->kind;
        if (kind == NODE_BREAK)
            jump->target = innermost(jump, true);
        else if (kind == NODE_RETURN && (!exits || waits_before_leaving(jump)))
            jump->target = root;
        stray_goto |= kind == NODE_GOTO && !jump->target;
    }
    g_ptr_array_sort(jumps, inner_targets_first);
    EACH (Flow, jump, jumps) {
        for (Flow *flow = jump; jump->target && flow && flow != jump->target; flow = flow->parent) {
            flow->farthest = MIN(flow->farthest, jump->target->depth);
            jump->target->splits |= flow->splits && jump->target != root;
            lanes_jump |= flow->splits;
        }
        lanes_jump |= flow_node(jump)->kind == NODE_GOTO && inside_split(jump);
    }
    find_split_labels(root, &lanes_jump);
    root->loops_back = stray_goto;
    root->irregular = stray_goto && lanes_jump;
}
