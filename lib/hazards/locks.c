// Locks, and flags that are polled. They order the warps in ways that a run in lockstep cannot follow, and a
// barrier among lanes that wait for each other would hang them. But where one lane holds the lock for its
// warp, the rest of that warp still needs barriers, and one before the lock is released.
#include "lib/hazards/memory.h"

static LaneSet waiters_at(const Memory *memory, int64_t address)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(memory->locks, GSIZE_TO_POINTER(address)));
}

void locks_wait(Watch *w)
{
    const Moment *now = w->now;
    Memory *memory = w->memory;
    memory->has_waited = true;
    EACH_LANE (lane, now->lanes) {
        memory->takes_turns |= (now->lanes & warp_of(lane)) != lane_bit(lane);
        g_hash_table_insert(memory->locks, GSIZE_TO_POINTER(now->address->at[lane]),
                            GSIZE_TO_POINTER(waiters_at(memory, now->address->at[lane]) | lane_bit(lane)));
    }
    // Another lane of the warp may have raised the flag already.
    const Act *store = memory->last_store;
    memory->takes_turns |= store && store->time > memory->block_time && store->lanes &&
                           !(store->lanes & now->lanes) && warp_of(first_lane(store->lanes)) & now->lanes &&
                           store->first_address == now->address->at[first_lane(now->lanes)];
}

bool locks_include(const Watch *w)
{
    const Vector *address = w->now->address;
    const int64_t first = address->at[first_lane(w->now->lanes)];
    return first && !(address->made & MADE_BLINDLY) && waiters_at(w->memory, first);
}

bool locks_release(Watch *w)
{
    const LaneSet lane = first_lane(w->now->lanes),
                  waiters = waiters_at(w->memory, w->now->address->at[lane]);
    w->memory->takes_turns |= waiters & warp_of(lane) && !(waiters & lane_bit(lane));
    return waiters & lane_bit(lane) && w->memory->has_waited && !w->memory->takes_turns;
}
