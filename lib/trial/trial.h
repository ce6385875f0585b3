// The trial run: executes the PTX that nvcc made, on the CPU, with made-up inputs and under the least helpful
// schedule that sm_70 allows. Given the code from before a change, it also compares what the two compute. It
// shares nothing with the analysis. It finds faults, and cannot prove that there are none.
#pragma once

#include "lib/result.h"

// A call of this function stands for code that did not compile, and ends the run.
#define TRIAL_MISSING_CODE "shflsync_missing_code"

typedef struct Code Code;

// `text` ends with a NUL. NULL with an error that starts with "LINE: " if it is not PTX. The variables
// get the addresses that they have in `sibling`, another compilation of the unit, which may be NULL.
Code *code_read(const char *text, size_t size, const Code *sibling, GError **error);
void code_free(Code *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Code, code_free)

// const char *: the interned names of the source files. Free with g_ptr_array_unref.
GPtrArray *code_file_names(const Code *code);

typedef struct {
    const GArray *launches;  // LaunchShape, with 0 for an extent that is not known; may be NULL
    const GArray *arguments; // LaunchArgument; may be NULL
    GHashTable
        *own_files; // the files whose code matters: interned name -> one pointer for each; NULL for all
    const char *probe_prefix; // device functions with this in their name are run too, by whole warps
    bool masks_only;          // leave out kernels that have no warp operation
    bool whole_warps;         // as in Settings
    bool callers_are_made_up; // a mask need not hold for them, so a run in which one fails does not count,
                              // and only differences are faults
    // The unit before and after a change, compiled without optimisation; NULL if there is no comparison.
    const Code *old_code, *new_code;
    bool by_hand; // someone else made the change: any kernel may differ, and a mask need not be exact
    int jobs;
    Progress progress;
} TrialRequest;

typedef enum {
    FAULT_OUTSIDE_MASK,
    FAULT_HANG,
    FAULT_CALL_BEHIND,   // lanes met at different calls, and some then made the others' call without them
    FAULT_NARROW_MASK,   // in lockstep it leaves out a lane that is there, which is legal in itself
    FAULT_WIDE_MASK,     // in lockstep it names a lane that is elsewhere, which may be legal too
    FAULT_CROSSED_CALLS, // lanes met at different calls, which is legal in itself
    FAULT_ABSENT_LANE,
    FAULT_ACTIVEMASK, // an absent lane, where the mask came from `activemask`
    FAULT_BARRIER,
    FAULT_RACE,
    FAULT_DIFFERENCE, // the old code and the new leave different values in global memory
} FaultKind;

typedef struct {
    FaultKind kind;
    // The run showed that the program cannot have been meant for these inputs, as by a store out of bounds.
    bool doubtful;
    bool is_new; // the old code was run on the same inputs, and lacks it
    char *message;
    Witness *witness; // its first group is at the place to blame; no step has a span yet
    GArray *sites;    // SourceStep: the lines of all warp operations in that kernel
} Fault;

static inline bool fault_is_about_mask(const Fault *fault)
{
    return fault->kind <= FAULT_CROSSED_CALLS;
}

// A line of an own file that holds a warp operation. Without line information, a line of the PTX.
typedef struct {
    SourceStep place;
    bool executed;
    bool diverged; // it was executed by only a part of some warp
    bool compared; // in a run that gave the same results as the old code
} TrialSite;

typedef struct {
    GPtrArray *faults; // Fault *
    GArray *sites;     // TrialSite
    GPtrArray *notes;  // char *: one for each kernel that no run could finish, or that could not be compared
    unsigned kernels, compared_kernels, new_kernels;
} Trial;

// The result is the same for any number of jobs. It is cut short if interrupt_pending.
Trial *trial_run(const Code *code, const TrialRequest *request);
void trial_free(Trial *trial);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trial, trial_free)
