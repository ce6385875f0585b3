// A witness names lines of the staged text. Here they become spans of the files as they are on disk, and the
// witness becomes either evidence against an edit or a warning about code that was written by hand.
#include "lib/verify/trials.h"

#include "lib/files/paths.h"
#include "lib/verify/reach.h"

void trial_add_files(GHashTable *files, const Code *code, Stage *stage, const char *work_folder)
{
    g_autoptr(GPtrArray) names = code_file_names(code);
    EACH (char, name, names) {
        g_autofree char *real_path = stage_real_path(stage, work_folder, name);
        StagedFile *file = stage_file(stage, real_path);
        if (file)
            g_hash_table_insert(files, name, file);
    }
}

// The line's warp primitive or barrier if it has just one, as PTX gives only the column of a statement.
// Otherwise the whole line.
static Span line_span(SourceFile *file, unsigned line)
{
    source_position(file, 0);
    if (line < 1 || line > file->line_starts->len)
        return (Span){0};
    const Position at = source_position(file, g_array_index(file->line_starts, size_t, line - 1));
    const char *start = file->text + at.line_start, *end = file->text + at.line_end;
    while (start < end && g_ascii_isspace(*start))
        start++;
    g_autoptr(GRegex) regex =
        g_regex_new("\\b__(shfl|ballot|any|all|uni|match|reduce|sync)\\w*(?=\\s*\\()", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int from = 0, to = 0;
    if (g_regex_match_full(regex, start, end - start, 0, 0, &match, NULL) &&
        g_match_info_fetch_pos(match, 0, &from, &to) && !g_match_info_next(match, NULL))
        return (Span){file, start - file->text + from, to - from};
    return (Span){file, start - file->text, end - start};
}

// nvcc gives an asm statement its last line. A reader looks for the first instruction that meets other lanes.
static unsigned line_of_instruction(StagedFile *file, unsigned line)
{
    staged_file_outline(file);
    const Lines statement = lines_around(file->statements, line);
    for (unsigned at = statement.first; statement.first < statement.last && at <= statement.last; at++) {
        g_autofree char *text = staged_file_line(file, at);
        if (text &&
            g_regex_match_simple("\".*\\b(shfl|vote|match|redux|bar|barrier)\\.", text, G_REGEX_RAW, 0))
            return at;
    }
    return line;
}

static Span step_span(GHashTable *files, const SourceStep *step)
{
    StagedFile *file = g_hash_table_lookup(files, step->file);
    if (!file)
        return (Span){0};
    return line_span(file->file, staged_file_origin(file, line_of_instruction(file, step->line)).original);
}

// The toolkit's own lines say nothing to a reader.
static void locate(Witness *witness, GHashTable *files)
{
    EACH (LaneGroup, group, witness->groups)
        for (guint i = group->trace->len; i-- > 0;) {
            SourceStep *step = &g_array_index(group->trace, SourceStep, i);
            step->span = step_span(files, step);
            if (!g_hash_table_contains(files, step->file))
                g_array_remove_index(group->trace, i);
        }
}

// A line that only the revision has goes by git's name for it.
static void name_old_lines(Witness *witness, GHashTable *files, Stage *stage, const char *revision)
{
    EACH (LaneGroup, group, witness->groups)
        EACH_ITEM (SourceStep, step, group->trace) {
            const StagedFile *file = g_hash_table_lookup(files, step->file);
            if (file == stage_file(stage, file->file->real_path) ||
                !staged_file_origin(file, step->line).edited)
                continue;
            g_autofree char *name = g_strconcat(revision, ":", file->file->path, NULL);
            *step = (SourceStep){.file = g_intern_string(name), .line = step->line};
        }
}

// A vote that an edit inserted is no site itself, and stands for all the sites of its kernel. So does a
// difference, and if the kernel has no site left, for those of the unit.
static void find_disproved(GHashTable *disproved, const Fault *fault, GHashTable *files, Stage *stage,
                           const GPtrArray *edited, GHashTable *macros)
{
    g_autoptr(GArray) places = g_array_new(false, false, sizeof(SourceLine));
    bool blames_kernel = fault->kind == FAULT_DIFFERENCE;
    EACH (LaneGroup, group, fault->witness->groups) {
        const SourceStep *step =
            group->names_lanes && group->trace->len ? (SourceStep *)group->trace->data : NULL;
        if (!step)
            continue;
        const SourceLine place = {g_hash_table_lookup(files, step->file), step->line};
        blames_kernel |= staged_file_origin(place.file, place.line).edited;
        g_array_append_val(places, place);
    }
    reach_add(disproved, edited, stage, places, macros);
    if (g_hash_table_size(disproved) || !blames_kernel)
        return;
    EACH_ITEM (SourceStep, step, fault->sites)
        g_array_append_vals(places, &(SourceLine){g_hash_table_lookup(files, step->file), step->line}, 1);
    reach_add(disproved, edited, stage, places, macros);
    if (!g_hash_table_size(disproved) && fault->kind == FAULT_DIFFERENCE)
        EACH (Finding, site, edited)
            g_hash_table_add(disproved, site);
}

// The innermost line that may be reported, or else the innermost of all.
static Span blamed_span(const Witness *witness)
{
    const GArray *trace = ((LaneGroup *)witness->groups->pdata[0])->trace;
    EACH_ITEM (SourceStep, step, trace)
        if (step->span.file && step->span.file->named)
            return step->span;
    return trace->len ? g_array_index(trace, SourceStep, 0).span : (Span){0};
}

static bool is_in_scope(TrialScope scope, const SourceFile *file)
{
    return file &&
           (file->named || (scope.unit_is_named && !tree_is_inside_named_paths(scope.tree, file->real_path)));
}

static void add_warning(Verification *verification, TrialScope scope, Fault *fault)
{
    static const RuleId rules[] = {
        [FAULT_OUTSIDE_MASK] = RULE_MASK_OMITS_CALLER, [FAULT_HANG] = RULE_MASK_TOO_WIDE,
        [FAULT_CALL_BEHIND] = RULE_MASK_TOO_WIDE,      [FAULT_ABSENT_LANE] = RULE_READS_ABSENT_LANE,
        [FAULT_ACTIVEMASK] = RULE_ACTIVEMASK_AS_MASK,  [FAULT_BARRIER] = RULE_DIVERGENT_BARRIER,
        [FAULT_RACE] = RULE_IMPLICIT_WARP_SYNC,        [FAULT_DIFFERENCE] = RULE_CHANGED_RESULT,
    };
    const bool is_error = scope.revision ? fault->is_new : fault->kind == FAULT_DIFFERENCE;
    const bool is_legal = fault->kind >= FAULT_NARROW_MASK && fault->kind <= FAULT_CROSSED_CALLS;
    Span span = blamed_span(fault->witness);
    if (is_legal ||
        (is_error ? fault->doubtful && scope.revision : fault->doubtful || !is_in_scope(scope, span.file)))
        return;
    span = span.file && !span.file->missing ? span : (Span){scope.main, 0, 0};
    Finding *finding = finding_new(rules[fault->kind], is_error ? SEVERITY_ERROR : SEVERITY_WARNING, span,
                                   g_strdup(fault->message));
    finding->witness = witness_ref(fault->witness);
    finding->is_new = is_error;
    g_ptr_array_add(verification->warnings, finding);
}

void trial_add_faults(Verification *verification, TrialScope scope, Trial *trial, GHashTable *files,
                      Stage *stage, const GPtrArray *edited, GHashTable *macros)
{
    EACH (Fault, fault, trial->faults) {
        g_autoptr(GHashTable) disproved = g_hash_table_new(NULL, NULL);
        locate(fault->witness, files);
        if (fault_is_about_mask(fault) || fault->kind == FAULT_DIFFERENCE)
            find_disproved(disproved, fault, files, stage, edited, macros);
        if (!g_hash_table_size(disproved))
            add_warning(verification, scope, fault);
        if (scope.revision)
            name_old_lines(fault->witness, files, stage, scope.revision);
        EACH (Finding, site, edited) {
            if (!g_hash_table_contains(disproved, site))
                continue;
            Finding *evidence = finding_new(site->rule, SEVERITY_ERROR, site->span, g_strdup(fault->message));
            evidence->witness = witness_ref(fault->witness);
            g_ptr_array_add(verification->disproved, evidence);
        }
    }
}

static void add_operation(Verification *verification, TrialScope scope, Span span, const TrialSite *site)
{
    const OperationLine line = {span, site->executed, site->diverged, site->compared};
    if (is_in_scope(scope, span.file))
        g_array_append_val(verification->operations, line);
}

void trial_add_operations(Verification *verification, TrialScope scope, const Trial *trial, GHashTable *files)
{
    EACH_ITEM (TrialSite, site, trial->sites)
        add_operation(verification, scope, step_span(files, &site->place), site);
}

// nvcc spells a header by the whole chain of its includes, as in "a/../b/../c.h".
static void shorten_paths(GArray *trace)
{
    EACH_ITEM (SourceStep, step, trace) {
        g_autofree char *path = g_path_is_absolute(step->file) ? path_resolve(step->file) : NULL;
        step->file = path ? g_intern_string(path) : step->file;
    }
}

void trial_add_ptx_file(Verification *verification, SourceFile *file, TrialRequest request)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Code) code = code_read(file->text, file->size, NULL, &error);
    if (!code) {
        g_ptr_array_add(verification->problems, g_strdup_printf("%s:%s", file->path, error->message));
        return;
    }
    const TrialScope scope = {0};
    g_autoptr(Trial) trial = trial_run(code, &request);
    EACH (Fault, fault, trial->faults) {
        EACH (LaneGroup, group, fault->witness->groups) {
            shorten_paths(group->trace);
            const SourceStep step = {.line = group->ptx_line, .span = line_span(file, group->ptx_line)};
            if (step.span.file)
                g_array_prepend_val(group->trace, step);
        }
        add_warning(verification, scope, fault);
    }
    EACH_ITEM (TrialSite, site, trial->sites)
        add_operation(verification, scope, line_span(file, site->place.line), site);
    EACH (char, note, trial->notes)
        g_ptr_array_add(verification->notes, g_strdup_printf("%s: %s", file->path, note));
    verification->kernels += trial->kernels;
}
