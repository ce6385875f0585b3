// Our own preprocessor. It reads the project's files only; standard headers are left to libclang, and missing
// ones are passed over. Any arm can be forced, so that code which no one configuration reaches is analysed.
#pragma once

#include "lib/pp/stream.h"
#include "lib/pp/worlds.h"

typedef struct {
    SourceFile *main;
    const World *world;
    const BuildFlags *flags;
    const char *preamble; // #define and #undef lines that a build may add to `flags`; may be NULL
    GHashTable *forced;   // Arm *: taken once whatever their conditions say, and then removed
    GHashTable *dropped;  // Arm *: not taken, whatever their conditions say
    GHashTable *hidden;   // Token * that starts a declaration to leave out -> the index of its last token
    GPtrArray *probes;    // Macro *: each gets one use, in a function of its own at the end
    GHashTable *includes; // SourceFile *: preferred where an #include has several candidates; may be NULL
} Pass;

// Never NULL; see Stream.failure.
Stream *preprocess(Sources *sources, const Pass *pass);
