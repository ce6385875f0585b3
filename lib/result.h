// Builds the engine's result, for engine.c.
#pragma once

#include "lib/engine.h"
#include "lib/model/program.h"

Result *result_new(void);

// Adds what the verifier needs to know. `demands` holds Demand *.
void result_describe_program(Result *result, const Program *program, const GPtrArray *demands);
