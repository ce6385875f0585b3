// The lanes stage follows values that a shuffle took from an absent lane. Most are thrown away, as in the
// upper half of a reduction; one that is stored is a fault.
#include "rules/audit.h"

static void watch(Audit *audit, const Event *event, G_GNUC_UNUSED void **state)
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
        "this shuffle reads a lane that takes no part, and the result is used; " READS_ABSENT_LANE_CURE);
    problem_add_cause(problem, event->function, event->node, "the undefined value is stored here");
}

// clang-format off
const Rule reads_absent_lane_rule = {
    .name = "reads-absent-lane",
    .severity = SEVERITY_WARNING,
    .watch = watch,
    .edits = EDITS_WITH_REPAIR,
    .summary = "A shuffle uses the value of a lane that is not there",
    .help = "A shuffle from a lane that takes no part gives an undefined value, not zero. That was so for "
            "the legacy shuffles too, and no mask repairs it.\n\n"
            "Let every lane take part, with a neutral value for those that have no data, or discard what "
            "is read from the absent lanes.",
    .before = "__global__ void sum_of_twelve(int *cells)\n"
              "{\n"
              "    const int t = threadIdx.x;\n"
              "    const unsigned mask = __ballot_sync(0xffffffffu, t < 12);\n"
              "    if (t < 12) {\n"
              "        int sum = cells[t];\n"
              "        for (int step = 8; step > 0; step /= 2)\n"
              "            sum += __shfl_xor_sync(mask, sum, step);\n"
              "        cells[t] = sum;\n"
              "    }\n"
              "}\n",
    .after = "__global__ void sum_of_twelve(int *cells)\n"
             "{\n"
             "    const int t = threadIdx.x;\n"
             "    int sum = t < 12 ? cells[t] : 0;\n"
             "    for (int step = 8; step > 0; step /= 2)\n"
             "        sum += __shfl_xor_sync(0xffffffffu, sum, step);\n"
             "    if (t < 12)\n"
             "        cells[t] = sum;\n"
             "}\n",
};
// clang-format on
