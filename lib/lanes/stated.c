// What only the author knows: `// shflsync: uniform` on a test, and the [values] of the config file.
#include "lib/lanes/lanes.h"
#include "lib/pp/suppression.h"

bool is_test_stated_uniform(const Function *function, const Node *test)
{
    const Span span = test && test->first != NOWHERE
                          ? visible_span(function_stream(function), test->first, test->first)
                          : (Span){0};
    return span.file && is_stated_uniform(span);
}

static bool is_spelled(const Stream *stream, const Node *node, const char *name)
{
    for (uint32_t at = node->first; at <= node->last; at++) {
        if (!g_str_has_prefix(name, piece_text(stream, at)))
            return false;
        name += strlen(piece_text(stream, at));
    }
    return !*name;
}

static bool find_write(Node *node, void *context)
{
    int64_t *variable = context;
    const Node *place = node->kind == NODE_ASSIGN || node->kind == NODE_ADDRESS || node->kind == NODE_CLOBBER
                            ? node->kids[0]
                        : node->may_be_written ? node
                                               : NULL;
    while (place && place->kind == NODE_FIELD)
        place = place->kids[0];
    if (place && place->kind == NODE_VARIABLE && place->value == *variable)
        *variable = -1;
    return *variable >= 0;
}

// A local variable of the same name is another thing, and so is a parameter once it has been changed.
static bool comes_from_outside(const Function *function, const Node *node)
{
    while (node->kind == NODE_FIELD || node->kind == NODE_DEREFERENCE)
        node = node->kids[0];
    if (node->kind != NODE_VARIABLE)
        return node->kind == NODE_GLOBAL ? !node->shared
                                         : node->kind == NODE_VARYING || node->kind == NODE_UNIFORM;
    int64_t variable = node->value;
    if (!function->declaration->is_kernel || variable > function->parameter_count)
        return false;
    function_walk(function, find_write, &variable);
    return variable >= 0;
}

const KnownValue *lanes_stated_value(const Lanes *lanes, const Function *function, const Node *node)
{
    const GArray *values = lanes->program->sources->settings->values;
    if (!values || node->first == NOWHERE || node->type.kind > TYPE_INTEGER)
        return NULL;
    EACH_ITEM (KnownValue, known, values)
        if (is_spelled(function_stream(function), node, known->name) && comes_from_outside(function, node))
            return known;
    return NULL;
}
