// Starts the runs from each root that can show something, and hands each moment to the three watchers.
#include "lib/hazards/watch.h"

static void exchange_free(gpointer exchange)
{
    g_ptr_array_unref(((Exchange *)exchange)->needs);
    g_free(exchange);
}

static void gap_free(gpointer gap)
{
    g_ptr_array_unref(((Gap *)gap)->routines);
    g_free(gap);
}

static void watch(void *context, const Moment *moment)
{
    Watch *w = context;
    w->now = moment;
    gaps_watch(w);
    exchanges_watch(w);
    missed_barriers_watch(w);
}

// Units and instances repeat a kernel; so do launches of one shape.
static uint64_t root_hash(const Root *root)
{
    uint64_t hash = (uint64_t)root->shape.x_align;
    for (int axis = 0; axis < 3; axis++)
        hash = lockstep_hash(hash, (uint64_t)root->shape.size[axis]);
    return hash;
}

Hazards *hazards_find(const Lanes *lanes)
{
    Hazards *hazards = g_new(Hazards, 1);
    *hazards =
        (Hazards){g_ptr_array_new_with_free_func(exchange_free), g_array_new(FALSE, FALSE, sizeof(Use)),
                  g_hash_table_new_full(NULL, NULL, NULL, gap_free)};
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) shortcuts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Watch w = {.hazards = hazards, .lanes = lanes, .known = known, .shortcuts = shortcuts};
    EACH_ITEM (Root, root, lanes->roots)
        if (root->shares && watch_learns(&w, GPOINTER_TO_SIZE(root->function), root_hash(root)))
            lockstep_run(lanes, *root, (LockstepWatcher){watch, &w});
    return hazards;
}

void hazards_free(Hazards *hazards)
{
    g_ptr_array_unref(hazards->exchanges);
    g_array_unref(hazards->divergent_barriers);
    g_hash_table_unref(hazards->gaps);
    g_free(hazards);
}
