// Turns the engine's absolute paths and byte offsets into what SARIF, annotations and diffs name.
#include "lib/report/places.h"

#include "lib/files/git.h"
#include "lib/files/paths.h"

char *places_base(const Tree *tree)
{
    char *top = tree->root ? git_top_folder(tree->root) : NULL;
    return top ? top : path_resolve(".");
}

const char *places_path(const char *base, const SourceFile *file)
{
    const char *below = path_below(base, file->real_path);
    return below ? below : file->path;
}

char *places_typed_path(const char *base, const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    const char *below = path_below(base, absolute);
    return g_strdup(below ? below : path);
}

static unsigned letter_column(const SourceFile *file, Position position, size_t offset)
{
    if (offset <= position.line_start)
        return 1;
    g_autofree char *before =
        g_utf8_make_valid(file->text + position.line_start, offset - position.line_start);
    return g_utf8_strlen(before, -1) + 1;
}

Region places_region(Span span)
{
    const size_t end = span.offset + span.length;
    const Position first = source_position(span.file, span.offset), last = source_position(span.file, end);
    return (Region){first.line, letter_column(span.file, first, span.offset), last.line,
                    letter_column(span.file, last, end)};
}
