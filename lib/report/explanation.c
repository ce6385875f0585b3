// A route is printed from its launch down to the site. Its picture has a column for each lane and a row for
// each run of warps that look alike.
#include "lib/report/explanation.h"

#include "lib/report/report.h"
#include "lib/rule.h"

#include <string.h>

enum { WARP_SIZE = 32, LANES_IN_GROUP = 8, PROSE_WIDTH = 80, ROW_LABEL_WIDTH = 12 };

static const char *const verdict_meanings[] = {
    [VERDICT_FULL] = "the whole warp arrives, from every caller, so the mask is 0xffffffffu",
    [VERDICT_COMPUTED] = "some lanes may stay away, so a ballot gives the mask where they diverge",
    [VERDICT_ASSUMED] = "the tree cannot tell which lanes arrive, so the mask rests on an assumption",
    [VERDICT_KEPT] = "this call must stay as it is",
    [VERDICT_MANUAL] = "no safe edit is known, so it is left to you",
};

// The lanes that a warp has: the last of a block may be short.
static uint32_t existing_lanes(const Route *route, int warp)
{
    const int count = CLAMP(route->threads - warp * WARP_SIZE, 0, WARP_SIZE);
    return (uint32_t)((UINT64_C(1) << count) - 1);
}

static void add_row(Page *page, int first_warp, int last_warp, uint32_t arrive, uint32_t exist)
{
    g_autofree char *label = first_warp == last_warp ? g_strdup_printf("warp %d", first_warp)
                                                     : g_strdup_printf("warps %d-%d", first_warp, last_warp);
    page_add(page, STYLE_PLAIN, "  %-*s", ROW_LABEL_WIDTH, label);
    for (int lane = 0; lane < WARP_SIZE; lane++) {
        if (lane % LANES_IN_GROUP == 0)
            page_add(page, STYLE_PLAIN, " ");
        if (arrive >> lane & 1)
            page_add(page, STYLE_GOOD, "#");
        else
            page_add(page, STYLE_PLAIN, exist >> lane & 1 ? "." : "-");
    }
    page_add(page, STYLE_PLAIN, "  0x%08x", arrive);
    page_newline(page);
}

static void add_picture(Page *page, const Route *route)
{
    const int warps = MIN((route->threads + WARP_SIZE - 1) / WARP_SIZE, (int)G_N_ELEMENTS(route->arrive));
    page_add(page, STYLE_PLAIN, "  %-*s 0        8        16       24", ROW_LABEL_WIDTH, "lane");
    page_newline(page);
    int arriving = 0;
    for (int first = 0, last = 0; first < warps; first = ++last) {
        const uint32_t exist = existing_lanes(route, first), arrive = route->arrive[first] & exist;
        while (last + 1 < warps && existing_lanes(route, last + 1) == exist &&
               (route->arrive[last + 1] & exist) == arrive)
            last++;
        add_row(page, first, last, arrive, exist);
        arriving += __builtin_popcount(arrive) * (last - first + 1);
    }
    page_add(page, STYLE_PLAIN, "  %d of %d threads reach the site (# arrives, . does not%s).", arriving,
             route->threads, route->threads % WARP_SIZE ? ", - does not exist" : "");
    page_newline(page);
}

static void add_steps(Page *page, const GPtrArray *steps)
{
    EACH (Note, step, steps) {
        page_heading(page, step->span, STYLE_NOTE, "note");
        page_add(page, STYLE_PLAIN, "%s", step->message);
        page_newline(page);
        page_excerpt(page, step->span, STYLE_NOTE);
    }
}

static bool is_on_a_route(const Finding *finding, const Note *note)
{
    EACH (Route, route, finding->routes)
        EACH (Note, step, route->steps)
            if (step->span.file == note->span.file && step->span.offset == note->span.offset &&
                strcmp(step->message, note->message) == 0)
                return true;
    return false;
}

// Routes that can be drawn say the most.
static int drawn_first(const void *a, const void *b)
{
    return ((*(Route *const *)b)->threads > 0) - ((*(Route *const *)a)->threads > 0);
}

void explain_finding(const Finding *finding, Page *page)
{
    report_finding(finding, page);
    g_autoptr(GPtrArray) other_notes = g_ptr_array_new();
    EACH (Note, note, finding->notes)
        if (!is_on_a_route(finding, note))
            g_ptr_array_add(other_notes, note);
    add_steps(page, other_notes);

    if (finding->verdict != VERDICT_NONE) {
        page_newline(page);
        page_add(page, STYLE_BOLD, "Verdict: %s", verdict_name(finding->verdict));
        page_add(page, STYLE_PLAIN, " (%s).", verdict_meanings[finding->verdict]);
        page_newline(page);
    }
    report_assumptions(finding, page);
    g_autoptr(GPtrArray) routes = g_ptr_array_new();
    EACH (Route, route, finding->routes)
        g_ptr_array_add(routes, route);
    g_ptr_array_sort(routes, drawn_first);
    unsigned number = 0;
    EACH (Route, route, routes) {
        page_newline(page);
        page_add(page, STYLE_BOLD, "Path %u of %u:", ++number, routes->len);
        page_newline(page);
        add_steps(page, route->steps);
        if (route->threads > 0) {
            add_picture(page, route);
        } else {
            page_add(page, STYLE_PLAIN, "  The lanes on this path cannot be drawn from the source alone.");
            page_newline(page);
        }
    }
}

static void add_example(Page *page, const char *title, const char *code)
{
    page_newline(page);
    page_add(page, STYLE_BOLD, "%s", title);
    page_newline(page);
    page_newline(page);
    for (size_t length; *code; code += length + (code[length] == '\n')) {
        length = strcspn(code, "\n");
        page_add(page, STYLE_PLAIN, "%s%.*s", length ? "    " : "", (int)length, code);
        page_newline(page);
    }
}

void explain_rule(RuleId id, Page *page)
{
    const Rule *rule = rule_get(id);
    page_add(page, STYLE_BOLD, "%s", rule->name);
    page_add(page, STYLE_PLAIN, " (%s): %s", severity_name(rule->severity), rule->summary);
    page_newline(page);
    g_auto(GStrv) paragraphs = g_strsplit(rule->help, "\n\n", -1);
    for (char **paragraph = paragraphs; *paragraph; paragraph++) {
        page_newline(page);
        page_wrap(page, "", *paragraph, PROSE_WIDTH);
    }
    add_example(page, "Before:", rule->before);
    add_example(page, "After:", rule->after);
    page_newline(page);
    page_add(page, STYLE_PLAIN, "To pass over one line: // shflsync: ignore[%s]", rule->name);
    page_newline(page);
}

void explain_all_rules(Page *page)
{
    for (RuleId id = 0; id < RULE_COUNT; id++) {
        const Rule *rule = rule_get(id);
        page_add(page, STYLE_BOLD, "%-20s", rule->name);
        page_add(page, STYLE_PLAIN, "%-9s%s", severity_name(rule->severity), rule->summary);
        page_newline(page);
    }
}
