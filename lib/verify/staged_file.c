// Maps lines between a file and its edited text, and finds the runs of lines that count as one.
#include "lib/verify/staged_file.h"

#include "lib/pp/lexer.h"

static unsigned staged_line(StagedFile *file, size_t offset)
{
    return source_position(&file->staged, offset).line;
}

static LineOrigin *origin_at(const StagedFile *file, unsigned line)
{
    return &g_array_index(file->origins, LineOrigin, line);
}

static Lines original_lines(const StagedFile *file, size_t offset, size_t length)
{
    return (Lines){source_position(file->file, offset).line,
                   source_position(file->file, offset + MAX(length, 1) - 1).line};
}

static Lines staged_lines(StagedFile *file, size_t offset, size_t length)
{
    return (Lines){staged_line(file, offset), staged_line(file, offset + MAX(length, 1) - 1)};
}

// An inline guard replaces whole lines with "#if", their migrated form, "#else", themselves and "#endif".
static bool is_guard(const Edit *edit)
{
    return edit->length > 0 && g_str_has_prefix(edit->text, "#if") && strlen(edit->text) > 2 * edit->length;
}

// The staged lines stand for the original ones in order, after `lead` lines that stand for none.
static void map_piece(StagedFile *file, Lines staged, Lines original, unsigned lead, bool edited)
{
    for (unsigned line = staged.first; line <= staged.last; line++) {
        LineOrigin *origin = origin_at(file, line);
        if (!origin->original)
            origin->original = MIN(original.first + MAX(line - staged.first, lead) - lead, original.last);
        origin->edited |= edited;
    }
}

static void map_unchanged(StagedFile *file, size_t staged, size_t original, size_t length)
{
    if (length > 0)
        map_piece(file, staged_lines(file, staged, length), original_lines(file, original, length), 0, false);
}

static void map_lines(StagedFile *file)
{
    g_array_set_size(file->origins, staged_line(file, file->staged.size) + 1);
    size_t original = 0, staged = 0;
    for (guint i = 0; file->edits && i < file->edits->edits->len; i++) {
        const Edit *edit = &g_array_index(file->edits->edits, Edit, i);
        map_unchanged(file, staged, original, edit->offset - original);
        staged += edit->offset - original;
        map_piece(file, staged_lines(file, staged, strlen(edit->text)),
                  original_lines(file, edit->offset, edit->length), is_guard(edit) ? 1U : 0U, true);
        staged += strlen(edit->text);
        original = edit->offset + edit->length;
    }
    map_unchanged(file, staged, original, file->file->size - original + 1);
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

// In a guard's first arm the site keeps its line, but for the lines that were added to that arm.
static Lines site_in_edit(StagedFile *file, const Edit *edit, size_t start, size_t offset)
{
    Lines staged = staged_lines(file, start, strlen(edit->text));
    if (!is_guard(edit))
        return staged;
    Lines original = original_lines(file, edit->offset, edit->length);
    int added = (int)(staged.last - staged.first + 1) - 2 * (int)(original.last - original.first + 1) - 3;
    unsigned line = staged.first + 1 + source_position(file->file, offset).line - original.first;
    return (Lines){MIN(line, staged.last), MIN(line + MAX(added, 0), staged.last)};
}

Lines staged_file_site(StagedFile *file, size_t offset)
{
    size_t staged = file->edits ? edits_map_offset(file->edits, offset) : offset;
    for (guint i = 0; file->edits && i < file->edits->edits->len; i++) {
        const Edit *edit = &g_array_index(file->edits->edits, Edit, i);
        if (edit->offset <= offset && offset < edit->offset + edit->length)
            return site_in_edit(file, edit, staged, offset);
    }
    return staged_lines(file, staged, 1);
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
