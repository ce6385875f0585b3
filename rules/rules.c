// One entry for each rule. The examples are whole programs: a test checks that each `before` draws its
// finding, that each `after` draws none and compiles, and that docs/rules.md shows the same code.
#include "rules/rules.h"

#include <string.h>

// clang-format off
static const Rule rules[RULE_COUNT] = {
    [RULE_LEGACY_SHUFFLE] = {
        .name = "legacy-shuffle",
        .severity = SEVERITY_ERROR,
        .summary = "A warp shuffle without _sync",
        .help = "`__shfl`, `__shfl_up`, `__shfl_down` and `__shfl_xor` do not compile for sm_70 or newer. "
                "Their `_sync` forms take a mask of the lanes that make the call together.\n\n"
                "`shflsync fix` writes the full mask where the whole warp arrives, and votes for the mask "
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
    },
    [RULE_LEGACY_VOTE] = {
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
    },
    [RULE_LEGACY_PTX] = {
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
    },
    [RULE_MASK_TOO_WIDE] = {
        .name = "mask-too-wide",
        .severity = SEVERITY_ERROR,
        .repairable = true,
        .summary = "The mask names lanes that skip the call",
        .help = "A `_sync` call waits for every lane in its mask. If one of them skips the call and goes on "
                "to a barrier or another warp operation, each waits for the other, or the wrong calls pair "
                "up. The mask is followed through helpers, default arguments and macros.\n\n"
                "Vote on the condition before the branch, and pass the result down to the call. `--pedantic` "
                "also reports masks that cannot be proved right.",
        .before = "__global__ void lead(int *cells)\n"
                  "{\n"
                  "    const int t = threadIdx.x;\n"
                  "    if (t < 4)\n"
                  "        cells[t] = __shfl_sync(0xffffffffu, cells[t], 0);\n"
                  "    __syncthreads();\n"
                  "}\n",
        .after = "__global__ void lead(int *cells)\n"
                 "{\n"
                 "    const int t = threadIdx.x;\n"
                 "    const unsigned mask = __ballot_sync(0xffffffffu, t < 4);\n"
                 "    if (t < 4)\n"
                 "        cells[t] = __shfl_sync(mask, cells[t], 0);\n"
                 "    __syncthreads();\n"
                 "}\n",
    },
    [RULE_MASK_OMITS_CALLER] = {
        .name = "mask-omits-caller",
        .severity = SEVERITY_ERROR,
        .repairable = true,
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
    },
    [RULE_NOT_A_MASK] = {
        .name = "not-a-mask",
        .severity = SEVERITY_ERROR,
        .repairable = true,
        .summary = "Data stands where the mask belongs",
        .help = "Any number converts to a mask, so the compiler accepts a call that was only renamed, one "
                "whose arguments are swapped, and PTX that reuses a data operand as the mask. The lanes then "
                "pass masks that differ and mostly leave out the caller. The rule also reports `.sync` PTX "
                "that cannot assemble.\n\n"
                "The mask is the first argument in C++, and the last operand in PTX.",
        .before = "__global__ void swap_pairs(float *cells)\n"
                  "{\n"
                  "    const float own = cells[threadIdx.x];\n"
                  "    cells[threadIdx.x] = __shfl_xor_sync(own, 1, 32);\n"
                  "}\n",
        .after = "__global__ void swap_pairs(float *cells)\n"
                 "{\n"
                 "    const float own = cells[threadIdx.x];\n"
                 "    cells[threadIdx.x] = __shfl_xor_sync(0xffffffffu, own, 1, 32);\n"
                 "}\n",
    },
    [RULE_ACTIVEMASK_AS_MASK] = {
        .name = "activemask-as-mask",
        .severity = SEVERITY_WARNING,
        .repairable = true,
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
    },
    [RULE_READS_ABSENT_LANE] = {
        .name = "reads-absent-lane",
        .severity = SEVERITY_WARNING,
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
    },
    [RULE_IMPLICIT_WARP_SYNC] = {
        .name = "implicit-warp-sync",
        .severity = SEVERITY_WARNING,
        .summary = "Lanes exchange data through shared memory with no barrier",
        .help = "Since Volta, the lanes of a warp need not run in step, so one may read a shared cell before "
                "its neighbour has written it. `volatile` makes the compiler keep each access; it does not "
                "order the lanes.\n\n"
                "Put `__syncwarp()` between a write and the reads of other lanes, and between those reads and "
                "the next write. shflsync shows the place and does not insert it.",
        .before = "__global__ void add_neighbour(const float *in, float *out)\n"
                  "{\n"
                  "    __shared__ volatile float row[32];\n"
                  "    const int t = threadIdx.x;\n"
                  "    row[t] = in[t];\n"
                  "    out[t] = row[t] + row[t ^ 1];\n"
                  "}\n"
                  "\n"
                  "void start(float *in, float *out) { add_neighbour<<<1, 32>>>(in, out); }\n",
        .after = "__global__ void add_neighbour(const float *in, float *out)\n"
                 "{\n"
                 "    __shared__ float row[32];\n"
                 "    const int t = threadIdx.x;\n"
                 "    row[t] = in[t];\n"
                 "    __syncwarp();\n"
                 "    out[t] = row[t] + row[t ^ 1];\n"
                 "}\n"
                 "\n"
                 "void start(float *in, float *out) { add_neighbour<<<1, 32>>>(in, out); }\n",
    },
    [RULE_BROKEN_GUARD] = {
        .name = "broken-guard",
        .severity = SEVERITY_ERROR,
        .repairable = true,
        .summary = "A version test picks the wrong arm, or fails",
        .help = "An unknown name counts as 0 in `#if`, so a faulty test picks an arm without a word. "
                "`CUDA_VERSION` exists only after `#include <cuda.h>`; `__CUDACC_VER__` is no number since "
                "CUDA 9; `defined X < 9` compares 0 or 1; and 9.0 is 9 to `__CUDACC_VER_MAJOR__` but 9000 to "
                "`CUDA_VERSION`. These are errors. A test that is right under nvcc alone is a warning, since "
                "clang does not define `__CUDACC_VER_MAJOR__`.\n\n"
                "Test both macros, each on its own scale.",
        .before = "__global__ void any_set(int *flags)\n"
                  "{\n"
                  "#if __CUDACC_VER_MAJOR__ >= 9000\n"
                  "    flags[threadIdx.x] = __any_sync(0xffffffffu, flags[threadIdx.x]);\n"
                  "#else\n"
                  "    flags[threadIdx.x] = __any(flags[threadIdx.x]);\n"
                  "#endif\n"
                  "}\n",
        .after = "__global__ void any_set(int *flags)\n"
                 "{\n"
                 "#if __CUDACC_VER_MAJOR__ >= 9 || CUDA_VERSION >= 9000\n"
                 "    flags[threadIdx.x] = __any_sync(0xffffffffu, flags[threadIdx.x]);\n"
                 "#else\n"
                 "    flags[threadIdx.x] = __any(flags[threadIdx.x]);\n"
                 "#endif\n"
                 "}\n",
    },
};
// clang-format on

const Rule *rule_get(RuleId id)
{
    return &rules[id];
}

RuleId rule_find(const char *name)
{
    RuleId id = 0;
    while (id < RULE_COUNT && strcmp(rules[id].name, name) != 0)
        id++;
    return id;
}
