// The builds of one unit that must be parsed. Where they are few, each is; that is exact. Where they are too
// many, what they can change yields no value (see unsure.c), and only code on a path gets a pass for each
// arm.
#pragma once

#include "lib/load/loading.h"

// Closure *: marked and hashed, each with a stream of its own. Empty, with `*failure` set, if the pass itself
// cannot be analysed.
GPtrArray *builds_of(Loader *loader, const PlannedPass *planned, char **failure);

// Frees the closure and its stream.
void build_discard(Closure *closure);
