// The lanes stage takes a test to depend on the thread wherever it has lost track, as in a library that the
// tree lacks. --pedantic asks for more: that the source shows a way from the lane's index to the test. A mask
// that leaves out lanes asks the opposite: that the source shows all the test's operands, and no such way.
#include "lib/cuda/primitives.h"
#include "rules/masks.h"

enum { DEEPEST_SEARCH = 12 };

typedef struct {
    const Function *function;
    const Step *route; // that led into it; NULL in a callee
    GHashTable *seen;  // Variable * and Function *
    int depth;
    int64_t variable; // whose assignments are sought
    bool found;
    bool is_wary; // what cannot be followed counts as the lane's index
} Search;

static bool find_lane_index(Node *node, void *context);

static void search_in(Search *outer, const Function *function, const Step *route, Node *node)
{
    Search search = {function, route, outer->seen, outer->depth + 1, -1, false, outer->is_wary};
    if (search.depth < DEEPEST_SEARCH)
        node_walk(node, find_lane_index, &search);
    else
        search.found = search.is_wary;
    outer->found |= search.found;
}

static bool is_the_variable(const Search *search, const Node *node)
{
    while (node && (node->kind == NODE_FIELD || node->kind == NODE_INDEX || node->kind == NODE_CAST))
        node = node->kids[0];
    return node && node->kind == NODE_VARIABLE && node->value == search->variable;
}

static bool find_write(Node *node, void *context)
{
    Search *search = context;
    search->found |= node->kind == NODE_ASSIGN && is_the_variable(search, node->kids[0]);
    return !search->found;
}

// Other ways than a plain assignment in which the variable may come to differ.
static void follow_side_effects(Search *search, Node *node)
{
    if (node->kind == NODE_IF || node->kind == NODE_LOOP || node->kind == NODE_SWITCH) {
        Search inside = *search;
        node_walk(node, find_write, &inside);
        if (inside.found && node->kids[PART_TEST])
            search_in(search, search->function, search->route, node->kids[PART_TEST]);
        return;
    }
    const bool exposes = node->kind == NODE_ASM || node->kind == NODE_ADDRESS || node->kind == NODE_CLOBBER;
    EACH_CHILD (kid, node)
        search->found |= is_the_variable(search, kid) &&
                         (exposes || kid->may_be_written ||
                          (node->kind == NODE_ASSIGN && kid == node->kids[0] && kid->kind != NODE_VARIABLE));
}

static bool find_assignment(Node *node, void *context)
{
    Search *search = context;
    const bool assigns = node->kind == NODE_ASSIGN && node->kids[0]->kind == NODE_VARIABLE &&
                         node->kids[0]->value == search->variable;
    if (node->count > assigns && (assigns || (node->kind == NODE_DECLARE && node->value == search->variable)))
        search_in(search, search->function, search->route, node->kids[node->count - 1]);
    if (search->is_wary && !assigns)
        follow_side_effects(search, node);
    return !search->found;
}

static void follow_variable(Search *search, int64_t index)
{
    const Variable *variable = &search->function->variables[index];
    search->found |= search->is_wary && !index;
    if (!index || !g_hash_table_add(search->seen, (Variable *)variable))
        return;
    search->found |= variable->name && (strcasestr(variable->name, "lane") || same(variable->name, "tid"));
    const Step *call = search->route;
    while (call && call->kind != STEP_CALL)
        call = call->previous;
    if (call && call->node && index <= MIN(search->function->parameter_count, call->node->count))
        search_in(search, call->function, call->previous, call->node->kids[index - 1]);
    else if (index <= search->function->parameter_count && search->route)
        search->found |= search->is_wary && !search->function->declaration->is_kernel;
    Search assignments = *search;
    assignments.variable = index;
    function_walk(search->function, find_assignment, &assignments);
    search->found |= assignments.found;
}

static bool find_result(Node *node, void *context)
{
    Search *search = context;
    if (node->kind == NODE_RETURN)
        search_in(search, search->function, NULL, node);
    return !search->found;
}

static bool gives_warp_number(const Search *search, const Node *node)
{
    if (node->kind != NODE_BINARY || !among(node->name, "/ >>"))
        return false;
    const Node *by = node_uncast(node->kids[1]);
    if (by->kind == NODE_CONSTANT)
        return same(node->name, "/") ? by->value % WARP == 0 : by->value >= trailing_zeros(WARP);
    return by->last != NOWHERE &&
           name_suggests_warp_size(piece_text(function_stream(search->function), by->last));
}

static bool hides_its_source(const Node *node)
{
    return node->kind == NODE_VARYING ||
           (node->kind == NODE_CALL && (node->call->site || (node->call->kind != CALL_PROJECT &&
                                                             builtin_find(node->name) != BUILTIN_PURE &&
                                                             builtin_find(node->name) != BUILTIN_SYMMETRIC)));
}

static bool find_lane_index(Node *node, void *context)
{
    Search *search = context;
    search->found |= search->is_wary && hides_its_source(node);
    if (search->found || gives_warp_number(search, node) || (node->kind == NODE_CALL && node->call->site))
        return false;
    if (node->kind == NODE_VARIABLE)
        follow_variable(search, node->value);
    else if (node->kind == NODE_THREAD)
        search->found = same(node->name, "threadIdx") && !node->value;
    else if (node->kind == NODE_FIELD || node->kind == NODE_CALL)
        search->found = name_suggests_thread(node->name) || among(node->name, "tid tidx");
    EACH (Function, callee,
          node->kind == NODE_CALL && node->call->kind == CALL_PROJECT ? node->call->targets : NULL) {
        Search results = {callee, NULL, search->seen, search->depth + 1, -1, false, search->is_wary};
        if (g_hash_table_add(search->seen, callee))
            function_walk(callee, find_result, &results);
        search->found |= results.found;
    }
    return !search->found;
}

static bool search_test(const Step *branch, bool is_wary)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    Search search = {.seen = seen, .is_wary = is_wary};
    if (branch->node->kind >= NODE_BLOCK)
        return is_wary;
    search_in(&search, branch->function, branch, (Node *)branch->node);
    return search.found;
}

bool test_reads_lane(const Step *branch)
{
    return search_test(branch, false);
}

bool test_may_read_lane(const Step *branch)
{
    return search_test(branch, true);
}
