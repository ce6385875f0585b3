// In lockstep, a mask should name just the lanes that are at its call. It may also name lanes that leave the
// kernel with nothing more to do, which shows only later. Hand-written masks often differ on purpose, so one
// that differs in the same way in the old code is no fault of the new.
#include "lib/trial/block.h"

static bool is_news(Block *block, uint32_t lanes, uint32_t mask)
{
    gpointer key = GSIZE_TO_POINTER((size_t)lanes << WARP_SIZE | mask);
    g_hash_table_add(block->inexact_masks, key);
    return !block->plan.known_masks || !g_hash_table_contains(block->plan.known_masks, key);
}

static Scene scene_of(const Warp *warp, uint32_t lanes, uint32_t others)
{
    Scene scene = {0};
    scene_add_lanes(&scene, warp, lanes, ROLE_CALLS);
    scene_add_lanes(&scene, warp, others, ROLE_CALLS);
    return scene;
}

static void note_absentees(Block *block, Warp *warp, uint32_t lanes, uint32_t absent)
{
    const guint scenes = block->scenes->len;
    EACH_LANE (lane, absent) {
        if (warp->threads[lane].missed_call || scenes == MAX_SCENES)
            continue;
        warp->threads[lane].missed_call = scenes + 1;
        if (block->scenes->len > scenes)
            continue;
        Scene scene = scene_of(warp, lanes, 0);
        scene_add(&scene, (Party){.role = ROLE_GOES_ON, .warp = warp->number, .lanes = absent});
        g_array_append_val(block->scenes, scene);
    }
}

void masks_check(Block *block, Warp *warp)
{
    const uint32_t present = warp->at_operation, outside = warp_lanes_outside_mask(warp);
    for (uint32_t left = present, lanes; left; left &= ~lanes) {
        lanes = warp_first_group(warp, left);
        const uint32_t mask = warp->threads[__builtin_ctz(lanes)].mask.bits;
        const uint32_t absent = mask & living_lanes(warp) & ~lanes;
        if (present & ~mask && is_news(block, present, present & mask)) {
            const Scene scene =
                lanes & outside ? scene_of(warp, lanes & outside, 0) : scene_of(warp, lanes, present & ~mask);
            block_add_fault(block, lanes & outside ? FAULT_OUTSIDE_MASK : FAULT_NARROW_MASK, &scene);
        }
        if (absent && is_news(block, lanes, mask))
            note_absentees(block, warp, lanes, absent);
    }
}

void masks_note_effect(Block *block, Thread *thread)
{
    if (!thread->missed_call)
        return;
    Scene scene = g_array_index(block->scenes, Scene, thread->missed_call - 1);
    scene.parties[scene.count - 1].spot = spot_of(thread);
    thread->missed_call = 0;
    block_add_fault(block, FAULT_WIDE_MASK, &scene);
}
