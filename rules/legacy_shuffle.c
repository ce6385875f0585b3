// The sites come from lib/cuda/sites.c, and their verdicts from lib/plan.
#include "lib/rule.h"

// clang-format off
const Rule legacy_shuffle_rule = {
    .name = "legacy-shuffle",
    .severity = SEVERITY_ERROR,
    .summary = "A warp shuffle without _sync",
    .help = "`__shfl`, `__shfl_up`, `__shfl_down` and `__shfl_xor` do not compile for sm_70 or newer. "
            "Their `_sync` forms take a mask of the lanes that make the call together.\n\n"
            "`shflsync fix` writes the full mask where the whole warp arrives, and takes a ballot for the mask "
            "where it may not.",
    .before = "__global__ void spread(int *cells, int count)\n"
              "{\n"
              "    const int t = threadIdx.x;\n"
              "    if (t < count)\n"
              "        cells[t] = __shfl(cells[t], 0);\n"
              "    __syncthreads();\n"
              "}\n",
    .after = "__global__ void spread(int *cells, int count)\n"
             "{\n"
             "    const int t = threadIdx.x;\n"
             "    const unsigned mask = __ballot_sync(0xffffffffu, t < count);\n"
             "    if (t < count)\n"
             "        cells[t] = __shfl_sync(mask, cells[t], 0);\n"
             "    __syncthreads();\n"
             "}\n",
};
// clang-format on
