// Maps lines between a file and its edited text, and finds the runs of lines that count as one.
#include "lib/verify/staged_file.h"

#include "lib/source/lexer.h"

static unsigned staged_line(StagedFile *file, size_t offset)
{
    return source_position(&file->staged, offset).line;
}

static LineOrigin *origin_at(const StagedFile *file, unsigned line)
{
    return &g_array_index(file->origins, LineOrigin, line);
}

// `length` bytes at `staged` come from `original`: unchanged, or as the text of an edit there.
static void map_piece(StagedFile *file, size_t staged, size_t length, size_t original, bool edited)
{
    if (length == 0 && !edited)
        return;
    unsigned first = staged_line(file, staged), last = staged_line(file, staged + MAX(length, 1) - 1);
    unsigned original_first = source_position(file->file, original).line;
    for (unsigned line = first; line <= last; line++) {
        LineOrigin *origin = origin_at(file, line);
        if (!origin->original)
            origin->original = original_first + (edited ? 0 : line - first);
        origin->edited |= edited;
    }
}

static void map_lines(StagedFile *file)
{
    g_array_set_size(file->origins, staged_line(file, file->staged.size) + 1);
    size_t original = 0, staged = 0;
    for (guint i = 0; file->edits && i < file->edits->edits->len; i++) {
        const Edit *edit = &g_array_index(file->edits->edits, Edit, i);
        map_piece(file, staged, edit->offset - original, original, false);
        staged += edit->offset - original;
        map_piece(file, staged, strlen(edit->text), edit->offset, true);
        staged += strlen(edit->text);
        original = edit->offset + edit->length;
    }
    map_piece(file, staged, file->file->size - original + 1, original, false);
}

StagedFile *staged_file_new(SourceFile *file, const FileEdits *edits)
{
    StagedFile *staged = g_new0(StagedFile, 1);
    GString *text = edits ? edits_apply(edits) : g_string_new_len(file->text, file->size);
    staged->file = file;
    staged->edits = edits;
    staged->staged.size = text->len;
    staged->staged.text = g_string_free(text, false);
    staged->origins = g_array_new(false, true, sizeof(LineOrigin));
    map_lines(staged);
    return staged;
}

void staged_file_free(StagedFile *file)
{
    if (file->tokens) {
        g_array_unref(file->tokens);
        g_array_unref(file->statements);
        g_array_unref(file->directives);
        g_string_chunk_free(file->strings);
    }
    g_array_unref(file->origins);
    g_array_unref(file->staged.line_starts);
    g_free(file->staged.text);
    g_free(file);
}

LineOrigin staged_file_origin(const StagedFile *file, unsigned line)
{
    return line < file->origins->len ? *origin_at(file, line) : (LineOrigin){0};
}

char *staged_file_line(StagedFile *file, unsigned line)
{
    if (line < 1 || line > file->staged.line_starts->len)
        return NULL;
    Position at = source_position(&file->staged, g_array_index(file->staged.line_starts, size_t, line - 1));
    return g_strndup(file->staged.text + at.line_start, at.line_end - at.line_start);
}

// An inline guard leaves the site in its old arm, and puts the migrated copy in front: "#if ... #else".
static bool opens_old_arm(const Edit *edit)
{
    const char *last_else = g_strrstr(edit->text, "#else");
    return last_else && !strstr(last_else, "#endif");
}

Lines staged_file_site(StagedFile *file, size_t offset)
{
    const Edit *guard = NULL;
    size_t guard_start = 0, staged = offset;
    for (guint i = 0; file->edits && i < file->edits->edits->len; i++) {
        const Edit *edit = &g_array_index(file->edits->edits, Edit, i);
        if (edit->offset > offset)
            break;
        size_t start = staged - (offset - edit->offset);
        bool replaces_site = offset < edit->offset + edit->length;
        if (replaces_site && (!guard || strstr(edit->text, "#else")))
            return (Lines){staged_line(file, start), staged_line(file, start + strlen(edit->text))};
        if (opens_old_arm(edit) || strstr(edit->text, "#endif")) {
            guard = opens_old_arm(edit) ? edit : NULL;
            guard_start = start;
        }
        staged += strlen(edit->text) - edit->length;
    }
    if (guard)
        return (Lines){staged_line(file, guard_start + strcspn(guard->text, "#")),
                       staged_line(file, guard_start + (g_strrstr(guard->text, "#else") - guard->text))};
    return (Lines){staged_line(file, staged), staged_line(file, staged)};
}

static void add_lines(StagedFile *file, GArray *ranges, const Token *first, const Token *last)
{
    Lines lines = {staged_line(file, first->offset), staged_line(file, last->offset + last->length - 1)};
    g_array_append_val(ranges, lines);
}

static bool looks_like_macro(const Token *token)
{
    return token->kind == TOKEN_NAME && !strpbrk(token->text, "abcdefghijklmnopqrstuvwxyz");
}

// The closing parenthesis of the asm statement or macro call that starts at `token`, or NULL.
static const Token *statement_end(const Token *token, const Token *end)
{
    bool is_asm = among(token->text, "asm __asm __asm__");
    if (!is_asm && !looks_like_macro(token))
        return NULL;
    const Token *open = token + 1;
    while (is_asm && open < end && open->kind == TOKEN_NAME)
        open++;
    if (open == end || !same(open->text, "("))
        return NULL;
    int depth = 0;
    for (const Token *at = open; at < end; at++) {
        depth += same(at->text, "(") - same(at->text, ")");
        if (depth == 0)
            return at;
    }
    return end - 1;
}

void staged_file_outline(StagedFile *file)
{
    if (file->tokens)
        return;
    file->strings = g_string_chunk_new(4096);
    file->tokens = lex(file->staged.text, file->staged.size, file->strings, NULL);
    file->statements = g_array_new(false, false, sizeof(Lines));
    file->directives = g_array_new(false, false, sizeof(Lines));
    if (file->tokens->len == 0)
        return;
    const Token *token = &g_array_index(file->tokens, Token, 0), *end = token + file->tokens->len;
    for (; token < end; token++) {
        const Token *last = token->in_directive ? token : statement_end(token, end);
        while (token->in_directive && last + 1 < end && last[1].in_directive && !last[1].starts_line)
            last++;
        if (last) {
            add_lines(file, token->in_directive ? file->directives : file->statements, token, last);
            token = last;
        }
    }
}

Lines lines_around(const GArray *ranges, unsigned line)
{
    guint low = 0, high = ranges->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(ranges, Lines, middle).last < line)
            low = middle + 1;
        else
            high = middle;
    }
    bool inside = low < ranges->len && g_array_index(ranges, Lines, low).first <= line;
    return inside ? g_array_index(ranges, Lines, low) : (Lines){line, line};
}
