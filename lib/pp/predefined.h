// The macros that come from outside the project, as #define lines: the host compiler's, and those of the
// system's headers, which are never read. Values are those of GCC on 64-bit Linux.
#pragma once

#include "lib/base.h"

// What every unit starts with.
extern const char compiler_defines[];

// What a header defines; NULL if nothing is known. Headers with the same macros give the same pointer.
const char *header_defines(const char *name, bool for_device);

// The value of __cplusplus for a -std such as "gnu++14"; NULL for one that is unknown.
const char *cplusplus_of(const char *standard);
