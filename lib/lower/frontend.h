// Parses streams with libclang and lowers them to the model, each in a process of its own: a crash or a hang
// costs one unit.
#pragma once

#include "lib/lower/sketch.h"
#include "lib/model/model.h"

typedef struct {
    Stream *stream;
    GArray *wanted; // uint32_t, ascending: the functions around these pieces are lowered, with their callers
    GHashTable *names; // so are the functions that mention one of these
    GArray *shadows;   // ArmVisit: arms that were skipped although they may be on together with those taken
    GArray *sketches;  // Sketch
    const char *standard;
    Module *module;      // the result; NULL on failure
    const char *failure; // why
} Job;

typedef struct Frontend Frontend;

// NULL with an error if libclang is missing.
Frontend *frontend_new(int workers, GError **error);

// Starts a job once a worker is free. Only `module` and `failure` must outlive the call.
void frontend_start(Frontend *frontend, Job *job);
void frontend_wait(Frontend *frontend);

// Frees the modules too.
void frontend_free(Frontend *frontend);
