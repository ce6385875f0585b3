// What all the visits to a `_sync` site have shown of its mask, and which kernels are worth running for a
// witness because the lanes stage could not settle a mask in them.
#pragma once

#include "lib/lanes/lanes.h"

typedef struct {
    bool is_constant; // the same in all lanes and visits, and no vote's result
    uint32_t constant;
    bool suits_some,
        suits_all;            // visits at which it is known to name just the lanes that come, group by group
    bool may_be_group;        // at some visit it is worked out from `__activemask()` and something else
    bool may_omit;            // a constant that lacks lanes of which it is not known whether they come
    GHashTable *guards;       // Token *: tests on the way that follow the thread
    GHashTable *blamed_calls; // Token *: calls on the way to a fault

    // From the runs.
    bool has_run;     // with a mask and lanes that rest on nothing unknown
    bool pairs;       // lanes meet others that make the same call elsewhere
    bool hangs;       // or wait for lanes that do not
    bool lacks_lanes; // it names lanes that are absent, whatever comes of that
} MaskRecord;

// How a test went in the runs.
enum { TEST_PASSED = 1, TEST_SPLIT = 2 };

typedef struct {
    GHashTable *records;    // Site * -> MaskRecord *
    GArray *candidates;     // Root
    GHashTable *situations; // a hash of a site, its guards and a block -> how many candidates hold that
    GHashTable *tests;      // Token * -> TEST_ flags
    Root current;
    GHashTable *in_current; // the situations of this run
    bool is_listed;
} Masks;

Masks *masks_new(void);
void masks_free(Masks *masks);
void masks_observe(Masks *masks, const Event *event);

// NULL for a site that no run of the lanes stage has reached.
static inline MaskRecord *masks_record(const Masks *masks, const Site *site)
{
    return g_hash_table_lookup(masks->records, site);
}

static inline bool mask_is_full(const MaskRecord *record)
{
    return record->is_constant && record->constant == UINT32_MAX;
}

// Whether there is a reason to think that only some lanes come: a run showed it, or a test on the way follows
// the thread and no run has shown a warp to pass it as one.
bool masks_lanes_may_lack(const Masks *masks, const MaskRecord *record);

// lane_tests.c
bool test_reads_lane(const Step *branch);
bool test_may_read_lane(const Step *branch);

// What identifies a test or a call across units and instances.
Token *masks_test_token(const Function *function, const Node *test);
