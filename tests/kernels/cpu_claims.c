// The functions of claims.cuh.
#include "tests/kernels/cpu_warp.h"

#include <glib.h>

typedef struct {
    unsigned warp, moment, lane, lanes;
    int line;
} Claim;

static GArray *claims;

static unsigned thread_in_block(void)
{
    return cpu_thread_index.x +
           cpu_block_size.x * (cpu_thread_index.y + cpu_block_size.y * cpu_thread_index.z);
}

void met(unsigned lanes, unsigned moment, int line)
{
    if (!claims)
        claims = g_array_new(false, false, sizeof(Claim));
    const Claim claim = {cpu_block_index.x * 32 + thread_in_block() / 32, moment, cpu_lane(), lanes, line};
    g_array_append_val(claims, claim);
}

void equal(unsigned actual, unsigned wanted, int line)
{
    if (actual != wanted)
        cpu_fail("line %d: thread %u got %08x, not %08x", line, thread_in_block(), actual, wanted);
}

unsigned trip(unsigned moment, unsigned number)
{
    const unsigned mixed = (moment + (number + 1) * 0x9e3779b9U) * 0x85ebca6bU;
    return (mixed ^ mixed >> 15) * 0xc2b2ae35U;
}

const int *device_noise(void)
{
    static int numbers[1024];
    for (unsigned i = 0; i < G_N_ELEMENTS(numbers); i++)
        numbers[i] = (int)(trip(0, i) >> 24);
    return numbers;
}

static int by_warp_and_moment(const void *left, const void *right)
{
    const Claim *one = left, *other = right;
    if (one->warp != other->warp)
        return one->warp < other->warp ? -1 : 1;
    return (one->moment > other->moment) - (one->moment < other->moment);
}

// A launch may make no claim, if all its threads return early.
void check(void)
{
    if (!claims)
        return;
    g_array_sort(claims, by_warp_and_moment);
    const Claim *claim = &g_array_index(claims, Claim, 0), *end = claim + claims->len;
    while (claim < end) {
        const Claim *peer = claim;
        unsigned present = 0;
        for (; peer < end && by_warp_and_moment(claim, peer) == 0; peer++)
            present |= 1U << peer->lane;
        for (; claim < peer; claim++)
            if (claim->lanes != present)
                cpu_fail("line %d: thread %u got %08x, not %08x", claim->line,
                         claim->warp % 32 * 32 + claim->lane, claim->lanes, present);
    }
    g_array_set_size(claims, 0);
}
