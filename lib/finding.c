#include "lib/finding.h"

const char *verdict_name(Verdict verdict)
{
    static const char *const names[] = {"", "full", "computed", "assumed", "kept", "manual"};
    return names[verdict];
}

const char *severity_name(Severity severity)
{
    static const char *const names[] = {"note", "warning", "error"};
    return names[severity];
}

static void note_free(gpointer note)
{
    g_free(((Note *)note)->message);
    g_free(note);
}

GPtrArray *notes_new(void)
{
    return g_ptr_array_new_with_free_func(note_free);
}

void note_add(GPtrArray *notes, Span span, char *message)
{
    Note note = {span, message};
    if (span.file)
        g_ptr_array_add(notes, g_memdup2(&note, sizeof note));
    else
        g_free(message);
}

static void route_free(gpointer route)
{
    g_ptr_array_unref(((Route *)route)->steps);
    g_free(route);
}

Finding *finding_new(RuleId rule, Severity severity, Span span, char *message)
{
    Finding *finding = g_new(Finding, 1);
    *finding = (Finding){.rule = rule,
                         .severity = severity,
                         .span = span,
                         .notes = notes_new(),
                         .routes = g_ptr_array_new_with_free_func(route_free)};
    finding->message = message;
    return finding;
}

void finding_free(gpointer data)
{
    Finding *finding = data;
    g_clear_pointer(&finding->barriers, g_array_unref);
    g_free(finding->message);
    g_free(finding->function);
    g_ptr_array_unref(finding->notes);
    g_ptr_array_unref(finding->routes);
    witness_unref(finding->witness);
    g_free(finding);
}

static void lane_group_free(gpointer data)
{
    LaneGroup *group = data;
    g_array_unref(group->trace);
    g_free(group->action);
    g_free(group);
}

Witness *witness_new(void)
{
    Witness *witness = g_atomic_rc_box_new0(Witness);
    witness->arguments = g_ptr_array_new_with_free_func(g_free);
    witness->groups = g_ptr_array_new_with_free_func(lane_group_free);
    return witness;
}

Witness *witness_ref(Witness *witness)
{
    return g_atomic_rc_box_acquire(witness);
}

static void witness_clear(gpointer data)
{
    Witness *witness = data;
    g_ptr_array_unref(witness->arguments);
    g_ptr_array_unref(witness->groups);
    g_free(witness->kernel);
    g_free(witness->memory);
}

void witness_unref(Witness *witness)
{
    if (witness)
        g_atomic_rc_box_release_full(witness, witness_clear);
}

gint finding_order(gconstpointer a, gconstpointer b)
{
    const Finding *x = *(Finding *const *)a, *y = *(Finding *const *)b;
    if (x->span.file != y->span.file)
        return source_order(x->span.file, y->span.file);
    return x->span.offset != y->span.offset ? (x->span.offset < y->span.offset ? -1 : 1)
                                            : (int)x->rule - (int)y->rule;
}
