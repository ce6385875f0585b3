// A witness against an edit that shflsync planned is a fault of the analysis: the site is planned again with
// votes everywhere, and left alone if that fails too. Any other witness is a warning.
#include "tool/witnesses.h"

#include "lib/pp/suppression.h"
#include "lib/report/console.h"

static bool on_same_line(Span a, Span b)
{
    return a.file == b.file &&
           source_position(a.file, a.offset).line == source_position(b.file, b.offset).line;
}

// The analysis may name any call on the way to the fault, and either end of a race.
static bool says_the_same(const Finding *known, const Finding *warning)
{
    const bool both_about_mask = rule_get(known->rule)->priority && rule_get(warning->rule)->priority;
    if (known->severity == SEVERITY_NOTE || (known->rule != warning->rule && !both_about_mask))
        return false;
    EACH (LaneGroup, group, known->witness ? NULL : warning->witness->groups) {
        EACH_ITEM (SourceStep, step, group->trace)
            if (on_same_line(known->span, step->span))
                return true;
        if (warning->rule != RULE_IMPLICIT_WARP_SYNC)
            break;
    }
    return on_same_line(known->span, warning->span);
}

static bool waits_at_divergent_barrier(const Result *result, const Witness *witness)
{
    EACH (Finding, known, result->findings)
        EACH (LaneGroup, group, known->rule == RULE_DIVERGENT_BARRIER ? witness->groups : NULL)
            if (!group->names_lanes && group->trace->len &&
                on_same_line(known->span, g_array_index(group->trace, SourceStep, 0).span))
                return true;
    return false;
}

void witnesses_excuse_masks(const Result *result, Verification *verification)
{
    for (guint i = verification->disproved->len; i-- > 0;)
        if (waits_at_divergent_barrier(result, ((Finding *)verification->disproved->pdata[i])->witness))
            g_ptr_array_remove_index(verification->disproved, i);
}

static bool is_on_edited_line(const Result *result, Span span)
{
    EACH (Finding, finding, result->findings)
        if (finding->fixed && on_same_line(finding->span, span))
            return true;
    return false;
}

static void insert_in_order(GPtrArray *findings, Finding *finding)
{
    guint at = 0;
    for (; at < findings->len; at++) {
        const Span span = ((Finding *)findings->pdata[at])->span;
        if (span.file == finding->span.file ? span.offset > finding->span.offset
                                            : strcmp(span.file->path, finding->span.file->path) > 0)
            break;
    }
    g_ptr_array_insert(findings, (gint)at, finding);
}

static bool needs_lockstep(const Finding *warning)
{
    return warning->rule == RULE_IMPLICIT_WARP_SYNC || warning->rule == RULE_DIVERGENT_BARRIER;
}

static void report_warning(Result *result, const Finding *warning)
{
    EACH (Finding, known, result->findings) {
        if (known->fixed || !says_the_same(known, warning))
            continue;
        if (!known->witness || warning->is_new > known->is_new) {
            witness_unref(known->witness);
            known->witness = witness_ref(warning->witness);
        }
        known->is_new |= warning->is_new;
        known->severity = known->is_new ? SEVERITY_ERROR : known->severity;
        return;
    }
    Finding *finding =
        finding_new(warning->rule, warning->severity, warning->span, g_strdup(warning->message));
    finding->only_witnessed = true;
    finding->needs_lockstep = needs_lockstep(warning);
    finding->is_new = warning->is_new;
    finding->witness = witness_ref(warning->witness);
    insert_in_order(result->findings, finding);
}

void witnesses_report(Result *result, const Verification *verification, const Settings *settings,
                      bool edits_only)
{
    EACH (Finding, warning, verification->warnings)
        if (settings->enabled_rules >> warning->rule & 1 && !is_suppressed(warning->rule, warning->span) &&
            (!edits_only || warning->is_new || needs_lockstep(warning) ||
             is_on_edited_line(result, warning->span)))
            report_warning(result, warning);
}

bool witnesses_show_new_fault(const Result *result)
{
    EACH (Finding, finding, result->findings)
        if (finding->is_new)
            return true;
    return false;
}

Setbacks setbacks_new(void)
{
    return (Setbacks){g_ptr_array_new_with_free_func(finding_free), notes_new()};
}

void setbacks_clear(Setbacks *setbacks)
{
    g_ptr_array_unref(setbacks->evidence);
    g_ptr_array_unref(setbacks->voted);
}

static gboolean same_site(gconstpointer a, gconstpointer b)
{
    const Finding *left = a, *right = b;
    return left->span.file == right->span.file && left->span.offset == right->span.offset;
}

static bool is_listed(const GPtrArray *notes, Span span)
{
    EACH (Note, note, notes)
        if (note->span.file == span.file && note->span.offset == span.offset)
            return true;
    return false;
}

bool setbacks_add(Setbacks *setbacks, const Verification *verification, GPtrArray *withheld)
{
    g_autoptr(GPtrArray) handled = g_ptr_array_new();
    EACH (Finding, site, verification->disproved) {
        if (g_ptr_array_find_with_equal_func(handled, site, same_site, NULL) ||
            is_listed(withheld, site->span))
            continue;
        g_ptr_array_add(handled, site);
        guint earlier;
        if (g_ptr_array_find_with_equal_func(setbacks->evidence, site, same_site, &earlier)) {
            g_ptr_array_remove_index(setbacks->evidence, earlier);
            note_add(withheld, site->span,
                     g_strdup("it fails the trial run even with a ballot at every branch"));
        } else {
            note_add(setbacks->voted, site->span,
                     g_strdup("the trial run disproved the mask that the analysis chose"));
        }
        Finding *evidence = finding_new(site->rule, site->severity, site->span, g_strdup(site->message));
        evidence->witness = witness_ref(site->witness);
        g_ptr_array_add(setbacks->evidence, evidence);
    }
    return handled->len > 0;
}

void setbacks_report(const Setbacks *setbacks, Result *result, bool is_refused)
{
    EACH (Finding, evidence, setbacks->evidence) {
        guint index;
        if (!g_ptr_array_find_with_equal_func(result->findings, evidence, same_site, &index))
            continue;
        Finding *site = result->findings->pdata[index];
        const char *outcome = !site->fixed ? "the site is left as it is"
                              : is_refused ? "nothing is written"
                                           : "it now has a ballot at every branch, and passes";
        console_warning(
            "%s:%u: the trial run disproved the mask that shflsync planned, which is a fault of its "
            "analysis unless the kernel was already broken; %s",
            site->span.file->path, source_position(site->span.file, site->span.offset).line, outcome);
        note_add(site->notes, site->span,
                 g_strdup_printf("with the mask that was planned %s, a trial run showed: %s",
                                 site->fixed ? "first" : "last", evidence->message));
        site->witness = witness_ref(evidence->witness);
    }
}
