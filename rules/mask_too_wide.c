// A mask names lanes that are known to skip the call. That is a fault only once those lanes wait somewhere
// else: lanes that leave the kernel hold nobody up. So a site stays a suspect until they do one or the other.
#include "rules/audit.h"

typedef struct {
    Event event;
    Threads present, absent;
    const Step *by_count; // the test that lets one lane through for each warp, if the lanes are not known
} Suspect;

typedef struct {
    unsigned time;
    const Function *function;
    const Node *node; // NULL if the lane left the kernel
    int operation;    // -1 unless it is a site with a known mask
    const Value *mask;
    Threads lanes; // those that have not waited since
} Wait;

typedef struct {
    GArray *suspects;
    Event site;                           // the last one
    GArray *waits;                        // Wait: each thread is in one at most
    unsigned may_have_left[MOST_THREADS]; // when
} Watch;

static Wait wait_at(const Watch *watch, const Event *event)
{
    const Event *site = &watch->site;
    bool is_known = site->node == event->node && site->mask && value_is_exact(site->mask);
    return (Wait){event->time,
                  event->function,
                  event->kind == EVENT_COLLECTIVE ? event->node : NULL,
                  is_known ? (int)site->operation : -1,
                  site->mask,
                  *event->lanes};
}

static void add_wait(Watch *watch, const Wait *wait)
{
    for (guint i = watch->waits->len; i-- > 0;) {
        Threads *lanes = &g_array_index(watch->waits, Wait, i).lanes;
        *lanes = threads_and(lanes, &wait->lanes, true);
        if (threads_empty(lanes))
            g_array_remove_index_fast(watch->waits, i);
    }
    g_array_append_vals(watch->waits, wait, 1);
}

static const Wait *last_wait(const Watch *watch, int thread)
{
    static const Wait none;
    EACH_ITEM (Wait, wait, watch->waits)
        if (threads_has(&wait->lanes, thread))
            return wait;
    return &none;
}

// `apart`: the callers do not come to that wait too.
static void convict(Audit *audit, const Suspect *suspect, int thread, const Wait *wait, bool apart)
{
    g_autofree char *which =
        suspect->by_count ? g_strdup("all lanes") : describe_lanes(suspect->absent.warps[thread / WARP]);
    int caller =
        thread / WARP * WARP + __builtin_ctz(suspect->present.warps[thread / WARP] | 1U << (WARP - 1));
    if (apart && wait->operation == (int)suspect->event.operation &&
        (uint32_t)value_at(wait->mask, thread) == (uint32_t)value_at(suspect->event.mask, caller)) {
        masks_record(audit->masks, suspect->event.site)->pairs = true;
        return;
    }
    Problem *problem =
        audit_report(audit, RULE_MASK_TOO_WIDE, &suspect->event,
                     "the mask names %s, %s skip this call and wait elsewhere%s; the warp can hang", which,
                     suspect->by_count ? "of which some" : "which can",
                     suspect->by_count ? " unless the block has 1024 threads" : "");
    problem_add_cause(problem, wait->function, wait->node, "the lanes that skipped it wait here");
    if (problem)
        problem->repairable = true;
}

static unsigned parting_time(const Step *route, int thread)
{
    unsigned time = 0;
    for (; route && !threads_has(&route->lanes, thread); route = route->previous)
        time = route->time;
    return time;
}

static void suspect_site(Audit *audit, const Event *event, Watch *watch)
{
    Suspect suspect = {.event = *event, .present = *event->lanes};
    for (int thread = 0; thread < event->values->threads; thread++) {
        uint32_t mask = (uint32_t)value_at(event->mask, thread), here = event->lanes->warps[thread / WARP];
        bool varies = event->mask->table && !event->certain;
        if (threads_has(event->lanes, thread) && mask >> thread % WARP & 1 && !varies)
            suspect.absent.warps[thread / WARP] |= mask & ~here;
    }
    Threads existing = threads_first(event->values->threads);
    suspect.absent = threads_and(&suspect.absent, &existing, false);
    // They may have gone their way already, in the other arm of the branch.
    for (int thread = 0; thread < event->values->threads; thread++) {
        if (!threads_has(&suspect.absent, thread))
            continue;
        const Wait *wait = last_wait(watch, thread);
        unsigned parted = parting_time(event->route, thread);
        parted = watch->may_have_left[thread] > parted ? 0 : parted;
        if (parted && wait->time > parted && wait->node)
            convict(audit, &suspect, thread, wait, true);
        if (!parted || wait->time > parted || (wait->time && !wait->node))
            suspect.absent.warps[thread / WARP] &= ~(1U << thread % WARP);
    }
    for (const Step *step = event->route; step && (uint32_t)event->mask->constant == UINT32_MAX;
         step = step->previous)
        suspect.by_count = step->one_lane_a_warp ? step : suspect.by_count;
    suspect.by_count = threads_empty(&suspect.absent) ? suspect.by_count : NULL;
    if (suspect.by_count || !threads_empty(&suspect.absent))
        g_array_append_val(watch->suspects, suspect);
}

static bool passes_through(const Step *route, const Step *step)
{
    while (route && route->node != step->node)
        route = route->previous;
    return route != NULL;
}

static void lanes_go_on(Audit *audit, const Event *event, Watch *watch)
{
    bool waits = event->kind == EVENT_COLLECTIVE;
    const Wait wait = wait_at(watch, event);
    for (guint i = watch->suspects->len; i-- > 0;) {
        Suspect *suspect = &g_array_index(watch->suspects, Suspect, i);
        Threads arriving = threads_and(&suspect->absent, event->lanes, false);
        if (!suspect->by_count && threads_empty(&arriving) && !threads_empty(&suspect->absent))
            continue;
        Threads callers = threads_and(&suspect->present, event->lanes, false);
        int thread = 0;
        while (thread < MOST_THREADS - 1 && !threads_has(&arriving, thread))
            thread++;
        bool by_count = suspect->by_count && !passes_through(event->route, suspect->by_count);
        bool is_settled = waits && (by_count || threads_has(&arriving, thread));
        Suspect arrived = *suspect;
        arrived.absent = arriving;
        if (is_settled)
            convict(audit, &arrived, by_count ? 0 : thread, &wait, threads_empty(&callers));
        suspect->absent = threads_and(&suspect->absent, event->lanes, true);
        if (is_settled || (!suspect->by_count && threads_empty(&suspect->absent)))
            g_array_remove_index_fast(watch->suspects, i);
    }
    add_wait(watch, &wait);
}

// An exit that not all may take still clears the lanes that take it in place of a site, in another arm.
static void lanes_may_leave(const Event *event, Watch *watch)
{
    EACH_ITEM (Suspect, suspect, watch->suspects) {
        Threads both = threads_and(&suspect->present, event->lanes, false);
        if (threads_empty(&both))
            suspect->absent = threads_and(&suspect->absent, event->lanes, true);
    }
    for (int thread = 0; thread < event->values->threads; thread++)
        if (threads_has(event->lanes, thread))
            watch->may_have_left[thread] = event->time;
}

static void watch(Audit *audit, const Event *event, void **state)
{
    Watch *watch = *state;
    if (watch && (!event || event->kind == EVENT_START)) {
        g_array_unref(watch->suspects);
        g_array_unref(watch->waits);
        g_clear_pointer(state, g_free);
    }
    if (*state && event && event->kind == EVENT_SITE)
        watch->site = *event;
    if (event && event->kind == EVENT_START) {
        *state = watch = g_new0(Watch, 1);
        watch->suspects = g_array_new(FALSE, FALSE, sizeof(Suspect));
        watch->waits = g_array_new(FALSE, FALSE, sizeof(Wait));
    } else if (!event || !watch) {
        return;
    } else if (has_own_mask(event) && value_is_exact(event->mask) && event->route->partial) {
        suspect_site(audit, event, watch);
    } else if (event->kind == EVENT_EXIT && !event->certain) {
        lanes_may_leave(event, watch);
    } else if (event->kind == EVENT_COLLECTIVE || event->kind == EVENT_EXIT) {
        lanes_go_on(audit, event, watch);
    }
}

// clang-format off
const Rule mask_too_wide_rule = {
    .name = "mask-too-wide",
    .severity = SEVERITY_ERROR,
    .repairable = true,
    .watch = watch,
    .priority = 3,
    .summary = "The mask names lanes that skip the call",
    .help = "A `_sync` call waits for every lane in its mask. If one of them skips the call and goes on "
            "to a barrier or another warp operation, each waits for the other, or the wrong calls pair "
            "up. The mask is followed through helpers, default arguments and macros.\n\n"
            "Take a ballot of the condition before the branch, and pass the result down to the call. `--pedantic` "
            "also reports masks that cannot be proved right.",
    .before = "__global__ void lead(int *cells)\n"
              "{\n"
              "    const int t = threadIdx.x;\n"
              "    if (t < 4)\n"
              "        cells[t] = __shfl_sync(0xffffffffu, cells[t], 0);\n"
              "    __syncthreads();\n"
              "}\n",
    .after = "__global__ void lead(int *cells)\n"
             "{\n"
             "    const int t = threadIdx.x;\n"
             "    const unsigned mask = __ballot_sync(0xffffffffu, t < 4);\n"
             "    if (t < 4)\n"
             "        cells[t] = __shfl_sync(mask, cells[t], 0);\n"
             "    __syncthreads();\n"
             "}\n",
};
// clang-format on
