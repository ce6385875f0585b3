// Notes what there is to compile, while the program model still exists.
#pragma once

#include "lib/lanes/lanes.h"
#include "lib/result.h"

// Fills the result's `units`, `unused`, `include_dirs`, `launches` and `arguments`. `demands` holds Demand *.
void list_subjects(Result *result, const Program *program, const Lanes *lanes, const GPtrArray *demands);
