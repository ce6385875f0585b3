// The schedule of the GPUs before Volta, for code that was compiled without optimisation. Its blocks stand in
// source order, so of a warp's lanes those that are least far along go first, and meet the others again where
// their statement ends. The lanes that come to a call together are what its mask should name.
#include "lib/trial/block.h"

// Twice the index of the next instruction; a frame that is in a call stands just before that.
static uint64_t position_in(const StackFrame *frame, const Thread *thread)
{
    return 2 * (uint64_t)frame->next - (frame != thread->frame);
}

// Negative if `a` is less far along than `b`, in the outermost frame in which they differ.
static int compare_progress(const Thread *a, const Thread *b)
{
    const StackFrame *left = a->frame, *right = b->frame;
    int order = 0;
    while (left->depth > right->depth)
        left = left->outer;
    while (right->depth > left->depth)
        right = right->outer;
    for (; left; left = left->outer, right = right->outer) {
        const bool same_function = left->function == right->function;
        const uint64_t here = same_function ? position_in(left, a) : left->function->number,
                       there = same_function ? position_in(right, b) : right->function->number;
        order = here == there ? order : here < there ? -1 : 1;
        if (same_function && left->call == right->call) // then the callers are alike
            break;
    }
    return order;
}

static uint32_t hindmost_lanes(const Warp *warp)
{
    const Thread *hindmost = NULL;
    uint32_t lanes = 0;
    EACH_LANE (lane, warp->running) {
        const Thread *thread = &warp->threads[lane];
        const int order = hindmost ? compare_progress(thread, hindmost) : -1;
        hindmost = order < 0 ? thread : hindmost;
        lanes = order < 0 ? 1U << lane : lanes | (uint32_t)!order << lane;
    }
    return lanes;
}

// Whether the lanes of a group may part, or catch up with others, by this instruction.
static bool may_regroup(const StackFrame *frame, bool has_company)
{
    const GArray *instructions = frame->function->instructions;
    if (frame->next >= instructions->len)
        return true;
    const Instruction *at = &g_array_index(instructions, Instruction, frame->next);
    return at->opcode >= OP_BRA || (has_company && frame->next + 1 < instructions->len && at[1].has_label);
}

static void run_together(Block *block, Warp *warp, uint32_t lanes)
{
    const Thread *first = &warp->threads[__builtin_ctz(lanes)];
    for (bool regroups = false; !regroups && !block->end;) {
        regroups = may_regroup(first->frame, lanes != warp->running);
        EACH_LANE (lane, lanes)
            thread_step(block, &warp->threads[lane]);
        block->plan.steps -= __builtin_popcount(lanes);
    }
}

// Only at the end of a trip can the other version be stopped at the same point.
static bool must_stop(const Block *block, bool ends_trip)
{
    enum { OVERDRAFT = 20000000 };
    const RunPlan *plan = &block->plan;
    if (plan->last_trip)
        return block->trips >= plan->last_trip || plan->steps <= 0;
    return plan->steps <= (ends_trip ? 0 : -OVERDRAFT);
}

void lockstep_run_warp(Block *block, Warp *warp)
{
    EACH_LANE (lane, warp->running)
        if (!warp->threads[lane].frame && !call_start(block, &warp->threads[lane]))
            return;
    while (warp->running && !warp->yields && !block->end) {
        const uint64_t trips = block->trips;
        run_together(block, warp, hindmost_lanes(warp));
        if (must_stop(block, block->trips > trips) && !block->end)
            block->end = block->trips > trips && block->trips >= block->plan.last_trip ? END_AT_TRIP
                                                                                       : END_OUT_OF_STEPS;
        if (block->end || warp_converge(block, warp))
            continue;
        if (warp->at_operation) {
            // Those GPUs let a warp through a barrier that only some of its lanes reach.
            block->masks_unknown |= warp->at_barrier != 0;
            masks_check(block, warp);
            warp_complete_in_lockstep(block, warp);
        } else if (!warp->running && warp->at_barrier) {
            barrier_arrive(block, warp);
        }
    }
}
