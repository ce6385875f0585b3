// Three programs report errors, each in its own form: NVIDIA's front end, the host compiler, and ptxas.
#include "lib/verify/diagnostics.h"

#include <stdlib.h>
#include <string.h>

typedef enum { FORM_PTXAS, FORM_FRONT_END, FORM_HOST, FORM_NO_PLACE, FORM_COUNT } Form;

// Each has the groups file, line and message.
static const char *const patterns[FORM_COUNT] = {
    [FORM_PTXAS] = "^ptxas()(?: .*, line ([0-9]+);)? (?:error|fatal) *: (.*)",
    [FORM_FRONT_END] = "^(\\S.*?)\\(([0-9]+)\\): (?:catastrophic |internal )?[Ee]rror(?: #[0-9A-Z-]+)?: (.*)",
    [FORM_HOST] = "^(\\S.*?):([0-9]+):(?:[0-9]+:)? (?:fatal )?error: (.*)",
    [FORM_NO_PLACE] = "^()()(?:[-+<>\\w]+:? )?(?:[Ee]rror|fatal(?: error)?|Catastrophic error) *: (.*)",
};

static const char legacy_pattern[] = "^identifier \"__shfl(_up|_down|_xor)?\" is undefined|"
                                     "^the global scope has no \"__shfl(_up|_down|_xor)?\"|"
                                     "^Instruction '(shfl|vote)' without '.sync'";

typedef struct {
    Stage *stage;
    const char *work_folder;
    const LineTable *table;
    GRegex *forms[FORM_COUNT], *legacy;
    GHashTable *seen;
    GPtrArray *diagnostics;
} Reader;

static void free_diagnostic(gpointer data)
{
    Diagnostic *diagnostic = data;
    g_free(diagnostic->real_path);
    g_free(diagnostic->message);
    g_free(diagnostic);
}

static void locate(const Reader *reader, Diagnostic *diagnostic, const char *name, unsigned line)
{
    if (diagnostic->from_ptxas) {
        SourceLine place = line_table_find(reader->table, line, &diagnostic->hidden_sync);
        diagnostic->file = place.file;
        diagnostic->real_path = place.file ? g_strdup(place.file->file->real_path) : NULL;
        line = place.line;
    } else if (*name) {
        diagnostic->real_path = stage_real_path(reader->stage, reader->work_folder, name);
        diagnostic->file = stage_file(reader->stage, diagnostic->real_path);
    }
    diagnostic->line = diagnostic->real_path ? line : 0;
}

// A message may point to a second place, under the name that the stage gave it.
static gboolean restore_name(const GMatchInfo *match, GString *message, gpointer data)
{
    const Reader *reader = data;
    g_autofree char *name = g_match_info_fetch(match, 0);
    g_autofree char *real_path = stage_real_path(reader->stage, reader->work_folder, name);
    const StagedFile *file = stage_file(reader->stage, real_path);
    g_string_append(message, file ? file->file->path : real_path ? real_path : name);
    return false;
}

static char *restore_names(Reader *reader, const char *message)
{
    if (!strstr(message, "../d"))
        return g_strdup(message);
    g_autoptr(GRegex) regex = g_regex_new("\\.\\./d[0-9]+/[^\\s)\":]+", G_REGEX_RAW, 0, NULL);
    return g_regex_replace_eval(regex, message, -1, 0, 0, restore_name, reader, NULL);
}

static void add(Reader *reader, Form form, const char *name, unsigned line, const char *message)
{
    Diagnostic *diagnostic = g_new0(Diagnostic, 1);
    diagnostic->message = restore_names(reader, message);
    diagnostic->from_ptxas = form == FORM_PTXAS;
    diagnostic->is_legacy = g_regex_match(reader->legacy, message, 0, NULL);
    locate(reader, diagnostic, name, line);
    const char *path = diagnostic->real_path ? diagnostic->real_path : "";
    if (g_hash_table_add(reader->seen, g_strdup_printf("%s:%u:%s", path, diagnostic->line, message)))
        g_ptr_array_add(reader->diagnostics, diagnostic);
    else
        free_diagnostic(diagnostic);
}

static void read_line(Reader *reader, const char *line)
{
    for (Form form = 0; form < FORM_COUNT; form++) {
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_regex_match(reader->forms[form], line, 0, &match))
            continue;
        g_auto(GStrv) groups = g_match_info_fetch_all(match);
        if (!g_str_has_prefix(groups[3], "Ptx assembly aborted"))
            add(reader, form, groups[1], strtoul(groups[2], NULL, 10), g_strchomp(groups[3]));
        return;
    }
}

GPtrArray *diagnostics_read(const char *output, Stage *stage, const char *work_folder, const LineTable *table)
{
    Reader reader = {.stage = stage, .work_folder = work_folder, .table = table};
    for (Form form = 0; form < FORM_COUNT; form++)
        reader.forms[form] = g_regex_new(patterns[form], G_REGEX_RAW, 0, NULL);
    reader.legacy = g_regex_new(legacy_pattern, G_REGEX_RAW, 0, NULL);
    reader.seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    reader.diagnostics = g_ptr_array_new_with_free_func(free_diagnostic);

    const char *last = "nvcc failed without a message";
    g_autofree char *text = g_strdup(output);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (*line && *line != '#') { // with -v, nvcc shows each command after "#$"
            read_line(&reader, line);
            last = line;
        }
    }
    if (reader.diagnostics->len == 0)
        add(&reader, FORM_NO_PLACE, "", 0, last);

    for (Form form = 0; form < FORM_COUNT; form++)
        g_regex_unref(reader.forms[form]);
    g_regex_unref(reader.legacy);
    g_hash_table_unref(reader.seen);
    return reader.diagnostics;
}
