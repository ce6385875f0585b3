// "Verified" is said only of sites that were compiled, executed and compared, so every wording here starts
// from those counts and not from whether nvcc was content.
#include "lib/report/compilation.h"

enum { LISTED_ERRORS = 3, LISTED_REJECTIONS = 20 };

const char *compilation_outcome(UnitOutcome outcome)
{
    static const char *const words[] = {
        [UNIT_COMPILES] = "compiles",
        [UNIT_FAILS_AT_MANUAL_SITES] = "compiles except at its manual sites",
        [UNIT_FAILS_ANYWAY] = "fails for reasons that the edits did not add",
        [UNIT_TIMED_OUT] = "made nvcc time out (SHFLSYNC_NVCC_TIMEOUT sets the limit)",
        [UNIT_REJECTED] = "does not compile",
    };
    return words[outcome];
}

unsigned compilation_count(const Verification *verification, UnitOutcome outcome)
{
    unsigned count = 0;
    EACH (UnitReport, unit, verification->units)
        count += unit->outcome == outcome;
    return count;
}

char *compilation_architectures(const Verification *verification)
{
    GString *list = g_string_new(NULL);
    const GPtrArray *names = verification->architectures;
    for (guint i = 0; i < names->len; i++) {
        const char *separator = i + 1 == names->len ? " and " : ", ";
        g_string_append_printf(list, "%s%s", i ? separator : "", (char *)names->pdata[i]);
    }
    return g_string_free(list, false);
}

static void add_error(Page *page, const CompileError *error, bool rejected, bool detailed)
{
    if (error->line)
        page_add(page, STYLE_BOLD, "%s:%u: ", error->path, error->line);
    else
        page_add(page, STYLE_BOLD, "%s: ", error->path);
    page_add(page, rejected ? STYLE_ERROR : STYLE_NOTE, rejected ? "error: " : "note: ");
    page_add(page, STYLE_PLAIN, "%s [nvcc%s%s]", error->message, error->architecture ? " " : "",
             error->architecture ? error->architecture : "");
    page_newline(page);
    if (detailed && error->source) {
        page_add(page, STYLE_PLAIN, "%5u | %s", error->line, error->source);
        page_newline(page);
    }
}

static void add_unit(Page *page, const UnitReport *unit, const char *targets, bool rejects, bool detailed,
                     bool verbose)
{
    const bool rejected = unit->outcome == UNIT_REJECTED && rejects,
               compiles = unit->outcome == UNIT_COMPILES;
    page_add(page, STYLE_BOLD, "%s: ", unit->path);
    page_add(page,
             compiles   ? STYLE_GOOD
             : rejected ? STYLE_ERROR
                        : STYLE_WARNING,
             "%s", compilation_outcome(unit->outcome));
    if (compiles)
        page_add(page, STYLE_PLAIN, " for %s", targets);
    if (unit->partial)
        page_add(page, STYLE_PLAIN, "; %s", COMPILED_IN_PART);
    page_newline(page);

    // Manual sites have been listed as findings.
    if (!unit->errors || (unit->outcome == UNIT_FAILS_AT_MANUAL_SITES && !verbose))
        return;
    const guint most = rejected ? LISTED_REJECTIONS : LISTED_ERRORS;
    const guint listed = verbose ? unit->errors->len : MIN(unit->errors->len, most);
    for (guint i = 0; i < listed; i++)
        add_error(page, unit->errors->pdata[i], rejected, detailed);
    if (listed < unit->errors->len) {
        page_add(page, STYLE_BOLD, "%s: ", unit->path);
        page_add(page, STYLE_NOTE, "note: ");
        page_add(page, STYLE_PLAIN, "--verbose lists %u more", unit->errors->len - listed);
        page_newline(page);
    }
}

void compilation_details(const Verification *verification, bool detailed, bool verbose, Page *page)
{
    g_autofree char *targets = compilation_architectures(verification);
    EACH (UnitReport, unit, verification->units)
        if (verification->ports ? verbose || unit->outcome >= UNIT_TIMED_OUT
                                : !verification->only_ran || unit->outcome != UNIT_COMPILES)
            add_unit(page, unit, targets, verification->rejected, detailed, verbose);
    if (verification->rejected)
        return;
    EACH (Finding, finding, verification->unreached) {
        page_heading(page, finding->span, STYLE_NOTE, "note");
        page_add(page, STYLE_PLAIN, "not verified: nvcc made no code for this site");
        page_newline(page);
    }
    EACH (char, note, verification->notes) {
        page_add(page, STYLE_NOTE, "note: ");
        page_add(page, STYLE_PLAIN, "%s", note);
        page_newline(page);
    }
    EACH (Span, span, verbose ? verification->unexecuted : NULL) {
        page_heading(page, *span, STYLE_NOTE, "note");
        page_add(page, STYLE_PLAIN, "compiled, but the trial run did not get here");
        page_newline(page);
    }
    EACH (Span, span, verbose ? verification->uncompared : NULL) {
        page_heading(page, *span, STYLE_NOTE, "note");
        page_add(page, STYLE_PLAIN, "executed, but its results were not compared with the old code's");
        page_newline(page);
    }
}

static void add_failures(GString *clause, const Verification *verification)
{
    const unsigned units = verification->units->len, good = compilation_count(verification, UNIT_COMPILES);
    unsigned partial = 0;
    EACH (UnitReport, unit, verification->units)
        partial += unit->partial;
    if (partial)
        g_string_append_printf(clause, "; of %u file%s only device code was compiled", partial,
                               plural(partial));
    if (good + partial < units)
        g_string_append_printf(clause, "; %u of %u file%s did not compile", units - good - partial, units,
                               plural(units));
}

static void add_build_units(GString *clause, const Verification *verification)
{
    unsigned units = 0, good = 0;
    EACH (UnitReport, unit, verification->units) {
        units += unit->is_of_build;
        good += unit->is_of_build && unit->outcome == UNIT_COMPILES;
    }
    g_string_append_printf(clause, "%s%u of %u unit%s compile%s", verification->edited_sites ? "; " : "",
                           good, units, plural(units), units == 1 ? "s" : "");
}

char *compilation_clause(const Verification *verification)
{
    if (!verification)
        return g_strdup("not verified");
    if (!verification->nvcc_version)
        return g_strdup("not verified (no nvcc on PATH)");

    const unsigned edited = verification->edited_sites, reached = verification->reached_sites;
    const unsigned good = compilation_count(verification, UNIT_COMPILES);
    g_autofree char *targets = compilation_architectures(verification);
    GString *clause = g_string_new(NULL);
    if (!edited && verification->ports)
        g_string_printf(clause, "checked with nvcc %s for %s (", verification->nvcc_version, targets);
    else if (edited ? !reached : !good)
        g_string_printf(clause, "not verified (nvcc %s reached no edit", verification->nvcc_version);
    else if (edited)
        g_string_printf(clause, "%s with nvcc %s for %s (%u of %u site%s reached",
                        !verification->executed_sites            ? "compiled, but not run,"
                        : verification->compared_sites == edited ? "verified"
                                                                 : "partly verified",
                        verification->nvcc_version, targets, reached, edited, plural(edited));
    else
        g_string_printf(clause, "compiled with nvcc %s for %s (%u file%s", verification->nvcc_version,
                        targets, good, plural(good));
    (verification->ports ? add_build_units : add_failures)(clause, verification);
    g_string_append_c(clause, ')');
    if (verification->executed_sites)
        g_string_append_printf(
            clause, " and a trial run (%u executed, %u in a diverged warp), %u compared with the old code",
            verification->executed_sites, verification->diverged_sites, verification->compared_sites);
    return g_string_free(clause, false);
}

char *compilation_run_sentence(const Verification *verification)
{
    const unsigned sites = verification->compiled_sites;
    GString *text = g_string_new(NULL);
    if (verification->kernels)
        g_string_printf(text, "Ran %u kernel%s (%u of %u compiled site%s executed, %u in a diverged warp",
                        verification->kernels, plural(verification->kernels), verification->executed_sites,
                        sites, plural(sites), verification->diverged_sites);
    else
        g_string_assign(text,
                        "Ran nothing (no compiled kernel has a warp operation, a barrier or shared memory");
    add_failures(text, verification);
    return g_string_free(g_string_append(text, ")."), false);
}
