// The findings come from the trial run, which compares two versions in lib/trial/comparison.c.
#include "lib/rule.h"

// clang-format off
const Rule changed_result_rule = {
    .name = "changed-result",
    .severity = SEVERITY_ERROR,
    .edits = EDITS_ALWAYS,
    .summary = "A change makes a kernel compute something else",
    .help = "`verify --against REV` runs each kernel as it is and as it was at REV, on the same made-up inputs. "
            "This finding is a place in global memory where the two leave different values. A mask that is too "
            "narrow shows only in this way, as it breaks no rule. Below, REV counted with a legacy `__ballot`.\n\n"
            "If the change is meant, suppress the finding with a comment.",
    .before = "__global__ void count_small(const float *samples, int *counts)\n"
              "{\n"
              "    const unsigned mask = 0xffffu << (threadIdx.x & 16);\n"
              "    counts[threadIdx.x] = __popc(__ballot_sync(mask, samples[threadIdx.x] < 2));\n"
              "}\n",
    .after = "__global__ void count_small(const float *samples, int *counts)\n"
             "{\n"
             "    const unsigned mask = 0xffffffffu;\n"
             "    counts[threadIdx.x] = __popc(__ballot_sync(mask, samples[threadIdx.x] < 2));\n"
             "}\n",
};
// clang-format on
