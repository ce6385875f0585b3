// The rules that judge existing code. Each watches the events of the lanes stage and reports what they prove.
#pragma once

#include "lib/plan/plan.h"
#include "rules/masks.h"

typedef struct {
    RuleId rule;
    Site *site; // NULL if it is not about one
    Span span;
    Span call; // where lanes that have diverged call the function with the site; `file` may be NULL
    char *message;
    char *function;
    Severity severity;
    const Step *route; // NULL if a run is its witness, which then has the next three
    GPtrArray *notes;  // Note *
    const Function *root;
    Use launch;

    Note cause; // `message` may be NULL
    bool repairable;
    DemandKind repair;
    int misplaced;
    Span replaced; // by `replacement`, if that is all that the repair takes
    const char *replacement;
    bool awaits_witness; // a run that shows the same fault has more to say
} Problem;

typedef struct Audit Audit;

struct Audit {
    Program *program;
    GPtrArray *problems;  // Problem *
    GHashTable *reported; // rule and place -> Problem *
    Masks *masks;
    unsigned rules;
    void *states[RULE_COUNT];
};

// Bit N of `rules` stands for RuleId N.
Audit *audit_new(Program *program, unsigned rules);
void audit_free(Audit *audit);
void audit_observe(void *context, const Event *event);

// Reports at the event's site, or else at its node. NULL if that rule has reported there before.
Problem *audit_report(Audit *audit, RuleId rule, const Event *event, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
// The same with the call that is to blame, whose node may be NULL. Takes `message`.
Problem *audit_add(Audit *audit, RuleId rule, Severity severity, const Event *event, Use call, char *message);
// The same for a fault that depends on what is not known: a warning, which a later certain fault replaces.
Problem *audit_warn(Audit *audit, RuleId rule, const Event *event, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

// mask_witness.c. Call it once the audit has seen every event.
void audit_seek_witnesses(Audit *audit, const Lanes *lanes);

// Whether a mask that omits callers means the same if it names all that come. A vote among a group does not.
static inline bool mask_may_widen(int operation, uint32_t mask)
{
    return operation_shuffles((Operation)operation) || operation == OPERATION_SYNCWARP || !mask ||
           mask == WARP - 1 || mask == WARP;
}

#define READS_ABSENT_LANE_CURE                                                                               \
    "no mask repairs that: let all lanes take part with a neutral value, or use the result only where the "  \
    "source lane is present"

void problem_add_cause(Problem *problem, const Function *function, const Node *node, const char *message);

// "lanes 8 to 31" and the like.
char *describe_lanes(uint32_t lanes);
char *describe_call_in(const Declaration *caller);

// Whether the event is at a site that has a mask and may be judged.
static inline bool has_own_mask(const Event *event)
{
    // The use that is made up for an unused alias has made-up arguments.
    return event->kind == EVENT_SITE && event->mask && !event->site->kept &&
           !(is_probe(event->function->declaration) && !event->instruction &&
             !piece_at(function_stream(event->function), event->node->open)->context);
}
