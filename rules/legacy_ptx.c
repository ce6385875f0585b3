// The sites come from lib/cuda/sites.c, and their verdicts from lib/plan.
#include "lib/rule.h"

// clang-format off
const Rule legacy_ptx_rule = {
    .name = "legacy-ptx",
    .severity = SEVERITY_ERROR,
    .summary = "A PTX shfl or vote without .sync",
    .help = "ptxas rejects `shfl` and `vote` without `.sync` for sm_70 or newer. The `.sync` forms take "
            "the mask as one more operand, the last. The operand before it, which sources often call "
            "\"mask\", holds the clamp and the segment width, and is no mask of lanes.\n\n"
            "`shflsync fix` edits inline PTX, and adds any new input last so that no `%N` moves. Sites in "
            ".ptx files are reported and left to you.",
    .before = "__global__ void swap_pairs(int *cells)\n"
              "{\n"
              "    int other;\n"
              "    asm volatile(\"shfl.bfly.b32 %0, %1, 1, 31;\"\n"
              "                 : \"=r\"(other) : \"r\"(cells[threadIdx.x]));\n"
              "    cells[threadIdx.x] = other;\n"
              "}\n",
    .after = "__global__ void swap_pairs(int *cells)\n"
             "{\n"
             "    int other;\n"
             "    asm volatile(\"shfl.sync.bfly.b32 %0, %1, 1, 31, 0xffffffff;\"\n"
             "                 : \"=r\"(other) : \"r\"(cells[threadIdx.x]));\n"
             "    cells[threadIdx.x] = other;\n"
             "}\n",
};
// clang-format on
