// Races between the lanes of one warp in shared memory. Each word remembers its latest store and two loads
// since then. Only __syncwarp and barriers order lanes; a shuffle or a vote promises nothing about memory.
// But it cannot complete before its operands are there, so a load that feeds one cannot see a later store.
#include "lib/trial/block.h"

enum { WORD_BYTES = 4 };

typedef struct {
    Spot spot;
    uint32_t time;
    uint16_t thread;
    uint8_t bytes; // one bit for each; none if there was no access
    bool is_atomic, is_exchanged;
} Contact;

struct SharedWord {
    Contact store, loads[2];
    uint32_t writers; // the lanes that stored the value which it holds
};

static void order(Warp *warp, Ordering *ordering, uint32_t lanes)
{
    warp->time++;
    if (lanes == living_lanes(warp)) {
        ordering->settled = warp->time;
        return;
    }
    uint32_t seen[WARP_SIZE] = {0};
    EACH_LANE (lane, lanes) {
        for (unsigned other = 0; other < WARP_SIZE; other++)
            seen[other] = MAX(seen[other], ordering->seen[lane][other]);
        seen[lane] = warp->time;
    }
    EACH_LANE (lane, lanes)
        memcpy(ordering->seen[lane], seen, sizeof seen);
}

void races_order(Warp *warp, uint32_t lanes)
{
    order(warp, &warp->by_barriers, lanes);
}

void races_order_exchanged_loads(Warp *warp, uint32_t lanes)
{
    if (warp->awaiting_exchange & lanes)
        order(warp, &warp->by_exchanges, lanes);
    warp->awaiting_exchange &= ~lanes;
}

static bool precedes(const Ordering *ordering, const Contact *earlier, const Contact *now)
{
    return earlier->time <
           MAX(ordering->settled, ordering->seen[now->thread % WARP_SIZE][earlier->thread % WARP_SIZE]);
}

static bool conflicts(const Warp *warp, const Contact *earlier, const Contact *now)
{
    return earlier->bytes & now->bytes && earlier->thread != now->thread &&
           earlier->thread / WARP_SIZE == warp->number && !(earlier->is_atomic && now->is_atomic) &&
           !precedes(&warp->by_barriers, earlier, now) &&
           !(earlier->is_exchanged && precedes(&warp->by_exchanges, earlier, now));
}

static Party party_of(const Contact *contact, Role role)
{
    return (Party){role, contact->thread / WARP_SIZE, 1U << contact->thread % WARP_SIZE, 0, contact->spot};
}

static void report(Block *block, Party first, Party second)
{
    block_add_fault(block, FAULT_RACE, &(Scene){{first, second}, 2, false});
}

static void touch_word(Block *block, const Thread *thread, SharedWord *word, Contact now, Touch touch)
{
    Warp *warp = warp_of(block, thread);
    const bool after_store = conflicts(warp, &word->store, &now);
    if (touch == TOUCH_LOAD || touch == TOUCH_EXCHANGED_LOAD) {
        warp->awaiting_exchange |= now.is_exchanged ? lane_bit(thread) : 0;
        if (after_store && !(word->writers & lane_bit(thread)))
            report(block, party_of(&now, ROLE_LOADS), party_of(&word->store, ROLE_STORES));
        if (word->loads[0].thread != now.thread)
            word->loads[1] = word->loads[0];
        word->loads[0] = now;
        return;
    }
    if (touch != TOUCH_SAME_VALUE) {
        if (after_store)
            report(block, party_of(&now, ROLE_STORES), party_of(&word->store, ROLE_STORES));
        for (size_t i = 0; i < G_N_ELEMENTS(word->loads); i++)
            if (conflicts(warp, &word->loads[i], &now))
                report(block, party_of(&word->loads[i], ROLE_LOADS), party_of(&now, ROLE_STORES));
        word->writers = 0;
    } else if (!after_store) {
        return; // every lane sees the same with it and without it
    }
    word->store = now;
    word->writers |= touch == TOUCH_ATOMIC ? 0 : lane_bit(thread);
}

void races_touch(Block *block, const Thread *thread, uint64_t address, unsigned size, Touch touch)
{
    enum { WORDS = PAGE_BYTES / WORD_BYTES };
    for (const uint64_t end = address + size; address < end && !block->races_unknown;) {
        SharedWord **shadow = memory_shadow(block, address);
        if (!shadow || (!*shadow && !block_reserve(block, WORDS * sizeof(SharedWord))))
            return;
        if (!*shadow)
            *shadow = g_new0(SharedWord, WORDS);
        const unsigned offset = address % WORD_BYTES, count = MIN(end - address, WORD_BYTES - offset);
        const Contact now = {spot_of(thread),       warp_of(block, thread)->time,
                             thread->number,        ((1U << count) - 1) << offset,
                             touch == TOUCH_ATOMIC, touch == TOUCH_EXCHANGED_LOAD};
        touch_word(block, thread, &(*shadow)[address % PAGE_BYTES / WORD_BYTES], now, touch);
        address += count;
    }
}
