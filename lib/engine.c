// The pipeline; `run_stages` shows the whole of it.
#include "lib/engine.h"
#include "lib/edit/rewrite.h"
#include "lib/frontend/loader.h"
#include "lib/reasons.h"
#include "lib/result.h"
#include "lib/source/suppression.h"
#include "rules/text_rules.h"
#include <pthread.h>

// Every stage recurses over code that may nest deeply, and so does libclang in the workers that fork from
// here.
enum { STACK_BYTES = 256 << 20 };

typedef struct {
    Tree *tree;
    const Request *request;
    const Settings *settings;
    Result *result;
    GError **error;
    bool succeeded;

    Sources *sources;
    Sites *sites;
    Program *program;
    Loader *loader;
    Audit *audit;
    Lanes *lanes;
    Rewriter *rewriter;
    Planner *planner;
    GPtrArray *files;   // SourceFile *: those whose sites are looked at
    GPtrArray *guards;  // BrokenGuard *
    GPtrArray *demands; // Demand *
} Engine;

static bool reports(const Engine *e, RuleId rule, Span span)
{
    return e->settings->enabled_rules >> rule & 1 && !is_suppressed(rule, span);
}

static unsigned audit_rules(const Engine *e)
{
    unsigned rules = e->settings->enabled_rules;
    if (e->request->edits_only)
        rules &= ~(1U << RULE_READS_ABSENT_LANE | 1U << RULE_IMPLICIT_WARP_SYNC |
                   (unsigned)!e->settings->repair << RULE_ACTIVEMASK_AS_MASK);
    return rules;
}

static Span guard_span(const BrokenGuard *guard)
{
    uint32_t start = token_at(guard->outline, guard->first)->offset;
    return (Span){guard->outline->file, start, token_end(token_at(guard->outline, guard->last)) - start};
}

static void choose_files(Engine *e)
{
    unsigned hints = HINT_WARP | (audit_rules(e) >> RULE_IMPLICIT_WARP_SYNC & 1 ? HINT_SHARED : 0);
    g_autoptr(GHashTable) chosen = g_hash_table_new(NULL, NULL);
    for (guint i = 0, named = e->tree->files->len; i < named; i++) {
        SourceFile *file = e->tree->files->pdata[i];
        if (!file->named || file->language != LANGUAGE_C_FAMILY)
            continue;
        // A change to a caller can break a mask in a header that it includes.
        bool calls = e->request->audit_all_files && sources_looks_like_cuda(e->sources, file);
        g_autoptr(GPtrArray) below = calls ? sources_below(e->sources, file) : g_ptr_array_new();
        g_ptr_array_add(below, file);
        EACH (SourceFile, one, below)
            if (one->hints & (one->named ? hints : HINT_WARP) && sources_outline(e->sources, one) &&
                g_hash_table_add(chosen, one))
                g_ptr_array_add(e->files, one);
    }
}

static bool spells_warp_primitive(const Outline *outline)
{
    for (const Token *token = outline->tokens; token < outline->tokens + outline->count; token++) {
        const Primitive *primitive = primitive_find(token->text);
        if (primitive ? !primitive->bare : strstr(token->text, "shfl") || strstr(token->text, "vote."))
            return true;
    }
    return false;
}

// This comes first: a mended guard decides which arms are live.
static void check_guards(Engine *e)
{
    bool uses_warps = false;
    EACH (SourceFile, file, e->files)
        uses_warps = uses_warps || (file->named && spells_warp_primitive(file->outline));
    EACH (SourceFile, file, uses_warps ? e->tree->files : NULL)
        if (file->named && file->language == LANGUAGE_C_FAMILY && file->hints & HINT_VERSION &&
            sources_outline(e->sources, file))
            find_broken_guards(e->sources, file->outline, e->guards);
    for (guint i = e->guards->len; i-- > 0;) {
        const BrokenGuard *guard = e->guards->pdata[i];
        if (!reports(e, RULE_BROKEN_GUARD, guard_span(guard)) ||
            (e->request->edits_only && !e->settings->repair && guard->severity != SEVERITY_ERROR))
            g_ptr_array_remove_index(e->guards, i);
    }
    if (e->settings->repair)
        mend_guards(e->sources, e->guards);
}

static Demand *add_demand(GPtrArray *demands, Site *site, DemandKind kind)
{
    Demand demand = {.site = site, .kind = kind};
    g_ptr_array_add(demands, g_memdup2(&demand, sizeof demand));
    return demands->pdata[demands->len - 1];
}

static void add_finding(Engine *e, Finding *finding, const Site *site)
{
    if (site && e->request->explain)
        add_routes(finding, site, e->lanes);
    g_ptr_array_add(e->result->findings, finding);
}

static void sort_legacy_sites(Engine *e)
{
    EACH (Site, site, e->sites->all) {
        bool unseen = !token_at(site->place.outline, site->place.token)->analysed && !site->kept;
        if (site->has_mask || !site->span.file->named ||
            (site->tentative && !site->to_cuda && (site->is_ptx || site->handed_on || !unseen)) ||
            !reports(e, site_rule(site), site->span))
            continue;
        const char *kept = site->kept || site->to_cuda ? site->kept
                           : site->to_project          ? "it calls the project's own function of that name"
                           : site->names_macro         ? "it uses the project's own macro of that name"
                                                       : NULL;
        if (!kept) {
            add_demand(e->demands, site, DEMAND_MIGRATE);
            continue;
        }
        Finding *finding = finding_new(site_rule(site), SEVERITY_NOTE, site->span,
                                       g_strdup_printf("%.*s stays as it is: %s", (int)site->span.length,
                                                       site->span.file->text + site->span.offset, kept));
        finding->verdict = VERDICT_KEPT;
        add_finding(e, finding, site);
    }
}

// A named unit may also set the constants of a launch that a header spells.
static bool passes_named_file(const Step *route)
{
    for (; route; route = route->previous) {
        const SourceFile *file = route->function ? declaration_file(route->function->declaration) : NULL;
        if (file &&
            (file->named || (route->kind == STEP_LAUNCH && function_stream(route->function)->main->named)))
            return true;
    }
    return false;
}

// What is wrong with a mask is said once, by the rule that is most to the point.
static GPtrArray *choose_problems(Engine *e, GHashTable *blamed)
{
    static const RuleId order[] = {RULE_NOT_A_MASK,         RULE_MASK_OMITS_CALLER, RULE_MASK_TOO_WIDE,
                                   RULE_ACTIVEMASK_AS_MASK, RULE_READS_ABSENT_LANE, RULE_IMPLICIT_WARP_SYNC};
    GPtrArray *chosen = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
        EACH (Problem, problem, e->audit->problems) {
            bool in_scope =
                problem->span.file->named || (e->request->audit_all_files && problem->site &&
                                              problem->site->has_mask && passes_named_file(problem->route));
            if (problem->rule == order[i] && in_scope &&
                (!problem->site || g_hash_table_add(blamed, problem->site) ||
                 problem->rule == RULE_READS_ABSENT_LANE) &&
                reports(e, problem->rule, problem->span))
                g_ptr_array_add(chosen, problem);
        }
    }
    return chosen;
}

static void demand_proofs(Engine *e, GPtrArray *demands, GHashTable *blamed)
{
    EACH (Site, site, e->settings->pedantic ? e->sites->all : NULL)
        if (g_hash_table_lookup(e->audit->full_mask, site) && site->span.file->named &&
            !g_hash_table_contains(blamed, site) && reports(e, RULE_MASK_TOO_WIDE, site->span))
            add_demand(demands, site, DEMAND_PROVE);
}

static void report_proofs(Engine *e, const GPtrArray *demands)
{
    EACH (Demand, demand, demands) {
        if (demand->kind != DEMAND_PROVE || demand->verdict == VERDICT_FULL ||
            (demand->verdict == VERDICT_ASSUMED && !demand->from_active_mask))
            continue;
        char *message =
            g_strdup_printf("the full mask cannot be proved right: %s",
                            demand->obstacle ? demand->obstacle->reason : "only some lanes may arrive");
        Finding *finding = finding_new(RULE_MASK_TOO_WIDE, SEVERITY_WARNING, demand->site->span, message);
        finding->fixed = e->settings->repair && !demand->obstacle;
        add_partial_route(finding, demand->site, e->lanes);
        add_finding(e, finding, demand->site);
    }
}

static void withhold_sites(Engine *e)
{
    EACH (Note, withheld, e->request->withheld)
        EACH (Demand, demand, e->demands)
            if (demand->site->span.file == withheld->span.file &&
                demand->site->span.offset == withheld->span.offset)
                planner_withhold(e->planner, demand, withheld->message);
}

static void plan_and_place(Engine *e)
{
    e->rewriter = rewriter_new(e->program, e->demands->len > 0);
    e->planner = planner_new(e->program, e->lanes, e->demands, rewriter_style(e->rewriter) != GUARD_INLINE);
    withhold_sites(e);
    for (bool refused = true; refused;) {
        const GArray *refusals = rewriter_place(e->rewriter, planner_run(e->planner));
        bool learned = false;
        g_autoptr(GHashTable) told = g_hash_table_new(NULL, NULL);
        EACH_ITEM (Refusal, refusal, refusals)
            if (!refusal->change->demand || g_hash_table_add(told, refusal->change->demand))
                learned |= planner_refuse(e->planner, refusal->change, refusal->why);
        refused = refusals->len > 0;
        if (refused && !learned)
            planner_give_up(e->planner, g_array_index(refusals, Refusal, 0).why);
    }
}

static void report_problems(Engine *e, const GPtrArray *problems)
{
    EACH (Problem, problem, problems) {
        Finding *finding = finding_for_problem(problem, e->lanes);
        EACH (Demand, demand, problem->repairable ? e->demands : NULL) {
            finding->fixed |= demand->site == problem->site && !demand->obstacle;
            if (demand->site == problem->site && demand->obstacle)
                note_add(finding->notes, demand->obstacle->span.file ? demand->obstacle->span : problem->span,
                         g_strdup_printf("it cannot be repaired: %s", demand->obstacle->reason));
        }
        add_finding(e, finding, problem->site);
    }
    EACH (BrokenGuard, guard, e->guards) {
        Span span = guard_span(guard);
        Finding *finding = finding_new(RULE_BROKEN_GUARD, guard->severity, span, g_strdup(guard->message));
        finding->fixed = e->settings->repair && guard->replacement;
        if (finding->fixed)
            rewriter_replace(e->rewriter, guard->outline, span.offset, span.length, guard->replacement);
        add_finding(e, finding, NULL);
    }
}

static void report_the_rest(Engine *e, GHashTable *blamed)
{
    EACH (Demand, demand, e->demands)
        if (demand->kind == DEMAND_MIGRATE)
            add_finding(e, finding_for_demand(demand, e->program, e->lanes), demand->site);
    EACH (Site, site, e->request->explain ? e->sites->all : NULL)
        if (site->has_mask && site->to_cuda && !g_hash_table_contains(blamed, site))
            add_finding(e,
                        finding_new(RULE_MASK_TOO_WIDE, SEVERITY_NOTE, site->span,
                                    g_strdup("nothing shows this mask to be wrong")),
                        site);
    g_autoptr(GPtrArray) embedded = g_ptr_array_new();
    EACH (SourceFile, file, e->tree->files)
        if (file->named && file->hints & HINT_WARP)
            find_embedded_sites(e->sites, file, embedded);
    EACH (Finding, finding, embedded) {
        if (reports(e, finding->rule, finding->span))
            add_finding(e, finding, NULL);
        else
            finding_free(finding);
    }
}

static void decide(Engine *e)
{
    g_autoptr(GHashTable) blamed = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) problems = choose_problems(e, blamed);
    g_autoptr(GPtrArray) proofs = g_ptr_array_new_with_free_func(g_free);
    sort_legacy_sites(e);
    EACH (Problem, problem, e->settings->repair ? problems : NULL) {
        if (!problem->repairable || !problem->span.file->named)
            continue;
        Demand *demand = add_demand(e->demands, problem->site, problem->repair);
        demand->misplaced = problem->misplaced;
        demand->needs_callers = problem->rule == RULE_ACTIVEMASK_AS_MASK;
    }
    demand_proofs(e, e->settings->repair ? e->demands : proofs, blamed);
    if (proofs->len) {
        Planner *trial = planner_new(e->program, e->lanes, proofs, true);
        planner_run(trial);
        report_proofs(e, proofs);
        planner_free(trial);
    }
    plan_and_place(e);
    report_proofs(e, e->demands);
    report_problems(e, problems);
    report_the_rest(e, blamed);
}

static gint finding_order(gconstpointer a, gconstpointer b)
{
    const Finding *x = *(Finding *const *)a, *y = *(Finding *const *)b;
    if (x->span.file != y->span.file)
        return strcmp(x->span.file->path, y->span.file->path);
    return x->span.offset != y->span.offset ? (x->span.offset < y->span.offset ? -1 : 1)
                                            : (int)x->rule - (int)y->rule;
}

static bool run_stages(Engine *e)
{
    choose_files(e);
    check_guards(e);
    EACH (SourceFile, file, e->files)
        sites_scan(e->sites, file->outline);
    if (!loader_run(e->loader, e->files, audit_rules(e) >> RULE_IMPLICIT_WARP_SYNC & 1, e->error))
        return false;
    e->lanes = lanes_analyse(e->program, (Observer){audit_observe, e->audit});
    decide(e);
    g_ptr_array_sort(e->result->findings, finding_order);
    result_describe_program(e->result, e->program, e->demands);
    e->result->edits = rewriter_finish(e->rewriter, e->error);
    return e->result->edits != NULL;
}

static void *run_on_own_stack(void *context)
{
    Engine *e = context;
    e->sites = sites_new(e->sources);
    e->program = program_new(e->sources, e->sites);
    e->loader = loader_new(e->program, e->request->progress, e->result->problems);
    e->audit = audit_new(e->program, audit_rules(e));
    e->files = g_ptr_array_new();
    e->guards = g_ptr_array_new_with_free_func(broken_guard_free);
    e->demands = g_ptr_array_new_with_free_func(g_free);
    e->succeeded = run_stages(e);
    g_clear_pointer(&e->planner, planner_free);
    g_clear_pointer(&e->rewriter, rewriter_free);
    g_clear_pointer(&e->lanes, lanes_free);
    g_ptr_array_unref(e->demands);
    g_ptr_array_unref(e->guards);
    g_ptr_array_unref(e->files);
    audit_free(e->audit);
    program_free(e->program);
    loader_free(e->loader);
    sites_free(e->sites);
    return NULL;
}

Result *engine_run(Tree *tree, const Request *request, GError **error)
{
    Engine e = {.tree = tree, .request = request, .settings = request->settings, .error = error};
    e.sources = sources_new(tree, request->settings, error);
    if (!e.sources)
        return NULL;
    e.result = result_new();
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int failure = pthread_create(&thread, &attributes, run_on_own_stack, &e);
    if (failure)
        g_set_error(error, SHFLSYNC_ERROR, 0, "cannot start the analysis: %s", g_strerror(failure));
    else
        pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    sources_free(e.sources);
    if (!e.succeeded)
        g_clear_pointer(&e.result, result_free);
    return e.result;
}
