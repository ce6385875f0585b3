// Tells the loops that only another thread can end: each trip reads the same places, and changes nothing.
//
//   while (turn != t) {}        do { seen = load_acquire(flag); } while (!seen);
#include "lib/lockstep/machine.h"

typedef struct {
    GHashTable *assigned; // variables
    bool works;
} Survey;

static bool idles(const Node *call)
{
    return g_str_has_prefix(call->name, "__threadfence") ||
           among(call->name, "__nanosleep clock clock64 __trap printf __assert_fail");
}

static bool find_work(Node *node, void *context)
{
    Survey *survey = context;
    const bool sets_variable =
        node->kind == NODE_ASSIGN && !node->name[0] && node->kids[0]->kind == NODE_VARIABLE;
    if (sets_variable)
        g_hash_table_add(survey->assigned, GSIZE_TO_POINTER(node->kids[0]->value));
    survey->works |= (node->kind == NODE_ASSIGN && !sets_variable) || (node->call && node->call->site);
    survey->works |= node->kind == NODE_EXPRESSION && node->count == 1 && node->kids[0]->kind == NODE_CALL &&
                     !idles(node->kids[0]);
    return true;
}

static bool find_assigned(Node *node, void *context)
{
    Survey *survey = context;
    survey->works |=
        node->kind == NODE_VARIABLE && g_hash_table_contains(survey->assigned, GSIZE_TO_POINTER(node->value));
    return true;
}

// As in `node = next[node]`.
static bool find_progress(Node *node, void *survey)
{
    if (node->kind == NODE_ASSIGN)
        node_walk(node->kids[1], find_assigned, survey);
    return true;
}

bool loop_only_waits(Node *loop)
{
    const Node *test = loop->kids[PART_TEST];
    if (!test || loop->kids[PART_STEP] || node_uncast(test)->kind == NODE_CONSTANT)
        return false;
    g_autoptr(GHashTable) assigned = g_hash_table_new(NULL, NULL);
    Survey survey = {assigned, false};
    for (ControlPart part = PART_TEST; part <= PART_BODY; part++)
        if (loop->kids[part])
            node_walk(loop->kids[part], find_work, &survey);
    node_walk(loop, find_progress, &survey);
    return !survey.works;
}
