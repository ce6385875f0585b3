// Chooses the units to compile, runs one job for each unit and architecture on all cores, and sums them up.
// job.c decides about one unit; stage.c and compile.c get it to nvcc.
#include "lib/verify/verify.h"

#include "lib/files/paths.h"
#include "lib/interrupt.h"
#include "lib/verify/job.h"

#include <string.h>

typedef struct {
    SourceFile *main;
    UnitSites sites;
    GPtrArray *helpers; // Helper *: those without callers
    GPtrArray *called;  // Helper *: the others
    bool timed_out_before;
} Subject;

typedef struct {
    Workspace workspace;
    Progress progress;
    GArray *jobs;                // Job, by unit and then by architecture
    const Verification *earlier; // may be NULL
    int cores;
    guint started, finished;
    GError *error;
} Run;

// Choosing units

static void free_subject(gpointer data)
{
    Subject *subject = data;
    g_ptr_array_unref(subject->sites.edited);
    g_ptr_array_unref(subject->sites.manual);
    g_ptr_array_unref(subject->helpers);
    g_ptr_array_unref(subject->called);
    g_free(subject);
}

static Subject *add_subject(GPtrArray *subjects, SourceFile *main)
{
    Subject *subject = g_new(Subject, 1);
    *subject = (Subject){
        main, {g_ptr_array_new(), g_ptr_array_new(), false}, g_ptr_array_new(), g_ptr_array_new(), false};
    g_ptr_array_add(subjects, subject);
    return subject;
}

static bool is_edited_site(const Finding *finding)
{
    return finding->fixed && finding->rule != RULE_BROKEN_GUARD;
}

static void add_edited_subject(GPtrArray *subjects, const Result *result, SourceFile *main, GHashTable *files)
{
    Subject *subject = add_subject(subjects, main);
    EACH (Finding, finding, result->findings) {
        if (!g_hash_table_contains(files, finding->span.file))
            continue;
        if (is_edited_site(finding))
            g_ptr_array_add(subject->sites.edited, finding);
        else if (finding->verdict != VERDICT_NONE && finding->verdict != VERDICT_KEPT)
            g_ptr_array_add(subject->sites.manual, finding);
    }
    EACH (Helper, helper, result->unused)
        if (helper->unit == main)
            g_ptr_array_add(helper->has_callers ? subject->called : subject->helpers, helper);
}

static void add_all(GHashTable *set, const GPtrArray *items)
{
    EACH (void, item, items)
        g_hash_table_add(set, item);
}

static void choose_edited_units(GPtrArray *subjects, const Result *result)
{
    g_autoptr(GHashTable) included = g_hash_table_new(NULL, NULL);
    EACH (Unit, unit, result->units) {
        g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
        add_all(files, unit->files);
        add_all(included, unit->files);
        bool holds_edit = false;
        EACH (FileEdits, edits, result->edits)
            holds_edit |= g_hash_table_contains(files, edits->file);
        if (holds_edit)
            add_edited_subject(subjects, result, unit->main, files);
    }
    EACH (FileEdits, edits, result->edits) {
        if (edits->creates || g_hash_table_contains(included, edits->file))
            continue;
        g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
        g_hash_table_add(files, edits->file);
        add_edited_subject(subjects, result, edits->file, files);
    }
}

static void add_timed_out_units(GPtrArray *subjects, const Verification *earlier)
{
    EACH (UnitReport, unit, earlier ? earlier->units : NULL) {
        Subject *known = NULL;
        EACH (Subject, subject, subjects)
            known = subject->main == unit->file ? subject : known;
        if (unit->outcome == UNIT_TIMED_OUT)
            (known ? known : add_subject(subjects, unit->file))->timed_out_before = true;
    }
}

// A .cu file that another one includes is a part of that unit, and need not compile alone.
static void choose_named_units(GPtrArray *subjects, Tree *tree, const Result *result, BuildDatabase *database)
{
    g_autoptr(GHashTable) included = g_hash_table_new(NULL, NULL);
    EACH (Unit, unit, result->units) {
        add_all(included, unit->files);
        bool holds_named = false;
        EACH (SourceFile, file, unit->files)
            holds_named |= file->named;
        if (holds_named)
            add_subject(subjects, unit->main);
    }
    EACH (SourceFile, file, tree->files)
        if (file->named && file->language == LANGUAGE_C_FAMILY && !g_hash_table_contains(included, file) &&
            (file->cuda_name || build_flags_for(database, file)->compiled_as_cuda) && tree_read(tree, file))
            add_subject(subjects, file);
    if (subjects->len > 0)
        return;
    EACH (SourceFile, file, tree->files)
        if (file->named && path_has_extension(file->real_path, "cuh") && tree_read(tree, file))
            add_subject(subjects, file);
}

// Running

static void show_progress(const Run *run)
{
    if (run->progress.step)
        run->progress.step(run->progress.context,
                           run->workspace.runs ? "compiling and running" : "compiling with nvcc",
                           (int)run->finished, (int)run->jobs->len);
}

static void share_cores(Run *run)
{
    run->workspace.trial.jobs = MAX(run->cores / (int)MAX(run->jobs->len - run->finished, 1), 1);
}

static gpointer work(gpointer data)
{
    Run *run = data;
    g_mutex_lock(&run->workspace.lock);
    while (run->started < run->jobs->len && !run->error && !interrupt_pending()) {
        GError *error = NULL;
        Job *job = &g_array_index(run->jobs, Job, run->started++);
        if (job->outcome != UNIT_TIMED_OUT && !job_run(job, &run->workspace, &error))
            g_propagate_error(run->error ? NULL : &run->error, error);
        run->finished++;
        share_cores(run);
        show_progress(run);
    }
    g_mutex_unlock(&run->workspace.lock);
    return NULL;
}

// The stage must still be there.
static void collect_trials(Verification *verification, const Run *run)
{
    EACH_ITEM (Job, job, run->jobs) {
        if (job->only_probes)
            continue;
        EACH (char, note, job->notes) {
            g_autofree char *text = g_strdup_printf("%s: %s", job->compilation.main->path, note);
            if (!g_ptr_array_find_with_equal_func(verification->notes, text, g_str_equal, NULL))
                g_ptr_array_add(verification->notes, g_steal_pointer(&text));
        }
        if (!job->trial)
            continue;
        trial_add_faults(verification, job->trial, job->files, run->workspace.stage, job->sites->edited,
                         job->macros);
        if (run->workspace.purpose != PURPOSE_EDITS)
            trial_add_operations(verification, job->trial, job->files);
        if (job->compilation.architecture == verification->architectures->pdata[0])
            verification->kernels += job->trial->kernels;
    }
}

static void run_in_parallel(Run *run)
{
    share_cores(run);
    show_progress(run);
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    for (int i = 1; i < MIN(run->cores, (int)(run->jobs->len - run->finished)); i++) {
        GThread *thread = g_thread_try_new("nvcc", work, run, NULL);
        if (thread)
            g_ptr_array_add(threads, thread);
    }
    work(run);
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
static void add_probe_jobs(Run *run, const GPtrArray *subjects, guint architectures)
{
    EACH_ITEM (Job, job, run->jobs)
        if (job->outcome == UNIT_REJECTED)
            return;
    for (guint i = 0; i < subjects->len; i++) {
        const Subject *subject = subjects->pdata[i];
        const Job first = g_array_index(run->jobs, Job, i * architectures);
        for (guint k = subject->called->len; k-- > 0;)
            if (!holds_missed_site(subject->called->pdata[k], subject, &run->workspace))
                g_ptr_array_remove_index(subject->called, k);
        if (!subject->called->len || first.outcome == UNIT_TIMED_OUT || first.nvcc_broke)
            continue;
        Job job = {first.compilation, first.sites, subject->called, .only_probes = true,
                   .notes = g_ptr_array_new_with_free_func(g_free)};
        job.compilation.stand_ins = NULL;
        g_array_append_val(run->jobs, job);
    }
}

static void run_jobs(Verification *verification, Run *run, const GPtrArray *subjects, const GPtrArray *edits)
{
    Workspace *workspace = &run->workspace;
    if (run->jobs->len > 1)
        workspace->trial.progress = (Progress){0};
    interrupt_defer();
    if ((workspace->stage = stage_new(workspace->tree, edits, &run->error))) {
        run_in_parallel(run);
        workspace->trial.progress = (Progress){0};
        add_probe_jobs(run, subjects, verification->architectures->len);
        run_in_parallel(run);
        collect_trials(verification, run);
    }
    g_clear_pointer(&workspace->stage, stage_free);
    g_clear_pointer(&workspace->original, stage_free);
    if (interrupt_pending() && !run->error)
        g_set_error(&run->error, SHFLSYNC_ERROR, 0, "interrupted");
    interrupt_resume();
}

// Summing up

static void free_error(gpointer data)
{
    CompileError *error = data;
    g_free(error->path);
    g_free(error->message);
    g_free(error->source);
    g_free(error->architecture);
    g_free(error);
}

static void free_unit_report(gpointer data)
{
    UnitReport *report = data;
    g_ptr_array_unref(report->errors);
    g_ptr_array_unref(report->stalled);
    g_free(report->path);
    g_free(report);
}

static char *unit_path(const SourceFile *file)
{
    if (!file->cuda_name || path_has_extension(file->path, "cu"))
        return g_strdup(file->path);
    g_autofree char *here = path_resolve(".");
    return g_path_is_absolute(file->path) ? g_strdup(file->cuda_name) : path_relative(here, file->cuda_name);
}

static gboolean same_error(gconstpointer a, gconstpointer b)
{
    const CompileError *left = a, *right = b;
    return left->line == right->line && g_str_equal(left->path, right->path) &&
           g_str_equal(left->message, right->message);
}

// An error that several architectures share is given once.
static UnitReport *sum_up_unit(SourceFile *main, Job *jobs, guint count)
{
    UnitReport *report = g_new(UnitReport, 1);
    *report = (UnitReport){
        main, unit_path(main), UNIT_COMPILES, g_ptr_array_new_with_free_func(free_error), g_ptr_array_new(),
        false};
    for (guint i = 0; i < count; i++) {
        report->outcome = MAX(report->outcome, jobs[i].outcome);
        report->partial |= jobs[i].partial;
    }
    for (guint i = 0; i < count; i++) {
        EACH (CompileError, error, jobs[i].errors) {
            if (jobs[i].outcome == report->outcome &&
                !g_ptr_array_find_with_equal_func(report->errors, error, same_error, NULL))
                g_ptr_array_add(report->errors, error);
            else
                free_error(error);
        }
        g_ptr_array_unref(jobs[i].errors);
    }
    return report;
}

static int compare_reports(gconstpointer a, gconstpointer b)
{
    return strcmp((*(UnitReport *const *)a)->path, (*(UnitReport *const *)b)->path);
}

static void count_site(Verification *verification, Span *span, bool executed, bool diverged)
{
    if (!verification->ran)
        return;
    verification->compiled_sites++;
    verification->executed_sites += executed;
    verification->diverged_sites += diverged;
    if (!executed)
        g_ptr_array_add(verification->unexecuted, span);
}

static void sum_up(Verification *verification, const Run *run, const GPtrArray *subjects,
                   const Result *result)
{
    guint count = verification->architectures->len;
    for (guint i = 0; i < subjects->len; i++) {
        const Subject *subject = subjects->pdata[i];
        UnitReport *report = sum_up_unit(subject->main, &g_array_index(run->jobs, Job, i * count), count);
        EACH (Finding, site, report->outcome == UNIT_TIMED_OUT ? subject->sites.edited : NULL)
            if (!g_hash_table_contains(run->workspace.reached, site))
                g_ptr_array_add(report->stalled, site);
        verification->rejected |=
            report->outcome == UNIT_REJECTED && run->workspace.purpose != PURPOSE_KERNELS;
        g_ptr_array_add(verification->units, report);
    }
    g_ptr_array_sort(verification->units, compare_reports);
    verification->nvcc_broke = run->jobs->len > 0;
    EACH_ITEM (Job, job, run->jobs)
        verification->nvcc_broke &= job->nvcc_broke;
    EACH (Finding, finding, run->workspace.purpose == PURPOSE_EDITS ? result->findings : NULL) {
        if (!is_edited_site(finding))
            continue;
        verification->edited_sites++;
        if (!g_hash_table_contains(run->workspace.reached, finding)) {
            g_ptr_array_add(verification->unreached, finding);
            continue;
        }
        verification->reached_sites++;
        count_site(verification, &finding->span, g_hash_table_contains(run->workspace.executed, finding),
                   g_hash_table_contains(run->workspace.diverged, finding));
    }
}

static gint compare_lines(gconstpointer a, gconstpointer b)
{
    const Span left = ((const OperationLine *)a)->span, right = ((const OperationLine *)b)->span;
    return left.file != right.file ? strcmp(left.file->path, right.file->path)
                                   : (left.offset > right.offset) - (left.offset < right.offset);
}

// A line of a header counts once, however many units hold it.
static void count_operations(Verification *verification)
{
    GArray *lines = verification->operations;
    g_array_sort(lines, compare_lines);
    guint count = 0;
    EACH_ITEM (OperationLine, line, lines) {
        if (!count || compare_lines(&g_array_index(lines, OperationLine, count - 1), line) != 0)
            g_array_index(lines, OperationLine, count++) = *line;
        g_array_index(lines, OperationLine, count - 1).executed |= line->executed;
        g_array_index(lines, OperationLine, count - 1).diverged |= line->diverged;
    }
    g_array_set_size(lines, count);
    EACH_ITEM (OperationLine, line, lines)
        count_site(verification, &line->span, line->executed, line->diverged);
}

static bool compile_units(Verification *verification, Run *run, const Nvcc *nvcc, const Result *result,
                          const Settings *settings, GError **error)
{
    BuildDatabase *database = build_database_open(settings, error);
    if (!database)
        return false;
    Workspace *workspace = &run->workspace;
    g_autoptr(GPtrArray) subjects = g_ptr_array_new_with_free_func(free_subject);
    if (workspace->purpose == PURPOSE_EDITS)
        choose_edited_units(subjects, result);
    else
        choose_named_units(subjects, workspace->tree, result, database);
    add_timed_out_units(subjects, run->earlier);

    EACH (Subject, subject, subjects) {
        const BuildFlags *flags = build_flags_for(database, subject->main);
        subject->sites.is_header = !subject->main->cuda_name && !flags->compiled_as_cuda;
        EACH (char, architecture, verification->architectures) {
            Compilation compilation = {nvcc,
                                       &workspace->lock,
                                       subject->main,
                                       flags,
                                       result->include_dirs,
                                       architecture,
                                       .ptx_only = workspace->purpose == PURPOSE_KERNELS};
            Job job = {compilation,
                       &subject->sites,
                       subject->helpers,
                       false,
                       subject->timed_out_before ? UNIT_TIMED_OUT : UNIT_COMPILES,
                       g_ptr_array_new(),
                       .notes = g_ptr_array_new_with_free_func(g_free)};
            g_array_append_val(run->jobs, job);
        }
    }
    if (run->jobs->len > 0)
        run_jobs(verification, run, subjects, workspace->purpose == PURPOSE_EDITS ? result->edits : NULL);
    sum_up(verification, run, subjects, result);
    build_database_free(database);
    if (run->error)
        g_propagate_error(error, run->error);
    return !run->error;
}

static Verification *verification_new(GPtrArray *architectures)
{
    Verification *verification = g_new(Verification, 1);
    *verification = (Verification){.architectures = architectures ? architectures : g_ptr_array_new(),
                                   .units = g_ptr_array_new_with_free_func(free_unit_report),
                                   .unreached = g_ptr_array_new(),
                                   .operations = g_array_new(false, false, sizeof(OperationLine)),
                                   .unexecuted = g_ptr_array_new(),
                                   .disproved = g_ptr_array_new_with_free_func(finding_free),
                                   .warnings = g_ptr_array_new_with_free_func(finding_free),
                                   .notes = g_ptr_array_new_with_free_func(g_free),
                                   .problems = g_ptr_array_new_with_free_func(g_free)};
    return verification;
}

static GArray *list_launches(const Result *result, const Settings *settings)
{
    GArray *launches = g_array_new(false, false, sizeof(LaunchShape));
    (void)result;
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

static Verification *verify(Tree *tree, const Result *result, Purpose purpose, const Verification *earlier,
                            const Settings *settings, Progress progress, GError **error)
{
    GError *failure = NULL;
    g_autoptr(Nvcc) nvcc = nvcc_find(settings, &failure);
    GPtrArray *architectures = nvcc ? nvcc_architectures(nvcc, settings, &failure) : NULL;
    if (failure) {
        g_propagate_error(error, failure);
        return NULL;
    }
    Verification *verification = verification_new(architectures);
    verification->nvcc_version = nvcc ? g_strdup(nvcc->version) : NULL;
    verification->ran = purpose == PURPOSE_KERNELS || (nvcc && !settings->no_run);
    g_autoptr(GArray) launches = list_launches(result, settings);
    const TrialRequest trial = {.launches = launches,
                                .masks_only = purpose == PURPOSE_EDITS,
                                .whole_warps = settings->whole_warps,
                                .jobs = settings->jobs,
                                .progress = progress};
    if (purpose == PURPOSE_KERNELS)
        run_ptx_files(verification, tree, trial);

    g_autoptr(GHashTable) reached = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) executed = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) diverged = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) jobs = g_array_new(false, false, sizeof(Job));
    g_array_set_clear_func(jobs, job_clear);
    Run run = {{.tree = tree,
                .purpose = purpose,
                .runs = verification->ran,
                .trial = trial,
                .reached = reached,
                .executed = executed,
                .diverged = diverged},
               .progress = progress,
               .jobs = jobs,
               .earlier = earlier,
               .cores = settings->jobs};
    g_mutex_init(&run.workspace.lock);
    if (!nvcc || compile_units(verification, &run, nvcc, result, settings, error))
        count_operations(verification);
    else
        g_clear_pointer(&verification, verification_free);
    g_mutex_clear(&run.workspace.lock);
    return verification;
}

Verification *verify_edits(Tree *tree, const Result *result, const Settings *settings, Progress progress,
                           GError **error)
{
    return verify(tree, result, PURPOSE_EDITS, NULL, settings, progress, error);
}

Verification *verify_edits_again(Tree *tree, const Result *result, const Verification *earlier,
                                 const Settings *settings, Progress progress, GError **error)
{
    return verify(tree, result, PURPOSE_EDITS, earlier, settings, progress, error);
}

Verification *verify_tree(Tree *tree, const Result *result, const Settings *settings, Progress progress,
                          GError **error)
{
    return verify(tree, result, PURPOSE_TREE, NULL, settings, progress, error);
}

Verification *verify_by_running(Tree *tree, const Result *result, const Settings *settings, Progress progress,
                                GError **error)
{
    return verify(tree, result, PURPOSE_KERNELS, NULL, settings, progress, error);
}

void verification_free(Verification *verification)
{
    if (!verification)
        return;
    g_ptr_array_unref(verification->architectures);
    g_ptr_array_unref(verification->units);
    g_ptr_array_unref(verification->unreached);
    g_array_unref(verification->operations);
    g_ptr_array_unref(verification->unexecuted);
    g_ptr_array_unref(verification->disproved);
    g_ptr_array_unref(verification->warnings);
    g_ptr_array_unref(verification->notes);
    g_ptr_array_unref(verification->problems);
    g_free(verification->nvcc_version);
    g_free(verification);
}
