// GitHub Actions' workflow commands, which become annotations on a pull request. Each is one line, so
// whatever could end the line or a property is percent-encoded.
#include "lib/report/places.h"
#include "lib/report/report.h"
#include "lib/report/witness.h"
#include "lib/rule.h"

#include <string.h>

static const char *const commands[] = {
    [SEVERITY_NOTE] = "notice", [SEVERITY_WARNING] = "warning", [SEVERITY_ERROR] = "error"};

static void append_encoded(GString *out, const char *text, const char *reserved)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    for (const char *at = valid; *at; at++)
        if (*at == '%' || g_ascii_iscntrl(*at) || strchr(reserved, *at))
            g_string_append_printf(out, "%%%02X", (unsigned char)*at);
        else
            g_string_append_c(out, *at);
}

// A region's line is 0 if there is none, and its column likewise.
static void annotate(Page *page, Severity severity, const char *path, Region region, const char *title,
                     const char *message)
{
    GString *out = page->text;
    g_string_append_printf(out, "::%s file=", commands[severity]);
    append_encoded(out, path, ":,");
    if (region.line)
        g_string_append_printf(out, ",line=%u,endLine=%u", region.line, region.end_line);
    // GitHub takes columns only within one line.
    if (region.column && region.line == region.end_line)
        g_string_append_printf(out, ",col=%u,endColumn=%u", region.column, region.end_column);
    g_string_append_printf(out, ",title=shflsync (%s)::", title);
    append_encoded(out, message, "");
    page_newline(page);
}

static void annotate_finding(Page *page, const char *base, const Finding *finding)
{
    g_autoptr(GString) message = g_string_new(finding->message);
    EACH (Note, note, finding->notes)
        g_string_append_printf(message, "\n%s:%u: %s", places_path(base, note->span.file),
                               source_position(note->span.file, note->span.offset).line, note->message);
    g_autofree char *witness = finding->witness ? witness_text(finding->witness) : NULL;
    if (witness)
        g_string_append_printf(message, "\n%s", witness);
    annotate(page, finding->severity, places_path(base, finding->span.file), places_region(finding->span),
             rule_get(finding->rule)->name, message->str);
}

static void annotate_unit(Page *page, const char *base, const UnitReport *unit)
{
    EACH (CompileError, error, unit->errors) {
        g_autofree char *path = places_typed_path(base, error->path);
        annotate(page, SEVERITY_ERROR, path, (Region){.line = error->line, .end_line = error->line}, "nvcc",
                 error->message);
    }
}

void report_github(const Report *report, Page *page)
{
    g_autofree char *base = places_base(report->tree);
    EACH (Finding, finding, report->findings)
        if (finding->verdict != VERDICT_KEPT && !report_settles(report, finding))
            annotate_finding(page, base, finding);
    EACH (UnitReport, unit, report->verification ? report->verification->units : NULL)
        if (unit->outcome == UNIT_REJECTED && report->verification->rejected)
            annotate_unit(page, base, unit);
    EACH (Note, note, report->advice)
        annotate(page, SEVERITY_NOTE, places_path(base, note->span.file), places_region(note->span), "build",
                 note->message);
}
