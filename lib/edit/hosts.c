// Finds a header that edited files already share, so that their guard and helper can stand there once.
#include "lib/cuda/prefilter.h"
#include "lib/edit/patches.h"

// A file in a cycle of includes may be read before the header has had its turn.
static bool includes_itself(Sources *sources, SourceFile *file)
{
    g_autoptr(GPtrArray) below = sources_below(sources, file);
    EACH (SourceFile, includer, sources_includers(sources, file))
        if (g_ptr_array_find(below, includer, NULL))
            return true;
    return false;
}

// Adds what the file includes in every build, before any of its own code and before byte `end`.
static void add_certain_includes(Sources *sources, Outline *outline, size_t end, GPtrArray *found)
{
    uint32_t code = 0;
    while (outline->tokens[code].in_directive)
        code++;
    EACH (Include, include, outline->includes) {
        const Token *hash = token_at(outline, include->hash);
        if (!include->name || include->next || include->hash > code || hash->offset > end ||
            hash->arm != outline->include_guard)
            continue;
        const GPtrArray *candidates =
            sources_include_candidates(sources, outline->file, include->name, include->quoted, NULL);
        SourceFile *header = candidates->len == 1 ? candidates->pdata[0] : NULL;
        if (header && !g_ptr_array_find(found, header, NULL) && sources_outline(sources, header)) {
            g_ptr_array_add(found, header);
            add_certain_includes(sources, header->outline, SIZE_MAX, found);
        }
    }
}

// The files that could hold the prologue, nearest first.
static GPtrArray *possible_hosts(Rewriter *r, const Needs *needs, GHashTable *enclosed)
{
    SourceFile *file = needs->outline->file;
    GPtrArray *hosts = g_ptr_array_new();
    if (g_hash_table_contains(enclosed, needs->outline))
        return hosts;
    g_ptr_array_add(hosts, file);
    if (!includes_itself(r->sources, file))
        add_certain_includes(r->sources, needs->outline, needs->first_edit, hosts);
    for (guint i = hosts->len; i-- > 1;) {
        SourceFile *host = hosts->pdata[i];
        if (!host->named || host->language != LANGUAGE_C_FAMILY || host->outline->conflict != NOWHERE ||
            g_hash_table_contains(enclosed, host->outline) ||
            style_of(r, host->outline) != style_of(r, needs->outline))
            g_ptr_array_remove_index(hosts, i);
    }
    return hosts;
}

// Higher is better; 0 if the header would save nothing.
static guint merit_of(Rewriter *r, SourceFile *host, const GArray *all, const GPtrArray *choices)
{
    guint served = 0;
    bool is_edited = false;
    for (guint i = 0; i < all->len; i++) {
        const Needs *needs = &g_array_index(all, Needs, i);
        is_edited |= needs->outline->file == host;
        served += !needs->host && g_ptr_array_find(choices->pdata[i], host, NULL);
    }
    if (served + prologue_is_in(host->outline) < 2 || !served)
        return 0;
    // A header that has nothing to do with CUDA would surprise a reader, so it is the last resort.
    return served * 2 + is_edited + (is_edited || looks_like_cuda(r->sources, host) ? all->len * 2 : 0);
}

void hosts_choose(Rewriter *r, GArray *all, GHashTable *enclosed)
{
    g_autoptr(GPtrArray) choices = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    EACH_ITEM (Needs, needs, all) {
        GPtrArray *hosts = needs_prologue(needs) ? possible_hosts(r, needs, enclosed) : g_ptr_array_new();
        g_ptr_array_add(choices, hosts);
        EACH (SourceFile, host, hosts)
            if (!g_ptr_array_find(candidates, host, NULL))
                g_ptr_array_add(candidates, host);
    }
    for (;;) {
        SourceFile *best = NULL;
        guint most = 0;
        EACH (SourceFile, host, candidates) {
            guint merit = merit_of(r, host, all, choices);
            best = merit > most ? host : best;
            most = MAX(most, merit);
        }
        if (!best)
            return;
        for (guint i = 0; i < all->len; i++) {
            Needs *needs = &g_array_index(all, Needs, i);
            if (!needs->host && g_ptr_array_find(choices->pdata[i], best, NULL))
                needs->host = best->outline;
        }
    }
}
