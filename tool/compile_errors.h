// The errors that are left after a port, as findings.
#pragma once

#include "lib/verify/verify.h"

// Adds one for each cause that no other finding explains.
void compile_errors_report(Result *result, const Verification *verification, const Settings *settings);
