// A lane reads from shared memory what another lane of its warp wrote, with no barrier in between.
#include "rules/audit.h"

enum { REMEMBERED_WRITES = 8 };

typedef struct {
    const Value *address;
    Threads lanes;
    const Function *function;
    const Node *node;
} Write;

typedef struct {
    Write writes[REMEMBERED_WRITES];
    int count; // since the last barrier
} Watch;

static bool exchanges(const Write *write, const Event *read)
{
    for (int reader = 0; reader < read->values->threads; reader++) {
        int64_t address = value_at(read->address, reader);
        if (!threads_has(read->lanes, reader) ||
            (threads_has(&write->lanes, reader) && value_at(write->address, reader) == address))
            continue;
        for (uint32_t lanes = write->lanes.warps[reader / WARP]; lanes; lanes &= lanes - 1)
            if (value_at(write->address, reader / WARP * WARP + __builtin_ctz(lanes)) == address)
                return true;
    }
    return false;
}

// One finding stands for all the steps of a reduction's tail.
static void check_read(Audit *audit, const Event *event, Watch *watch)
{
    for (int i = 0; i < MIN(watch->count, REMEMBERED_WRITES); i++) {
        const Write *write = &watch->writes[i];
        if (write->address->array != event->address->array || !exchanges(write, event))
            continue;
        Problem *problem = audit_report(audit, RULE_IMPLICIT_WARP_SYNC, event,
                                        "this reads what another lane of the warp wrote to '%s', with no "
                                        "barrier in between; since Volta lanes do not run in lockstep",
                                        event->address->array);
        problem_add_cause(problem, write->function, write->node,
                          "written here; put `__syncwarp()` after this statement, and between the read and "
                          "the write of each step that does both");
        watch->count = -1;
        return;
    }
}

static void watch(Audit *audit, const Event *event, void **state)
{
    if (!event) {
        g_free(*state);
        return;
    }
    Watch *watch = *state = *state ? *state : g_new0(Watch, 1);
    bool is_known = event->address && event->address->array && event->address->kind == VALUE_EXACT &&
                    event->certain && watch->count >= 0;
    if (event->kind == EVENT_START || event->kind == EVENT_FENCE)
        watch->count = 0;
    else if (event->kind == EVENT_STORE && is_known)
        watch->writes[watch->count++ % REMEMBERED_WRITES] =
            (Write){event->address, *event->lanes, event->function, event->node};
    else if (event->kind == EVENT_LOAD && is_known)
        check_read(audit, event, watch);
}

// clang-format off
const Rule implicit_warp_sync_rule = {
    .name = "implicit-warp-sync",
    .severity = SEVERITY_WARNING,
    .watch = watch,
    .edits = EDITS_NEVER,
    .needs_shared_memory = true,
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
};
// clang-format on
