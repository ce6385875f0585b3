// Gives every site in demand a mask, and says what must change in the source to carry the mask there.
#pragma once

#include "lib/lanes/lanes.h"
#include "lib/plan/change.h"

typedef enum {
    DEMAND_MIGRATE,
    DEMAND_REPLACE_MASK, // a `_sync` site with the wrong mask
    DEMAND_INSERT_MASK,  // a `_sync` site without one
    DEMAND_PROVE,        // a full mask, to be replaced unless it is right
} DemandKind;

// Why no exact edit is known.
typedef struct {
    char *reason;   // and what to write
    Span span;      // `file` may be NULL
    bool is_within; // as a doubt: it is about the code between the ballots too
} Obstacle;

typedef struct Demand {
    Site *site;
    DemandKind kind;
    int misplaced; // the argument that holds the mask by mistake, or 0

    bool needs_callers; // its present mask cannot hang, so it must not give way to an assumed one

    bool narrows;             // its mask is a group's, and may only lose lanes
    GHashTable *blamed_calls; // Token *: the only calls that pass it a wrong mask; NULL if any may

    Verdict verdict;
    const Obstacle *obstacle;   // if manual, or edited by a fallback
    const Declaration *assumed; // the function without callers that the verdict rests on
    const Obstacle *doubt;      // something else that it rests on and that the tree cannot show
    bool from_callers;          // a computed mask comes in through a parameter
    bool is_predicated;         // its asm text has a vote of its own
    bool never_runs;
    bool from_active_mask;
    bool tests_for_whole_warp; // so it takes `__activemask()` in spite of its obstacle
    bool planned;
} Demand;

// The helpers that narrow a mask, under any of the names that they may have been given.
static inline bool is_voting_helper(const char *name)
{
    return g_str_has_prefix(name, "warp_split") || g_str_has_prefix(name, "warp_loop");
}

// What identifies a call across units and instances.
static inline Token *call_token(Use call)
{
    return (Token *)piece_token(piece_at(function_stream(call.function), call.node->at));
}

// Whether the site's mask is simply a parameter of its function.
bool repairs_is_parameter(Use use);
// Whether the lanes that come can stand for the `__activemask()` in the site's mask, with no group lost and
// no other code left with the old value.
bool repairs_can_replace_active_mask(Use use, bool may_be_group);

typedef struct Planner Planner;

// `demands` holds Demand *. In the SourceFile * of `inline_files`, no macro stands in for a `_sync` form.
Planner *planner_new(Program *program, const Lanes *lanes, GPtrArray *demands, GHashTable *inline_files);
void planner_free(Planner *planner);

// Sets the verdicts, and returns the changes (Change *), which last until the next call.
const GPtrArray *planner_run(Planner *planner);
void dump_plan(const Planner *planner);
// The Routine * whose bodies or heads the last run changes by more than a full mask at a site.
GPtrArray *planner_edited_routines(const Planner *planner);

// Whether the source has every ballot and argument that the last run wants on the way to the site.
bool planner_finds_mask_in_place(const Planner *planner, const Demand *demand);

// Makes the next run do without these changes (Refusal). If it knew of them all, every site becomes manual.
void planner_do_without(Planner *planner, const GArray *refusals);

// Votes at every test on the way to the sites at these notes (Note *; may be NULL), whatever the lanes stage
// says.
void planner_distrust(Planner *planner, const GPtrArray *notes);

// Makes the sites at these notes (Note *; may be NULL) manual, whatever --fallback says.
void planner_withhold(Planner *planner, const GPtrArray *notes);
