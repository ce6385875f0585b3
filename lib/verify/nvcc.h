// Finds nvcc, asks what it supports, and runs it.
#pragma once

#include "lib/base.h"
#include "lib/settings.h"

typedef struct {
    char *program;         // absolute
    char *version;         // such as "13.0.88"
    GPtrArray *supported;  // char *, such as "sm_75"
    GPtrArray *named;      // char *: the architectures of the settings, with "native" and "all" spelled out
    GPtrArray *standards;  // char *, such as "c++17", the oldest first
    GStrv environment;     // the user's, less the options in it that would override ours
    GPtrArray *wanted;     // char *: the architectures that those options named
    char *wanted_standard; // or NULL
    int timeout;           // seconds for one run
} Nvcc;

// NULL without an error if the settings name no nvcc and PATH holds none.
Nvcc *nvcc_find(const Settings *settings, GError **error);
void nvcc_free(Nvcc *nvcc);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Nvcc, nvcc_free)

bool nvcc_supports(const Nvcc *nvcc, const char *architecture);

// The oldest supported architecture whose number is `least` or more; NULL if there is none.
const char *nvcc_oldest_from(const Nvcc *nvcc, int least);

const char *nvcc_default_architecture(const Nvcc *nvcc);

// Takes "sm_86", "compute_86", "86" and "8.6", and gives the first.
char *nvcc_spell_architecture(const char *given);

// The nearest that it knows to the standard of the environment, or else of the build, which may be NULL. NULL
// for its default.
const char *nvcc_standard(const Nvcc *nvcc, const char *of_build);

// char *: the architectures to compile for: those of the settings, of the environment, or the default.
// NULL with an error if nvcc lacks one that the settings name.
GPtrArray *nvcc_architectures(const Nvcc *nvcc, GError **error);

typedef enum { RUN_SUCCEEDED, RUN_FAILED, RUN_TIMED_OUT, RUN_INTERRUPTED } RunStatus;

// Appends both output streams to `output`. nvcc works and keeps its temporary files in `folder`, unless that
// is NULL. It and all that it started have ended on return. Any thread may call this, under interrupt_defer.
RunStatus nvcc_run(const Nvcc *nvcc, const char *const *arguments, const char *folder, GString *output);
