// The course of a verification: units.c chooses the units, batch.c runs a job for each on all cores, and
// outcome.c sums them up. job.c decides about one unit; stage.c and compile.c get it to nvcc.
#include "lib/verify/verify.h"

#include "lib/verify/outcome.h"

static bool compile_units(Verification *verification, Batch *batch, const Nvcc *nvcc, const Result *result,
                          const Verification *earlier, const Settings *settings, GError **error)
{
    BuildDatabase *database = build_database_open(settings, error);
    if (!database)
        return false;
    const Purpose purpose = batch->workspace.purpose;
    batch->subjects = units_choose(batch->workspace.tree, result, purpose, database, earlier);
    batch_plan(batch, nvcc, database, result, verification->architectures);
    const Revision *revision = batch->workspace.revision;
    g_autoptr(GPtrArray) edits =
        purpose == PURPOSE_EDITS ? edits_merge(result->edits, result->port_edits) : NULL;
    if (batch->jobs->len > 0)
        batch_run(batch, revision ? revision->changed : edits, verification);
    outcome_add_batch(verification, batch, result);
    g_clear_pointer(&batch->subjects, g_ptr_array_unref);
    build_database_free(database);
    if (batch->error)
        g_propagate_error(error, batch->error);
    return !batch->error;
}

static GArray *list_launches(const Result *result, const Settings *settings)
{
    GArray *launches = g_array_copy(result->launches);
    if (settings->launches)
        g_array_append_vals(launches, settings->launches->data, settings->launches->len);
    return launches;
}

static void run_ptx_files(Verification *verification, Tree *tree, TrialRequest request)
{
    EACH (SourceFile, file, tree->files)
        if (file->named && file->language == LANGUAGE_PTX && tree_read(tree, file))
            trial_add_ptx_file(verification, file, request);
}

typedef struct {
    Purpose purpose;
    const Verification *earlier; // may be NULL
    const Revision *revision;    // may be NULL
} Task;

static Verification *verify(Tree *tree, const Result *result, Task task, const Settings *settings,
                            Progress progress, GError **error)
{
    const Purpose purpose = task.purpose;
    GError *failure = NULL;
    g_autoptr(Nvcc) nvcc = nvcc_find(settings, &failure);
    GPtrArray *architectures = nvcc ? nvcc_architectures(nvcc, &failure) : NULL;
    if (failure) {
        g_propagate_error(error, failure);
        return NULL;
    }
    Verification *verification = verification_new(architectures);
    verification->nvcc_version = nvcc ? g_strdup(nvcc->version) : NULL;
    verification->ports = nvcc && purpose == PURPOSE_EDITS && result->port_edits;
    verification->only_ran = purpose == PURPOSE_KERNELS;
    verification->ran = verification->only_ran || (nvcc && !settings->no_run);
    g_autoptr(GArray) launches = list_launches(result, settings);
    const TrialRequest trial = {.launches = launches,
                                .arguments = result->arguments,
                                .masks_only = purpose == PURPOSE_EDITS,
                                .by_hand = purpose == PURPOSE_REVISION,
                                .whole_warps = settings->whole_warps,
                                .jobs = settings->jobs,
                                .progress = progress};
    if (purpose == PURPOSE_KERNELS)
        run_ptx_files(verification, tree, trial);

    g_autoptr(GHashTable) reached = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) executed = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) diverged = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) compared = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) old_errors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) jobs = g_array_new(false, false, sizeof(Job));
    g_array_set_clear_func(jobs, job_clear);
    Batch batch = {{.tree = tree,
                    .purpose = purpose,
                    .revision = task.revision,
                    .runs = verification->ran,
                    .trial = trial,
                    .port_edits = verification->ports ? result->port_edits : NULL,
                    .reached = reached,
                    .executed = executed,
                    .diverged = diverged,
                    .compared = compared,
                    .old_errors = old_errors},
                   .progress = progress,
                   .jobs = jobs,
                   .cores = settings->jobs};
    verification->compares = has_old_code(&batch.workspace);
    verification->revision = task.revision ? task.revision->name : NULL;
    g_mutex_init(&batch.workspace.lock);
    if (!nvcc || compile_units(verification, &batch, nvcc, result, task.earlier, settings, error))
        outcome_count_operations(verification);
    else
        g_clear_pointer(&verification, verification_free);
    g_mutex_clear(&batch.workspace.lock);
    return verification;
}

Verification *verify_edits(Tree *tree, const Result *result, const Settings *settings, Progress progress,
                           GError **error)
{
    return verify(tree, result, (Task){.purpose = PURPOSE_EDITS}, settings, progress, error);
}

Verification *verify_edits_again(Tree *tree, const Result *result, const Verification *earlier,
                                 const Settings *settings, Progress progress, GError **error)
{
    return verify(tree, result, (Task){PURPOSE_EDITS, .earlier = earlier}, settings, progress, error);
}

Verification *verify_tree(Tree *tree, const Result *result, const Settings *settings, Progress progress,
                          GError **error)
{
    return verify(tree, result, (Task){.purpose = PURPOSE_TREE}, settings, progress, error);
}

Verification *verify_against(Tree *tree, const Result *result, const char *revision, const Settings *settings,
                             Progress progress, GError **error)
{
    g_autoptr(Revision) old = revision_open(tree, revision, error);
    return old ? verify(tree, result, (Task){PURPOSE_REVISION, .revision = old}, settings, progress, error)
               : NULL;
}

Verification *verify_by_running(Tree *tree, const Result *result, const Settings *settings, Progress progress,
                                GError **error)
{
    return verify(tree, result, (Task){.purpose = PURPOSE_KERNELS}, settings, progress, error);
}
