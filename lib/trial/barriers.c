// Barriers of the block. A warp arrives once all its living lanes have, and one without a count of threads
// waits for every living warp. __syncthreads must moreover be the same call for all; `barrier.sync` need not.
#include "lib/trial/block.h"

// The operands are `[result,] number [, count] [, predicate]`.
static unsigned barrier_number(const Block *block, Thread *thread)
{
    return thread_read(block, thread, thread_operand(thread, HAS(thread->at->form, red))).bits %
           BARRIER_COUNT;
}

// 0 for the whole block.
static uint32_t barrier_threads(const Block *block, Thread *thread)
{
    const unsigned reduces = HAS(thread->at->form, red);
    return thread->at->count > 1 + 2 * reduces
               ? thread_read(block, thread, thread_operand(thread, 1 + reduces)).bits
               : 0;
}

static Thread *first_waiting(const Warp *warp)
{
    return &warp->threads[__builtin_ctz(warp->at_barrier)];
}

static bool must_be_same_call(const Thread *a, const Thread *b)
{
    return HAS(a->at->form, aligned) && HAS(b->at->form, aligned);
}

static void let_go(Warp *warp)
{
    races_order(warp, warp->at_barrier);
    warp->running |= warp->at_barrier;
    warp->at_barrier = warp->crossed = 0;
}

static void report(Block *block, const Warp *warp, const Warp *other)
{
    Scene scene = {0};
    scene_add_lanes(&scene, warp, warp->at_barrier, ROLE_WAITS);
    if (other != warp)
        scene_add_lanes(&scene, other, other->at_barrier, ROLE_WAITS);
    scene_put_earliest_first(&scene);
    block_add_fault(block, FAULT_BARRIER, &scene);
}

void barrier_arrive(Block *block, Warp *warp)
{
    Thread *first = first_waiting(warp);
    const unsigned number = barrier_number(block, first);
    bool other_number = false, other_call = false;
    EACH_LANE (lane, warp->at_barrier) {
        Thread *thread = &warp->threads[lane];
        other_number |= barrier_number(block, thread) != number;
        other_call |= must_be_same_call(first, thread) && spots_differ(spot_of(first), spot_of(thread));
    }
    if (other_number || other_call)
        report(block, warp, warp);
    if (other_number) {
        warp->stuck = warp->at_barrier;
        warp->at_barrier = 0;
        return;
    }
    BlockBarrier *barrier = &block->barriers[number];
    barrier->threads = barrier_threads(block, first);
    barrier->arrivals++;
    if (HAS(first->at->form, arrive))
        let_go(warp);
    else
        barrier->waiting |= 1U << warp->number;
    barriers_release(block);
}

static void reduce(Block *block, uint32_t warps)
{
    unsigned threads = 0, ayes = 0;
    EACH_LANE (number, warps)
        EACH_LANE (lane, block->warps[number].at_barrier) {
            Thread *thread = &block->warps[number].threads[lane];
            const Operand *predicate = thread_operand(thread, thread->at->count - 1U);
            ayes += (thread_read(block, thread, predicate).bits & 1) != predicate->negated;
            threads++;
        }
    EACH_LANE (number, warps)
        EACH_LANE (lane, block->warps[number].at_barrier) {
            Thread *thread = &block->warps[number].threads[lane];
            const Form *form = thread->at->form;
            const unsigned result = HAS(form, popc) ? ayes : HAS(form, and) ? ayes == threads : ayes > 0;
            if (HAS(form, red))
                thread_write(thread, thread_operand(thread, 0), datum(result, MARK_DERIVED));
        }
}

static void release(Block *block, BlockBarrier *barrier)
{
    const Warp *first = &block->warps[__builtin_ctz(barrier->waiting)];
    const Thread *leader = first_waiting(first);
    EACH_LANE (number, barrier->threads ? 0 : barrier->waiting) {
        const Thread *thread = first_waiting(&block->warps[number]);
        if (must_be_same_call(leader, thread) && spots_differ(spot_of(leader), spot_of(thread)))
            report(block, first, &block->warps[number]);
    }
    block->plan.doubtful |= block->plan.first_warp_only; // what the others would have stored is missing
    if (HAS(leader->at->form, red))
        reduce(block, barrier->waiting);
    EACH_LANE (number, barrier->waiting)
        let_go(&block->warps[number]);
}

void barriers_release(Block *block)
{
    unsigned living = 0;
    for (unsigned number = 0; number < block->warp_count; number++)
        living += living_lanes(&block->warps[number]) != 0;
    for (BlockBarrier *barrier = block->barriers; barrier < block->barriers + BARRIER_COUNT; barrier++) {
        if (!barrier->arrivals ||
            barrier->arrivals < (barrier->threads ? barrier->threads / WARP_SIZE : living))
            continue;
        if (barrier->waiting)
            release(block, barrier);
        *barrier = (BlockBarrier){0};
    }
}

// A count of threads is written for one block size, so a guess at the size proves nothing.
void barriers_report_hang(Block *block)
{
    const Warp *first = NULL, *last = NULL;
    for (const Warp *warp = block->warps; warp < block->warps + block->warp_count; warp++) {
        if (warp->stuck)
            return;
        first = first || !warp->at_barrier ? first : warp;
        last = warp->at_barrier ? warp : last;
    }
    if (first && !block->plan.shape_is_guessed && !block->plan.first_warp_only)
        report(block, first, last);
}

// The cluster is one block. A wait ends when all threads have arrived, wherever they are by then.
bool cluster_barrier_execute(Block *block, Thread *thread)
{
    bool waits = false;
    for (const Warp *warp = block->warps;
         !HAS(thread->at->form, arrive) && warp < block->warps + block->warp_count; warp++)
        EACH_LANE (lane, living_lanes(warp))
            waits |= warp->threads[lane].cluster_steps < thread->cluster_steps;
    block->races_unknown = true;
    thread->cluster_steps += !waits;
    thread->frame->next -= waits;
    warp_of(block, thread)->yields |= waits;
    return !waits;
}

// An mbarrier keeps its state in its own word. Copies take no time here, so their bytes need no count.
void mbarrier_execute(Block *block, Thread *thread)
{
    enum { FIELD = 24, PHASE = 2 * FIELD };
    const Form *form = thread->at->form;
    const unsigned at = !thread_operand(thread, 0)->is_address;
    Mark mark;
    const uint64_t address = access_address(block, thread, thread_operand(thread, at), form->space, &mark);
    const uint64_t state =
        memory_load(block, thread, address, (Expected){{TYPE_BITS, 64, 1}, USED_AS_NUMBER}).bits;
    const uint64_t operand = thread_read(block, thread, thread_operand(thread, at + 1)).bits;
    uint64_t pending = low_bits(state, FIELD), expected = low_bits(state >> FIELD, FIELD),
             phase = state >> PHASE & 1;
    block->races_unknown = true;
    if (HAS(form, test_wait) || HAS(form, try_wait)) {
        const bool is_over = phase != ((HAS(form, parity) ? operand : operand >> PHASE) & 1);
        thread_write(thread, thread_operand(thread, 0), datum(is_over, MARK_NONE));
        thread_polls(thread, address, state);
        return;
    }
    if (HAS(form, init)) {
        pending = expected = low_bits(operand, FIELD);
        phase = 0;
    } else if (HAS(form, arrive) || HAS(form, arrive_drop)) {
        const uint64_t count =
            thread->at->count > at + 1 && !strstr(form->name, "expect_tx") ? (uint32_t)operand : 1;
        expected -= HAS(form, arrive_drop) ? MIN(count, expected) : 0;
        phase ^= pending <= count;
        pending = pending <= count ? expected : pending - count;
        if (at)
            thread_write(thread, thread_operand(thread, 0), datum(state, MARK_NONE));
    }
    memory_store(block, thread, address, 8, datum(phase << PHASE | expected << FIELD | pending, MARK_NONE));
    block->idle_polls = 0;
}
