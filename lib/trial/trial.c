// Spends a budget of steps, which grows with the file as nvcc's time does. First every kernel gets a share
// for its first sets of inputs. Then the smallest kernels that hold a site which no run has reached, or none
// has compared, get more sets, and longer runs.
#include "lib/trial/series.h"

enum {
    FILE_STEPS = 6000000,
    STEPS_FOR_INSTRUCTION = 300,
    LEAST_KERNEL_STEPS = 300000,
    SEARCH_STEPS = 20000000,
    SEARCH_COMPARING_STEPS = 60000000,
    BY_HAND_FACTOR = 8, // there the comparison is what was asked for
    SEARCHES_FOR_SITE = 2,
};

typedef struct {
    const TrialRequest *request;
    GPtrArray *round; // Series *
    GMutex lock;
    guint started, finished;
} Campaign;

static gpointer work(gpointer data)
{
    Campaign *campaign = data;
    const Progress progress = campaign->request->progress;
    g_mutex_lock(&campaign->lock);
    while (campaign->started < campaign->round->len) {
        Series *series = campaign->round->pdata[campaign->started++];
        g_mutex_unlock(&campaign->lock);
        series_run(series);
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
        EACH (KnownSite, known, series->sites) {
            const unsigned flags = GPOINTER_TO_UINT(g_hash_table_lookup(series->reached, known));
            known->site.executed |= (flags & WAS_EXECUTED) != 0;
            known->site.diverged |= (flags & WAS_DIVERGED) != 0;
            known->site.compared |= (flags & WAS_COMPARED) != 0;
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
        EACH (KnownSite, known, series->sites) {
            const bool is_done = series_compares(series) ? known->site.compared : known->site.executed;
            if (is_done || known->searches == SEARCHES_FOR_SITE)
                continue;
            known->searches++;
            g_ptr_array_add(series->sought, known);
        }
        series->steps = SEARCH_STEPS;
        series->comparing_steps = SEARCH_COMPARING_STEPS;
        if (series->sought->len)
            g_ptr_array_add(round, series);
    }
    run_round(campaign, round);
}

// A kernel that the old code does not have under any signature brings its faults with it.
static bool is_new_kernel(const Series *series)
{
    const Code *old = series->request->old_code;
    g_autofree char *name = plain_name(series->kernel->entry->name);
    EACH (CodeFunction, function, old ? old->functions : NULL) {
        g_autofree char *old_name = function->is_kernel ? plain_name(function->name) : NULL;
        if (!g_strcmp0(old_name, name))
            return false;
    }
    return old;
}

static void add_results(Trial *trial, Series *series)
{
    g_autoptr(GArray) places = g_array_new(false, false, sizeof(SourceStep));
    EACH (KnownSite, known, series->sites)
        g_array_append_val(places, known->site.place);
    const bool is_new = series->request->by_hand && !series->kernel->old_entry && is_new_kernel(series);
    EACH (Fault, fault, series->faults) {
        fault->sites = g_array_ref(places);
        fault->is_new |= is_new;
    }
    faults_move_new(trial->faults, series->faults);
    g_autofree char *note = series_note(series);
    if (note && !g_ptr_array_find_with_equal_func(trial->notes, note, g_str_equal, NULL))
        g_ptr_array_add(trial->notes, g_steal_pointer(&note));
    trial->kernels += series->kernel->entry->is_kernel;
    trial->new_kernels += is_new;
    trial->compared_kernels += series->kernel->entry->is_kernel && series->comparisons;
}

Trial *trial_run(const Code *code, const TrialRequest *request)
{
    g_autoptr(GPtrArray) kernels = kernels_choose(code, request);
    g_autoptr(SiteTable) sites = site_table_new(code, request);
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(series_free);
    Campaign campaign = {.request = request};
    const int64_t steps = FILE_STEPS + (int64_t)code->instruction_count * STEPS_FOR_INSTRUCTION;
    EACH (Kernel, kernel, kernels) {
        Series *series = series_new(code, sites, kernel);
        series->steps = CLAMP(steps / kernels->len, LEAST_KERNEL_STEPS, 2 * FILE_STEPS);
        series->comparing_steps = series->steps * (request->by_hand ? BY_HAND_FACTOR : 1);
        g_ptr_array_add(all, series);
    }
    g_mutex_init(&campaign.lock);
    run_round(&campaign, all);
    search_for_sites(&campaign, all);
    g_mutex_clear(&campaign.lock);

    Trial *trial = g_new(Trial, 1);
    *trial = (Trial){g_ptr_array_new_with_free_func(fault_free),
                     g_array_new(false, false, sizeof(TrialSite)),
                     g_ptr_array_new_with_free_func(g_free),
                     0,
                     0,
                     0};
    EACH (Series, series, all)
        add_results(trial, series);
    EACH (KnownSite, known, sites->all)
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
