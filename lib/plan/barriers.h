// Which gaps get a `__syncwarp`. A barrier asks for the mask at its statement as a site does, but takes
// nothing less than an exact one: where the mask would rest on an assumption, it is left out.
#pragma once

#include "lib/hazards/hazards.h"
#include "lib/plan/plan.h"

typedef struct Barriers {
    const Hazards *hazards;
    GPtrArray *exchanges; // Exchange *: those to mend; the caller adds them
    GPtrArray *chosen;    // Gap *
    GHashTable *refused;  // Gap * or Exchange * -> Obstacle *
    bool may_assume;      // that callers which are not seen bring whole warps
    GHashTable *assumed;  // Gap *: those of the chosen whose masks rest on that
} Barriers;

Barriers *barriers_new(const Hazards *hazards);
void barriers_free(Barriers *barriers);

// Chooses few gaps, none of them refused, that order every exchange that has no obstacle.
void barriers_choose(Barriers *barriers);
void barriers_refuse(Barriers *barriers, const void *gap_or_exchange, const Obstacle *obstacle);

// NULL if barriers can order the whole exchange.
const Obstacle *barriers_obstacle(const Barriers *barriers, const Exchange *exchange);

// Where (Span) the chosen barriers stand that order it.
GArray *barriers_places(const Barriers *barriers, const Exchange *exchange);

// Makes the planner write the barriers too, and refuse those that it cannot write.
void planner_add_barriers(Planner *planner, Barriers *barriers);

// Whether one of the barriers that settle it is among `assumed`.
bool barriers_assume(const Barriers *barriers, const Exchange *exchange);
