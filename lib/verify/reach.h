// Which edited sites the compiler made code for.
#pragma once

#include "lib/finding.h"
#include "lib/verify/line_table.h"

// Whether the migrated site stands in a #define, so that reach_add needs the macros to find it.
bool reach_needs_macros(Stage *stage, const Finding *site);

// Adds to the set `reached` those of `sites` (Finding *) that are on one of `places` (SourceLine), or in a
// macro that is used there. `macros` comes from compile_list_macros, and may be NULL.
void reach_add(GHashTable *reached, const GPtrArray *sites, Stage *stage, const GArray *places,
               GHashTable *macros);
