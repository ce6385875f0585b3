#include "rules/reasons.h"
#include "rules/audit.h"

enum { LONGEST_QUOTE = 60 };

static char *describe_launch(const Step *step)
{
    const int *size = step->shape.size;
    if (!size[0] || !size[1] || !size[2])
        return g_strdup("launched here, with blocks whose size is not known");
    if (size[1] * size[2] == 1)
        return g_strdup_printf("launched here with %d threads", size[0]);
    return size[2] == 1
               ? g_strdup_printf("launched here with %d x %d threads", size[0], size[1])
               : g_strdup_printf("launched here with %d x %d x %d threads", size[0], size[1], size[2]);
}

static char *describe_branch(const Step *step)
{
    g_autofree char *test =
        stream_quote(function_stream(step->function), step->node->first, step->node->last);
    const char *quote = strlen(test) > LONGEST_QUOTE ? NULL : test;
    g_autofree char *what = quote ? g_strdup_printf("'%s'", quote) : g_strdup("this test");
    for (int warp = 0; step->known && warp < MOST_WARPS; warp++) {
        uint32_t lanes = step->lanes.warps[warp];
        if (lanes && lanes != step->previous->lanes.warps[warp]) {
            g_autofree char *which = describe_lanes(lanes);
            return g_strdup_printf("only %s of warp %d go this way at %s", which, warp, what);
        }
    }
    return g_strdup_printf("the lanes of a warp may diverge at %s", what);
}

static void add_step(GPtrArray *notes, const Step *step)
{
    const Declaration *declaration = step->function->declaration;
    const Stream *stream = declaration->module->stream;
    if (step->kind == STEP_ENTRY)
        note_add(notes, visible_span(stream, declaration->at, declaration->at),
                 g_strdup_printf(declaration->is_kernel
                                     ? "the kernel '%s' is launched elsewhere, so its block size is not known"
                                     : "nothing in the tree calls '%s'",
                                 declaration->name));
    else if (step->kind == STEP_BRANCH)
        note_add(notes, visible_span(stream, step->node->first, step->node->last), describe_branch(step));
    else
        note_add(notes, visible_span(stream, step->node->at, step->node->at),
                 step->kind == STEP_LAUNCH ? describe_launch(step) : describe_call_in(declaration));
}

// A loop's trips each add a step at the same test.
static void add_steps(GPtrArray *notes, const Step *route)
{
    for (const Step *step = route, *shown = NULL; step; shown = step, step = step->previous)
        if (!shown || shown->node != step->node)
            add_step(notes, step);
}

// One more than its index; 0 if there is none.
static guint note_at(const GPtrArray *notes, Span span)
{
    for (guint i = notes->len; i > 0; i--)
        if (((Note *)notes->pdata[i - 1])->span.file == span.file &&
            ((Note *)notes->pdata[i - 1])->span.offset == span.offset)
            return i;
    return 0;
}

void add_partial_route(Finding *finding, const Site *site, const Lanes *lanes)
{
    const GArray *visits = g_hash_table_lookup(lanes->visits, site);
    const Visit *best = NULL;
    for (guint i = 0; visits && i < visits->len; i++) {
        const Visit *visit = &g_array_index(visits, Visit, i);
        if (visit->route->partial && (!best || (visit->certain && !best->certain)))
            best = visit;
    }
    if (best)
        add_steps(finding->notes, best->route);
    const Step *nearest = best ? best->route : NULL;
    while (nearest && nearest->kind != STEP_BRANCH)
        nearest = nearest->previous;
    finding->cause = nearest
                         ? note_at(finding->notes, visible_span(function_stream(nearest->function),
                                                                nearest->node->first, nearest->node->last))
                         : 0;
    // Of the other ways, only the place where each parts the lanes, and the call that it guards.
    for (guint i = 0; best && i < visits->len; i++) {
        const Step *call = NULL, *branch = g_array_index(visits, Visit, i).route;
        for (; branch && branch->kind != STEP_BRANCH; branch = branch->previous)
            call = branch;
        if (call && branch &&
            !note_at(finding->notes,
                     visible_span(function_stream(call->function), call->node->at, call->node->at))) {
            add_step(finding->notes, call);
            add_step(finding->notes, branch);
        }
    }
}

void add_routes(Finding *finding, const Site *site, const Lanes *lanes)
{
    const GArray *visits = g_hash_table_lookup(lanes->visits, site);
    for (guint i = 0; visits && i < visits->len; i++) {
        const Visit *visit = &g_array_index(visits, Visit, i);
        const Step *start = visit->route;
        while (start->previous)
            start = start->previous;
        bool sized = start->shape.size[0] && start->shape.size[1] && start->shape.size[2];
        Route *route = g_new0(Route, 1);
        route->steps = notes_new();
        route->threads = !visit->certain ? 0 : sized ? visit->threads : WARP;
        memcpy(route->arrive, visit->lanes.warps, sizeof route->arrive);
        add_steps(route->steps, visit->route);
        for (guint low = 0, high = route->steps->len; low + 1 < high; low++, high--) {
            gpointer swapped = route->steps->pdata[low];
            route->steps->pdata[low] = route->steps->pdata[high - 1];
            route->steps->pdata[high - 1] = swapped;
        }
        g_ptr_array_add(finding->routes, route);
    }
}

static bool is_below_kernel(const GArray *uses, GHashTable *seen)
{
    for (guint i = 0; uses && i < uses->len; i++) {
        const Declaration *user = g_array_index(uses, Use, i).function->declaration;
        if (user->is_kernel ||
            (g_hash_table_add(seen, user->routine) && is_below_kernel(user->routine->callers, seen)))
            return true;
    }
    return false;
}

static char *describe_verdict(const Demand *demand, const char *name, const Settings *settings,
                              const GArray *uses)
{
    const Declaration *uncalled = demand->assumed;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autofree char *assumption = !uncalled ? g_strdup(demand->doubt ? demand->doubt->reason : NULL)
                                  : is_probe(uncalled)
                                      ? g_strdup("nothing in the tree uses its macro")
                                      : g_strdup_printf("nothing in the tree calls '%s'", uncalled->name);
    if (demand->verdict == VERDICT_MANUAL)
        return g_strdup_printf("%s needs a mask written by hand: %s", name, demand->obstacle->reason);
    if (demand->tests_for_whole_warp)
        return g_strdup_printf("%s takes its mask from `__activemask()`: it only tests for a whole warp, and "
                               "its callers' lanes are not known",
                               name);
    if (demand->obstacle)
        return g_strdup_printf("%s takes %s only because --fallback says so: %s", name,
                               settings->fallback == FALLBACK_FULL ? "the full mask" : "`__activemask()`",
                               demand->obstacle->reason);
    if (demand->from_active_mask)
        return g_strdup_printf(
            "%s takes its mask from `__activemask()`: %s, which asks which lanes are present", name,
            assumption);
    if (demand->doubt && demand->doubt->is_within)
        return g_strdup_printf("%s takes the mask of the lanes that are seen to arrive: %s", name,
                               demand->doubt->reason);
    if (demand->verdict == VERDICT_ASSUMED)
        return g_strdup_printf(
            "%s takes the full mask, assuming that whole warps arrive: %s%s", name, assumption,
            uncalled && !demand->doubt && is_below_kernel(uses, seen) ? "; from the tree's kernels they do"
                                                                      : "");
    if (demand->never_runs)
        return g_strdup_printf("%s takes the full mask: only its type is used", name);
    if (demand->verdict == VERDICT_FULL)
        return g_strdup_printf("%s takes the full mask: the whole warp arrives", name);
    return g_strdup_printf(
        "%s needs a mask that %s%s%s", name,
        demand->from_callers ? "depends on the caller" : "comes from a ballot: only some lanes may arrive",
        assumption ? "; whole warps are assumed to start, as " : "", assumption ? assumption : "");
}

Finding *finding_for_demand(const Demand *demand, const char *hint, Program *program, const Lanes *lanes)
{
    const Site *site = demand->site;
    const GArray *uses = g_hash_table_lookup(program->site_uses, site);
    const char *name = site->is_ptx ? (site->is_vote ? "PTX vote" : "PTX shfl")
                                    : token_at(site->place.outline, site->place.token)->text;
    g_autofree char *verdict = describe_verdict(demand, name, program->sources->settings, uses);
    Finding *finding =
        finding_new(site_rule(site), SEVERITY_ERROR, site->span, g_strjoin("; ", verdict, hint, NULL));
    finding->verdict = demand->verdict;
    if (!demand->obstacle)
        finding->assumptions = GPOINTER_TO_INT(g_hash_table_lookup(lanes->assumed, site));
    finding->fixed = demand->verdict != VERDICT_MANUAL;
    if (uses && !is_probe(g_array_index(uses, Use, 0).function->declaration))
        finding->function = g_strdup(g_array_index(uses, Use, 0).function->declaration->name);
    if (demand->obstacle && demand->obstacle->span.offset != site->span.offset)
        note_add(finding->notes, demand->obstacle->span, g_strdup("the cause is here"));
    if (demand->verdict == VERDICT_COMPUTED || demand->obstacle)
        add_partial_route(finding, site, lanes);
    else if (demand->doubt && !demand->assumed)
        note_add(finding->notes, demand->doubt->span, g_strdup("the cause is here"));
    else if (demand->assumed && !is_probe(demand->assumed))
        note_add(finding->notes,
                 visible_span(demand->assumed->module->stream, demand->assumed->at, demand->assumed->at),
                 g_strdup("--mask-params would let its callers pass a mask"));
    return finding;
}

Finding *finding_for_problem(const Problem *problem, const Lanes *lanes)
{
    Finding *finding =
        finding_new(problem->rule, problem->severity, problem->span, g_strdup(problem->message));
    finding->function = g_strdup(problem->function);
    finding->assumptions =
        GPOINTER_TO_INT(g_hash_table_lookup(lanes->assumed, problem->site)) & ASSUMES_STATED;
    EACH (Note, note, problem->notes)
        note_add(finding->notes, note->span, g_strdup(note->message));
    if (problem->rule == RULE_READS_ABSENT_LANE && problem->route)
        add_partial_route(finding, problem->site, lanes);
    else if (problem->rule != RULE_NOT_A_MASK && problem->rule != RULE_NARROW_HIP_MASK)
        add_steps(finding->notes, problem->route);
    if (problem->cause.message)
        note_add(finding->notes, problem->cause.span, g_strdup(problem->cause.message));
    return finding;
}
