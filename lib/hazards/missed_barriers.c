// A barrier of the block that some living threads pass by. Threads that only go on to leave the kernel are
// excused, so it counts once one of them stores, shuffles or waits at another barrier.
#include "lib/hazards/watch.h"

typedef struct {
    Use barrier;
    LaneSet absent;
} Missed;

void missed_barriers_keep(Watch *w, MissedBarrier barrier)
{
    if (watch_learns(w, place_hash(barrier.use), MOMENT_BARRIER))
        g_array_append_val(w->hazards->divergent_barriers, barrier);
}

static void show_life(Watch *w)
{
    for (guint i = w->missed->len; i-- > 0;) {
        const Missed *missed = &g_array_index(w->missed, Missed, i);
        if (!(missed->absent & w->now->present))
            continue;
        g_autofree char *inputs = lockstep_describe_inputs(w->now->setup, w->now->tested);
        const MissedBarrier barrier = {missed->barrier, g_intern_string(inputs)};
        missed_barriers_keep(w, barrier);
        if (watch_learns(w, GPOINTER_TO_SIZE(w->shown), GPOINTER_TO_SIZE(missed->barrier.node)))
            g_array_append_val(w->shown->barriers, barrier);
        g_array_remove_index_fast(w->missed, i);
    }
}

static void note_absent(Watch *w)
{
    const Moment *now = w->now;
    Missed missed = {now->use, now->living & ~now->present};
    // Whether a whole warp stays away depends on the size of the block.
    for (LaneSet lane = 0; lane < LANES && !now->setup->knows_block; lane += WARP)
        missed.absent &= now->present & warp_of(lane) ? UINT64_MAX : ~warp_of(lane);
    if (missed.absent && !now->parted_blindly)
        g_array_append_val(w->missed, missed);
}

void missed_barriers_watch(Watch *w)
{
    MomentKind kind = w->now->kind;
    if (kind == MOMENT_START)
        w->missed = g_array_new(FALSE, FALSE, sizeof(Missed));
    if (kind == MOMENT_EFFECT || kind == MOMENT_PRIMITIVE || kind == MOMENT_BARRIER)
        show_life(w);
    if (kind == MOMENT_BARRIER)
        note_absent(w);
    if (kind == MOMENT_END)
        g_array_unref(w->missed);
}
