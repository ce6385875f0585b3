// What the user asked of the engine, from flags and the config file. The caller owns every field.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum { GUARD_BLOCK, GUARD_INLINE, GUARD_NONE } GuardStyle;
typedef enum { FALLBACK_NONE, FALLBACK_FULL, FALLBACK_ACTIVEMASK } Fallback;

// The block shape of a kernel that is launched outside the tree.
typedef struct {
    char *kernel; // unqualified name
    int block[3];
} LaunchShape;

// A variable whose value only the project's authors know.
typedef struct {
    char *name; // as device code spells it, without blanks: `device.laneBits`
    int64_t value;
} KnownValue;

typedef struct {
    GuardStyle guard;
    char *guard_header; // as typed, or NULL
    Fallback fallback;
    bool strict;
    bool whole_warps;
    bool mask_params;
    bool pedantic;
    bool repair;
    bool port;
    bool staged;            // read the git index, not the work tree
    unsigned enabled_rules; // bit N stands for RuleId N
    int jobs;               // at least 1

    // Arrays are never NULL.
    GPtrArray *excludes;     // char *: glob patterns
    GPtrArray *include_dirs; // char *: absolute
    GPtrArray *defines;      // char *: NAME or NAME=VALUE
    GArray *launches;        // LaunchShape
    GArray *values;          // KnownValue
    char *compile_commands;  // the file or its folder, or NULL

    char *nvcc;               // NULL: look on PATH
    GPtrArray *architectures; // char *, such as "sm_75"; empty: the default
    bool no_nvcc;             // it is not even asked what it supports
    bool no_run;              // compile, but make no trial run
} Settings;

// Lets a long stage say how far it is. `step` may be NULL.
typedef struct {
    void (*step)(void *context, const char *activity, int done, int total);
    void *context;
} Progress;
