// The rules that judge existing code. Each watches the events of the lanes stage and reports what they prove.
#pragma once

#include "lib/plan/plan.h"

typedef struct {
    RuleId rule;
    Site *site; // NULL if it is not about one
    Span span;
    char *message;
    char *function;
    const Step *route;
    Note cause; // `message` may be NULL
    bool repairable;
    DemandKind repair;
    int misplaced;
} Problem;

typedef struct Audit Audit;

struct Audit {
    Program *program;
    GPtrArray *problems;   // Problem *
    GHashTable *reported;  // rule and place -> Problem *
    GHashTable *full_mask; // Site * -> whether its mask was the full one each time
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
void problem_add_cause(Problem *problem, const Function *function, const Node *node, const char *message);

// "lanes 8 to 31" and the like.
char *describe_lanes(uint32_t lanes);

// Whether the event is at a site that has a mask and may be judged.
static inline bool has_own_mask(const Event *event)
{
    return event->kind == EVENT_SITE && event->mask && !event->site->kept;
}
