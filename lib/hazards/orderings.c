// What orders the lanes of a warp. A barrier does, also where the arms of a branch meet at two calls of it.
// A shuffle orders no memory. But a lane cannot hand on a value before it has loaded it, so a store by a lane
// that has met it in the shuffle comes after that load.
#include "lib/hazards/memory.h"

void orderings_join_lanes(Watch *w)
{
    unsigned(*ordered)[WARP] = w->memory->ordered, now = ++w->time;
    LaneSet named = 0;
    for (LaneSet rest = w->now->present; rest;) {
        LaneSet members = lockstep_members(&w->now->arguments[0], first_lane(rest));
        // A run may steer a branch and not the vote on it.
        members |= w->now->arguments[0].made ? w->now->present & warp_of(first_lane(rest)) : 0;
        unsigned joined[WARP] = {0};
        EACH_LANE (member, members)
            for (int other = 0; other < WARP; other++)
                joined[other] = MAX(joined[other],
                                    members >> (member & WARP) >> other & 1 ? now : ordered[member][other]);
        EACH_LANE (member, members)
            memcpy(ordered[member], joined, sizeof joined);
        rest &= ~members;
        named |= members;
    }
    orderings_pass_barrier(w, named);
}

void orderings_pass_barrier(Watch *w, LaneSet named)
{
    const Moment *now = w->now;
    Memory *memory = w->memory;
    LaneSet apart = 0;
    EACH_LANE (lane, now->present)
        apart |= named & now->living & ~now->present & (now->arguments ? warp_of(lane) : UINT64_MAX)
                     ? lane_bit(lane)
                     : 0;
    if (!apart)
        return;
    uint8_t *counts = memcpy(memory_own(memory, LANES), memory->barriers_apart, LANES);
    EACH_LANE (lane, apart)
        counts[lane]++;
    memory->barriers_apart = counts;
}

// Lanes that have met again count from the same number, whatever they passed while they were apart.
void orderings_watch_reunion(Watch *w)
{
    static const uint8_t none[LANES];
    if (w->now->present != w->now->living || w->memory->barriers_apart == none)
        return;
    w->memory->barriers_apart = none;
    w->memory->reunions++;
}

typedef struct {
    const Node *load;
    int64_t variable; // that receives it, or -1
    bool found;
} Search;

static bool find_load(Node *node, void *context)
{
    Search *search = context;
    search->found |= node == search->load || (node->kind == NODE_VARIABLE && node->value == search->variable);
    return !search->found;
}

static bool holds(Node *node, const Node *load, int64_t variable)
{
    Search search = {load, variable, false};
    node_walk(node, find_load, &search);
    return search.found;
}

static bool find_receiver(Node *node, void *context)
{
    Search *search = context;
    const Node *target = node->kind == NODE_ASSIGN ? node->kids[0] : node;
    while (target->kind == NODE_INDEX || target->kind == NODE_FIELD)
        target = target->kids[0];
    const bool gives =
        node->kind == NODE_DECLARE || (node->kind == NODE_ASSIGN && target->kind == NODE_VARIABLE);
    if (gives && holds(node, search->load, -1))
        search->variable = target->value;
    return node->first <= search->load->first && search->load->last <= node->last;
}

static bool takes(Use call, Use load)
{
    Search search = {load.node, -1, false};
    function_walk(load.function, find_receiver, &search);
    return holds(call.node, load.node, search.variable);
}

// Whether the operation at hand takes what was loaded. Either may stand in a helper.
static bool is_given(const Moment *now, const Act *load)
{
    const Caller innermost = {now->use, now->callers};
    for (const Caller *caller = &innermost; caller; caller = caller->outer)
        for (const Use *step = load->way; step < load->way + G_N_ELEMENTS(load->way) && step->node; step++)
            if (step->function == caller->call.function)
                return step->node != caller->call.node && takes(caller->call, *step);
    return false;
}

void orderings_hand_over(Watch *w)
{
    const Moment *now = w->now;
    LaneSet lanes = 0;
    EACH_LANE (lane, now->present)
        if (!now->arguments || !(now->present & warp_of(lane) & ~lockstep_members(&now->arguments[0], lane)))
            lanes |= lane_bit(lane);
    EACH (Act, load, w->memory->loads)
        load->passed_on |= lanes & ~load->passed_on && is_given(now, load) ? lanes : 0;
}

LaneSet orderings_overtaken(const Memory *memory, const Act *earlier, LaneSet lanes, const Act *now,
                            LaneSet lane)
{
    const LaneSet done = earlier->passed_on & lane_bit(lane) ? earlier->passed_on & warp_of(lane) : 0;
    LaneSet overtaken = 0;
    EACH_LANE (other, lanes & ~lane_bit(lane) & ~done) {
        const bool is_ordered =
            (warp_of(lane) & lane_bit(other) && memory->ordered[lane][other % WARP] >= earlier->time) ||
            (earlier->reunions == now->reunions &&
             earlier->barriers_apart[other] != now->barriers_apart[lane]);
        overtaken |= is_ordered ? 0 : lane_bit(other);
    }
    return overtaken;
}
