#include "rules/audit.h"

static void problem_free(gpointer data)
{
    Problem *problem = data;
    g_free(problem->message);
    g_free(problem->function);
    g_free(problem->cause.message);
    g_free(problem);
}

Audit *audit_new(Program *program, unsigned rules)
{
    Audit *audit = g_new(Audit, 1);
    *audit = (Audit){program,
                     g_ptr_array_new_with_free_func(problem_free),
                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     g_hash_table_new(NULL, NULL),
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
    g_hash_table_unref(audit->full_mask);
    g_free(audit);
}

void audit_observe(void *context, const Event *event)
{
    Audit *audit = context;
    if (has_own_mask(event)) {
        bool so_far = !g_hash_table_contains(audit->full_mask, event->site) ||
                      g_hash_table_lookup(audit->full_mask, event->site);
        bool full = value_is_constant(event->mask) && (uint32_t)event->mask->constant == UINT32_MAX &&
                    !(event->mask->origin & FROM_VOTE);
        g_hash_table_insert(audit->full_mask, (Site *)event->site, GINT_TO_POINTER(so_far && full));
    }
    for (int rule = 0; rule < RULE_COUNT; rule++)
        if (rule_get(rule)->watch && audit->rules >> rule & 1)
            rule_get(rule)->watch(audit, event, &audit->states[rule]);
}

Problem *audit_report(Audit *audit, RuleId rule, const Event *event, const char *format, ...)
{
    const Stream *stream = function_stream(event->function);
    Span span = event->site ? event->site->span : visible_span(stream, event->node->first, event->node->last);
    if (!span.file ||
        !g_hash_table_add(audit->reported, g_strdup_printf("%d %u %zu", rule, span.file->id, span.offset)))
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    Problem problem = {.rule = rule,
                       .site = (Site *)event->site,
                       .span = span,
                       .message = g_strdup_vprintf(format, arguments),
                       .function = g_strdup(event->function->declaration->name),
                       .route = route_keep(event->route),
                       .repair = DEMAND_REPLACE_MASK};
    va_end(arguments);
    g_ptr_array_add(audit->problems, g_memdup2(&problem, sizeof problem));
    return audit->problems->pdata[audit->problems->len - 1];
}

void problem_add_cause(Problem *problem, const Function *function, const Node *node, const char *message)
{
    Span span = visible_span(function_stream(function), node->first, node->last);
    if (problem && span.file)
        problem->cause = (Note){span, g_strdup(message)};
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
