// Gives every site in demand a mask, and says what must change in the source to carry the mask there.
#pragma once

#include "lib/edit/change.h"
#include "lib/lanes/lanes.h"

typedef enum {
    DEMAND_MIGRATE,
    DEMAND_REPLACE_MASK, // a `_sync` site with the wrong mask
    DEMAND_INSERT_MASK,  // a `_sync` site without one
    DEMAND_PROVE,        // a full mask, to be replaced unless it is right
} DemandKind;

// Why no exact edit is known.
typedef struct {
    char *reason; // and what to write
    Span span;    // `file` may be NULL
} Obstacle;

typedef struct Demand {
    Site *site;
    DemandKind kind;
    int misplaced; // the argument that holds the mask by mistake, or 0

    bool needs_callers; // its present mask cannot hang, so it must not give way to an assumed one

    Verdict verdict;
    const Obstacle *obstacle;   // if manual, or edited by a fallback
    const Declaration *assumed; // the function without callers that the verdict rests on
    bool from_callers;          // a computed mask comes in through a parameter
    bool from_active_mask;
    bool planned;
} Demand;

typedef struct Planner Planner;

// `demands` holds Demand *. With `plain_votes`, added code may call `__ballot_sync` without a guard.
Planner *planner_new(Program *program, const Lanes *lanes, GPtrArray *demands, bool plain_votes);
void planner_free(Planner *planner);

// Sets the verdicts, and returns the changes (Change *), which last until the next call.
const GPtrArray *planner_run(Planner *planner);

// Tells the planner that a change cannot be written, so that the next run does without. False if it knew.
bool planner_refuse(Planner *planner, const Change *change, const char *why);

// Makes the site manual, whatever --fallback says.
void planner_withhold(Planner *planner, Demand *demand, const char *why);

// The last resort when a change is refused twice: every site becomes manual.
void planner_give_up(Planner *planner, const char *why);
