// Sums finished jobs up as a Verification.
#pragma once

#include "lib/verify/batch.h"

// Takes `architectures`, which may be NULL.
Verification *verification_new(GPtrArray *architectures);

// Adds a report for each unit, and counts the edited sites.
void outcome_add_batch(Verification *verification, const Batch *batch, const Result *result);

// Counts the lines in `operations`, once all are there.
void outcome_count_operations(Verification *verification);
