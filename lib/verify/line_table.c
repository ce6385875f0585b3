// Reads two directives of PTX: `.file N "name"`, and `.loc N line column [, ..., inlined_at N line column]`,
// which holds for the instructions after it.
#include "lib/verify/line_table.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    unsigned ptx_line;
    SourceLine place;
} LineEntry;

struct LineTable {
    char *text;
    GPtrArray *lines; // char *, into `text`
    GArray *entries;  // LineEntry: one for each .loc, with the innermost place that is in the tree
};

static const char *after_word(const char *line, const char *word)
{
    line += strspn(line, " \t");
    return g_str_has_prefix(line, word) && g_ascii_isspace(line[strlen(word)]) ? line + strlen(word) : NULL;
}

// StagedFile * by file number.
static GHashTable *read_files(const LineTable *table, Stage *stage, const char *work_folder)
{
    GHashTable *files = g_hash_table_new(NULL, NULL);
    EACH (char, line, table->lines) {
        const char *rest = after_word(line, ".file");
        const char *open = rest ? strchr(rest, '"') : NULL, *close = rest ? strrchr(rest, '"') : NULL;
        if (open == close)
            continue;
        g_autofree char *quoted = g_strndup(open + 1, close - open - 1);
        g_autofree char *name = g_strcompress(quoted);
        g_autofree char *real_path = stage_real_path(stage, work_folder, name);
        g_hash_table_insert(files, GUINT_TO_POINTER(strtoul(rest, NULL, 10)), stage_file(stage, real_path));
    }
    return files;
}

static SourceLine read_place(GHashTable *files, const char *numbers)
{
    char *rest;
    StagedFile *file = g_hash_table_lookup(files, GUINT_TO_POINTER(strtoul(numbers, &rest, 10)));
    return (SourceLine){file, strtoul(rest, NULL, 10)};
}

// The places that a function was inlined at are given just before it, outermost first. So for code of the
// toolkit's, several calls deep, the last place in the tree still holds.
static void read_entries(LineTable *table, GHashTable *files)
{
    SourceLine current = {0};
    for (guint i = 0; i < table->lines->len; i++) {
        const char *rest = after_word(table->lines->pdata[i], ".loc");
        if (!rest)
            continue;
        const char *inlined_at = strstr(rest, "inlined_at");
        SourceLine own = read_place(files, rest);
        SourceLine caller = inlined_at ? read_place(files, inlined_at + strlen("inlined_at")) : own;
        if (own.file || caller.file || !inlined_at)
            current = own.file ? own : caller;
        LineEntry entry = {i + 1, current};
        g_array_append_val(table->entries, entry);
    }
}

LineTable *line_table_read(Stage *stage, const char *work_folder, const char *ptx)
{
    LineTable *table = g_new0(LineTable, 1);
    table->lines = g_ptr_array_new();
    table->entries = g_array_new(false, false, sizeof(LineEntry));
    table->text = g_strdup(ptx);
    for (char *rest = table->text; rest;)
        g_ptr_array_add(table->lines, strsep(&rest, "\n"));
    g_autoptr(GHashTable) files = read_files(table, stage, work_folder);
    read_entries(table, files);
    return table;
}

void line_table_free(LineTable *table)
{
    g_array_unref(table->entries);
    g_ptr_array_unref(table->lines);
    g_free(table->text);
    g_free(table);
}

GArray *line_table_places(const LineTable *table)
{
    GArray *places = g_array_new(false, false, sizeof(SourceLine));
    EACH_ITEM (LineEntry, entry, table->entries)
        if (entry->place.file && entry->place.line)
            g_array_append_val(places, entry->place);
    return places;
}

// The first dotted word that is not a directive, such as "shfl.up.b32"; a shuffle or vote if there is one.
static char *opcode_of(const char *line)
{
    const char *start = strstr(line, "shfl.");
    if (!start)
        start = strstr(line, "vote.");
    if (!start)
        start = line + strspn(line, " \t{");
    return g_strndup(start, strcspn(start, " \t;%"));
}

// How many lines of the same asm statement hold the opcode before this one does.
static unsigned count_earlier(const LineTable *table, unsigned ptx_line, const char *opcode)
{
    unsigned count = 0;
    for (guint i = ptx_line - 1; i-- > 0;) {
        const char *line = table->lines->pdata[i];
        if (strstr(line, "begin inline asm"))
            return count;
        if (strstr(line, "end inline asm"))
            break;
        count += strstr(line, opcode) != NULL;
    }
    return 0;
}

// The compiler gives an asm statement the line of one of its operands. 0 if no line of it holds the opcode.
static unsigned find_opcode(SourceLine place, const char *opcode, unsigned earlier)
{
    staged_file_outline(place.file);
    Lines lines = lines_around(place.file->statements, place.line);
    unsigned found = 0, seen = 0;
    for (unsigned line = lines.first; line <= lines.last && seen <= earlier; line++) {
        g_autofree char *text = staged_file_line(place.file, line);
        if (text && strstr(text, opcode)) {
            found = line;
            seen++;
        }
    }
    return found;
}

SourceLine line_table_find(const LineTable *table, unsigned ptx_line, bool *hidden_sync)
{
    SourceLine place = {0};
    *hidden_sync = false;
    if (ptx_line < 1 || ptx_line > table->lines->len)
        return place;
    EACH_ITEM (LineEntry, entry, table->entries)
        if (entry->ptx_line <= ptx_line)
            place = entry->place;
    g_autofree char *opcode = opcode_of(table->lines->pdata[ptx_line - 1]);
    unsigned line =
        place.file && *opcode ? find_opcode(place, opcode, count_earlier(table, ptx_line, opcode)) : 0;
    *hidden_sync = !line && strstr(opcode, ".sync");
    if (line)
        place.line = line;
    return place;
}
