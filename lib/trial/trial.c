// Spends a budget of steps, which grows with the file as nvcc's time does. First every kernel gets a share
// for its first sets of inputs. Then the smallest kernels that hold a site which no run has reached get more
// sets, and longer runs.
#include "lib/trial/block.h"
#include "lib/trial/kernels.h"

#include "lib/interrupt.h"

enum {
    FILE_STEPS = 6000000,
    STEPS_FOR_INSTRUCTION = 300,
    LEAST_KERNEL_STEPS = 300000,
    FIRST_RUNS = 17,
    FIRST_RUN_SHARE = 6, // a run may use up this fraction of its kernel's steps
    SEARCH_STEPS = 20000000,
    SEARCH_RUNS = 64,
    SEARCH_RUN_SHARE = 2,
    SEARCHES_FOR_SITE = 2,
};

// The runs of one kernel.
typedef struct {
    const Kernel *kernel;
    int64_t steps;
    GPtrArray *sought; // KnownSite *: in the second round, the sites that it is run for
    unsigned runs;
    unsigned ends[END_MADE_UP_MASK + 1];
    GPtrArray *faults;    // Fault *
    GHashTable *executed; // Instruction * -> WAS_ flags
} Series;

typedef struct {
    TrialSite site;
    unsigned searches;
} KnownSite;

typedef struct {
    const Code *code;
    const TrialRequest *request;
    GPtrArray *sites;    // KnownSite *
    GHashTable *site_of; // Instruction * -> KnownSite *
    GPtrArray *round;    // Series *
    GMutex lock;
    guint started, finished;
} Campaign;

static guint hash_step(gconstpointer key)
{
    const SourceStep *step = key;
    return g_direct_hash(step->file) ^ step->line;
}

static gboolean same_line(gconstpointer a, gconstpointer b)
{
    const SourceStep *left = a, *right = b;
    return left->file == right->file && left->line == right->line;
}

static void list_sites(Campaign *campaign)
{
    g_autoptr(GHashTable) by_line = g_hash_table_new(hash_step, same_line);
    EACH (CodeFunction, function, campaign->code->functions)
        EACH_ITEM (Instruction, at, function->instructions) {
            const SourceStep place =
                is_warp_operation(at) ? own_place(campaign->code, campaign->request, at) : (SourceStep){0};
            if (!place.line)
                continue;
            KnownSite *known = g_hash_table_lookup(by_line, &place);
            if (!known) {
                g_ptr_array_add(campaign->sites, known = g_new0(KnownSite, 1));
                known->site.place = place;
                g_hash_table_insert(by_line, &known->site.place, known);
            }
            g_hash_table_insert(campaign->site_of, at, known);
        }
}

static gboolean same_fault(gconstpointer one, gconstpointer other)
{
    const Fault *a = one, *b = other;
    const LaneGroup *left = a->witness->groups->pdata[0], *right = b->witness->groups->pdata[0];
    if (a->kind != b->kind || a->doubtful != b->doubtful || left->trace->len != right->trace->len)
        return false;
    for (guint i = 0; i < left->trace->len; i++)
        if (!same_line(&g_array_index(left->trace, SourceStep, i),
                       &g_array_index(right->trace, SourceStep, i)))
            return false;
    return left->trace->len || left->ptx_line == right->ptx_line;
}

static void move_new_faults(GPtrArray *to, GPtrArray *from)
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

static void run_once(const Campaign *campaign, Series *series, unsigned number, int64_t most_steps)
{
    const GArray *shapes = series->kernel->shapes;
    const BlockShape *shape =
        &g_array_index(shapes, BlockShape, (number + number / shapes->len) % shapes->len);
    RunPlan plan = {.entry = series->kernel->entry,
                    .shape_is_guessed = shape->is_guessed,
                    .doubtful = shape->doubtful,
                    .number = number,
                    .steps = most_steps};
    // Other arguments than the tree's own reach more code, and a mask of ours must hold for them too.
    const bool other_arguments = campaign->request->masks_only ? number % 3 != 0 : number % 3 == 1;
    if (series->kernel->constants->len && other_arguments)
        plan.doubtful = true;
    else
        plan.constants = series->kernel->constants;
    memcpy(plan.shape, shape->extents, sizeof plan.shape);
    Block *block = block_run(campaign->code, plan);
    series->steps -= most_steps - block->plan.steps;
    series->ends[block->end]++;
    // Inputs that fail an assertion are not the program's, so nothing that followed from them counts.
    if (block->end != END_TRAPPED && block->end != END_MADE_UP_MASK &&
        !(campaign->request->callers_are_made_up && has_mask_fault(block))) {
        move_new_faults(series->faults, block->faults);
        GHashTableIter executed;
        g_hash_table_iter_init(&executed, block->executed);
        for (gpointer at, flags; g_hash_table_iter_next(&executed, &at, &flags);) {
            const unsigned earlier = GPOINTER_TO_UINT(g_hash_table_lookup(series->executed, at));
            g_hash_table_insert(series->executed, at, GUINT_TO_POINTER(earlier | GPOINTER_TO_UINT(flags)));
        }
    }
    block_free(block);
}

static bool seeks_more(const Campaign *campaign, Series *series)
{
    EACH (Instruction, at, series->kernel->operations)
        if (g_hash_table_contains(series->executed, at))
            g_ptr_array_remove_fast(series->sought, g_hash_table_lookup(campaign->site_of, at));
    return series->sought->len > 0;
}

// The search starts with the first inputs again if they only ran out of steps.
static void run_series(const Campaign *campaign, Series *series)
{
    const bool searches = series->sought->len > 0;
    const int64_t most_steps = series->steps / (searches ? SEARCH_RUN_SHARE : FIRST_RUN_SHARE);
    if (series->ends[END_OUT_OF_STEPS] > series->ends[END_FINISHED])
        series->runs = 0;
    const unsigned last = searches ? series->runs + SEARCH_RUNS : FIRST_RUNS;
    while (series->runs < last && series->steps > 0 && !interrupt_pending() &&
           (!searches || seeks_more(campaign, series)))
        run_once(campaign, series, series->runs++, most_steps);
}

static gpointer work(gpointer data)
{
    Campaign *campaign = data;
    const Progress progress = campaign->request->progress;
    g_mutex_lock(&campaign->lock);
    while (campaign->started < campaign->round->len) {
        Series *series = campaign->round->pdata[campaign->started++];
        g_mutex_unlock(&campaign->lock);
        run_series(campaign, series);
        g_mutex_lock(&campaign->lock);
        if (progress.step)
            progress.step(progress.context, "running kernels", (int)++campaign->finished,
                          (int)campaign->round->len);
    }
    g_mutex_unlock(&campaign->lock);
    return NULL;
}

static void run_round(Campaign *campaign, GPtrArray *round)
{
    campaign->round = round;
    campaign->started = campaign->finished = 0;
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    for (int i = 1; i < MIN(campaign->request->jobs, (int)round->len); i++) {
        GThread *thread = g_thread_try_new("trial", work, campaign, NULL);
        if (thread)
            g_ptr_array_add(threads, thread);
    }
    work(campaign);
    EACH (GThread, thread, threads)
        g_thread_join(thread);
    EACH (Series, series, round)
        EACH (Instruction, at, series->kernel->operations) {
            TrialSite *site = &((KnownSite *)g_hash_table_lookup(campaign->site_of, at))->site;
            const unsigned flags = GPOINTER_TO_UINT(g_hash_table_lookup(series->executed, at));
            site->executed |= (flags & WAS_EXECUTED) != 0;
            site->diverged |= (flags & WAS_DIVERGED) != 0;
        }
}

static gint smallest_first(gconstpointer a, gconstpointer b)
{
    const size_t left = (*(Series *const *)a)->kernel->size, right = (*(Series *const *)b)->kernel->size;
    return (left > right) - (left < right);
}

static void search_for_sites(Campaign *campaign, GPtrArray *all)
{
    g_autoptr(GPtrArray) by_size = g_ptr_array_new();
    g_autoptr(GPtrArray) round = g_ptr_array_new();
    g_ptr_array_extend(by_size, all, NULL, NULL);
    g_ptr_array_sort(by_size, smallest_first);
    EACH (Series, series, by_size) {
        EACH (Instruction, at, series->kernel->operations) {
            KnownSite *known = g_hash_table_lookup(campaign->site_of, at);
            if (known->site.executed || known->searches == SEARCHES_FOR_SITE ||
                g_ptr_array_find(series->sought, known, NULL))
                continue;
            known->searches++;
            g_ptr_array_add(series->sought, known);
        }
        series->steps = SEARCH_STEPS;
        if (series->sought->len)
            g_ptr_array_add(round, series);
    }
    run_round(campaign, round);
}

static void add_note(Trial *trial, const Series *series)
{
    static const char *const causes[] = {
        [END_OUT_OF_STEPS] = "it spins, or needs more steps than a run may take",
        [END_OUT_OF_MEMORY] = "it needs more memory than a run may take",
        [END_MISSING_CODE] = "it calls code that did not compile",
        [END_TRAPPED] = "it traps or fails an assertion on the made-up inputs",
        [END_MADE_UP_MASK] = "it takes a mask from the made-up inputs",
    };
    RunEnd usual = END_OUT_OF_STEPS;
    for (RunEnd end = usual; end <= END_MADE_UP_MASK; end++)
        usual = series->ends[end] > series->ends[usual] ? end : usual;
    g_autofree char *name = plain_name(series->kernel->entry->name);
    g_autofree char *note = g_strdup_printf("no run of '%s' came to its end: %s", name, causes[usual]);
    if (!series->ends[END_FINISHED] &&
        !g_ptr_array_find_with_equal_func(trial->notes, note, g_str_equal, NULL))
        g_ptr_array_add(trial->notes, g_steal_pointer(&note));
}

static void add_results(Trial *trial, const Campaign *campaign, Series *series)
{
    g_autoptr(GArray) places = g_array_new(false, false, sizeof(SourceStep));
    EACH (Instruction, at, series->faults->len ? series->kernel->operations : NULL)
        g_array_append_val(places, ((KnownSite *)g_hash_table_lookup(campaign->site_of, at))->site.place);
    EACH (Fault, fault, series->faults)
        fault->sites = g_array_ref(places);
    move_new_faults(trial->faults, series->faults);
    add_note(trial, series);
    trial->kernels += series->kernel->entry->is_kernel;
}

static void series_free(gpointer data)
{
    Series *series = data;
    g_ptr_array_unref(series->sought);
    g_ptr_array_unref(series->faults);
    g_hash_table_unref(series->executed);
    g_free(series);
}

Trial *trial_run(const Code *code, const TrialRequest *request)
{
    g_autoptr(GPtrArray) kernels = kernels_choose(code, request);
    g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) site_of = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(series_free);
    Campaign campaign = {.code = code, .request = request, .sites = sites, .site_of = site_of};
    list_sites(&campaign);
    const int64_t steps = FILE_STEPS + (int64_t)code->instruction_count * STEPS_FOR_INSTRUCTION;
    EACH (Kernel, kernel, kernels) {
        const Series series = {.kernel = kernel,
                               .steps = CLAMP(steps / kernels->len, LEAST_KERNEL_STEPS, 2 * FILE_STEPS),
                               .sought = g_ptr_array_new(),
                               .faults = g_ptr_array_new_with_free_func(fault_free),
                               .executed = g_hash_table_new(NULL, NULL)};
        g_ptr_array_add(all, g_memdup2(&series, sizeof series));
    }
    g_mutex_init(&campaign.lock);
    run_round(&campaign, all);
    search_for_sites(&campaign, all);
    g_mutex_clear(&campaign.lock);

    Trial *trial = g_new(Trial, 1);
    *trial = (Trial){g_ptr_array_new_with_free_func(fault_free), g_array_new(false, false, sizeof(TrialSite)),
                     g_ptr_array_new_with_free_func(g_free), 0};
    EACH (Series, series, all)
        add_results(trial, &campaign, series);
    EACH (KnownSite, known, sites)
        g_array_append_val(trial->sites, known->site);
    return trial;
}

void trial_free(Trial *trial)
{
    if (!trial)
        return;
    g_ptr_array_unref(trial->faults);
    g_array_unref(trial->sites);
    g_ptr_array_unref(trial->notes);
    g_free(trial);
}
