// The verification of one unit for one architecture.
#pragma once

#include "lib/verify/compare.h"
#include "lib/verify/trials.h"

// What a job is for.
typedef enum {
    PURPOSE_EDITS,
    PURPOSE_TREE,    // as it stands; any error is a rejection
    PURPOSE_KERNELS, // the same code, but only to run it
} Purpose;

// What all jobs share. A job holds `lock` except while nvcc or its kernels run, so nothing else needs one.
typedef struct {
    GMutex lock;
    Tree *tree;
    Purpose purpose;
    bool runs;
    TrialRequest trial; // its `jobs` are the cores that each job may use by now
    Stage *stage;
    Stage *original;                           // without the edits; made when first needed
    GHashTable *reached, *executed, *diverged; // Finding *
} Workspace;

typedef struct {
    Compilation compilation;
    const UnitSites *sites;
    const GPtrArray *helpers; // Helper *: those to probe

    UnitOutcome outcome;
    GPtrArray *errors; // CompileError *
    bool nvcc_broke;   // it failed without blaming any line
    bool partial;      // see UnitReport

    // Kept until all jobs are done, so that the report does not depend on their order.
    GPtrArray *notes;   // char *
    Trial *trial;       // or NULL
    GHashTable *files;  // from trial_files, if there is a trial
    GHashTable *macros; // from compile_list_macros, or NULL
} Job;

// Sets `outcome` and adds to `errors`. False with an error if a stage cannot be written.
bool job_run(Job *job, Workspace *workspace, GError **error);

// Frees all but the errors.
void job_clear(gpointer data);
