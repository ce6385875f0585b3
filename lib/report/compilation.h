// Puts nvcc's answer into words.
#pragma once

#include "lib/report/page.h"
#include "lib/verify/verify.h"

// For each file whether it compiles and if not why, then the edited sites that nvcc did not reach. Long
// lists are cut short, and sites that were not executed are left out, unless `verbose`; `detailed` adds
// source lines.
void compilation_details(const Verification *verification, bool detailed, bool verbose, Page *page);

// One clause on how far the edits were verified, such as "not verified (no nvcc on PATH)". NULL stands for
// a run that did not ask.
char *compilation_clause(const Verification *verification);

// One sentence on the trial run of code as it stands.
char *compilation_run_sentence(const Verification *verification);

#define COMPILED_IN_PART "only the device code that does not depend on the errors was compiled"

// "sm_75 and sm_90".
char *compilation_architectures(const Verification *verification);

// What follows a file's name, such as "compiles".
const char *compilation_outcome(UnitOutcome outcome);

unsigned compilation_count(const Verification *verification, UnitOutcome outcome);
