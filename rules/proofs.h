// Which `_sync` sites are proved right.
#pragma once

#include "lib/plan/plan.h"
#include "lib/result.h"
#include "rules/masks.h"

// Counts each `_sync` site of the named files, and returns those (Site *) that were reached, and neither
// `blamed` nor proved. Free with g_ptr_array_unref.
GPtrArray *proofs_make(Program *program, const Lanes *lanes, const Masks *masks, GHashTable *blamed,
                       MaskCounts *counts);
