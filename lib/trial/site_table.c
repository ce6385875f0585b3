// Compilations name a file in different ways, so a site is known by what `own_files` gives for the name.
#include "lib/trial/series.h"

static gpointer line_key(const SiteTable *table, SourceStep place)
{
    GHashTable *files = table->request->own_files;
    return GSIZE_TO_POINTER(
        mixed(mixed(0, GPOINTER_TO_SIZE(files ? g_hash_table_lookup(files, place.file) : NULL)), place.line));
}

SiteTable *site_table_new(const Code *code, const TrialRequest *request)
{
    SiteTable *table = g_new(SiteTable, 1);
    *table = (SiteTable){request, g_ptr_array_new_with_free_func(g_free), g_hash_table_new(NULL, NULL)};
    EACH (CodeFunction, function, code->functions)
        EACH_ITEM (Instruction, at, function->instructions) {
            const SourceStep place =
                is_warp_operation(at) ? own_place(code, request, (Spot){at, NULL}) : (SourceStep){0};
            if (!place.line || g_hash_table_contains(table->by_line, line_key(table, place)))
                continue;
            KnownSite *known = g_new0(KnownSite, 1);
            known->site.place = place;
            g_ptr_array_add(table->all, known);
            g_hash_table_insert(table->by_line, line_key(table, place), known);
        }
    return table;
}

void site_table_free(SiteTable *table)
{
    g_ptr_array_unref(table->all);
    g_hash_table_unref(table->by_line);
    g_free(table);
}

KnownSite *site_table_find(const SiteTable *table, const Code *code, Spot spot)
{
    return g_hash_table_lookup(table->by_line, line_key(table, own_place(code, table->request, spot)));
}
