// Reads from a template's tokens whose member a call names: `Scan(storage).sum(v)`, `scan.sum(v)` or
// `Scan::sum(v)`. Typedefs are followed, also through `Outer<T>::Inner` and `If<c, A, B>::Type`.
#include "lib/limits.h"
#include "lib/model/linker.h"

typedef struct {
    const Stream *stream;
    const Declaration *caller;
    bool in_body; // the caller's own typedefs are in sight, and not only those of its class
    GPtrArray *names;
} Reader;

static bool read_type(const Reader *r, uint32_t first, uint32_t end, int depth);

// In a type, unlike for piece_closing_angle, `&&` is no sign of a comparison: `If<(A) && (B), X, Y>`.
static uint32_t closing_angle(const Stream *stream, uint32_t open, uint32_t end)
{
    int depth = 0;
    for (uint32_t at = open; (at = piece_find(stream, at, end, "< > >>")) < end; at++)
        if ((depth += piece_is(stream, at, "<") ? 1 : -(int)strlen(piece_text(stream, at))) <= 0)
            return at;
    return NOWHERE;
}

static bool is_type_parameter(const Reader *r, const char *name)
{
    const Index *index = r->caller->module->index;
    g_autoptr(GPtrArray) parameters = g_ptr_array_new();
    item_add_template_parameters(index, index_item_at(index, r->caller->body), parameters);
    // Those of a class whose member is defined outside it.
    if (r->caller->class_name)
        item_add_template_parameters(index, index_item_at(index, r->caller->class_last), parameters);
    return g_ptr_array_find(parameters, name, NULL) ||
           (r->caller->is_lambda && piece_is(r->stream, piece_partner(r->stream, r->caller->first) + 1, "<"));
}

// Whether an alias or a function that the caller may see has the name, beyond the aliases of its own class.
static bool may_be_no_class(const Reader *r, uint32_t at)
{
    const char *name = piece_text(r->stream, at);
    const Index *index = r->caller->module->index;
    const Item *own = r->caller->class_name ? index_item_at(index, r->caller->class_last) : NULL;
    EACH (Item, definer, index_definers(index, name)) {
        const bool is_function =
            piece_text(r->stream, definer->name) == name && !definer->members && definer->owner != name;
        if (definer->is_alias &&
            (piece_is(r->stream, at + 1, "<") ? definer->is_template : piece_is(r->stream, at - 1, "::")))
            return true;
        bool is_in_sight = !definer->parent || (definer->parent == own && is_function);
        for (const Item *class = own; class; class = class->parent)
            is_in_sight |= class->bases != NOWHERE || (class->parent && definer->parent == class->parent);
        if (is_in_sight && (is_function || (definer->is_alias && !(own && definer->parent == own))))
            return true;
    }
    return false;
}

// Reads each alias of that name that is in sight at `end`. False if one cannot be read.
static bool read_aliases(const Reader *r, const char *name, uint32_t first, uint32_t end, int depth)
{
    for (uint32_t at = first; at < end; at++) {
        uint32_t scope_end = piece_is(r->stream, at, "{") ? piece_partner(r->stream, at) : NOWHERE;
        at = scope_end < end ? scope_end : at;
        bool is_typedef = piece_is(r->stream, at, "typedef");
        if (!is_typedef && !piece_is(r->stream, at, "using"))
            continue;
        uint32_t semicolon = piece_find(r->stream, at, end, ";");
        // Under an #if that the caller is not under, another build may have another alias.
        const Piece *alias = piece_at(r->stream, at), *user = piece_at(r->stream, r->caller->body);
        bool is_sure = piece_token(alias)->arm == piece_token(piece_at(r->stream, first))->arm ||
                       (r->in_body && alias->outline == user->outline &&
                        arm_within(alias->outline, piece_token(user)->arm, piece_token(alias)->arm));
        if (piece_is(r->stream, is_typedef ? semicolon - 1 : at + 1, name) &&
            !(is_sure && read_type(r, at + (is_typedef ? 1 : 3), semicolon - is_typedef, depth + 1)))
            return false;
    }
    return true;
}

// `Policy::Scan` and `Traits<T>::Scan` may stand for any class, whatever else is called Scan.
static bool is_dependent_member(const Reader *r, uint32_t at)
{
    for (; piece_is(r->stream, at - 1, "::"); at -= 2)
        if (among(piece_text(r->stream, at - 2), "> >>") || piece_is(r->stream, at - 3, "typename") ||
            is_type_parameter(r, piece_text(r->stream, at - 2)))
            return true;
    return false;
}

static bool read_name(const Reader *r, uint32_t at, int depth)
{
    const Declaration *caller = r->caller;
    const char *name = piece_text(r->stream, at);
    bool is_plain = !piece_is(r->stream, at - 1, "::") && !piece_is(r->stream, at + 1, "<");
    guint known = r->names->len;
    if (piece_at(r->stream, at)->kind != TOKEN_NAME || is_type_parameter(r, name) ||
        is_dependent_member(r, at) || expansion_at(r->stream, piece_at(r->stream, at)->context)->varies)
        return false;
    if (is_plain && r->in_body && !read_aliases(r, name, caller->body, MIN(at, caller->last), depth))
        return false;
    if (is_plain && r->names->len == known && caller->class_name &&
        !read_aliases(r, name, caller->class_first, caller->class_last, depth))
        return false;
    if (r->names->len > known)
        return true;
    g_ptr_array_add(r->names, (char *)name);
    return !among(piece_text(r->stream, at - 1), ". ->") && !may_be_no_class(r, at);
}

static bool read_choice(const Reader *r, uint32_t open, uint32_t close, int depth)
{
    uint32_t second = piece_next_comma(r->stream, open + 1, close) + 1;
    uint32_t third = second < close ? piece_next_comma(r->stream, second, close) + 1 : NOWHERE;
    return third < close && piece_next_comma(r->stream, third, close) == close &&
           read_type(r, second, third - 1, depth + 1) && read_type(r, third, close, depth + 1);
}

// `Outer<...>::Inner`, in each specialisation of Outer.
static bool read_nested(const Reader *r, const char *outer, const char *inner, int depth)
{
    const guint before = r->names->len;
    EACH (Item, class, index_definers(r->caller->module->index, outer)) {
        const uint32_t last = piece_partner(r->stream, class->body);
        const Declaration member = {.module = r->caller->module,
                                    .class_name = outer,
                                    .class_first = class->first,
                                    .class_last = last,
                                    .first = class->first,
                                    .body = class->body};
        const guint known = r->names->len;
        if (class->members && (!read_aliases(&(Reader){r->stream, &member, false, r->names}, inner,
                                             class->first, last, depth) ||
                               r->names->len == known))
            return false;
    }
    return r->names->len > before;
}

static bool read_type(const Reader *r, uint32_t first, uint32_t end, int depth)
{
    const Stream *stream = r->stream;
    while (among(piece_text(stream, first), "typename const ::"))
        first++;
    while (first + 2 < end && piece_is(stream, first + 1, "::"))
        first += 2;
    if (first >= end || depth > limits[LIMIT_ALIAS_DEPTH])
        return false;
    uint32_t last = piece_is(stream, first + 1, "<") ? closing_angle(stream, first + 1, end) : first;
    if (last == end - 1)
        return read_name(r, first, depth);
    if (last != end - 3 || is_type_parameter(r, piece_text(stream, first)) ||
        !piece_is(stream, end - 2, "::"))
        return false;
    g_autofree char *outer = g_ascii_strdown(piece_text(stream, first), -1);
    return among(outer, "if if_ if_c conditional") && among(piece_text(stream, end - 1), "type Type")
               ? read_choice(r, first + 1, last, depth)
               : read_nested(r, piece_text(stream, first), piece_text(stream, end - 1), depth);
}

// Where the caller's class declares the field, if it does so once and in every build; else NOWHERE.
static uint32_t declaration_of_field(const Declaration *caller, const char *name)
{
    const Stream *stream = caller->module->stream;
    const Item *class = caller->class_name ? index_item_at(caller->module->index, caller->class_last) : NULL;
    const Item *found = NULL;
    EACH (Item, member, index_definers(caller->module->index, name)) {
        if (!class || member->parent != class)
            continue;
        if (found || !item_is_field(member))
            return NOWHERE;
        found = member;
    }
    const uint32_t at = found ? found->last - 1 : NOWHERE;
    return found && piece_is(stream, at, name) && !piece_at(stream, at)->context &&
                   piece_token(piece_at(stream, at))->arm == piece_token(piece_at(stream, class->body))->arm
               ? at
               : NOWHERE;
}

uint32_t receiver_name(const Function *caller, const Node *node)
{
    const Stream *stream = function_stream(caller);
    const Node *object = node->call->object;
    uint32_t link = node->at - 1 - piece_is(stream, node->at - 1, "template");
    if (node->call->qualified)
        return called_name(stream, link);
    if (piece_is(stream, link, ".") && piece_is(stream, link - 1, ")"))
        return called_name(stream, piece_partner(stream, link - 1));
    uint32_t declared =
        object && object->kind == NODE_VARIABLE ? caller->variables[object->value].at : NOWHERE;
    const bool is_own_field = object && object->kind == NODE_FIELD &&
                              object->kids[0]->kind == NODE_VARIABLE && !object->kids[0]->value &&
                              !caller->declaration->is_lambda && piece_is(stream, link, ".") &&
                              !piece_is(stream, link - 2, "::");
    if (is_own_field)
        declared = declaration_of_field(caller->declaration, object->name);
    return declared == NOWHERE ? NOWHERE
                               : called_name(stream, declared - piece_is(stream, declared - 1, "&"));
}

GPtrArray *classes_named(const Function *caller, uint32_t name)
{
    Reader r = {function_stream(caller), caller->declaration,
                caller->declaration->first <= name && name <= caller->declaration->last, g_ptr_array_new()};
    if (name != NOWHERE && !read_name(&r, name, 0))
        g_ptr_array_set_size(r.names, 0);
    return r.names;
}
