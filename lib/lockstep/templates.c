// A template that has no instance is run as written. Its parameters then take what the call or the launch
// spells, as in `reduce<T, 256><<<...>>>`, or their defaults.
#include "lib/lockstep/machine.h"
#include "lib/pp/condition.h"

// The pieces [first, end) of item `position` in the angle brackets at `open`. False if there is none.
static bool find_item(const Stream *stream, uint32_t open, int position, uint32_t *first, uint32_t *end)
{
    uint32_t close = piece_closing_angle(stream, open, stream->count);
    *end = open;
    for (int i = 0; i <= position; i++) {
        if (close == NOWHERE || *end >= close)
            return false;
        *first = *end + 1;
        *end = piece_next_comma(stream, *first, close);
    }
    return *first < *end;
}

// The position of `name` in the function's own template head, or -1. `*fallback` is its default's one piece.
static int find_parameter(const Function *function, const char *name, uint32_t *fallback)
{
    const Stream *stream = function_stream(function);
    const Declaration *declaration = function->declaration;
    uint32_t at = declaration->first;
    if (!piece_is(stream, at, "template") || declaration->is_specialisation)
        return -1;
    for (int position = 0; !piece_is(stream, at, ">") && at < declaration->at; position++) {
        uint32_t first = at + 1 + !position;
        at = piece_find(stream, first, declaration->at, ", > < ...");
        if (!among(piece_text(stream, at), ", >"))
            return -1;
        uint32_t equals = piece_find(stream, first, at, "=");
        *fallback = equals + 2 == at ? equals + 1 : NOWHERE;
        if (piece_is(stream, equals - 1, name))
            return position;
    }
    return -1;
}

static bool piece_value(const Machine *m, const Function *function, const Caller *caller, uint32_t piece,
                        int64_t *value)
{
    const char *text = piece_text(function_stream(function), piece);
    *value = same(text, "true");
    if (among(text, "true false") || integer_literal(text, value))
        return true;
    uint32_t fallback = NOWHERE, first = 0, end = 0;
    int position = function->is_pattern ? find_parameter(function, text, &fallback) : -1;
    const Use call = caller ? caller->call : function == m->setup.root.function ? m->setup.launch : (Use){0};
    if (position < 0 || !call.node)
        return false;
    const Stream *stream = function_stream(call.function);
    if (!piece_is(stream, call.node->at, function->declaration->name))
        return false;
    if (find_item(stream, call.node->at + 1, position, &first, &end))
        return end == first + 1 && piece_value(m, call.function, caller ? caller->outer : NULL, first, value);
    // An argument that is left out may be deduced instead.
    bool is_deducible = false;
    for (uint32_t at = function->declaration->open; at < function->declaration->close; at++)
        is_deducible |= piece_is(function_stream(function), at, text);
    return fallback != NOWHERE && !is_deducible && piece_value(m, function, caller, fallback, value);
}

bool machine_template_argument(const Machine *m, const Node *node, int64_t *value)
{
    return m->setup.seeks_witness && node->first == node->last && m->frame->function->is_pattern &&
           piece_at(function_stream(m->frame->function), node->first)->kind == TOKEN_NAME &&
           piece_value(m, m->frame->function, m->callers, node->first, value);
}
