// Files with merge-conflict markers. No stream reads past one, so nothing in them is analysed or edited.
#pragma once

#include "lib/pp/sources.h"

// Adds "PATH: cause" for each such named file that holds any CUDA, unless `problems` has an entry for it.
void note_conflicts(Sources *sources, GPtrArray *problems);
