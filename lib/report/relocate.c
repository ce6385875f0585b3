#include "lib/report/relocate.h"

typedef struct {
    Span *span;
    Span original;
} Move;

struct Relocation {
    GHashTable *edits;  // SourceFile * -> FileEdits *
    GHashTable *copies; // SourceFile * -> the same, edited
    GArray *moves;
    Verification *verification;
};

static void move_span(Relocation *relocation, Span *span)
{
    SourceFile *edited = g_hash_table_lookup(relocation->copies, span->file);
    const FileEdits *edits = g_hash_table_lookup(relocation->edits, span->file);
    if (!edited)
        return;
    const Move move = {span, *span};
    g_array_append_val(relocation->moves, move);
    const size_t start = edits_map_offset(edits, span->offset);
    // The last byte is followed, since text inserted right after the span is no part of it.
    const size_t end = span->length ? edits_map_offset(edits, span->offset + span->length - 1) + 1 : start;
    *span = (Span){edited, start, MIN(end, edited->size) - start};
}

static void swap_error_lines(Verification *verification)
{
    EACH (UnitReport, unit, verification ? verification->units : NULL)
        EACH (CompileError, error, unit->errors) {
            const unsigned line = error->line;
            error->line = error->edited_line;
            error->edited_line = line;
        }
}

Relocation *relocate_findings(Result *result, Verification *verification)
{
    Relocation *relocation = g_new(Relocation, 1);
    *relocation = (Relocation){g_hash_table_new(NULL, NULL),
                               g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)edited_file_free),
                               g_array_new(false, false, sizeof(Move)), verification};
    swap_error_lines(verification);
    EACH (FileEdits, edits, result->edits) {
        g_hash_table_insert(relocation->edits, edits->file, edits);
        g_hash_table_insert(relocation->copies, edits->file, edited_file_new(edits));
    }
    EACH (Finding, finding, result->findings) {
        move_span(relocation, &finding->span);
        EACH (Note, note, finding->notes)
            move_span(relocation, &note->span);
        EACH (LaneGroup, group, finding->witness ? finding->witness->groups : NULL)
            EACH_ITEM (SourceStep, step, group->trace)
                move_span(relocation, &step->span);
    }
    return relocation;
}

void relocation_undo(Relocation *relocation)
{
    EACH_ITEM (Move, move, relocation->moves)
        *move->span = move->original;
    swap_error_lines(relocation->verification);
    g_array_unref(relocation->moves);
    g_hash_table_unref(relocation->edits);
    g_hash_table_unref(relocation->copies);
    g_free(relocation);
}
