// Notes what there is to compile, while the program model still exists.
#pragma once

#include "lib/model/program.h"
#include "lib/result.h"

// Fills the result's `units`, `unused` and `include_dirs`. `demands` holds Demand *.
void list_subjects(Result *result, const Program *program, const GPtrArray *demands);
