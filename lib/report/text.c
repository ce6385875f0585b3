// Findings as a compiler prints them. The text format adds the source line and the notes; the concise
// format has one line for each. Of what the edits settle, only masks that need a reader's eye are listed.
#include "lib/assumption.h"
#include "lib/report/compilation.h"
#include "lib/report/report.h"
#include "lib/report/witness.h"
#include "lib/rule.h"

static const Style severity_styles[] = {
    [SEVERITY_NOTE] = STYLE_NOTE, [SEVERITY_WARNING] = STYLE_WARNING, [SEVERITY_ERROR] = STYLE_ERROR};

static void add_message(Page *page, const Finding *finding, Style style, const char *label)
{
    page_heading(page, finding->span, style, label);
    page_add(page, STYLE_PLAIN, "%s [%s]", finding->message, rule_get(finding->rule)->name);
    page_newline(page);
}

static void add_notes(Page *page, const GPtrArray *notes)
{
    EACH (Note, note, notes) {
        page_heading(page, note->span, STYLE_NOTE, "note");
        page_add(page, STYLE_PLAIN, "%s", note->message);
        page_newline(page);
    }
}

void report_finding(const Finding *finding, Page *page)
{
    add_message(page, finding, severity_styles[finding->severity], severity_name(finding->severity));
    page_excerpt(page, finding->span, STYLE_GOOD);
}

void report_assumptions(const Finding *finding, Page *page)
{
    EACH_ASSUMPTION (one, finding->assumptions) {
        page_heading(page, finding->span, STYLE_NOTE, "note");
        page_add(page, STYLE_PLAIN, "assumes that %s [%s]", assumption_text(one), assumption_name(one));
        page_newline(page);
    }
}

static void add_settled(Page *page, const Finding *finding)
{
    if (finding->verdict == VERDICT_NONE)
        add_message(page, finding, STYLE_GOOD, is_port_rule(finding->rule) ? "ported" : "repaired");
    else
        add_message(page, finding, finding->verdict == VERDICT_ASSUMED ? STYLE_WARNING : STYLE_GOOD,
                    verdict_name(finding->verdict));
}

// A build file's edit may drop a GPU.
static bool is_routine(const Finding *finding)
{
    return finding->verdict == VERDICT_FULL ||
           (is_port_rule(finding->rule) && finding->span.file->language == LANGUAGE_C_FAMILY);
}

static void add_report(const Report *report, Page *page, bool detailed)
{
    // What is left comes last, where the eye falls.
    EACH (Finding, finding, report->findings)
        if (report_settles(report, finding) && (report->verbose || !is_routine(finding))) {
            add_settled(page, finding);
            if (detailed && report->verbose) {
                add_notes(page, finding->notes);
                report_assumptions(finding, page);
            }
            if (detailed && finding->witness)
                witness_show(finding->witness, page);
        }
    EACH (Finding, finding, report->findings) {
        const bool edit_refused = finding->fixed && report->fate == EDITS_REFUSED;
        if (report_settles(report, finding) ||
            (!report->verbose && (finding->verdict == VERDICT_KEPT || edit_refused)))
            continue;
        if (detailed) {
            report_finding(finding, page);
            add_notes(page, finding->notes);
            if (report->verbose)
                report_assumptions(finding, page);
            if (finding->witness)
                witness_show(finding->witness, page);
        } else {
            add_message(page, finding, severity_styles[finding->severity], severity_name(finding->severity));
        }
    }
    if (report->verification)
        compilation_details(report->verification, detailed, report->verbose, page);
    add_notes(page, report->advice);
}

void report_text(const Report *report, Page *page)
{
    add_report(report, page, true);
}

void report_concise(const Report *report, Page *page)
{
    add_report(report, page, false);
}
