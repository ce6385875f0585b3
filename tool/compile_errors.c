// Errors have one cause if they have one message. An error on a line that has an open finding is left to
// that.
#include "tool/compile_errors.h"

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

static bool is_explained(const GPtrArray *findings, Span span)
{
    EACH (Finding, finding, findings)
        if (!finding->fixed && finding->severity == SEVERITY_ERROR && finding->span.file == span.file &&
            finding->span.offset - span.offset <= span.length)
            return true;
    return is_suppressed(RULE_COMPILE_ERROR, span);
}

void compile_errors_report(Result *result, const Verification *verification, const Settings *settings)
{
    if (!(settings->enabled_rules >> RULE_COMPILE_ERROR & 1))
        return;
    g_autoptr(GHashTable) causes = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    EACH (UnitReport, unit, verification->units) {
        EACH (CompileError, error,
              g_ptr_array_find(result->build_units, unit->file, NULL) ? unit->errors : NULL) {
            const Span span = span_of(unit, error);
            if (is_explained(result->findings, span) ||
                !g_hash_table_add(seen,
                                  g_strdup_printf("%u %zu %s", span.file->id, span.offset, error->message)))
                continue;
            Finding *first = g_hash_table_lookup(causes, error->message);
            if (first) {
                note_add(first->notes, span, g_strdup("and here"));
                continue;
            }
            first =
                finding_new(RULE_COMPILE_ERROR, SEVERITY_ERROR, span,
                            error->file || !error->line ? g_strdup_printf("nvcc: %s", error->message)
                                                        : g_strdup_printf("nvcc, at %s:%u: %s", error->path,
                                                                          error->line, error->message));
            g_hash_table_insert(causes, error->message, first);
            g_ptr_array_add(found, first);
        }
    }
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
