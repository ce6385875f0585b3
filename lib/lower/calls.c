// Lowers calls, constructions, launches and lambdas.
#include "lib/lower/lowering.h"

Node *dim3_of(Lowering *l, Node *arguments)
{
    static const char *const axes[] = {"x", "y", "z"};
    if (arguments->count == 1 && arguments->kids[0]->type.kind == TYPE_RECORD)
        return arguments->kids[0];
    Node *shape = node_new(l, NODE_AGGREGATE, arguments->first, arguments->last);
    for (int i = 0; i < 3; i++) {
        Node *size = i < arguments->count ? arguments->kids[i] : node_new(l, NODE_CONSTANT, NOWHERE, NOWHERE);
        size->value = i < arguments->count ? size->value : 1;
        node_add(l, shape, node_around(l, NODE_MEMBER, size));
        shape->kids[i]->name = axes[i];
    }
    return shape;
}

static void resolve(Lowering *l, Node *node, CXCursor function)
{
    Call *call = node->call;
    const Declaration *caller = l->function->declaration;
    bool inherited = cursor_piece(l->parse, function) != NOWHERE && clang.CXXMethod_isDefaulted(function);
    call->declaration = inherited ? NULL : declaration_for(l->parse, function);
    call->kind = call->declaration                    ? CALL_PROJECT
                 : cursor_is_stub(l->parse, function) ? CALL_BY_NAME
                                                      : CALL_EXTERNAL;
    g_autofree char *name = string_from(clang.getCursorSpelling(function));
    node->name = call->declaration                    ? call->declaration->name
                 : same(name, "shflsync_syncthreads") ? "__syncthreads"
                                                      : arena_text(l->parse, name);
    // Host code matters only on the way to a launch, and for the size of a block.
    bool matters = caller->is_device || caller->is_kernel ||
                   g_hash_table_contains(l->parse->relevant, node->name) ||
                   (call->declaration && (call->declaration->is_lambda || call->declaration->is_device));
    if (!call->declaration || !matters)
        return;
    CXCursor definition = function;
    // An error in an instance removes its body. The template as written then stands in for it.
    for (CXCursor origin = function; !clang.Cursor_isNull(origin);
         origin = clang.getSpecializedCursorTemplate(origin)) {
        definition = clang.getCursorDefinition(origin);
        if (!clang.Cursor_isNull(definition))
            break;
    }
    call->target = clang.Cursor_isNull(definition) ? NULL : function_for(l->parse, definition);
}

Node *lower_function_name(Lowering *l, CXCursor referenced, uint32_t at)
{
    Node *node = call_new(l, CALL_PROJECT, at, at);
    node->kind = NODE_FUNCTION;
    resolve(l, node, referenced);
    return node;
}

static CXCursor without_wrappers(CXCursor cursor)
{
    while (cursor.kind == CXCursor_UnexposedExpr || cursor.kind == CXCursor_ParenExpr) {
        g_autoptr(GArray) children = cursor_children(cursor);
        if (children->len != 1)
            break;
        cursor = cursor_at(children, 0);
    }
    return cursor;
}

static Node *object_of(Lowering *l, CXCursor member, uint32_t at)
{
    g_autoptr(GArray) children = cursor_children(member);
    EACH_ITEM (CXCursor, child, children) {
        uint32_t first, last;
        if (!clang.isExpression(child->kind) || (cursor_range(l->parse, *child, &first, &last) && first > at))
            continue;
        Node *object = lower_expression(l, *child);
        bool through_pointer =
            object->type.kind == TYPE_POINTER || piece_is(l->stream, object->last + 1, "->");
        return through_pointer ? node_around(l, NODE_DEREFERENCE, object) : object;
    }
    return l->function->declaration->is_lambda ? node_new(l, NODE_VARYING, at, at) : variable_node(l, 0, at);
}

static void add_arguments(Lowering *l, Node *node, CXCursor cursor, CXCursor function, int from)
{
    for (int i = from, count = clang.Cursor_getNumArguments(cursor); i < count; i++) {
        Node *argument = lower_expression(l, clang.Cursor_getArgument(cursor, (unsigned)i));
        Type parameter = type_from(clang.getArgType(clang.getCursorType(function), (unsigned)(i - from)));
        argument->may_be_written = parameter.is_reference && !parameter.is_const;
        node->call->written += argument->first != NOWHERE;
        node_add(l, node, argument);
    }
}

static void find_brackets(Lowering *l, Node *node)
{
    uint32_t open =
        among(piece_text(l->stream, node->last), ") }") ? piece_partner(l->stream, node->last) : NOWHERE;
    // A conversion has the extent of its operand, and so no brackets of its own.
    if (open == NOWHERE || open < node->first || (node->count && node->kids[0]->first <= open))
        return;
    node->open = open;
    node->close = node->last;
}

static Node *construction(Lowering *l, Node *node, CXCursor cursor, CXCursor constructor)
{
    node->call->constructs = true;
    resolve(l, node, constructor);
    add_arguments(l, node, cursor, constructor, 0);
    find_brackets(l, node);
    if (node->call->kind == CALL_PROJECT)
        return node;
    if (same(node->name, "dim3"))
        return dim3_of(l, node);
    return node->count == 1 && clang.CXXMethod_isDefaulted(constructor)
               ? node_around(l, NODE_CAST, node->kids[0])
               : node;
}

static void read_launch(Lowering *l, Node *node, const GArray *children)
{
    if (node->open == NOWHERE || !piece_is(l->stream, node->open - 1, ">>>"))
        return;
    node->call->launches = true;
    CXCursor configuration =
        children->len > 1 ? without_wrappers(cursor_at(children, 1)) : cursor_at(children, 0);
    node->call->block = clang.Cursor_getNumArguments(configuration) >= 2
                            ? lower_expression(l, clang.Cursor_getArgument(configuration, 1))
                            : node_new(l, NODE_VARYING, node->open, node->open);
}

static Node *resolved_call(Lowering *l, Node *node, CXCursor cursor, CXCursor function,
                           const GArray *children)
{
    Call *call = node->call;
    CXCursor callee = without_wrappers(cursor_at(children, 0));
    resolve(l, node, function);
    g_autofree char *name = string_from(clang.getCursorSpelling(function));
    bool is_method = function.kind != CXCursor_FunctionDecl;
    bool spelled_as_member = callee.kind == CXCursor_MemberRefExpr &&
                             clang.equalCursors(clang.getCursorReferenced(callee), function);
    bool object_first = is_method && !spelled_as_member && !clang.CXXMethod_isStatic(function) &&
                        clang.Cursor_getNumArguments(cursor) > 0;
    call->is_operator =
        g_str_has_prefix(name, "operator") && !is_name_byte(name[8]) && !same(name, "operator()");
    if (object_first)
        call->object = lower_expression(l, clang.Cursor_getArgument(cursor, 0));
    else if (spelled_as_member)
        call->object = object_of(l, callee, cursor_piece(l->parse, callee));
    if (call->object)
        call->object->may_be_written =
            !clang.CXXMethod_isConst(function) && !clang.CXXMethod_isStatic(function);
    add_arguments(l, node, cursor, function, object_first);
    if (same(name, "operator=") && call->kind == CALL_EXTERNAL && call->object && node->count == 1)
        return node_add(l, node_around(l, NODE_ASSIGN, call->object), node->kids[0]);
    if (!call->is_operator)
        find_brackets(l, node);
    read_launch(l, node, children);
    node->at =
        object_first || call->is_operator ? MIN(node->open, node->last) : cursor_piece(l->parse, callee);
    node->at = node->at == NOWHERE ? node->first : node->at;
    return node;
}

static Node *unresolved_call(Lowering *l, Node *node, CXCursor cursor, const GArray *children)
{
    Call *call = node->call;
    CXCursor callee = without_wrappers(cursor_at(children, 0));
    uint32_t first, last;
    // Operators and `T(x)` in a template are calls without a callee.
    if (!clang.isExpression(callee.kind) || !cursor_range(l->parse, cursor_at(children, 0), &first, &last) ||
        first != node->first || !among(piece_text(l->stream, last + 1), "( <<<") ||
        !piece_is(l->stream, node->last, ")") || clang.Cursor_getNumArguments(cursor) < 0)
        return lower_tokens(l, node->first, node->last + 1);
    add_arguments(l, node, cursor, callee, 0);
    find_brackets(l, node);
    if (node->open == NOWHERE)
        return lower_tokens(l, node->first, node->last + 1);
    read_launch(l, node, children);
    enum CXCursorKind referenced = clang.getCursorReferenced(callee).kind;
    node->at = called_name(l->stream, last + 1);
    if (node->at == NOWHERE || referenced == CXCursor_VarDecl || referenced == CXCursor_ParmDecl ||
        referenced == CXCursor_FieldDecl || referenced == CXCursor_NonTypeTemplateParameter) {
        call->kind = CALL_INDIRECT;
        call->object = lower_expression(l, callee);
        node->at = node->open;
        return node;
    }
    node->name = piece_text(l->stream, node->at);
    const char *before = piece_text(l->stream, node->at - 1 - piece_is(l->stream, node->at - 1, "template"));
    call->as_member = among(before, ". ->");
    call->qualified = same(before, "::");
    if (callee.kind == CXCursor_MemberRefExpr)
        call->object = object_of(l, callee, node->at);
    return node;
}

Node *lower_call(Lowering *l, CXCursor cursor, uint32_t first, uint32_t last)
{
    CXCursor function = clang.getCursorReferenced(cursor);
    Node *node = call_new(l, CALL_BY_NAME, first, last);
    if (function.kind == CXCursor_Constructor)
        return construction(l, node, cursor, function);
    g_autoptr(GArray) children = cursor_children(cursor);
    if (!children->len)
        return lower_tokens(l, first, last + 1);
    CXCursor callee = without_wrappers(cursor_at(children, 0));
    // `(f)(x)` names its function only inside the brackets.
    if (clang.Cursor_isNull(function) && callee.kind == CXCursor_DeclRefExpr &&
        piece_is(l->stream, first, "("))
        function = clang.getCursorReferenced(callee);
    bool resolved = function.kind == CXCursor_FunctionDecl || function.kind == CXCursor_CXXMethod ||
                    function.kind == CXCursor_ConversionFunction;
    return resolved ? resolved_call(l, node, cursor, function, children)
                    : unresolved_call(l, node, cursor, children);
}

typedef struct {
    const Parse *parse;
    uint32_t declared;
    bool only_read;
} Uses;

static enum CXChildVisitResult check_use(CXCursor cursor, CXCursor parent, CXClientData data)
{
    Uses *uses = data;
    if (cursor.kind == CXCursor_DeclRefExpr && parent.kind != CXCursor_UnexposedExpr &&
        parent.kind != CXCursor_LambdaExpr &&
        cursor_piece(uses->parse, clang.getCursorReferenced(cursor)) == uses->declared)
        uses->only_read = false;
    return uses->only_read ? CXChildVisit_Recurse : CXChildVisit_Break;
}

// A scalar that is converted at each use is only ever read.
static bool never_changes(const Lowering *l, const Variable *variable)
{
    if (variable->type.is_reference || variable->type.kind == TYPE_ARRAY)
        return false;
    Uses uses = {l->parse, variable->at, variable->type.kind != TYPE_RECORD && !l->parse->errors->len};
    if (!variable->type.is_const && uses.only_read)
        clang.visitChildren(l->cursor, check_use, &uses);
    return variable->type.is_const || uses.only_read;
}

Node *lower_lambda(Lowering *l, CXCursor cursor, uint32_t first, uint32_t last)
{
    Node *node = node_new(l, NODE_LAMBDA, first, last);
    Function *as_written = function_for(l->parse, cursor);
    node->at = as_written ? as_written->declaration->body : first;
    uint32_t captures_end = piece_partner(l->stream, first);
    bool by_reference = piece_find(l->stream, first + 1, captures_end, "&") < captures_end;
    bool renames = piece_find(l->stream, first + 2, captures_end, "=") < captures_end;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (uint32_t at = first; at <= last; at++) {
        int index =
            piece_at(l->stream, at)->kind == TOKEN_NAME ? variable_in_scope(l, piece_text(l->stream, at)) : 0;
        if (!index || !g_hash_table_add(seen, GINT_TO_POINTER(index)))
            continue;
        Node *captured = variable_node(l, index, at);
        if (renames || (by_reference && !never_changes(l, &g_array_index(l->variables, Variable, index))))
            captured = node_around(l, NODE_CLOBBER, captured);
        node_add(l, node, node_around(l, NODE_MEMBER, captured));
        node->kids[node->count - 1]->name = piece_text(l->stream, at);
    }
    if (captures_end > first + 1 && l->function->declaration->class_name)
        node_add(l, node,
                 node_around(l, NODE_MEMBER, node_around(l, NODE_CLOBBER, variable_node(l, 0, first))));
    return node;
}
