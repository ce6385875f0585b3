// lib/hazards finds these in the source, and lib/trial/barriers.c in the compiled code.
#include "rules/hazard_rules.h"

Finding *finding_for_divergent_barrier(const MissedBarrier *barrier)
{
    Finding *finding = finding_new(
        RULE_DIVERGENT_BARRIER, SEVERITY_WARNING, use_span(barrier->use),
        g_strdup("only some threads of the block reach this barrier, and the others go on working; "
                 "since Volta every thread that has not left the kernel must arrive"));
    finding->function = g_strdup(barrier->use.function->declaration->name);
    finding->needs_lockstep = true;
    note_add(finding->notes, finding->span, g_strconcat("seen ", barrier->inputs, NULL));
    return finding;
}

// clang-format off
const Rule divergent_barrier_rule = {
    .name = "divergent-barrier",
    .severity = SEVERITY_WARNING,
    .edits = EDITS_NEVER,
    .needs_shared_memory = true,
    .summary = "A barrier that only some of the living threads reach",
    .help = "Every thread of the block that has not left the kernel must reach the same `__syncthreads()`. "
            "If some wait at another one, the block may hang, or go on before the data is ready.\n\n"
            "Move the barrier out of the branch, or give the loop around it the same number of rounds in "
            "all threads.",
    .before = "__global__ void reverse(int *cells)\n"
              "{\n"
              "    __shared__ int row[64];\n"
              "    const int t = threadIdx.x;\n"
              "    if (t < 48) {\n"
              "        row[t] = cells[t];\n"
              "        __syncthreads();\n"
              "        cells[t] = row[47 - t];\n"
              "    }\n"
              "    __syncthreads();\n"
              "    cells[64 + t] = cells[63 - t];\n"
              "}\n"
              "\n"
              "void start(int *cells) { reverse<<<1, 64>>>(cells); }\n",
    .after = "__global__ void reverse(int *cells)\n"
             "{\n"
             "    __shared__ int row[64];\n"
             "    const int t = threadIdx.x;\n"
             "    if (t < 48)\n"
             "        row[t] = cells[t];\n"
             "    __syncthreads();\n"
             "    if (t < 48)\n"
             "        cells[t] = row[47 - t];\n"
             "    __syncthreads();\n"
             "    cells[64 + t] = cells[63 - t];\n"
             "}\n"
             "\n"
             "void start(int *cells) { reverse<<<1, 64>>>(cells); }\n",
};
// clang-format on
