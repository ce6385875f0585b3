// Gathers the clashes of all runs into exchanges, one for each statement in which some end.
#include "lib/hazards/watch.h"

static void keep(Watch *w, const Clash *clash)
{
    gpointer key = GSIZE_TO_POINTER(lockstep_hash(place_hash(clash->statement), clash->between_warps));
    Exchange *exchange = g_hash_table_lookup(w->known, key);
    if (!exchange) {
        exchange = g_new(Exchange, 1);
        *exchange = (Exchange){clash->earlier, clash->later, clash->array, clash->between_warps,
                               g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref)};
        g_ptr_array_add(w->hazards->exchanges, exchange);
        g_hash_table_insert(w->known, key, exchange);
    }
    uint64_t hash = 0;
    EACH (Gap, gap, clash->gaps)
        hash = lockstep_hash(hash, GPOINTER_TO_SIZE(gap));
    if (clash->gaps && watch_learns(w, GPOINTER_TO_SIZE(exchange), hash))
        g_ptr_array_add(exchange->needs, g_ptr_array_ref(clash->gaps));
}

static bool rests_on_arguments(const Clash *clash)
{
    return (clash->made & (MADE_ARGUMENT | MADE_DATA)) == MADE_ARGUMENT;
}

// An argument often says where one array ends and the next starts. If one store lands on another, the value
// that we made up for it was too small.
static bool arguments_fit(const Sample *sample, const GPtrArray *clashes)
{
    EACH (Clash, clash, sample->argument ? clashes : NULL)
        if (rests_on_arguments(clash) && clash->earlier.kind == MOMENT_STORE &&
            clash->later.kind == MOMENT_STORE)
            return false;
    return sample->argument >= 0;
}

// The loads that take data from another warp, and so lack a barrier of the block, which orders the lanes of
// each warp too. The steps of a reduction are not among them: their upper lanes read on into the next warp's
// part, for results that nothing uses.
static GHashTable *loads_across_warps(const GPtrArray *clashes)
{
    GHashTable *loads = g_hash_table_new(NULL, NULL);
    EACH (Clash, clash, clashes)
        if (clash->between_warps && clash->later.kind == MOMENT_LOAD)
            g_hash_table_add(loads, clash->later.use.node);
    EACH (Clash, clash, clashes)
        if (!clash->between_warps && clash->earlier.kind == MOMENT_LOAD)
            g_hash_table_remove(loads, clash->earlier.use.node);
    return loads;
}

void clashes_keep(Watch *w, const GPtrArray *clashes)
{
    bool fit = arguments_fit(&w->now->setup->sample, clashes);
    g_autoptr(GHashTable) across = loads_across_warps(clashes);
    EACH (Clash, clash, clashes)
        if ((fit || !rests_on_arguments(clash)) &&
            (clash->between_warps || !g_hash_table_contains(across, clash->later.use.node)))
            keep(w, clash);
}
