// Puts together one pass from the outcomes of several choices, as a real build could take them.
#pragma once

#include "lib/load/choices.h"

typedef struct {
    Sources *sources;
    const PlannedPass *base;
    PlannedPass *planned;
    const GPtrArray *choices;
    GHashTable *settled;  // the first Arm * of each chain for which it has chosen -> the outcome, from 1
    GHashTable *switched; // a macro that those chains test -> whether they leave the arms of `base`
} Packing;

// `choices` are those of the build that `base` gave.
Packing packing_new(Sources *sources, const PlannedPass *base, const GPtrArray *choices);
void packing_clear(Packing *packing);

// False if the pass has settled the choice, or a macro that it tests, the other way.
bool packing_admits(const Packing *packing, const Choice *choice, guint outcome);

// Does nothing if the pass has chosen otherwise there or around it, or is for other GPUs.
void packing_add(Packing *packing, const Choice *choice, guint outcome);
