// A lane calls with a mask that lacks its own bit.
#include "rules/audit.h"

enum { LANE_NUMBER_BITS = WARP - 1 };

// A test that follows the thread may be what keeps the other lanes out. Data singles out no lane by its
// number.
static bool may_pick_lanes(const Step *route)
{
    for (; route; route = route->previous)
        if (route->kind == STEP_BRANCH && !route->is_exact &&
            (route->origin & (FROM_THREAD | FROM_DATA)) == FROM_THREAD && test_may_read_lane(route))
            return true;
    return false;
}

// Whoever calls, something is wrong with a mask in which every lane reads one outside it.
static bool suits_nobody(const Event *event)
{
    uint32_t mask = (uint32_t)event->mask->constant;
    if (!mask || event->operation != OPERATION_SHUFFLE_XOR || !value_is_constant(event->lane) ||
        event->lane->constant >= event->width)
        return !mask;
    for (int lane = 0; lane < WARP; lane++)
        if (mask >> lane & mask >> ((lane ^ event->lane->constant) & (WARP - 1)) & 1)
            return false;
    return true;
}

static void report(Audit *audit, const Event *event, uint32_t mask, uint32_t omitted, bool is_certain)
{
    g_autofree char *which = describe_lanes(omitted);
    const char *hint = mask == LANE_NUMBER_BITS || mask == WARP ? "; a mask has one bit for each lane"
                       : mask & 1 && !(mask & (mask + 1)) && mask <= UINT16_MAX
                           ? "; a group's mask must be shifted to the group's lanes"
                           : "";
    Problem *problem =
        is_certain
            ? audit_report(audit, RULE_MASK_OMITS_CALLER, event,
                           "the mask 0x%x leaves out %s, which can make this call%s", mask, which, hint)
        : may_pick_lanes(event->route) ? audit_warn(audit, RULE_MASK_OMITS_CALLER, event,
                                                    "the mask 0x%x leaves out each lane that this shuffle "
                                                    "reads; it must name all that take part",
                                                    mask)
                                       : audit_warn(audit, RULE_MASK_OMITS_CALLER, event,
                                                    "the mask 0x%x leaves out %s, and no test on the way is "
                                                    "known to keep them from this call%s",
                                                    mask, which, hint);
    if (!problem)
        return;
    problem->repairable = mask_may_widen(event->operation, mask);
    problem->awaits_witness = !is_certain;
}

static void watch(Audit *audit, const Event *event, G_GNUC_UNUSED void **state)
{
    if (!has_own_mask(event) || !value_is_exact(event->mask))
        return;
    bool is_constant = value_is_constant(event->mask);
    // Without knowing who calls, only an empty mask or the lane-number slip is a fault for certain.
    bool is_certain =
        event->certain ||
        (is_constant &&
         (!event->mask->constant || (event->mask->constant == LANE_NUMBER_BITS && !event->route->partial)));
    for (int warp = 0; warp * WARP < event->values->threads; warp++) {
        uint32_t omitted = 0, mask = 0;
        for (int lane = WARP; lane-- > 0;) {
            int thread = warp * WARP + lane;
            if (threads_has(event->lanes, thread) && !(value_at(event->mask, thread) >> lane & 1)) {
                omitted |= 1U << lane;
                mask = (uint32_t)value_at(event->mask, thread);
            }
        }
        if (omitted) {
            if (is_certain || !may_pick_lanes(event->route) || (is_constant && suits_nobody(event)))
                report(audit, event, mask, omitted, is_certain);
            return;
        }
    }
}

// clang-format off
const Rule mask_omits_caller_rule = {
    .name = "mask-omits-caller",
    .severity = SEVERITY_ERROR,
    .repairable = true,
    .watch = watch,
    .priority = 2,
    .summary = "A lane makes the call without being in the mask",
    .help = "Bit N of the mask stands for lane N, and a call by a lane whose own bit is clear is "
            "undefined. Older GPUs let it pass; newer ones can fault. The usual causes are 0, 0x1f (five "
            "lanes, not 32), and the mask of a group that was never shifted to the group's place.\n\n"
            "Name all the lanes that make the call. The `width` argument, not the mask, divides a warp "
            "into groups.",
    .before = "__global__ void copy_group_head(float *cells)\n"
              "{\n"
              "    cells[threadIdx.x] = __shfl_sync(0xffu, cells[threadIdx.x], 0, 8);\n"
              "}\n"
              "\n"
              "void start(float *cells) { copy_group_head<<<1, 64>>>(cells); }\n",
    .after = "__global__ void copy_group_head(float *cells)\n"
             "{\n"
             "    cells[threadIdx.x] = __shfl_sync(0xffffffffu, cells[threadIdx.x], 0, 8);\n"
             "}\n"
             "\n"
             "void start(float *cells) { copy_group_head<<<1, 64>>>(cells); }\n",
};
// clang-format on
