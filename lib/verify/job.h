// The verification of one unit for one architecture.
#pragma once

#include "lib/verify/compare.h"
#include "lib/verify/partial.h"
#include "lib/verify/revision.h"
#include "lib/verify/trials.h"

// What a job is for.
typedef enum {
    PURPOSE_EDITS,
    PURPOSE_REVISION, // someone's changes since a revision, which are judged as edits are
    PURPOSE_TREE,     // as it stands; any error is a rejection
    PURPOSE_KERNELS,  // the same code, but only to run it
} Purpose;

// What all jobs share. A job holds `lock` except while nvcc or its kernels run, so nothing else needs one.
typedef struct {
    GMutex lock;
    Tree *tree;
    Purpose purpose;
    const Revision *revision; // for PURPOSE_REVISION
    bool runs;
    TrialRequest trial; // its `jobs` are the cores that each job may use by now
    Stage *stage;
    const GPtrArray *port_edits; // those of the result, or NULL
    Stage *original;             // the old code, with those edits; made when first needed
    Stage *unported;             // the same without them
    GHashTable *reached, *executed, *diverged, *compared; // Finding *
    GHashTable *old_errors; // "PATH:LINE:MESSAGE" of the edited code, for each that the old code has too
} Workspace;

static inline bool has_old_code(const Workspace *workspace)
{
    return workspace->purpose == PURPOSE_EDITS || workspace->purpose == PURPOSE_REVISION;
}

typedef struct {
    Compilation compilation;
    const UnitSites *sites;
    const GPtrArray *helpers; // Helper *: those to probe
    bool only_compiles;       // the unit has no edited site

    GPtrArray *probes; // Helper *: those that were not dropped
    Cuts cuts;         // if it is `partial`

    UnitOutcome outcome;
    GPtrArray *errors; // CompileError *
    bool nvcc_broke;   // it failed without blaming any line
    bool partial;      // see UnitReport

    // Kept until all jobs are done, so that the report does not depend on their order.
    GPtrArray *notes;   // char *
    Trial *trial;       // or NULL
    GHashTable *files;  // see trial_add_files; NULL if nothing was run
    GHashTable *macros; // from compile_list_macros, or NULL
} Job;

// Sets `outcome` and adds to `errors`. False with an error if a stage cannot be written.
bool job_run(Job *job, Workspace *workspace, GError **error);

// The compilation of the old code, whose main file is NULL if the unit is new. False with an error if the
// stage for it cannot be written.
bool job_old_compilation(const Job *job, Workspace *workspace, Compilation *compilation, GError **error);

// job_trial.c. Runs the PTX of the attempt, and compares the old code with the new.
bool job_run_kernels(Job *job, Workspace *workspace, Attempt *attempt, GError **error);

// Frees all but the errors.
void job_clear(gpointer data);
