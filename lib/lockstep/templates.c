// A template that has no instance is run as written. Its parameters then take what the call or the launch
// spells, as in `reduce<T, 256><<<...>>>`, or their defaults.
#include "lib/lockstep/machine.h"
#include "lib/pp/condition.h"

enum { DEEPEST_FORWARDING = 12 };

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

// The call that led to a function: in the run, or else the launch, or else one of the host's calls above
// that.
static Use call_of(const Machine *m, const Function *function, const Caller *caller)
{
    const GArray *callers = function->declaration->routine->callers;
    if (caller || function == m->setup.root.function)
        return caller ? caller->call : m->setup.root.launch;
    return callers->len ? g_array_index(callers, Use, m->setup.seed % callers->len) : (Use){0};
}

static bool piece_value(const Machine *m, const Function *function, const Caller *caller, uint32_t piece,
                        int depth, int64_t *value)
{
    const Declaration *declaration = function->declaration;
    const char *text = piece_text(function_stream(function), piece);
    *value = same(text, "true");
    if (among(text, "true false") || integer_literal(text, value))
        return true;
    uint32_t fallback = NOWHERE, first = 0, end = 0;
    int position = depth < DEEPEST_FORWARDING ? find_parameter(function, text, &fallback) : -1;
    const Use call = position < 0 ? (Use){0} : call_of(m, function, caller);
    if (!call.node || !piece_is(function_stream(call.function), call.node->at, declaration->name))
        return false;
    if (find_item(function_stream(call.function), call.node->at + 1, position, &first, &end))
        return end == first + 1 &&
               piece_value(m, call.function, caller ? caller->outer : NULL, first, depth + 1, value);
    // An argument that is left out may be deduced instead.
    bool is_deducible = false;
    for (uint32_t at = declaration->open; at < declaration->close; at++)
        is_deducible |= piece_is(function_stream(function), at, text);
    return fallback != NOWHERE && !is_deducible &&
           piece_value(m, function, caller, fallback, depth + 1, value);
}

bool machine_template_argument(const Machine *m, const Node *node, int64_t *value)
{
    return m->setup.seeks_witness && node->first == node->last && m->frame->function->is_pattern &&
           piece_at(function_stream(m->frame->function), node->first)->kind == TOKEN_NAME &&
           piece_value(m, m->frame->function, m->callers, node->first, 0, value);
}
