// Two lanes touch one place in shared memory, one of them writes, and no barrier stands in between.
// lib/hazards finds them, and lib/plan/barriers.h mends them.
#include "rules/hazard_rules.h"

static const char *what_it_does(MomentKind kind)
{
    return kind == MOMENT_LOAD ? "reads" : kind == MOMENT_STORE ? "overwrites" : "updates";
}

Finding *finding_for_exchange(const Exchange *exchange)
{
    bool follows_load = exchange->earlier.kind == MOMENT_LOAD;
    char *message = g_strdup_printf("this %s what %s %s '%s', with no %s", what_it_does(exchange->later.kind),
                                    exchange->between_warps ? "another warp" : "another lane of the warp",
                                    follows_load ? "read from" : "wrote to", exchange->array,
                                    exchange->between_warps
                                        ? "barrier of the block in between"
                                        : "barrier in between; since Volta lanes do not run in lockstep");
    Finding *finding =
        finding_new(RULE_IMPLICIT_WARP_SYNC, SEVERITY_WARNING, use_span(exchange->later.use), message);
    finding->function = g_strdup(exchange->later.use.function->declaration->name);
    note_add(finding->notes, use_span(exchange->earlier.use),
             g_strdup_printf("%s here%s", follows_load ? "read" : "written",
                             exchange->between_warps
                                 ? "; `__syncwarp` cannot order two warps, so it takes a `__syncthreads()`"
                                 : ""));
    return finding;
}

// clang-format off
const Rule implicit_warp_sync_rule = {
    .name = "implicit-warp-sync",
    .severity = SEVERITY_WARNING,
    .repairable = true,
    .edits = EDITS_WITH_REPAIR,
    .needs_shared_memory = true,
    .summary = "Lanes exchange data through shared memory with no barrier",
    .help = "Since Volta, the lanes of a warp need not run in step, so one may read a shared cell before "
            "its neighbour has written it. `volatile` makes the compiler keep each access; it does not "
            "order the lanes.\n\n"
            "A `__syncwarp` belongs between a write and the reads of other lanes, and between those reads "
            "and the next write; a vote or a shuffle orders no memory. `fix --repair` inserts it, with the "
            "mask of the lanes that are there. An exchange between two warps needs `__syncthreads()`, and "
            "is only reported.",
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
};
// clang-format on
