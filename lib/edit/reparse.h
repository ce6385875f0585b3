// Parses the edited code as the old code was parsed, and tells what the edits have broken.
#pragma once

#include "lib/edit/edits.h"
#include "lib/finding.h"
#include "lib/load/loader.h"
#include "lib/load/recipe.h"

typedef struct {
    const Module *module; // the old one
    uint32_t first, last; // the declaration there that has come to harm; NOWHERE if it is a new one
    char *reason;
} Breakage;

// An array of Breakage for these FileEdits *.
GArray *reparse_edits(const Program *program, const Loader *loader, const GPtrArray *edits);

// breakages.c: adds what is wrong with the new module and was not with the old.
void find_breakages(const Module *old, const Remake *remake, const Module *new, GArray *breakages);

// constants.c: the part of that for the values of constants and the types of variables.
void compare_constants(const Module *old, const Remake *remake, const Module *new, GArray *breakages);

// blame.c: adds a Note for each finding (Finding *) whose edit may be the cause. False if `withheld` had them
// all.
bool blame_edits(const GArray *breakages, const GPtrArray *findings, GPtrArray *withheld);
