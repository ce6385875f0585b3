// Compiles as much device code as will, of a unit that does not compile as a whole.
#pragma once

#include "lib/verify/compile.h"

// `probes` holds Helper *. Sets `*attempt` to NULL if nothing could be saved, and leaves in the compilation
// the folder with the stand-ins that it made. False with an error if the stage cannot be written.
bool compile_partly(Compilation *compilation, Stage *stage, const GPtrArray *probes, Attempt **attempt,
                    GError **error);
