// The PTX reader of the trial run, and the executor on whatever it accepts.
#include "lib/trial/block.h"
#include "lib/trial/kernels.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

enum { STEPS = 20000, RUNS = 3 };

static void run_briefly(const Code *code, const Kernel *kernel, unsigned number)
{
    g_autoptr(Inputs) inputs = inputs_new();
    const bool in_lockstep = number == RUNS - 1;
    RunPlan plan = {.entry = kernel->entry,
                    .in_lockstep = in_lockstep,
                    .logs_stores = in_lockstep,
                    .inputs = inputs,
                    .number = number,
                    .steps = STEPS};
    memcpy(plan.shape, g_array_index(kernel->shapes, BlockShape, 0).extents, sizeof plan.shape);
    Block *block = block_run(code, plan);
    g_assert_cmpint(block->end, !=, END_NOT_YET);
    EACH (Fault, fault, block->faults) {
        g_assert_cmpuint(fault->witness->groups->len, >, 0);
        EACH (LaneGroup, group, fault->witness->groups)
            g_assert_cmpuint(group->lanes, !=, 0);
    }
    block_free(block);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    g_autoptr(GError) error = NULL;
    g_autoptr(Code) code = code_read(text, size, NULL, &error);
    if (!code) {
        g_assert_cmpuint(strtoul(error->message, NULL, 10), >, 0);
        return 0;
    }
    g_autoptr(GPtrArray) kernels = kernels_choose(code, &(TrialRequest){.probe_prefix = "probe"});
    EACH (Kernel, kernel, kernels)
        for (unsigned number = 0; number < RUNS; number++)
            run_briefly(code, kernel, number);
    return 0;
}
