// The errors that are left after a port, as findings.
#pragma once

#include "lib/verify/verify.h"

// Adds one for each cause that no other finding explains.
void compile_errors_report(const Tree *tree, Result *result, const Verification *verification);
