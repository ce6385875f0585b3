// Applies a file's edits to its text, and follows a position through them.
#include "lib/edit/edits.h"

#include <string.h>

GPtrArray *edits_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)file_edits_free);
}

void edits_add(GPtrArray *all, SourceFile *file, Edit edit)
{
    FileEdits *edits = edits_of_file(all, file);
    if (!edits) {
        edits = g_memdup2(&(FileEdits){file, file->missing, g_array_new(false, false, sizeof(Edit))},
                          sizeof *edits);
        g_ptr_array_add(all, edits);
    }
    edit.text = g_strdup(edit.text);
    g_array_append_val(edits->edits, edit);
}

gint edit_order(gconstpointer a, gconstpointer b)
{
    const Edit *x = a, *y = b;
    return x->offset != y->offset ? (x->offset < y->offset ? -1 : 1) : (x->length > 0) - (y->length > 0);
}

static gint file_order(gconstpointer a, gconstpointer b)
{
    return source_order((*(FileEdits *const *)a)->file, (*(FileEdits *const *)b)->file);
}

void edits_sort(GPtrArray *all)
{
    EACH (FileEdits, edits, all)
        g_array_sort(edits->edits, edit_order);
    g_ptr_array_sort(all, file_order);
}

GPtrArray *edits_merge(const GPtrArray *first, const GPtrArray *second)
{
    GPtrArray *all = edits_new();
    for (int i = 0; i < 2; i++)
        EACH (FileEdits, edits, i ? second : first)
            EACH_ITEM (Edit, edit, edits->edits)
                edits_add(all, edits->file, *edit);
    edits_sort(all);
    return all;
}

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

SourceFile *edited_file_new(const FileEdits *edits)
{
    GString *text = edits_apply(edits);
    SourceFile *file = g_memdup2(edits->file, sizeof *file);
    file->size = text->len;
    file->text = g_string_free(text, false);
    file->outline = NULL;
    file->line_starts = NULL;
    return file;
}

void edited_file_free(SourceFile *file)
{
    g_free(file->text);
    g_clear_pointer(&file->line_starts, g_array_unref);
    g_free(file);
}

FileEdits *edits_of_file(const GPtrArray *all, const SourceFile *file)
{
    EACH (FileEdits, edits, all)
        if (edits->file == file)
            return edits;
    return NULL;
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

// A walk through a file's edits.
typedef struct {
    const GArray *edits;
    guint next;
    ptrdiff_t growth; // of the text, by those before the next
} Cursor;

static size_t next_offset(const Cursor *cursor)
{
    return cursor->next < cursor->edits->len ? g_array_index(cursor->edits, Edit, cursor->next).offset
                                             : SIZE_MAX;
}

// Passes the next edit, and returns where it ends.
static size_t advance(Cursor *cursor)
{
    const Edit *edit = &g_array_index(cursor->edits, Edit, cursor->next++);
    cursor->growth += (ptrdiff_t)strlen(edit->text) - (ptrdiff_t)edit->length;
    return edit->offset + edit->length;
}

FileEdits *edits_between(const FileEdits *first, const FileEdits *second, SourceFile *made)
{
    g_autoptr(GString) wanted = edits_apply(second);
    FileEdits between = {made, false, g_array_new(FALSE, FALSE, sizeof(Edit))};
    Cursor from = {.edits = first->edits}, to = {.edits = second->edits};
    for (size_t end; (end = MIN(next_offset(&from), next_offset(&to))) != SIZE_MAX;) {
        const size_t old_start = end + from.growth, new_start = end + to.growth;
        while (MIN(next_offset(&from), next_offset(&to)) <= end) {
            const size_t reached = advance(next_offset(&from) <= end ? &from : &to);
            end = MAX(end, reached);
        }
        const Edit edit = {old_start, end + from.growth - old_start,
                           g_strndup(wanted->str + new_start, end + to.growth - new_start)};
        g_array_append_val(between.edits, edit);
    }
    return g_memdup2(&between, sizeof between);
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
