// SARIF 2.1.0: one run, with every rule and its help, and a result for each finding that is left.
//
// The edits of a migration need each other: a call needs its guard, and a mask its vote. So a fix is never
// a single site's edit. It holds all the edits of a file, or of the whole tree where masks may cross
// files, and hangs on the first result that it settles. Applying every fix equals `shflsync fix`.
#include "lib/files/paths.h"
#include "lib/report/json.h"
#include "lib/report/places.h"
#include "lib/report/report.h"
#include "lib/report/witness.h"
#include "lib/rule.h"

#include <string.h>

#define SCHEMA "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
#define BASE_ID "%SRCROOT%"

typedef struct {
    const Report *report;
    const char *base;
    bool one_fix;            // for the whole tree, and not one for each file
    GHashTable *unoffered;   // SourceFile * -> FileEdits * that no fix holds yet
    GHashTable *occurrences; // the text behind a fingerprint -> how often it has been seen
} Log;

// In a message, braces mark placeholders and "[text](target)" is a link.
static GString *escaped(const char *text, bool beside_links)
{
    GString *result = g_string_new(text);
    g_string_replace(result, "{", "{{", 0);
    g_string_replace(result, "}", "}}", 0);
    if (beside_links || strstr(text, "](")) {
        g_string_replace(result, "[", "\\[", 0);
        g_string_replace(result, "]", "\\]", 0);
    }
    return result;
}

static json_t *message(const char *text)
{
    g_autoptr(GString) plain = escaped(text, false);
    return json_pack("{so}", "text", json_text(plain->str));
}

static json_t *uri(const char *scheme, const char *path, const char *suffix)
{
    g_autofree char *encoded = g_uri_escape_string(path, "/", false);
    return json_sprintf("%s%s%s", scheme, encoded, suffix);
}

static json_t *artifact(const Log *log, const SourceFile *file)
{
    const char *below = path_below(log->base, file->real_path);
    if (!below)
        return json_pack("{so}", "uri", uri("file://", file->real_path, ""));
    return json_pack("{so ss}", "uri", uri("", below, ""), "uriBaseId", BASE_ID);
}

static json_t *region(Span span)
{
    const Region at = places_region(span);
    return json_pack("{si si si si}", "startLine", at.line, "startColumn", at.column, "endLine", at.end_line,
                     "endColumn", at.end_column);
}

static json_t *location(const Log *log, Span span)
{
    return json_pack("{s{so so}}", "physicalLocation", "artifactLocation", artifact(log, span.file), "region",
                     region(span));
}

static json_t *rule_entry(const Rule *rule)
{
    g_autofree char *text =
        g_strdup_printf("%s\n\nBefore:\n\n%s\nAfter:\n\n%s", rule->help, rule->before, rule->after);
    g_autofree char *markdown =
        g_strdup_printf("%s\n\nBefore:\n\n```%s\n%s```\n\nAfter:\n\n```%s\n%s```\n", rule->help,
                        rule->example_file ? "make" : "cuda", rule->before,
                        rule->example_file ? "make" : "cuda", rule->after);
    g_autofree char *opening = g_strndup(rule->help, strcspn(rule->help, "\n"));
    return json_pack("{ss s{ss} s{ss} s{ss ss} s{ss}}", "id", rule->name, "shortDescription", "text",
                     rule->summary, "fullDescription", "text", opening, "help", "text", text, "markdown",
                     markdown, "defaultConfiguration", "level", severity_name(rule->severity));
}

// Survives moved lines, new indentation, other line ends and another checkout folder.
static json_t *fingerprint(Log *log, const Finding *finding)
{
    SourceFile *file = finding->span.file;
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%s\n%s\n%s\n", rule_get(finding->rule)->name, places_path(log->base, file),
                    finding->function ? finding->function : "");
    const Position line = source_position(file, finding->span.offset);
    for (size_t at = line.line_start; at < line.line_end; at++)
        if (g_ascii_isgraph(file->text[at]))
            g_string_append_c(key, file->text[at]);

    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key->str, -1);
    const guint occurrence = GPOINTER_TO_UINT(g_hash_table_lookup(log->occurrences, key->str)) + 1;
    g_hash_table_insert(log->occurrences, g_string_free(key, false), GUINT_TO_POINTER(occurrence));
    return json_sprintf("%.32s:%u", hash, occurrence);
}

static json_t *replacement(SourceFile *file, const Edit *edit)
{
    json_t *deleted = region((Span){file, edit->offset, edit->length});
    json_object_set_new(deleted, "byteOffset", json_integer(edit->offset));
    json_object_set_new(deleted, "byteLength", json_integer(edit->length));
    if (g_utf8_validate(edit->text, -1, NULL))
        return json_pack("{so s{ss}}", "deletedRegion", deleted, "insertedContent", "text", edit->text);
    g_autofree char *encoded = g_base64_encode((const guchar *)edit->text, strlen(edit->text));
    return json_pack("{so s{ss}}", "deletedRegion", deleted, "insertedContent", "binary", encoded);
}

static void offer_change(Log *log, json_t *changes, const SourceFile *file)
{
    const FileEdits *edits = g_hash_table_lookup(log->unoffered, file);
    if (!edits)
        return;
    g_hash_table_remove(log->unoffered, file);
    json_t *replacements = json_array();
    EACH_ITEM (Edit, edit, edits->edits)
        json_array_append_new(replacements, replacement(edits->file, edit));
    json_array_append_new(
        changes, json_pack("{so so}", "artifactLocation", artifact(log, file), "replacements", replacements));
}

// NULL if an earlier result holds the fix.
static json_t *fixes(Log *log, const Finding *finding)
{
    if (!finding->fixed || !g_hash_table_contains(log->unoffered, finding->span.file))
        return NULL;
    json_t *changes = json_array();
    offer_change(log, changes, finding->span.file);
    EACH (FileEdits, edits, log->one_fix ? log->report->edits : NULL)
        offer_change(log, changes, edits->file);
    const char *description = json_array_size(changes) > 1
                                  ? "Make the edits of `shflsync fix`, whose masks cross files"
                                  : "Make the edits of `shflsync fix` in this file";
    return json_pack("[{so so}]", "description", message(description), "artifactChanges", changes);
}

// Only the full mask and mended guards are sure to need nothing from another file.
static bool edits_may_cross_files(const Report *report)
{
    g_autoptr(GHashTable) settled_files = g_hash_table_new(NULL, NULL);
    EACH (Finding, finding, report->findings) {
        if (!finding->fixed)
            continue;
        if (finding->verdict != VERDICT_FULL && finding->rule != RULE_BROKEN_GUARD)
            return true;
        g_hash_table_add(settled_files, finding->span.file);
    }
    EACH (FileEdits, edits, report->edits)
        if (!g_hash_table_contains(settled_files, edits->file))
            return true;
    return false;
}

// One thread flow for each group of lanes, from the kernel inwards.
static json_t *code_flows(const Log *log, const Witness *witness)
{
    json_t *flows = json_array();
    EACH (LaneGroup, group, witness->groups) {
        json_t *steps = json_array();
        EACH_ITEM (SourceStep, step, group->trace)
            if (step->span.file)
                json_array_insert_new(steps, 0, json_pack("{so}", "location", location(log, step->span)));
        g_autofree char *text = lane_group_text(group);
        if (json_array_size(steps))
            json_array_append_new(flows, json_pack("{so sO}", "message", message(text), "locations", steps));
        json_decref(steps);
    }
    g_autofree char *text = witness_text(witness);
    json_t *list = json_array_size(flows)
                       ? json_pack("[{so sO}]", "message", message(text), "threadFlows", flows)
                       : NULL;
    json_decref(flows);
    return list;
}

// GitHub shows a related location only where the message links it.
static json_t *message_with_links(const Log *log, const Finding *finding)
{
    g_autoptr(GString) text = escaped(finding->message, finding->notes->len > 0);
    guint id = 0;
    EACH (Note, note, finding->notes) {
        g_autofree char *place = g_strdup_printf("%s:%d", places_path(log->base, note->span.file),
                                                 (int)places_region(note->span).line);
        g_autoptr(GString) label = escaped(place, true);
        g_autoptr(GString) remark = escaped(note->message, true);
        g_string_append_printf(text, "\n[%s](%u): %s", label->str, ++id, remark->str);
    }
    return json_pack("{so}", "text", json_text(text->str));
}

static json_t *result_entry(Log *log, const Finding *finding)
{
    json_t *related = json_array();
    EACH (Note, note, finding->notes) {
        json_t *entry = location(log, note->span);
        json_object_set_new(entry, "id", json_integer(json_array_size(related) + 1));
        json_object_set_new(entry, "message", message(note->message));
        json_array_append_new(related, entry);
    }
    const char *verdict = finding->verdict == VERDICT_NONE ? NULL : verdict_name(finding->verdict);
    const Witness *witness = finding->witness;
    json_t *properties = verdict || witness ? json_pack("{ss* so*}", "verdict", verdict, "witness",
                                                        witness ? witness_json(witness) : NULL)
                                            : NULL;
    return json_pack("{ss si ss so s[o] so s{so} so* so* so*}", "ruleId", rule_get(finding->rule)->name,
                     "ruleIndex", finding->rule, "level", severity_name(finding->severity), "message",
                     message_with_links(log, finding), "locations", location(log, finding->span),
                     "relatedLocations", related, "partialFingerprints", "shflsync/v1",
                     fingerprint(log, finding), "fixes", fixes(log, finding), "codeFlows",
                     witness ? code_flows(log, witness) : NULL, "properties", properties);
}

static void notify(json_t *list, const char *level, const char *text, json_t *locations)
{
    json_array_append_new(
        list, json_pack("{ss so so*}", "level", level, "message", message(text), "locations", locations));
}

static json_t *invocation(const Log *log)
{
    const Report *report = log->report;
    json_t *list = json_array();
    EACH (char, problem, report->tree->problems)
        notify(list, "error", problem, NULL);
    EACH (char, problem, report->problems)
        notify(list, "warning", problem, NULL);
    EACH (Note, note, report->advice)
        notify(list, "note", note->message, json_pack("[o]", location(log, note->span)));
    EACH (UnitReport, unit, report->verification ? report->verification->units : NULL)
        EACH (CompileError, error, unit->outcome == UNIT_REJECTED ? unit->errors : NULL) {
            g_autofree char *text = g_strdup_printf("%s:%u: %s", error->path, error->line, error->message);
            notify(list, "error", text, NULL);
        }
    return json_pack("{sb so}", "executionSuccessful",
                     report->tree->problems->len == 0 && report->fate != EDITS_REFUSED,
                     "toolExecutionNotifications", list);
}

void report_sarif(const Report *report, Page *page)
{
    g_autofree char *base = places_base(report->tree);
    g_autoptr(GHashTable) unoffered = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) occurrences = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Log log = {report, base, edits_may_cross_files(report), unoffered, occurrences};
    EACH (FileEdits, edits, report->fate == EDITS_UNUSED ? report->edits : NULL)
        g_hash_table_insert(unoffered, edits->file, edits);

    json_t *rules = json_array(), *results = json_array();
    for (RuleId id = 0; id < RULE_COUNT; id++)
        json_array_append_new(rules, rule_entry(rule_get(id)));
    EACH (Finding, finding, report->findings)
        if (finding->verdict != VERDICT_KEPT && !report_settles(report, finding))
            json_array_append_new(results, result_entry(&log, finding));

    json_t *tool =
        json_pack("{s{ss ss so}}", "driver", "name", "shflsync", "version", SHFLSYNC_VERSION, "rules", rules);
    json_t *bases = json_pack("{s{so}}", BASE_ID, "uri", uri("file://", base, base[1] ? "/" : ""));
    json_t *run =
        json_pack("{so s[o] so ss so}", "tool", tool, "invocations", invocation(&log), "originalUriBaseIds",
                  bases, "columnKind", "unicodeCodePoints", "results", results);
    json_finish(json_pack("{ss ss s[o]}", "$schema", SCHEMA, "version", "2.1.0", "runs", run), page);
}
