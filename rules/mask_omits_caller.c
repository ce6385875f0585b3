// A lane calls with a mask that lacks its own bit.
#include "rules/audit.h"

enum { LANE_NUMBER_BITS = WARP - 1 };

static void watch(Audit *audit, const Event *event, G_GNUC_UNUSED void **state)
{
    if (!has_own_mask(event) || !value_is_exact(event->mask))
        return;
    // Without knowing who calls, only a mask that suits nobody, or the lane-number slip, can be blamed.
    bool slip =
        value_is_constant(event->mask) &&
        (event->mask->constant == 0 || (event->mask->constant == LANE_NUMBER_BITS && !event->route->partial));
    for (int warp = 0; (event->certain || slip) && warp * WARP < event->values->threads; warp++) {
        uint32_t omitted = 0, mask = 0;
        for (int lane = WARP; lane-- > 0;) {
            int thread = warp * WARP + lane;
            if (threads_has(event->lanes, thread) && !(value_at(event->mask, thread) >> lane & 1)) {
                omitted |= 1U << lane;
                mask = (uint32_t)value_at(event->mask, thread);
            }
        }
        if (!omitted)
            continue;
        g_autofree char *which = describe_lanes(omitted);
        const char *hint = mask == LANE_NUMBER_BITS ? "; a mask has one bit for each lane"
                           : mask & 1 && !(mask & (mask + 1))
                               ? "; a group's mask must be shifted to the group's lanes"
                               : "";
        Problem *problem =
            audit_report(audit, RULE_MASK_OMITS_CALLER, event,
                         "the mask 0x%x leaves out %s, which can make this call%s", mask, which, hint);
        // A vote among a group means something else than a vote among all who arrive.
        if (problem)
            problem->repairable = operation_shuffles(event->operation) ||
                                  event->operation == OPERATION_SYNCWARP || !mask || mask == LANE_NUMBER_BITS;
        return;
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
