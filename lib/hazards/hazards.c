// Starts the runs from each root that can show something, and hands each moment to the three watchers.
// Each further instance or launch of one kernel gets less effort.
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

typedef struct {
    GHashTable *hashes; // Function * -> its hash
    const Function *function;
    uint64_t hash;
} Digest;

static uint64_t function_hash(GHashTable *hashes, const Function *function);

static bool digest_node(Node *node, void *context)
{
    Digest *digest = context;
    const Stream *stream = function_stream(digest->function);
    uint64_t place = node->at < stream->count ? GPOINTER_TO_SIZE(piece_token(piece_at(stream, node->at))) : 0;
    uint64_t value = node->kind == NODE_GLOBAL ? 0 : (uint64_t)node->value;
    digest->hash = lockstep_hash(lockstep_hash(digest->hash + node->kind, place),
                                 lockstep_hash(value, (uint64_t)node->type.size << 32 | node->type.step));
    EACH (Function, target, node->call ? node->call->targets : NULL)
        digest->hash = lockstep_hash(digest->hash, function_hash(digest->hashes, target));
    return true;
}

// Equal for functions that would run alike: units, builds and instances often repeat one.
static uint64_t function_hash(GHashTable *hashes, const Function *function)
{
    if (!g_hash_table_contains(hashes, function)) {
        Digest digest = {hashes, function, GPOINTER_TO_SIZE(body_token(function->declaration))};
        g_hash_table_insert(hashes, (Function *)function, GSIZE_TO_POINTER(digest.hash));
        function_walk(function, digest_node, &digest);
        g_hash_table_insert(hashes, (Function *)function, GSIZE_TO_POINTER(digest.hash));
    }
    return GPOINTER_TO_SIZE(g_hash_table_lookup(hashes, function));
}

static gpointer root_hash(GHashTable *hashes, const Root *root)
{
    uint64_t hash = lockstep_hash(function_hash(hashes, root->function), (uint64_t)root->shape.x_align);
    for (int axis = 0; axis < 3; axis++)
        hash = lockstep_hash(hash, (uint64_t)root->shape.size[axis]);
    return GSIZE_TO_POINTER(hash);
}

Hazards *hazards_find(const Lanes *lanes, GHashTable *quiet)
{
    Hazards *hazards = g_new(Hazards, 1);
    *hazards =
        (Hazards){g_ptr_array_new_with_free_func(exchange_free), g_array_new(FALSE, FALSE, sizeof(Use)),
                  g_hash_table_new_full(NULL, NULL, NULL, gap_free)};
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) shortcuts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Watch w = {.hazards = hazards, .lanes = lanes, .known = known, .shortcuts = shortcuts};
    g_autoptr(GHashTable) hashes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    EACH_ITEM (Root, root, lanes->roots) {
        gpointer hash = root->shares ? root_hash(hashes, root) : NULL,
                 routine = root->function->declaration->routine;
        if (!hash || !g_hash_table_add(known, hash))
            continue;
        int count = GPOINTER_TO_INT(g_hash_table_lookup(counts, routine)) + 1;
        g_hash_table_insert(counts, routine, GINT_TO_POINTER(count));
        if (g_hash_table_contains(quiet, hash))
            continue;
        w.saw_hazard = false;
        lockstep_run_within(lanes, *root, (LockstepWatcher){watch, &w}, LOCKSTEP_EFFORT / count);
        if (!w.saw_hazard)
            g_hash_table_add(quiet, hash);
    }
    return hazards;
}

void hazards_free(Hazards *hazards)
{
    g_ptr_array_unref(hazards->exchanges);
    g_array_unref(hazards->divergent_barriers);
    g_hash_table_unref(hazards->gaps);
    g_free(hazards);
}
