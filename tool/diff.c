// `shflsync diff`: the edits of `fix` on standard output, and the report on standard error. Paths start from
// the working folder if it holds every edited file, and otherwise from the top of the tree.
#include "lib/edit/diff.h"

#include "lib/files/paths.h"
#include "tool/run.h"

#include <string.h>

static bool holds_all(const char *folder, const GPtrArray *edits)
{
    EACH (FileEdits, file_edits, edits)
        if (!path_below(folder, file_edits->file->real_path))
            return false;
    return true;
}

static char *apply_command(const Run *run, const char *folder)
{
    if (!run_outputs_to_file(run)) {
        g_autofree char *arguments = run_repeated_arguments(run);
        return g_strconcat("shflsync fix", run->options->settings.repair ? " --repair" : "", arguments, NULL);
    }
    g_autofree char *file = shell_word(run->options->output);
    if (!folder)
        return g_strdup_printf("patch -p1 < %s", file);
    g_autofree char *place = shell_word(folder);
    return g_strdup_printf("patch -p1 -d %s < %s", place, file);
}

static void append_coloured(Page *page, const GString *diff)
{
    bool in_header = true;
    for (const char *line = diff->str, *end; (end = memchr(line, '\n', diff->str + diff->len - line));
         line = end + 1) {
        in_header = in_header && *line != '@';
        const int length = end - line - (end > line && end[-1] == '\r');
        const Style style = in_header      ? STYLE_BOLD
                            : *line == '@' ? STYLE_NOTE
                            : *line == '+' ? STYLE_GOOD
                            : *line == '-' ? STYLE_ERROR
                                           : STYLE_PLAIN;
        page_add(page, style, "%.*s", length, line);
        page_newline(page);
    }
}

static bool output_diff(const Run *run, const char *base)
{
    g_auto(Page) page = run_outputs_to_file(run) ? page_new(false) : console_page(CHANNEL_OUT);
    EACH (FileEdits, edits, run->result->edits) {
        g_autoptr(GString) diff = g_string_new(NULL);
        diff_append(diff, edits, path_below(base, edits->file->real_path), DIFF_PLAIN);
        if (page.colour)
            append_coloured(&page, diff);
        else
            g_string_append_len(page.text, diff->str, diff->len);
    }
    return run_output(run, page.text);
}

static Status diff(const Options *options)
{
    g_auto(Run) run = {.options = options, .fate = EDITS_SHOWN};
    if (!run_plan_edits(&run) || !run_verify_edits(&run, false))
        return STATUS_TROUBLE;
    if (run.fate == EDITS_REFUSED)
        return run_finish(&run, CHANNEL_ERR, NULL);

    g_autofree char *working = path_resolve(".");
    const char *elsewhere = NULL;
    if (!holds_all(working, run.result->edits))
        elsewhere = holds_all(run.tree->root, run.result->edits) ? run.tree->root : "/";
    if (!output_diff(&run, elsewhere ? elsewhere : working))
        return STATUS_TROUBLE;
    g_autofree char *apply = apply_command(&run, elsewhere);
    return run_finish(&run, CHANNEL_ERR, apply);
}

const Command diff_command = {
    .id = COMMAND_DIFF,
    .name = "diff",
    .operands = "[PATH...]",
    .summary = "show the edits of fix as a unified diff",
    .description = "Prints the edits that fix would make, as a diff for `git apply` or `patch -p1`, and "
                   "leaves the files alone. The report goes to standard error. nvcc runs only with --verify. "
                   "As with diff(1), the exit status is 1 if there are edits.",
    .examples = "  shflsync diff . | less\n"
                "  shflsync diff --repair src | git apply\n",
    .run = diff,
};
