// Holds what one command has learnt, from the tree to nvcc's answer, and turns it into output and a status.
#include "tool/run.h"

#include "lib/cuda/prefilter.h"
#include "lib/edit/write.h"
#include "lib/files/paths.h"
#include "lib/strings/strings.h"
#include "tool/compile_errors.h"
#include "tool/strings.h"
#include "tool/witnesses.h"

#include <string.h>

enum { MAX_REPEATED_PATHS = 6 };

void run_clear(Run *run)
{
    g_clear_pointer(&run->migration, g_ptr_array_unref);
    g_clear_pointer(&run->withheld, g_ptr_array_unref);
    g_clear_pointer(&run->voted, g_ptr_array_unref);
    g_clear_pointer(&run->verification, verification_free);
    g_clear_pointer(&run->result, result_free);
    g_clear_pointer(&run->tree, tree_free);
}

const char *const *run_paths(const Options *options)
{
    static const char *const working_folder[] = {".", NULL};
    return options->operands->len ? (const char *const *)options->operands->pdata : working_folder;
}

Status run_fail(GError *error)
{
    console_error("%s", error->message);
    g_error_free(error);
    return STATUS_TROUBLE;
}

bool run_analyse(Run *run, const char *const *paths, Request request)
{
    request.settings = &run->options->settings;
    request.progress = console_progress();
    run->tree = tree_open(paths, request.settings, prefilter);
    strings_join_tree(run->tree);
    GError *error = NULL;
    run->result = engine_run(run->tree, &request, &error);
    EACH (char, reason, run->tree->skipped)
        console_note("%s", reason);
    EACH (char, problem, run->tree->problems)
        console_error("%s", problem);
    if (!run->result) {
        run_fail(error);
        return false;
    }
    EACH (char, problem, run->result->problems)
        console_warning("%s", problem);
    return true;
}

bool run_plan_edits(Run *run)
{
    return run_analyse(run, run_paths(run->options),
                       (Request){.edits_only = !run->options->deny_warnings, .makes_edits = true});
}

static bool withhold_stalled_sites(const Verification *verification, GPtrArray *withheld)
{
    guint known = withheld->len;
    EACH (UnitReport, unit, verification->rejected ? NULL : verification->units)
        EACH (Finding, site, unit->stalled)
            note_add(withheld, site->span,
                     g_strdup_printf(
                         "nvcc did not finish %s in time; raise SHFLSYNC_NVCC_TIMEOUT, or use --no-verify",
                         unit->path));
    return withheld->len > known;
}

// An edit may be what made nvcc hang, and the trial run may disprove a mask. Edits span files, so all are
// planned anew.
static bool replan_until_verified(Run *run, GError **error)
{
    GPtrArray *withheld = run->withheld = notes_new();
    g_auto(Setbacks) setbacks = setbacks_new();
    run->voted = g_ptr_array_ref(setbacks.voted);
    const Request request = {.settings = &run->options->settings,
                             .progress = console_progress(),
                             .edits_only = !run->options->deny_warnings,
                             .makes_edits = true,
                             .skips_port = !run->result->port_edits,
                             .withheld = withheld,
                             .vote_everywhere = setbacks.voted};
    for (;;) {
        witnesses_excuse_masks(run->result, run->verification);
        const bool stalled = withhold_stalled_sites(run->verification, withheld);
        if (run->verification->rejected ||
            (!setbacks_add(&setbacks, run->verification, withheld) && !stalled))
            break;
        Result *result = engine_run(run->tree, &request, error);
        Verification *verification = result ? verify_edits_again(run->tree, result, run->verification,
                                                                 request.settings, request.progress, error)
                                            : NULL;
        verification_free(run->verification);
        result_free(run->result);
        run->verification = verification;
        run->result = result;
        if (!verification)
            return false;
    }
    witnesses_report(run->result, run->verification, request.settings, request.edits_only);
    // Not every edit can be left out by itself.
    run->verification->rejected |= run->verification->disproved->len || witnesses_show_new_fault(run->result);
    setbacks_report(&setbacks, run->result, run->verification->rejected);
    return true;
}

bool run_nvcc_worked(const Run *run)
{
    if (!run->verification->nvcc_broke)
        return true;
    const UnitReport *unit = run->verification->units->pdata[0];
    const CompileError *cause = unit->errors->len ? unit->errors->pdata[0] : NULL;
    console_error("not verified: nvcc could not run on any file%s%s", cause ? ": " : "",
                  cause ? cause->message : "");
    return false;
}

// Whoever asks for repairs wants to know of a fault that only the run can show, too.
static bool verify_or_run(Run *run, GError **error)
{
    const Settings *settings = &run->options->settings;
    if (run->result->edits->len || run->result->port_edits) {
        run->verification = verify_edits(run->tree, run->result, settings, console_progress(), error);
        return run->verification && replan_until_verified(run, error);
    }
    if (!settings->repair || settings->no_run)
        return true;
    run->verification = verify_by_running(run->tree, run->result, settings, console_progress(), error);
    if (run->verification)
        witnesses_report(run->result, run->verification, settings, false);
    return run->verification;
}

static bool verify_planned_edits(Run *run, bool by_default)
{
    const Options *options = run->options;
    const bool required = options->verify == VERIFY_REQUIRED;
    if (!(required || (by_default && options->verify != VERIFY_NEVER)))
        return true;
    GError *error = NULL;
    if (!verify_or_run(run, &error)) {
        run_fail(error);
        return false;
    }
    if (!run->verification)
        return true;
    if (required && !run->verification->nvcc_version) {
        console_error("--verify needs nvcc, and there is none on PATH; install the CUDA toolkit, or name one "
                      "with --nvcc");
        return false;
    }
    if (required && !run_nvcc_worked(run))
        return false;
    if (run->verification->rejected)
        run->fate = EDITS_REFUSED;
    else if (run->verification->ports && options->settings.enabled_rules >> RULE_COMPILE_ERROR & 1)
        compile_errors_report(run->tree, run->result, run->verification);
    return true;
}

bool run_gather_edits(Run *run)
{
    GError *error = NULL;
    Result *result = run->result;
    if (!strings_return_to_hosts(result, run->verification, &error)) {
        run_fail(error);
        return false;
    }
    run->migration = result->edits;
    result->edits = edits_merge(run->migration, result->port_edits);
    return true;
}

bool run_verify_edits(Run *run, bool by_default)
{
    return verify_planned_edits(run, by_default) && run_gather_edits(run);
}

bool run_outputs_to_file(const Run *run)
{
    return run->options->output && strcmp(run->options->output, "-") != 0;
}

// `-o *.cu` is an easy slip, and would replace the first source file.
static bool output_is_a_source(const Run *run)
{
    g_autofree char *target = path_resolve(run->options->output);
    Language language;
    return language_of(target, &language) && g_file_test(target, G_FILE_TEST_IS_REGULAR);
}

bool run_output(const Run *run, const GString *text)
{
    if (!run_outputs_to_file(run)) {
        console_write(CHANNEL_OUT, text);
        return true;
    }
    if (output_is_a_source(run)) {
        console_error("%s: --output would overwrite a source file", run->options->output);
        return false;
    }
    GError *error = NULL;
    if (write_output(run->options->output, text, &error))
        return true;
    run_fail(error);
    return false;
}

Report run_report(const Run *run)
{
    bool migrates = false;
    EACH (Finding, finding, run->result->findings)
        migrates |= finding->verdict && finding->fixed;
    return (Report){.tree = run->tree,
                    .migrates = migrates && run->fate != EDITS_UNUSED,
                    .findings = run->result->findings,
                    .edits = run->result->edits,
                    .problems = run->result->problems,
                    .masks = run->result->masks,
                    .partly_audited = run->result->partly_audited,
                    .lacks_instances = run->result->lacks_instances,
                    .repairs = run->options->settings.repair,
                    .advice = run->result->advice,
                    .obstacles = run->result->obstacles,
                    .verification = run->verification,
                    .fate = run->fate,
                    .verbose = run->options->verbose};
}

static void add_path(GPtrArray *paths, const SourceFile *file)
{
    if (file->named && paths->len <= MAX_REPEATED_PATHS && !g_ptr_array_find(paths, file->path, NULL))
        g_ptr_array_add(paths, file->path);
}

// The files that the reported findings lie in or lead to. It stops counting past what can be repeated.
static GPtrArray *paths_involved(const Result *result)
{
    GPtrArray *paths = g_ptr_array_new();
    EACH (Finding, finding, result->findings) {
        if (finding->verdict == VERDICT_KEPT)
            continue;
        add_path(paths, finding->span.file);
        EACH (Note, note, finding->notes)
            add_path(paths, note->span.file);
    }
    return paths;
}

char *run_repeated_arguments(const Run *run)
{
    // A hook names many files, and a gate on changed lines must not advise migrating the whole tree.
    const Options *options = run->options;
    const bool narrow = options->since || options->operands->len > MAX_REPEATED_PATHS;
    g_autoptr(GPtrArray) paths = narrow ? paths_involved(run->result) : g_ptr_array_ref(options->operands);
    GString *words = g_string_new(options->repeated->str);
    if (paths->len > MAX_REPEATED_PATHS)
        return g_string_free(g_string_append(words, " FILE..."), false);
    EACH (char, path, paths) {
        g_autofree char *word = shell_word(path);
        g_string_append_printf(words, " %s%s", *path == '-' ? "./" : "", word);
    }
    return g_string_free(words, false);
}

Channel run_summary_stream(const Run *run, Channel stream)
{
    return run->options->format == FORMAT_TEXT ? stream : CHANNEL_ERR;
}

static Status status_of(const Run *run, const Report *report)
{
    if (run->verification && run->verification->rejected)
        return STATUS_REJECTED;
    if (run->tree->problems->len || run->fate == EDITS_REFUSED)
        return STATUS_TROUBLE;
    // A diff leaves its sites to migrate, so it fails a gate as `check` does.
    const bool unapplied = run->fate == EDITS_SHOWN && report->edits->len;
    const bool failed = report_has_failures(report, run->options->deny_warnings);
    return unapplied || failed || run->result->problems->len ? STATUS_WORK_LEFT : STATUS_DONE;
}

Status run_finish(const Run *run, Channel stream, const char *apply)
{
    const Options *options = run->options;
    const Report report = run_report(run);
    const bool to_file = stream == CHANNEL_OUT && run_outputs_to_file(run);
    g_auto(Page) findings = to_file ? page_new(false) : console_page(stream);
    report_render(&report, options->format, &findings);
    if (stream == CHANNEL_ERR)
        console_write(stream, findings.text);
    else if (!run_output(run, findings.text))
        return STATUS_TROUBLE;

    if (!options->quiet) {
        const Channel summary_stream = run_summary_stream(run, stream);
        g_autofree char *arguments = run_repeated_arguments(run);
        g_auto(Page) summary = console_page(summary_stream);
        summary_line(&report, &(NextSteps){arguments, apply}, &summary);
        console_write(summary_stream, summary.text);
    }
    return status_of(run, &report);
}
