// Calls for the helpers that nothing in the tree calls, since nvcc makes no code for those.
#pragma once

#include "lib/edit/edits.h"
#include "lib/result.h"

#define PROBE_PREFIX "shflsync_probe_"  // of the name of each
#define PROBE_FILE "shflsync-probe-%u." // the file that errors in one seem to be in

// CUDA to put after a unit's text, with one probe for each Helper * in `helpers`.
void probes_append(GString *source, const GPtrArray *helpers);

// Whether the compiler's output blames the probe of `helpers->pdata[index]`.
bool probe_is_blamed(const char *output, guint index);
