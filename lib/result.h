// What a run of the engine gives.
#pragma once

#include "lib/finding.h"
#include "lib/settings.h"

// The `_sync` sites of the named files.
typedef struct {
    unsigned proved;   // right for all inputs, under the usual assumptions
    unsigned stated;   // those of them that rest on a comment or a value in the config file
    unsigned faulty;   // a rule has blamed them
    unsigned tested;   // not proved, but run without a fault, and no test on the way was seen to split a warp
    unsigned unjudged; // none of these
    unsigned unreached; // no path that was analysed leads there
    unsigned unread; // warp calls of any kind, in text that is not analysed and that has no finding for them
} MaskCounts;

typedef struct {
    MaskCounts masks;            // all 0 for a command that only wants edits
    bool partly_audited;         // such a command has left out files in which `check` might find something
    const char *lacks_instances; // see Program
    // Finding *, by path and offset. Disabled rules and suppressed findings are left out, and get no edit.
    GPtrArray *findings;
    GPtrArray *edits;    // FileEdits *, by path
    GPtrArray *problems; // char *: "PATH: cause" for each file that is past a limit or could not be analysed
    GPtrArray *advice;   // Note *: without --port, the architectures in build files that nvcc rejects
    unsigned obstacles;  // without --port, how many findings it would have; counted only for a migration

    // With --port; otherwise NULL and empty. A command adds these edits to `edits` once they are verified.
    GPtrArray *port_edits;
    GPtrArray
        *build_units; // SourceFile *: each named CUDA unit, and each host unit that may have an obstacle

    // For the verifier. Empty if no file had to be analysed.
    GPtrArray *units;        // Unit *: the translation units that reach a site
    GPtrArray *unused;       // Helper *: functions with an edited site, which may need a made-up call
    GPtrArray *include_dirs; // char *: absolute folders through which includes were found in the tree
    GArray *launches;  // LaunchShape: those seen in the tree, with interned names and 0 for an unknown extent
    GArray *arguments; // LaunchArgument
} Result;

// What the launches in the tree pass for one parameter of the kernels of one name.
typedef struct {
    const char *kernel; // interned
    unsigned index;
    bool is_constant; // all pass `value`
    int64_t value;
    bool is_stated; // by the config file, so no other value can occur
} LaunchArgument;

typedef struct {
    SourceFile *main; // a .cu file where one exists, or else the outermost file that includes the site
    GPtrArray *files; // SourceFile *: all that it includes from the tree, and itself
} Unit;

// Enough to write a call. Type parameters of a template stand as `int`, and value parameters as 32.
typedef struct {
    SourceFile *unit;           // a main file that defines it
    Span span;                  // its definition
    char *callee;               // qualified, with template arguments
    char *object_type;          // for a member that is not static; otherwise NULL
    GPtrArray *parameter_types; // char *: those without a default, as they can be spelled at file scope
    bool has_callers;           // it needs a made-up call only if nvcc makes no code for those
} Helper;

Result *result_new(void);
void result_free(Result *result);
