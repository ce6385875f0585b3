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
