// Applies a file's edits to its text, and follows a position through them.
#include "lib/edit/edits.h"

#include <string.h>

GString *edits_apply(const FileEdits *edits)
{
    const SourceFile *file = edits->file;
    const char *text = file->text ? file->text : "";
    GString *edited = g_string_sized_new(file->size);
    size_t copied = 0;
    EACH_ITEM (Edit, edit, edits->edits) {
        g_assert(edit->offset >= copied && edit->offset + edit->length <= file->size);
        g_string_append_len(edited, text + copied, edit->offset - copied);
        g_string_append(edited, edit->text);
        copied = edit->offset + edit->length;
    }
    return g_string_append_len(edited, text + copied, file->size - copied);
}

size_t edits_map_offset(const FileEdits *edits, size_t offset)
{
    size_t added = 0, removed = 0;
    EACH_ITEM (Edit, edit, edits->edits) {
        if (edit->offset + edit->length > offset)
            return MIN(offset, edit->offset) + added - removed;
        added += strlen(edit->text);
        removed += edit->length;
    }
    return offset + added - removed;
}

void file_edits_free(FileEdits *edits)
{
    if (!edits)
        return;
    // Leaves nothing for a clear function of the array to free twice.
    EACH_ITEM (Edit, edit, edits->edits)
        g_clear_pointer(&edit->text, g_free);
    g_array_unref(edits->edits);
    g_free(edits);
}
