// `shflsync check`: reports and writes nothing. With --since the whole tree is still analysed, and a finding
// counts if its site or one of its causes lies on a changed line.
#include "lib/files/git.h"
#include "tool/run.h"

static bool span_changed(const ChangedLines *changed, Span span)
{
    const size_t last = span.offset + MAX(span.length, 1) - 1;
    return changed_lines_overlap(changed, span.file->real_path, source_position(span.file, span.offset).line,
                                 source_position(span.file, last).line);
}

static bool finding_changed(const ChangedLines *changed, const Finding *finding)
{
    EACH (Note, note, finding->notes)
        if (span_changed(changed, note->span))
            return true;
    return span_changed(changed, finding->span);
}

static Status finish_on_changed_lines(const Run *run)
{
    const Options *options = run->options;
    GError *error = NULL;
    ChangedLines *changed =
        git_changed_lines(run->tree->root, options->since, options->settings.staged, &error);
    if (!changed) {
        g_prefix_error(&error, "--since: ");
        return run_fail(error);
    }
    g_autoptr(GPtrArray) findings = g_ptr_array_new();
    g_autoptr(GPtrArray) advice = g_ptr_array_new();
    EACH (Finding, finding, run->result->findings)
        if (finding_changed(changed, finding))
            g_ptr_array_add(findings, finding);
    EACH (Note, note, run->advice)
        if (span_changed(changed, note->span))
            g_ptr_array_add(advice, note);
    changed_lines_free(changed);

    Result narrowed_result = *run->result;
    narrowed_result.findings = findings;
    Run narrowed = *run;
    narrowed.result = &narrowed_result;
    narrowed.advice = advice;
    return run_finish(&narrowed, STREAM_OUT, NULL);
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

static Status check(const Options *options)
{
    g_auto(Run) run = {.options = options, .fate = EDITS_UNUSED};
    if (!run_analyse(&run, run_paths(options), (Request){.audit_all_files = is_gate(options)}))
        return STATUS_TROUBLE;
    run.advice = verify_build_files(run.tree, &options->settings);
    return options->since ? finish_on_changed_lines(&run) : run_finish(&run, STREAM_OUT, NULL);
}

const Command check_command = {
    .id = COMMAND_CHECK,
    .name = "check",
    .operands = "[PATH...]",
    .summary = "report legacy sites and wrong masks; write nothing",
    .description = "Reports each legacy shuffle and vote with the mask that it needs, and audits the masks "
                   "and version guards of _sync code. Folders are searched, honouring git's ignore rules; "
                   "the default is the working folder. The repository around the paths is read for callers.",
    .examples = "  shflsync check src include\n"
                "  shflsync check --since origin/main --format=github\n"
                "  shflsync check --format=sarif -o shflsync.sarif\n",
    .run = check,
};
