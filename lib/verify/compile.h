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
    bool ptx_only;    // ptxas and the host compiler need not see it
    bool for_host;    // it is C or C++, as its name says
    bool unoptimised; // for a run in lockstep; only PTX is made
    bool only_runs;   // it starts with preamble.cuh
    bool only_probes; // an extra one, for sites that the tree's own calls did not lead to

    // For a unit that does not compile as it is. The pointers may be NULL.
    char *stand_ins;        // a work folder, below which STAND_IN_FOLDER is searched after all others
    const char *textures;   // CUDA that stands in for texture references
    int posed_architecture; // what the unit sees as __CUDA_ARCH__, or 0
} Compilation;

// Deep, so that a header whose name starts with "../" has a place too.
#define STAND_IN_FOLDER "a/b/c/d/e/f"

typedef struct {
    RunStatus status;
    unsigned steps; // how many of nvcc's programs started: the same number means the same stage
    char *output;
    GPtrArray *errors; // Diagnostic *; empty unless the status is RUN_FAILED
    bool accepted;     // there is PTX, and ptxas has found no fault in it but legacy instructions
    GArray *reached;   // SourceLine: the lines of that PTX
    char *product;     // that PTX, or the preprocessed text; NULL if there is none
    size_t product_size;
    char *folder; // where nvcc ran, and from where the names in the product start; it goes with the attempt
} Attempt;

// `probes` holds Helper *. NULL with an error if the stage cannot be written.
Attempt *compile(const Compilation *compilation, Stage *stage, const GPtrArray *probes, GError **error);

// Only the preprocessor of the device pass.
Attempt *compile_preprocess(const Compilation *compilation, Stage *stage, const GPtrArray *probes,
                            GError **error);

// Only the device pass, on a text that came from compile_preprocess.
Attempt *compile_excerpt(const Compilation *compilation, Stage *stage, const char *text, GError **error);

void attempt_remove_files(Attempt *attempt); // its product too
void attempt_free(Attempt *attempt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Attempt, attempt_free)

// The macros of the tree that the device pass defines: name -> GArray of SourceLine.
GHashTable *compile_list_macros(const Compilation *compilation, Stage *stage, GError **error);
