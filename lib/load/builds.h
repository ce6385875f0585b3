// The builds of one unit that must be parsed: the first, and a pass for each arm that can change calls or
// control flow. What else a build can change yields no value; see unsure.c.
#pragma once

#include "lib/load/loading.h"

// Closure *: marked and hashed, each with a stream of its own. Empty, with `*failure` set, if the pass itself
// cannot be analysed.
GPtrArray *builds_of(Loader *loader, const PlannedPass *planned, char **failure);

// Frees the closure and its stream.
void build_discard(Closure *closure);
