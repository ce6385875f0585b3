// The sites come from lib/cuda/sites.c, and their verdicts from lib/plan.
#include "lib/rule.h"

// clang-format off
const Rule legacy_vote_rule = {
    .name = "legacy-vote",
    .severity = SEVERITY_ERROR,
    .summary = "A warp vote without _sync",
    .help = "`__any`, `__all` and `__ballot`, and CUDA's `any`, `all` and `ballot`, pass the compiler's "
            "front end with a warning and then fail in ptxas for sm_70 or newer. The mask of a `_sync` "
            "vote says whose answers count, so a wrong one changes the result.\n\n"
            "`shflsync fix` gives each vote the lanes that reach it together.",
    .before = "__global__ void find_negative(const float *samples, int *found)\n"
              "{\n"
              "    if (__any(samples[threadIdx.x] < 0))\n"
              "        *found = 1;\n"
              "}\n",
    .after = "__global__ void find_negative(const float *samples, int *found)\n"
             "{\n"
             "    if (__any_sync(0xffffffffu, samples[threadIdx.x] < 0))\n"
             "        *found = 1;\n"
             "}\n",
};
// clang-format on
