// The lanes stage follows values that a shuffle took from an absent lane. Most are thrown away, as in the
// upper half of a reduction; one that is stored is a fault.
#include "rules/audit.h"

void watch_reads_absent_lane(Audit *audit, const Event *event, G_GNUC_UNUSED void **state)
{
    if ((event->kind != EVENT_STORE && event->kind != EVENT_ATOMIC) || !event->value->garbage ||
        !event->certain)
        return;
    Threads storing = threads_and(event->value->garbage, event->lanes, false);
    Event shuffle = *event;
    shuffle.site = event->value->culprit;
    if (threads_empty(&storing) || !shuffle.site)
        return;
    Problem *problem = audit_report(
        audit, RULE_READS_ABSENT_LANE, &shuffle,
        "this shuffle reads a lane that takes no part, and the result is used; no mask repairs that: let all "
        "lanes "
        "take part with a neutral value, or use the result only where the source lane is present");
    problem_add_cause(problem, event->function, event->node, "the undefined value is stored here");
}
