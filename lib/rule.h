// The table of rules. Each row names a file, rules/NAME.c, that defines `NAME_rule`.
#pragma once

#include "lib/base.h"

// A new row goes last: SARIF logs number the rules in this order.
// clang-format off
#define RULES(X) \
    X(LEGACY_SHUFFLE, legacy_shuffle) \
    X(LEGACY_VOTE, legacy_vote) \
    X(LEGACY_PTX, legacy_ptx) \
    X(MASK_TOO_WIDE, mask_too_wide) \
    X(MASK_OMITS_CALLER, mask_omits_caller) \
    X(NOT_A_MASK, not_a_mask) \
    X(ACTIVEMASK_AS_MASK, activemask_as_mask) \
    X(READS_ABSENT_LANE, reads_absent_lane) \
    X(IMPLICIT_WARP_SYNC, implicit_warp_sync) \
    X(BROKEN_GUARD, broken_guard) \
    X(DIVERGENT_BARRIER, divergent_barrier) \
    X(CHANGED_RESULT, changed_result) \
    X(REMOVED_ARCHITECTURE, removed_architecture) \
    X(OLD_DIALECT, old_dialect) \
    X(REMOVED_API, removed_api) \
    X(DUPLICATE_OVERLOAD, duplicate_overload) \
    X(TEXTURE_REFERENCE, texture_reference) \
    X(COMPILE_ERROR, compile_error) \
    X(NARROW_HIP_MASK, narrow_hip_mask)
// clang-format on

#define RULE_ID(ID, name) RULE_##ID,
typedef enum { RULES(RULE_ID) RULE_COUNT } RuleId;

typedef enum { SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR } Severity;

struct Audit;
struct Event;
struct Port;

// A rule keeps what it needs between events in `*state`, which starts as NULL; a NULL event asks it to free
// that.
typedef void (*Watcher)(struct Audit *audit, const struct Event *event, void **state);

// When a rule's findings bear on the exit status of a command that edits.
typedef enum { EDITS_ALWAYS, EDITS_WITH_REPAIR, EDITS_NEVER } RuleUse;

// The examples are whole programs: a test checks that `before` draws the finding, that `after` draws none and
// compiles, and that docs/rules.md shows the same code.
typedef struct {
    const char *name;
    Severity severity;
    bool repairable; // `--repair` can mend it
    Watcher watch;   // NULL if it needs no events
    int priority;    // of the rules that have one, only the lowest speaks about a site
    RuleUse edits;
    bool needs_shared_memory; // functions with __shared__ or a barrier are loaded, and run in lockstep
    void (*find_obstacles)(struct Port *port); // for a rule of --port; NULL otherwise
    const char *summary;                       // one line
    const char *help;                          // paragraphs: why it matters and what to do
    const char *example_file;                  // the name of a Makefile for the example, or NULL
    const char *before;                        // CUDA that draws the finding
    const char *after;                         // the same, mended
} Rule;

const Rule *rule_get(RuleId id);

// Whether it is about the build, and not about warps.
static inline bool is_port_rule(RuleId id)
{
    return id == RULE_COMPILE_ERROR || rule_get(id)->find_obstacles;
}

// RULE_COUNT if no rule has that name.
RuleId rule_find(const char *name);
