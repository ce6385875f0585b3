// Tells the errors that the edits added from those that the tree had anyway.
#pragma once

#include "lib/finding.h"
#include "lib/verify/compile.h"

// The sites in the files of one unit. The arrays hold Finding *.
typedef struct {
    GPtrArray *edited;
    GPtrArray *manual; // legacy sites that are left as they are
    bool is_header;    // the unit is not one that the project compiles as CUDA
} UnitSites;

bool error_is_at_manual_site(const Diagnostic *error, const UnitSites *sites);
bool error_is_in_edited_code(const Diagnostic *error, const UnitSites *sites);

// Whether `before` has it too, on a line that no edit touches.
bool error_is_unchanged(const Diagnostic *error, const Attempt *before);

// `error` is one of `after`, and `before` is the same compilation without the edits.
bool error_is_added(const Diagnostic *error, const UnitSites *sites, const Attempt *after,
                    const Attempt *before);
