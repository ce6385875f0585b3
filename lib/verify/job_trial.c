// A job's trial run. For the comparison, the old code and the new are compiled once more, without
// optimisation and with the same cuts, unless no change has found its way into the unit's device code.
#include "lib/verify/job.h"

#include "lib/verify/probes.h"
#include "lib/verify/reach.h"

// NULL, with a note, if it cannot be read.
static Code *read_code(Job *job, Workspace *workspace, Stage *stage, Attempt *attempt, const Code *sibling)
{
    g_autoptr(GError) error = NULL;
    g_mutex_unlock(&workspace->lock);
    Code *code = code_read(attempt->product, attempt->product_size, sibling, &error);
    g_mutex_lock(&workspace->lock);
    if (code)
        trial_add_files(job->files, code, stage, attempt->folder);
    else
        g_ptr_array_add(job->notes,
                        g_strdup_printf("not run: shflsync cannot read its PTX at line %s", error->message));
    attempt_remove_files(attempt);
    return code;
}

static bool holds_change(const Job *job, const Workspace *workspace, const Attempt *attempt)
{
    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
    reach_add(sites, job->sites->edited, workspace->stage, attempt->reached, job->macros);
    EACH_ITEM (SourceLine, place, attempt->reached)
        if (staged_file_origin(place->file, place->line).edited)
            return true;
    // Someone else's change may be to a macro, a type or a constant, which leave no line in the code.
    return g_hash_table_size(sites) || workspace->revision;
}

static bool compile_new_code(Job *job, Workspace *workspace, Attempt **attempt, GError **error)
{
    Compilation compilation = job->compilation;
    compilation.unoptimised = compilation.only_runs = true;
    *attempt = job->cuts.text ? compile_excerpt(&compilation, workspace->stage, job->cuts.text, error)
                              : compile(&compilation, workspace->stage, job->probes, error);
    return *attempt;
}

// Leaves `*attempt` NULL if nothing of it compiles.
static bool compile_old_code(Job *job, Workspace *workspace, Compilation compilation, Attempt **attempt,
                             GError **error)
{
    compilation.unoptimised = compilation.only_runs = true;
    if (!job->cuts.text) {
        if (!(*attempt = compile(&compilation, workspace->original, job->probes, error)))
            return false;
        if ((*attempt)->status != RUN_FAILED)
            return true;
        g_clear_pointer(attempt, attempt_free);
    }
    g_auto(Cuts) cuts = {0};
    cuts_start_from(&cuts, &compilation, NULL);
    const bool succeeded =
        compile_partly(&compilation, workspace->original, job->cuts.text ? job->helpers : job->probes,
                       &job->cuts, &cuts, attempt, error);
    job->compilation.stand_ins = compilation.stand_ins;
    return succeeded;
}

// Sets both codes or neither.
static bool read_versions(Job *job, Workspace *workspace, const Code *sibling, Code **old_code,
                          Code **new_code, GError **error)
{
    static const char no_code[] = ".version 1.0";
    g_autoptr(Attempt) old = NULL, new = NULL;
    Compilation compilation;
    if (!job_old_compilation(job, workspace, &compilation, error))
        return false;
    if (!compilation.main) {
        *old_code = code_read(no_code, strlen(no_code), NULL, NULL);
        *new_code = code_read(no_code, strlen(no_code), NULL, NULL);
        return true;
    }
    if (!compile_new_code(job, workspace, &new, error) ||
        (new->accepted && !compile_old_code(job, workspace, compilation, &old, error)))
        return false;
    if (!old || !old->accepted) {
        g_ptr_array_add(job->notes,
                        g_strdup_printf("not compared: nvcc made no unoptimised PTX of the %s code",
                                        new->accepted ? "old" : "new"));
        return true;
    }
    *old_code = read_code(job, workspace, workspace->original, old, sibling);
    *new_code = *old_code ? read_code(job, workspace, workspace->stage, new, sibling) : NULL;
    if (!*new_code)
        g_clear_pointer(old_code, code_free);
    return true;
}

static void count_sites(const Job *job, const Workspace *workspace, GHashTable *counted, size_t flag)
{
    g_autoptr(GArray) places = g_array_new(false, false, sizeof(SourceLine));
    EACH_ITEM (TrialSite, site, job->trial->sites)
        g_array_append_vals(
            places, &(SourceLine){g_hash_table_lookup(job->files, site->place.file), site->place.line},
            G_STRUCT_MEMBER(bool, site, flag));
    reach_add(counted, job->sites->edited, workspace->stage, places, job->macros);
}

bool job_run_kernels(Job *job, Workspace *workspace, Attempt *attempt, GError **error)
{
    job->files = g_hash_table_new(NULL, NULL);
    g_autoptr(Code) code = read_code(job, workspace, workspace->stage, attempt, NULL), old_code = NULL,
                    new_code = NULL;
    if (!code)
        return true;
    if (has_old_code(workspace) && holds_change(job, workspace, attempt) &&
        !read_versions(job, workspace, code, &old_code, &new_code, error))
        return false;
    TrialRequest request = workspace->trial;
    request.own_files = job->files;
    request.probe_prefix = PROBE_PREFIX;
    request.callers_are_made_up = job->compilation.only_probes;
    request.old_code = old_code;
    request.new_code = new_code;
    g_mutex_unlock(&workspace->lock);
    job->trial = trial_run(code, &request);
    g_mutex_lock(&workspace->lock);
    EACH (char, note, job->trial->notes)
        g_ptr_array_add(job->notes, g_strdup(note));
    count_sites(job, workspace, workspace->executed, offsetof(TrialSite, executed));
    count_sites(job, workspace, workspace->diverged, offsetof(TrialSite, diverged));
    count_sites(job, workspace, workspace->compared, offsetof(TrialSite, compared));
    return true;
}
