// What the watchers of this folder keep about a run.
#pragma once

#include "lib/hazards/hazards.h"

// One run through a block, a branch, a loop's trip or a function.
typedef struct Scope {
    struct Scope *outer;
    const Node *owner; // the statement that it is part of, if that has a test
    Use call;          // the statement that called its function; the node is NULL in the kernel
    uint64_t way;      // a hash of the calls that led here
    const Function *function;
    bool is_steady; // whatever the inputs, it has all the lanes of the scope around it, or none
    int depth;
    GArray *passages; // see gaps.c; may be NULL
} Scope;

// What the runs from one root have shown.
typedef struct {
    GArray *clashes;  // Clash, without its scope
    GArray *barriers; // MissedBarrier
    bool has_all_gaps;
} Shown;

typedef struct {
    Hazards *hazards;
    const Lanes *lanes;
    GHashTable *known;     // hashes of what has been kept, over all runs; an exchange is the value of its own
    GHashTable *shortcuts; // a statement's node plus a GapKind -> its Spot; see gaps.c

    GArray *kept; // Clash, of all runs
    Shown *shown; // by the root at hand

    // Of the run at hand.
    const Moment *now;
    unsigned time;
    Scope *scope;
    GPtrArray *scopes;
    struct Memory *memory;
    GArray *missed;
} Watch;

// True the first time that it is given these two.
static inline bool watch_learns(Watch *w, uint64_t a, uint64_t b)
{
    return g_hash_table_add(w->known, GSIZE_TO_POINTER(lockstep_hash(a, b)));
}

static inline uint64_t place_hash(Use use)
{
    return lockstep_hash(GPOINTER_TO_SIZE(use_span(use).file), use_span(use).offset);
}

// Each of these looks at `w->now`.
void gaps_watch(Watch *w);
void exchanges_watch(Watch *w);
void missed_barriers_watch(Watch *w);

uint64_t gaps_hash(const GPtrArray *gaps);

static inline bool rests_on_arguments(int made)
{
    return (made & (MADE_ARGUMENT | MADE_DATA | MADE_UNBOUNDED)) == (MADE_ARGUMENT | MADE_UNBOUNDED);
}

// Two accesses of one run that nothing orders.
typedef struct {
    ClashKind kind;
    Access earlier, later;
    Use statement; // of the later
    const char *array;
    LaneSet lanes; // of both sides
    const Node *earlier_statement;
    const Scope *scope;
    unsigned time; // these two are of the earlier
    bool between_warps;
    int made;                // what the two addresses rest on
    GPtrArray *gaps;         // NULL between warps
    bool is_for_later_warps; // the first warp skips one of the accesses, so the code counts on more
    bool is_broadcast;       // one side is a load of one cell by all lanes
    bool also_crosses;       // it lies within a warp, and the same two accesses clash between warps
    Sighting sighting;
} Clash;

// The gaps at which one barrier would order the earlier access before the one at hand.
GPtrArray *gaps_since(const Watch *w, const Clash *clash);

// Keeps the Clash * of a run, except those that only its made-up inputs have caused.
void clashes_keep(Watch *w, const GPtrArray *clashes, bool arguments_fit);
void clashes_keep_one(Watch *w, const Clash *clash);
// Makes the exchanges, once all runs are over.
void clashes_gather(Watch *w);
void missed_barriers_keep(Watch *w, MissedBarrier barrier);

typedef struct {
    uint64_t whole;
    uint64_t outline;  // leaves out numbers and types, but not the outcomes of constant tests
    bool reads_y_or_z; // of threadIdx or blockDim, in the code that we have
} Digest;

// `digests` remembers those of functions, and owns them.
Digest digest_of_root(GHashTable *digests, const Root *root);
