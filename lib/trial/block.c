// The schedule. A thread runs alone until it must wait, and a warp until all its lanes are at a barrier;
// every other run takes them from the top down. One that polls or takes long makes way, since it may be
// waiting for another.
#include "lib/trial/block.h"

#include "lib/interrupt.h"

enum { MAX_BLOCK_BYTES = 96 << 20, MAX_IDLE_POLLS = 16 * MAX_THREADS };

bool block_reserve(Block *block, size_t bytes)
{
    block->bytes += bytes;
    block->plan.steps -= (int64_t)(bytes / 256); // clearing it takes time too
    if (block->bytes > MAX_BLOCK_BYTES)
        block->end = END_OUT_OF_MEMORY;
    return block->bytes <= MAX_BLOCK_BYTES;
}

static unsigned in_order(const Block *block, unsigned index, unsigned count)
{
    return block->plan.number % 2 ? count - 1 - index : index;
}

static void run_lanes(Block *block, Warp *warp)
{
    for (unsigned i = 0; i < WARP_SIZE && !block->end; i++) {
        const unsigned lane = in_order(block, i, WARP_SIZE);
        if (warp->running >> lane & 1)
            thread_run(block, &warp->threads[lane]);
        if (block->plan.steps <= 0 && !block->end)
            block->end = END_OUT_OF_STEPS;
    }
}

static void run_warp(Block *block, Warp *warp, int64_t turn)
{
    const int64_t until = block->plan.steps - turn;
    while (warp->running && !warp->yields && block->plan.steps > until && !block->end) {
        run_lanes(block, warp);
        if (block->end || warp_complete_operations(block, warp) || warp_converge(block, warp) ||
            warp->running)
            continue;
        if (warp->at_operation)
            warp_report_hang(block, warp);
        else if (warp->at_barrier)
            barrier_arrive(block, warp);
    }
}

static void run_warps(Block *block)
{
    const int64_t turn = block->plan.steps / 2 + 1;
    while (!block->end) {
        for (unsigned i = 0; i < block->warp_count; i++) {
            Warp *warp = &block->warps[in_order(block, i, block->warp_count)];
            warp->yields = false;
            if (block->plan.in_lockstep)
                lockstep_run_warp(block, warp);
            else
                run_warp(block, warp, turn);
        }
        barriers_release(block); // the warps that one waited for may have exited
        bool running = false;
        for (unsigned i = 0; i < block->warp_count; i++)
            running |= block->warps[i].running != 0;
        if (interrupt_pending()) {
            block->end = END_OUT_OF_STEPS;
        } else if (!block->end && block->idle_polls > MAX_IDLE_POLLS) {
            block->end = END_POLLING;
        } else if (!block->end && !running) {
            barriers_report_hang(block);
            block->end = END_FINISHED;
        }
    }
}

static guint hash_spot(gconstpointer key)
{
    const Spot *spot = key;
    return mixed((uintptr_t)spot->instruction, (uintptr_t)spot->caller);
}

static gboolean same_spot(gconstpointer a, gconstpointer b)
{
    const Spot *left = a, *right = b;
    return left->instruction == right->instruction && left->caller == right->caller;
}

const Spot *block_keep_spot(Block *block, Spot spot)
{
    Spot *known = g_hash_table_lookup(block->spots, &spot);
    if (!known) {
        block_reserve(block, 4 * sizeof spot);
        g_hash_table_add(block->spots, known = g_memdup2(&spot, sizeof spot));
    }
    return known;
}

bool block_has_ended_whole(const Block *block)
{
    for (unsigned number = 0; number < block->warp_count; number++)
        if (living_lanes(&block->warps[number]))
            return false;
    return block->end == END_FINISHED;
}

Block *block_run(const Code *code, RunPlan plan)
{
    const unsigned threads =
        MIN(plan.shape[0] * plan.shape[1] * plan.shape[2], plan.first_warp_only ? WARP_SIZE : MAX_THREADS);
    const unsigned warps = (threads + WARP_SIZE - 1) / WARP_SIZE;
    Block *block = g_new(Block, 1);
    *block = (Block){.code = code,
                     .plan = plan,
                     .warp_count = warps,
                     .warps = g_new0(Warp, warps),
                     .threads = g_new0(Thread, (size_t)warps * WARP_SIZE),
                     .memory = memory_new(),
                     .spots = g_hash_table_new_full(hash_spot, same_spot, g_free, NULL),
                     .scenes = g_array_new(false, false, sizeof(Scene)),
                     .stores = plan.logs_stores ? g_array_new(false, false, sizeof(GlobalStore)) : NULL,
                     .exchanges = plan.logs_stores ? g_array_new(false, false, sizeof(uint64_t)) : NULL,
                     .inexact_masks = g_hash_table_new(NULL, NULL),
                     .faults = g_ptr_array_new_with_free_func(fault_free),
                     .blamed = g_ptr_array_new(),
                     .executed = g_hash_table_new(NULL, NULL)};
    for (unsigned number = 0; number < threads; number++) {
        Thread *thread = &block->threads[number];
        thread->number = number;
        Warp *warp = warp_of(block, thread);
        warp->number = number / WARP_SIZE;
        warp->threads = thread - number % WARP_SIZE;
        warp->running = warp->existing |= lane_bit(thread);
    }
    run_warps(block);
    EACH (Fault, fault, block->faults)
        fault->doubtful = block->plan.doubtful;
    for (unsigned number = 0; number < threads; number++)
        thread_clear(block, &block->threads[number]);
    if (!plan.logs_stores)
        g_clear_pointer(&block->memory, memory_free);
    return block;
}

void block_free(Block *block)
{
    g_clear_pointer(&block->memory, memory_free);
    g_hash_table_unref(block->spots);
    g_array_unref(block->scenes);
    g_clear_pointer(&block->stores, g_array_unref);
    g_clear_pointer(&block->exchanges, g_array_unref);
    g_hash_table_unref(block->inexact_masks);
    g_ptr_array_unref(block->faults);
    g_ptr_array_unref(block->blamed);
    g_hash_table_unref(block->executed);
    g_free(block->warps);
    g_free(block->threads);
    g_free(block);
}
