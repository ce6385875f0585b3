// For edits, every unit that holds one; otherwise every unit that holds a named file.
#include "lib/verify/units.h"

#include "lib/files/cuda_string.h"
#include "lib/files/paths.h"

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
        main, {g_ptr_array_new(), g_ptr_array_new(), false}, g_ptr_array_new(), .called = g_ptr_array_new()};
    g_ptr_array_add(subjects, subject);
    return subject;
}

bool is_edited_site(const Finding *finding)
{
    return finding->fixed && finding->rule != RULE_BROKEN_GUARD && !is_port_rule(finding->rule);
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
        if (edits->creates || edits->file->language != LANGUAGE_C_FAMILY ||
            g_hash_table_contains(included, edits->file))
            continue;
        g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
        g_hash_table_add(files, edits->file);
        add_edited_subject(subjects, result, edits->file, files);
    }
}

static Subject *find_subject(const GPtrArray *subjects, const SourceFile *main)
{
    EACH (Subject, subject, subjects)
        if (subject->main == main)
            return subject;
    return NULL;
}

static void add_timed_out_units(GPtrArray *subjects, const Verification *earlier)
{
    EACH (UnitReport, unit, earlier ? earlier->units : NULL) {
        Subject *known = find_subject(subjects, unit->file);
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

GPtrArray *units_choose(Tree *tree, const Result *result, Purpose purpose, BuildDatabase *database,
                        const Verification *earlier)
{
    GPtrArray *subjects = g_ptr_array_new_with_free_func(free_subject);
    if (purpose == PURPOSE_EDITS)
        choose_edited_units(subjects, result);
    else
        choose_named_units(subjects, tree, result, database);
    EACH (SourceFile, file, purpose == PURPOSE_EDITS ? result->build_units : NULL)
        if (!find_subject(subjects, file))
            add_subject(subjects, file)->only_compiles = true;
    // A string may rest on text that is put before it at run time, so its errors are no fault of the tree.
    for (guint i = subjects->len; i-- > 0;) {
        const CudaString *string = ((Subject *)subjects->pdata[i])->main->string;
        if (string && (string->has_placeholders || purpose == PURPOSE_TREE || purpose == PURPOSE_REVISION))
            g_ptr_array_remove_index(subjects, i);
    }
    add_timed_out_units(subjects, earlier);
    return subjects;
}
