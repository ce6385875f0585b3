// Runs the PTX of one compilation, and puts the outcome in terms of the tree.
#pragma once

#include "lib/trial/trial.h"
#include "lib/verify/stage.h"
#include "lib/verify/verify.h"

// Adds the PTX's names for the files of the tree: interned name -> StagedFile *.
void trial_add_files(GHashTable *files, const Code *code, Stage *stage, const char *work_folder);

// Which files may be reported on: the named ones, and the headers elsewhere that a named unit brings in. What
// was excluded from a named folder stays quiet.
typedef struct {
    const Tree *tree;
    bool unit_is_named;
    SourceFile *main;     // blamed for a difference that has no other line
    const char *revision; // the name of the old code; NULL if that is the tree as it stands
} TrialScope;

// Adds to `verification` a warning for each fault, or an error if the revision lacks it. A fault of a mask at
// one of the `edited` sites (Finding *) disproves that site instead, and a difference all those of its
// kernel. `macros` is as for reach_add.
void trial_add_faults(Verification *verification, TrialScope scope, Trial *trial, GHashTable *files,
                      Stage *stage, const GPtrArray *edited, GHashTable *macros);

// Adds the lines with warp operations to `verification->operations`.
void trial_add_operations(Verification *verification, TrialScope scope, const Trial *trial,
                          GHashTable *files);

// Reads and runs a named .ptx file, and adds all that it shows.
void trial_add_ptx_file(Verification *verification, SourceFile *file, TrialRequest request);
