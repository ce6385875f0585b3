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
    GPtrArray *helpers; // Helper *
    bool timed_out_before;
} Subject;

typedef struct {
    Workspace workspace;
    Progress progress;
    GArray *jobs;                // Job, by unit and then by architecture
    const Verification *earlier; // may be NULL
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
    g_free(subject);
}

static Subject *add_subject(GPtrArray *subjects, SourceFile *main)
{
    Subject *subject = g_new(Subject, 1);
    *subject = (Subject){main, {g_ptr_array_new(), g_ptr_array_new(), false}, g_ptr_array_new(), false};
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
            g_ptr_array_add(subject->helpers, helper);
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
        run->progress.step(run->progress.context, "compiling with nvcc", (int)run->finished,
                           (int)run->jobs->len);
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
        show_progress(run);
    }
    g_mutex_unlock(&run->workspace.lock);
    return NULL;
}

static void run_jobs(Run *run, const GPtrArray *edits, int most_threads)
{
    Workspace *workspace = &run->workspace;
    show_progress(run);
    interrupt_defer();
    if ((workspace->stage = stage_new(workspace->tree, edits, &run->error))) {
        g_autoptr(GPtrArray) threads = g_ptr_array_new();
        for (int i = 1; i < MIN(most_threads, (int)run->jobs->len); i++) {
            GThread *thread = g_thread_try_new("nvcc", work, run, NULL);
            if (thread)
                g_ptr_array_add(threads, thread);
        }
        work(run);
        EACH (GThread, thread, threads)
            g_thread_join(thread);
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
    *report = (UnitReport){main, unit_path(main), UNIT_COMPILES, g_ptr_array_new_with_free_func(free_error),
                           g_ptr_array_new()};
    for (guint i = 0; i < count; i++)
        report->outcome = MAX(report->outcome, jobs[i].outcome);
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
        verification->rejected |= report->outcome == UNIT_REJECTED;
        g_ptr_array_add(verification->units, report);
    }
    g_ptr_array_sort(verification->units, compare_reports);
    EACH (Finding, finding, result->findings) {
        if (!run->workspace.has_edits || !is_edited_site(finding))
            continue;
        verification->edited_sites++;
        if (g_hash_table_contains(run->workspace.reached, finding))
            verification->reached_sites++;
        else
            g_ptr_array_add(verification->unreached, finding);
    }
}

static bool compile_units(Verification *verification, Run *run, const Nvcc *nvcc, const Result *result,
                          const Settings *settings, GError **error)
{
    BuildDatabase *database = build_database_open(settings, error);
    if (!database)
        return false;
    Workspace *workspace = &run->workspace;
    g_autoptr(GPtrArray) subjects = g_ptr_array_new_with_free_func(free_subject);
    if (workspace->has_edits)
        choose_edited_units(subjects, result);
    else
        choose_named_units(subjects, workspace->tree, result, database);
    add_timed_out_units(subjects, run->earlier);

    EACH (Subject, subject, subjects) {
        const BuildFlags *flags = build_flags_for(database, subject->main);
        subject->sites.is_header = !subject->main->cuda_name && !flags->compiled_as_cuda;
        EACH (char, architecture, verification->architectures) {
            Compilation compilation = {nvcc,  &workspace->lock,     subject->main,
                                       flags, result->include_dirs, architecture};
            Job job = {compilation, &subject->sites, subject->helpers,
                       subject->timed_out_before ? UNIT_TIMED_OUT : UNIT_COMPILES, g_ptr_array_new()};
            g_array_append_val(run->jobs, job);
        }
    }
    if (run->jobs->len > 0)
        run_jobs(run, workspace->has_edits ? result->edits : NULL, settings->jobs);
    sum_up(verification, run, subjects, result);
    build_database_free(database);
    if (run->error)
        g_propagate_error(error, run->error);
    return !run->error;
}

static Verification *verify(Tree *tree, const Result *result, bool has_edits, const Verification *earlier,
                            const Settings *settings, Progress progress, GError **error)
{
    GError *failure = NULL;
    g_autoptr(Nvcc) nvcc = nvcc_find(settings, &failure);
    GPtrArray *architectures = nvcc ? nvcc_architectures(nvcc, settings, &failure) : NULL;
    if (failure) {
        g_propagate_error(error, failure);
        return NULL;
    }
    Verification *verification = g_new0(Verification, 1);
    verification->architectures = architectures ? architectures : g_ptr_array_new();
    verification->units = g_ptr_array_new_with_free_func(free_unit_report);
    verification->unreached = g_ptr_array_new();
    if (!nvcc)
        return verification;
    verification->nvcc_version = g_strdup(nvcc->version);

    g_autoptr(GHashTable) reached = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) jobs = g_array_new(false, false, sizeof(Job));
    Run run = {{.tree = tree, .has_edits = has_edits, .reached = reached},
               .progress = progress,
               .jobs = jobs,
               .earlier = earlier};
    g_mutex_init(&run.workspace.lock);
    if (!compile_units(verification, &run, nvcc, result, settings, error))
        g_clear_pointer(&verification, verification_free);
    g_mutex_clear(&run.workspace.lock);
    return verification;
}

Verification *verify_edits(Tree *tree, const Result *result, const Settings *settings, Progress progress,
                           GError **error)
{
    return verify(tree, result, true, NULL, settings, progress, error);
}

Verification *verify_edits_again(Tree *tree, const Result *result, const Verification *earlier,
                                 const Settings *settings, Progress progress, GError **error)
{
    return verify(tree, result, true, earlier, settings, progress, error);
}

Verification *verify_tree(Tree *tree, const Result *result, const Settings *settings, Progress progress,
                          GError **error)
{
    return verify(tree, result, false, NULL, settings, progress, error);
}

void verification_free(Verification *verification)
{
    if (!verification)
        return;
    g_ptr_array_unref(verification->architectures);
    g_ptr_array_unref(verification->units);
    g_ptr_array_unref(verification->unreached);
    g_free(verification->nvcc_version);
    g_free(verification);
}
