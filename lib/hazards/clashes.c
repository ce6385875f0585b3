// Gathers the clashes of all runs into exchanges, one for each statement in which some end.
#include "lib/hazards/watch.h"

enum { MOST_READERS = 3 };

static bool reads_a_store(Access earlier, Access later)
{
    return earlier.kind == MOMENT_STORE && later.kind == MOMENT_LOAD;
}

// A table that is filled with no barrier after it is one fault, however often it is read.
static Exchange *last_reader_shown(const Watch *w, const Clash *clash)
{
    int readers = 0;
    EACH (Exchange, exchange, reads_a_store(clash->earlier, clash->later) ? w->hazards->exchanges : NULL) {
        readers += reads_a_store(exchange->earlier, exchange->later) &&
                   exchange->between_warps == clash->between_warps &&
                   place_hash(exchange->earlier.use) == place_hash(clash->earlier.use) &&
                   use_span(exchange->later.use).file == use_span(clash->later.use).file;
        if (readers == MOST_READERS)
            return exchange;
    }
    return NULL;
}

void clashes_keep_one(Watch *w, const Clash *clash)
{
    gpointer key = GSIZE_TO_POINTER(lockstep_hash(place_hash(clash->statement), clash->between_warps));
    Exchange *exchange = g_hash_table_lookup(w->known, key);
    exchange = exchange ? exchange : last_reader_shown(w, clash);
    if (!exchange) {
        exchange = g_new(Exchange, 1);
        *exchange = (Exchange){clash->earlier, clash->later, clash->array, clash->between_warps,
                               g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref)};
        g_ptr_array_add(w->hazards->exchanges, exchange);
        g_hash_table_insert(w->known, key, exchange);
    }
    if (clash->gaps && watch_learns(w, GPOINTER_TO_SIZE(exchange), gaps_hash(clash->gaps)))
        g_ptr_array_add(exchange->needs, g_ptr_array_ref(clash->gaps));
}

static void keep(Watch *w, const Clash *clash)
{
    clashes_keep_one(w, clash);
    if (!watch_learns(w, GPOINTER_TO_SIZE(w->shown),
                      lockstep_hash(GPOINTER_TO_SIZE(clash->statement.node) + clash->between_warps,
                                    GPOINTER_TO_SIZE(clash->earlier.use.node))))
        return;
    Clash lasting = *clash;
    lasting.scope = NULL;
    lasting.gaps = NULL;
    g_array_append_val(w->shown->clashes, lasting);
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

void clashes_keep(Watch *w, const GPtrArray *clashes, bool arguments_fit)
{
    g_autoptr(GHashTable) across = loads_across_warps(clashes);
    EACH (Clash, clash, clashes)
        if ((arguments_fit || !rests_on_arguments(clash->made)) &&
            (clash->between_warps || !g_hash_table_contains(across, clash->later.use.node)))
            keep(w, clash);
}
