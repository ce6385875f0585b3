// Which translation units go to nvcc, and which sites and helpers each one holds.
#pragma once

#include "lib/verify/job.h"

typedef struct {
    SourceFile *main;
    UnitSites sites;
    GPtrArray *helpers; // Helper *: those without callers
    GPtrArray *called;  // Helper *: the others
    bool timed_out_before;
    bool only_compiles; // it is there for a port, and has no edited site
} Subject;

bool is_edited_site(const Finding *finding);

// Subject *; the array frees them. `earlier` may be NULL; its units that timed out are kept.
GPtrArray *units_choose(Tree *tree, const Result *result, Purpose purpose, BuildDatabase *database,
                        const Verification *earlier);
