// Objects whose parts get values without a constructor: braced lists, default member initialisers and
// structured bindings.

#include "lib/limits.h"
#include "lib/lower/lowering.h"

static enum CXVisitorResult collect_field(CXCursor field, CXClientData fields)
{
    g_array_append_val(fields, field);
    return CXVisit_Continue;
}

static GArray *fields_of(CXType type)
{
    GArray *fields = g_array_new(FALSE, FALSE, sizeof(CXCursor));
    if (type_from(type).kind == TYPE_RECORD)
        clang.Type_visitFields(clang.getCanonicalType(type), collect_field, fields);
    return fields;
}

static bool has_untracked_field(const Lowering *l, const GArray *fields)
{
    EACH_ITEM (CXCursor, field, fields) {
        uint32_t at = cursor_piece(l->parse, *field);
        if (at != NOWHERE && g_hash_table_contains(l->parse->overlapping, piece_text(l->stream, at)))
            return true;
    }
    return false;
}

// libclang shows a list as it is written, without the constructors and operators that convert its elements.
static void imply_element_constructors(Lowering *l, CXType type, const GArray *fields, Node *list)
{
    bool converts = false, has_objects = false;
    EACH_CHILD (element, list) {
        const bool is_object = element->type.kind == TYPE_RECORD && !piece_is(l->stream, element->first, "{");
        converts |= !is_object;
        has_objects |= is_object;
    }
    Node *conversion = has_objects ? imply_conversion(l, list) : NULL;
    if (conversion)
        node_add(l, list, conversion);
    for (guint i = 0; converts && i < MAX(fields->len, 1); i++) {
        CXType part = fields->len ? clang.getCursorType(cursor_at(fields, i)) : type;
        TypeKind kind = type_from(part).kind;
        Node *implied = (kind == TYPE_RECORD && fields->len) || kind == TYPE_ARRAY
                            ? imply_special(l, SPECIAL_ANY_CONSTRUCTOR, part, list->first, list->first)
                            : NULL;
        if (implied)
            node_add(l, list, implied);
    }
}

static bool leaves_out_braces(const GArray *fields, const Node *list)
{
    for (int i = 0; i < list->count; i++) {
        TypeKind kind = type_from(clang.getCursorType(cursor_at(fields, (guint)i))).kind;
        if ((kind == TYPE_RECORD || kind == TYPE_ARRAY) && list->kids[i]->type.kind != kind)
            return true;
    }
    return false;
}

static bool has_bases(const Lowering *l, CXType type)
{
    const uint32_t name = cursor_piece(l->parse, clang.getTypeDeclaration(clang.getCanonicalType(type)));
    return name != NOWHERE &&
           piece_is(l->stream, piece_find(l->stream, name, l->stream->count, ": { ;"), ":");
}

// An element of another kind may keep a reference to what it is made of.
static bool holds_only_numbers(CXType type)
{
    while (type_from(type).kind == TYPE_ARRAY)
        type = clang.getArrayElementType(clang.getCanonicalType(type));
    return type_from(type).kind != TYPE_RECORD && type_from(type).kind != TYPE_UNKNOWN;
}

static bool has_unsure_layout(const Lowering *l, CXType type)
{
    uint32_t first, last;
    return cursor_range(l->parse, clang.getTypeDeclaration(clang.getCanonicalType(type)), &first, &last) &&
           slice_marked(l->parse->slice, first, MIN(first + 2, last), MARK_UNSURE);
}

Node *lower_list(Lowering *l, CXType type, Node *list)
{
    Type kind = type_from(type);
    g_autoptr(GArray) fields = fields_of(type);
    // `{x}` may bind a reference to x itself.
    const Type only = list->count == 1 ? list->kids[0]->type : (Type){0};
    if (kind.kind == TYPE_INTEGER && only.kind == kind.kind && only.bits == kind.bits &&
        only.is_signed == kind.is_signed && list->kids[0]->kind >= NODE_VARIABLE)
        return list->kids[0];
    // Unless every field has its own element, braces were left out or a base class comes first.
    bool one_each = kind.kind == TYPE_RECORD && !has_untracked_field(l, fields) &&
                    fields->len == (guint)list->count && !kind.is_union && !has_bases(l, type) &&
                    only.kind != TYPE_RECORD && !piece_is(l->stream, list->first + 1, ".") &&
                    !leaves_out_braces(fields, list) && !has_unsure_layout(l, type);
    int written = list->count;
    imply_element_constructors(l, type, fields, list);
    one_each &= list->count == written;
    for (int i = 0; i < written; i++) {
        Type field = one_each ? type_from(clang.getCursorType(cursor_at(fields, (guint)i))) : (Type){0};
        const bool is_converted = list->kids[i]->type.kind == TYPE_RECORD && field.kind != TYPE_RECORD;
        if (field.is_reference || is_converted || (!one_each && !holds_only_numbers(type)))
            list->kids[i] = node_around(l, NODE_CLOBBER, list->kids[i]);
        if (!one_each)
            continue;
        g_autofree char *name = string_from(clang.getCursorSpelling(cursor_at(fields, (guint)i)));
        Node *converted = node_around(l, NODE_CAST, list->kids[i]);
        converted->type = field;
        list->kids[i] = node_around(l, NODE_MEMBER, converted);
        list->kids[i]->name = arena_text(l->parse, name);
    }
    bool omits =
        !one_each && (kind.kind == TYPE_RECORD || kind.kind == TYPE_ARRAY || kind.kind == TYPE_UNKNOWN);
    Node *implied = omits ? imply_special(l, SPECIAL_DEFAULT, type, list->first, list->last) : NULL;
    if (implied)
        node_add(l, list, implied);
    list->kind = one_each                                        ? NODE_AGGREGATE
                 : kind.kind == TYPE_INTEGER && list->count == 1 ? NODE_CAST
                                                                 : NODE_VARYING;
    return list;
}

// The braced list that gave a constant variable, or a field of one, its value; or NULL.
static Node *list_behind(const Lowering *l, const Node *place)
{
    Node *list = NULL;
    if (place->kind == NODE_VARIABLE)
        list = g_array_index(l->variables, Variable, place->value).constant_value;
    const Node *outer = place->kind == NODE_FIELD && !place->overlaps ? list_behind(l, place->kids[0]) : NULL;
    if (outer && outer->kind == NODE_AGGREGATE)
        EACH_CHILD (member, outer)
            if (same(member->name, place->name) && member->kids[0]->kind == NODE_CAST)
                list = member->kids[0]->kids[0];
    return list && !list->is_variant && piece_is(l->stream, list->first, "{") ? list : NULL;
}

void track_elements(Lowering *l, Node *element)
{
    Node *list = element->kids[0]->type.kind == TYPE_ARRAY ? list_behind(l, element->kids[0]) : NULL;
    if (!list || list->kind != NODE_VARYING || list->type.kind != TYPE_ARRAY || !list->count ||
        list->count > limits[LIMIT_ELEMENTS] ||
        piece_find(l->stream, list->first + 1, list->last, "= ... {") < list->last ||
        clang.Cursor_isNull(l->cursor))
        return;
    EACH_CHILD (kid, list)
        if ((kid->type.kind != TYPE_INTEGER && kid->type.kind != TYPE_BOOL) ||
            (kid->type.kind == TYPE_INTEGER && !kid->type.is_signed && kid->kind != NODE_CONSTANT &&
             kid->type.size < list->type.step))
            return;
    for (int i = 0; !list->value && i < list->count; i++) {
        Node *kid = list->kids[i], *copy = node_around(l, NODE_DECLARE, kid);
        copy->value = variable_add_hidden(l, kid->type);
        list->kids[i] =
            node_add(l, node_around(l, NODE_SEQUENCE, copy), variable_node(l, (int)copy->value, kid->first));
        list->kids[i]->type = kid->type;
    }
    element->value = list->value = list->kids[0]->kids[0]->value;
    g_array_index(l->variables, Variable, list->value).element_count = list->count;
}

static bool has_plain_fields(const Lowering *l, CXType type, const GArray *fields)
{
    uint32_t first, last;
    if (type_from(type).kind != TYPE_RECORD || type_from(type).is_union || has_untracked_field(l, fields) ||
        l->function->is_unsure)
        return false;
    EACH_ITEM (CXCursor, field, fields) {
        uint32_t name = cursor_piece(l->parse, *field);
        Type part = type_from(clang.getCursorType(*field));
        if (part.is_reference || part.is_volatile || part.kind == TYPE_UNKNOWN || part.kind == TYPE_ARRAY ||
            (name != NOWHERE && piece_is(l->stream, name + 1, ":")))
            return false;
    }
    return !cursor_range(l->parse, clang.getTypeDeclaration(clang.getCanonicalType(type)), &first, &last) ||
           !slice_marked(l->parse->slice, first, last, MARK_UNSURE | MARK_VARIANT);
}

bool is_thread_arithmetic(const Stream *stream, uint32_t first, uint32_t last)
{
    for (uint32_t at = first; at <= last; at++) {
        const Piece *piece = piece_at(stream, at);
        if (among(piece->text, "threadIdx blockIdx blockDim gridDim") && piece_is(stream, at + 1, "."))
            at += 2;
        else if (piece->kind != TOKEN_NUMBER &&
                 !among(piece->text,
                        "( ) { } + - * / % & | ^ ~ << >> int unsigned warpSize true false nullptr __null"))
            return false;
    }
    return true;
}

Node *lower_member_defaults(Lowering *l, CXType type, uint32_t first, uint32_t last)
{
    g_autoptr(GArray) fields = fields_of(type);
    Node *object = node_new(l, NODE_AGGREGATE, first, last);
    // In host code, nothing stands for the effects of the other initialisers.
    if (l->function->declaration->is_plain_host || !has_plain_fields(l, type, fields) ||
        slice_marked(l->parse->slice, first, last, MARK_UNSURE) || has_other_type_in_other_builds(l, first))
        return NULL;
    EACH_ITEM (CXCursor, field, fields) {
        g_autoptr(GArray) children = cursor_children(*field);
        uint32_t name = cursor_piece(l->parse, *field), from, to;
        Type part = type_from(clang.getCursorType(*field));
        if (part.kind != TYPE_INTEGER || name == NOWHERE || !children->len ||
            !clang.isExpression(cursor_at(children, children->len - 1).kind) ||
            !cursor_range(l->parse, cursor_at(children, children->len - 1), &from, &to) || from < name ||
            has_error(l->parse, name, to + 1) || !is_thread_arithmetic(l->stream, from, to))
            continue;
        Node *converted =
            node_around(l, NODE_CAST, lower_expression(l, cursor_at(children, children->len - 1)));
        converted->type = part;
        node_add(l, object, node_around(l, NODE_MEMBER, converted));
        object->kids[object->count - 1]->name = piece_text(l->stream, name);
    }
    return object->count ? object : NULL;
}

// With `tuple_size`, a binding calls `get` instead. The standard library's classes are left to the tokens.
static bool binds_to_fields(const Lowering *l, CXType type)
{
    g_autofree char *spelling = string_from(clang.getTypeSpelling(clang.getCanonicalType(type)));
    for (uint32_t at = 0; at < l->stream->count; at++)
        if (piece_is(l->stream, at, "tuple_size"))
            return false;
    return !strstr(spelling, "std::");
}

Node *lower_binding(Lowering *l, CXCursor declaration, uint32_t first, uint32_t last)
{
    uint32_t open = piece_find(l->stream, first, last, "auto") + 1;
    CXType type = clang.getCursorType(declaration);
    CXCursor value = clang.Cursor_getVarDeclInitializer(declaration);
    g_autoptr(GArray) fields = fields_of(type);
    if (!piece_is(l->stream, open, "[") || open > first + 2 || clang.Cursor_isNull(value) ||
        piece_partner(l->stream, open) != open + 2 * fields->len || type_from(type).is_volatile ||
        !has_plain_fields(l, type, fields) || !binds_to_fields(l, type))
        return NULL;
    Node *whole = node_around(l, NODE_DECLARE, lower_construction(l, value, type));
    whole->value = variable_add_hidden(l, type_from(type));
    Node *all = node_add(l, node_new(l, NODE_SEQUENCE, first, last), whole);
    for (guint i = 0; i < fields->len; i++) {
        g_autofree char *name = string_from(clang.getCursorSpelling(cursor_at(fields, i)));
        Node *field = node_around(l, NODE_FIELD, variable_node(l, (int)whole->value, open)),
             *part = node_around(l, NODE_DECLARE, field);
        field->name = arena_text(l->parse, name);
        field->type = type_from(clang.getCursorType(cursor_at(fields, i)));
        part->value = variable_declare(l, open + 1 + 2 * i, field->type);
        g_array_index(l->variables, Variable, part->value).is_binding = true;
        node_add(l, all, part);
    }
    return all;
}
