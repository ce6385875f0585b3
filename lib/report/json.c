// The JSON format, described in docs/command-line.md. Keys may be added under the same version, and none
// is ever taken away.
#include "lib/report/json.h"

#include "lib/assumption.h"
#include "lib/report/report.h"
#include "lib/report/witness.h"
#include "lib/rule.h"

json_t *json_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

static int append_chunk(const char *chunk, size_t size, void *text)
{
    g_string_append_len(text, chunk, size);
    return 0;
}

void json_finish(json_t *document, Page *page)
{
    json_dump_callback(document, append_chunk, page->text, JSON_INDENT(2));
    page_newline(page);
    json_decref(document);
}

static json_t *place(Span span)
{
    const Position position = source_position(span.file, span.offset);
    return json_pack("{so si si}", "file", json_text(span.file->path), "line", position.line, "column",
                     position.column);
}

static json_t *add_texts(json_t *list, const GPtrArray *texts)
{
    EACH (char, text, texts)
        json_array_append_new(list, json_text(text));
    return list;
}

static json_t *note_list(const GPtrArray *notes)
{
    json_t *list = json_array();
    EACH (Note, note, notes) {
        json_t *entry = place(note->span);
        json_object_set_new(entry, "message", json_text(note->message));
        json_array_append_new(list, entry);
    }
    return list;
}

static json_t *assumption_list(int assumptions)
{
    json_t *list = json_array();
    EACH_ASSUMPTION (one, assumptions)
        json_array_append_new(list, json_string(assumption_name(one)));
    return list;
}

static json_t *finding_entry(const Report *report, const Finding *finding)
{
    json_t *entry = place(finding->span);
    json_object_set_new(entry, "rule", json_string(rule_get(finding->rule)->name));
    json_object_set_new(entry, "severity", json_string(severity_name(finding->severity)));
    if (finding->verdict != VERDICT_NONE)
        json_object_set_new(entry, "verdict", json_string(verdict_name(finding->verdict)));
    json_object_set_new(entry, "message", json_text(finding->message));
    if (finding->function)
        json_object_set_new(entry, "function", json_text(finding->function));
    json_object_set_new(entry, "fixable", json_boolean(finding->fixed));
    json_object_set_new(entry, "fixed", json_boolean(finding->fixed && report->fate == EDITS_WRITTEN));
    json_object_set_new(entry, "notes", note_list(finding->notes));
    if (finding->verdict != VERDICT_NONE || finding->assumptions)
        json_object_set_new(entry, "assumptions", assumption_list(finding->assumptions));
    if (finding->witness)
        json_object_set_new(entry, "witness", witness_json(finding->witness));
    return entry;
}

static json_t *unit_entry(const UnitReport *unit)
{
    static const char *const outcomes[] = {
        [UNIT_COMPILES] = "compiles",         [UNIT_FAILS_AT_MANUAL_SITES] = "fails-at-manual-sites",
        [UNIT_FAILS_ANYWAY] = "fails-anyway", [UNIT_TIMED_OUT] = "timed-out",
        [UNIT_REJECTED] = "rejected",
    };
    json_t *errors = json_array();
    EACH (CompileError, error, unit->errors)
        json_array_append_new(errors, json_pack("{so si so ss?}", "file", json_text(error->path), "line",
                                                error->line, "message", json_text(error->message),
                                                "architecture", error->architecture));
    return json_pack("{so ss sb so}", "file", json_text(unit->path), "outcome", outcomes[unit->outcome],
                     "partial", unit->partial, "errors", errors);
}

static json_t *place_list(const GPtrArray *spans)
{
    json_t *places = json_array();
    EACH (Span, span, spans)
        json_array_append_new(places, place(*span));
    return places;
}

static json_t *run_entry(const Verification *verification)
{
    json_t *comparison =
        verification->compares
            ? json_pack("{so* si si so}", "against",
                        verification->revision ? json_text(verification->revision) : NULL, "kernels",
                        verification->compared_kernels, "compared_sites", verification->compared_sites,
                        "uncompared", place_list(verification->uncompared))
            : NULL;
    return json_pack("{si si si si so so so so*}", "kernels", verification->kernels, "compiled_sites",
                     verification->compiled_sites, "executed_sites", verification->executed_sites,
                     "diverged_sites", verification->diverged_sites, "unexecuted",
                     place_list(verification->unexecuted), "undiverged", place_list(verification->undiverged),
                     "notes", add_texts(json_array(), verification->notes), "comparison", comparison);
}

static json_t *verification_entry(const Verification *verification)
{
    json_t *units = json_array(), *unreached = json_array();
    EACH (UnitReport, unit, verification->units)
        json_array_append_new(units, unit_entry(unit));
    EACH (Finding, finding, verification->unreached)
        json_array_append_new(unreached, place(finding->span));
    return json_pack("{ss? so sb so si si so so*}", "nvcc", verification->nvcc_version, "architectures",
                     add_texts(json_array(), verification->architectures), "rejected", verification->rejected,
                     "units", units, "edited_sites", verification->edited_sites, "reached_sites",
                     verification->reached_sites, "unreached", unreached, "run",
                     verification->ran ? run_entry(verification) : NULL);
}

static json_t *mask_counts(const MaskCounts *masks)
{
    return json_pack("{si si si si si si}", "proved", masks->proved, "stated", masks->stated, "tested",
                     masks->tested, "faulty", masks->faulty, "unjudged", masks->unjudged, "unreached",
                     masks->unreached);
}

void report_json(const Report *report, Page *page)
{
    json_t *findings = json_array(), *summary = json_object();
    EACH (Finding, finding, report->findings)
        json_array_append_new(findings, finding_entry(report, finding));
    const Tally tally = report_tally(report);
    for (Verdict verdict = VERDICT_FULL; verdict < VERDICT_COUNT; verdict++)
        json_object_set_new(summary, verdict_name(verdict), json_integer(tally.verdicts[verdict]));

    json_t *problems = add_texts(add_texts(json_array(), report->tree->problems), report->problems);
    json_finish(json_pack("{si so so so* so so so*}", "version", 1, "findings", findings, "summary", summary,
                          "sync_sites", report->fate == EDITS_UNUSED ? mask_counts(&report->masks) : NULL,
                          "notes", note_list(report->advice), "problems", problems, "verification",
                          report->verification ? verification_entry(report->verification) : NULL),
                page);
}
