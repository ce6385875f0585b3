// From byte offsets to lines and columns.
#include "lib/files/tree.h"

#include <string.h>

size_t bom_length(const char *text, size_t size)
{
    return size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

static GArray *find_line_starts(const SourceFile *file)
{
    GArray *starts = g_array_new(false, false, sizeof(size_t));
    size_t at = bom_length(file->text, file->size);
    g_array_append_val(starts, at);
    while (at < file->size) {
        char c = file->text[at++];
        if (c == '\n' || (c == '\r' && file->text[at] != '\n'))
            g_array_append_val(starts, at);
    }
    return starts;
}

Position source_position(SourceFile *file, size_t offset)
{
    if (!file->line_starts)
        file->line_starts = find_line_starts(file);
    const size_t *starts = &g_array_index(file->line_starts, size_t, 0);
    guint count = file->line_starts->len;
    offset = CLAMP(offset, starts[0], file->size);

    guint line = 0, after = count;
    while (after - line > 1) {
        guint middle = line + (after - line) / 2;
        if (starts[middle] <= offset)
            line = middle;
        else
            after = middle;
    }
    size_t start = starts[line], end = after < count ? starts[after] : file->size;
    while (end > start && (file->text[end - 1] == '\n' || file->text[end - 1] == '\r'))
        end--;
    return (Position){.line = line + 1, .column = offset - start + 1, .line_start = start, .line_end = end};
}
