// Each core takes the next job until none is left, and the last jobs get the idle cores for their kernels. A
// second round makes up calls for the helpers that the first did not get to.
#include "lib/verify/batch.h"

#include "lib/interrupt.h"

void batch_plan(Batch *batch, const Nvcc *nvcc, BuildDatabase *database, const Result *result,
                const GPtrArray *architectures)
{
    Workspace *workspace = &batch->workspace;
    EACH (Subject, subject, batch->subjects) {
        const BuildFlags *flags = build_flags_for(database, subject->main);
        subject->sites.is_header = !subject->main->cuda_name && !flags->compiled_as_cuda;
        EACH (char, architecture, architectures) {
            Compilation compilation = {nvcc,
                                       &workspace->lock,
                                       subject->main,
                                       flags,
                                       result->include_dirs,
                                       architecture,
                                       .ptx_only = workspace->purpose == PURPOSE_KERNELS,
                                       .for_host = subject->only_compiles && subject->sites.is_header &&
                                                   !text_holds_device_code(subject->main->text)};
            Job job = {compilation,
                       &subject->sites,
                       subject->helpers,
                       subject->only_compiles,
                       .outcome = subject->timed_out_before ? UNIT_TIMED_OUT : UNIT_COMPILES,
                       .errors = g_ptr_array_new(),
                       .notes = g_ptr_array_new_with_free_func(g_free)};
            g_array_append_val(batch->jobs, job);
        }
    }
}

static void show_progress(const Batch *batch)
{
    if (batch->progress.step)
        batch->progress.step(batch->progress.context,
                             batch->workspace.runs ? "compiling and running" : "compiling with nvcc",
                             (int)batch->finished, (int)batch->jobs->len);
}

static void share_cores(Batch *batch)
{
    batch->workspace.trial.jobs = MAX(batch->cores / (int)MAX(batch->jobs->len - batch->finished, 1), 1);
}

static gpointer work(gpointer data)
{
    Batch *batch = data;
    g_mutex_lock(&batch->workspace.lock);
    while (batch->started < batch->jobs->len && !batch->error && !interrupt_pending()) {
        GError *error = NULL;
        Job *job = &g_array_index(batch->jobs, Job, batch->started++);
        if (job->outcome != UNIT_TIMED_OUT && !job_run(job, &batch->workspace, &error))
            g_propagate_error(batch->error ? NULL : &batch->error, error);
        batch->finished++;
        share_cores(batch);
        show_progress(batch);
    }
    g_mutex_unlock(&batch->workspace.lock);
    return NULL;
}

// The stage must still be there.
static void collect_trials(Verification *verification, const Batch *batch)
{
    EACH_ITEM (Job, job, batch->jobs) {
        EACH (char, note, job->compilation.only_probes ? NULL : job->notes) {
            g_autofree char *text = g_strdup_printf("%s: %s", job->compilation.main->path, note);
            if (!g_ptr_array_find_with_equal_func(verification->notes, text, g_str_equal, NULL))
                g_ptr_array_add(verification->notes, g_steal_pointer(&text));
        }
        if (!job->trial)
            continue;
        const TrialScope scope = {batch->workspace.tree,
                                  job->compilation.main->named && batch->workspace.purpose != PURPOSE_EDITS,
                                  (SourceFile *)job->compilation.main, verification->revision};
        trial_add_faults(verification, scope, job->trial, job->files, batch->workspace.stage,
                         job->sites->edited, job->macros);
        if (batch->workspace.purpose != PURPOSE_EDITS)
            trial_add_operations(verification, scope, job->trial, job->files);
        if (job->compilation.architecture != verification->architectures->pdata[0] ||
            job->compilation.only_probes)
            continue;
        verification->kernels += job->trial->kernels;
        verification->new_kernels += job->trial->new_kernels;
        verification->compared_kernels += job->trial->compared_kernels;
    }
}

static void run_in_parallel(Batch *batch)
{
    share_cores(batch);
    show_progress(batch);
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    for (int i = 1; i < MIN(batch->cores, (int)(batch->jobs->len - batch->finished)); i++) {
        GThread *thread = g_thread_try_new("nvcc", work, batch, NULL);
        if (thread)
            g_ptr_array_add(threads, thread);
    }
    work(batch);
    EACH (GThread, thread, threads)
        g_thread_join(thread);
}

static bool holds_missed_site(const Helper *helper, const Subject *subject, const Workspace *workspace)
{
    EACH (Finding, site, subject->sites.edited)
        if (site->span.file == helper->span.file &&
            site->span.offset - helper->span.offset < helper->span.length &&
            !g_hash_table_contains(workspace->runs ? workspace->executed : workspace->reached, site))
            return true;
    return false;
}

// A helper's callers may be templates without instances, or may have been cut out for their errors.
static void add_probe_jobs(Batch *batch, guint architectures)
{
    EACH_ITEM (Job, job, batch->jobs)
        if (job->outcome == UNIT_REJECTED)
            return;
    for (guint i = 0; i < batch->subjects->len; i++) {
        const Subject *subject = batch->subjects->pdata[i];
        const Job first = g_array_index(batch->jobs, Job, i * architectures);
        if (first.outcome != UNIT_COMPILES && !first.partial) // its probes may have been dropped for nothing
            g_ptr_array_extend(subject->called, subject->helpers, NULL, NULL);
        for (guint k = subject->called->len; k-- > 0;)
            if (!holds_missed_site(subject->called->pdata[k], subject, &batch->workspace))
                g_ptr_array_remove_index(subject->called, k);
        if (!subject->called->len || first.outcome == UNIT_TIMED_OUT || first.nvcc_broke)
            continue;
        Job job = {first.compilation, first.sites, subject->called,
                   .notes = g_ptr_array_new_with_free_func(g_free)};
        job.compilation.stand_ins = NULL;
        job.compilation.only_probes = true;
        g_array_append_val(batch->jobs, job);
    }
}

void batch_run(Batch *batch, const GPtrArray *edits, Verification *verification)
{
    Workspace *workspace = &batch->workspace;
    if (batch->jobs->len > 1)
        workspace->trial.progress = (Progress){0};
    interrupt_defer();
    if ((workspace->stage = stage_new(workspace->tree, edits, &batch->error))) {
        run_in_parallel(batch);
        workspace->trial.progress = (Progress){0};
        add_probe_jobs(batch, verification->architectures->len);
        run_in_parallel(batch);
        collect_trials(verification, batch);
    }
    g_clear_pointer(&workspace->stage, stage_free);
    g_clear_pointer(&workspace->original, stage_free);
    g_clear_pointer(&workspace->unported, stage_free);
    if (interrupt_pending() && !batch->error)
        g_set_error(&batch->error, SHFLSYNC_ERROR, 0, "interrupted");
    interrupt_resume();
}
