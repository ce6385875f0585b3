// What the lockstep runs show about barriers: lanes that exchange data through shared memory without one, the
// gaps in the source at which one would order them, and barriers of the block that only some threads reach.
#pragma once

#include "lib/lockstep/lockstep.h"

// A place for a barrier. One Gap stands for all instances and builds that spell the statement there, and
// inside a macro for all its uses.
typedef struct Gap {
    GapKind kind;
    Span span;           // of its piece, as the user sees it where it was first met
    GPtrArray *hosts;    // Declaration *: those in which a run passed it
    GPtrArray *routines; // Routine *: theirs, until the program is linked again
    int ways;            // the calls and macro uses that led there
    int depth;           // of blocks and calls, where it was first met
    bool may_leave;      // the statement holds a jump
} Gap;

typedef struct {
    MomentKind kind; // a load, a store or an atomic
    Use use;
    Use call; // the one in the kernel that leads there; its node is NULL if there is none
} Access;

typedef enum {
    CLASH_OF_ACCESSES,
    CLASH_AT_RELEASE, // the later access frees a lock
    CLASH_OF_RESULTS, // within one store; no barrier helps
} ClashKind;

// The run that has shown something.
typedef struct {
    const char *inputs; // see lockstep_describe_inputs
    bool is_forced;     // see Moment
} Sighting;

// The exchanges that end in one statement; one of them speaks for all.
typedef struct {
    ClashKind kind;
    Access earlier, later;
    const char *array;
    bool within_warp, between_warps;
    Sighting sighting;
    GPtrArray *needs; // GPtrArray of Gap *, in the order of the run: one of each must hold a barrier
} Exchange;

static inline bool exchange_takes_barrier(const Exchange *exchange)
{
    return !exchange->between_warps && exchange->kind != CLASH_OF_RESULTS;
}

typedef struct {
    Use use;
    const char *inputs; // see Sighting
} MissedBarrier;

typedef struct {
    GPtrArray *exchanges;       // Exchange *
    GArray *divergent_barriers; // MissedBarrier
    GHashTable *gaps;           // a hash of its spelling -> Gap *
} Hazards;

// What each root has shown, so that it need not run again when the program has grown.
typedef struct {
    GHashTable *shown; // a root's digest -> Shown *
    GHashTable *gaps;  // see Hazards
} HazardMemo;

HazardMemo hazard_memo_new(void);
void hazard_memo_clear(HazardMemo *memo);

// It lasts until the program is linked again. Without `needs_gaps`, the gaps and the needs are incomplete.
Hazards *hazards_find(const Lanes *lanes, const HazardMemo *memo, bool needs_gaps);
void hazards_free(Hazards *hazards);

// NULL if no run has passed there.
const Gap *hazards_gap(const Hazards *hazards, GapKind kind, Use statement);

// The piece that a gap belongs to: the operator, the keyword, or the end of the statement next to it.
uint32_t hazards_gap_piece(GapKind kind, Use statement);

static inline Span use_span(Use use)
{
    return visible_span(function_stream(use.function), use.node->first, use.node->last);
}
