// What the commands do with the witnesses of the trial run.
#pragma once

#include "lib/verify/verify.h"

// Puts the run's warnings among the findings, subject to the choice of rules and to suppression comments. One
// about a line that the analysis has blamed too becomes the witness of that finding. With `edits_only`, only
// those about an edited line count.
void witnesses_report(Result *result, const Verification *verification, const Settings *settings,
                      bool edits_only);

// Whether one of the reported witnesses is of a fault that the old code lacks.
bool witnesses_show_new_fault(const Result *result);

// The sites whose planned masks the run has disproved.
typedef struct {
    GPtrArray *evidence; // Finding *: the latest for each
    GPtrArray *voted;    // Note *: for Request.vote_everywhere
} Setbacks;

Setbacks setbacks_new(void);
void setbacks_clear(Setbacks *setbacks);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Setbacks, setbacks_clear)

// A site is voted the first time that it is disproved, and added to `withheld` the second. Returns whether
// any was disproved.
bool setbacks_add(Setbacks *setbacks, const Verification *verification, GPtrArray *withheld);

// Says what happened, on standard error and in the findings of the last plan.
void setbacks_report(const Setbacks *setbacks, Result *result, bool is_refused);

// Lanes that wait at a divergent barrier miss every call, whatever its mask. That disproves none.
void witnesses_excuse_masks(const Result *result, Verification *verification);
