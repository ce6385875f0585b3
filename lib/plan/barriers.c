// Writes the chosen barriers, each with the mask of the statement that it stands at.
#include "lib/plan/barriers.h"
#include "lib/plan/planner.h"

// What `Planner.gaps` says of a chosen gap.
enum { GAP_WRITTEN = 1, GAP_VOTED = 2 };

void planner_add_barriers(Planner *p, Barriers *barriers)
{
    p->barriers = barriers;
}

static int state_of(const Planner *p, const Gap *gap)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(p->gaps, gap));
}

// NULL unless the statement has a barrier of that kind. Its #if variants may end at different tokens.
static const Gap *barrier_at(const Planner *p, const Flow *flow, GapKind kind)
{
    if (!g_hash_table_size(p->gaps) || !flow->parent || flow->parent->kind > FLOW_ARM)
        return NULL;
    EACH_ITEM (Use, use, flow->spellings) {
        const Gap *gap = hazards_gap(p->barriers->hazards, kind, *use);
        if (g_hash_table_contains(p->gaps, gap))
            return gap;
    }
    return NULL;
}

void mark_barriers(const Planner *p, Flow *flow)
{
    flow->barrier_follows = barrier_at(p, flow, GAP_AFTER) != NULL;
    for (GapKind kind = 0; kind <= GAP_IN_UPDATE; kind++)
        flow->needs |= barrier_at(p, flow, kind) != NULL;
    flow->barrier_in_test = barrier_at(p, flow, GAP_IN_TEST) != NULL;
    if (flow->barrier_in_test && flow->parts[PART_TEST])
        flow->parts[PART_TEST]->needs = true;
    for (ControlPart part = PART_TEST; part <= PART_STEP && barrier_at(p, flow, GAP_AT_CONTINUE); part++)
        if (flow->parts[part])
            flow->parts[part]->needs = true;
}

static void give_up(Planner *p, const Gap *gap, const Obstacle *obstacle)
{
    barriers_refuse(p->barriers, gap, obstacle);
    p->unsettled = true;
}

// The loader has looked for the callers of those routines only that reach a site or a barrier.
static const Obstacle *obstacle_in(Planner *p, const Routine *routine)
{
    const Declaration *d = routine->declaration;
    if (piece_find(d->module->stream, d->first, d->at, "constexpr") < d->at)
        return obstacle_at(p, (Span){0}, "'%s' is constexpr", d->name);
    if (!declaration_file(d) || !declaration_file(d)->named)
        return obstacle_at(p, (Span){0}, "'%s' is outside the named paths; name its file too", d->name);
    return routine->reaches_site ? NULL
                                 : obstacle_at(p, (Span){0}, "the callers of '%s' are not known", d->name);
}

void start_barriers(Planner *p)
{
    g_hash_table_remove_all(p->gaps);
    if (!p->barriers)
        return;
    g_hash_table_remove_all(p->barriers->assumed);
    barriers_choose(p->barriers);
    EACH (Gap, gap, p->barriers->chosen) {
        g_hash_table_insert(p->gaps, gap, NULL);
        EACH (Routine, routine, gap->routines) {
            const Obstacle *obstacle = obstacle_in(p, routine);
            if (obstacle)
                give_up(p, gap, obstacle);
            else
                mark_needed(p, routine);
        }
    }
}

void finish_barriers(Planner *p)
{
    EACH (Gap, gap, p->barriers && !p->unsettled ? p->barriers->chosen : NULL)
        if (!state_of(p, gap))
            give_up(p, gap, obstacle_at(p, (Span){0}, "the code around it could not be analysed"));
}

// Whether a barrier in the gap may be what gives the family a mask parameter.
static bool is_reached_through(const Gap *gap, const Family *family)
{
    g_autoptr(GPtrArray) trail = g_ptr_array_copy(gap->routines, NULL, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    EACH (Routine, routine, trail) {
        if (family_of(routine->declaration) == family)
            return true;
        if (g_hash_table_add(seen, routine))
            EACH_ITEM (Use, caller, routine->callers)
                g_ptr_array_add(trail, caller->function->declaration->routine);
    }
    return false;
}

// A vote or a parameter that cannot be written may be there for a barrier alone, and must then not cost the
// sites their masks.
bool refuse_barriers(Planner *p, const Change *change, const Obstacle *obstacle)
{
    bool found = false;
    EACH (Gap, gap, p->barriers && !change->demand ? p->barriers->chosen : NULL) {
        bool may_be_cause = change->family ? is_reached_through(gap, change->family)
                                           : state_of(p, gap) & GAP_VOTED &&
                                                 g_ptr_array_find(gap->routines, change->routine, NULL);
        if (change->gap ? change->gap == gap : may_be_cause) {
            give_up(p, gap, obstacle);
            found = true;
        }
    }
    return found;
}

// The call, without its semicolon. NULL if the mask is not known.
static const char *barrier_call(Planner *p, const Flow *statement, const Gap *gap, Mask mask)
{
    const RoutinePlan *plan = p->plan;
    const Obstacle *doubt = plan->doubt;
    if (!doubt && plan->assumed)
        doubt = obstacle_at(p, (Span){0},
                            "nothing in the tree calls '%s', so its lanes are not known; "
                            "--mask-params lets callers pass a mask",
                            plan->assumed->name);
    // A migration assumes the same for its masks.
    const bool is_assumed = doubt && !doubt->is_within && !plan->from_active_mask && p->barriers->may_assume;
    const Obstacle *obstacle = mask.obstacle ? mask.obstacle : is_assumed ? NULL : doubt;
    if (is_assumed)
        g_hash_table_add(p->barriers->assumed, (Gap *)gap);
    if (obstacle) {
        give_up(p, gap, obstacle);
        return NULL;
    }
    g_hash_table_insert(p->gaps, (Gap *)gap,
                        GINT_TO_POINTER(state_of(p, gap) | GAP_WRITTEN | (mask.is_local ? GAP_VOTED : 0)));
    return plan_text(p,
                     !has_inline_guards(p, statement) && !plan->routine->declaration->is_host
                         ? "__syncwarp(%s)"
                         : BARRIER_HELPER "(%s)",
                     mask.name);
}

// In `STEP(1);` the last statement of the macro ends outside it, and the barrier goes there.
static bool add_after_macro(Planner *p, Flow *statement, const Gap *gap, const char *call)
{
    Use use = flow_use(statement);
    const Stream *stream = function_stream(use.function);
    Place from, to;
    if (piece_at(stream, use.node->last)->context || statement->spellings->len > 1 ||
        flow_node(statement->parent)->kind != NODE_BLOCK || lines_of(p, statement)->after->len ||
        stream_spelling(stream, use.node->first, use.node->last, 0, &from, &to))
        return false;
    Change *change = change_at(p, use, CHANGE_STATEMENT, use.node->last, use.node->last, statement->depth);
    change->after = plan_text(p, "%s;\n", call);
    change->key = use.node->last;
    change->gap = gap;
    return true;
}

void plan_barrier(Planner *p, Flow *statement, GapKind kind, Mask mask)
{
    const Gap *gap = barrier_at(p, statement, kind);
    const char *call = gap ? barrier_call(p, statement, gap, mask) : NULL;
    if (call && kind >= GAP_IN_TEST) {
        const char *why = split_statement(p, statement, gap, call);
        if (why)
            give_up(p, gap, obstacle_at(p, flow_span(statement), "%s", why));
    } else if (call && (kind == GAP_BEFORE || !add_after_macro(p, statement, gap, call))) {
        Lines *lines = lines_of(p, statement);
        g_string_append_printf(kind == GAP_AFTER ? lines->after : lines->before, "%s;\n", call);
        lines->gap = gap;
    }
}

void plan_barriers_before(Planner *p, Flow *statement, Mask mask)
{
    plan_barrier(p, statement, GAP_BEFORE, mask);
    const Gap *in_value = barrier_at(p, statement, GAP_IN_VALUE);
    if (in_value && barrier_at(p, statement, GAP_IN_UPDATE))
        give_up(p, in_value,
                obstacle_at(p, flow_span(statement), "this statement needs two barriers; cut it up by hand"));
    plan_barrier(p, statement, in_value ? GAP_IN_VALUE : GAP_IN_UPDATE, mask);
}
