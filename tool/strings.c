#include "tool/strings.h"

#include "lib/edit/in_strings.h"
#include "lib/strings/strings.h"

static void move_notes(const GPtrArray *notes)
{
    EACH (Note, note, notes)
        note->span = span_on_disk(note->span);
}

static void move_finding(Finding *finding)
{
    finding->span = span_on_disk(finding->span);
    move_notes(finding->notes);
    EACH (Route, route, finding->routes)
        move_notes(route->steps);
    for (guint i = 0; finding->barriers && i < finding->barriers->len; i++)
        g_array_index(finding->barriers, Span, i) = span_on_disk(g_array_index(finding->barriers, Span, i));
    EACH (LaneGroup, group, finding->witness ? finding->witness->groups : NULL)
        EACH_ITEM (SourceStep, step, group->trace)
            step->span = span_on_disk(step->span);
}

static gint edit_order(gconstpointer a, gconstpointer b)
{
    const Edit *x = a, *y = b;
    return x->offset != y->offset ? (x->offset < y->offset ? -1 : 1) : (x->length > 0) - (y->length > 0);
}

static gint file_order(gconstpointer a, gconstpointer b)
{
    return strcmp((*(FileEdits *const *)a)->file->path, (*(FileEdits *const *)b)->file->path);
}

static FileEdits *edits_of(GPtrArray *all, SourceFile *file)
{
    if (edits_of_file(all, file))
        return edits_of_file(all, file);
    FileEdits edits = {file, false, g_array_new(FALSE, FALSE, sizeof(Edit))};
    g_ptr_array_add(all, g_memdup2(&edits, sizeof edits));
    return all->pdata[all->len - 1];
}

static bool overlap(const GArray *edits)
{
    size_t end = 0;
    EACH_ITEM (Edit, edit, edits) {
        if (edit->offset < end)
            return true;
        end = edit->offset + edit->length;
    }
    return false;
}

static bool move_edits(GPtrArray *all, GError **error)
{
    for (guint i = all->len; i-- > 0;) {
        const FileEdits *edits = all->pdata[i];
        if (!edits->file->string)
            continue;
        FileEdits *of_host = edits_of(all, edits->file->string->host);
        cuda_string_spell_edits(edits, of_host->edits);
        g_array_sort(of_host->edits, edit_order);
        g_ptr_array_remove_index(all, i);
        if (overlap(of_host->edits)) {
            g_set_error(
                error, SHFLSYNC_ERROR, 0,
                "%s: a statement that needs an edit holds a string that needs one too; give the string a "
                "statement of its own",
                of_host->file->path);
            return false;
        }
    }
    g_ptr_array_sort(all, file_order);
    return true;
}

bool strings_return_to_hosts(Result *result, Verification *verification, GError **error)
{
    bool has_moved = false;
    EACH (Finding, finding, result->findings) {
        has_moved |= finding->span.file->string != NULL;
        move_finding(finding);
    }
    if (has_moved)
        g_ptr_array_sort(result->findings, finding_order);
    EACH (Span, span, verification ? verification->unexecuted : NULL)
        *span = span_on_disk(*span);
    EACH (Span, span, verification ? verification->uncompared : NULL)
        *span = span_on_disk(*span);
    return move_edits(result->edits, error);
}
