// Each run takes the next set of inputs. It runs the optimised code under the least helpful schedule, which
// also settles which inputs are pointers; then the old code and the new are compared on the same inputs. A
// kernel that proves too long for the budget goes on with its first warp alone.
#include "lib/trial/series.h"

#include "lib/interrupt.h"
#include "lib/trial/comparison.h"

enum {
    FIRST_RUNS = 17,
    FIRST_RUN_SHARE = 6, // a run may use up this fraction of its kernel's steps
    SEARCH_RUNS = 64,
    SEARCH_RUN_SHARE = 2,
    COMPARISON_COST = 8, // about how many steps the two unoptimised runs take for each optimised one
    LEAST_COMPARING_STEPS = 20000,
    EVIDENCE_STEPS = 200000000,
};

Series *series_new(const Code *code, const SiteTable *table, const Kernel *kernel)
{
    const Series series = {.code = code,
                           .request = table->request,
                           .table = table,
                           .kernel = kernel,
                           .sites = g_ptr_array_new(),
                           .sought = g_ptr_array_new(),
                           .faults = g_ptr_array_new_with_free_func(fault_free),
                           .reached = g_hash_table_new(NULL, NULL)};
    EACH (Instruction, at, kernel->operations) {
        KnownSite *known = site_table_find(table, code, (Spot){at, NULL});
        if (g_hash_table_insert(series.reached, known, NULL))
            g_ptr_array_add(series.sites, known);
    }
    return g_memdup2(&series, sizeof series);
}

void series_free(gpointer data)
{
    Series *series = data;
    g_ptr_array_unref(series->sites);
    g_ptr_array_unref(series->sought);
    g_ptr_array_unref(series->faults);
    g_hash_table_unref(series->reached);
    g_free(series);
}

static bool same_line(const SourceStep *left, const SourceStep *right)
{
    return left->file == right->file && left->line == right->line;
}

static gboolean same_fault(gconstpointer one, gconstpointer other)
{
    const Fault *a = one, *b = other;
    const LaneGroup *left = a->witness->groups->pdata[0], *right = b->witness->groups->pdata[0];
    if (a->kind != b->kind || a->doubtful != b->doubtful || a->is_new != b->is_new ||
        left->trace->len != right->trace->len)
        return false;
    for (guint i = 0; i < left->trace->len; i++)
        if (!same_line(&g_array_index(left->trace, SourceStep, i),
                       &g_array_index(right->trace, SourceStep, i)))
            return false;
    return left->trace->len || left->ptx_line == right->ptx_line;
}

void faults_move_new(GPtrArray *to, GPtrArray *from)
{
    for (guint i = 0; i < from->len; i++)
        if (!g_ptr_array_find_with_equal_func(to, from->pdata[i], same_fault, NULL))
            g_ptr_array_add(to, g_steal_pointer(&from->pdata[i]));
    g_ptr_array_set_size(from, 0);
}

static bool has_mask_fault(const Block *block)
{
    EACH (Fault, fault, block->faults)
        if (fault_is_about_mask(fault))
            return true;
    return false;
}

static void note_sites(Series *series, const Block *block, unsigned further_flags)
{
    GHashTableIter executed;
    g_hash_table_iter_init(&executed, block->executed);
    for (gpointer spot, flags; g_hash_table_iter_next(&executed, &spot, &flags);) {
        KnownSite *known = site_table_find(series->table, block->code, *(Spot *)spot);
        const unsigned earlier = GPOINTER_TO_UINT(g_hash_table_lookup(series->reached, known));
        if (known)
            g_hash_table_insert(series->reached, known,
                                GUINT_TO_POINTER(earlier | GPOINTER_TO_UINT(flags) | further_flags));
    }
}

static bool comes_to_sought_site(const Series *series, const Block *block)
{
    GHashTableIter executed;
    g_hash_table_iter_init(&executed, block->executed);
    for (gpointer spot; g_hash_table_iter_next(&executed, &spot, NULL);)
        if (g_ptr_array_find(series->sought, site_table_find(series->table, block->code, *(Spot *)spot),
                             NULL))
            return true;
    return false;
}

// Whether the verdict on a change by hand may hang on it: the old code has not been asked about that fault.
static bool has_open_fault(const Series *series, const Block *block)
{
    EACH (Fault, fault, series->request->by_hand ? block->faults : NULL) {
        Fault asked = *fault;
        asked.is_new = true;
        if (!fault->doubtful && !g_ptr_array_find_with_equal_func(series->faults, fault, same_fault, NULL) &&
            !g_ptr_array_find_with_equal_func(series->faults, &asked, same_fault, NULL))
            return true;
    }
    return false;
}

static void run_comparison(Series *series, Block *block, RunPlan plan, int64_t steps)
{
    Comparison comparison = {series->request, series->kernel, block, plan, .steps = steps};
    const guint faults = block->faults->len;
    comparison_run(&comparison);
    series->comparing_steps -= steps - comparison.steps;
    series->comparison_ends[comparison.end]++;
    series->comparisons += (comparison.same && (comparison.end == END_FINISHED ||
                                                g_hash_table_size(comparison.same->executed))) ||
                           block->faults->len > faults;
    if (comparison.same)
        note_sites(series, comparison.same, WAS_COMPARED);
    g_clear_pointer(&comparison.same, block_free);
}

static void compare(Series *series, Block *block, RunPlan plan)
{
    const int64_t steps_taken = plan.steps - block->plan.steps;
    if (has_open_fault(series, block)) {
        run_comparison(series, block, plan, EVIDENCE_STEPS);
        return;
    }
    // A run that does not end would take all that it is given.
    const int64_t cost = steps_taken * COMPARISON_COST;
    const int64_t steps = block->end == END_FINISHED ? series->comparing_steps : series->comparing_steps / 2;
    if (steps < LEAST_COMPARING_STEPS || (series->sought->len && !comes_to_sought_site(series, block)))
        return;
    const guint faults = block->faults->len;
    plan.first_warp_only |= cost * 2 > steps && block->warp_count > 1;
    run_comparison(series, block, plan, steps);
    // A person may have moved work from one warp to another.
    if (plan.first_warp_only && block->faults->len > faults && series->request->by_hand && !plan.doubtful) {
        plan.first_warp_only = false;
        run_comparison(series, block, plan, EVIDENCE_STEPS);
    }
}

static RunPlan plan_run(const Series *series, unsigned number)
{
    const GArray *shapes = series->kernel->shapes;
    const BlockShape *shape =
        &g_array_index(shapes, BlockShape, (number + number / shapes->len) % shapes->len);
    RunPlan plan = {.entry = series->kernel->entry,
                    .shape_is_guessed = shape->is_guessed,
                    .doubtful = shape->doubtful,
                    .first_warp_only = series->is_long,
                    .number = number};
    const GArray *special_values = series->kernel->special_values;
    if (number >= FIRST_RUNS && number - FIRST_RUNS < special_values->len)
        plan.special_value = g_array_index(special_values, int, number - FIRST_RUNS);
    // Other arguments than the tree's own reach more code, and a mask of ours must hold for them too.
    const bool other_arguments =
        plan.special_value || (series->request->masks_only ? number % 3 != 0 : number % 3 == 1);
    plan.constants = series->kernel->constants;
    plan.varies_constants = other_arguments;
    EACH_ITEM (LaunchArgument, constant, series->kernel->constants)
        plan.doubtful |= other_arguments && !constant->is_stated;
    memcpy(plan.shape, shape->extents, sizeof plan.shape);
    return plan;
}

static void run_once(Series *series, unsigned number, int64_t most_steps)
{
    g_autoptr(Inputs) inputs = inputs_new();
    RunPlan plan = plan_run(series, number);
    plan.inputs = inputs;
    plan.steps = most_steps;
    g_autoptr(Block) block = block_run(series->code, plan);
    series->steps -= most_steps - block->plan.steps;
    series->ends[block->end]++;
    series->is_long |=
        (block->end == END_OUT_OF_STEPS || block->end == END_OUT_OF_MEMORY) && !series->ends[END_FINISHED];
    const bool is_of_no_use = block->end == END_MADE_UP_MASK || block->end == END_OUT_OF_MEMORY;
    if (series_compares(series) && !is_of_no_use)
        compare(series, block, plan);
    // Inputs that fail an assertion are not the program's, so nothing that followed from them counts.
    const bool is_void = block->end == END_TRAPPED || block->end == END_MADE_UP_MASK;
    if (series->request->callers_are_made_up && has_mask_fault(block))
        return;
    for (guint i = is_void || series->request->callers_are_made_up ? block->faults->len : 0; i-- > 0;)
        if (((Fault *)block->faults->pdata[i])->kind != FAULT_DIFFERENCE)
            g_ptr_array_remove_index(block->faults, i);
    faults_move_new(series->faults, block->faults);
    // A warp that has passed a barrier alone shows no fault of the user's, so the search must go on.
    if (!is_void && (series->request->masks_only || !plan.first_warp_only || !block->plan.doubtful))
        note_sites(series, block, 0);
}

static bool seeks_more(Series *series)
{
    const bool compares = series_compares(series) && series->comparing_steps > 2 * LEAST_COMPARING_STEPS;
    for (guint i = series->sought->len; i-- > 0;) {
        const KnownSite *known = series->sought->pdata[i];
        const unsigned flags = GPOINTER_TO_UINT(g_hash_table_lookup(series->reached, known));
        if (compares ? flags & WAS_COMPARED : flags || known->site.executed)
            g_ptr_array_remove_index(series->sought, i);
    }
    return series->sought->len > 0;
}

// The search starts with the first inputs again if they only lacked the steps.
void series_run(Series *series)
{
    const bool searches = series->sought->len > 0;
    const int64_t most_steps = series->steps / (searches ? SEARCH_RUN_SHARE : FIRST_RUN_SHARE);
    bool lacked_steps = series->ends[END_OUT_OF_STEPS] > series->ends[END_FINISHED];
    EACH (KnownSite, known, series->sought)
        lacked_steps |= known->site.executed;
    series->runs = lacked_steps ? 0 : series->runs;
    series->is_long = false;
    const unsigned last =
        searches ? series->runs + SEARCH_RUNS : FIRST_RUNS + series->kernel->special_values->len;
    while (series->runs < last && series->steps > 0 && !interrupt_pending() &&
           (!searches || seeks_more(series)))
        run_once(series, series->runs++, series->is_long ? MAX(most_steps, series->steps / 2) : most_steps);
}

static const char *usual_cause(const unsigned *ends)
{
    static const char *const causes[] = {
        [END_OUT_OF_STEPS] = "the trial run's budget of steps ended first, which is no sign of a hang",
        [END_AT_TRIP] = "the trial run's budget of steps ended first",
        [END_OUT_OF_MEMORY] = "it needs more memory than a run may take",
        [END_POLLING] = "it waits for a value that one block alone does not store",
        [END_MISSING_CODE] = "it calls code that did not compile",
        [END_TRAPPED] = "it traps or fails an assertion on the made-up inputs",
        [END_MADE_UP_MASK] = "it takes a mask from the made-up inputs",
    };
    RunEnd usual = END_OUT_OF_STEPS;
    for (RunEnd end = usual; end < END_COUNT; end++)
        usual = ends[end] > ends[usual] ? end : usual;
    return causes[usual];
}

char *series_note(const Series *series)
{
    g_autofree char *name = plain_name(series->kernel->entry->name);
    if (!series->ends[END_FINISHED])
        return g_strdup_printf("no run of '%s' came to its end: %s", name, usual_cause(series->ends));
    bool has_open_site = series->request->by_hand;
    EACH (KnownSite, known, series->sites)
        has_open_site |= known->site.executed && !known->site.compared;
    if (!series->request->old_code || series->comparisons || !has_open_site)
        return NULL;
    return g_strdup_printf("'%s' was not compared with the old code: %s", name,
                           !series_compares(series) ? "that has no kernel of the same name and parameters"
                           : series->comparison_ends[END_FINISHED]
                               ? "on the made-up inputs, one of the two hangs, traps or has no defined result"
                               : usual_cause(series->comparison_ends));
}
