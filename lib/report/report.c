// What all formats share: which findings are left, how many of each kind there are, and the choice of format.
#include "lib/report/report.h"

bool report_settles(const Report *report, const Finding *finding)
{
    return finding->fixed && report->fate != EDITS_UNUSED && report->fate != EDITS_REFUSED;
}

Tally report_tally(const Report *report)
{
    Tally tally = {0};
    EACH (SourceFile, file, report->tree->files)
        tally.named_files += file->named && !file->string;
    EACH (Finding, finding, report->findings) {
        tally.verdicts[finding->verdict]++;
        if (finding->verdict == VERDICT_KEPT)
            continue;
        if (finding->verdict != VERDICT_NONE) {
            tally.migrated[finding->verdict] += finding->fixed;
            tally.migrated_sites += finding->fixed;
            tally.unmigrated_sites += !finding->fixed;
        } else if (report_settles(report, finding)) {
            ++*(is_port_rule(finding->rule) ? &tally.ported : &tally.repaired);
        } else {
            tally.errors += finding->severity == SEVERITY_ERROR;
            tally.warnings += finding->severity == SEVERITY_WARNING;
        }
    }
    return tally;
}

bool report_leaves_unsafe(const Report *report, const Finding *finding)
{
    return report->migrates && finding->needs_lockstep && !finding->fixed;
}

bool report_has_failures(const Report *report, bool deny_warnings)
{
    const Severity least = deny_warnings ? SEVERITY_WARNING : SEVERITY_ERROR;
    EACH (Finding, finding, report->findings) {
        const bool to_migrate = finding->verdict != VERDICT_NONE && finding->verdict != VERDICT_KEPT;
        const bool is_open = (to_migrate || finding->severity >= least) && !report_settles(report, finding);
        if ((is_open && !finding->is_aside) || report_leaves_unsafe(report, finding))
            return true;
    }
    return false;
}

void report_render(const Report *report, Format format, Page *page)
{
    static void (*const formats[])(const Report *, Page *) = {
        [FORMAT_TEXT] = report_text,   [FORMAT_CONCISE] = report_concise, [FORMAT_JSON] = report_json,
        [FORMAT_SARIF] = report_sarif, [FORMAT_GITHUB] = report_github,
    };
    formats[format](report, page);
}
