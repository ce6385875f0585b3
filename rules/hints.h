// Names the fact for want of which a ballot stands, once, with the line of the config file that states it.
#pragma once

#include "lib/plan/plan.h"

// Returns a table from Demand * to a clause for its message.
GHashTable *hints_at_blocks(Program *program, const Lanes *lanes, const GPtrArray *demands);
