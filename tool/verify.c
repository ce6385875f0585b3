// `shflsync verify`: compiles and runs the tree as it stands. The engine runs only to find the files that
// include the named headers, and to count the legacy sites that explain a failure.
#include "lib/report/compilation.h"
#include "tool/run.h"
#include "tool/witnesses.h"

// There was something to compare, and none of it could be.
static bool lacks_comparison(const Verification *verification)
{
    const bool all_compile = compilation_count(verification, UNIT_COMPILES) == verification->units->len;
    return verification->ran && !verification->compared_kernels &&
           (verification->kernels > verification->new_kernels || !all_compile);
}

static Status status_of(const Run *run, const Report *report)
{
    if (run->verification->rejected || witnesses_show_new_fault(run->result))
        return STATUS_REJECTED;
    if (run->tree->problems->len || compilation_count(run->verification, UNIT_TIMED_OUT))
        return STATUS_TROUBLE;
    EACH (Finding, finding, run->options->deny_warnings ? report->findings : NULL)
        if (finding->witness)
            return STATUS_WORK_LEFT;
    if (run->options->against && lacks_comparison(run->verification))
        return STATUS_WORK_LEFT;
    // nvcc does not see a site in a template or a helper that nothing uses.
    const Tally tally = report_tally(report);
    return tally.migrated_sites + tally.unmigrated_sites + run->result->problems->len ? STATUS_WORK_LEFT
                                                                                      : STATUS_DONE;
}

static void print_outcome(const Run *run, const Report *report)
{
    const Format format = run->options->format;
    g_autoptr(GPtrArray) witnessed = g_ptr_array_new();
    EACH (Finding, finding, report->findings)
        if (finding->witness)
            g_ptr_array_add(witnessed, finding);
    Report compiled = *report;
    if (format != FORMAT_JSON)
        compiled.findings = witnessed;
    g_auto(Page) details = console_page(CHANNEL_OUT);
    report_render(&compiled, format, &details);
    console_write(CHANNEL_OUT, details.text);
    if (run->options->quiet)
        return;

    const Channel stream = run_summary_stream(run, CHANNEL_OUT);
    g_autofree char *arguments = run_repeated_arguments(run);
    g_auto(Page) summary = console_page(stream);
    summary_of_verify(report, &(NextSteps){.arguments = arguments}, &summary);
    console_write(stream, summary.text);
}

static Status verify(const Options *options)
{
    g_auto(Run) run = {.options = options, .fate = EDITS_UNUSED};
    if (!run_analyse(&run, run_paths(options),
                     (Request){.audit_all_files = true, .edits_only = true, .skips_asides = true}))
        return STATUS_TROUBLE;
    GError *error = NULL;
    run.verification =
        options->against ? verify_against(run.tree, run.result, options->against, &options->settings,
                                          console_progress(), &error)
                         : verify_tree(run.tree, run.result, &options->settings, console_progress(), &error);
    if (!run.verification)
        return run_fail(error);
    if (!run.verification->nvcc_version) {
        console_error(
            "not verified: there is no nvcc on PATH; install the CUDA toolkit, or name one with --nvcc");
        return STATUS_TROUBLE;
    }
    witnesses_report(run.result, run.verification, &options->settings, false);
    if (!run_gather_edits(&run))
        return STATUS_TROUBLE;
    const Report report = run_report(&run);
    print_outcome(&run, &report);
    return status_of(&run, &report);
}

const Command verify_command = {
    .id = COMMAND_VERIFY,
    .name = "verify",
    .operands = "[PATH...]",
    .summary = "compile and run the tree as it stands",
    .description =
        "Compiles the named CUDA files with nvcc, through ptxas and the host pass, and writes "
        "nothing. A header with warp primitives is compiled through a file that includes it. The "
        "kernels are then run on the CPU with made-up inputs, and a fault that shows is a warning. "
        "With --against, they are also run as they were at a git revision, and a result that differs, or a "
        "fault or an "
        "error that the revision lacks, gives exit status 3.",
    .examples = "  shflsync verify .\n"
                "  shflsync verify --against origin/main .\n"
                "  shflsync verify --arch=sm_80,sm_90 -Iinclude src/scan.cu\n",
    .run = verify,
};
