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

static bool is_left(const Flow *flow)
{
    return flow->farthest < flow->depth;
}

Flow *statement_around(Flow *flow)
{
    while (flow && flow->kind >= FLOW_OPERANDS)
        flow = flow->kind == FLOW_IMPLIED ? NULL : flow->parent;
    return flow && flow->parent ? flow : NULL;
}

static const Obstacle *obstacle_to_voting(const Planner *p, Mask outer)
{
    return outer.obstacle ? outer.obstacle : p->plan->unstructured;
}

Mask copy_mask(Planner *p, Flow *statement, Mask outer, const char *base)
{
    if (obstacle_to_voting(p, outer))
        return unknown_mask(obstacle_to_voting(p, outer));
    const char *name = marked(p, fresh_name(p, statement, base));
    declare(p, statement, "unsigned", name, outer.name);
    return (Mask){.name = name, .writable = true, .is_local = true};
}

Mask narrowable(Planner *p, Mask mask)
{
    if (!mask.writable && mask.anchor && !mask.anchor->declares)
        p->again = mask.anchor->declares = true;
    return mask;
}

static bool votes_plainly(const Planner *p, const Flow *statement)
{
    const Declaration *declaration = p->plan->routine->declaration;
    return p->plain_votes && !declaration->is_host && !in_macro(statement);
}

Mask vote_before(Planner *p, Flow *statement, Mask outer, const char *base, const char *condition,
                 bool writable)
{
    if (obstacle_to_voting(p, outer))
        return unknown_mask(obstacle_to_voting(p, outer));
    if (!votes_plainly(p, statement)) {
        Mask mask = copy_mask(p, statement, outer, base);
        g_string_append_printf(lines_of(p, statement)->before, SPLIT_HELPER "(%s, %s);\n", mask.name,
                               condition);
        return mask;
    }
    const char *name = marked(p, fresh_name(p, statement, base));
    declare(p, statement, writable ? "unsigned" : "const unsigned", name,
            text(p, "__ballot_sync(%s, %s)", outer.name, condition));
    return (Mask){.name = name, .writable = writable, .is_local = true};
}

static bool is_truth_value(const Node *test)
{
    return test->type.kind == TYPE_BOOL || test->kind == NODE_LOGICAL ||
           (test->kind == NODE_UNARY && same(test->name, "!")) ||
           (test->kind == NODE_BINARY && among(test->name, "< > <= >= == !="));
}

// An argument does not convert to bool in all the ways that a condition does.
static bool converts_implicitly(const Node *test)
{
    if (test->kind == NODE_CALL && test->call->is_operator)
        return false;
    if (test->kind == NODE_CAST && test->first == test->kids[0]->first)
        return converts_implicitly(test->kids[0]);
    return test->kind != NODE_SEQUENCE &&
           (is_truth_value(test) || (test->type.kind != TYPE_UNKNOWN && test->type.kind != TYPE_RECORD) ||
            test->kind == NODE_BINARY || (test->kind == NODE_CALL && test->call->site));
}

// Whether a `!` before the test applies to all of it, whatever its macros stand for in other builds.
static bool binds_tightly(const Stream *stream, const Node *test)
{
    for (uint32_t at = test->first; at <= test->last; at++) {
        const Piece *piece = piece_at(stream, at);
        if (piece->outermost || (piece->kind != TOKEN_NAME && !among(piece->text, "( [ . -> ::")) ||
            among(piece->text, "and or xor bitand bitor not_eq"))
            return false;
        at = bracket_step(piece->text) ? piece_partner(stream, at) : at;
    }
    return true;
}

static bool has_directive_in_head(Use use)
{
    const Piece *open = piece_at(function_stream(use.function), use.node->open),
                *close = piece_at(function_stream(use.function), use.node->close);
    for (uint32_t at = open->token;
         open->outline == close->outline && !open->context && !close->context && at < close->token; at++)
        if (token_at(open->outline, at)->in_directive)
            return true;
    return false;
}

// Where an #if stands in a test, only the tokens around the test are there in every build.
static void wrap_between(Planner *p, Flow *flow, Use use, const char *mask)
{
    const Node *test = use.node->kids[PART_TEST];
    change_at(p, use, CHANGE_WRAP, test->first - 1, test->first - 1, flow->depth)->after =
        text(p, SPLIT_HELPER "(%s, !!(", mask);
    change_at(p, use, CHANGE_WRAP, test->last + 1, test->last + 1, flow->depth)->before = "))";
}

// `if (T x = e) s` becomes `{ T x = e; if (split(mask, x)) s }`, and `while` tests inside its body.
static void wrap_declared_test(Planner *p, Flow *flow, Use use, const char *mask)
{
    const Node *node = use.node, *test = node->kids[PART_TEST];
    const char *name = use.function->variables[test->value].name;
    const char *vote =
        text(p, converts_implicitly(test) ? SPLIT_HELPER "(%s, %s)" : SPLIT_HELPER "(%s, !!%s)", mask, name);
    replace_pieces(p, use, node->at, node->open, flow, flow->kind == FLOW_IF ? "{ " : "for (;;) { ");
    replace_pieces(p, use, node->close, node->close, flow,
                   text(p, flow->kind == FLOW_IF ? "; if (%s)" : "; if (!%s) break;", vote));
    Change *closer = change_at(p, use, CHANGE_WRAP, node->first, node->last, flow->depth);
    closer->after = " }";
    closer->macro_holds_site = macro_holds_site(flow);
}

void wrap_test(Planner *p, Flow *flow, const char *mask)
{
    EACH_ITEM (Use, use, flow->spellings) {
        const Node *test = use->node->kids[flow->kind == FLOW_CONDITIONAL ? 0 : PART_TEST];
        if (flow->kind != FLOW_CONDITIONAL && use->node->kids[PART_DECLARE]) {
            wrap_declared_test(p, flow, *use, mask);
            continue;
        }
        if (flow->kind != FLOW_CONDITIONAL && has_directive_in_head(*use)) {
            wrap_between(p, flow, *use, mask);
            continue;
        }
        bool plain = converts_implicitly(test);
        EACH_ITEM (Use, other, flow->tests)
            plain &= !other->node->kids[PART_TEST] || converts_implicitly(other->node->kids[PART_TEST]);
        Change *change = change_at(p, *use, CHANGE_WRAP, test->first, test->last, flow->depth);
        bool bare = plain || binds_tightly(function_stream(use->function), test);
        change->before = text(p, SPLIT_HELPER "(%s, %s%s", mask, plain ? "" : "!!", bare ? "" : "(");
        change->after = bare ? ")" : "))";
        change->macro_holds_site = macro_holds_site(flow);
    }
}

// Uses of one macro must come out alike, whatever masks they start from.
static bool may_narrow_in_place(const Flow *flow, Region region)
{
    return region.mask.writable && !region.live && !macro_holds_site(flow) && !region.mask.obstacle;
}

// Whether it goes through an `int` unharmed, in every instance and build: 1LL << 40 and 0.5f do not.
static bool fits_an_int(Use use, const Node *test)
{
    const Node *inner = test->kind == NODE_CAST && test->first == test->kids[0]->first ? test->kids[0] : test;
    if (inner->kind == NODE_LOGICAL || (inner->kind == NODE_UNARY && same(inner->name, "!")) ||
        (inner->kind == NODE_BINARY && among(inner->name, "< > <= >= == !=")))
        return true;
    const Declaration *declaration = use.function->declaration;
    if (inner->kind == NODE_VARIABLE &&
        piece_is(declaration->module->stream, use.function->variables[inner->value].at - 1, "bool"))
        return !piece_at(declaration->module->stream, use.function->variables[inner->value].at - 1)->context;
    return !declaration->is_template && !declaration->is_lambda && !declaration->has_unsure_text &&
           (inner->type.kind == TYPE_BOOL ||
            (inner->type.kind == TYPE_INTEGER && inner->type.bits <= 32 && !inner->type.is_enum));
}

static const char *plain_condition(Planner *p, const Flow *flow)
{
    const char *condition = NULL;
    EACH_ITEM (Use, use, flow->tests) {
        const Node *node = use->node, *test = node->kids[PART_TEST];
        if (!test || flow->barrier_in_test || (node->kids[PART_INIT] && flow->kind == FLOW_IF) ||
            node->kids[PART_DECLARE] || !lanes_may_repeat(p->lanes, test) || !fits_an_int(*use, test))
            return NULL;
    }
    EACH_ITEM (Use, use, flow->spellings) {
        const Node *test = use->node->kids[PART_TEST];
        g_autofree char *quoted = stream_quote(function_stream(use->function), test->first, test->last);
        if (has_directive_in_head(*use) || strchr(quoted, ',') || strstr(quoted, "__LINE__") ||
            strstr(quoted, "__COUNTER__") || (condition && !same(condition, quoted)))
            return NULL;
        condition = text(p, "%s", quoted);
    }
    return condition;
}

static bool is_else_if(const Flow *flow)
{
    const Flow *outer = flow->parent->parent;
    return outer && outer->kind == FLOW_IF && flow->parent == outer->parts[PART_ELSE] &&
           flow_node(flow->parent)->kind != NODE_BLOCK;
}

// The mask inside the arms of an `if` that parts the lanes.
static Mask split_arms(Planner *p, Flow *flow, Region region, bool else_needs)
{

    bool in_place = may_narrow_in_place(flow, region) && !p->plan->unstructured;
    // A declaration cannot stand between `else` and `if`, so it goes before the chain if the mask is the same
    // there.
    Flow *head = flow;
    while (same(region.mask.name, FULL_NAME) && !in_macro(flow) && is_else_if(head) &&
           !in_macro(head->parent->parent))
        head = head->parent->parent;
    const char *condition =
        !else_needs && head == flow && !(is_else_if(flow) && in_place) && votes_plainly(p, flow)
            ? plain_condition(p, flow)
            : NULL;
    if (condition)
        return vote_before(p, flow, region.mask, "branch_mask", condition, is_left(flow->parts[PART_BODY]));
    Mask mask = in_place ? region.mask : copy_mask(p, head, region.mask, "branch_mask");
    if (!mask.obstacle)
        wrap_test(p, flow, mask.name);
    mask.is_local = true;
    return mask;
}

static bool leaves_kernel(const Flow *arm)
{
    return arm && !arm->falls && !is_left(arm);
}

static void plan_if(Planner *p, Flow *flow, Region region)
{
    Flow *yes = flow->parts[PART_BODY], *no = flow->parts[PART_ELSE];
    Region head = region, arms[] = {region, region};
    head.live |= needs(yes) || needs(no);
    for (ControlPart part = PART_INIT; part <= PART_TEST; part++)
        plan_flow(p, flow->parts[part], head);
    plan_barrier(p, flow, GAP_IN_TEST, region.mask);
    Stop stop = {0};
    int gone = !yes->falls ? 0 : no && !no->falls ? 1 : -1;
    if (flow->diverges && (leaves_kernel(yes) || leaves_kernel(no))) {
        gone = !leaves_kernel(yes);
        head.live = true;
        if (needs(gone ? no : yes))
            arms[gone] = (Region){split_arms(p, flow, head, gone), false, region.stop};
        arms[gone].live = false;
    } else if (flow->diverges && region.live && gone >= 0) {
        // Each lane has its own copy of the mask, so one vote serves those who jump and those who stay.
        if (!region.mask.obstacle)
            wrap_test(p, flow, narrowable(p, region.mask).name);
        arms[gone].live = false;
    } else if (flow->diverges) {
        Mask mask = needs(yes) || needs(no) ? split_arms(p, flow, region, needs(no)) : region.mask;
        arms[0] = arms[1] = (Region){mask, false, open_stop(&stop, flow, region)};
    }
    plan_flow(p, yes, arms[0]);
    plan_flow(p, no, arms[1]);
    close_stop(p, &stop, region);
}

// Lanes that leave a loop never read its mask again, so a bare vote will do. ptxas makes a faster loop of
// that.
static void vote_in_loop_test(Planner *p, Flow *flow, const char *mask)
{
    const char *condition = votes_plainly(p, flow) ? plain_condition(p, flow) : NULL;
    if (!condition) {
        wrap_test(p, flow, mask);
        return;
    }
    EACH_ITEM (Use, use, flow->spellings) {
        const Node *test = use->node->kids[PART_TEST];
        change_at(p, *use, CHANGE_WRAP, test->first, test->last, flow->depth)->before =
            text(p, "%s = __ballot_sync(%s, %s), ", mask, mask, condition);
    }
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
        if (flow->diverges && (node->unvotable || declares_in_for))
            trips.mask = unknown_mask(obstacle_at(p, flow_span(flow),
                                                  "lanes may leave this loop at different times, and its "
                                                  "test cannot take a vote; write the test out"));
        else if (inside && (!may_narrow_in_place(flow, region) || p->plan->unstructured))
            trips.mask = copy_mask(p, flow, region.mask, "loop_mask");
        trips.mask.is_local = true;
        if (inside && flow->diverges && !trips.mask.obstacle)
            vote_in_loop_test(p, flow, trips.mask.name);
    }
    plan_barrier(p, flow, GAP_IN_TEST, trips.mask);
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
        if (flow->parent->kind == FLOW_LOOP ||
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
    if (flow->diverges && ((repeats && needs(flow->parts[PART_TEST])) || needs(flow->parts[PART_BODY]) ||
                           needs(flow->parts[PART_ELSE]))) {
        if (!statement || flow_node(flow)->unvotable || (repeats && !runs_once(flow))) {
            operands.mask = unknown_mask(obstacle_at(
                p, flow_span(flow),
                "only some lanes evaluate this operand, and no vote can be added here; make it an `if`"));
        } else if (runs_once(flow) || obstacle_to_voting(p, region.mask)) {
            operands.mask = copy_mask(p, statement, region.mask, "operand_mask");
            if (!operands.mask.obstacle)
                wrap_test(p, flow, operands.mask.name);
        } else {
            operands.mask =
                (Mask){.name = marked(p, fresh_name(p, statement, "operand_mask")), .is_local = true};
            declare(p, statement, "unsigned", operands.mask.name, NULL);
            wrap_test(p, flow, text(p, "%s = %s", operands.mask.name, region.mask.name));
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
    return unknown_mask(
        p->plan->unstructured
            ? p->plan->unstructured
            : obstacle_at(p, flow_span(flow), "lanes may jump out of this code, where no vote can be added"));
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
        is_left(flow);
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

static const Obstacle *hidden_jump(Planner *p, Flow *statement)
{
    find_innermost_may_jump(statement, &statement);
    Use use = flow_use(statement);
    uint32_t name = use.node->first - (use.node->kind != NODE_EXPRESSION);
    return obstacle_at(p, flow_span(statement),
                       "nothing declares '%s', which may be a macro that hides a branch",
                       piece_text(function_stream(use.function), name));
}

void plan_statements(Planner *p, Flow *flow, Region region)
{
    guint last_need = 0;
    for (guint i = 0; i < flow->kids->len; i++)
        last_need = needs(flow->kids->pdata[i]) ? i : last_need;
    for (guint i = 0; i < flow->kids->len; i++) {
        Flow *kid = flow->kids->pdata[i];
        if (kid->may_jump && (i < last_need || kid->needs || region.live))
            region.mask = doubt(p, region.mask, hidden_jump(p, kid));
        if (loses_lanes_unseen(p, kid))
            region.mask = after_unvoted_jump(p, kid, region.mask);
        if (!region.mask.writable && (!region.mask.anchor || !region.live))
            region.mask.anchor = kid;
        if (!region.mask.writable && region.mask.anchor == kid && kid->declares)
            region.mask =
                copy_mask(p, kid, region.mask,
                          flow->kind == FLOW_SCOPE && flow->role == SCOPE_TRIP ? "trip_mask" : "live_mask");
        plan_barriers_before(p, kid, region.mask);
        plan_flow(p, kid,
                  (Region){region.mask, region.live || i < last_need || kid->barrier_follows, region.stop});
        plan_barrier(p, kid, GAP_AFTER, region.mask);
    }
}

static bool is_default_argument(const Flow *flow)
{
    return flow->kind == FLOW_IMPLIED && flow_node(flow)->value == IMPLIED_BY_DEFAULT_ARGUMENT;
}

void plan_flow(Planner *p, Flow *flow, Region region)
{
    if (!flow || (!flow->needs && !is_left(flow)))
        return;
    if (flow->irregular && flow->splits && !region.mask.obstacle)
        region.mask = unknown_mask(
            obstacle_at(p, flow_span(flow),
                        "a `case` inside another statement or under an #if leaves no place for a vote"));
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
        // First, as the call may have to spell them.
        g_clear_pointer(&flow->default_edits, g_ptr_array_unref);
        EACH (Flow, kid, flow->kids)
            if (is_default_argument(kid))
                plan_flow(p, kid, region);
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
        if (flow->kind != FLOW_CALL || !is_default_argument(kid))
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
            "lanes part in a function whose `goto` leads backwards or into a block; make it a loop"));
    plan_statements(p, root, (Region){entry, false, NULL});
}
