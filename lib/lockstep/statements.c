// Statements. Lanes that diverge meet again at the end of the statement, and those that jump at its target.
#include "lib/lockstep/machine.h"

// A loop is cut short once more trips are unlikely to show anything new.
enum { IDLE_TRIPS = 2, STRIDES = 5, MADE_UP_TRIPS = 12, MOST_TRIPS = 66, TRIPS_IN_A_NEST = 100 };
enum { VALUES_IN_A_LOOP = 12000, VALUES_WITHOUT_STORES = 1500 };

typedef struct {
    Vector key;
    LaneSet waiting, unmatched;
} Cases;

Node *lockstep_split_point(const Node *statement)
{
    Node *found = NULL;
    for (Node *node = statement->kind == NODE_EXPRESSION && statement->count == 1 ? statement->kids[0] : NULL;
         node && node->kind == NODE_ASSIGN; node = node->kids[1]) {
        // What follows is the value, even if it assigns to a variable on the way.
        if (node->kids[0]->kind != NODE_VARIABLE || node->kids[0]->type.is_reference)
            found = node;
    }
    return found;
}

const Node *lockstep_step(const Node *loop)
{
    const Node *step = loop->kids[PART_STEP];
    return step && step->first < loop->close ? step : NULL;
}

static LaneSet *label_of(Activation *frame, const char *name)
{
    if (!frame->labels)
        frame->labels = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    if (!g_hash_table_contains(frame->labels, name))
        g_hash_table_insert(frame->labels, (char *)name, g_new0(LaneSet, 1));
    return g_hash_table_lookup(frame->labels, name);
}

static LaneSet lanes_matching(Machine *m, const Cases *cases, Node *label)
{
    LaneSet present = m->present, matching = 0;
    m->present = cases->waiting;
    Vector value = machine_value(m, label->kids[0]);
    EACH_LANE (lane, cases->waiting)
        matching |= value.at[lane] == cases->key.at[lane] ? lane_bit(lane) : 0;
    m->present = present;
    return matching;
}

static void run_in_block(Machine *m, Node *node, bool is_first)
{
    Use use = machine_use(m, node);
    if (node->kind == NODE_LABEL) {
        m->present |= *label_of(m->frame, node->name);
        *label_of(m->frame, node->name) = 0;
        return;
    }
    if (is_first)
        machine_pass_gap(m, GAP_BEFORE, use);
    m->at_test = 0;
    machine_run(m, node);
    machine_pass_gap(m, GAP_AFTER, use);
}

// The first label before `end` that lanes have gone back to, or `end`.
static int awaited_label(Activation *frame, const Node *block, int end)
{
    for (int i = 0; frame->labels && i < end; i++)
        if (block->kids[i] && block->kids[i]->kind == NODE_LABEL && *label_of(frame, block->kids[i]->name))
            return i;
    return end;
}

static void run_block(Machine *m, const Node *owner, Node *body, const Cases *cases)
{
    machine_note(m, MOMENT_ENTER, owner);
    bool is_first = true;
    LaneSet *ahead = NULL; // after each statement, the lanes that wait for those that went back
    if (body->kind != NODE_BLOCK)
        run_in_block(m, body, true);
    for (int i = 0, jumps = 0, furthest = -1; body->kind == NODE_BLOCK && i < body->count; i++) {
        Node *kid = body->kids[i];
        if (kid && kid->kind == NODE_CASE && cases && i > furthest)
            m->present |= kid->count ? lanes_matching(m, cases, kid) : cases->unmatched;
        else if (kid && kid->kind >= NODE_BLOCK && kid->kind != NODE_CASE)
            run_in_block(m, kid, is_first);
        is_first = kid && (kid->kind == NODE_CASE || kid->kind == NODE_LABEL);
        furthest = MAX(furthest, i);
        m->present |= ahead ? ahead[i] : 0;
        const int back = awaited_label(m->frame, body, i);
        const bool repeats = back < i && jumps++ < MADE_UP_TRIPS;
        m->parted_blindly |= back < i && !repeats && m->present;
        if (repeats && !ahead)
            ahead = g_new0(LaneSet, body->count);
        if (ahead)
            ahead[i] = repeats ? m->present : 0;
        if (repeats) {
            m->present = 0;
            i = back - 1;
        }
    }
    g_free(ahead);
    machine_note(m, MOMENT_LEAVE, owner);
}

void machine_run_scope(Machine *m, const Node *owner, Node *body)
{
    if (body && m->present)
        run_block(m, owner, body, NULL);
}

static Vector run_part(Machine *m, Node *node, ControlPart part)
{
    m->statement = (Statement){machine_use(m, node), NULL};
    return node->kids[part] ? machine_value(m, node->kids[part]) : vector_of(1, 0);
}

static Vector run_test(Machine *m, Node *node)
{
    run_part(m, node, PART_DECLARE);
    return run_part(m, node, PART_TEST);
}

static void run_if(Machine *m, Node *node)
{
    unsigned accesses = m->shared_accesses;
    run_part(m, node, PART_INIT);
    Vector test = run_test(m, node);
    if (accesses != m->shared_accesses)
        machine_pass_gap(m, GAP_IN_TEST, m->statement.use);
    LaneSet all = m->present, yes = machine_branch(m, node, node->kids[PART_TEST], &test);
    const bool was_bounded = m->bounded_by_argument;
    m->bounded_by_argument |= test.made & MADE_ARGUMENT;
    m->present = yes;
    machine_run_scope(m, node, node->kids[PART_BODY]);
    m->bounded_by_argument = was_bounded;
    LaneSet through = m->present;
    m->present = all & ~yes;
    machine_run_scope(m, node, node->kids[PART_ELSE]);
    m->present |= through;
}

// Returns the lanes that leave. A barrier in the body has a mask that was voted on the test, and no lane can
// vote before it has loaded; so one at its start orders their loads too.
static LaneSet run_loop_test(Machine *m, Node *node, bool is_first, int *made)
{
    const unsigned stores = m->shared_stores;
    Vector test = run_test(m, node);
    m->is_first_trip = is_first;
    LaneSet leaving = m->present & ~machine_branch(m, node, node->kids[PART_TEST], &test);
    *made |= node->kids[PART_TEST] ? test.made : MADE_DATA;
    m->at_test = stores == m->shared_stores ? leaving : 0;
    m->present &= ~leaving;
    return leaving;
}

// False if no lane is left.
static bool run_trip(Machine *m, Node *loop)
{
    Activation *frame = m->frame;
    frame->continued = 0;
    machine_run_scope(m, loop, loop->kids[PART_BODY]);
    m->at_test = 0;
    m->present |= frame->continued;
    if (frame->continued && lockstep_step(loop))
        machine_pass_gap(m, GAP_AT_CONTINUE, machine_use(m, loop));
    run_part(m, loop, PART_STEP);
    return m->present;
}

// Made-up bounds say nothing of how long a real loop runs.
static bool run_late_trip(Machine *m, Node *loop)
{
    const Vector test = run_test(m, loop);
    return (test.made || test.at[first_lane(m->present)]) && run_trip(m, loop);
}

// No node stands for the loads of a range-based `for` over an array.
static void read_range(Machine *m, const Node *loop)
{
    const Node *start = loop->kids[PART_INIT];
    Node *range = start->kids[start->count - 1]->kids[0];
    if (range->type.kind != TYPE_ARRAY)
        return;
    const Vector address = machine_address(m, range);
    machine_read(m, &address, range);
}

static void run_loop(Machine *m, Node *node)
{
    Activation *frame = m->frame;
    LaneSet broken = frame->broken, continued = frame->continued, left = 0;
    const unsigned accesses = m->shared_accesses, stores = m->shared_stores;
    const long values = m->values;
    const bool was_in_range = m->in_data_range, was_polling = m->is_polling;
    const Node *step = node->kids[PART_STEP];
    const bool counts = step && step->kind == NODE_ASSIGN && same(step->name, "+");
    int made = 0;
    run_part(m, node, PART_INIT);
    if (node->unvotable)
        read_range(m, node);
    m->trips = m->loops_deep++ ? m->trips : 0;
    frame->broken = 0;
    m->is_polling = loop_only_waits(node);
    for (int trip = 0; m->present; trip++, m->trips++) {
        left |= node->tests_last ? 0 : run_loop_test(m, node, !trip, &made);
        m->in_data_range |= counts && made & MADE_DATA && lanes_split(left, left | m->present);
        bool is_idle = accesses == m->shared_accesses && made;
        bool is_costly =
            !m->setup.seeks_witness &&
            m->values - values > (stores == m->shared_stores ? VALUES_WITHOUT_STORES : VALUES_IN_A_LOOP);
        if (trip >= (m->trips > TRIPS_IN_A_NEST || is_idle || is_costly ? IDLE_TRIPS
                     : made                                             ? counts ? STRIDES : MADE_UP_TRIPS
                                                                        : MOST_TRIPS))
            break;
        run_trip(m, node);
        left |= node->tests_last ? run_loop_test(m, node, false, &made) : 0;
    }
    m->at_test = 0;
    // What it waits for may lie in code that we do not have.
    if (m->is_polling && accesses == m->shared_accesses && made)
        machine_tell(m, (Moment){MOMENT_WAIT, machine_use(m, node), .address = &(Vector){.made = 0},
                                 .lanes = left | m->present});
    if (m->present && !m->setup.seeks_witness && m->trips <= TRIPS_IN_A_NEST)
        machine_run_late_trips(m, node, run_late_trip);
    m->loops_deep--;
    m->in_data_range = was_in_range;
    m->is_polling = was_polling;
    m->present |= left | frame->broken;
    frame->broken = broken;
    frame->continued = continued;
}

// Made-up keys seldom send many lanes to one case, so steered runs send all, to each case in turn.
static void steer_switch(Machine *m, Node *node, Vector *key)
{
    if (m->phase == PHASE_FIRST && key->made & (MADE_DATA | MADE_ARGUMENT))
        g_hash_table_insert(m->outcomes, node, GINT_TO_POINTER(ONE_OUTCOME));
    if (m->phase != PHASE_STEERED || !(key->made & MADE_DATA || (key->made && vector_is_uniform(m, key))))
        return;
    g_autoptr(GPtrArray) labels = g_ptr_array_new();
    EACH_CHILD (label, node->kids[PART_BODY])
        if (label->kind == NODE_CASE)
            g_ptr_array_add(labels, label);
    const Node *chosen = labels->len ? labels->pdata[m->setup.seed % labels->len] : NULL;
    if (chosen)
        *key = vector_of(chosen->count ? machine_value(m, chosen->kids[0]).at[first_lane(m->present)]
                                       : INT64_MIN,
                         key->made);
}

static void run_switch(Machine *m, Node *node)
{
    run_part(m, node, PART_INIT);
    run_part(m, node, PART_DECLARE);
    Cases cases = {run_part(m, node, PART_TEST), m->present, m->present};
    machine_lanes_where(m, &cases.key);
    steer_switch(m, node, &cases.key);
    LaneSet like_first = 0;
    EACH_LANE (lane, m->setup.seeks_witness ? m->present : 0)
        like_first |=
            cases.key.at[lane] == cases.key.at[first_lane(m->present & warp_of(lane))] ? lane_bit(lane) : 0;
    if (like_first)
        machine_tell(m, (Moment){MOMENT_TEST, machine_use(m, node->kids[PART_TEST]), .value = &cases.key,
                                 .lanes = like_first});
    LaneSet broken = m->frame->broken;
    bool has_default = false;
    EACH_CHILD (label, node->kids[PART_BODY]) {
        if (label->kind == NODE_CASE && label->count)
            cases.unmatched &= ~lanes_matching(m, &cases, label);
        has_default |= label->kind == NODE_CASE && !label->count;
    }
    m->present = m->frame->broken = 0;
    run_block(m, node, node->kids[PART_BODY], &cases);
    m->present |= m->frame->broken | (has_default ? 0 : cases.unmatched);
    m->frame->broken = broken;
}

static void run_return(Machine *m, Node *node)
{
    Activation *frame = m->frame;
    if (node->count) {
        Type type = frame->function->result;
        Vector value = type.is_reference ? machine_address(m, node->kids[0])
                                         : vector_convert(m, machine_value(m, node->kids[0]), type);
        vector_blend(&frame->result, &value, m->present);
        frame->result.made |= m->blindly_split ? MADE_BLINDLY : 0;
    }
    if (m->calls_deep == 1)
        m->living &= ~m->present;
}

typedef struct {
    const Node *jump;
    bool found;
} LabelSearch;

// Looks only in the blocks around the jump.
static bool find_label_around(Node *node, void *context)
{
    LabelSearch *search = context;
    const Node *jump = search->jump;
    search->found |= node->kind == NODE_LABEL && same(node->name, jump->name);
    return node->first <= jump->first && jump->first <= node->last;
}

// A `goto` loses its lanes if it leads into a block.
static bool goto_loses_lanes(const Machine *m, const Node *jump)
{
    LabelSearch search = {jump, false};
    node_walk(m->frame->function->body, find_label_around, &search);
    return !search.found && m->present != m->living;
}

static void run_jump(Machine *m, Node *node)
{
    if (node->kind == NODE_RETURN)
        run_return(m, node);
    *(node->kind == NODE_BREAK      ? &m->frame->broken
      : node->kind == NODE_CONTINUE ? &m->frame->continued
      : node->kind == NODE_GOTO     ? label_of(m->frame, node->name)
                                    : &m->frame->returned) |= m->present;
    m->parted_blindly |= node->kind == NODE_GOTO && goto_loses_lanes(m, node);
    m->present = 0;
}

void machine_run(Machine *m, Node *node)
{
    if (--m->fuel < 0)
        m->present = m->living = 0;
    if (!m->present)
        return;
    m->blindly_split &= lanes_split(m->present, m->living);
    m->split_by_data &= lanes_split(m->present, m->living);
    Statement outer = m->statement;
    m->statement = (Statement){machine_use(m, node), lockstep_split_point(node)};
    if (node->kind == NODE_BLOCK) {
        machine_run_scope(m, NULL, node);
    } else if (node->kind == NODE_EXPRESSION) {
        EACH_CHILD (kid, node)
            machine_value(m, kid);
    } else if (node->kind == NODE_IF) {
        run_if(m, node);
    } else if (node->kind == NODE_LOOP) {
        run_loop(m, node);
    } else if (node->kind == NODE_SWITCH) {
        run_switch(m, node);
    } else if (node->kind >= NODE_BREAK && node->kind <= NODE_GOTO) {
        run_jump(m, node);
    } else if (node->kind == NODE_OPAQUE) {
        machine_note(m, MOMENT_UNSEEN, node);
    }
    m->statement = outer;
}
