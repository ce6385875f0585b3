// Finds the edits that may have caused a breakage.
#include "lib/edit/reparse.h"

typedef struct {
    GHashTable *functions; // Function *
    GHashTable *places;    // see place_key: of the sites that they reach
} Reach;

static gpointer place_key(Span span)
{
    return GSIZE_TO_POINTER(hash_mix(GPOINTER_TO_SIZE(span.file), span.offset));
}

static bool reach_sites(Node *node, void *context)
{
    Reach *reach = context;
    if (node->call && node->call->site)
        g_hash_table_add(reach->places, place_key(node->call->site->span));
    EACH (Function, callee, node->call ? node->call->targets : NULL)
        if (callee->reaches_site && g_hash_table_add(reach->functions, callee))
            function_walk(callee, reach_sites, reach);
    return true;
}

static bool is_in_stream(const Stream *stream, const SourceFile *file)
{
    EACH_ITEM (FileVisit, visit, stream->files)
        if (visit->outline->file == file)
            return true;
    return false;
}

// First the sites that the harmed declaration reaches; if none of those has an edit, all of its unit.
static void blame(const Breakage *breakage, const GPtrArray *findings, GHashTable *blamed,
                  GPtrArray *withheld)
{
    g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    for (const Function *function = breakage->module->functions; function; function = function->next)
        if (function->declaration->at >= breakage->first && function->declaration->at <= breakage->last)
            function_walk(function, reach_sites, &(Reach){functions, places});
    bool reaches_edit = false;
    EACH (Finding, finding, findings)
        reaches_edit |= finding->fixed && g_hash_table_contains(places, place_key(finding->span));
    EACH (Finding, finding, findings) {
        const bool is_suspect = reaches_edit ? g_hash_table_contains(places, place_key(finding->span))
                                             : is_in_stream(breakage->module->stream, finding->span.file);
        if (finding->fixed && is_suspect && g_hash_table_add(blamed, place_key(finding->span)))
            note_add(withheld, finding->span,
                     g_strdup_printf("the edit would break the code: %s", breakage->reason));
    }
}

bool blame_edits(const GArray *breakages, const GPtrArray *findings, GPtrArray *withheld)
{
    g_autoptr(GHashTable) blamed = g_hash_table_new(NULL, NULL);
    const guint known = withheld->len;
    EACH (Note, note, withheld)
        g_hash_table_add(blamed, place_key(note->span));
    EACH_ITEM (Breakage, breakage, (GArray *)breakages)
        blame(breakage, findings, blamed, withheld);
    return withheld->len > known;
}
