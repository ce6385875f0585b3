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

static Exchange *gather(Watch *w, const Clash *clash)
{
    gpointer key = GSIZE_TO_POINTER(
        lockstep_hash(place_hash(clash->statement), clash->between_warps + 2 * (uint64_t)clash->kind));
    Exchange *exchange = g_hash_table_lookup(w->known, key);
    const bool is_own = exchange;
    exchange = exchange ? exchange : last_reader_shown(w, clash);
    if (!exchange) {
        exchange = g_new0(Exchange, 1);
        exchange->needs = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
        g_ptr_array_add(w->hazards->exchanges, exchange);
        g_hash_table_insert(w->known, key, exchange);
    }
    if (!exchange->sighting.inputs || (is_own && exchange->sighting.is_forced && !clash->sighting.is_forced))
        *exchange = (Exchange){clash->kind,           clash->earlier,       clash->later,    clash->array,
                               !clash->between_warps, clash->between_warps, clash->sighting, exchange->needs};
    if (clash->gaps && watch_learns(w, GPOINTER_TO_SIZE(exchange), gaps_hash(clash->gaps)))
        g_ptr_array_add(exchange->needs, g_ptr_array_ref(clash->gaps));
    return exchange;
}

// All readers of a store count as one.
static gpointer pair_of(const Clash *clash)
{
    const uint64_t later = reads_a_store(clash->earlier, clash->later) ? 0 : place_hash(clash->later.use);
    return GSIZE_TO_POINTER(lockstep_hash(place_hash(clash->earlier.use), later));
}

// A `__syncwarp` would only hide a race that crosses warps too, whichever run has shown that.
void clashes_gather(Watch *w)
{
    g_autoptr(GHashTable) crossing = g_hash_table_new(NULL, NULL), statements = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) hopeless = g_hash_table_new(NULL, NULL);
    EACH_ITEM (Clash, clash, w->kept) {
        if (clash->kind == CLASH_OF_RESULTS)
            g_hash_table_add(hopeless, GSIZE_TO_POINTER(place_hash(clash->statement)));
        if (clash->also_crosses) {
            g_hash_table_add(crossing, pair_of(clash));
            g_hash_table_add(statements, GSIZE_TO_POINTER(place_hash(clash->statement)));
        }
    }
    EACH_ITEM (Clash, clash, w->kept) {
        if (clash->between_warps)
            gather(w, clash)->within_warp |=
                g_hash_table_contains(statements, GSIZE_TO_POINTER(place_hash(clash->statement)));
        else if (clash->kind == CLASH_OF_RESULTS ||
                 (!g_hash_table_contains(crossing, pair_of(clash)) &&
                  !g_hash_table_contains(hopeless, GSIZE_TO_POINTER(place_hash(clash->statement)))))
            gather(w, clash);
        g_clear_pointer(&clash->gaps, g_ptr_array_unref);
    }
}

static uint64_t outline_of(const Clash *clash)
{
    const uint64_t flags = clash->between_warps | clash->also_crosses << 1 | clash->sighting.is_forced << 2 |
                           (unsigned)clash->kind << 3;
    return lockstep_hash(lockstep_hash(GPOINTER_TO_SIZE(clash->statement.node), flags),
                         GPOINTER_TO_SIZE(clash->earlier.use.node));
}

void clashes_keep_one(Watch *w, const Clash *clash)
{
    if (!watch_learns(w, outline_of(clash), gaps_hash(clash->gaps)))
        return;
    g_array_append_vals(w->kept, clash, 1);
    if (clash->gaps)
        g_ptr_array_ref(clash->gaps);
}

static void keep(Watch *w, const Clash *clash)
{
    clashes_keep_one(w, clash);
    if (!watch_learns(w, GPOINTER_TO_SIZE(w->shown), outline_of(clash) + gaps_hash(clash->gaps)))
        return;
    Clash lasting = *clash;
    lasting.scope = NULL;
    lasting.gaps = clash->gaps ? g_ptr_array_ref(clash->gaps) : NULL;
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
    g_autoptr(GHashTable) across = loads_across_warps(clashes), broadcasts = g_hash_table_new(NULL, NULL);
    EACH (Clash, clash, clashes)
        if (clash->between_warps && clash->is_broadcast)
            g_hash_table_add(broadcasts, pair_of(clash));
    EACH (Clash, clash, clashes) {
        clash->also_crosses =
            !clash->between_warps && (g_hash_table_contains(across, clash->later.use.node) ||
                                      g_hash_table_contains(broadcasts, pair_of(clash)));
        const bool is_of_other_build =
            setup_overrides(w->now->setup) && (clash->between_warps || clash->also_crosses);
        if ((arguments_fit || !rests_on_arguments(clash->made)) && !is_of_other_build)
            keep(w, clash);
    }
}
