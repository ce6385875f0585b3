// The commit message of a patch: why, the masks, the assumptions, what is left, and what nvcc saw.
// Text from the tree appears only in indented lists, where git cannot take it for the start of the diff.
#include "lib/assumption.h"
#include "lib/files/paths.h"
#include "lib/report/compilation.h"
#include "lib/report/mail.h"
#include "lib/report/places.h"
#include "lib/report/summary.h"

#include <string.h>

enum { MESSAGE_WIDTH = 72, MOST_LINES = 60 };

typedef struct {
    const Report *report;
    const Settings *settings;
    MailPart part;
    const char *base;
    Tally tally;
    Page page;
    guint room;  // the most items that one list may show
    guint items; // that the list at hand has had
} Draft;

static void G_GNUC_PRINTF(3, 4) add_wrapped(Draft *draft, const char *opening, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!*opening)
        page_newline(&draft->page);
    page_wrap(&draft->page, opening, text, MESSAGE_WIDTH);
}

#define add_paragraph(draft, ...) add_wrapped(draft, "", __VA_ARGS__)
#define add_item(draft, ...) add_wrapped(draft, "- ", __VA_ARGS__)

static char *place(const char *base, Span span)
{
    return g_strdup_printf("%s:%u", places_path(base, span.file),
                           source_position(span.file, span.offset).line);
}

// Whether the list has room for one more.
static bool next_item(Draft *draft)
{
    return ++draft->items <= draft->room;
}

static void end_list(Draft *draft)
{
    if (draft->items > draft->room)
        add_item(draft, draft->room ? "and %u more" : "%u, which are too many to list",
                 draft->items - draft->room);
    draft->items = 0;
}

// The same for all findings that have one cause.
static char *reason_for(const Draft *draft, const Finding *finding)
{
    const Note *cause = finding->cause && finding->verdict == VERDICT_COMPUTED
                            ? finding->notes->pdata[finding->cause - 1]
                            : NULL;
    if (cause) {
        g_autofree char *where = place(draft->base, cause->span);
        return g_strdup_printf("%s (%s)", cause->message, where);
    }
    if (finding->fixed && finding->needs_lockstep)
        return g_strdup_printf("the lanes of a warp exchange data in '%s'", finding->function);
    // A verdict's message opens with the primitive's name.
    const char *why = finding->verdict ? strstr(finding->message, ": ") : NULL;
    return g_strdup(why ? why + 2 : finding->message);
}

static void add_group(Draft *draft, const char *reason, const GPtrArray *group)
{
    const Finding *first = group->pdata[0];
    bool in_one_function = first->function && !strstr(reason, first->function);
    EACH (Finding, finding, group)
        in_one_function &= g_strcmp0(finding->function, first->function) == 0;
    g_autofree char *site = place(draft->base, first->span);
    if (group->len == 1)
        add_item(draft, "%s: %s", site, reason);
    else
        add_item(draft, "%u sites%s%s, from %s on: %s", group->len, in_one_function ? " in " : "",
                 in_one_function ? first->function : "", site, reason);
}

static void list_findings(Draft *draft, const char *heading, Verdict verdict, bool fixed)
{
    g_autoptr(GPtrArray) reasons = g_ptr_array_new();
    g_autoptr(GHashTable) groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    EACH (Finding, finding, draft->report->findings) {
        if (finding->verdict != verdict || finding->fixed != fixed ||
            (!fixed && finding->severity == SEVERITY_NOTE))
            continue;
        g_autofree char *reason = reason_for(draft, finding);
        GPtrArray *group = g_hash_table_lookup(groups, reason);
        if (!group) {
            g_ptr_array_add(reasons, reason);
            g_hash_table_insert(groups, g_steal_pointer(&reason), group = g_ptr_array_new());
        }
        g_ptr_array_add(group, finding);
    }
    if (!reasons->len)
        return;
    add_paragraph(draft, "%s", heading);
    page_newline(&draft->page);
    EACH (char, reason, reasons)
        if (next_item(draft))
            add_group(draft, reason, g_hash_table_lookup(groups, reason));
    end_list(draft);
}

static void add_subject(Draft *draft)
{
    bool shuffles = false, votes = false, ptx = false, masks = false, barriers = false;
    EACH (Finding, finding, draft->report->findings)
        if (finding->fixed) {
            shuffles |= finding->rule == RULE_LEGACY_SHUFFLE;
            votes |= finding->rule == RULE_LEGACY_VOTE;
            ptx |= finding->rule == RULE_LEGACY_PTX;
            barriers |= finding->rule == RULE_IMPLICIT_WARP_SYNC;
            masks |= finding->rule != RULE_BROKEN_GUARD && finding->rule != RULE_IMPLICIT_WARP_SYNC;
        }
    const char *subject = "Fix the CUDA version guards of warp primitives";
    if (draft->part.topic == MAIL_PORT)
        subject = "Build with current CUDA toolkits";
    else if (ptx || (shuffles && votes))
        subject = "Use the _sync forms of CUDA's warp primitives";
    else if (shuffles)
        subject = "Use the _sync forms of CUDA's warp shuffles";
    else if (votes)
        subject = "Use the _sync forms of CUDA's warp votes";
    else if (masks)
        subject = "Fix the lane masks of CUDA warp primitives";
    else if (barriers)
        subject = "Add __syncwarp where lanes exchange shared data";
    page_add(&draft->page, STYLE_PLAIN, "%s", subject);
    page_newline(&draft->page);
}

static void add_reason(Draft *draft)
{
    unsigned races = 0;
    EACH (Finding, finding, draft->report->findings)
        races += finding->fixed && finding->rule == RULE_IMPLICIT_WARP_SYNC;
    if (draft->part.topic == MAIL_PORT)
        add_paragraph(
            draft,
            "Newer toolkits have dropped old GPUs, functions and texture references. The sources still "
            "build with older toolkits; a build file does unless its item below says that it drops a GPU.");
    else if (draft->tally.migrated_sites)
        add_paragraph(
            draft, "The warp shuffles and votes without _sync do not compile for sm_70 or newer since CUDA "
                   "10.1, and CUDA 13 has no older target. Their replacements take a mask of the lanes "
                   "that make the call together. A wrong mask compiles without a warning, and can hang "
                   "or give wrong results.");
    else if (!races || races < draft->tally.repaired)
        add_paragraph(draft, "A warp primitive must name exactly the lanes that call it together, and its "
                             "version guard must pick the form that the toolkit has. The compiler checks "
                             "neither, and a mistake can hang or give wrong results on newer GPUs.");
    if (races)
        add_paragraph(draft, "Since Volta the lanes of a warp need not run in lockstep, so they need a "
                             "__syncwarp to exchange data through "
                             "shared memory. Each one that is added names exactly the lanes that reach it.");

    const unsigned full = draft->tally.migrated[VERDICT_FULL];
    if (full && full == draft->tally.migrated_sites)
        add_paragraph(draft, "The whole warp reaches every migrated site, so the mask is the full one.");
    else if (full)
        add_paragraph(draft, "The whole warp reaches %u of the %u migrated site%s, so %s the full mask.",
                      full, draft->tally.migrated_sites, plural(draft->tally.migrated_sites),
                      full == 1 ? "that one takes" : "those take");
}

static void add_standing_assumptions(Draft *draft)
{
    const Settings *settings = draft->settings;
    int used = 0;
    EACH (Finding, finding, draft->report->findings)
        used |= finding->fixed ? finding->assumptions : 0;
    if (!used && !settings->whole_warps && !settings->launches->len)
        return;
    add_paragraph(draft, "The choice of masks assumes that:");
    page_newline(&draft->page);
    EACH_ASSUMPTION (one, used)
        add_item(draft, "%s", assumption_text(one));
    if (settings->whole_warps)
        add_item(draft, "blockDim.x is a multiple of 32 where the launch does not show it");
    EACH_ITEM (LaunchShape, launch, settings->launches)
        if (next_item(draft))
            add_item(draft, "%s is launched with blocks of %d x %d x %d threads", launch->kernel,
                     launch->block[0], launch->block[1], launch->block[2]);
    end_list(draft);
}

static void add_guards(Draft *draft)
{
    if (!draft->tally.migrated_sites)
        return;
    if (draft->settings->guard == GUARD_NONE)
        add_paragraph(draft, "The code now needs CUDA 9 or newer.");
    else
        add_paragraph(draft,
                      "Version guards keep the old forms for toolkits before CUDA 9. Those branches were "
                      "not compiled.");
}

static void add_what_is_left(Draft *draft)
{
    g_autofree char *unsafe = summary_of_what_is_unsafe(draft->report),
                    *left = summary_of_what_is_left(draft->report);
    if (draft->part.barriers_follow)
        add_paragraph(draft, "The next patch adds the barriers that this code needs on sm_70 and newer.");
    if (*unsafe)
        add_paragraph(draft, "%s", unsafe);
    if (*left)
        add_paragraph(draft, "Left: %s.", left);
}

static void add_build_lines(Draft *draft)
{
    if (!draft->report->advice || !draft->report->advice->len)
        return;
    add_paragraph(draft, "These lines of the build still ask for architectures that are gone:");
    page_newline(&draft->page);
    EACH (Note, note, draft->report->advice) {
        g_autofree char *line = place(draft->base, note->span);
        if (next_item(draft))
            add_item(draft, "%s: %s", line, note->message);
    }
    end_list(draft);
}

static void add_verification(Draft *draft)
{
    const Verification *verification = draft->report->verification;
    if (!verification || !verification->nvcc_version) {
        add_paragraph(draft, "The change is not verified: it was neither compiled with nvcc nor run.");
        return;
    }
    g_autofree char *clause = compilation_clause(verification);
    add_paragraph(
        draft, "The %s is %s. %s, and nothing was run on a GPU.",
        draft->part.total > 1 && !draft->part.barriers_follow ? "series" : "change", clause,
        verification->executed_sites
            ? "The trial run executed the compiled kernels on a CPU with made-up inputs, and found no fault "
              "in these masks, and no difference in the results that it compared. That is no proof"
        : verification->edited_sites ? "A compiler cannot check masks"
                                     : "The build files were not run");
    page_newline(&draft->page);
    EACH (UnitReport, unit, verification->units) {
        g_autofree char *path = places_typed_path(draft->base, unit->path);
        const CompileError *cause = unit->errors && unit->errors->len ? unit->errors->pdata[0] : NULL;
        if (next_item(draft))
            add_item(draft, "%s %s%s%s%s", path, compilation_outcome(unit->outcome), cause ? ": " : "",
                     cause ? cause->message : "", unit->partial ? "; " COMPILED_IN_PART : "");
    }
    end_list(draft);
    EACH (Finding, finding, verification->unreached) {
        g_autofree char *site = place(draft->base, finding->span);
        if (next_item(draft))
            add_item(draft, "%s was not reached by the compiler", site);
    }
    EACH (Span, span, verification->unexecuted) {
        g_autofree char *site = place(draft->base, *span);
        if (next_item(draft))
            add_item(draft, "%s was compiled, but not executed", site);
    }
    EACH (Span, span, verification->uncompared) {
        g_autofree char *site = place(draft->base, *span);
        if (next_item(draft))
            add_item(draft, "%s was executed, but not compared", site);
    }
    end_list(draft);
}

static GString *message_with_room(const Report *report, const Settings *settings, MailPart part, guint room)
{
    g_autofree char *base = places_base(report->tree);
    Draft draft = {report, settings, part, base, report_tally(report), page_new(false), room, 0};
    add_subject(&draft);
    add_reason(&draft);
    list_findings(&draft, "Part of the warp may stay away from these sites, so they have masks of their own:",
                  VERDICT_COMPUTED, true);
    list_findings(&draft,
                  "These masks are assumed, as the tree does not show which lanes arrive:", VERDICT_ASSUMED,
                  true);
    list_findings(&draft,
                  part.topic == MAIL_PORT ? "These obstacles are removed:"
                                          : "These faults in existing code are repaired:",
                  VERDICT_NONE, true);
    add_standing_assumptions(&draft);
    add_guards(&draft);
    add_what_is_left(&draft);
    list_findings(&draft, "These sites are not migrated, and need an edit by hand:", VERDICT_MANUAL, false);
    list_findings(&draft, "These faults remain:", VERDICT_NONE, false);
    add_build_lines(&draft);
    add_verification(&draft);
    add_paragraph(&draft, "Made with shflsync " SHFLSYNC_VERSION ".");
    return draft.page.text;
}

GString *mail_message(const Report *report, const Settings *settings, MailPart part)
{
    for (guint room = MOST_LINES / 2;; room--) {
        GString *message = message_with_room(report, settings, part, room);
        guint lines = 0;
        for (gsize i = 0; i < message->len; i++)
            lines += message->str[i] == '\n';
        if (lines <= MOST_LINES || !room)
            return message;
        g_string_free(message, TRUE);
    }
}
