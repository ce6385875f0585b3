// One run of nvcc on one unit in one stage.
#pragma once

#include "lib/files/build_flags.h"
#include "lib/verify/diagnostics.h"
#include "lib/verify/nvcc.h"

typedef struct {
    const Nvcc *nvcc;
    GMutex *lock; // the caller holds it; it is let go while nvcc runs
    const SourceFile *main;
    const BuildFlags *flags;
    const GPtrArray *inferred_dirs; // char *: searched after those of `flags`
    const char *architecture;
} Compilation;

typedef struct {
    RunStatus status;
    unsigned steps; // how many of nvcc's programs started: the same number means the same stage
    char *output;
    GPtrArray *errors; // Diagnostic *; empty unless the status is RUN_FAILED
    GArray *reached;   // Place: the lines whose code ptxas accepted
} Attempt;

// `probes` holds Helper *. NULL with an error if the stage cannot be written.
Attempt *compile(const Compilation *compilation, Stage *stage, const GPtrArray *probes, GError **error);
void attempt_free(Attempt *attempt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Attempt, attempt_free)

// The macros of the tree that the device pass defines: name -> GArray of Place.
GHashTable *compile_list_macros(const Compilation *compilation, Stage *stage, GError **error);
