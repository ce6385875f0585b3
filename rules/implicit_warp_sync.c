// Two lanes touch one place in shared or global memory, one of them writes, and no barrier stands in
// between. lib/hazards finds them, and lib/plan/barriers.h mends them.
#include "rules/hazard_rules.h"

static const char *what_it_does(MomentKind kind)
{
    return kind == MOMENT_LOAD ? "reads" : kind == MOMENT_STORE ? "overwrites" : "updates";
}

static char *describe(const Exchange *exchange)
{
    if (exchange->kind == CLASH_OF_RESULTS)
        return g_strdup_printf("the lanes of the warp store different values in one cell of '%s', and any of "
                               "them may stay; let one lane store",
                               exchange->array);
    if (exchange->kind == CLASH_AT_RELEASE)
        return g_strdup(
            "this releases a lock for the whole warp, with no barrier after the stores of its other lanes");
    const char *others = !exchange->between_warps ? "another lane of the warp"
                         : exchange->within_warp  ? "lanes of this warp and of others"
                                                  : "another warp";
    return g_strdup_printf("this %s what %s %s '%s', with no %s", what_it_does(exchange->later.kind), others,
                           exchange->earlier.kind == MOMENT_LOAD ? "read from" : "wrote to", exchange->array,
                           exchange->between_warps
                               ? "barrier of the block in between"
                               : "barrier in between; since Volta lanes do not run in lockstep");
}

Finding *finding_for_exchange(const Exchange *exchange)
{
    const Access *earlier = &exchange->earlier, *later = &exchange->later;
    Finding *finding =
        finding_new(RULE_IMPLICIT_WARP_SYNC, SEVERITY_WARNING, use_span(later->use), describe(exchange));
    finding->function = g_strdup(later->use.function->declaration->name);
    finding->needs_lockstep = exchange->within_warp;
    if (exchange->kind != CLASH_OF_RESULTS)
        note_add(
            finding->notes, use_span(earlier->use),
            g_strdup_printf("%s here%s", earlier->kind == MOMENT_LOAD ? "read" : "written",
                            exchange->between_warps
                                ? "; `__syncwarp` cannot order two warps, so it takes a `__syncthreads()`"
                                : ""));
    if (earlier->call.node && earlier->call.node != later->call.node)
        note_add(finding->notes, use_span(earlier->call), g_strdup("the first access is reached from here"));
    if (later->call.node &&
        (earlier->call.node != later->call.node || use_span(later->call).file != finding->span.file))
        note_add(finding->notes, use_span(later->call), g_strdup("the second access is reached from here"));
    note_add(finding->notes, finding->span,
             g_strdup_printf("seen %s%s", exchange->sighting.inputs,
                             exchange->sighting.is_forced ? ", in a run that forced some tests" : ""));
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
            "and the next write; a vote or a shuffle orders no memory. A `fix` that migrates anything inserts it, with the "
            "mask of the lanes that are there, and so does `fix --repair`. An exchange between two warps needs `__syncthreads()`, and "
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
