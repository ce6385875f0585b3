// `__activemask()` names whichever lanes happen to be together. Code is right for any such subset only if it
// finds its partners in that same mask, as an aggregated atomic does.
#include "rules/audit.h"

static bool find_leader_election(Node *node, void *found)
{
    Builtin builtin = node->kind == NODE_CALL ? builtin_find(node->name) : BUILTIN_UNKNOWN;
    *(bool *)found |= builtin == BUILTIN_FIND_LANE || builtin == BUILTIN_ATOMIC;
    return true;
}

static bool find_equality(Node *node, void *found)
{
    *(bool *)found |= (node->kind == NODE_BINARY && same(node->name, "==")) ||
                      (node->kind == NODE_UNARY && same(node->name, "!"));
    return true;
}

static bool singles_out(const Step *branch)
{
    bool found = false;
    node_walk((Node *)branch->node, find_equality, &found);
    return found && branch->taken;
}

static bool is_chosen_from_mask(const Step *step)
{
    return step->kind == STEP_BRANCH && step->origin & FROM_ACTIVE_MASK && singles_out(step);
}

// Under `if (lane == 0)` the lane that keeps the result was not chosen from the mask.
static bool has_fixed_leader(const Step *route)
{
    bool is_fixed = false;
    for (; route; route = route->previous) {
        if (is_chosen_from_mask(route))
            return false;
        is_fixed |=
            route->kind == STEP_BRANCH &&
            (route->origin & (FROM_THREAD | FROM_DATA | FROM_VOTE | FROM_ACTIVE_MASK)) == FROM_THREAD &&
            singles_out(route);
    }
    return is_fixed;
}

static void report(Audit *audit, const Event *event, const char *message)
{
    Problem *problem = audit_report(audit, RULE_ACTIVEMASK_AS_MASK, event, "%s", message);
    if (problem)
        problem->repairable = true;
}

static void watch(Audit *audit, const Event *event, G_GNUC_UNUSED void **state)
{
    if (has_own_mask(event) && event->mask->origin & FROM_ACTIVE_MASK &&
        operation_shuffles(event->operation)) {
        bool picks_from_mask =
            event->lane->origin & (FROM_ACTIVE_MASK | FROM_VOTE) ||
            (event->operation == OPERATION_SHUFFLE_INDEX && event->lane->kind == VALUE_VARYING);
        if (!picks_from_mask)
            report(
                audit, event,
                "the mask comes from `__activemask()`, which need not hold the lane that this shuffle reads");
    } else if ((event->kind == EVENT_STORE || event->kind == EVENT_ATOMIC) &&
               event->value->origin & FROM_SUBSET_VOTE && !event->value->garbage && event->value->culprit &&
               !(event->address && event->address->origin & FROM_ACTIVE_MASK)) {
        bool elects = false;
        for (const Step *step = event->route; step; step = step->previous) {
            elects |= is_chosen_from_mask(step);
            if (step->function)
                function_walk(step->function, find_leader_election, &elects);
        }
        function_walk(event->function, find_leader_election, &elects);
        Event vote = *event;
        vote.site = event->value->culprit;
        if (has_fixed_leader(event->route))
            report(audit, &vote,
                   "the mask comes from `__activemask()`, but only one fixed lane's result is kept, so the "
                   "votes of lanes that did not run with it are lost");
        else if (!elects)
            report(audit, &vote,
                   "the mask comes from `__activemask()`, so the result that is stored depends on which "
                   "lanes happen to be together");
    }
}

// clang-format off
const Rule activemask_as_mask_rule = {
    .name = "activemask-as-mask",
    .severity = SEVERITY_WARNING,
    .repairable = true,
    .watch = watch,
    .priority = 4,
    .edits = EDITS_WITH_REPAIR,
    .summary = "The result depends on the lanes that __activemask() happens to name",
    .help = "`__activemask()` names the lanes that happen to run together at that moment, which may be "
            "fewer than took the branch. It never hangs, but a reduction or a scan over it now and then "
            "misses lanes.\n\n"
            "Take the mask from the program's own conditions. Code that is right for any set of lanes, "
            "such as an aggregated atomic, is not reported.",
    .before = "__global__ void largest(int *cells)\n"
              "{\n"
              "    int best = cells[threadIdx.x];\n"
              "    for (int step = 1; step < 32; step *= 2)\n"
              "        best = max(best, __shfl_xor_sync(__activemask(), best, step));\n"
              "    cells[threadIdx.x] = best;\n"
              "}\n",
    .after = "__global__ void largest(int *cells)\n"
             "{\n"
             "    int best = cells[threadIdx.x];\n"
             "    for (int step = 1; step < 32; step *= 2)\n"
             "        best = max(best, __shfl_xor_sync(0xffffffffu, best, step));\n"
             "    cells[threadIdx.x] = best;\n"
             "}\n",
};
// clang-format on
