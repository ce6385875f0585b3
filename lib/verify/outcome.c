// A unit is as good as its worst architecture, and a site as good as the best unit that holds it.
#include "lib/verify/outcome.h"

#include "lib/files/paths.h"

#include <string.h>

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
                           .stalled = g_ptr_array_new()};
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

static void count_site(Verification *verification, Span *span, OperationLine fate)
{
    if (!verification->ran)
        return;
    verification->compiled_sites++;
    verification->executed_sites += fate.executed;
    verification->diverged_sites += fate.diverged;
    verification->compared_sites += fate.executed && fate.compared;
    if (!fate.executed)
        g_ptr_array_add(verification->unexecuted, span);
    else if (!fate.compared && verification->compares)
        g_ptr_array_add(verification->uncompared, span);
    if (fate.executed && !fate.diverged)
        g_ptr_array_add(verification->undiverged, span);
}

void outcome_add_batch(Verification *verification, const Batch *batch, const Result *result)
{
    guint count = verification->architectures->len;
    for (guint i = 0; i < batch->subjects->len; i++) {
        const Subject *subject = batch->subjects->pdata[i];
        UnitReport *report = sum_up_unit(subject->main, &g_array_index(batch->jobs, Job, i * count), count);
        EACH (Finding, site, report->outcome == UNIT_TIMED_OUT ? subject->sites.edited : NULL)
            if (!g_hash_table_contains(batch->workspace.reached, site))
                g_ptr_array_add(report->stalled, site);
        report->is_of_build = g_ptr_array_find(result->build_units, subject->main, NULL);
        verification->rejected |=
            report->outcome == UNIT_REJECTED && batch->workspace.purpose != PURPOSE_KERNELS;
        g_ptr_array_add(verification->units, report);
    }
    g_ptr_array_sort(verification->units, compare_reports);
    verification->nvcc_broke = batch->jobs->len > 0;
    EACH_ITEM (Job, job, batch->jobs)
        verification->nvcc_broke &= job->nvcc_broke;
    EACH (Finding, finding, batch->workspace.purpose == PURPOSE_EDITS ? result->findings : NULL) {
        if (!is_edited_site(finding))
            continue;
        verification->edited_sites++;
        if (!g_hash_table_contains(batch->workspace.reached, finding)) {
            g_ptr_array_add(verification->unreached, finding);
            continue;
        }
        verification->reached_sites++;
        const OperationLine fate = {finding->span, g_hash_table_contains(batch->workspace.executed, finding),
                                    g_hash_table_contains(batch->workspace.diverged, finding),
                                    g_hash_table_contains(batch->workspace.compared, finding)};
        count_site(verification, &finding->span, fate);
    }
}

static gint compare_lines(gconstpointer a, gconstpointer b)
{
    const Span left = ((const OperationLine *)a)->span, right = ((const OperationLine *)b)->span;
    return left.file != right.file ? strcmp(left.file->path, right.file->path)
                                   : (left.offset > right.offset) - (left.offset < right.offset);
}

// A line of a header counts once, however many units hold it.
void outcome_count_operations(Verification *verification)
{
    GArray *lines = verification->operations;
    g_array_sort(lines, compare_lines);
    guint count = 0;
    EACH_ITEM (OperationLine, line, lines) {
        if (!count || compare_lines(&g_array_index(lines, OperationLine, count - 1), line) != 0)
            g_array_index(lines, OperationLine, count++) = *line;
        g_array_index(lines, OperationLine, count - 1).executed |= line->executed;
        g_array_index(lines, OperationLine, count - 1).diverged |= line->diverged;
        g_array_index(lines, OperationLine, count - 1).compared |= line->compared;
    }
    g_array_set_size(lines, count);
    EACH_ITEM (OperationLine, line, lines)
        count_site(verification, &line->span, *line);
}

Verification *verification_new(GPtrArray *architectures)
{
    Verification *verification = g_new(Verification, 1);
    *verification = (Verification){.architectures = architectures ? architectures : g_ptr_array_new(),
                                   .units = g_ptr_array_new_with_free_func(free_unit_report),
                                   .unreached = g_ptr_array_new(),
                                   .operations = g_array_new(false, false, sizeof(OperationLine)),
                                   .unexecuted = g_ptr_array_new(),
                                   .uncompared = g_ptr_array_new(),
                                   .undiverged = g_ptr_array_new(),
                                   .disproved = g_ptr_array_new_with_free_func(finding_free),
                                   .warnings = g_ptr_array_new_with_free_func(finding_free),
                                   .notes = g_ptr_array_new_with_free_func(g_free),
                                   .problems = g_ptr_array_new_with_free_func(g_free)};
    return verification;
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
    g_ptr_array_unref(verification->uncompared);
    g_ptr_array_unref(verification->undiverged);
    g_ptr_array_unref(verification->disproved);
    g_ptr_array_unref(verification->warnings);
    g_ptr_array_unref(verification->notes);
    g_ptr_array_unref(verification->problems);
    g_free(verification->nvcc_version);
    g_free(verification);
}
