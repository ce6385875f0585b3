// Runs the planner to a fixed point. Routines are planned again as they learn that a caller is partial; the
// whole run starts over when a site turns manual, so that no vote is left behind for it.
#include "lib/plan/barriers.h"
#include "lib/plan/planner.h"

static void plan_free(gpointer data)
{
    RoutinePlan *plan = data;
    g_clear_pointer(&plan->taken_names, g_hash_table_unref);
    g_ptr_array_unref(plan->changes);
    g_ptr_array_unref(plan->other_masks);
    g_free(plan);
}

static void obstacle_free(gpointer obstacle)
{
    g_free(((Obstacle *)obstacle)->reason);
    g_free(obstacle);
}

static void lines_free(gpointer data)
{
    Lines *lines = data;
    g_string_free(lines->before, TRUE);
    g_string_free(lines->after, TRUE);
    g_free(lines);
}

Planner *planner_new(Program *program, const Lanes *lanes, GPtrArray *demands, GHashTable *inline_files)
{
    Planner *p = g_new(Planner, 1);
    *p = (Planner){
        .program = program,
        .lanes = lanes,
        .settings = program->sources->settings,
        .demands = demands,
        .inline_files = inline_files,
        .by_site = g_hash_table_new(NULL, NULL),
        .plans = g_hash_table_new_full(NULL, NULL, NULL, plan_free),
        .signatures = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .refused = g_hash_table_new(NULL, NULL),
        .unreusable = g_hash_table_new(NULL, NULL),
        .reused = g_hash_table_new(g_str_hash, g_str_equal),
        .shared_tests = g_hash_table_new(NULL, NULL),
        .distrusted = g_hash_table_new(NULL, NULL),
        .macro_names = g_hash_table_new(g_str_hash, g_str_equal),
        .sync_names = g_hash_table_new(g_str_hash, g_str_equal),
        .operator_names = g_hash_table_new(g_str_hash, g_str_equal),
        .gaps = g_hash_table_new(NULL, NULL),
        .names = g_hash_table_new(g_str_hash, g_str_equal),
        .lines = g_hash_table_new_full(NULL, NULL, NULL, lines_free),
        .flows = g_ptr_array_new_with_free_func(flow_free),
        .obstacles = g_ptr_array_new_with_free_func(obstacle_free),
        .changes = g_ptr_array_new_with_free_func(g_free),
        .taking = g_ptr_array_new(),
        .strings = g_string_chunk_new(1 << 12),
    };
    p->only_proves = demands->len > 0;
    EACH (Demand, demand, demands) {
        p->only_proves &= demand->kind == DEMAND_PROVE;
        g_hash_table_insert(p->by_site, demand->site, demand);
        p->repairs |= demand->kind != DEMAND_MIGRATE;
        p->spares_callers |= demand->blamed_calls != NULL;
    }
    return p;
}

void planner_free(Planner *p)
{
    GHashTable *tables[] = {p->by_site,        p->plans,      p->signatures,   p->refused,    p->macro_names,
                            p->names,          p->lines,      p->shared_tests, p->distrusted, p->gaps,
                            p->operator_names, p->sync_names, p->unreusable,   p->reused};
    GPtrArray *arrays[] = {p->flows, p->obstacles, p->changes, p->taking};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_ptr_array_unref(arrays[i]);
    g_string_chunk_free(p->strings);
    g_free(p);
}

const Obstacle *obstacle_at(Planner *p, Span span, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Obstacle obstacle = {g_strdup_vprintf(format, arguments), span, false};
    va_end(arguments);
    g_ptr_array_add(p->obstacles, g_memdup2(&obstacle, sizeof obstacle));
    return p->obstacles->pdata[p->obstacles->len - 1];
}

Span flow_span(const Flow *flow)
{
    Use use = flow_use(flow);
    return visible_span(function_stream(use.function), use.node->at, use.node->at);
}

Demand *open_demand(const Planner *p, const Site *site)
{
    Demand *demand = site ? g_hash_table_lookup(p->by_site, site) : NULL;
    return demand && !demand->obstacle ? demand : NULL;
}

RoutinePlan *plan_of(Planner *p, Routine *routine)
{
    RoutinePlan *plan = g_hash_table_lookup(p->plans, routine);
    if (!plan) {
        plan = g_new(RoutinePlan, 1);
        *plan = (RoutinePlan){.routine = routine, .changes = g_ptr_array_new_with_free_func(g_free)};
        plan->other_masks = g_ptr_array_new();
        plan->unstructured = g_hash_table_lookup(p->refused, routine);
        g_hash_table_insert(p->plans, routine, plan);
    }
    return plan;
}

void replan(Planner *p, RoutinePlan *plan)
{
    if (!plan->queued && plan->is_wanted)
        g_queue_push_tail(&p->queue, plan);
    plan->queued |= plan->is_wanted;
}

bool plan_diverges(const void *planner, const Function *function, const Node *node)
{
    const Planner *p = planner;
    bool is_statement = node->kind == NODE_IF || node->kind == NODE_LOOP || node->kind == NODE_SWITCH;
    const Node *test = is_statement                                              ? node->kids[PART_TEST]
                       : node->kind == NODE_LOGICAL || node->kind == NODE_CHOICE ? node->kids[0]
                                                                                 : NULL;
    if (test && test->kind != NODE_CONSTANT && test->kind != NODE_UNIFORM &&
        g_hash_table_contains(p->distrusted, function->declaration->routine))
        return true;
    return lanes_diverge(p->lanes, node) || g_hash_table_contains(p->shared_tests, node);
}

static Flow *root_of(Planner *p, RoutinePlan *plan)
{
    if (!plan->root)
        plan->root = flow_build(plan->routine, plan->routine->declaration->is_kernel && !p->settings->strict,
                                (Divergence){plan_diverges, p}, p->flows);
    return plan->root;
}

static void mark_user(Planner *p, Use use)
{
    Routine *routine = use.function->declaration->routine;
    RoutinePlan *plan = plan_of(p, routine);
    if (plan->needs || plan->runs_in_place || !lies_in_whole_warp_body(use)) {
        mark_needed(p, routine);
        return;
    }
    plan->is_wanted = true;
    replan(p, plan);
}

void mark_needed(Planner *p, Routine *routine)
{
    RoutinePlan *plan = plan_of(p, routine);
    if (plan->needs || !routine->functions->len)
        return;
    plan->is_wanted = plan->needs = true;
    replan(p, plan);
    if (plan->runs_in_place) {
        mark_needed(p, plan->creator);
        return;
    }
    EACH_ITEM (Use, caller, routine->callers)
        if (!caller->node->call->launches)
            mark_user(p, *caller);
}

static void mark_needs(Flow *flow, void *context)
{
    Planner *p = context;
    flow->needs = flow->declares = flow->holds_whole_warps = false;
    EACH_ITEM (Use, use, flow->calls) {
        const Asm *statement =
            flow->kind == FLOW_ASM ? program_asm(p->program, use->function, use->node) : NULL;
        for (guint i = 0; statement && i < statement->instructions->len; i++)
            flow->needs |= open_demand(p, site_of_instruction(p->program->sites, statement,
                                                              &g_array_index(statement->instructions,
                                                                             PtxInstruction, i))) != NULL;
        flow->needs |= !statement && open_demand(p, use->node->call->site);
    }
    const RoutinePlan *lambda = flow->kind == FLOW_LAMBDA ? lambda_plan(p, flow) : NULL;
    flow->needs |= (flow->kind == FLOW_CALL && call_needs_mask(p, flow)) ||
                   (lambda && lambda->needs && lambda->runs_in_place);
    flow_each(flow, mark_needs, p);
    mark_barriers(p, flow);
    if (!flow->parent)
        return;
    const bool is_whole = flow->needs && !flow->parent->diverges && is_whole_warp_body(flow);
    flow->parent->needs |= flow->needs && !is_whole;
    flow->parent->holds_whole_warps |= flow->holds_whole_warps || is_whole;
}

static void find_lambdas(Flow *flow, void *context)
{
    Planner *p = context;
    if (flow->kind == FLOW_LAMBDA && lambda_runs_in_place(p, flow)) {
        lambda_plan(p, flow)->runs_in_place = true;
        lambda_plan(p, flow)->creator = flow_use(flow).function->declaration->routine;
    }
    flow_each(flow, find_lambdas, p);
}

static void find_creators(Planner *p, const Declaration *lambda)
{
    for (const Declaration *d = lambda->module->declarations; d; d = d->next)
        if (d->routine && d->routine->functions->len && d->body < lambda->first && lambda->last < d->last)
            find_lambdas(root_of(p, plan_of(p, d->routine)), p);
}

static void plan_routine(Planner *p, RoutinePlan *plan)
{
    p->plan = plan;
    plan->queued = false;
    mark_needs(root_of(p, plan), p);
    do {
        p->again = false;
        p->result_name = NULL;
        g_hash_table_remove_all(p->names);
        g_hash_table_remove_all(p->reused);
        g_hash_table_remove_all(p->lines);
        g_ptr_array_set_size(plan->changes, 0);
        g_ptr_array_set_size(plan->other_masks, 0);
        plan_body(p, plan->needs
                         ? entry_mask(p)
                         : unknown_mask(obstacle_at(
                               p, (Span){0},
                               "its test for a whole warp could not be relied on; write the mask by hand")));
    } while (p->again);
    reuse_check(p);
    flush_lines(p);
    signature_mark_used(p);
    p->plan = NULL;
}

// The project's functions that share a call with CUDA's.
static GPtrArray *shared_overloads(Planner *p)
{
    GPtrArray *overloads = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    EACH (Demand, demand, p->demands) {
        const GArray *uses = site_means(p->program, demand->site, MEANS_PROJECT) && !demand->obstacle
                                 ? g_hash_table_lookup(p->program->site_uses, demand->site)
                                 : NULL;
        for (guint i = 0; uses && demand->kind == DEMAND_MIGRATE && i < uses->len; i++) {
            Use use = g_array_index(uses, Use, i);
            for (Declaration *d = use.function->declaration->module->declarations; d; d = d->next)
                if (d->body != NOWHERE && d->family && !d->class_name && same(d->name, use.node->name) &&
                    !has_sync_twin(d) && g_hash_table_add(seen, family_of(d)))
                    g_ptr_array_add(overloads, d);
        }
    }
    return overloads;
}

static void start_run(Planner *p)
{
    g_hash_table_remove_all(p->plans);
    g_hash_table_remove_all(p->signatures);
    g_ptr_array_set_size(p->flows, 0);
    g_ptr_array_set_size(p->taking, 0);
    g_ptr_array_set_size(p->changes, 0);
    p->unsettled = false;
    EACH (Routine, routine, p->program->routines)
        if (routine->declaration->is_lambda && routine->reaches_site)
            find_creators(p, routine->declaration);
    start_barriers(p);
    EACH (Demand, demand, p->demands) {
        const SourceFile *unseen = g_hash_table_lookup(p->program->unseen_uses, demand->site);
        if (unseen && !demand->obstacle)
            demand->obstacle =
                obstacle_at(p, (Span){0},
                            "%s may use its macro in code that could not be analysed; write the mask by hand",
                            unseen->path);
        *demand =
            (Demand){demand->site,    demand->kind,         demand->misplaced, demand->needs_callers,
                     demand->narrows, demand->blamed_calls, VERDICT_FULL,      .obstacle = demand->obstacle};
        const GArray *uses =
            demand->obstacle ? NULL : g_hash_table_lookup(p->program->site_uses, demand->site);
        for (guint i = 0; uses && i < uses->len; i++)
            mark_user(p, g_array_index(uses, Use, i));
    }
}

// A test in a macro that holds a site is voted on in all the macro's uses, or in none.
static void share_divergence(Planner *p)
{
    g_autoptr(GHashTable) diverging = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) tests = g_ptr_array_new();
    for (GList *item = p->queue.head; item; item = item->next)
        mark_needs(root_of(p, item->data), p);
    EACH (Flow, flow, p->flows)
        if (flow->parts[PART_BODY] && macro_holds_site(flow))
            g_ptr_array_add(tests, flow);
    for (int spreading = 0; spreading <= 1; spreading++) {
        EACH (Flow, flow, tests) {
            Use use = flow_use(flow);
            Token *token = (Token *)piece_token(piece_at(function_stream(use.function), use.node->at));
            if (flow->diverges)
                g_hash_table_add(diverging, token);
            else if (spreading && g_hash_table_contains(diverging, token))
                p->unsettled |= g_hash_table_add(p->shared_tests, use.node);
        }
    }
}

// With `__activemask()`, a test for the whole warp can only fail more often, and the code has a way for that.
static void edit_without_lanes(Planner *p, Demand *demand)
{
    if (!p->settings->strict && only_tests_for_whole_warp(p, demand->site)) {
        plan_fallback(p, demand, ACTIVE_MASK);
        demand->tests_for_whole_warp = demand->verdict == VERDICT_ASSUMED;
    } else if (p->settings->fallback) {
        plan_fallback(p, demand, p->settings->fallback == FALLBACK_FULL ? FULL_NAME : ACTIVE_MASK);
    }
}

static Verdict final_verdict(const Demand *demand)
{
    if (demand->obstacle)
        return VERDICT_MANUAL;
    if (demand->from_active_mask || (demand->doubt && demand->doubt->is_within))
        return VERDICT_ASSUMED;
    if (demand->is_predicated)
        return VERDICT_COMPUTED;
    return (demand->assumed || demand->doubt) && demand->verdict == VERDICT_FULL ? VERDICT_ASSUMED
                                                                                 : demand->verdict;
}

const GPtrArray *planner_run(Planner *p)
{
    g_autoptr(GPtrArray) overloads = NULL;
    do {
        start_run(p);
        share_divergence(p);
        g_clear_pointer(&overloads, g_ptr_array_unref);
        overloads = shared_overloads(p);
        EACH (Declaration, overload, overloads)
            require_mask(p, signature_of(p, family_of(overload)));
        for (RoutinePlan *plan; (plan = g_queue_pop_head(&p->queue));)
            plan_routine(p, plan);
        EACH (Demand, demand, p->demands)
            if (!demand->planned && !demand->obstacle && !plan_unevaluated(p, demand))
                give_up_site(p, demand,
                             obstacle_at(p, (Span){0},
                                         "the code around it could not be analysed, or it is not a call "
                                         "inside a function; write the mask by hand"));
        finish_barriers(p);
    } while (p->unsettled);

    EACH (Routine, routine, p->program->routines) {
        RoutinePlan *plan = g_hash_table_lookup(p->plans, routine);
        EACH (Change, change, plan ? plan->changes : NULL)
            g_ptr_array_add(p->changes, g_memdup2(change, sizeof *change));
    }
    EACH (Signature, signature, p->taking)
        write_signature(p, signature);
    EACH (Declaration, overload, overloads)
        write_sync_overload(p, overload);
    EACH (Demand, demand, p->demands) {
        demand->verdict = final_verdict(demand);
        if (demand->obstacle && demand->kind == DEMAND_MIGRATE && !g_hash_table_contains(p->refused, demand))
            edit_without_lanes(p, demand);
    }
    return p->changes;
}

GPtrArray *planner_edited_routines(const Planner *p)
{
    GPtrArray *edited = g_ptr_array_new();
    EACH (Routine, routine, p->program->routines) {
        const RoutinePlan *plan = g_hash_table_lookup(p->plans, routine);
        const Signature *signature = g_hash_table_lookup(p->signatures, family_of(routine->declaration));
        bool is_edited = signature && signature->takes_mask;
        EACH (Change, change, plan ? plan->changes : NULL)
            is_edited |= !change->demand;
        if (is_edited)
            g_ptr_array_add(edited, routine);
    }
    return edited;
}

// False if it knew.
static bool learn_refusal(Planner *p, const Change *change, const char *why)
{
    const Obstacle *obstacle =
        obstacle_at(p, visible_span(change->stream, change->key, change->key), "%s", why);
    Demand *demand = change->demand;
    if (refuse_barriers(p, change, obstacle))
        return true;
    // Without its own mask the site may still take the fallback's; refused again, it takes none.
    if (demand && !demand->obstacle) {
        demand->obstacle = obstacle;
        return true;
    }
    void *owner = demand ? (void *)demand : change->family ? (void *)change->family : change->routine;
    return !g_hash_table_contains(p->refused, owner) &&
           g_hash_table_insert(p->refused, owner, (Obstacle *)obstacle);
}

static void withhold(Planner *p, Demand *demand, const char *why)
{
    const Obstacle *obstacle = obstacle_at(p, (Span){0}, "%s", why);
    give_up_site(p, demand, obstacle);
    g_hash_table_insert(p->refused, demand, (Obstacle *)obstacle);
}

static const Note *note_at(const GPtrArray *notes, Span span)
{
    EACH (Note, note, notes)
        if (note->span.file == span.file && note->span.offset == span.offset)
            return note;
    return NULL;
}

void planner_withhold(Planner *p, const GPtrArray *notes)
{
    EACH (Note, note, notes)
        EACH (Demand, demand, p->demands)
            if (demand->site->span.file == note->span.file && demand->site->span.offset == note->span.offset)
                withhold(p, demand, note->message);
    EACH (Exchange, exchange, p->barriers ? p->barriers->exchanges : NULL)
        if (note_at(notes, use_span(exchange->later.use)))
            barriers_refuse(
                p->barriers, exchange,
                obstacle_at(p, (Span){0}, "%s", note_at(notes, use_span(exchange->later.use))->message));
}

void planner_distrust(Planner *p, const GPtrArray *notes)
{
    g_autoptr(GPtrArray) routines = g_ptr_array_new();
    EACH (Note, note, notes) {
        EACH (Demand, demand, p->demands) {
            bool is_meant =
                demand->site->span.file == note->span.file && demand->site->span.offset == note->span.offset;
            const GArray *uses = is_meant ? g_hash_table_lookup(p->program->site_uses, demand->site) : NULL;
            for (guint i = 0; uses && i < uses->len; i++)
                g_ptr_array_add(routines, g_array_index(uses, Use, i).function->declaration->routine);
        }
    }
    EACH (Exchange, exchange, p->barriers ? p->barriers->exchanges : NULL)
        EACH (GPtrArray, need, note_at(notes, use_span(exchange->later.use)) ? exchange->needs : NULL)
            EACH (Gap, gap, need)
                g_ptr_array_extend(routines, gap->routines, NULL, NULL);
    EACH (Routine, routine, routines)
        if (g_hash_table_add(p->distrusted, routine))
            EACH_ITEM (Use, caller, routine->callers)
                if (!caller->node->call->launches)
                    g_ptr_array_add(routines, caller->function->declaration->routine);
}

void planner_do_without(Planner *p, const GArray *refusals)
{
    bool learned = false;
    g_autoptr(GHashTable) told = g_hash_table_new(NULL, NULL);
    EACH_ITEM (Refusal, refusal, refusals)
        if (!refusal->change->demand || g_hash_table_add(told, refusal->change->demand))
            learned |= learn_refusal(p, refusal->change, refusal->why);
    EACH (Demand, demand, learned ? NULL : p->demands)
        withhold(p, demand, g_array_index(refusals, Refusal, 0).why);
    EACH (Exchange, exchange, learned || !p->barriers ? NULL : p->barriers->exchanges)
        barriers_refuse(p->barriers, exchange,
                        obstacle_at(p, (Span){0}, "%s", g_array_index(refusals, Refusal, 0).why));
}
