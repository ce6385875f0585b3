// The jobs of one verification, and the threads that work them off.
#pragma once

#include "lib/verify/units.h"

typedef struct {
    Workspace workspace;
    Progress progress;
    GArray *jobs;        // Job, by unit and then by architecture
    GPtrArray *subjects; // Subject *
    int cores;
    guint started, finished;
    GError *error;
} Batch;

// Adds a job for each subject and architecture (char *).
void batch_plan(Batch *batch, const Nvcc *nvcc, BuildDatabase *database, const Result *result,
                const GPtrArray *architectures);

// Runs them on a copy of the tree with these edits, which may be NULL, and adds what the trial runs show to
// `verification`. A failure is left in `error`.
void batch_run(Batch *batch, const GPtrArray *edits, Verification *verification);
