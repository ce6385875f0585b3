// `shflsync check`: reports and writes nothing. With --since the whole tree is still analysed, and a finding
// counts if its site or one of its causes lies on a changed line.
#include "lib/files/git.h"
#include "tool/run.h"
#include "tool/witnesses.h"

static bool span_changed(GHashTable *changed, Span span)
{
    const size_t last = span.offset + MAX(span.length, 1) - 1;
    return git_changes_overlap(changed, span.file->real_path, source_position(span.file, span.offset).line,
                               source_position(span.file, last).line);
}

static bool finding_changed(GHashTable *changed, const Finding *finding)
{
    EACH (Note, note, finding->notes)
        if (span_changed(changed, note->span))
            return true;
    EACH (LaneGroup, group, finding->witness ? finding->witness->groups : NULL)
        EACH_ITEM (SourceStep, step, group->trace)
            if (step->span.file && span_changed(changed, step->span))
                return true;
    return span_changed(changed, finding->span);
}

static Status finish_on_changed_lines(const Run *run)
{
    const Options *options = run->options;
    GError *error = NULL;
    g_autoptr(GHashTable) changed =
        git_changes_since(run->tree->root, options->since, options->settings.staged, &error);
    if (!changed) {
        g_prefix_error(&error, "--since: ");
        return run_fail(error);
    }
    g_autoptr(GPtrArray) findings = g_ptr_array_new();
    g_autoptr(GPtrArray) advice = g_ptr_array_new();
    EACH (Finding, finding, run->result->findings)
        if (finding_changed(changed, finding))
            g_ptr_array_add(findings, finding);
    EACH (Note, note, run->result->advice)
        if (span_changed(changed, note->span))
            g_ptr_array_add(advice, note);

    Result narrowed_result = *run->result;
    narrowed_result.findings = findings;
    narrowed_result.advice = advice;
    Run narrowed = *run;
    narrowed.result = &narrowed_result;
    return run_finish(&narrowed, CHANNEL_OUT, NULL);
}

// A gate is told what changed, and must still see what that breaks elsewhere.
static bool is_gate(const Options *options)
{
    if (options->since || options->settings.staged)
        return true;
    EACH (char, path, options->operands)
        if (!g_file_test(path, G_FILE_TEST_IS_DIR))
            return true;
    return false;
}

static bool names_only_ptx(const Tree *tree)
{
    EACH (SourceFile, file, tree->files)
        if (file->named && file->language == LANGUAGE_C_FAMILY && !file->string)
            return false;
    return true;
}

static bool run_kernels(Run *run)
{
    const Settings *settings = &run->options->settings;
    GError *error = NULL;
    run->verification = verify_by_running(run->tree, run->result, settings, console_progress(), &error);
    if (!run->verification) {
        run_fail(error);
        return false;
    }
    if (!run->verification->nvcc_version && !names_only_ptx(run->tree)) {
        console_error("--run needs nvcc for all but .ptx files, and there is none on PATH; install the CUDA "
                      "toolkit, or name one with --nvcc");
        return false;
    }
    EACH (char, problem, run->verification->problems) {
        console_error("%s", problem);
        g_ptr_array_add(run->tree->problems, g_strdup(problem));
    }
    witnesses_report(run->result, run->verification, settings, false);
    return run_nvcc_worked(run);
}

static Status check(const Options *options)
{
    g_auto(Run) run = {.options = options, .fate = EDITS_UNUSED};
    if (!run_analyse(&run, run_paths(options),
                     (Request){.audit_all_files = is_gate(options), .lists_unjudged = options->verbose}))
        return STATUS_TROUBLE;
    if ((options->run && !run_kernels(&run)) || !run_gather_edits(&run))
        return STATUS_TROUBLE;
    return options->since ? finish_on_changed_lines(&run) : run_finish(&run, CHANNEL_OUT, NULL);
}

const Command check_command = {
    .id = COMMAND_CHECK,
    .name = "check",
    .operands = "[PATH...]",
    .summary = "report legacy sites and wrong masks; write nothing",
    .description = "Reports each legacy shuffle and vote with the mask that it needs, and audits the masks "
                   "and version guards of _sync code. Folders are searched, honouring git's ignore rules; "
                   "the default is the working folder. The repository around the paths is read for callers. "
                   "With --run, the kernels are also compiled and run on the CPU with made-up inputs.",
    .examples = "  shflsync check src include\n"
                "  shflsync check --run src/scan.cu build/sort.ptx\n"
                "  shflsync check --since origin/main --format=github\n"
                "  shflsync check --format=sarif -o shflsync.sarif\n",
    .run = check,
};
