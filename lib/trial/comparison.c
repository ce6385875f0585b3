// Both versions run in lockstep, which defines what legacy code means, and which is one legal schedule for
// `_sync` code. As they share the schedule, the inputs and nvcc's options, atomics and floating point agree
// exactly. Only lanes that meet across the arms of a branch need the schedule of newer GPUs. If the old code
// does not come to its end, the new is stopped at the same point, and what their warp operations gave is
// compared too.
#include "lib/trial/comparison.h"

// A ballot at every branch makes a tight loop several times as long, but no longer than this.
enum { LONGEST_SLOWDOWN = 32, LEAST_STEPS = 100000 };

static unsigned count_faults(const Block *block, FaultKind kind)
{
    unsigned count = 0;
    EACH (Fault, fault, block->faults)
        count += fault->kind == kind;
    return count;
}

static Block *run_version(Comparison *comparison, const Code *code, RunPlan plan)
{
    plan.entry =
        code == comparison->request->old_code ? comparison->kernel->old_entry : comparison->kernel->new_entry;
    Block *block = block_run(code, plan);
    comparison->steps -= plan.steps - block->plan.steps;
    return block;
}

static bool has_wrong_mask(const Block *block)
{
    return count_faults(block, FAULT_WIDE_MASK) || count_faults(block, FAULT_OUTSIDE_MASK);
}

// Lines move from one revision to the next, so a fault is known by what the runs did.
static bool is_new(FaultKind kind, const Block *before, const Block *after)
{
    if (kind <= FAULT_CROSSED_CALLS)
        return !has_wrong_mask(before) || has_wrong_mask(after);
    if (kind == FAULT_ACTIVEMASK)
        return after->active_masks > before->active_masks;
    return count_faults(after, kind) > count_faults(before, kind);
}

static bool is_legal_on_new_gpus(const Block *block)
{
    return block_has_ended_whole(block) && !block->masks_unknown &&
           count_faults(block, FAULT_CROSSED_CALLS) == block->faults->len;
}

// Replaces the two runs in lockstep, if either version lets lanes meet at different calls.
static void run_crossed_calls(Comparison *comparison, RunPlan plan, Block **before, Block **after)
{
    const bool new_crosses = count_faults(comparison->scheduled, FAULT_CROSSED_CALLS) &&
                             is_legal_on_new_gpus(comparison->scheduled);
    if (!new_crosses && !count_faults(*before, FAULT_WIDE_MASK))
        return;
    plan.in_lockstep = false;
    g_autoptr(Block) old = run_version(comparison, comparison->request->old_code, plan);
    const bool old_is_legal = is_legal_on_new_gpus(old) && !old->legacy_operations;
    if (!new_crosses && !(old_is_legal && count_faults(old, FAULT_CROSSED_CALLS)))
        return;
    if (old_is_legal) {
        block_free(*before);
        *before = g_steal_pointer(&old);
    }
    block_free(*after);
    *after = run_version(comparison, comparison->request->new_code, plan);
}

// `__activemask()` may name fewer lanes than lockstep has. If the old result does not depend on that, the new
// must not. In a migration of ours it is a guess that the verdict names.
static Fault *new_dependence_on_schedule(Comparison *comparison, RunPlan plan, Block *before,
                                         const Block *after)
{
    const TrialRequest *request = comparison->request;
    if (!after->active_masks || before->end != END_FINISHED ||
        (before->legacy_operations && !request->by_hand))
        return NULL;
    plan.lanes_are_alone = true;
    g_autoptr(Block) old = before->active_masks ? run_version(comparison, request->old_code, plan) : NULL;
    Fault *of_old_code = old ? difference_between(before, old, true) : NULL;
    const bool was_independent = !old || (block_has_ended_whole(old) && !of_old_code);
    g_clear_pointer(&of_old_code, fault_free);
    g_autoptr(Block) new = was_independent ? run_version(comparison, request->new_code, plan) : NULL;
    return new && block_has_ended_whole(new) ? difference_between(before, new, true) : NULL;
}

static bool were_stopped_alike(const Block *before, const Block *after)
{
    return before->end != END_FINISHED && before->end == after->end && before->trips == after->trips;
}

// The new code has ballots of its own in between.
static bool exchanged_alike(const Block *before, const Block *after)
{
    guint matched = 0;
    EACH_ITEM (uint64_t, exchange, after->exchanges)
        matched += matched < before->exchanges->len &&
                   *exchange == g_array_index(before->exchanges, uint64_t, matched);
    return matched == before->exchanges->len;
}

// Whether other results are the new code's fault. A person may change a loop, or add an `assert` or a lock.
static bool has_had_its_chance(const Comparison *comparison, const Block *before, const Block *after)
{
    const bool by_hand = comparison->request->by_hand;
    if (before->end != END_FINISHED)
        return !by_hand && were_stopped_alike(before, after);
    if (after->end == END_AT_TRIP || after->end == END_POLLING)
        return comparison->scheduled->end == END_OUT_OF_STEPS || comparison->scheduled->end == END_POLLING;
    return after->end == END_FINISHED || (after->end == END_TRAPPED && !by_hand);
}

static void take_mask_faults(GPtrArray *faults, Block *after)
{
    for (guint i = 0; i < after->faults->len;)
        if (fault_is_about_mask(after->faults->pdata[i]))
            g_ptr_array_add(faults, g_ptr_array_steal_index(after->faults, i));
        else
            i++;
}

// Returns the faults (Fault *) that the new code has for certain.
static GPtrArray *judge(Comparison *comparison, RunPlan plan, Block **before, Block **after)
{
    const bool by_hand = comparison->request->by_hand;
    GPtrArray *faults = g_ptr_array_new_with_free_func(fault_free);
    if (!by_hand)
        take_mask_faults(faults, *after);
    if ((*before)->end == END_FINISHED)
        run_crossed_calls(comparison, plan, before, after);
    // Both read the same from an absent lane. That matters only if the new code may have mended it.
    const bool skips_undefined = by_hand || (*before)->absent_reads > (*after)->absent_reads;
    Fault *difference = difference_between(*before, *after, skips_undefined);
    difference = difference ? difference : new_dependence_on_schedule(comparison, plan, *before, *after);
    const bool is_covered = (*before)->end == END_FINISHED
                                ? block_has_ended_whole(*after)
                                : were_stopped_alike(*before, *after) && exchanged_alike(*before, *after);
    if (difference && has_had_its_chance(comparison, *before, *after))
        g_ptr_array_add(faults, difference);
    else if (difference)
        fault_free(difference);
    else if (is_covered && !faults->len)
        comparison->same = g_steal_pointer(after);
    if ((*before)->overran_variable || (skips_undefined && (*before)->was_steered_by_absent_lane))
        g_ptr_array_set_size(faults, 0);
    return faults;
}

void comparison_run(Comparison *comparison)
{
    Block *scheduled = comparison->scheduled;
    RunPlan plan = comparison->plan;
    plan.in_lockstep = plan.logs_stores = true;
    plan.steps = comparison->steps / 2;
    g_autoptr(Block) before = run_version(comparison, comparison->request->old_code, plan);
    comparison->end = before->end;
    if (before->end != END_FINISHED && before->end != END_AT_TRIP && before->end != END_MISSING_CODE)
        return;
    plan.last_trip = before->end == END_AT_TRIP ? before->trips : 0;
    plan.steps = LONGEST_SLOWDOWN * (plan.steps - before->plan.steps) + LEAST_STEPS;
    plan.known_masks = before->inexact_masks;
    g_autoptr(Block) after = run_version(comparison, comparison->request->new_code, plan);
    plan.known_masks = NULL;
    EACH (Fault, fault, before->end == END_FINISHED ? scheduled->faults : NULL)
        fault->is_new = is_new(fault->kind, before, after);
    if (before->end == END_FINISHED && !block_has_ended_whole(before))
        return;
    const bool is_doubtful = before->plan.doubtful || plan.first_warp_only;
    GPtrArray *faults = judge(comparison, plan, &before, &after);
    EACH (Fault, fault, faults) {
        fault->doubtful = is_doubtful;
        fault->is_new = true;
    }
    g_ptr_array_extend_and_steal(scheduled->faults, faults);
}
