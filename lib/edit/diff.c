// The edits say which runs of lines can differ, so only those are compared. That gives a script with one
// marked entry for each line, old or new, from which the hunks are cut. As in git, only LF ends a line.
#include "lib/edit/diff.h"

#include <string.h>

enum {
    CONTEXT_LINES = 3,
    // Past this many pairs of lines, a run is shown as replaced whole, which is longer but as correct.
    MAX_COMPARED_PAIRS = 1 << 22,
};

typedef struct {
    char mark; // ' ', '-' or '+'
    const char *text;
    size_t length; // with its LF, if it has one
} Line;

static size_t line_start(const char *text, size_t offset)
{
    const char *newline = memrchr(text, '\n', offset);
    return newline ? (size_t)(newline - text) + 1 : 0;
}

static size_t line_end(const char *text, size_t offset, size_t size)
{
    const char *newline = memchr(text + offset, '\n', size - offset);
    return newline ? (size_t)(newline - text) + 1 : size;
}

static GArray *add_lines(GArray *lines, char mark, const char *text, size_t from, size_t to)
{
    while (from < to) {
        Line line = {mark, text + from, line_end(text, from, to) - from};
        g_array_append_val(lines, line);
        from += line.length;
    }
    return lines;
}

static GArray *new_lines(void)
{
    return g_array_new(false, false, sizeof(Line));
}

static bool same_line(const GArray *old, guint i, const GArray *new, guint j)
{
    const Line *a = &g_array_index(old, Line, i), *b = &g_array_index(new, Line, j);
    return a->length == b->length && memcmp(a->text, b->text, a->length) == 0;
}

static void add_range(GArray *script, const GArray *lines, guint from, guint to)
{
    if (from < to)
        g_array_append_vals(script, &g_array_index(lines, Line, from), to - from);
}

// Keeps a longest common subsequence as context, and puts removed lines before added ones.
static void add_comparison(GArray *script, const GArray *old, const GArray *new)
{
    guint old_done = 0, new_done = 0;
    const size_t width = (size_t)new->len + 1, cells = width *(old->len + 1);
    if (cells <= MAX_COMPARED_PAIRS) {
        g_autofree guint *common = g_new0(guint, cells);
        for (guint i = old->len; i-- > 0;)
            for (guint j = new->len; j-- > 0;) {
                guint *cell = &common[i * width + j];
                *cell = same_line(old, i, new, j) ? cell[width + 1] + 1 : MAX(cell[width], cell[1]);
            }
        for (guint i = 0, j = 0; i < old->len && j < new->len;) {
            if (same_line(old, i, new, j)) {
                add_range(script, old, old_done, i);
                add_range(script, new, new_done, j);
                add_range(script, old, i, i + 1);
                g_array_index(script, Line, script->len - 1).mark = ' ';
                old_done = ++i;
                new_done = ++j;
            } else if (common[(i + 1) * width + j] >= common[i * width + j + 1]) {
                i++;
            } else {
                j++;
            }
        }
    }
    add_range(script, old, old_done, old->len);
    add_range(script, new, new_done, new->len);
}

// The lines point into the file's text and `edited`.
static GArray *build_script(const FileEdits *edits, const GString *edited)
{
    const char *text = edits->file->text ? edits->file->text : "";
    const size_t size = edits->file->size;
    GArray *script = new_lines();
    size_t done = 0, added = 0, removed = 0;
    for (guint next = 0; next < edits->edits->len;) {
        const size_t start = line_start(text, g_array_index(edits->edits, Edit, next).offset);
        const size_t new_start = start + added - removed;
        size_t end = start;
        for (; next < edits->edits->len; next++) {
            const Edit *edit = &g_array_index(edits->edits, Edit, next);
            if (edit->offset > end && line_start(text, edit->offset) > end)
                break;
            end = line_end(text, edit->offset + edit->length, size);
            added += strlen(edit->text);
            removed += edit->length;
        }
        g_autoptr(GArray) old = add_lines(new_lines(), '-', text, start, end);
        g_autoptr(GArray) new = add_lines(new_lines(), '+', edited->str, new_start, end + added - removed);
        add_lines(script, ' ', text, done, start);
        add_comparison(script, old, new);
        done = end;
    }
    return add_lines(script, ' ', text, done, size);
}

static bool needs_escape(unsigned char byte)
{
    return byte < ' ' || byte >= 0x7f || byte == '"' || byte == '\\';
}

// Spells a name as git does. Returns whether it has bare spaces, after which patch needs a tab.
static bool append_name(GString *out, const char *side, const char *path)
{
    bool quoted = g_str_has_suffix(path, " ");
    for (const char *at = path; *at; at++)
        quoted |= needs_escape(*at);
    g_autofree char *escaped = g_strescape(path, NULL);
    g_string_append_printf(out, quoted ? "\"%s/%s\"" : "%s/%s", side, escaped);
    return !quoted && strchr(path, ' ');
}

static void append_header(GString *out, const char *path, bool creates, DiffFlags flags)
{
    if (flags & DIFF_GIT_HEADER) {
        append_name(g_string_append(out, "diff --git "), "a", path);
        append_name(g_string_append_c(out, ' '), "b", path);
        g_string_append(out, creates ? "\nnew file mode 100644\n" : "\n");
    }
    g_string_append(out, "--- ");
    if (creates)
        g_string_append(out, "/dev/null");
    else if (append_name(out, "a", path))
        g_string_append_c(out, '\t');
    if (append_name(g_string_append(out, "\n+++ "), "b", path))
        g_string_append_c(out, '\t');
    g_string_append_c(out, '\n');
}

void empty_idents(GString *text, size_t start)
{
    for (char *at = text->str + start; (at = strstr(at, "$Id:"));) {
        at += strlen("$Id");
        const size_t length = strcspn(at, "$\n");
        if (at[length] == '$')
            g_string_erase(text, at - text->str, (gssize)length);
    }
}

static void append_line(GString *out, const Line *line, DiffFlags flags)
{
    const bool ended = line->text[line->length - 1] == '\n';
    size_t length = line->length - ended;
    if ((flags & DIFF_DROP_CR) && ended && length && line->text[length - 1] == '\r')
        length--;
    g_string_append_len(g_string_append_c(out, line->mark), line->text, length);
    if (flags & DIFF_EMPTY_IDENT)
        empty_idents(out, out->len - length);
    g_string_append(out, ended ? "\n" : "\n\\ No newline at end of file\n");
}

static DiffCounts count_changes(const GArray *script, guint from, guint to)
{
    DiffCounts counts = {0};
    for (guint i = from; i < to; i++) {
        counts.added += g_array_index(script, Line, i).mark == '+';
        counts.removed += g_array_index(script, Line, i).mark == '-';
    }
    return counts;
}

// One past the last line of the hunk that opens with the change at `first`.
static guint hunk_end(const GArray *script, guint first)
{
    guint last = first;
    for (guint i = first; i < script->len && i <= last + 2 * CONTEXT_LINES + 1; i++)
        if (g_array_index(script, Line, i).mark != ' ')
            last = i;
    return MIN(last + 1 + CONTEXT_LINES, script->len);
}

DiffCounts diff_append(GString *out, const FileEdits *edits, const char *path, DiffFlags flags)
{
    g_autoptr(GString) edited = edits_apply(edits);
    g_autoptr(GArray) script = build_script(edits, edited);
    DiffCounts total = {0};
    for (guint at = 0; at < script->len;) {
        if (g_array_index(script, Line, at).mark == ' ') {
            at++;
            continue;
        }
        if (!total.added && !total.removed)
            append_header(out, path, edits->creates, flags);
        const guint start = at - MIN(at, CONTEXT_LINES), end = hunk_end(script, at);
        const DiffCounts hunk = count_changes(script, start, end);
        const guint old_count = end - start - hunk.added, new_count = end - start - hunk.removed;
        // An empty side is numbered by the line before it.
        g_string_append_printf(out, "@@ -%u,%u +%u,%u @@\n", start - total.added + (old_count > 0), old_count,
                               start - total.removed + (new_count > 0), new_count);
        for (at = start; at < end; at++)
            append_line(out, &g_array_index(script, Line, at), flags);
        total.added += hunk.added;
        total.removed += hunk.removed;
    }
    return total;
}
