// Compiles the edited unit with its probes; as a rule that is all. Only if it fails is the original compiled
// for comparison. A probe is a guess at how a helper is called, so one that fails is dropped, and counts
// against the edits only if the error is in edited code and the original passes there. Of a unit
// that fails anyway, as much device code is compiled as will. Whatever PTX comes of it all is then run.
#include "lib/verify/job.h"

#include "lib/files/paths.h"
#include "lib/verify/probes.h"
#include "lib/verify/reach.h"

enum { MAX_PROBE_ROUNDS = 3 };

static char *shown_path(const Job *job, const Diagnostic *diagnostic)
{
    if (diagnostic->file)
        return g_strdup(diagnostic->file->file->path);
    if (!diagnostic->real_path)
        return g_strdup(job->compilation.main->path);
    g_autofree char *here = path_resolve(".");
    const char *below = path_below(here, diagnostic->real_path);
    return g_strdup(below ? below : diagnostic->real_path);
}

static void report(Job *job, const Diagnostic *diagnostic, bool added)
{
    StagedFile *file = diagnostic->file;
    CompileError *error = g_new0(CompileError, 1);
    error->file = file ? file->file : NULL;
    error->path = shown_path(job, diagnostic);
    error->line = file && !added ? staged_file_origin(file, diagnostic->line).original : diagnostic->line;
    error->edited_line = diagnostic->line;
    error->message = g_strdup(diagnostic->message);
    error->source = file ? staged_file_line(file, diagnostic->line) : NULL;
    error->architecture = g_strdup(job->compilation.architecture);
    g_ptr_array_add(job->errors, error);
}

static bool count_reach(Job *job, Workspace *workspace, const Attempt *attempt, GError **error)
{
    if (attempt->reached->len == 0)
        return true;
    EACH (Finding, site, job->sites->edited)
        if (!job->macros && reach_needs_macros(workspace->stage, site) &&
            !(job->macros = compile_list_macros(&job->compilation, workspace->stage, error)))
            return false;
    reach_add(workspace->reached, job->sites->edited, workspace->stage, attempt->reached, job->macros);
    return true;
}

bool job_old_compilation(const Job *job, Workspace *workspace, Compilation *compilation, GError **error)
{
    const Revision *revision = workspace->revision;
    *compilation = job->compilation;
    compilation->main = revision ? revision_file(revision, compilation->main) : compilation->main;
    if (!workspace->original)
        workspace->original =
            stage_new(workspace->tree, revision ? revision->reverts : workspace->port_edits, error);
    return workspace->original;
}

static bool may_be_added(const Job *job, const Diagnostic *error, bool only_in_edits)
{
    return !only_in_edits ||
           (!error_is_at_manual_site(error, job->sites) && error_is_in_edited_code(error, job->sites));
}

// Reports the added errors, if there are any, and then sets the outcome to UNIT_REJECTED.
static bool compare_with_original(Job *job, Workspace *workspace, const Attempt *after,
                                  const GPtrArray *probes, bool only_in_edits, GError **error)
{
    g_autoptr(Attempt) before = NULL;
    EACH (Diagnostic, diagnostic, after->errors) {
        // A header's error comes back in every unit that includes it.
        g_autofree char *key = g_strdup_printf("%s:%u:%s", diagnostic->real_path ? diagnostic->real_path : "",
                                               diagnostic->line, diagnostic->message);
        if (!may_be_added(job, diagnostic, only_in_edits) ||
            g_hash_table_contains(workspace->old_errors, key))
            continue;
        Compilation old;
        if (!job_old_compilation(job, workspace, &old, error) ||
            (old.main && !before && !(before = compile(&old, workspace->original, probes, error))))
            return false;
        if (!before || error_is_added(diagnostic, job->sites, after, before)) {
            report(job, diagnostic, true);
            job->outcome = UNIT_REJECTED;
        } else if (error_is_unchanged(diagnostic, before)) {
            g_hash_table_add(workspace->old_errors, g_steal_pointer(&key));
        }
    }
    return true;
}

// Drops the probes that may have caused a failure. False if none did.
static bool drop_probes(GPtrArray *probes, const Attempt *attempt, int round)
{
    guint count = probes->len;
    for (guint i = count; i-- > 0;)
        if (probe_is_blamed(attempt->output, i))
            g_ptr_array_remove_index(probes, i);
    // ptxas does not say whose call brought a function in, and a front end may fail at what all probes share.
    bool any_may_be_cause = false;
    EACH (Diagnostic, diagnostic, attempt->errors)
        any_may_be_cause |= diagnostic->from_ptxas || !diagnostic->real_path;
    if (probes->len < count ? round == MAX_PROBE_ROUNDS : any_may_be_cause)
        g_ptr_array_set_size(probes, 0);
    return probes->len < count;
}

static void report_old_errors(Job *job, const Attempt *attempt)
{
    job->outcome = UNIT_FAILS_AT_MANUAL_SITES;
    EACH (Diagnostic, diagnostic, attempt->errors)
        if (!error_is_at_manual_site(diagnostic, job->sites))
            job->outcome = UNIT_FAILS_ANYWAY;
    EACH (Diagnostic, diagnostic, attempt->errors)
        if (job->outcome != UNIT_FAILS_ANYWAY || !error_is_at_manual_site(diagnostic, job->sites))
            report(job, diagnostic, false);
}

static void report_all_errors(Job *job, const Attempt *attempt)
{
    job->outcome = UNIT_REJECTED;
    EACH (Diagnostic, diagnostic, attempt->errors)
        report(job, diagnostic, false);
}

static bool blames_no_line(const Attempt *attempt)
{
    EACH (Diagnostic, diagnostic, attempt->errors)
        if (diagnostic->real_path || diagnostic->from_ptxas)
            return false;
    return attempt->status == RUN_FAILED && !attempt->accepted;
}

// The errors that a port leaves are no reason to refuse it, unless the unit compiled without it.
static bool blame_port(Job *job, Workspace *workspace, const Attempt *after, GError **error)
{
    bool is_touched = false;
    EACH (Diagnostic, diagnostic, after->errors)
        is_touched |= diagnostic->file && diagnostic->file->edits;
    if (!workspace->port_edits || !is_touched)
        return true;
    if (!workspace->unported && !(workspace->unported = stage_new(workspace->tree, NULL, error)))
        return false;
    g_autoptr(Attempt) before = compile(&job->compilation, workspace->unported, NULL, error);
    if (before && before->status == RUN_SUCCEEDED)
        job->outcome = UNIT_REJECTED;
    return before;
}

// Returns the last attempt, or NULL with an error.
static Attempt *compile_whole(Job *job, Workspace *workspace, GError **error)
{
    GPtrArray *probes = job->probes = g_ptr_array_copy((GPtrArray *)job->helpers, NULL, NULL);
    for (int round = 1;; round++) {
        g_autoptr(Attempt) after = compile(&job->compilation, workspace->stage, probes, error);
        if (!after)
            return NULL;
        if (after->status != RUN_FAILED) {
            job->outcome = after->status == RUN_SUCCEEDED ? UNIT_COMPILES : UNIT_TIMED_OUT;
            return g_steal_pointer(&after);
        }
        if (!has_old_code(workspace)) {
            report_all_errors(job, after);
            return g_steal_pointer(&after);
        }
        g_autoptr(GPtrArray) tried = g_ptr_array_copy(probes, NULL, NULL);
        bool try_again = drop_probes(probes, after, round);
        if (!job->only_compiles && !compare_with_original(job, workspace, after, tried, try_again, error))
            return NULL;
        if (job->outcome != UNIT_REJECTED && !try_again) {
            report_old_errors(job, after);
            if (!blame_port(job, workspace, after, error))
                return NULL;
        }
        if (job->outcome == UNIT_REJECTED || !try_again)
            return g_steal_pointer(&after);
    }
}

// A rejection ends the verification, except where the code is only to be run.
static bool is_final(const Job *job, const Workspace *workspace)
{
    return job->outcome == UNIT_REJECTED && workspace->purpose != PURPOSE_KERNELS;
}

bool job_run(Job *job, Workspace *workspace, GError **error)
{
    g_autoptr(Attempt) attempt = NULL;
    if (!job->compilation.only_probes && !(attempt = compile_whole(job, workspace, error)))
        return false;
    job->nvcc_broke = attempt && blames_no_line(attempt);
    if (job->only_compiles)
        return true;
    if (!attempt || (attempt->status == RUN_FAILED && !attempt->accepted && !is_final(job, workspace) &&
                     !job->nvcc_broke)) {
        cuts_start_from(&job->cuts, &job->compilation, g_steal_pointer(&attempt));
        if (!compile_partly(&job->compilation, workspace->stage, job->helpers, &job->cuts, &job->cuts,
                            &attempt, error))
            return false;
        job->partial = attempt != NULL;
    }
    if (!attempt || !attempt->accepted)
        return true;
    if (!count_reach(job, workspace, attempt, error))
        return false;
    const bool succeeded =
        !workspace->runs || is_final(job, workspace) || job_run_kernels(job, workspace, attempt, error);
    cuts_clear(&job->cuts);
    return succeeded;
}

void job_clear(gpointer data)
{
    Job *job = data;
    g_free(job->compilation.stand_ins);
    g_clear_pointer(&job->probes, g_ptr_array_unref);
    cuts_clear(&job->cuts);
    g_ptr_array_unref(job->notes);
    trial_free(job->trial);
    g_clear_pointer(&job->files, g_hash_table_unref);
    g_clear_pointer(&job->macros, g_hash_table_unref);
}
