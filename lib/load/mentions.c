#include "lib/load/mentions.h"
#include "lib/cuda/prefilter.h"
#include "lib/cuda/sites.h"
#include "lib/load/passes.h"
#include "lib/pp/search.h"

struct Mentions {
    Sources *sources;
    GHashTable *places;  // a name and where it was sought -> GArray of Place
    GHashTable *visible; // SourceFile * -> GPtrArray of the files that can meet it in one unit
};

Mentions *mentions_new(Sources *sources)
{
    Mentions mentions = {
        sources, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref),
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref)};
    return g_memdup2(&mentions, sizeof mentions);
}

void mentions_free(Mentions *mentions)
{
    g_hash_table_unref(mentions->places);
    g_hash_table_unref(mentions->visible);
    g_free(mentions);
}

static const GPtrArray *files_that_meet(Mentions *mentions, SourceFile *definer)
{
    GPtrArray *visible = g_hash_table_lookup(mentions->visible, definer);
    if (visible)
        return visible;
    Sources *sources = mentions->sources;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) above = sources_above(sources, definer);
    g_hash_table_add(seen, definer);
    EACH (SourceFile, includer, above) {
        g_autoptr(GPtrArray) below =
            looks_like_cuda(sources, includer) ? sources_below(sources, includer) : NULL;
        EACH (SourceFile, file, below)
            g_hash_table_add(seen, file);
    }
    g_hash_table_insert(mentions->visible, definer, visible = g_ptr_array_new());
    EACH (SourceFile, file, sources->tree->files)
        if (g_hash_table_contains(seen, file))
            g_ptr_array_add(visible, file);
    return visible;
}

static bool is_prototype(const Outline *outline, uint32_t name)
{
    return declares_function(outline, name) && token_is(outline, token_partner(outline, name + 1) + 1, ";");
}

static void add_places(Sources *sources, Outline *outline, const char *name, bool prototypes, GArray *places)
{
    for (uint32_t at = 0; at < outline->count; at++) {
        if (!same(outline->tokens[at].text, name) || (prototypes && !is_prototype(outline, at)))
            continue;
        const Macro *macro = macro_around(outline, at);
        Place place = {outline, at};
        if ((macro ? at >= macro->body : !outline->tokens[at].in_directive) &&
            arm_matters(sources, outline, outline->tokens[at].arm))
            g_array_append_val(places, place);
    }
}

static const GArray *find(Mentions *mentions, const char *name, SourceFile *definer)
{
    g_autofree char *key = g_strdup_printf("%p %s", (void *)definer, name);
    GArray *places = g_hash_table_lookup(mentions->places, key);
    if (places)
        return places;
    places = g_array_new(FALSE, FALSE, sizeof(Place));
    Sources *sources = mentions->sources;
    g_autoptr(GPtrArray) files =
        search_word(sources, name, definer ? files_that_meet(mentions, definer) : NULL);
    EACH (SourceFile, file, files)
        if (definer || looks_like_cuda(sources, file))
            add_places(sources, sources_outline(sources, file), name, !definer, places);
    g_hash_table_insert(mentions->places, g_steal_pointer(&key), places);
    return places;
}

const GArray *mentions_near(Mentions *mentions, const char *name, SourceFile *definer)
{
    return find(mentions, name, definer);
}

const GArray *mentions_as_prototype(Mentions *mentions, const char *name)
{
    return find(mentions, name, NULL);
}
