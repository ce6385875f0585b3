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

typedef struct {
    RuleId rule;
    Severity severity;
    Verdict verdict;
    Span span;
    char *message;
    char *function;    // the enclosing function's name, or NULL
    int assumptions;   // the Assumption flags on which its verdict rests
    bool fixed;        // Result.edits settle this finding
    GPtrArray *notes;  // Note *, from the site towards the cause
    GPtrArray *routes; // Route *; filled only when Request.explain is set
} Finding;

const char *verdict_name(Verdict verdict);
const char *severity_name(Severity severity);

// These take `message`. A note that has no place in a file is dropped.
Finding *finding_new(RuleId rule, Severity severity, Span span, char *message);
void note_add(GPtrArray *notes, Span span, char *message);
GPtrArray *notes_new(void);
void finding_free(gpointer data);
