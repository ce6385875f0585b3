// "Did you mean" for commands, options, keys and values.
#pragma once

#include "lib/base.h"

// The name that `typed` is most likely a slip for. NULL if none is near.
const char *suggest_nearest(const char *typed, const GPtrArray *names);

// "; did you mean 'PREFIXname'?", or an empty string if no name is near.
char *suggest_hint(const char *typed, const GPtrArray *names, const char *prefix);
