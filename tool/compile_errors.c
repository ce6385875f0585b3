// Errors have one cause if they have one message, or one line. An error on a line that has an open finding is
// left to that.
#include "tool/compile_errors.h"

#include "lib/port/patterns.h"
#include "lib/pp/suppression.h"

enum { MOST_PLACES = 3 };

// An error in a header of the toolkit is shown at its unit.
static Span span_of(const UnitReport *unit, const CompileError *error)
{
    SourceFile *file = error->file ? error->file : unit->file;
    Position line = source_position(file, 0);
    while (error->file && line.line < error->line && line.line_end < file->size)
        line =
            source_position(file, line.line_end + 1 + g_str_has_prefix(file->text + line.line_end, "\r\n"));
    const size_t start = MIN(line.line_start + strspn(file->text + line.line_start, " \t"), line.line_end);
    return (Span){file, start, line.line_end - start};
}

// The open finding on that line, or NULL. nvcc settles any doubt that it had.
static Finding *explanation_of(const GPtrArray *findings, Span span)
{
    EACH (Finding, finding, findings)
        if (!finding->fixed && (is_port_rule(finding->rule) || finding->severity == SEVERITY_ERROR) &&
            finding->span.file == span.file && finding->span.offset - span.offset <= span.length)
            return finding;
    return NULL;
}

static bool lacks_header(const CompileError *error)
{
    return g_str_has_suffix(error->message, "No such file or directory");
}

// Whether the error may be only for want of what the build passes: a macro, a header that it makes, or a
// folder for host code.
static bool lacks_flag(const Tree *tree, const UnitReport *unit, const CompileError *error)
{
    static const char defined_by_build[] = "(?:-D *|definitions\\b[^)]*\\b)%s\\b",
                      made_by_build[] =
                          "(?m)(?:^|> *|configure_file\\b[^)]*\\s)\\S*\\Q%s\\E\"?[ \\t]*(?:[:)@]|$)";
    if (lacks_header(error) && !unit->file->cuda_name)
        return true;
    g_auto(GStrv) parts = g_regex_split(regex_of("^(?|identifier \"(\\w+)\" is undefined|'(\\w+)' (?:was not "
                                                 "|un)declared|([-\\w./]+): No such file)"),
                                        error->message, 0);
    g_autofree char *flag =
        parts[0] && parts[1]
            ? g_strdup_printf(lacks_header(error) ? made_by_build : defined_by_build, parts[1])
            : NULL;
    if (!flag)
        return false;
    EACH (SourceFile, file, tree->files)
        if (file->language != LANGUAGE_C_FAMILY && file->text && matches(flag, file->text))
            return true;
    return false;
}

typedef struct {
    const GPtrArray *findings;
    GHashTable *causes; // message -> Finding *
    GHashTable *places;
    GPtrArray *found;
} Grouping;

static void add_error(Grouping *g, const UnitReport *unit, const CompileError *error,
                      bool is_for_want_of_flag)
{
    const Span span = span_of(unit, error);
    Finding *explanation = explanation_of(g->findings, span),
            *first = g_hash_table_lookup(g->causes, error->message);
    if (explanation && !is_for_want_of_flag)
        explanation->severity = SEVERITY_ERROR;
    if (explanation || is_suppressed(RULE_COMPILE_ERROR, span) ||
        !g_hash_table_add(g->places, g_strdup_printf("%u %zu", span.file->id, span.offset)))
        return;
    if (first) {
        note_add(first->notes, span, g_strdup("and here"));
    } else {
        g_autofree char *place = error->file || !error->line
                                     ? g_strdup("")
                                     : g_strdup_printf(", at %s:%u", error->path, error->line);
        first = finding_new(RULE_COMPILE_ERROR, SEVERITY_WARNING, span,
                            g_strdup_printf("nvcc%s: %s%s", place, error->message,
                                            is_for_want_of_flag || lacks_header(error)
                                                ? "; to have the unit checked, pass the build's -D and -I"
                                                : ""));
        g_hash_table_insert(g->causes, error->message, first);
        g_ptr_array_add(g->found, first);
    }
    if (!is_for_want_of_flag)
        first->severity = SEVERITY_ERROR;
}

// The other errors of a unit that lacks a flag may all follow from that.
static void add_unit(Grouping *g, const Tree *tree, const UnitReport *unit)
{
    EACH (CompileError, error, unit->errors) {
        if (lacks_flag(tree, unit, error)) {
            add_error(g, unit, error, true);
            return;
        }
    }
    EACH (CompileError, error, unit->errors)
        add_error(g, unit, error, false);
}

void compile_errors_report(const Tree *tree, Result *result, const Verification *verification)
{
    g_autoptr(GHashTable) causes = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    EACH (UnitReport, unit, verification->units)
        if (unit->is_of_build)
            add_unit(&(Grouping){result->findings, causes, places, found}, tree, unit);
    EACH (Finding, finding, found) {
        if (finding->notes->len > MOST_PLACES) {
            Note *last = finding->notes->pdata[MOST_PLACES - 1];
            g_free(last->message);
            last->message =
                g_strdup_printf("and here, and in %u more places", finding->notes->len - MOST_PLACES);
            g_ptr_array_set_size(finding->notes, MOST_PLACES);
        }
        g_ptr_array_add(result->findings, finding);
    }
    g_ptr_array_sort(result->findings, finding_order);
}
