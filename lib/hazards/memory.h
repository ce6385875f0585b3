// What a run has done to memory, and how its lanes are ordered.
#pragma once

#include "lib/hazards/watch.h"

// What all lanes of one access have in common.
typedef struct {
    Access access;
    const Node *statement;
    const Scope *scope;
    unsigned time;
    int made, address_made;
    bool skips_first_warp;
    bool scatters;     // a store to places that the data chose lane by lane
    bool collides;     // a store in which lanes give one place different values
    bool is_broadcast; // the lanes of each warp share one address
    bool spans_warps;  // and both warps the same
    bool bounded_by_argument, in_data_range, is_plain, is_warps_own;
    const Node *array;
    LaneSet lanes;
    int64_t first_address;
    LaneSet passed_on;             // lanes that have since given what they loaded to a shuffle
    const uint8_t *barriers_apart; // these two: see Memory
    unsigned reunions;
    Use way[4]; // the access, and the calls that lead to it, innermost first
} Act;

// The part of an act that falls on one word.
typedef struct Touch {
    struct Touch *next;
    const Act *act;
    LaneSet lanes;
    int64_t value;
    uint8_t bytes;
    bool agree;     // all its lanes had that value
    bool is_update; // a store that stands for its statement's load too
} Touch;

typedef struct {
    const Act *act;
    LaneSet lanes;
    ArraySet arrays;
    uint32_t size;
    int64_t address[LANES];
} Reach;

typedef struct Memory {
    GHashTable *words;      // an address divided by WORD -> Touch **
    GArray *waiting;        // Reach: loads that `words` does not have yet
    ArraySet read, written; // by those, and since the last barrier of the block
    GPtrArray *owned;
    Touch *spare;
    GPtrArray *loads;      // Act *: the latest
    const Act *last_store; // to any memory
    GPtrArray *clashes;
    GHashTable *clash_hashes;
    GHashTable
        *guesses; // Node *: loads that an atomicCAS of the same lane has followed, so they may be stale
    unsigned block_time, fence_time; // of the last barrier of the block, and of the last fence
    unsigned ordered[LANES]
                    [WARP]; // what each lane of its warp did up to this time comes before a lane's next step
    const uint8_t *barriers_apart; // for each lane, how many it has passed without lanes that they wait for
    unsigned reunions;             // how often those counts have started anew
    GHashTable *locks;             // an address -> the LaneSet that has waited on it
    bool has_waited;               // since the last barrier of the block, warps may have taken turns
    bool has_cell_for_each_warp;   // so the code is meant for several
    bool takes_turns;              // and so may the lanes of one warp
    bool block_misfits;            // the run's block or its sizes are guesses, and wrong ones
    bool arguments_misfit;         // see spoils_arguments
    bool warps_overlap; // two have stored to one place with one statement, so the code may be meant for one
} Memory;

static inline void *memory_own(Memory *memory, size_t size)
{
    g_ptr_array_add(memory->owned, g_malloc0(size));
    return memory->owned->pdata[memory->owned->len - 1];
}

// accidents.c

// Fills in what the addresses and values of an act show about the run's inputs.
void accidents_inspect(Watch *w, Act *act);
// Whether real inputs would keep the two apart.
bool accidents_explain(const Act *earlier, const Act *now);

// orderings.c

// For `__syncwarp`, and the `sync` of a tile.
void orderings_join_lanes(Watch *w);
// For any barrier: the lanes that it waits for may be at another.
void orderings_pass_barrier(Watch *w, LaneSet named);
void orderings_watch_reunion(Watch *w);
// For an operation that takes a value from each lane.
void orderings_hand_over(Watch *w);
// The lanes of an earlier act that `lane` may overtake in the act `now`.
LaneSet orderings_overtaken(const Memory *memory, const Act *earlier, LaneSet lanes, const Act *now,
                            LaneSet lane);

// locks.c

void locks_wait(Watch *w);
// Whether the store at hand is to a cell that some lane has waited on.
bool locks_include(const Watch *w);
// Whether it lets other warps in, and so has to follow all that its own warp has stored.
bool locks_release(Watch *w);
