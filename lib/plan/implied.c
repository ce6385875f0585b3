// Code that runs where it is not spelled takes no mask but the full one, unless it can be written out.
#include "lib/plan/planner.h"

static const char *const reasons[] = {
    [IMPLIED_BY_DEFAULT_ARGUMENT] =
        "only some lanes may evaluate a default argument here; write the argument out",
    [IMPLIED_BY_CONSTRUCTION] =
        "only some lanes may run an implicit constructor, initialiser or assignment here; write it out",
    [IMPLIED_BY_SYNTAX] = "only some lanes may make the calls that this statement implies; write them out",
    [IMPLIED_BY_DESTRUCTION] = "only some lanes may run a destructor here; keep a mask in the object",
    [IMPLIED_BY_LIBRARY] =
        "code that is not in the tree may call it, in any lanes; keep a mask in the object",
    [IMPLIED_BY_MACRO] = ("it is in the argument of what may be a macro from a missing header; give that "
                          "header's folder with -I"),
};

void plan_implied(Planner *p, Flow *flow, Region region)
{
    Implication why = (Implication)flow_node(flow)->value;
    bool is_partial = !region.mask.obstacle && !same(region.mask.name, FULL_NAME),
         is_spelled = why == IMPLIED_BY_CONSTRUCTION;
    region.live = true;
    EACH (Flow, kid, flow->kids)
        is_spelled &= !kid->needs || (kid->kind == FLOW_CALL && can_be_spelled(kid));
    if (!region.mask.obstacle && (why >= IMPLIED_BY_LIBRARY || (is_partial && !is_spelled)))
        region.mask = unknown_mask(obstacle_at(p, flow_span(flow), "%s", reasons[why]));
    EACH (Flow, kid, flow->kids)
        plan_flow(p, kid, region);
}
