// Starts the runs from each root that can show something, and hands each moment to the three watchers.
// Of the instances of a kernel that differ only in numbers and types, a few are run, and the rest only if one
// shows a hazard.
#include "lib/hazards/watch.h"

enum { MOST_QUIET_INSTANCES = 8 };

static void exchange_free(gpointer exchange)
{
    g_ptr_array_unref(((Exchange *)exchange)->needs);
    g_free(exchange);
}

static void gap_free(gpointer gap)
{
    g_ptr_array_unref(((Gap *)gap)->hosts);
    g_ptr_array_unref(((Gap *)gap)->routines);
    g_free(gap);
}

static void watch_exchanges(void *context, const Moment *moment)
{
    Watch *w = context;
    w->now = moment;
    // A guessed tile or stride makes cells overlap.
    if (moment->setup->may_guess)
        return;
    gaps_watch(w);
    exchanges_watch(w);
}

static void watch_all(void *context, const Moment *moment)
{
    watch_exchanges(context, moment);
    if (!setup_overrides(moment->setup))
        missed_barriers_watch(context);
}

static void shown_free(gpointer shown)
{
    EACH_ITEM (Clash, clash, ((Shown *)shown)->clashes)
        g_clear_pointer(&clash->gaps, g_ptr_array_unref);
    g_array_unref(((Shown *)shown)->clashes);
    g_array_unref(((Shown *)shown)->barriers);
    g_free(shown);
}

HazardMemo hazard_memo_new(void)
{
    return (HazardMemo){g_hash_table_new_full(NULL, NULL, NULL, shown_free),
                        g_hash_table_new_full(NULL, NULL, NULL, gap_free)};
}

void hazard_memo_clear(HazardMemo *memo)
{
    g_hash_table_unref(memo->shown);
    g_hash_table_unref(memo->gaps);
}

static bool is_quiet(const Shown *shown)
{
    return !shown->clashes->len && !shown->barriers->len;
}

static int count_up(GHashTable *counts, const void *key)
{
    int count = GPOINTER_TO_INT(g_hash_table_lookup(counts, key)) + 1;
    g_hash_table_insert(counts, (void *)key, GINT_TO_POINTER(count));
    return count;
}

typedef struct {
    Watch watch;
    GHashTable *memo;
    bool needs_gaps;
    GHashTable *ranks;  // Routine * -> how many of its roots have been examined
    GHashTable *faulty; // the outlines of those that have shown a hazard
} Survey;

static void examine(Survey *survey, Root root, Digest digest)
{
    gpointer hash = GSIZE_TO_POINTER(digest.whole);
    // Rows that the code does not tell apart would all use the same cells.
    for (int axis = 1; axis < 3 && !digest.reads_y_or_z; axis++)
        root.shape.size[axis] = MAX(root.shape.size[axis], 1);
    Watch *w = &survey->watch;
    Routine *routine = root.function->declaration->routine;
    // The root stands for all launches with its block, and others may pass other arguments.
    EACH_ITEM (Use, other, routine->callers)
        if (root.launch.node && !root.function->is_pattern && place_hash(*other) != place_hash(root.launch))
            root.launch = (Use){0};
    const int rank = count_up(survey->ranks, routine);
    const Shown *shown = g_hash_table_lookup(survey->memo, hash);
    if (shown && (is_quiet(shown) || shown->has_all_gaps >= survey->needs_gaps)) {
        EACH_ITEM (Clash, clash, shown->clashes)
            clashes_keep_one(w, clash);
        EACH_ITEM (MissedBarrier, barrier, shown->barriers)
            missed_barriers_keep(w, *barrier);
    } else {
        shown = w->shown = g_new(Shown, 1);
        *w->shown = (Shown){g_array_new(FALSE, FALSE, sizeof(Clash)),
                            g_array_new(FALSE, FALSE, sizeof(MissedBarrier)), survey->needs_gaps};
        lockstep_run(w->lanes, root, (LockstepWatcher){watch_all, w}, rank);
        // Where one barrier is missing others are, and a repair has to find them all.
        if (survey->needs_gaps && shown->clashes->len)
            lockstep_run_further(w->lanes, root, (LockstepWatcher){watch_exchanges, w}, rank);
        g_hash_table_insert(survey->memo, hash, w->shown);
    }
    if (!is_quiet(shown))
        g_hash_table_add(survey->faulty, GSIZE_TO_POINTER(digest.outline));
}

static void find_routines(G_GNUC_UNUSED gpointer key, gpointer value, G_GNUC_UNUSED gpointer unused)
{
    Gap *gap = value;
    g_ptr_array_set_size(gap->routines, 0);
    EACH (Declaration, host, gap->hosts)
        if (!g_ptr_array_find(gap->routines, host->routine, NULL))
            g_ptr_array_add(gap->routines, host->routine);
}

Hazards *hazards_find(const Lanes *lanes, const HazardMemo *memo, bool needs_gaps)
{
    Hazards *hazards = g_new(Hazards, 1);
    *hazards = (Hazards){g_ptr_array_new_with_free_func(exchange_free),
                         g_array_new(FALSE, FALSE, sizeof(MissedBarrier)), memo->gaps};
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) shortcuts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) ranks = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) faulty = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) kept = g_array_new(FALSE, FALSE, sizeof(Clash));
    Survey survey = {
        {.hazards = hazards, .lanes = lanes, .known = known, .shortcuts = shortcuts, .kept = kept},
        memo->shown,
        needs_gaps,
        ranks,
        faulty};
    g_autoptr(GHashTable) digests = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) outlines = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) put_off = g_ptr_array_new();
    EACH_ITEM (Root, root, lanes->roots) {
        if (!root->shares && !root->migrates)
            continue;
        const Digest digest = digest_of_root(digests, root);
        if (!g_hash_table_add(known, GSIZE_TO_POINTER(digest.whole)))
            continue;
        if (count_up(outlines, GSIZE_TO_POINTER(digest.outline)) > MOST_QUIET_INSTANCES)
            g_ptr_array_add(put_off, root);
        else
            examine(&survey, *root, digest);
    }
    EACH (Root, root, put_off)
        if (g_hash_table_contains(faulty, GSIZE_TO_POINTER(digest_of_root(digests, root).outline)))
            examine(&survey, *root, digest_of_root(digests, root));
    clashes_gather(&survey.watch);
    g_hash_table_foreach(memo->gaps, find_routines, NULL);
    return hazards;
}

void hazards_free(Hazards *hazards)
{
    g_ptr_array_unref(hazards->exchanges);
    g_array_unref(hazards->divergent_barriers);
    g_free(hazards);
}
