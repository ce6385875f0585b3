// What the host code around a launch says of a number. A witness must not use one that the launch rules out:
// under `case 128:` the variable of the switch is 128, and `big ? 1024 : 768` is one of the two.
#include "lib/lockstep/machine.h"
#include "lib/pp/condition.h"

enum { DEEPEST_DEFINITION = 6 };

static bool is_variable(const Node *node, int64_t variable)
{
    node = node_uncast(node);
    while (node->kind == NODE_FIELD)
        node = node->kids[0];
    return node->kind == NODE_VARIABLE && node->value == variable;
}

typedef struct {
    int64_t variable;
    const Node *launch, *value;
    bool is_written;
} Definitions;

static bool holds(const Node *outer, const Node *inner)
{
    return outer && outer->first <= inner->first && inner->last <= outer->last;
}

// NULL unless one label alone leads to the launch.
static const Node *case_above(const Node *body, const Node *launch)
{
    const Node *label = NULL;
    bool falls = false;
    EACH_CHILD (kid, body) {
        if (holds(kid, launch))
            return label;
        if (kid->kind == NODE_CASE)
            label = !falls && kid->count ? kid->kids[0] : NULL;
        const Node *last = kid->kind == NODE_BLOCK && kid->count ? kid->kids[kid->count - 1] : kid;
        falls = last->kind != NODE_BREAK && last->kind != NODE_RETURN;
    }
    return NULL;
}

static bool find_definitions(Node *node, void *context)
{
    Definitions *found = context;
    const Node *test = node->kind == NODE_IF || node->kind == NODE_SWITCH ? node->kids[PART_TEST] : NULL;
    test = test && holds(node->kids[PART_BODY], found->launch) ? node_uncast(test) : NULL;
    const Node *tested = !test                                                 ? NULL
                         : node->kind == NODE_SWITCH                           ? test
                         : test->kind == NODE_BINARY && same(test->name, "==") ? node_uncast(test->kids[0])
                                                                               : NULL;
    if (tested && tested->kind == NODE_VARIABLE && tested->value == found->variable)
        found->value = tested == test ? case_above(node->kids[PART_BODY], found->launch) : test->kids[1];
    if (node->kind == NODE_DECLARE && node->value == found->variable && node->count)
        found->value = node->kids[0];
    if (node->kind == NODE_ASSIGN || node->kind == NODE_ADDRESS || node->kind == NODE_CLOBBER)
        found->is_written |= is_variable(node->kids[0], found->variable);
    return true;
}

const Node *launch_definition(Use launch, const Node *node)
{
    node = node_uncast(node);
    Definitions found = {node->value, launch.node, NULL, false};
    if (node->kind == NODE_VARIABLE)
        function_walk(launch.function, find_definitions, &found);
    return found.value && !found.is_written ? node_uncast(found.value) : node;
}

static bool value_of(Setup *setup, const Node *spelled, int depth, int64_t *value)
{
    const Node *node = launch_definition(setup->root.launch, spelled);
    int64_t left = 0, right = 0;
    if (depth > DEEPEST_DEFINITION)
        return false;
    if (node->kind == NODE_CONSTANT || (node->kind == NODE_UNIFORM && node->has_usual_value)) {
        *value = node->value;
        return true;
    }
    if ((node->kind == NODE_VARIABLE || node->kind == NODE_FIELD) && node->last != NOWHERE &&
        name_suggests_warp_size(piece_text(function_stream(setup->root.launch.function), node->last))) {
        *value = WARP;
        return true;
    }
    Vector constant;
    if (node->kind == NODE_UNIFORM &&
        template_value(setup, (Use){setup->root.launch.function, (Node *)node}, NULL, &constant)) {
        *value = constant.at[0];
        return true;
    }
    if (node->kind == NODE_BINARY)
        return value_of(setup, node->kids[0], depth + 1, &left) &&
               value_of(setup, node->kids[1], depth + 1, &right) &&
               operator_apply(node->name, left, right, value);
    if (node->kind == NODE_CHOICE && node->count == 3) {
        if (!value_of(setup, node->kids[0], depth + 1, &left))
            left = (int64_t)(setup->seed & 1);
        return value_of(setup, node->kids[left ? 1 : 2], depth + 1, value);
    }
    return node != node_uncast(spelled) && value_of(setup, node, depth + 1, value);
}

bool launch_value(Setup *setup, const Node *node, int64_t *value)
{
    return value_of(setup, node, 0, value);
}

const Node *launch_extent(Use launch, int axis)
{
    const Node *block = launch.node && launch.node->call->launches ? launch.node->call->block : NULL;
    const Node *shape = block ? launch_definition(launch, block) : NULL;
    if (shape && shape->kind == NODE_AGGREGATE)
        return axis < shape->count ? node_uncast(shape->kids[axis]->kids[0]) : NULL;
    return block && !axis && block->type.kind == TYPE_INTEGER ? node_uncast(block) : NULL;
}

static char *block_text(Use launch)
{
    const Node *block = launch.node && launch.node->call->launches ? launch.node->call->block : NULL;
    return block && block->first != NOWHERE
               ? stream_quote(function_stream(launch.function), block->first, block->last)
               : NULL;
}

GArray *lockstep_launches_alike(Root root)
{
    GArray *alike = g_array_new(FALSE, FALSE, sizeof(Use));
    g_array_append_val(alike, root.launch);
    g_autofree char *block = block_text(root.launch);
    EACH_ITEM (Use, other, root.function->declaration->routine->callers) {
        g_autofree char *its_block = block && other->node != root.launch.node ? block_text(*other) : NULL;
        if (its_block && same(block, its_block) &&
            g_ptr_array_find(other->node->call->targets, root.function, NULL))
            g_array_append_val(alike, *other);
    }
    return alike;
}

static bool names_threads(const char *name)
{
    return strcasestr(name, "thread") || strcasestr(name, "block") || strcasestr(name, "warp") ||
           strcasestr(name, "tile") || strcasestr(name, "tpb") || strlen(name) <= 2;
}

// Whether the number is a size of the data, perhaps divided or capped. Whoever calls the launcher may have
// rounded one that is named for threads.
static bool is_size_of_data(Use launch, const Node *spelled, int depth)
{
    const Node *node = launch_definition(launch, spelled);
    const Stream *stream = function_stream(launch.function);
    if (depth > DEEPEST_DEFINITION || node->last == NOWHERE)
        return false;
    if (node->kind == NODE_BINARY)
        return among(node->name, "/ >>") && node_uncast(node->kids[1])->kind == NODE_CONSTANT &&
               is_size_of_data(launch, node->kids[0], depth + 1);
    if (node->kind == NODE_CALL && same(node->name, "min") && node->count == 2)
        return is_size_of_data(
            launch, node->kids[launch_definition(launch, node->kids[0])->kind == NODE_CONSTANT], depth + 1);
    const char *name = piece_text(stream, node_uncast(spelled)->last);
    const bool is_parameter =
        node->kind == NODE_VARIABLE && node->value && node->value <= launch.function->parameter_count;
    const bool is_extent = node->kind == NODE_CALL && node->name && !names_threads(node->name) &&
                           (strcasestr(node->name, "size") || same(node->name, "numel"));
    Definitions found = {node->value, launch.node, NULL, false};
    if (is_parameter)
        function_walk(launch.function, find_definitions, &found);
    name = is_parameter ? piece_text(stream, node->last) : name;
    return (is_parameter ? !found.is_written && !names_threads(name) : is_extent) &&
           launch_tested_multiple(launch.function, name) == 1;
}

bool lockstep_block_may_be_ragged(Root root)
{
    const Node *extent = root.shape.size[0] || root.shape.x_align >= trailing_zeros(WARP)
                             ? NULL
                             : launch_extent(root.launch, 0);
    return extent && root.shape.size[1] == 1 && root.shape.size[2] == 1 &&
           is_size_of_data(root.launch, extent, 0);
}
