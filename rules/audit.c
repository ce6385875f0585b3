#include "rules/audit.h"

static void problem_free(gpointer data)
{
    Problem *problem = data;
    g_free(problem->message);
    g_free(problem->function);
    g_free(problem->cause.message);
    g_ptr_array_unref(problem->notes);
    g_free(problem);
}

Audit *audit_new(Program *program, unsigned rules)
{
    Audit *audit = g_new(Audit, 1);
    *audit = (Audit){program,
                     g_ptr_array_new_with_free_func(problem_free),
                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     masks_new(),
                     rules,
                     {0}};
    return audit;
}

void audit_free(Audit *audit)
{
    for (int rule = 0; rule < RULE_COUNT; rule++)
        if (rule_get(rule)->watch && audit->states[rule])
            rule_get(rule)->watch(audit, NULL, &audit->states[rule]);
    g_ptr_array_unref(audit->problems);
    g_hash_table_unref(audit->reported);
    masks_free(audit->masks);
    g_free(audit);
}

void audit_observe(void *context, const Event *event)
{
    Audit *audit = context;
    masks_observe(audit->masks, event);
    for (int rule = 0; rule < RULE_COUNT; rule++)
        if (rule_get(rule)->watch && audit->rules >> rule & 1)
            rule_get(rule)->watch(audit, event, &audit->states[rule]);
}

static void blame_calls(const Audit *audit, const Event *event)
{
    const MaskRecord *record = masks_record(audit->masks, event->site);
    for (const Step *step = record ? event->route : NULL; step; step = step->previous) {
        g_assert(step->kind != STEP_CALL || step->node);
        if (step->kind == STEP_CALL)
            g_hash_table_add(record->blamed_calls,
                             call_token((Use){(Function *)step->function, (Node *)step->node}));
    }
}

// The first call after the last test that parted the lanes.
static Use call_after_test(const Step *route)
{
    Use call = {0};
    for (; route && route->kind != STEP_BRANCH; route = route->previous)
        call = route->kind == STEP_CALL ? (Use){(Function *)route->function, (Node *)route->node} : call;
    return route ? call : (Use){0};
}

Problem *audit_add(Audit *audit, RuleId rule, Severity severity, const Event *event, Use call, char *message)
{
    const Span blamed = call.node && rule == RULE_MASK_TOO_WIDE
                            ? visible_span(function_stream(call.function), call.node->at, call.node->at)
                            : (Span){0};
    g_autofree char *text = message;
    const Stream *stream = function_stream(event->function);
    Span span = event->site ? event->site->span : visible_span(stream, event->node->first, event->node->last);
    if (!span.file || !(audit->rules >> rule & 1))
        return NULL;
    if (rule != RULE_READS_ABSENT_LANE)
        blame_calls(audit, event);
    g_autofree char *key = g_strdup_printf("%d %u %zu %p %zu", rule, span.file->id, span.offset,
                                           (void *)blamed.file, blamed.offset);
    Problem *earlier = g_hash_table_lookup(audit->reported, key);
    if (earlier && earlier->severity >= severity && !(earlier->awaits_witness && !event->route))
        return NULL;
    if (earlier)
        g_ptr_array_remove(audit->problems, earlier);
    Problem *problem = g_new(Problem, 1);
    *problem = (Problem){.rule = rule,
                         .severity = severity,
                         .site = (Site *)event->site,
                         .span = span,
                         .call = blamed,
                         .message = g_steal_pointer(&text),
                         .function = g_strdup(event->function->declaration->name),
                         .route = route_keep(event->route),
                         .notes = notes_new(),
                         .repair = DEMAND_REPLACE_MASK};
    g_ptr_array_add(audit->problems, problem);
    g_hash_table_insert(audit->reported, g_steal_pointer(&key), problem);
    return problem;
}

Problem *audit_report(Audit *audit, RuleId rule, const Event *event, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return audit_add(audit, rule, rule_get(rule)->severity, event, call_after_test(event->route), message);
}

Problem *audit_warn(Audit *audit, RuleId rule, const Event *event, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return audit_add(audit, rule, SEVERITY_WARNING, event, call_after_test(event->route), message);
}

void problem_add_cause(Problem *problem, const Function *function, const Node *node, const char *message)
{
    Span span = visible_span(function_stream(function), node->first, node->last);
    if (problem && span.file)
        problem->cause = (Note){span, g_strdup(message)};
}

char *describe_call_in(const Declaration *caller)
{
    return is_probe(caller) ? g_strdup("called here, in a macro that nothing in the tree uses")
                            : g_strdup_printf("called here, in '%s'", caller->name);
}

char *describe_lanes(uint32_t lanes)
{
    int first = __builtin_ctz(lanes), last = WARP - 1 - __builtin_clz(lanes),
        count = __builtin_popcount(lanes);
    if (count == 1)
        return g_strdup_printf("lane %d", first);
    return count == last - first + 1 ? g_strdup_printf("lanes %d to %d", first, last)
                                     : g_strdup_printf("%d lanes (0x%08x)", count, lanes);
}
