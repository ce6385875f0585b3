// What the engine tells the user about one place in the source.
#pragma once

#include "lib/assumption.h"
#include "lib/files/tree.h"
#include "lib/rule.h"

// Only the three legacy rules have a verdict.
typedef enum {
    VERDICT_NONE,
    VERDICT_FULL,
    VERDICT_COMPUTED,
    VERDICT_ASSUMED,
    VERDICT_KEPT,
    VERDICT_MANUAL,
    VERDICT_COUNT
} Verdict;

typedef struct {
    SourceFile *file; // has been read
    size_t offset, length;
} Span;

typedef struct {
    Span span;
    char *message;
} Note;

// One way from a launch, or from a function that nothing calls, to a site.
typedef struct {
    GPtrArray *steps;    // Note *: the launch first, then each call and each branch that parts lanes
    int threads;         // threads of the block that `arrive` describes; 0 if the lanes are not known
    uint32_t arrive[32]; // for each warp, the lanes that reach the site
} Route;

// A line that the PTX names.
typedef struct {
    const char *file; // interned; NULL for the PTX itself
    unsigned line, column;
    Span span; // its file is NULL unless the line is in the tree
} SourceStep;

// Lanes of one warp that did the same thing at the same place.
typedef struct {
    unsigned warp;
    uint32_t lanes;
    char *action;
    bool names_lanes;  // it is a warp operation, and so has a mask
    unsigned ptx_line; // 0 if the action has no place
    GArray *trace;     // SourceStep: the place, then each call that led to it, inlined or not
} LaneGroup;

// A run on made-up inputs in which a fault took place.
typedef struct {
    char *kernel;
    int block[3];
    unsigned grid, block_index;
    GPtrArray *arguments; // char *: a number, "pointer", the fields of a struct in braces, or "_" if unread
    char *memory;         // what memory held at the start
    GPtrArray *groups;    // LaneGroup *
} Witness;

typedef struct {
    RuleId rule;
    Severity severity;
    Verdict verdict;
    Span span;
    char *message;
    char *function;       // the enclosing function's name, or NULL
    int assumptions;      // the Assumption flags on which its verdict rests
    bool fixed;           // Result.edits settle this finding
    bool may_have_repair; // those of a run with --repair might
    bool is_aside;        // to a command that edits: it is told, but leaves the exit status alone
    bool needs_lockstep;  // a race within a warp or a divergent barrier: a migration exposes it
    guint cause;          // one more than the index of the note that names the nearest branch, or 0
    GArray *barriers;     // Span: the statements at which the barriers stand that settle it; may be NULL
    GPtrArray *notes;     // Note *, from the site towards the cause
    GPtrArray *routes;    // Route *; filled only when Request.explain is set
    Witness *witness;     // from the trial run, or NULL
    bool only_witnessed;  // the analysis does not know of it
    bool is_new;          // the old code lacks what the witness shows
} Finding;

const char *verdict_name(Verdict verdict);
const char *severity_name(Severity severity);

// These take `message`. A note that has no place in a file is dropped.
Finding *finding_new(RuleId rule, Severity severity, Span span, char *message);
void note_add(GPtrArray *notes, Span span, char *message);
GPtrArray *notes_new(void);
void finding_free(gpointer data);

// For g_ptr_array_sort: by path, offset and rule.
gint finding_order(gconstpointer a, gconstpointer b);

// Several findings may share a witness.
Witness *witness_new(void);
Witness *witness_ref(Witness *witness);
void witness_unref(Witness *witness); // takes NULL too
