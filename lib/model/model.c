#include "lib/model/model.h"
#include "lib/cuda/primitives.h"

void node_walk(Node *node, bool (*visit)(Node *node, void *context), void *context)
{
    if (!node || !visit(node, context))
        return;
    if (node->call) {
        node_walk(node->call->object, visit, context);
        node_walk(node->call->configuration, visit, context);
        node_walk(node->call->block, visit, context);
        node_walk(node->call->implied, visit, context);
    }
    EACH_CHILD (kid, node)
        node_walk(kid, visit, context);
}

void function_walk(const Function *function, bool (*visit)(Node *node, void *context), void *context)
{
    node_walk(function->initialisers, visit, context);
    node_walk(function->body, visit, context);
}

GArray *parameters_of(const Stream *stream, uint32_t open, uint32_t close)
{
    GArray *parameters = g_array_new(FALSE, FALSE, sizeof(Parameter));
    if (open == NOWHERE || close == NOWHERE || (open + 2 == close && piece_is(stream, open + 1, "void")))
        return parameters;
    for (uint32_t at = open + 1; at < close;) {
        uint32_t end = piece_next_comma(stream, at, close), equals = piece_find(stream, at, end, "=");
        uint32_t name = equals - 1;
        while (piece_is(stream, name, "]"))
            name = piece_partner(stream, name) - 1;
        if (piece_is(stream, name, ")") && among(piece_text(stream, name - 2), "& *") &&
            piece_is(stream, name - 3, "("))
            name--; // T (&cells)[4]
        uint32_t type = at;
        while (among(piece_text(stream, type), "const volatile struct enum union"))
            type++;
        bool named = name > type && name < end && piece_at(stream, name)->kind == TOKEN_NAME &&
                     !piece_is(stream, name - 1, "::") &&
                     !among(piece_text(stream, name), "int char short long unsigned const float double");
        Parameter parameter = {at, equals - 1, equals, end, named ? name : NOWHERE};
        g_array_append_val(parameters, parameter);
        at = end + 1;
    }
    return parameters;
}

bool nodes_spelled_alike(const Stream *stream, const Node *a, const Node *b)
{
    bool alike = a->first != NOWHERE && b->first != NOWHERE && a->last - a->first == b->last - b->first;
    for (uint32_t i = 0; alike && i <= a->last - a->first; i++)
        alike = piece_is(stream, a->first + i, piece_text(stream, b->first + i));
    return alike;
}

// Without its name and qualifiers; empty if there is no such parameter.
static char *parameter_type(const Declaration *declaration, guint index)
{
    const Stream *stream = declaration->module->stream;
    g_autoptr(GArray) list = parameters_of(stream, declaration->open, declaration->close);
    const Parameter parameter = index < list->len ? g_array_index(list, Parameter, index) : (Parameter){0};
    GString *type = g_string_new(NULL);
    for (uint32_t at = parameter.first; at < parameter.equals; at++)
        if (at != parameter.name && !among(piece_text(stream, at), "const &"))
            g_string_append(type, piece_text(stream, at));
    return g_string_free(type, FALSE);
}

bool has_sync_twin(const Declaration *legacy)
{
    g_autofree char *name = g_strconcat(legacy->name, "_sync", NULL), *type = parameter_type(legacy, 0);
    for (const Declaration *other = legacy->module->declarations; other; other = other->next) {
        g_autofree char *others =
            same(other->name, name) && same(other->scope, legacy->scope) ? parameter_type(other, 1) : NULL;
        if (others && same(others, type))
            return true;
    }
    return false;
}

size_t sync_form_stem(const char *name)
{
    const char *ending = g_strrstr(name, "_sync");
    ending = ending ? ending : g_strrstr(name, "Sync");
    if (!ending || primitive_find(name))
        return 0;
    const char *number = strchr(ending, 'c') + 1;
    return number[strspn(number, G_CSET_DIGITS)] ? 0 : (size_t)(ending - name);
}
