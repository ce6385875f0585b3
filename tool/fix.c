// `shflsync fix`: plans the edits, has nvcc compile a copy with them, and only then writes, all under the
// tree's lock.
#include "lib/edit/write.h"
#include "lib/report/relocate.h"
#include "tool/run.h"

static void refuse_edits(Run *run, GError *error)
{
    run_fail(error);
    run->fate = EDITS_REFUSED;
}

static Status fix_locked(const Options *options)
{
    g_auto(Run) run = {.options = options, .fate = EDITS_WRITTEN};
    if (!run_plan_edits(&run))
        return STATUS_TROUBLE;
    GError *error = NULL;
    if (!write_check(run.result->edits, &error) || !write_check(run.result->port_edits, &error))
        refuse_edits(&run, error);
    if (!(run.fate == EDITS_REFUSED ? run_gather_edits(&run) : run_verify_edits(&run, true)))
        return STATUS_TROUBLE;
    const GPtrArray *edits = run.result->edits;
    if (run.fate != EDITS_REFUSED && edits->len && !write_files(run.tree, edits, &error))
        refuse_edits(&run, error);

    g_autoptr(Relocation) relocation =
        run.fate == EDITS_WRITTEN ? relocate_findings(run.result, run.verification) : NULL;
    return run_finish(&run, CHANNEL_OUT, NULL);
}

static Status fix(const Options *options)
{
    GError *error = NULL;
    WriteLock *lock = write_begin(run_paths(options), &options->settings, console_progress(), &error);
    if (!lock)
        return run_fail(error);
    if (write_recovered(lock))
        console_warning("an earlier run was killed while it wrote; its files are whole again");
    const Status status = fix_locked(options);
    write_end(lock);
    return status;
}

const Command fix_command = {
    .id = COMMAND_FIX,
    .name = "fix",
    .operands = "[PATH...]",
    .summary = "migrate in place",
    .description = "Gives each legacy shuffle and vote its _sync form and its mask. If there is an nvcc, a "
                   "copy with the edits is compiled first, and nothing is written if they add an error. Its "
                   "kernels are then run on the CPU, and an edit that fails there, or changes a result, is "
                   "never written. Only "
                   "the named paths are written; the default is the working folder.",
    .examples = "  shflsync fix .\n"
                "  shflsync fix --guard=none -p build src\n"
                "  shflsync fix --repair .\n",
    .run = fix,
};
