// Once the edits are made, findings must point at the lines that the reader will open.
#pragma once

#include "lib/verify/verify.h"

typedef struct Relocation Relocation;

// Moves every span of the findings that lies in an edited file onto a copy of that file with the edits made.
// The lines of nvcc's errors move too; `verification` may be NULL.
Relocation *relocate_findings(Result *result, Verification *verification);

// Moves the spans back, and frees the copies.
void relocation_undo(Relocation *relocation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Relocation, relocation_undo)
