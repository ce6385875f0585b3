// `shflsync explain`: a rule, or the sites on one line. For a line, the tree around the file is named as
// well, so that the verdict is the one that `fix` would reach on the whole tree.
#include "lib/files/git.h"
#include "lib/files/paths.h"
#include "lib/report/explanation.h"
#include "lib/rule.h"
#include "tool/run.h"
#include "tool/suggest.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

// Cuts ":NUMBER" off the end. 0 if it is not there.
static unsigned cut_number(char *text)
{
    char *colon = strrchr(text, ':');
    guint64 number = 0;
    if (!colon || !g_ascii_string_to_unsigned(colon + 1, 10, 1, G_MAXUINT, &number, NULL))
        return 0;
    *colon = '\0';
    return (unsigned)number;
}

// Leaves FILE of FILE:LINE, or of FILE:LINE:COLUMN: as a finding spells it. 0 if there is no line.
static unsigned cut_line(char *place)
{
    if (g_str_has_suffix(place, ":"))
        place[strlen(place) - 1] = '\0';
    const unsigned last = cut_number(place);
    const unsigned line = last && !g_file_test(place, G_FILE_TEST_EXISTS) ? cut_number(place) : 0;
    return line ? line : last;
}

static char *tree_around(const char *path, const char *real_path)
{
    g_autofree char *working = path_resolve(".");
    g_autofree char *top = git_top_folder(real_path);
    if (top)
        return g_strdup(g_strcmp0(top, working) == 0 ? "." : top);
    const bool below_working = !g_path_is_absolute(path) && path_below(working, real_path);
    return below_working ? g_strdup(".") : g_path_get_dirname(path);
}

static bool covers(Span span, const char *real_path, unsigned line)
{
    return strcmp(span.file->real_path, real_path) == 0 &&
           source_position(span.file, span.offset).line <= line &&
           line <= source_position(span.file, span.offset + MAX(span.length, 1) - 1).line;
}

static bool passes_through(const GPtrArray *notes, const char *real_path, unsigned line)
{
    EACH (Note, note, notes)
        if (covers(note->span, real_path, line))
            return true;
    return false;
}

// The findings on the line; failing those, the ones that a call, a branch or a launch on it leads to.
static GPtrArray *findings_for(const Result *result, const char *real_path, unsigned line)
{
    GPtrArray *found = g_ptr_array_new();
    EACH (Finding, finding, result->findings)
        if (covers(finding->span, real_path, line))
            g_ptr_array_add(found, finding);
    if (found->len)
        return found;
    EACH (Finding, finding, result->findings) {
        bool leads_here = passes_through(finding->notes, real_path, line);
        EACH (Route, route, finding->routes)
            leads_here = leads_here || passes_through(route->steps, real_path, line);
        if (leads_here)
            g_ptr_array_add(found, finding);
    }
    return found;
}

static Status refuse_line(const Result *result, const char *path, const char *real_path, unsigned line)
{
    gint64 nearest = 0;
    EACH (Finding, finding, result->findings) {
        const gint64 at = source_position(finding->span.file, finding->span.offset).line;
        if (strcmp(finding->span.file->real_path, real_path) == 0 &&
            (!nearest || ABS(at - line) < ABS(nearest - line)))
            nearest = at;
    }
    if (nearest)
        console_error("%s:%u: there is no warp primitive on this line; the nearest is on line %u", path, line,
                      (unsigned)nearest);
    else
        console_error("%s:%u: there is no warp primitive in this file, or it is excluded or suppressed", path,
                      line);
    return STATUS_TROUBLE;
}

static Status explain_line(const Options *options, const char *path, unsigned line)
{
    g_autofree char *real_path = realpath(path, NULL);
    if (!real_path) {
        console_error("%s: %s", path, g_strerror(errno));
        return STATUS_TROUBLE;
    }
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, path);
    g_autofree char *around = tree_around(path, real_path);
    if (options->operands->len > 1)
        g_strv_builder_addv(builder, (const char **)options->operands->pdata + 1);
    else
        g_strv_builder_add(builder, around);
    g_auto(GStrv) paths = g_strv_builder_end(builder);

    // The user asks about this line, whichever rules the config file leaves out.
    Options all_rules = *options;
    all_rules.settings.enabled_rules = (1u << RULE_COUNT) - 1;
    g_auto(Run) run = {.options = &all_rules};
    if (!run_analyse(&run, (const char *const *)paths, (Request){.explain = true}) || !run_gather_edits(&run))
        return STATUS_TROUBLE;
    g_autoptr(GPtrArray) findings = findings_for(run.result, real_path, line);
    if (!findings->len)
        return refuse_line(run.result, path, real_path, line);

    g_auto(Page) page = console_page(CHANNEL_OUT);
    EACH (Finding, finding, findings) {
        if (page.text->len)
            page_newline(&page);
        explain_finding(finding, &page);
    }
    console_write(CHANNEL_OUT, page.text);
    return run.tree->problems->len     ? STATUS_TROUBLE
           : run.result->problems->len ? STATUS_WORK_LEFT
                                       : STATUS_DONE;
}

static Status refuse_subject(const char *subject)
{
    g_autoptr(GPtrArray) names = option_rule_names();
    g_autofree char *hint = suggest_hint(subject, names, "");
    if (g_file_test(subject, G_FILE_TEST_IS_REGULAR))
        console_error("name a line too, as in `shflsync explain %s:12`", subject);
    else
        console_error("'%s' is neither FILE:LINE nor a rule%s", subject,
                      *hint ? hint : "; `shflsync explain` lists the rules");
    return STATUS_TROUBLE;
}

static Status explain(const Options *options)
{
    g_auto(Page) page = console_page(CHANNEL_OUT);
    if (!options->operands->len)
        explain_all_rules(&page);
    EACH (char, subject, options->operands) {
        g_autofree char *path = g_strdup(subject);
        const unsigned line = page.text->len ? 0 : cut_line(path);
        if (line)
            return explain_line(options, path, line);
        if (rule_find(subject) == RULE_COUNT)
            return refuse_subject(subject);
        if (page.text->len)
            page_newline(&page);
        explain_rule(rule_find(subject), &page);
    }
    console_write(CHANNEL_OUT, page.text);
    return STATUS_DONE;
}

const Command explain_command = {
    .id = COMMAND_EXPLAIN,
    .name = "explain",
    .operands = "[FILE:LINE [PATH...] | RULE...]",
    .summary = "show which lanes reach a line and why, or describe a rule",
    .description = "For FILE:LINE, shows the path from each launch to the warp primitives on that line, and "
                   "draws the lanes that arrive where they are known. Callers are sought in the file's "
                   "repository, or in the paths that follow. For a rule, says what it finds, with a before "
                   "and an after. With neither, lists the rules.",
    .examples = "  shflsync explain src/scan.cuh:31\n"
                "  shflsync explain mask-too-wide\n",
    .run = explain,
};
