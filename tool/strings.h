// Moves what a run has found and planned in the CUDA of strings to the files that hold those strings.
#pragma once

#include "lib/verify/verify.h"

// `verification` may be NULL. Nothing can be compiled afterwards. False with an error if a file's own edits
// and those in its strings overlap.
bool strings_return_to_hosts(Result *result, Verification *verification, GError **error);
