// -lineinfo names one line for each piece of code. From such a line this spreads to the rest of its asm
// statement or macro call, and then into the #define of each macro that those lines name.
#include "lib/verify/reach.h"

#include "lib/pp/lexer.h"

typedef struct {
    GHashTable *lines; // StagedFile * -> a bool for each line
    GHashTable *macros;
    GArray *pending; // SourceLine
} Coverage;

static bool *covered_lines(Coverage *coverage, StagedFile *file)
{
    bool *lines = g_hash_table_lookup(coverage->lines, file);
    if (!lines)
        g_hash_table_insert(coverage->lines, file, lines = g_new0(bool, file->origins->len));
    return lines;
}

static guint first_token_from(const StagedFile *file, size_t offset)
{
    guint low = 0, high = file->tokens->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(file->tokens, Token, middle).offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void follow_macros(Coverage *coverage, StagedFile *file, unsigned line)
{
    size_t start = g_array_index(file->staged.line_starts, size_t, line - 1);
    size_t end = source_position(&file->staged, start).line_end;
    for (guint i = first_token_from(file, start); i < first_token_from(file, end); i++) {
        const GArray *places =
            g_hash_table_lookup(coverage->macros, g_array_index(file->tokens, Token, i).text);
        if (places)
            g_array_append_vals(coverage->pending, places->data, places->len);
    }
}

static void cover(Coverage *coverage, SourceLine place)
{
    bool *covered = covered_lines(coverage, place.file);
    if (place.line < 1 || place.line >= place.file->origins->len || covered[place.line])
        return;
    staged_file_outline(place.file);
    Lines lines = lines_around(place.file->directives, place.line);
    if (lines.first == lines.last)
        lines = lines_around(place.file->statements, place.line);
    for (unsigned line = lines.first; line <= lines.last; line++) {
        covered[line] = true;
        if (coverage->macros)
            follow_macros(coverage, place.file, line);
    }
}

static bool is_covered(Coverage *coverage, Stage *stage, const Finding *site)
{
    StagedFile *file = stage_file(stage, site->span.file->real_path);
    const bool *covered = covered_lines(coverage, file);
    Lines lines = staged_file_site(file, site->span.offset);
    for (unsigned line = lines.first; line <= lines.last; line++)
        if (covered[line])
            return true;
    return false;
}

bool reach_needs_macros(Stage *stage, const Finding *site)
{
    StagedFile *file = stage_file(stage, site->span.file->real_path);
    staged_file_outline(file);
    Lines lines = staged_file_site(file, site->span.offset);
    EACH_ITEM (Lines, directive, file->directives) {
        if (directive->last < lines.first || directive->first > lines.last)
            continue;
        g_autofree char *text = staged_file_line(file, directive->first);
        if (g_str_has_prefix(text + strspn(text, " \t#"), "define"))
            return true;
    }
    return false;
}

void reach_add(GHashTable *reached, const GPtrArray *sites, Stage *stage, const GArray *places,
               GHashTable *macros)
{
    g_autoptr(GHashTable) lines = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GArray) pending = g_array_copy((GArray *)places);
    Coverage coverage = {lines, macros, pending};
    for (guint i = 0; i < pending->len; i++)
        cover(&coverage, g_array_index(pending, SourceLine, i));
    EACH (Finding, site, sites)
        if (is_covered(&coverage, stage, site))
            g_hash_table_add(reached, site);
}
