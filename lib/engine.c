// The pipeline; `run_stages` shows the whole of it.
#include "lib/engine.h"
#include "lib/cuda/conflicts.h"
#include "lib/edit/reparse.h"
#include "lib/limits.h"
#include "lib/port/port.h"
#include "lib/verify/subjects.h"
#include "rules/review.h"

#include "lib/model/dump.h"
#include <malloc.h>
#include <pthread.h>

// Every stage recurses over code that may nest deeply, and so does libclang in the workers that fork from
// here.
enum { STACK_BYTES = 256 << 20, LARGEST_REUSED_BYTES = 32 << 20 };

typedef struct {
    Tree *tree;
    const Request *request;
    Result *result;
    GError **error;
    bool succeeded;

    Sources *sources;
    Sites *sites;
    Program *program;
    Review *review;
    Loader *loader;
    Lanes *lanes;
    HazardMemo hazard_memo;
    bool migrates; // some round has found a site to migrate
    Rewriter *rewriter;
    Planner *planner;
    GPtrArray *withheld; // Note *: the request's, and those that the second parse adds
} Engine;

// A round may find callers in units that no round has parsed yet.
static bool load(Engine *e)
{
    while (loader_has_work(e->loader)) {
        if (!loader_parse(e->loader, e->error))
            return false;
        program_link(e->program);
        loader_plan_more(e->loader);
    }
    return true;
}

// A change that has no place in the source is refused, and the next plan does without it.
static void plan_and_place(Engine *e)
{
    GPtrArray *demands = e->review->demands;
    Barriers *barriers = e->review->barriers;
    e->rewriter = rewriter_new(e->program, demands->len || barriers->exchanges->len);
    e->planner = planner_new(e->program, e->lanes, demands, rewriter_inline_files(e->rewriter));
    planner_add_barriers(e->planner, barriers);
    planner_distrust(e->planner, e->request->vote_everywhere);
    planner_withhold(e->planner, e->withheld);
    for (;;) {
        const GPtrArray *changes = planner_run(e->planner);
        dump_plan(e->planner);
        const GArray *refusals = rewriter_place(e->rewriter, changes);
        if (!refusals->len)
            return;
        planner_do_without(e->planner, refusals);
    }
}

static void forget_analysis(Engine *e)
{
    g_clear_pointer(&e->planner, planner_free);
    g_clear_pointer(&e->rewriter, rewriter_free);
    g_clear_pointer(&e->lanes, lanes_free);
    g_clear_pointer(&e->review, review_free);
}

static void start_loading(Engine *e)
{
    const bool audits = e->review->audits;
    loader_start(e->loader, e->review->files, audits && e->review->shared_memory,
                 audits && e->review->audits_masks);
}

// False if the program lacks something that the plan has turned out to depend on: the callers of a function
// that gets a barrier, or units that an edit lands in and that no site had led to.
static bool analyse_and_plan(Engine *e)
{
    dump_model(e->program);
    e->lanes = lanes_analyse(e->program, (Observer){audit_observe, e->review->audit});
    g_autoptr(GPtrArray) hosts = review_find_hazards(e->review, e->lanes, &e->hazard_memo);
    if (e->review->demands->len && !e->review->audits) {
        e->review->audits = e->migrates = true;
        start_loading(e);
        return false;
    }
    if (loader_add_barrier_hosts(e->loader, hosts))
        return false;
    review_demand_masks(e->review);
    plan_and_place(e);
    g_autoptr(GPtrArray) edited = planner_edited_routines(e->planner);
    loader_follow_edits(e->loader, edited);
    return !loader_has_work(e->loader);
}

static void start_over(Engine *e)
{
    forget_analysis(e);
    g_ptr_array_set_size(e->result->findings, 0);
    e->review = review_new(e->program, e->request, e->result->findings);
    e->review->audits |= e->migrates;
}

static bool judge(Engine *e)
{
    while (load(e)) {
        if (analyse_and_plan(e))
            return true;
        start_over(e);
    }
    return false;
}

// Plans until the edited code parses as well as the old.
static bool make_edits(Engine *e)
{
    while (judge(e)) {
        review_report(e->review, e->rewriter);
        e->result->edits = rewriter_finish(e->rewriter, e->error);
        g_autoptr(GArray) breakages = e->result->edits && e->request->makes_edits
                                          ? reparse_edits(e->program, e->loader, e->result->edits)
                                          : NULL;
        if (!breakages || !breakages->len)
            return e->result->edits != NULL;
        if (!blame_edits(breakages, e->result->findings, e->withheld)) {
            const Breakage *first = &g_array_index(breakages, Breakage, 0);
            g_set_error(e->error, SHFLSYNC_ERROR, 0, "the edits would break %s: %s",
                        first->module->stream->main->path, first->reason);
            return false;
        }
        g_clear_pointer(&e->result->edits, g_ptr_array_unref);
        start_over(e);
    }
    return false;
}

// A name that is mistyped, or that the code has lost, would otherwise go unnoticed.
static bool are_stated_names_spelled(Engine *e)
{
    const GArray *values = e->request->settings->values;
    for (guint i = 0; values && i < values->len; i++) {
        const char *name = g_array_index(values, KnownValue, i).name;
        g_auto(GStrv) words = g_strsplit_set(name, ".->:", 0);
        for (char **word = words; *word; word++) {
            g_autoptr(GPtrArray) files = **word ? sources_mentioning(e->sources, *word) : NULL;
            if (files && !files->len) {
                g_set_error(e->error, SHFLSYNC_ERROR, 0, "[values] states '%s', but no source spells '%s'",
                            name, *word);
                return false;
            }
        }
    }
    return true;
}

static bool run_stages(Engine *e)
{
    e->sites = sites_new(e->sources);
    e->program = program_new(e->sources, e->sites);
    e->review = review_new(e->program, e->request, e->result->findings);

    e->loader = loader_new(e->program, e->request->progress, e->result->problems);
    start_loading(e);
    if (!are_stated_names_spelled(e) || !make_edits(e))
        return false;
    if (!e->request->skips_port &&
        !port_tree(e->sources, e->result, e->request->makes_edits && e->result->edits->len, e->error))
        return false;
    note_conflicts(e->sources, e->result->problems);
    e->result->masks = e->review->counts;
    e->result->partly_audited = review_leaves_files_out(e->review);
    list_subjects(e->result, e->program, e->lanes, e->review->demands);
    e->result->lacks_instances = e->program->lacks_instances;
    return true;
}

static void *run_on_own_stack(void *context)
{
    Engine *e = context;
    e->hazard_memo = hazard_memo_new();
    g_autoptr(GPtrArray) withheld = e->withheld = notes_new();
    EACH (Note, note, e->request->withheld)
        note_add(withheld, note->span, g_strdup(note->message));
    e->succeeded = run_stages(e);
    forget_analysis(e);
    hazard_memo_clear(&e->hazard_memo);
    program_free(e->program);
    loader_free(e->loader);
    sites_free(e->sites);
    return NULL;
}

Result *engine_run(Tree *tree, const Request *request, GError **error)
{
    Engine e = {.tree = tree, .request = request, .error = error};
    e.sources = limits_read(error) ? sources_new(tree, request->settings, error) : NULL;
    if (!e.sources)
        return NULL;
    e.result = result_new();
    // Each unit takes and frees arrays of megabytes, which would otherwise be mapped afresh.
    mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED_BYTES);
    mallopt(M_TRIM_THRESHOLD, 2 * LARGEST_REUSED_BYTES);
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
    // The heap of that thread is of no use to the threads that verify.
    malloc_trim(0);
    if (!e.succeeded)
        g_clear_pointer(&e.result, result_free);
    return e.result;
}
