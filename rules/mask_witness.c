// Runs the kernels whose masks the lanes stage could not settle, and reports a fault for which a run is a
// witness. A run goes in lockstep and never hangs, so it is written down and judged at its end: each lane
// that a mask names but that is absent must either leave the kernel, or make the same call with the same mask
// in another arm, before it waits for the callers anywhere.
//
// Nothing is reported that rests on code or a constant that we do not have.
#include "lib/lockstep/lockstep.h"
#include "rules/audit.h"

enum { DEEPEST_CALLS = 12 };

// A test at which the lanes of a warp went different ways.
typedef struct {
    Use test;
    LaneSet present, passing;
    int made;
} Split;

// A warp operation or a barrier.
typedef struct {
    Use use;
    const Site *site;
    unsigned serial;
    int kind; // its Operation, or -1 for one that meets no other
    LaneSet present;
    LaneSet matched; // those of them that an earlier call has met
    LaneSet paired;  // absent lanes that make the call elsewhere
    bool knows_mask, is_blind, is_unshifted;
    uint32_t masks[LANES];
    int mask_made;
    guint splits; // how many came before it
    Use calls[DEEPEST_CALLS];
    Use undefined_store; // of a shuffle: where a value from an absent lane went
    LaneSet sources;     // of a shuffle: the lanes that it reads
} Meeting;

typedef struct {
    Audit *audit;
    const Setup *setup;
    LaneSet existing;
    GArray *splits, *meetings;
    GHashTable *blind_tests; // Token *
} Run;

static LaneSet named_by(const Meeting *meeting, LaneSet lane)
{
    return (LaneSet)meeting->masks[lane] << (lane & WARP);
}

static LaneSet all_named(const Meeting *meeting, LaneSet callers)
{
    LaneSet named = 0;
    EACH_LANE (lane, callers)
        named |= named_by(meeting, lane);
    return named;
}

static char *describe_in_warp(LaneSet lanes)
{
    return describe_lanes((uint32_t)(lanes >> (first_lane(lanes) & WARP)));
}

// The test that last sent the two lanes different ways; NULL if there is none.
static const Split *split_between(const Run *run, const Meeting *meeting, LaneSet a, LaneSet b)
{
    LaneSet both = lane_bit(a) | lane_bit(b);
    for (guint i = meeting->splits; i-- > 0;) {
        const Split *split = &g_array_index(run->splits, Split, i);
        if ((split->present & both) == both && lanes_split(split->passing, both))
            return split;
    }
    return NULL;
}

static void add_note(Problem *problem, Use use, uint32_t first, uint32_t last, char *message)
{
    note_add(problem->notes, visible_span(function_stream(use.function), first, last), message);
}

// Takes `what`. NULL if the rule has spoken there before.
static Problem *report(const Run *run, RuleId rule, const Meeting *meeting, const Split *split, char *what)
{
    g_autofree char *fault = what;
    MaskRecord *record = masks_record(run->audit->masks, meeting->site);
    for (int i = 0; i < DEEPEST_CALLS && meeting->calls[i].node && rule != RULE_READS_ABSENT_LANE; i++)
        g_hash_table_add(record->blamed_calls, call_token(meeting->calls[i]));
    g_autofree char *inputs =
        lockstep_describe_inputs(run->setup, meeting->mask_made | (split ? split->made : 0));
    Use blamed = {0};
    for (int i = 0;
         split && split->test.function != meeting->use.function && i < DEEPEST_CALLS && !blamed.node; i++)
        blamed = meeting->calls[i].function == split->test.function ? meeting->calls[i] : blamed;
    const bool hangs = rule == RULE_MASK_TOO_WIDE && split && !run->setup->has_guessed;
    Problem *problem = audit_add(run->audit, rule, hangs ? SEVERITY_ERROR : SEVERITY_WARNING,
                                 &(Event){.function = meeting->use.function, .site = meeting->site}, blamed,
                                 g_strdup_printf("%s, %s", inputs, fault));
    if (!problem)
        return NULL;
    problem->root = run->setup->root.function;
    problem->launch = run->setup->root.launch;
    if (split)
        add_note(problem, split->test, split->test.node->first, split->test.node->last,
                 g_strdup("the lanes of the warp diverge at this test"));
    for (const Use *call = meeting->calls; call < meeting->calls + DEEPEST_CALLS && call->node; call++)
        add_note(problem, *call, call->node->at, call->node->at,
                 describe_call_in(call->function->declaration));
    if (problem->launch.node)
        add_note(problem, problem->launch, problem->launch.node->at, problem->launch.node->at,
                 g_strdup("launched here"));
    return problem;
}

// A test that seemed the same for all lanes only because its operands are made up may keep some out.
static bool has_blind_guard(const Run *run, const MaskRecord *record)
{
    g_autoptr(GList) guards = g_hash_table_get_keys(record->guards);
    for (const GList *guard = guards; guard; guard = guard->next)
        if (g_hash_table_contains(run->blind_tests, guard->data))
            return true;
    return false;
}

// False if the masks of the lanes that are present are at fault already.
static bool check_callers(const Run *run, const Meeting *meeting, const MaskRecord *record)
{
    LaneSet omitted = 0, disagreeing = 0, first = 0;
    EACH_LANE (lane, meeting->present) {
        omitted |= lane_bit(lane) & ~named_by(meeting, lane);
        EACH_LANE (other, disagreeing || record->is_constant ? 0 : named_by(meeting, lane) & meeting->present)
            disagreeing |= meeting->masks[other] != meeting->masks[lane] ? lane_bit(other) : 0, first = lane;
    }
    if ((!omitted && !disagreeing) || meeting->is_blind || has_blind_guard(run, record))
        return !omitted && !disagreeing;
    g_autofree char *which = describe_in_warp(omitted ? omitted : disagreeing);
    uint32_t mask = meeting->masks[omitted ? first_lane(omitted) : first];
    Problem *problem =
        omitted
            ? report(run, RULE_MASK_OMITS_CALLER, meeting, NULL,
                     g_strdup_printf("the mask 0x%x leaves out %s, which can make this call", mask, which))
            : report(run, RULE_MASK_TOO_WIDE, meeting, NULL,
                     g_strdup_printf("the mask 0x%x names %s, which can pass another mask; the warp can hang",
                                     mask, which));
    if (problem)
        problem->repairable =
            omitted && (record->is_constant || meeting->is_unshifted) && mask_may_widen(meeting->kind, mask);
    return false;
}

// The next meeting at which the lane waits for one of `callers`; NULL if there is none.
static Meeting *next_wait(const Run *run, Meeting *after, LaneSet lane, LaneSet callers)
{
    for (Meeting *next = after + 1; next < &g_array_index(run->meetings, Meeting, run->meetings->len); next++)
        if (next->present & ~next->matched & lane_bit(lane) &&
            (!next->knows_mask || named_by(next, lane) & callers))
            return next;
    return NULL;
}

static void check_absent(const Run *run, Meeting *meeting, MaskRecord *record)
{
    LaneSet absent =
                all_named(meeting, meeting->present) & run->existing & ~meeting->present & ~meeting->paired,
            waiting = 0;
    const Meeting *wait = NULL;
    const Split *split = NULL;
    g_autoptr(GPtrArray) partners = g_ptr_array_new();
    EACH_LANE (lane, absent) {
        LaneSet callers = 0;
        EACH_LANE (caller, meeting->present & warp_of(lane))
            callers |= named_by(meeting, caller) & lane_bit(lane) ? lane_bit(caller) : 0;
        Meeting *next = next_wait(run, meeting, lane, callers);
        if (next && next->kind == meeting->kind && next->knows_mask && !(next->present & callers) &&
            next->masks[lane] == meeting->masks[first_lane(callers)]) {
            meeting->paired |= lane_bit(lane);
            g_ptr_array_add(partners, next);
            next->matched |= lane_bit(lane);
            record->pairs = true;
            if (next->site && masks_record(run->audit->masks, next->site))
                masks_record(run->audit->masks, next->site)->pairs = true;
            continue;
        }
        const Split *why = split_between(run, meeting, first_lane(callers), lane);
        record->lacks_lanes |= next != NULL;
        if (next && next->knows_mask && why && !(why->made & MADE_BLINDLY) &&
            (!wait || (next == wait && warp_of(lane) & waiting))) {
            wait = next;
            split = split ? split : why;
            waiting |= lane_bit(lane);
        }
    }
    // With three arms or more, the others meet each other too.
    EACH (Meeting, partner, partners)
        partner->paired |= (meeting->present | meeting->paired) & ~partner->present;
    if (!wait || meeting->is_blind)
        return;
    record->hangs = true;
    g_autofree char *which = describe_in_warp(waiting);
    Problem *problem = report(
        run, RULE_MASK_TOO_WIDE, meeting, split,
        g_strdup_printf("the mask names %s, which can skip this call and wait elsewhere; the warp can hang",
                        which));
    problem_add_cause(problem, wait->use.function, wait->use.node, "the lanes that skipped it wait here");
    if (problem)
        problem->repairable = true;
}

static void check_sources(const Run *run, const Meeting *meeting)
{
    LaneSet absent =
        meeting->sources & ~(meeting->present & all_named(meeting, meeting->present)) & ~meeting->paired;
    if (!meeting->undefined_store.node || !absent || meeting->is_blind)
        return;
    LaneSet lane = first_lane(absent);
    const Split *split = split_between(run, meeting, first_lane(meeting->present & warp_of(lane)), lane);
    bool skips = run->existing & ~meeting->present & lane_bit(lane);
    if (skips && (!split || split->made & MADE_BLINDLY))
        return;
    g_autofree char *which = describe_in_warp(absent);
    Problem *problem = report(
        run, RULE_READS_ABSENT_LANE, meeting, skips ? split : NULL,
        g_strdup_printf(
            "this shuffle reads %s, which can take no part, and the result is used; " READS_ABSENT_LANE_CURE,
            which));
    problem_add_cause(problem, meeting->undefined_store.function, meeting->undefined_store.node,
                      "the undefined value is stored here");
}

static void judge(const Run *run)
{
    EACH_ITEM (Meeting, meeting, run->meetings) {
        MaskRecord *record = meeting->site ? masks_record(run->audit->masks, meeting->site) : NULL;
        if (!record || !meeting->knows_mask || !check_callers(run, meeting, record))
            continue;
        record->has_run |= !meeting->is_blind;
        check_absent(run, meeting, record);
        check_sources(run, meeting);
    }
}

// A mask that is worked out from the shuffle's own width is as real as that width.
static bool follows_width(const Moment *moment)
{
    if (moment->kind != MOMENT_PRIMITIVE || !operation_shuffles(moment->operation))
        return false;
    const Vector *mask = &moment->arguments[0], *width = &moment->arguments[3];
    int64_t lanes = width->at[first_lane(moment->present)];
    return mask->made >= MADE_FIRST_INPUT && !(mask->made & (MADE_DATA | MADE_BLINDLY)) &&
           mask->made / MADE_FIRST_INPUT == width->made / MADE_FIRST_INPUT && lanes > 1 && lanes < WARP &&
           !(lanes & (lanes - 1));
}

// Whether all lanes of a shuffle pass the mask of the first group of its width.
static bool is_first_group(const Moment *moment)
{
    EACH_LANE (lane, moment->present)
        if (moment->arguments[0].at[lane] + 1 != (int64_t)1 << (moment->arguments[3].at[lane] & (WARP - 1)))
            return false;
    return operation_shuffles(moment->operation);
}

static void note_meeting(Run *run, const Moment *moment)
{
    const Vector *mask = moment->arguments;
    Meeting meeting = {moment->use,
                       moment->site,
                       moment->serial,
                       moment->kind == MOMENT_PRIMITIVE ? (int)moment->operation : -1,
                       moment->present,
                       .knows_mask = !mask || vector_can_occur(mask) || follows_width(moment),
                       .is_blind = moment->blindly_split,
                       .mask_made = mask ? mask->made : 0,
                       .splits = run->splits->len};
    meeting.is_unshifted = mask && moment->kind == MOMENT_PRIMITIVE && is_first_group(moment);
    EACH_LANE (lane, moment->present) {
        meeting.masks[lane] = mask ? (uint32_t)mask->at[lane] : UINT32_MAX;
        if (mask && moment->kind == MOMENT_PRIMITIVE && operation_shuffles(moment->operation))
            meeting.sources |= lane_bit(lockstep_source_lane(
                moment->operation, lane, moment->arguments[2].at[lane], moment->arguments[3].at[lane]));
    }
    // A legacy call will get a mask of the lanes that come.
    EACH_LANE (lane, moment->site && !moment->site->has_mask ? moment->present : 0)
        meeting.masks[lane] = (uint32_t)(moment->present >> (lane & WARP));
    int depth = 0;
    for (const Caller *caller = moment->callers; caller && depth < DEEPEST_CALLS; caller = caller->outer)
        meeting.calls[depth++] = caller->call;
    g_array_append_val(run->meetings, meeting);
}

static void note_test(Run *run, const Moment *moment)
{
    Token *token = masks_test_token(moment->use.function, moment->use.node);
    GHashTable *tests = run->audit->masks->tests;
    bool splits = lanes_split(moment->lanes, moment->present);
    int flags = GPOINTER_TO_INT(g_hash_table_lookup(tests, token)) | (splits ? TEST_SPLIT : TEST_PASSED);
    g_hash_table_insert(tests, token, GINT_TO_POINTER(flags));
    if (moment->value->made & MADE_BLINDLY)
        g_hash_table_add(run->blind_tests, token);
    // What follows from an undefined value is that fault again.
    int made = moment->value->made | (moment->value->undefined & moment->present ? MADE_BLINDLY : 0);
    if (splits)
        g_array_append_vals(run->splits, &(Split){moment->use, moment->present, moment->lanes, made}, 1);
}

// All lanes often store to shared memory although only the first has a result.
static void note_store(const Run *run, const Moment *moment)
{
    LaneSet undefined = moment->value->undefined & moment->lanes, lane = first_lane(undefined);
    if (!undefined || moment->blindly_split ||
        (lockstep_is_shared(moment->address->at[lane]) && lane != first_lane(moment->lanes & warp_of(lane))))
        return;
    EACH_ITEM (Meeting, meeting, run->meetings)
        if (meeting->serial == moment->value->shuffle && !meeting->undefined_store.node)
            meeting->undefined_store = moment->use;
}

static bool is_named_barrier(const Run *run, Use use)
{
    const char *text =
        use.node->kind == NODE_ASM ? program_asm(run->audit->program, use.function, use.node)->text->str : "";
    return g_regex_match_simple("\\bbar(rier)?(\\.cta)?\\.sync", text, G_REGEX_RAW, 0);
}

static void watch(void *context, const Moment *moment)
{
    Run *run = context;
    if (moment->kind == MOMENT_START) {
        run->setup = moment->setup;
        run->existing = moment->living;
        g_array_set_size(run->splits, 0);
        g_array_set_size(run->meetings, 0);
        g_hash_table_remove_all(run->blind_tests);
    } else if (moment->kind == MOMENT_END) {
        judge(run);
    } else if (moment->kind == MOMENT_TEST) {
        note_test(run, moment);
    } else if (moment->kind == MOMENT_EFFECT) {
        note_store(run, moment);
    } else if (moment->kind == MOMENT_PRIMITIVE || moment->kind == MOMENT_BARRIER ||
               moment->kind == MOMENT_TILE ||
               (moment->kind == MOMENT_UNSEEN && is_named_barrier(run, moment->use))) {
        note_meeting(run, moment);
    }
}

void audit_seek_witnesses(Audit *audit, const Lanes *lanes)
{
    g_autoptr(GArray) splits = g_array_new(FALSE, FALSE, sizeof(Split));
    g_autoptr(GArray) meetings = g_array_new(FALSE, FALSE, sizeof(Meeting));
    g_autoptr(GHashTable) blind_tests = g_hash_table_new(NULL, NULL);
    Run run = {.audit = audit, .splits = splits, .meetings = meetings, .blind_tests = blind_tests};
    unsigned wanted = 1U << RULE_MASK_TOO_WIDE | 1U << RULE_MASK_OMITS_CALLER | 1U << RULE_READS_ABSENT_LANE;
    EACH_ITEM (Root, root, audit->masks->candidates)
        if (audit->rules & wanted)
            lockstep_seek_witness(lanes, *root, (LockstepWatcher){watch, &run});
}
