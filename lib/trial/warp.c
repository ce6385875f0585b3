// Shuffles, votes and their like. One completes when every living lane of its mask waits at an operation of
// the same kind with the same mask. As on sm_70 and newer, that need not be the same call.
#include "lib/trial/block.h"

// The lanes that complete an operation together, and their first operands.
typedef struct {
    Block *block;
    Warp *warp;
    uint32_t lanes;
    const Form *form;
    Datum values[WARP_SIZE];
    Mark mark; // of a result that all operands have a part in
} Meeting;

static Thread *first_thread(const Warp *warp, uint32_t lanes)
{
    return &warp->threads[__builtin_ctz(lanes)];
}

static void set_results(Thread *thread, Datum value, Datum flag)
{
    thread_write(thread, thread_operand(thread, 0), value);
    thread->frame->registers[thread->at->flag] = flag;
}

// The lane that `lane` reads, or -1 if that is out of range.
static int source_lane(const Form *form, int lane, uint64_t b, uint64_t c)
{
    const int offset = (int)(b & 31), segment = (int)(c >> 8 & 31), first = lane & segment;
    const int limit = first | ((int)(c & 31) & ~segment);
    if (HAS(form, up))
        return lane - offset >= limit ? lane - offset : -1;
    const int source = HAS(form, down)   ? lane + offset
                       : HAS(form, bfly) ? lane ^ offset
                                         : first | (offset & ~segment);
    return source <= limit ? source : -1;
}

static void mark_absent_reads(const Meeting *meeting, uint32_t readers, uint32_t absent)
{
    GArray *reads = meeting->block->scenes;
    meeting->block->absent_reads += __builtin_popcount(readers);
    if (!readers || reads->len == MAX_SCENES)
        return;
    Scene scene = {.from_activemask = first_thread(meeting->warp, readers)->mask.mark == MARK_ACTIVEMASK};
    scene_add_lanes(&scene, meeting->warp, readers, ROLE_READS_ABSENT);
    scene_add(&scene, (Party){.role = ROLE_ABSENT, .warp = meeting->warp->number, .lanes = absent});
    g_array_append_val(reads, scene);
    EACH_LANE (lane, readers) {
        Thread *thread = &meeting->warp->threads[lane];
        thread_write(thread, thread_operand(thread, 0), datum(0, MARK_ABSENT + reads->len - 1));
    }
}

static void shuffle(const Meeting *meeting)
{
    uint32_t readers = 0, absent = 0;
    EACH_LANE (lane, meeting->lanes) {
        Thread *thread = &meeting->warp->threads[lane];
        const Datum b = thread_read(meeting->block, thread, thread_operand(thread, 2));
        const Datum c = thread_read(meeting->block, thread, thread_operand(thread, 3));
        const int source = source_lane(meeting->form, (int)lane, b.bits, c.bits);
        Datum value = meeting->values[source < 0 ? lane : (unsigned)source];
        // A made-up lane number may well name a lane that the program never would.
        if (source >= 0 && !(meeting->lanes >> source & 1) && b.mark != MARK_INPUT && c.mark == MARK_NONE) {
            readers |= 1U << lane;
            absent |= 1U << source;
        }
        value.mark = MAX(value.mark, derived_mark(b.mark));
        set_results(thread, value, datum(source >= 0, MARK_NONE));
    }
    mark_absent_reads(meeting, readers, absent);
}

static void vote(const Meeting *meeting)
{
    const Form *form = meeting->form;
    uint32_t ayes = 0;
    EACH_LANE (lane, meeting->lanes)
        if ((meeting->values[lane].bits & 1) != thread_operand(&meeting->warp->threads[lane], 1)->negated)
            ayes |= 1U << lane;
    const bool all = ayes == meeting->lanes;
    const uint32_t result = HAS(form, ballot) ? ayes
                            : HAS(form, all)  ? all
                            : HAS(form, any)  ? ayes != 0
                                              : all || !ayes;
    EACH_LANE (lane, meeting->lanes)
        set_results(&meeting->warp->threads[lane], datum(result, meeting->mark), (Datum){0});
}

static void match(const Meeting *meeting)
{
    EACH_LANE (lane, meeting->lanes) {
        uint32_t peers = 0;
        EACH_LANE (other, meeting->lanes)
            if (!low_bits(meeting->values[lane].bits ^ meeting->values[other].bits,
                          meeting->form->types[0].bits))
                peers |= 1U << other;
        const bool all = peers == meeting->lanes;
        set_results(&meeting->warp->threads[lane],
                    datum(all || HAS(meeting->form, any) ? peers : 0, meeting->mark),
                    datum(all, meeting->mark));
    }
}

static void reduce(const Meeting *meeting)
{
    const Form plain = {.opcode = reduction_opcode(meeting->form), .types = {meeting->form->types[0]}};
    Datum total = meeting->values[__builtin_ctz(meeting->lanes)];
    EACH_LANE (lane, meeting->lanes & (meeting->lanes - 1)) {
        const uint64_t in[4] = {total.bits, meeting->values[lane].bits};
        total.bits = type_is_float(plain.types[0]) ? float_result(&plain, in)
                                                   : integer_result(&plain, in, &(bool){false});
        total.mark = MAX(total.mark, meeting->values[lane].mark);
    }
    EACH_LANE (lane, meeting->lanes)
        set_results(&meeting->warp->threads[lane], total, (Datum){0});
}

static void note_execution(const Meeting *meeting)
{
    GHashTable *executed = meeting->block->executed;
    const Instruction *previous = NULL;
    EACH_LANE (lane, meeting->lanes) {
        const Thread *thread = &meeting->warp->threads[lane];
        if (thread->at == previous)
            continue;
        const Spot *at = block_keep_spot(meeting->block, spot_of(thread));
        const unsigned flags = WAS_EXECUTED | (meeting->lanes != meeting->warp->existing ? WAS_DIVERGED : 0);
        g_hash_table_insert(executed, (gpointer)at,
                            GUINT_TO_POINTER(flags | GPOINTER_TO_UINT(g_hash_table_lookup(executed, at))));
        previous = thread->at;
    }
}

// A legacy `__ballot(1)` says no more than the check of masks does, and each legacy shuffle takes one.
static void log_exchange(Block *block, Warp *warp, uint32_t lanes)
{
    uint64_t hash = mixed(warp->number, lanes), result = 0;
    EACH_LANE (lane, lanes) {
        Thread *thread = &warp->threads[lane];
        hash = mixed(hash, result = (uint32_t)thread_read(block, thread, thread_operand(thread, 0)).bits);
    }
    const Form *form = first_thread(warp, lanes)->at->form;
    if ((HAS(form, sync) || !HAS(form, ballot) || result != lanes) && block_reserve(block, sizeof hash))
        g_array_append_val(block->exchanges, hash);
}

static void meet(Block *block, Warp *warp, uint32_t lanes)
{
    const Thread *first = first_thread(warp, lanes);
    const bool is_legacy = !HAS(first->at->form, sync);
    Meeting meeting = {block, warp, lanes, first->at->form,
                       .mark =
                           !is_legacy && first->mask.mark == MARK_ACTIVEMASK ? MARK_ACTIVEMASK : MARK_NONE};
    EACH_LANE (lane, lanes) {
        Thread *thread = &warp->threads[lane];
        meeting.values[lane] = thread_read(block, thread, thread_operand(thread, 1));
        meeting.mark = MAX(meeting.mark, derived_mark(meeting.values[lane].mark));
    }
    block->masks_unknown |= is_legacy && lanes != living_lanes(warp) && !block->plan.in_lockstep;
    block->legacy_operations += is_legacy;
    block->plan.steps -= 2 * (int64_t)__builtin_popcount(lanes);
    if (!block->masks_unknown)
        note_execution(&meeting);
    races_order_exchanged_loads(warp, lanes);
    switch (first->at->opcode) {
    case OP_SHFL:
        shuffle(&meeting);
        break;
    case OP_VOTE:
        vote(&meeting);
        break;
    case OP_MATCH:
        match(&meeting);
        break;
    case OP_REDUX:
        reduce(&meeting);
        break;
    case OP_ELECT:
        EACH_LANE (lane, lanes)
            set_results(&warp->threads[lane], datum(__builtin_ctz(lanes), MARK_NONE),
                        datum(&warp->threads[lane] == first, MARK_NONE));
        break;
    default:
        races_order(warp, lanes);
        return;
    }
    if (block->exchanges)
        log_exchange(block, warp, lanes);
}

// Lanes that meet across the two arms of a branch stay in step. If instead one of them is a call behind, it
// comes to the others' call in the end, and finds them gone.
static void check_calls(Block *block, Warp *warp, uint32_t lanes)
{
    const Thread *first = first_thread(warp, lanes);
    const uint32_t gone = (uint32_t)first->mask.bits & warp->crossed & ~living_lanes(warp);
    for (unsigned i = 0; gone && i < warp->crossing.count; i++) {
        const Party *ahead = &warp->crossing.parties[i];
        if (!(ahead->lanes & gone) || spots_differ(ahead->spot, spot_of(first)))
            continue;
        for (unsigned k = 0; k < warp->crossing.count; k++) {
            if (k == i || !(warp->crossing.parties[k].lanes & lanes))
                continue;
            Scene scene = warp->crossing;
            scene_put_first(&scene, k);
            block_add_fault(block, FAULT_CALL_BEHIND, &scene);
            break;
        }
    }
    bool crossed = false;
    EACH_LANE (lane, lanes)
        crossed = crossed || spots_differ(spot_of(first), spot_of(&warp->threads[lane]));
    warp->crossed = crossed ? lanes : warp->crossed & ~lanes;
    if (!crossed)
        return;
    warp->crossing = (Scene){0};
    scene_add_lanes(&warp->crossing, warp, lanes, ROLE_CALLS);
    scene_put_earliest_first(&warp->crossing);
    block_add_fault(block, FAULT_CROSSED_CALLS, &warp->crossing);
}

static void stop_warp(Block *block, Warp *warp, FaultKind kind, const Scene *scene)
{
    EACH_LANE (lane, warp->at_operation)
        if (warp->threads[lane].mask.mark == MARK_INPUT)
            block->end = END_MADE_UP_MASK;
    block_add_fault(block, kind, scene);
    if (!block->masks_unknown)
        note_execution(&(Meeting){.block = block, .warp = warp, .lanes = warp->at_operation});
    warp->stuck = living_lanes(warp);
    warp->running = warp->at_operation = warp->at_convergence = warp->at_barrier = 0;
}

static bool same_operation(const Form *a, const Form *b)
{
    return a == b ||
           (a->opcode == b->opcode && a->modifiers == b->modifiers && a->types[0].bits == b->types[0].bits);
}

uint32_t warp_lanes_outside_mask(const Warp *warp)
{
    uint32_t outside = 0;
    EACH_LANE (lane, warp->at_operation)
        outside |= ~warp->threads[lane].mask.bits & 1U << lane;
    return outside;
}

uint32_t warp_first_group(const Warp *warp, uint32_t waiting)
{
    const Thread *first = first_thread(warp, waiting);
    uint32_t lanes = 0;
    EACH_LANE (lane, waiting)
        if (warp->threads[lane].mask.bits == first->mask.bits &&
            same_operation(warp->threads[lane].at->form, first->at->form))
            lanes |= 1U << lane;
    return lanes;
}

// Nobody waits for an absent lane. If one is outside its own mask, no result is defined.
void warp_complete_in_lockstep(Block *block, Warp *warp)
{
    const uint32_t present = warp->at_operation, outside = warp_lanes_outside_mask(warp);
    for (uint32_t left = present, lanes; left; left &= ~lanes)
        meet(block, warp, lanes = warp_first_group(warp, left));
    if (outside)
        mark_absent_reads(&(Meeting){.block = block, .warp = warp}, present, outside);
    warp->at_operation = 0;
    warp->running |= present;
}

bool warp_complete_operations(Block *block, Warp *warp)
{
    uint32_t completed = 0;
    const uint32_t outside = warp_lanes_outside_mask(warp);
    if (outside) {
        Scene scene = {0};
        scene_add_lanes(&scene, warp, outside, ROLE_CALLS);
        stop_warp(block, warp, FAULT_OUTSIDE_MASK, &scene);
        return false;
    }
    for (uint32_t left = warp->at_operation; left;) {
        const Thread *first = first_thread(warp, left);
        const uint32_t lanes = warp_first_group(warp, left);
        left &= ~lanes;
        if (lanes != (first->mask.bits & living_lanes(warp)))
            continue;
        if (first->at->opcode != OP_SYNCWARP) // meeting from different places is what that one is for
            check_calls(block, warp, lanes);
        meet(block, warp, lanes);
        completed |= lanes;
    }
    warp->at_operation &= ~completed;
    warp->running |= completed;
    return completed;
}

// Nothing says which lanes are active together. In half of the runs it is all that come, and in the others
// each lane is alone.
bool warp_converge(Block *block, Warp *warp)
{
    if (!warp->at_convergence)
        return false;
    const Thread *first = first_thread(warp, warp->at_convergence);
    EACH_LANE (lane, warp->at_convergence) {
        const Thread *thread = &warp->threads[lane];
        if (thread->frame->depth != first->frame->depth ? thread->frame->depth > first->frame->depth
                                                        : thread->at->ptx_line < first->at->ptx_line)
            first = thread;
    }
    uint32_t lanes = 0;
    EACH_LANE (lane, warp->at_convergence)
        if (warp->threads[lane].at == first->at && warp->threads[lane].frame->call == first->frame->call)
            lanes |= 1U << lane;
    if (first->at->opcode == OP_MATRIX)
        races_order_exchanged_loads(warp, lanes);
    else if (first->at->opcode != OP_ACTIVEMASK)
        meet(block, warp, lanes);
    else
        block->active_masks++;
    const bool is_alone = block->plan.lanes_are_alone || (block->plan.number % 2 && !block->plan.in_lockstep);
    EACH_LANE (lane, first->at->opcode == OP_ACTIVEMASK ? lanes : 0)
        set_results(&warp->threads[lane], datum(is_alone ? 1U << lane : lanes, MARK_ACTIVEMASK), (Datum){0});
    warp->at_convergence &= ~lanes;
    warp->running |= lanes;
    return true;
}

void warp_report_hang(Block *block, Warp *warp)
{
    Scene scene = {0};
    scene_add_lanes(&scene, warp, warp->at_operation, ROLE_WAITS);
    scene_put_earliest_first(&scene);
    scene_add_lanes(&scene, warp, warp->at_barrier, ROLE_WAITS);
    scene_add(
        &scene,
        (Party){.role = ROLE_EXITED, .warp = warp->number, .lanes = warp->existing & ~living_lanes(warp)});
    for (unsigned i = 0; warp->crossed && i < warp->crossing.count; i++) {
        Party earlier = warp->crossing.parties[i];
        earlier.role = ROLE_MET_EARLIER;
        scene_add(&scene, earlier);
    }
    stop_warp(block, warp, FAULT_HANG, &scene);
}
