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
        SourceFile *host = edits->file->string->host;
        g_autoptr(GArray) spelled = g_array_new(false, false, sizeof(Edit));
        cuda_string_spell_edits(edits, spelled);
        EACH_ITEM (Edit, edit, spelled) {
            edits_add(all, host, *edit);
            g_free(edit->text);
        }
        g_ptr_array_remove_index(all, i);
    }
    edits_sort(all);
    EACH (FileEdits, edits, all) {
        if (overlap(edits->edits)) {
            g_set_error(
                error, SHFLSYNC_ERROR, 0,
                "%s: a statement that needs an edit holds a string that needs one too; give the string a "
                "statement of its own",
                edits->file->path);
            return false;
        }
    }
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
    EACH (Span, span, verification ? verification->undiverged : NULL)
        *span = span_on_disk(*span);
    return move_edits(result->edits, error);
}
