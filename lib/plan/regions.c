// Carries a mask through branches, loops and conditional operands.
#include "lib/plan/planner.h"

Mask unknown_mask(const Obstacle *obstacle)
{
    return (Mask){.name = FULL_NAME, .writable = true, .obstacle = obstacle};
}

static bool needs(const Flow *flow)
{
    return flow && flow->needs;
}

Flow *statement_around(Flow *flow)
{
    while (flow && flow->kind >= FLOW_OPERANDS)
        flow = flow->kind == FLOW_IMPLIED ? NULL : flow->parent;
    return flow && flow->parent ? flow : NULL;
}

// Uses of one macro must come out alike, whatever masks they start from.
static bool may_narrow_in_place(const Flow *flow, Region region)
{
    return region.mask.writable && !region.live && !macro_holds_site(flow) && !region.mask.obstacle;
}

static bool is_else_if(const Flow *flow)
{
    const Flow *outer = flow->parent->parent;
    return outer && outer->kind == FLOW_IF && flow->parent == outer->parts[PART_ELSE] &&
           flow_node(flow->parent)->kind != NODE_BLOCK;
}

static bool starts_chain(const Flow *flow)
{
    const Flow *no = flow->parts[PART_ELSE];
    return needs(no) && no->kids->len && ((Flow *)no->kids->pdata[0])->kind == FLOW_IF &&
           is_else_if(no->kids->pdata[0]);
}

// The masks inside the `wanted` arms of an `if` at which the warp diverges.
static void split_arms(Planner *p, Flow *flow, Region region, const bool wanted[2], Mask masks[2])
{
    bool in_place = may_narrow_in_place(flow, region) && !p->plan->unstructured;
    // A declaration cannot stand between `else` and `if`, so it goes before the chain if the mask is the same
    // there.
    Flow *head = flow;
    while (same(region.mask.name, FULL_NAME) && !in_macro(flow) && is_else_if(head) &&
           !in_macro(head->parent->parent))
        head = head->parent->parent;
    if (head == flow && !flow->shares_body && !starts_chain(flow) && !(is_else_if(flow) && in_place) &&
        vote_plainly(p, flow, flow, region.mask, wanted, masks))
        return;
    Mask mask = in_place ? region.mask : copy_mask(p, head, region.mask, "branch_mask");
    if (!mask.obstacle)
        wrap_test(p, flow, mask.name);
    mask.is_local = true;
    masks[0] = masks[1] = mask;
}

static bool leaves_kernel(const Flow *arm)
{
    return arm && !arm->falls && !flow_is_left(arm);
}

static void plan_if(Planner *p, Flow *flow, Region region)
{
    Flow *yes = flow->parts[PART_BODY], *no = flow->parts[PART_ELSE];
    Region head = region, arms[] = {region, region};
    head.live |= needs(yes) || needs(no);
    for (ControlPart part = PART_INIT; part <= PART_TEST; part++)
        plan_flow(p, flow->parts[part], head);
    plan_barrier(p, flow, GAP_IN_TEST, region.mask);
    Mask masks[] = {region.mask, region.mask};
    Stop stop = {0};

    int gone = !yes->falls ? 0 : no && !no->falls ? 1 : -1;
    if (flow->diverges && (leaves_kernel(yes) || leaves_kernel(no))) {
        gone = !leaves_kernel(yes);
        head.live = true;
        if (needs(gone ? no : yes))
            split_arms(p, flow, head, (bool[]){!gone, gone}, masks);
        arms[gone] = (Region){masks[gone], false, region.stop};
    } else if (flow->diverges && region.live && gone >= 0) {
        // Each lane has its own copy of the mask, so one vote serves those who jump and those who stay.
        if (!region.mask.obstacle)
            wrap_test(p, flow, narrowable(p, region.mask).name);
        arms[gone].live = false;
    } else if (flow->diverges) {
        if (needs(yes) || needs(no))
            split_arms(p, flow, region, (bool[]){needs(yes), needs(no)}, masks);
        arms[0] = arms[1] = (Region){masks[0], false, open_stop(&stop, flow, region)};
        arms[1].mask = masks[1];
    }
    // Lanes that jump out must still be taken off the outer mask, if that is needed later.
    if (!flow->diverges && is_whole_warp_body(yes) && !(region.live && flow_is_left(yes)))
        arms[0].mask = whole_warp_mask(p, flow);
    plan_flow(p, yes, arms[0]);
    plan_flow(p, no, arms[1]);
    close_stop(p, &stop, region);
}

static void plan_loop(Planner *p, Flow *flow, Region region)
{
    bool inside = false;
    for (ControlPart part = PART_DECLARE; part <= PART_BODY; part++)
        inside |= needs(flow->parts[part]);
    plan_flow(p, flow->parts[PART_INIT], (Region){region.mask, true, region.stop});
    Stop stop = {0};
    Region trips = {region.mask, region.live || inside, region.stop};
    if (flow->splits) {
        const Node *node = flow_node(flow);
        bool declares_in_for = node->kids[PART_DECLARE] &&
                               !piece_is(function_stream(flow_use(flow).function), node->at, "while");
        trips = (Region){region.mask, inside, open_stop(&stop, flow, region)};
        bool is_range = node->unvotable && range_can_be_written_out(flow);
        if (flow->diverges && !is_range && (node->unvotable || declares_in_for))
            trips.mask = unknown_mask(obstacle_at(p, flow_span(flow),
                                                  "lanes may leave this loop at different times, and its "
                                                  "test cannot take a ballot; write the test out"));
        else if (inside && (!may_narrow_in_place(flow, region) || p->plan->unstructured))
            trips.mask = copy_mask(p, flow, region.mask, "loop_mask");
        trips.mask.is_local = true;
        if (inside && flow->diverges && !trips.mask.obstacle)
            (is_range ? range_write_out : wrap_test)(p, flow, trips.mask.name);
    }
    plan_barrier(p, flow, GAP_AT_CONTINUE, trips.mask);
    for (ControlPart part = PART_DECLARE; part <= PART_BODY; part++)
        plan_flow(p, flow->parts[part], trips);
    close_stop(p, &stop, region);
}

static void plan_scope(Planner *p, Flow *flow, Region region)
{
    Stop stop = {0};
    Region inside = region;
    if (flow->splits) {
        inside = (Region){region.mask, false, open_stop(&stop, flow, region)};
        inside.mask.writable = may_narrow_in_place(flow, region) || region.mask.obstacle;
        inside.mask.anchor = NULL;
    }
    plan_statements(p, flow, inside);
    close_stop(p, &stop, region);
}

// Whether the node runs once for each run of its statement, with the mask that the statement starts with.
static bool runs_once(const Flow *flow)
{
    for (; flow->kind >= FLOW_OPERANDS; flow = flow->parent)
        if (flow->recurs || flow->parent->kind == FLOW_LOOP ||
            (flow->parent->kind == FLOW_CONDITIONAL && flow != flow->parent->parts[PART_TEST]))
            return false;
    return true;
}

static void plan_conditional(Planner *p, Flow *flow, Region region)
{
    Region operands = {region.mask, true, region.stop};
    // A fold's operand is its test too, and each round narrows the mask of the next.
    bool repeats = flow_node(flow)->repeats;
    if (!repeats)
        plan_flow(p, flow->parts[PART_TEST], operands);
    Flow *statement = statement_around(flow);
    const bool wanted[] = {needs(flow->parts[PART_BODY]), needs(flow->parts[PART_ELSE])};
    Mask masks[2];
    if (flow->diverges && (wanted[0] || wanted[1]) && statement && !flow_node(flow)->unvotable &&
        runs_once(flow) && vote_plainly(p, flow, statement, region.mask, wanted, masks)) {
        plan_flow(p, flow->parts[PART_BODY], (Region){masks[0], true, region.stop});
        plan_flow(p, flow->parts[PART_ELSE], (Region){masks[1], true, region.stop});
        return;
    }
    if (flow->diverges && ((repeats && needs(flow->parts[PART_TEST])) || needs(flow->parts[PART_BODY]) ||
                           needs(flow->parts[PART_ELSE]))) {
        if (!statement || flow_node(flow)->unvotable || (repeats && !runs_once(flow))) {
            operands.mask = unknown_mask(obstacle_at(
                p, flow_span(flow),
                "only some lanes evaluate this operand, and no ballot can be added here; make it an `if`"));
        } else if (runs_once(flow) || obstacle_to_voting(p, region.mask)) {
            operands.mask = copy_mask(p, statement, region.mask, "operand_mask");
            if (!operands.mask.obstacle)
                wrap_test(p, flow, operands.mask.name);
        } else {
            operands.mask =
                (Mask){.name = marked(p, fresh_name(p, statement, "operand_mask")), .is_local = true};
            plan_declare(p, statement, "unsigned", operands.mask.name, NULL);
            wrap_test(p, flow, plan_text(p, "%s = %s", operands.mask.name, region.mask.name));
        }
    }
    if (repeats)
        plan_flow(p, flow->parts[PART_TEST], operands);
    plan_flow(p, flow->parts[PART_BODY], operands);
    plan_flow(p, flow->parts[PART_ELSE], operands);
}

// The mask after a statement that jumps cannot be voted on.
static Mask after_unvoted_jump(Planner *p, const Flow *flow, Mask mask)
{
    if (mask.obstacle)
        return mask;
    return unknown_mask(p->plan->unstructured
                            ? p->plan->unstructured
                            : obstacle_at(p, flow_span(flow),
                                          "lanes may jump out of this code, where no ballot can be added"));
}

static void find_partial_jump(Flow *flow, void *context)
{
    Flow **outer = context;
    if (*outer && flow->splits && flow->farthest < (*outer)->depth)
        *outer = NULL;
    else if (*outer && flow->farthest < (*outer)->depth)
        flow_each(flow, find_partial_jump, outer);
}

static void find_unvotable_jump(Flow *flow, void *found)
{
    *(bool *)found |=
        (flow->kind == FLOW_OPAQUE || flow->kind >= FLOW_OPERANDS || flow->kind == FLOW_SIMPLE) &&
        flow_is_left(flow);
    flow_each(flow, find_unvotable_jump, found);
}

static bool loses_lanes_unseen(const Planner *p, Flow *statement)
{
    bool unvotable = false;
    Flow *whole = statement;
    if (p->plan->unstructured)
        find_partial_jump(statement, &whole);
    else if (p->plan->has_unvotable_jump)
        find_unvotable_jump(statement, &unvotable);
    return unvotable || !whole;
}

static void find_innermost_may_jump(Flow *flow, void *found)
{
    if (!flow->may_jump)
        return;
    *(Flow **)found = flow;
    flow_each(flow, find_innermost_may_jump, found);
}

// A name in capitals is a macro. Another may be one.
static Mask after_unknown_name(Planner *p, Flow *statement, Mask mask)
{
    find_innermost_may_jump(statement, &statement);
    Use use = flow_use(statement);
    const char *name =
        piece_text(function_stream(use.function), use.node->first - (use.node->kind != NODE_EXPRESSION));
    if (mask.obstacle)
        return mask;
    if (*name == '$')
        return unknown_mask(obstacle_at(p, flow_span(statement),
                                        "this placeholder may stand for a branch; write the mask by hand"));
    if (!strpbrk(name, G_CSET_a_2_z))
        return unknown_mask(obstacle_at(
            p, flow_span(statement),
            "nothing defines the macro '%s', which may hide a branch; give its header's folder with -I",
            name));
    return plan_doubt_within(p, mask,
                             obstacle_at(p, flow_span(statement),
                                         "nothing declares '%s', which may be a macro that hides a branch",
                                         name));
}

void plan_statements(Planner *p, Flow *flow, Region region)
{
    guint last_need = 0;
    for (guint i = 0; i < flow->kids->len; i++)
        last_need = needs(flow->kids->pdata[i]) ? i : last_need;
    for (guint i = 0; i < flow->kids->len; i++) {
        Flow *kid = flow->kids->pdata[i];
        heads_hoist_declarations(p, kid);
        if (kid->may_jump && (i < last_need || kid->needs || region.live))
            region.mask = after_unknown_name(p, kid, region.mask);
        if (same(region.mask.name, ACTIVE_NAME) && i < last_need && (kid->needs || flow_is_left(kid)))
            region.mask = copy_mask(p, kid, region.mask, "entry_mask");
        if (loses_lanes_unseen(p, kid))
            region.mask = after_unvoted_jump(p, kid, region.mask);
        if (!region.mask.writable && (!region.mask.anchor || !region.live))
            region.mask.anchor = kid;
        if (!region.mask.writable && region.mask.anchor == kid && kid->declares)
            region.mask =
                copy_mask(p, kid, region.mask,
                          flow->kind == FLOW_SCOPE && flow->role == SCOPE_TRIP ? "trip_mask" : "live_mask");
        plan_barriers_before(p, kid, region.mask);
        guint heads = heads_count(flow, i);
        if (heads) {
            heads_plan(p, flow, i, heads, region);
            i += heads - 1;
            continue;
        }
        plan_flow(p, kid,
                  (Region){region.mask, region.live || i < last_need || kid->barrier_follows, region.stop});
        plan_barrier(p, kid, GAP_AFTER, region.mask);
    }
}

void plan_flow(Planner *p, Flow *flow, Region region)
{
    if (!flow || (!flow->needs && !flow->holds_whole_warps && !flow_is_left(flow)))
        return;
    if (flow->irregular && flow->splits && !region.mask.obstacle)
        region.mask = unknown_mask(
            obstacle_at(p, flow_span(flow),
                        "a `case` inside another statement or under an #if leaves no place for a ballot"));
    switch (flow->kind) {
    case FLOW_BLOCK:
    case FLOW_ARM:
        plan_statements(p, flow, region);
        return;
    case FLOW_SCOPE:
        (flow->role == SCOPE_CASE ? plan_case : plan_scope)(p, flow, region);
        return;
    case FLOW_IF:
        plan_if(p, flow, region);
        return;
    case FLOW_LOOP:
        plan_loop(p, flow, region);
        return;
    case FLOW_SWITCH:
        plan_switch(p, flow, region);
        return;
    case FLOW_CONDITIONAL:
        plan_conditional(p, flow, region);
        return;
    case FLOW_OPAQUE:
        region.mask = unknown_mask(obstacle_at(
            p, flow_span(flow),
            "this code could not be read, as a macro or a type is unknown; give its header with -I"));
        break;
    case FLOW_JUMP:
        plan_jump(p, flow, region);
        break;
    case FLOW_CALL:
        plan_site(p, flow, region.mask);
        plan_call(p, flow, region.mask);
        break;
    case FLOW_ASM:
        plan_asm(p, flow, region.mask);
        break;
    case FLOW_IMPLIED:
        plan_implied(p, flow, region);
        return;
    case FLOW_LAMBDA:
        plan_lambda(p, flow, region.mask);
        break;
    default:
        break;
    }
    // Operands run in any order, so none may narrow the mask that they share.
    region.live |= flow->kind != FLOW_GROUP;
    EACH (Flow, kid, flow->kids)
        plan_flow(p, kid, region);
}

void plan_body(Planner *p, Mask entry)
{
    Flow *root = p->plan->root;
    find_unvotable_jump(root, &p->plan->has_unvotable_jump);
    plan_flow(p, root->parts[PART_INIT], (Region){entry, true, NULL});
    if (root->irregular && !entry.obstacle)
        entry = unknown_mask(obstacle_at(
            p, flow_span(root),
            "lanes diverge in a function whose `goto` leads backwards or into a block; make it a loop"));
    plan_statements(p, root, (Region){entry, root->loops_back, NULL});
}
