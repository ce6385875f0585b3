// Which `_sync` sites are proved right.
#pragma once

#include "lib/plan/plan.h"
#include "lib/result.h"
#include "rules/masks.h"

// Counts each `_sync` site of the named files. Returns those that are neither `blamed` nor proved, as a table
// from Site * to the reason.
GHashTable *proofs_make(Program *program, const Lanes *lanes, const Masks *masks, GHashTable *blamed,
                        MaskCounts *counts);
