// A loop is cut short after a few trips, but some code in it runs only now and then:
//
//   if (i % 256 == 0) ...        if (++pending == 100) ...
//
// So the counter is moved to just before such a number, and a few more trips are run.
#include "lib/lockstep/machine.h"

enum { MOST_MARKS = 2 };

// A number that a counter is compared with, or a period of it.
typedef struct {
    int64_t counter, number;
    bool repeats;
} Mark;

typedef struct {
    Machine *m;
    GHashTable *stepped, *reset; // variables that the loop counts (-> whether down), and that it assigns
    int64_t found;
    Mark marks[MOST_MARKS];
    int count;
} Survey;

static bool find_counters(Node *node, void *context)
{
    Survey *survey = context;
    if (node->kind == NODE_ASSIGN && node->kids[0]->kind == NODE_VARIABLE && node->kids[0]->value)
        g_hash_table_insert(among(node->name, "+ -") ? survey->stepped : survey->reset,
                            GSIZE_TO_POINTER(node->kids[0]->value), GINT_TO_POINTER(same(node->name, "-")));
    return true;
}

static bool find_counter(Node *node, void *context)
{
    Survey *survey = context;
    if (node->kind == NODE_VARIABLE && g_hash_table_contains(survey->stepped, GSIZE_TO_POINTER(node->value)))
        survey->found = node->value;
    return node->kind != NODE_INDEX;
}

static bool is_ahead(const Survey *survey, Mark mark, int64_t value)
{
    const bool falls = g_hash_table_lookup(survey->stepped, GSIZE_TO_POINTER(mark.counter)) != NULL;
    return falls ? !mark.repeats && value >= mark.number : value <= mark.number;
}

static bool find_mark(Node *node, void *context)
{
    Survey *survey = context;
    const Node *right = node->kind == NODE_BINARY ? node_uncast(node->kids[1]) : NULL;
    if (!right || !among(node->name, "% & == != >= > <= <") || survey->count == MOST_MARKS ||
        (right->kind != NODE_CONSTANT && !right->has_usual_value))
        return true;
    survey->found = 0;
    node_walk(node->kids[0], find_counter, survey);
    const Vector *value = survey->found ? &machine_variable(survey->m, survey->found)->value : NULL;
    const Mark mark = {survey->found, right->value + same(node->name, "&"), among(node->name, "% &")};
    if (value && !value->made && vector_is_uniform(survey->m, value) && mark.number < INT32_MAX &&
        mark.number > INT32_MIN && is_ahead(survey, mark, value->at[first_lane(survey->m->present)]))
        survey->marks[survey->count++] = mark;
    return true;
}

static bool find_tests(Node *node, void *survey)
{
    if (node->kind == NODE_IF && node->kids[PART_TEST])
        node_walk(node->kids[PART_TEST], find_mark, survey);
    return node->kind >= NODE_BLOCK && node->kind != NODE_LOOP;
}

void machine_run_late_trips(Machine *m, Node *loop, bool (*run_trip)(Machine *m, Node *loop))
{
    g_autoptr(GHashTable) stepped = g_hash_table_new(NULL, NULL), reset = g_hash_table_new(NULL, NULL);
    Survey survey = {.m = m, .stepped = stepped, .reset = reset};
    node_walk(loop, find_counters, &survey);
    node_walk(loop->kids[PART_BODY], find_tests, &survey);
    for (const Mark *mark = survey.marks; mark < survey.marks + survey.count; mark++) {
        // What comes again has to be seen twice, as it may clash with itself.
        const bool is_reset = g_hash_table_contains(reset, GSIZE_TO_POINTER(mark->counter));
        for (int round = 1; round <= 1 + (mark->repeats || is_reset); round++) {
            for (int step = -1; step <= (mark->repeats ? 0 : 2); step++) {
                const Vector value = vector_of(mark->number * (mark->repeats ? round : 1) + step, 0);
                vector_blend(&machine_variable(m, mark->counter)->value, &value, m->present);
                m->has_skipped_trips = true;
                if (!run_trip(m, loop))
                    return;
            }
        }
    }
}
