// A constructor or an operator has no `_sync` form, so its mask comes last, and a call must repeat the
// defaults that it left out. Only a literal means the same there.
#include "lib/plan/planner.h"

static bool has_overloads(const Declaration *declaration)
{
    for (const Declaration *other = declaration->module->declarations; other; other = other->next)
        if (same(other->name, declaration->name) && !same(other->identity, declaration->identity))
            return true;
    return false;
}

// NULL unless the default is one literal, in every build.
static const char *literal_default(const Declaration *declaration, int position)
{
    const Stream *stream = declaration->module->stream;
    const GArray *list = declaration->parameters;
    const Parameter *parameter = position < (int)list->len ? &g_array_index(list, Parameter, position) : NULL;
    if (!parameter || parameter->equals + 2 != parameter->end)
        return NULL;
    const Piece *value = piece_at(stream, parameter->equals + 1), *head = piece_at(stream, declaration->open);
    // With another type than the parameter's, it may suit another overload better.
    const char *type = among(value->text, "true false")                   ? "bool"
                       : !value->text[strspn(value->text, G_CSET_DIGITS)] ? "int"
                                                                          : NULL;
    const uint32_t first = parameter->first + piece_is(stream, parameter->first, "const");
    const bool has_own_type = type && piece_is(stream, first, type) && first + 2 >= parameter->equals &&
                              !piece_is(stream, parameter->last, "long");
    const bool is_literal = (value->kind == TOKEN_NUMBER || among(value->text, "true false nullptr")) &&
                            (has_own_type || !has_overloads(declaration));
    // An argument that is written takes part in deduction.
    const bool is_deduced = piece_find(stream, declaration->first, declaration->at, "=") < declaration->at;
    return is_literal && !is_deduced && !value->context && piece_token(value)->arm == piece_token(head)->arm
               ? value->text
               : NULL;
}

const char *repeat_defaults(Planner *p, Use use, const Declaration *callee, int end)
{
    const char *all = "";
    for (int i = use.node->call->written; i < end; i++) {
        const char *value = literal_default(callee, i);
        EACH (Declaration, other, family_of(callee)->declarations)
            if (!value || (other->is_first && literal_default(other, i) != value))
                return NULL;
        all = plan_text(p, "%s%s, ", all, value);
    }
    return all;
}
