// A summary is up to three sentences on one line: done, left, next.
#include "lib/report/summary.h"

#include "lib/report/compilation.h"
#include "lib/rule.h"

#include <string.h>

char *shell_word(const char *word)
{
    const size_t plain = strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=/.,:@");
    return plain && !word[plain] ? g_strdup(word) : g_shell_quote(word);
}

// Adds "3 nouns" to a list that is separated by commas, unless the count is 0.
static void list_count(GString *list, unsigned count, const char *noun, bool countable)
{
    if (count)
        g_string_append_printf(list, "%s%u %s%s", list->len ? ", " : "", count, noun,
                               countable ? plural(count) : "");
}

static void list_sites(GString *list, const unsigned *verdicts, unsigned total, const char *noun)
{
    g_autoptr(GString) kinds = g_string_new(NULL);
    for (Verdict verdict = VERDICT_FULL; verdict < VERDICT_COUNT; verdict++)
        if (verdict != VERDICT_KEPT)
            list_count(kinds, verdicts[verdict], verdict_name(verdict), false);
    list_count(list, total, noun, true);
    if (total)
        g_string_append_printf(list, " (%s)", kinds->str);
}

static void add_problems(Page *page, const Report *report)
{
    const unsigned unread = report->tree->problems->len,
                   skipped = report->problems ? report->problems->len : 0;
    if (unread)
        page_add(page, STYLE_ERROR, " %u path%s could not be read.", unread, plural(unread));
    if (report->masks.unread)
        page_add(page, STYLE_PLAIN, " %u warp call%s could not be analysed.", report->masks.unread,
                 plural(report->masks.unread));
    if (skipped)
        page_add(page, STYLE_WARNING, " %u file%s could not be analysed.", skipped, plural(skipped));
}

static bool saw_everything(const Report *report)
{
    return !report->tree->problems->len && !(report->problems && report->problems->len);
}

static void add_trial(Page *page, const Verification *verification)
{
    if (!verification || !verification->ran)
        return;
    g_autofree char *sentence = compilation_run_sentence(verification);
    page_add(page, STYLE_PLAIN, " %s", sentence);
}

static void add_kept(Page *page, const Tally *tally)
{
    const unsigned kept = tally->verdicts[VERDICT_KEPT];
    if (kept)
        page_add(page, STYLE_PLAIN, " %u legacy site%s rightly kept.", kept, kept == 1 ? " is" : "s are");
}

static void add_masks(Page *page, const MaskCounts *masks)
{
    g_autoptr(GString) kinds = g_string_new(NULL);
    g_autofree char *proved = g_strdup_printf("proved (%u only by what the project states)", masks->stated);
    list_count(kinds, masks->proved, masks->stated ? proved : "proved", false);
    list_count(kinds, masks->tested, "run without a fault", false);
    list_count(kinds, masks->faulty, "at fault", false);
    list_count(kinds, masks->unjudged, "not judged", false);
    list_count(kinds, masks->unreached, "not reached", false);
    const unsigned total = masks->proved + masks->tested + masks->faulty + masks->unjudged + masks->unreached;
    if (total)
        page_add(page, STYLE_PLAIN, " %u _sync site%s: %s.", total, plural(total), kinds->str);
}

// The finding that most needs a person: the first of the gravest that the edits do not settle.
static const Finding *first_open_finding(const Report *report)
{
    const Finding *first = NULL;
    EACH (Finding, finding, report->findings)
        if (!finding->fixed && !is_port_rule(finding->rule) &&
            finding->severity > (first ? first->severity : SEVERITY_NOTE))
            first = finding;
    return first;
}

static void suggest_explain(Page *page, const Finding *finding)
{
    SourceFile *file = finding->span.file;
    g_autofree char *place = g_strdup_printf("%s%s:%u", *file->path == '-' ? "./" : "", file->path,
                                             source_position(file, finding->span.offset).line);
    g_autofree char *word = shell_word(place);
    page_add(page, STYLE_PLAIN, " Next: shflsync explain %s", word);
}

// Whether `--repair` may have an edit for a finding that is left.
static bool may_be_repaired(const Report *report)
{
    EACH (Finding, finding, report->findings)
        if (finding->verdict == VERDICT_NONE && finding->severity > SEVERITY_NOTE &&
            !is_port_rule(finding->rule) && !report_settles(report, finding) &&
            (report->repairs ? finding->fixed : finding->may_have_repair))
            return true;
    return false;
}

static void suggest_trying_repair(Page *page, const NextSteps *next)
{
    page_add(page, STYLE_PLAIN, " To see which have an exact edit, run: shflsync diff --repair%s",
             next->arguments);
}

static void sum_up_findings(const Report *report, const Tally *tally, const NextSteps *next, Page *page)
{
    g_autoptr(GString) found = g_string_new(NULL);
    const unsigned sites = tally->migrated_sites + tally->unmigrated_sites;
    list_sites(found, tally->verdicts, sites, "legacy site");
    list_count(found, tally->errors, sites ? "other error" : "error", true);
    list_count(found, tally->warnings, "warning", true);

    page_add(page, STYLE_BOLD, "Checked %u file%s: ", tally->named_files, plural(tally->named_files));
    if (found->len)
        page_add(page, STYLE_BOLD, "%s.", found->str);
    else if (saw_everything(report) && !report->masks.tested && !report->masks.unjudged &&
             !report->masks.unreached && !report->masks.unread && !report->lacks_instances)
        page_add(page, STYLE_GOOD, "nothing to do.");
    else
        page_add(page, STYLE_BOLD, "no findings.");
    add_kept(page, tally);
    add_masks(page, &report->masks);
    if (report->lacks_instances)
        page_add(page, STYLE_PLAIN, " Past the limit `%s`, some templates were judged as written.",
                 report->lacks_instances);
    add_problems(page, report);
    add_trial(page, report->verification);

    const Finding *open = first_open_finding(report);
    unsigned portable = 0;
    EACH (Finding, finding, report->findings)
        portable += finding->fixed && is_port_rule(finding->rule);
    if (tally->migrated_sites || portable)
        page_add(page, STYLE_PLAIN, " To %s %u of them, run: shflsync fix%s", portable ? "mend" : "migrate",
                 tally->migrated_sites + portable, next->arguments);
    else if (may_be_repaired(report))
        suggest_trying_repair(page, next);
    else if (open && !open->only_witnessed)
        suggest_explain(page, open);
}

static void add_edits(const Report *report, const Tally *tally, Page *page)
{
    const bool written = report->fate == EDITS_WRITTEN;
    g_autoptr(GString) done = g_string_new(NULL);
    list_sites(done, tally->migrated, tally->migrated_sites, "site");
    if (done->len)
        g_string_prepend(done, written ? "migrated " : "migrates ");
    if (tally->repaired)
        g_string_append_printf(done, "%s%s %u finding%s",
                               !done->len      ? ""
                               : tally->ported ? ", "
                                               : " and ",
                               written ? "repaired" : "repairs", tally->repaired, plural(tally->repaired));
    if (tally->ported)
        g_string_append_printf(done, "%s%s %u obstacle%s to the build", done->len ? " and " : "",
                               written ? "removed" : "removes", tally->ported, plural(tally->ported));
    if (!done->len)
        g_string_append(done, written ? "made edits" : "has edits");
    if (written)
        done->str[0] = g_ascii_toupper(done->str[0]);
    else
        g_string_prepend(done, report->fate == EDITS_SHOWN ? "The diff " : "The patch ");

    g_autofree char *verified = compilation_clause(report->verification);
    page_add(page, STYLE_BOLD, "%s in %u file%s", done->str, report->edits->len, plural(report->edits->len));
    page_add(page, STYLE_PLAIN, "; %s.", verified);
}

char *summary_of_what_is_left(const Report *report)
{
    static const char *const nouns[RULE_COUNT] = {[RULE_IMPLICIT_WARP_SYNC] = "shared-memory race",
                                                  [RULE_DIVERGENT_BARRIER] = "divergent barrier",
                                                  [RULE_BROKEN_GUARD] = "broken version guard"};
    unsigned named[RULE_COUNT] = {0}, others[SEVERITY_ERROR + 1] = {0};
    EACH (Finding, finding, report->findings)
        if (finding->verdict == VERDICT_NONE && finding->severity > SEVERITY_NOTE &&
            !report_settles(report, finding) && !report_leaves_unsafe(report, finding))
            ++*(nouns[finding->rule] ? &named[finding->rule] : &others[finding->severity]);
    GString *left = g_string_new(NULL);
    list_count(left, report_tally(report).unmigrated_sites, "manual site", true);
    list_count(left, others[SEVERITY_ERROR], "error", true);
    list_count(left, others[SEVERITY_WARNING], "warning", true);
    for (RuleId rule = 0; rule < RULE_COUNT; rule++)
        list_count(left, named[rule], nouns[rule], true);
    list_count(left,
               report->obstacles ? report->obstacles
               : report->advice  ? report->advice->len
                                 : 0,
               "obstacle", true);
    if (report->obstacles || (report->advice && report->advice->len))
        g_string_append(left, " to the build (see --port)");
    return g_string_free(left, false);
}

char *summary_of_what_is_unsafe(const Report *report)
{
    unsigned counts[RULE_COUNT] = {0};
    EACH (Finding, finding, report->findings)
        counts[finding->rule] += report_leaves_unsafe(report, finding);
    GString *left = g_string_new(NULL);
    list_count(left, counts[RULE_IMPLICIT_WARP_SYNC], "race", true);
    g_string_append(left, left->len ? " within a warp" : "");
    list_count(left, counts[RULE_DIVERGENT_BARRIER], "divergent barrier", true);
    if (left->len)
        g_string_append(g_string_prepend(left, "Not safe to run yet: "), " left.");
    return g_string_free(left, false);
}

static void sum_up_edits(const Report *report, const Tally *tally, const NextSteps *next, Page *page)
{
    const bool edited = report->edits->len > 0;
    g_autofree char *unsafe = summary_of_what_is_unsafe(report);
    if (*unsafe)
        page_add(page, STYLE_ERROR, "%s ", unsafe);
    if (edited)
        add_edits(report, tally, page);
    else
        page_add(page, STYLE_BOLD, "No edits to make in %u file%s.", tally->named_files,
                 plural(tally->named_files));
    g_autofree char *compiled =
        report->verification && report->verification->ports ? compilation_clause(report->verification) : NULL;
    if (compiled && !edited)
        page_add(page, STYLE_PLAIN, " They were %s.", compiled);
    add_kept(page, tally);
    add_problems(page, report);
    if (report->verification && report->verification->only_ran && report->verification->nvcc_version)
        add_trial(page, report->verification);

    g_autofree char *left = summary_of_what_is_left(report);
    if (*left)
        page_add(page, STYLE_WARNING, " %s: %s.", *unsafe ? "Also left" : "Left", left);
    else if (saw_everything(report) && !*unsafe)
        page_add(page, STYLE_GOOD, " %s to %s.",
                 edited && next->apply ? "It leaves nothing" : "Nothing is left",
                 report->partly_audited ? "migrate" : "do");

    const Finding *open = first_open_finding(report);
    if (may_be_repaired(report) && edited && report->fate == EDITS_MAILED)
        page_add(page, STYLE_PLAIN, " With --repair it may mend some of them.");
    if (edited && next->apply)
        page_add(page, STYLE_PLAIN, " To apply it, run: %s", next->apply);
    else if (may_be_repaired(report))
        suggest_trying_repair(page, next);
    else if (open)
        suggest_explain(page, open);
    else if (report->partly_audited)
        page_add(page, STYLE_PLAIN, " To audit the tree, run: shflsync check%s", next->arguments);
}

static void sum_up_refusal(const Report *report, const NextSteps *next, Page *page)
{
    if (!report->verification || !report->verification->rejected) {
        page_add(page, STYLE_ERROR, "The edits were not written.");
        page_add(page, STYLE_PLAIN, " To see them, run: shflsync diff%s", next->arguments);
        return;
    }
    const unsigned rejected = compilation_count(report->verification, UNIT_REJECTED);
    if (rejected)
        page_add(page, STYLE_ERROR, "nvcc %s rejected the edits in %u file%s, so nothing was written.",
                 report->verification->nvcc_version, rejected, plural(rejected));
    else
        page_add(page, STYLE_ERROR, "The edits fail the trial run, so nothing was written.");
    page_add(page, STYLE_PLAIN, " To see them, run: shflsync diff%s", next->arguments);
}

void summary_line(const Report *report, const NextSteps *next, Page *page)
{
    const Tally tally = report_tally(report);
    if (report->fate == EDITS_UNUSED)
        sum_up_findings(report, &tally, next, page);
    else if (report->fate == EDITS_REFUSED)
        sum_up_refusal(report, next, page);
    else
        sum_up_edits(report, &tally, next, page);
    page_newline(page);
}

static void add_comparison(Page *page, const Report *report)
{
    const Verification *verification = report->verification;
    unsigned differences = 0, others = 0;
    EACH (Finding, finding, report->findings)
        if (finding->witness && finding->is_new)
            ++*(finding->rule == RULE_CHANGED_RESULT ? &differences : &others);
    g_autoptr(GString) found = g_string_new(NULL);
    list_count(found, differences, "difference", true);
    list_count(found, others, "new fault", true);
    page_add(page, found->len || !verification->compared_kernels ? STYLE_ERROR : STYLE_GOOD,
             " Compared %u of %u kernel%s with %s", verification->compared_kernels, verification->kernels,
             plural(verification->kernels), verification->revision);
    if (found->len)
        page_add(page, STYLE_ERROR, ": %s.", found->str);
    else if (verification->compared_kernels)
        page_add(page, STYLE_GOOD, " (%u of %u site%s): no difference.", verification->compared_sites,
                 verification->compiled_sites, plural(verification->compiled_sites));
    else
        page_add(page, STYLE_ERROR, ".");
}

void summary_of_verify(const Report *report, const NextSteps *next, Page *page)
{
    const Verification *verification = report->verification;
    const unsigned units = verification->units->len, good = compilation_count(verification, UNIT_COMPILES);
    g_autofree char *targets = compilation_architectures(verification);
    if (units)
        page_add(page, good == units ? STYLE_GOOD : STYLE_ERROR,
                 "%u of %u file%s compiled with nvcc %s for %s.", good, units, plural(units),
                 verification->nvcc_version, targets);
    else
        page_add(page, STYLE_WARNING, "Not verified: there is no CUDA file to compile.");
    add_problems(page, report);

    if (good || verification->kernels)
        add_trial(page, verification);
    if (verification->revision && verification->ran && !verification->rejected)
        add_comparison(page, report);

    const Tally tally = report_tally(report);
    unsigned witnesses = 0;
    EACH (Finding, finding, report->findings)
        witnesses += finding->witness && !finding->is_new;
    if (witnesses)
        page_add(page, STYLE_WARNING, " %u warning%s.", witnesses, plural(witnesses));
    const unsigned sites = tally.migrated_sites + tally.unmigrated_sites;
    if (sites)
        page_add(page, STYLE_PLAIN, " Left: %u legacy site%s. Next: shflsync %s%s", sites, plural(sites),
                 tally.migrated_sites ? "fix" : "check", next->arguments);
    else if (good < units)
        page_add(page, STYLE_PLAIN, " If nvcc lacks the build's flags, give them with -p, -I or -D.");
    else if (units && !verification->revision)
        page_add(page, STYLE_PLAIN, " To have the masks analysed for all inputs, run: shflsync check%s",
                 next->arguments);
    page_newline(page);
}
