// Parses streams with libclang and lowers them to the model, each in a process of its own: a crash or a hang
// costs one unit.
#pragma once

#include "lib/lower/slice.h"
#include "lib/model/model.h"

#define DEEPEST_BRACKET 2048 // libclang gives up past it

typedef struct {
    Stream *stream;
    const Slice *slice; // the functions on its paths are lowered, with all that they call
    const char *standard;
    const char *stubs;   // the only ones to use; NULL to make them as needed
    Module *module;      // the result; NULL on failure
    const char *failure; // why
    bool running, timed_out;
} ParseJob;

typedef struct Workers Workers;

// NULL with an error if libclang is missing.
Workers *workers_new(int workers, GError **error);

// Starts a job once a worker is free. The job must last until it has been waited for.
void workers_start(Workers *pool, ParseJob *job);
void workers_wait_for(Workers *pool, const ParseJob *job);

// Frees the modules too.
void workers_free(Workers *pool);
