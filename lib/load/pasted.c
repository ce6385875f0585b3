// With `#ifndef MODE` and `#define MODE 0`, `CONCAT(step, MODE)` is `step0`. If the unit also has a `step1`,
// some build sets MODE to 1.
#include "lib/load/choices.h"

static void add_settings(const Macro *macro, const char *pasted, GHashTable *names, GHashTable *settings)
{
    const char *value = token_at(macro->outline, macro->body)->text;
    for (const char *part = strstr(pasted, value); part; part = strstr(part + 1, value)) {
        const size_t prefix = (size_t)(part - pasted), suffix = strlen(part) - strlen(value);
        GHashTableIter iterator;
        g_hash_table_iter_init(&iterator, names);
        for (gpointer name; prefix + suffix && g_hash_table_iter_next(&iterator, &name, NULL);) {
            const int length = (int)strlen(name) - (int)(prefix + suffix);
            if (length > 0 && !same(name, pasted) && !strncmp(name, pasted, prefix) &&
                g_str_has_suffix(name, part + strlen(value)))
                g_hash_table_add(
                    settings, g_strdup_printf("%s %.*s", macro_name(macro), length, (char *)name + prefix));
        }
    }
}

// The name was pasted in the expansion `outermost`, before the piece `at` was put out.
static void read_paste(const Closure *c, const char *pasted, uint32_t outermost, uint32_t at,
                       GHashTable *defaults, GHashTable *settings)
{
    for (guint i = outermost + 1; i < c->stream->expansions->len && expansion_at(c->stream, i)->before <= at;
         i++) {
        const Macro *macro = expansion_at(c->stream, i)->macro;
        if (!g_hash_table_contains(defaults, macro) || macro->end != macro->body + 1)
            continue;
        add_settings(macro, pasted, c->macros, settings);
        add_settings(macro, pasted, c->index->definers, settings);
    }
}

GList *find_pasted_settings(const Closure *c, GHashTable *defaults)
{
    const Stream *stream = c->stream;
    g_autoptr(GHashTable) settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t at = 0; at < stream->count; at++) {
        const Piece *piece = piece_at(stream, at);
        const Item *item = piece->flags & PIECE_PASTED ? index_item_at(c->index, at) : NULL;
        if (item && (item->is_device || item->is_kernel))
            read_paste(c, piece->text, piece->outermost, at, defaults, settings);
    }
    for (guint i = 1; i < stream->expansions->len; i++) {
        const Expansion *use = expansion_at(stream, i);
        const Item *item = use->name.flags & PIECE_PASTED ? closure_item_using(c, use) : NULL;
        if (item && (item->is_device || item->is_kernel))
            read_paste(c, use->name.text, use->name.outermost, use->before, defaults, settings);
    }
    GList *sorted = g_list_sort(g_hash_table_get_keys(settings), (GCompareFunc)strcmp);
    g_hash_table_steal_all(settings);
    return sorted;
}
