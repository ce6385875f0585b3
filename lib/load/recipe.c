#include "lib/load/recipe.h"

Recipe *recipe_of(Closure *closure, const Module *module)
{
    Recipe recipe = {module, g_steal_pointer(&closure->planned), closure->slice};
    recipe.slice.marks = NULL;
    recipe.slice.facts = g_memdup2(closure->slice.facts, closure->index->items->len * sizeof(ItemFacts));
    g_hash_table_ref(recipe.slice.path_names);
    EACH (Item, item, closure->index->items)
        facts_of(&recipe.slice, item)->unsteady = facts_of(&recipe.slice, item)->named_unseen = NULL;
    closure->keeps_index = true;
    return g_memdup2(&recipe, sizeof recipe);
}

void recipe_free(gpointer data)
{
    Recipe *recipe = data;
    planned_pass_free(recipe->planned);
    index_free((Index *)recipe->slice.index);
    g_free(recipe->slice.facts);
    g_hash_table_unref(recipe->slice.path_names);
    g_free(recipe);
}

const char *remake_old_name(const Remake *remake, const char *name)
{
    const char *old = remake ? g_hash_table_lookup(remake->old_names, name) : NULL;
    return old ? old : name;
}

static const char *name_of(const Index *index, const Item *item)
{
    return item->name != NOWHERE ? piece_text(index->stream, item->name)
           : item->defines->len  ? item->defines->pdata[0]
                                 : piece_text(index->stream, item->first);
}

// Its name, and how many namesakes came before.
static gpointer next_key(const char *name, const Item *item, GHashTable *counts)
{
    const uint64_t kind =
        hash_mix(hash_mix(hash_mix(1, g_str_hash(name)), item->scope), GPOINTER_TO_SIZE(item->owner));
    const guint earlier = GPOINTER_TO_UINT(g_hash_table_lookup(counts, GSIZE_TO_POINTER(kind)));
    g_hash_table_insert(counts, GSIZE_TO_POINTER(kind), GUINT_TO_POINTER(earlier + 1));
    return GSIZE_TO_POINTER(hash_mix(kind, earlier));
}

// Edits add no item under a name that is in use, but for the old form that follows a `_sync` one.
static void match_items(Remake *remake)
{
    const Index *index = remake->index;
    g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) old_counts = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    EACH (Item, item, remake->old_index->items)
        g_hash_table_insert(by_key, next_key(name_of(remake->old_index, item), item, old_counts), item);
    const char *forwarder = NULL;
    EACH (Item, item, index->items) {
        const char *name = name_of(index, item);
        const size_t stem =
            item->name == NOWHERE || index_definers(remake->old_index, name) ? 0 : sync_form_stem(name);
        if (stem && !g_hash_table_contains(remake->old_names, name))
            g_hash_table_insert(remake->old_names, (char *)name, g_strndup(name, stem));
        remake->old_items[item->id] =
            forwarder && same(name, forwarder)
                ? remake->old_items[item->id - 1]
                : g_hash_table_lookup(by_key, next_key(remake_old_name(remake, name), item, counts));
        forwarder =
            stem && !piece_is(index->stream, item->first + 2, ">") ? remake_old_name(remake, name) : NULL;
    }
}

Remake *remake_new(const Recipe *recipe, Stream *stream)
{
    Remake *remake = g_new(Remake, 1);
    Index *index = index_new(stream);
    *remake = (Remake){stream,
                       index,
                       recipe->slice.index,
                       {index, zeroed_array(stream->count + 1, 1),
                        zeroed_array(index->items->len + 1, sizeof(ItemFacts)), recipe->slice.path_names,
                        recipe->slice.traits, recipe->slice.makes_instances, recipe->slice.most_instances},
                       zeroed_array(index->items->len + 1, sizeof(Item *)),
                       g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free)};
    match_items(remake);
    EACH (Item, item, index->items) {
        const Item *old = remake->old_items[item->id];
        *facts_of(&remake->slice, item) =
            old ? *facts_of(&recipe->slice, old)
                : (ItemFacts){.parsed = true, .is_lowered = true, .extent = TAKE_BODY};
        slice_omit_rest(&remake->slice, item);
    }
    return remake;
}

void remake_free(Remake *remake)
{
    g_free(remake->old_items);
    g_hash_table_unref(remake->old_names);
    g_free(remake->slice.marks);
    g_free(remake->slice.facts);
    index_free(remake->index);
    stream_free(remake->stream);
    g_free(remake);
}
