// What a function does with a variable, where that lets the lanes stage keep track of its value.

#include "lib/lower/lowering.h"

typedef struct Ancestry {
    CXCursor cursor;
    const struct Ancestry *outer;
} Ancestry;

typedef struct {
    const Parse *parse;
    uint32_t declared;
    const Ancestry *parent;
    GHashTable *read; // pieces
    bool only_read;
} Reading;

static bool is_conversion(const Parse *parse, const Ancestry *inner)
{
    uint32_t ends[4];
    return inner->outer && inner->outer->cursor.kind == CXCursor_UnexposedExpr &&
           cursor_range(parse, inner->cursor, &ends[0], &ends[1]) &&
           cursor_range(parse, inner->outer->cursor, &ends[2], &ends[3]) && ends[0] == ends[2] &&
           ends[1] == ends[3];
}

// A scalar is read where it is converted. `a.b[i]` is read if that element is.
static bool is_read(const Parse *parse, const Ancestry *place)
{
    const Ancestry *outer = place->outer;
    TypeKind kind = type_from(clang.getCursorType(place->cursor)).kind;
    if (!outer || outer->cursor.kind == CXCursor_LambdaExpr)
        return outer != NULL;
    if (outer->cursor.kind == CXCursor_ParenExpr)
        return is_read(parse, outer);
    if (kind == TYPE_RECORD)
        return outer->cursor.kind == CXCursor_MemberRefExpr &&
               clang.getCursorReferenced(outer->cursor).kind == CXCursor_FieldDecl && is_read(parse, outer);
    if (kind == TYPE_ARRAY)
        return is_conversion(parse, place) && outer->outer &&
               outer->outer->cursor.kind == CXCursor_ArraySubscriptExpr && is_read(parse, outer->outer);
    // A conversion that adds `const` gives the place itself.
    Type converted = type_from(clang.getCursorType(outer->cursor));
    return kind != TYPE_UNKNOWN && is_conversion(parse, place) && !converted.is_const &&
           !converted.is_volatile;
}

static enum CXChildVisitResult check_use(CXCursor cursor, G_GNUC_UNUSED CXCursor parent, CXClientData data)
{
    Reading *reading = data;
    Ancestry here = {cursor, reading->parent};
    if ((cursor.kind == CXCursor_DeclRefExpr || cursor.kind == CXCursor_VariableRef) &&
        cursor_piece(reading->parse, clang.getCursorReferenced(cursor)) == reading->declared) {
        reading->only_read &= is_read(reading->parse, &here);
        g_hash_table_add(reading->read, GUINT_TO_POINTER(cursor_piece(reading->parse, cursor)));
    }
    reading->parent = &here;
    clang.visitChildren(cursor, check_use, reading);
    reading->parent = here.outer;
    return reading->only_read ? CXChildVisit_Continue : CXChildVisit_Break;
}

bool is_only_read(const Lowering *l, CXCursor cursor, const Variable *variable)
{
    g_autoptr(GHashTable) read = g_hash_table_new(NULL, NULL);
    Reading reading = {l->parse, variable->at, &(Ancestry){cursor, NULL}, read, true};
    uint32_t first, last;
    if (clang.Cursor_isNull(cursor) || !cursor_range(l->parse, cursor, &first, &last) ||
        has_error(l->parse, first, last) || slice_marked(l->parse->slice, first, last, MARK_VARIANT))
        return false;
    clang.visitChildren(cursor, check_use, &reading);
    // An error elsewhere can silently drop a use, and another instance may keep a branch that this one
    // discards.
    for (uint32_t at = MAX(first, variable->at + 1); at <= last; at++)
        if (piece_text(l->stream, at) == variable->name && !among(piece_text(l->stream, at - 1), ". -> ::") &&
            !g_hash_table_contains(read, GUINT_TO_POINTER(at)))
            return false;
    return reading.only_read;
}

static bool find_other_uses(Node *node, void *context)
{
    Function *function = context;
    if (node->kind == NODE_VARIABLE)
        function->variables[node->value].only_dereferenced = false;
    return node->kind != NODE_DEREFERENCE || node->kids[0]->kind != NODE_VARIABLE;
}

void find_lent_parameters(Function *function)
{
    for (int i = 1; i <= function->parameter_count; i++) {
        Variable *parameter = &function->variables[i];
        Type type = parameter->type;
        parameter->only_dereferenced = type.kind == TYPE_POINTER && !type.is_reference && !type.is_const &&
                                       !type.is_volatile && !parameter->untracked &&
                                       (!function->is_pattern || type.step);
    }
    function_walk(function, find_other_uses, function);
}

typedef struct {
    const Stream *stream;
    Function *function;
    GPtrArray *parameters, *integral; // names
} IntegerUses;

// The template's parameter that is the variable's whole type, or NULL.
static const char *type_parameter_of(const IntegerUses *uses, const Node *node)
{
    if ((node->kind != NODE_VARIABLE && node->kind != NODE_DECLARE) || !node->value)
        return NULL;
    const uint32_t type = uses->function->variables[node->value].at - 1;
    const char *name = piece_text(uses->stream, type);
    return !piece_at(uses->stream, type)->context && !piece_is(uses->stream, type - 1, "::") &&
                   g_ptr_array_find(uses->parameters, name, NULL)
               ? name
               : NULL;
}

static void note_integer(IntegerUses *uses, const Node *node)
{
    if (type_parameter_of(uses, node))
        g_ptr_array_add(uses->integral, (char *)type_parameter_of(uses, node));
    if (node->kind == NODE_BINARY && among(node->name, "+ - * /"))
        EACH_CHILD (operand, node)
            note_integer(uses, operand);
}

// Only code that every instance and every build compiles is evidence.
static bool find_integer_uses(Node *node, void *context)
{
    IntegerUses *uses = context;
    const Piece *body = piece_at(uses->stream, uses->function->declaration->body);
    if ((node->kind == NODE_IF && piece_is(uses->stream, node->at + 1, "constexpr")) || node->is_variant)
        return false;
    if (node->kind != NODE_INDEX && node->kind != NODE_BINARY)
        return true;
    const Piece *piece = piece_at(uses->stream, node->at);
    if (piece->context || piece_token(piece)->arm != piece_token(body)->arm)
        return false;
    if (node->kind == NODE_INDEX && node->kids[0]->type.kind == TYPE_POINTER)
        note_integer(uses, node->kids[1]);
    else if (node->kind == NODE_BINARY && among(node->name, "% & >>") &&
             node->kids[1]->type.kind == TYPE_INTEGER)
        note_integer(uses, node->kids[0]);
    return true;
}

static bool mark_integral(Node *node, void *context)
{
    IntegerUses *uses = context;
    const char *parameter = type_parameter_of(uses, node);
    if (parameter && g_ptr_array_find(uses->integral, parameter, NULL))
        node->type.is_integral = uses->function->variables[node->value].type.is_integral = true;
    return true;
}

// A type is an integer if a variable of it is the subscript of a pointer, or an operand of `%`.
void find_integral_parameters(const Parse *parse, Function *function)
{
    g_autoptr(GPtrArray) parameters = g_ptr_array_new();
    g_autoptr(GPtrArray) integral = g_ptr_array_new();
    item_add_template_parameters(parse->index, index_item_at(parse->index, function->declaration->at),
                                 parameters);
    IntegerUses uses = {parse->stream, function, parameters, integral};
    function_walk(function, find_integer_uses, &uses);
    function_walk(function, mark_integral, &uses);
}
