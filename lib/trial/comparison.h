// Runs the old code and the new on the inputs of one scheduled run, and compares what they compute.
#pragma once

#include "lib/trial/kernels.h"

typedef struct {
    const TrialRequest *request;
    const Kernel *kernel; // it has both entries
    Block *scheduled;     // the run of the optimised code, which gets the faults
    RunPlan plan;         // as that run began
    int64_t steps;        // counts down

    RunEnd end; // of the old code's run
    Block
        *same; // the new code's run, if it came as far as the old, with the same results; the caller frees it
} Comparison;

void comparison_run(Comparison *comparison);

// difference.c

// The first store of either run to a place that they leave with different values; NULL if there is none.
// With `skips_undefined`, a place may hold anything if the old code left a value from an absent lane there.
Fault *difference_between(Block *before, Block *after, bool skips_undefined);
