// The verification of one unit for one architecture.
#pragma once

#include "lib/verify/compare.h"
#include "lib/verify/verify.h"

// What all jobs share. A job holds `lock` except while nvcc runs, so nothing else needs one.
typedef struct {
    GMutex lock;
    Tree *tree;
    bool has_edits;
    Stage *stage;
    Stage *original;     // without the edits; made when first needed
    GHashTable *reached; // Finding *
} Workspace;

typedef struct {
    Compilation compilation;
    const UnitSites *sites;
    const GPtrArray *helpers; // Helper *: those to probe

    UnitOutcome outcome;
    GPtrArray *errors; // CompileError *
} Job;

// Sets `outcome` and adds to `errors`. False with an error if a stage cannot be written.
bool job_run(Job *job, Workspace *workspace, GError **error);
