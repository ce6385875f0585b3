// Lowers libclang's expressions and variables. Any kind that is not listed here goes to fallback.c.
#include "lib/lower/lowering.h"

static bool may_depend_on_instance(CXCursor cursor)
{
    if (cursor.kind == CXCursor_IntegerLiteral || cursor.kind == CXCursor_CharacterLiteral ||
        cursor.kind == CXCursor_CXXBoolLiteralExpr)
        return false;
    CXCursor named = cursor.kind == CXCursor_DeclRefExpr ? clang.getCursorReferenced(cursor) : cursor;
    if ((named.kind != CXCursor_VarDecl && named.kind != CXCursor_EnumConstantDecl) ||
        cursor_has_child(cursor, CXCursor_TemplateRef))
        return true;
    CXCursor scope = clang.getCursorSemanticParent(named);
    scope = scope.kind == CXCursor_EnumDecl ? clang.getCursorSemanticParent(scope) : scope;
    return scope.kind != CXCursor_Namespace && scope.kind != CXCursor_TranslationUnit;
}

Node *constant_of(Lowering *l, CXCursor cursor)
{
    Type type = type_from(clang.getCursorType(cursor));
    uint32_t first, last;
    bool spelled = cursor_range(l->parse, cursor, &first, &last);
    if ((type.kind != TYPE_INTEGER && type.kind != TYPE_BOOL) ||
        (spelled && slice_marked(l->parse->slice, first, last, MARK_UNSURE)))
        return NULL;
    if (l->function->is_unsure && may_depend_on_instance(cursor))
        return NULL;
    CXEvalResult result = clang.Cursor_Evaluate(cursor);
    Node *node = NULL;
    if (result && clang.EvalResult_getKind(result) == CXEval_Int) {
        node = node_new(l, NODE_CONSTANT, first, last);
        node->value = clang.EvalResult_getAsLongLong(result);
        node->type = type;
        node->on_warp_size = spelled && slice_marked(l->parse->slice, first, last, MARK_WARP_SIZE);
    }
    if (result)
        clang.EvalResult_dispose(result);
    return node;
}

static GArray *operands_of(CXCursor cursor)
{
    GArray *children = cursor_children(cursor);
    for (guint i = children->len; i-- > 0;)
        if (!clang.isExpression(cursor_at(children, i).kind))
            g_array_remove_index(children, i);
    return children;
}

static Node *with_operands(Lowering *l, NodeKind kind, const GArray *operands, uint32_t first, uint32_t last)
{
    Node *node = node_new(l, kind, first, last);
    EACH_ITEM (CXCursor, operand, operands)
        node_add(l, node, lower_expression(l, *operand));
    return node;
}

Node *this_object(Lowering *l, uint32_t at)
{
    return l->function->declaration->is_lambda
               ? node_around(l, NODE_DEREFERENCE, node_new(l, NODE_VARYING, at, at))
               : variable_node(l, 0, at);
}

// A static member may be a field in the specialisation or the class that another build has.
static bool may_be_field(const Lowering *l, CXCursor member, uint32_t first, uint32_t last)
{
    const Item *own = index_item_at(l->parse->index, cursor_piece(l->parse, member));
    if (!own || !own->parent ||
        !(l->function->is_unsure || slice_marked(l->parse->slice, first, last, MARK_UNSURE)))
        return false;
    bool may = facts_of(l->parse->slice, own->parent)->is_redefined;
    EACH (Item, namesake, index_definers(l->parse->index, piece_text(l->stream, last)))
        may |= item_is_field(namesake);
    return may;
}

static Node *variable_reference(Lowering *l, CXCursor variable, uint32_t at)
{
    uint32_t declared = cursor_piece(l->parse, variable);
    int index = variable_declared_at(l, declared);
    if (cursor_is_stub(l->parse, variable))
        return node_new(l, NODE_VARYING, at, at);
    if (clang.Cursor_hasVarDeclGlobalStorage(variable) == 1) {
        if (type_from(clang.getCursorType(variable)).is_const && declared != NOWHERE &&
            type_from(clang.getCursorType(variable)).kind <= TYPE_FLOAT)
            return node_new(l, NODE_UNIFORM, at, at);
        Node *node = node_new(l, NODE_GLOBAL, at, at);
        node->is_variant = l->unsteady && g_hash_table_contains(l->unsteady, piece_text(l->stream, at));
        l->parse->claimed[MIN(at, l->stream->count)] = true;
        node->name = piece_text(l->stream, at);
        node->overlaps = clang.getCursorType(variable).kind == CXType_IncompleteArray;
        node->value = declared;
        node->shared = cursor_has_child(variable, CXCursor_CUDASharedAttr);
        // The thread's own index must not pass for a load from one address.
        return same(node->name, "threadIdx") && declared == NOWHERE ? node_new(l, NODE_VARYING, at, at)
                                                                    : node;
    }
    if (index)
        return variable_node(l, index, at);
    if (!l->function->declaration->is_lambda || declared > l->function->declaration->first)
        return node_new(l, NODE_VARYING, at, at);
    Node *captured = node_around(l, NODE_FIELD, variable_node(l, 0, at));
    captured->name = piece_text(l->stream, at);
    captured->captured = true;
    // What a reference names may be shared with other lanes.
    captured->overlaps = type_from(clang.getCursorType(variable)).is_reference;
    return captured;
}

// `Base::lane` may be a field of a base that depends on a template's parameters.
static bool may_be_inherited_field(const Lowering *l, uint32_t first, uint32_t last)
{
    const Index *index = l->parse->index;
    const Item *around = index_item_at(index, first);
    bool inherits = false, is_parameter = false,
         is_field = !index_definers(index, piece_text(l->stream, last));
    EACH (Item, class,
          around && around->owner && !around->is_static ? index_definers(index, around->owner) : NULL) {
        inherits |= class->members && class->bases != NOWHERE;
        for (uint32_t at = class->first; class->members && at < class->body; at++)
            if (piece_text(l->stream, at) == piece_text(l->stream, first))
                is_parameter = at < class->name;
    }
    EACH (Item, definer, index_definers(index, piece_text(l->stream, last)))
        is_field |= item_is_field(definer);
    return inherits && is_field && !is_parameter;
}

static Node *name_reference(Lowering *l, CXCursor cursor, uint32_t first, uint32_t last)
{
    CXCursor referenced = clang.getCursorReferenced(cursor);
    bool is_variable = referenced.kind == CXCursor_VarDecl || referenced.kind == CXCursor_ParmDecl;
    int binding = referenced.kind == CXCursor_UnexposedDecl
                      ? variable_declared_at(l, cursor_piece(l->parse, referenced))
                      : 0;
    if (binding && g_array_index(l->variables, Variable, binding).is_binding)
        return variable_node(l, binding, first);
    // Code that no pass has seen may declare a variable of the same name.
    const bool is_unsteady = l->unsteady && g_hash_table_contains(l->unsteady, piece_text(l->stream, last));
    const uint32_t declared = cursor_piece(l->parse, referenced);
    const bool is_outer_constant =
        (declared < l->function->declaration->first || declared > l->function->declaration->last) &&
        (!is_variable || type_from(clang.getCursorType(referenced)).is_const);
    if (is_unsteady && is_outer_constant &&
        g_hash_table_lookup(l->unsteady, piece_text(l->stream, last)) == MAY_BE_DECLARED)
        return node_new(l, NODE_VARYING, first, last);
    if (first == last && l->function->declaration->class_name && !l->function->declaration->is_static &&
        is_outer_constant && may_be_field(l, referenced, first, last))
        return node_new(l, NODE_VARYING, first, last);
    const bool may_be_constant =
        !is_variable || (type_from(clang.getCursorType(referenced)).is_const && !is_unsteady);
    Node *constant = may_be_constant ? constant_of(l, cursor) : NULL;
    if (constant)
        return constant;
    if (is_variable)
        return variable_reference(l, referenced, cursor_piece(l->parse, cursor));
    if (referenced.kind == CXCursor_EnumConstantDecl) {
        // In a template, `N / 32` says more than "some constant" does.
        g_autoptr(GArray) value = operands_of(referenced);
        Node *node = value->len && l->depth < 32 ? lower_expression(l, cursor_at(value, 0)) : NULL;
        bool says_more = node && !slice_marked(l->parse->slice, first, last, MARK_UNSURE) &&
                         node->kind == NODE_BINARY && node->kids[0]->kind == NODE_UNIFORM &&
                         node->kids[1]->kind == NODE_CONSTANT;
        says_more |=
            node && node->kind == NODE_CONSTANT && !slice_marked(l->parse->slice, first, last, MARK_UNSURE);
        return says_more ? node : node_new(l, NODE_UNIFORM, first, last);
    }
    if (referenced.kind == CXCursor_FunctionDecl || referenced.kind == CXCursor_CXXMethod)
        return lower_function_name(l, referenced, cursor_piece(l->parse, cursor));
    if (cursor_has_child(cursor, CXCursor_OverloadedDeclRef))
        return lower_tokens(l, first, last + 1);
    if (clang.Cursor_isNull(referenced) && may_be_inherited_field(l, first, last)) {
        Node *field = node_around(l, NODE_FIELD, this_object(l, first));
        field->name = piece_text(l->stream, last);
        field->overlaps = true;
        return field;
    }
    bool is_static = referenced.kind == CXCursor_NonTypeTemplateParameter || clang.Cursor_isNull(referenced);
    return node_new(l, is_static ? NODE_UNIFORM : NODE_VARYING, first, last);
}

static enum CXChildVisitResult collect_constant(CXCursor cursor, G_GNUC_UNUSED CXCursor parent,
                                                CXClientData data)
{
    Lowering *l = data;
    uint32_t first, last;
    if (cursor.kind != CXCursor_DeclRefExpr || !cursor_range(l->parse, cursor, &first, &last))
        return CXChildVisit_Recurse;
    CXCursor referenced = clang.getCursorReferenced(cursor);
    if (referenced.kind == CXCursor_EnumConstantDecl ||
        referenced.kind == CXCursor_NonTypeTemplateParameter ||
        (clang.Cursor_isNull(referenced) && last > first && !may_be_inherited_field(l, first, last)))
        g_hash_table_insert(l->constants, GUINT_TO_POINTER(first), GUINT_TO_POINTER(last));
    return CXChildVisit_Continue;
}

bool is_known_constant(Lowering *l, uint32_t first, uint32_t last)
{
    if (!l->constants) {
        l->constants = g_hash_table_new(NULL, NULL);
        if (!clang.Cursor_isNull(l->cursor))
            clang.visitChildren(l->cursor, collect_constant, l);
    }
    return GPOINTER_TO_UINT(g_hash_table_lookup(l->constants, GUINT_TO_POINTER(first))) == last;
}

static bool is_builtin_variable(const Lowering *l, CXCursor use)
{
    CXCursor variable = clang.getCursorReferenced(use);
    uint32_t declared = cursor_piece(l->parse, variable);
    const Item *item = index_item_at(l->parse->index, declared);
    // Some projects declare these again for their editors.
    return variable.kind == CXCursor_VarDecl &&
           (declared == NOWHERE ||
            (item && piece_is(l->stream, item->first, "extern") && item->kind == ITEM_OTHER));
}

static Node *member_reference(Lowering *l, CXCursor cursor, const GArray *operands, uint32_t first,
                              uint32_t last)
{
    CXCursor referenced = clang.getCursorReferenced(cursor);
    const char *name = piece_text(l->stream, last);
    if (last == first + 2 && among(piece_text(l->stream, first), "threadIdx blockDim blockIdx gridDim") &&
        operands->len && is_builtin_variable(l, cursor_at(operands, 0)))
        return thread_node(l, first);
    l->parse->claimed[last] |= !piece_is(l->stream, last + 1, "(");
    Node *object = operands->len ? lower_expression(l, cursor_at(operands, 0)) : this_object(l, first);
    if (referenced.kind == CXCursor_VarDecl || referenced.kind == CXCursor_EnumConstantDecl) {
        Node *constant = constant_of(l, cursor);
        const NodeKind kind = may_be_field(l, referenced, first, last) ? NODE_VARYING : NODE_UNIFORM;
        return node_add(l, node_around(l, NODE_SEQUENCE, object),
                        constant ? constant : node_new(l, kind, last, last));
    }
    if (object->type.kind == TYPE_POINTER ||
        (object->type.kind != TYPE_RECORD && operands->len && piece_is(l->stream, object->last + 1, "->")))
        object = node_around(l, NODE_DEREFERENCE, object);
    Node *field = node_around(l, NODE_FIELD, object);
    field->name = name;
    long long bits = referenced.kind == CXCursor_FieldDecl ? clang.Cursor_getOffsetOfField(referenced) : -1;
    field->value = bits < 0 ? 0 : bits / 8 + 1;
    field->overlaps = object->type.is_union || field_may_overlap(l->parse, referenced, name);
    bool is_reference =
        referenced.kind == CXCursor_FieldDecl && type_from(clang.getCursorType(referenced)).is_reference;
    field->type.kind = is_reference ? TYPE_POINTER : field->type.kind;
    return is_reference ? node_around(l, NODE_DEREFERENCE, field) : field;
}

static Node *unary_operator(Lowering *l, CXCursor cursor, Node *node)
{
    enum CXUnaryOperatorKind kind = clang.getCursorUnaryOperatorKind(cursor);
    if (kind >= CXUnaryOperator_PostInc && kind <= CXUnaryOperator_PreDec) {
        Node *one = node_new(l, NODE_CONSTANT, node->first, node->last);
        one->value = 1;
        node->kind = NODE_ASSIGN;
        node->postfix = kind <= CXUnaryOperator_PostDec;
        node->name = kind == CXUnaryOperator_PostInc || kind == CXUnaryOperator_PreInc ? "+" : "-";
        return node_add(l, node, one);
    }
    if (kind == CXUnaryOperator_Extension)
        return node->kids[0];
    node->name = piece_text(l->stream, node->first);
    node->kind = kind == CXUnaryOperator_AddrOf  ? NODE_ADDRESS
                 : kind == CXUnaryOperator_Deref ? NODE_DEREFERENCE
                                                 : NODE_UNARY;
    node->name = kind == CXUnaryOperator_LNot ? "!" : node->name;
    return node;
}

static Node *binary_operator(Lowering *l, CXCursor cursor, Node *node)
{
    enum CXBinaryOperatorKind kind = clang.getCursorBinaryOperatorKind(cursor);
    g_autofree char *spelling = string_from(clang.getBinaryOperatorKindSpelling(kind));
    if (kind >= CXBinaryOperator_Assign && kind <= CXBinaryOperator_OrAssign) {
        node->kind = NODE_ASSIGN;
        spelling[strlen(spelling) - 1] = '\0';
    } else if (kind == CXBinaryOperator_LAnd || kind == CXBinaryOperator_LOr) {
        node->kind = NODE_LOGICAL;
    } else if (kind == CXBinaryOperator_Comma) {
        node->kind = NODE_SEQUENCE;
    } else if (kind <= CXBinaryOperator_PtrMemI) {
        node->kind = NODE_VARYING;
        node->kids[0] = node_around(l, NODE_CLOBBER, node->kids[0]);
    }
    node->name = arena_text(l->parse, spelling);
    node->at = node->kids[0]->last + 1;
    if (l->function->declaration->is_plain_host && !l->function->is_pattern)
        distrust_operands(l, node);
    return node;
}

static Node *cast(Lowering *l, CXCursor cursor, CXCursor operand, uint32_t first, uint32_t last)
{
    Node *inner = lower_expression(l, operand);
    Type to = type_from(clang.getCursorType(cursor));
    while (operand.kind == CXCursor_ParenExpr) {
        g_autoptr(GArray) children = cursor_children(operand);
        operand = children->len ? cursor_at(children, 0) : (CXCursor){.kind = CXCursor_InvalidFile};
    }
    // Only a cast to a reference takes a variable as it is, without a conversion around it.
    bool is_place = operand.kind == CXCursor_DeclRefExpr || operand.kind == CXCursor_MemberRefExpr ||
                    operand.kind == CXCursor_ArraySubscriptExpr;
    bool to_reference = cursor.kind != CXCursor_UnexposedExpr && inner->first > first + 1 &&
                        (among(piece_text(l->stream, inner->first - 2), "& &&") ||
                         among(piece_text(l->stream, inner->first - 3), "& &&") ||
                         (is_place && inner->kind >= NODE_VARIABLE && to.kind != TYPE_UNKNOWN &&
                          inner->type.kind != TYPE_UNKNOWN && !l->function->is_pattern));
    if (to_reference) {
        Node *address = node_around(l, NODE_ADDRESS, inner);
        if ((to.kind != TYPE_RECORD || inner->type.kind != TYPE_RECORD) && to.size != inner->type.size) {
            address = node_around(l, NODE_CAST, address);
            address->type = (Type){.kind = TYPE_POINTER};
        }
        return node_around(l, NODE_DEREFERENCE, address);
    }
    bool converts =
        to.kind != inner->type.kind || to.bits != inner->type.bits || to.is_signed != inner->type.is_signed;
    if (cursor.kind == CXCursor_UnexposedExpr && (!converts || inner->type.kind == TYPE_ARRAY))
        return inner;
    return node_add(l, node_new(l, NODE_CAST, first, last), inner);
}

static Node *unexposed(Lowering *l, CXCursor cursor, const GArray *operands, uint32_t first, uint32_t last)
{
    uint32_t inner_first, inner_last;
    if (operands->len == 1 && cursor_range(l->parse, cursor_at(operands, 0), &inner_first, &inner_last) &&
        inner_first == first && inner_last == last)
        return cast(l, cursor, cursor_at(operands, 0), first, last);
    return lower_tokens(l, first, last + 1);
}

static Node *lower_by_kind(Lowering *l, CXCursor cursor, const GArray *operands, uint32_t first,
                           uint32_t last)
{
    Node *constant = NULL;
    switch (cursor.kind) {
    case CXCursor_IntegerLiteral:
    case CXCursor_CharacterLiteral:
    case CXCursor_CXXBoolLiteralExpr:
    case CXCursor_UnaryExpr:
    case CXCursor_SizeOfPackExpr:
    case CXCursor_FloatingLiteral:
    case CXCursor_StringLiteral:
    case CXCursor_GNUNullExpr:
    case CXCursor_CXXNullPtrLiteralExpr:
        constant = constant_of(l, cursor);
        return constant ? constant : node_new(l, NODE_UNIFORM, first, last);
    case CXCursor_DeclRefExpr:
        return name_reference(l, cursor, first, last);
    case CXCursor_MemberRefExpr:
        return member_reference(l, cursor, operands, first, last);
    case CXCursor_CXXThisExpr:
        return node_around(l, NODE_ADDRESS, this_object(l, first));
    case CXCursor_CallExpr:
        return lower_call(l, cursor, first, last);
    case CXCursor_LambdaExpr:
        return lower_lambda(l, cursor, first, last);
    case CXCursor_UnexposedExpr:
        return unexposed(l, cursor, operands, first, last);
    case CXCursor_InitListExpr:
        return lower_list(l, clang.getCursorType(cursor),
                          with_operands(l, NODE_VARYING, operands, first, last));
    case CXCursor_StmtExpr:
        map_cursors(l, cursor);
        return node_around(l, NODE_VARYING, lower_block(l, first + 1, last - 1));
    default:
        break;
    }
    bool is_cast = cursor.kind == CXCursor_CStyleCastExpr || (cursor.kind >= CXCursor_CXXStaticCastExpr &&
                                                              cursor.kind <= CXCursor_CXXFunctionalCastExpr);
    if (is_cast && operands->len)
        return cast(l, cursor, cursor_at(operands, operands->len - 1), first, last);
    if (cursor.kind == CXCursor_ParenExpr && operands->len == 1)
        return lower_expression(l, cursor_at(operands, 0));
    if (cursor.kind == CXCursor_UnaryOperator && operands->len == 1)
        return unary_operator(l, cursor, with_operands(l, NODE_UNARY, operands, first, last));
    if ((cursor.kind == CXCursor_BinaryOperator || cursor.kind == CXCursor_CompoundAssignOperator) &&
        operands->len == 2)
        return binary_operator(l, cursor, with_operands(l, NODE_BINARY, operands, first, last));
    if (cursor.kind == CXCursor_ArraySubscriptExpr && operands->len == 2) {
        Node *element = with_operands(l, NODE_INDEX, operands, first, last);
        if (type_from(clang.getCursorType(cursor)).kind == TYPE_INTEGER)
            track_elements(l, element);
        return element;
    }
    if (cursor.kind == CXCursor_ConditionalOperator && operands->len == 3) {
        Node *choice = with_operands(l, NODE_CHOICE, operands, first, last);
        choice->at = choice->kids[0]->last + 1;
        return choice;
    }
    return lower_tokens(l, first, last + 1);
}

static void note_usual_value(Node *node, CXCursor cursor)
{
    CXEvalResult result = clang.Cursor_Evaluate(cursor);
    if (!result)
        return;
    node->has_usual_value = clang.EvalResult_getKind(result) == CXEval_Int;
    node->value = node->has_usual_value ? clang.EvalResult_getAsLongLong(result) : 0;
    clang.EvalResult_dispose(result);
}

// Another build may give the constant, the field or the cast another type, such as floating point.
static bool has_unsure_arithmetic_type(const Lowering *l, const Node *node, CXCursor cursor)
{
    const Slice *slice = l->parse->slice;
    if (node->kind == NODE_CAST && cursor.kind != CXCursor_UnexposedExpr)
        return slice_marked(slice, node->first, node->kids[0]->first - 1, marks_of_other_types(l));
    if (node->kind == NODE_BINARY || node->kind == NODE_UNARY || node->kind == NODE_CAST)
        return !among(node->name, "<< >> & | ^ % ~") && cursor.kind != CXCursor_CStyleCastExpr &&
               (node->kids[0]->type.kind == TYPE_UNKNOWN ||
                node->kids[node->count - 1]->type.kind == TYPE_UNKNOWN) &&
               slice_marked(slice, node->first, node->last, MARK_UNSURE);
    const CXCursor named = cursor.kind == CXCursor_DeclRefExpr || cursor.kind == CXCursor_MemberRefExpr
                               ? clang.getCursorReferenced(cursor)
                               : cursor;
    const uint32_t declared =
        (node->kind == NODE_UNIFORM && named.kind == CXCursor_VarDecl) || named.kind == CXCursor_FieldDecl
            ? cursor_piece(l->parse, named)
            : NOWHERE;
    // A field of a template may have the type of any argument.
    const bool is_of_unsure_instance = declared != NOWHERE && node->kind == NODE_FIELD &&
                                       slice->marks[declared - 1] & MARK_PARAMETER &&
                                       slice_marked(slice, node->first, node->last, MARK_UNSURE);
    return is_of_unsure_instance || (declared != NOWHERE && has_other_type_in_other_builds(l, declared));
}

Node *lower_expression(Lowering *l, CXCursor cursor)
{
    uint32_t first, last;
    if (!cursor_range(l->parse, cursor, &first, &last)) { // a default argument
        Node *constant = constant_of(l, cursor);
        return constant ? constant : node_new(l, NODE_VARYING, NOWHERE, NOWHERE);
    }
    g_autoptr(GArray) operands = operands_of(cursor);
    descend(l);
    Node *node = lower_by_kind(l, cursor, operands, first, last);
    l->depth--;
    node->is_variant |= slice_marked(l->parse->slice, first, last, MARK_VARIANT);
    node->first = first;
    node->last = last;
    if (node->kind != NODE_VARIABLE &&
        (node->type.kind != TYPE_ARRAY || cursor.kind != CXCursor_UnexposedExpr))
        node->type = type_from(clang.getCursorType(cursor));
    if (node->kind == NODE_UNIFORM && (node->type.kind == TYPE_INTEGER || node->type.kind == TYPE_BOOL))
        note_usual_value(node, cursor);
    if (node->type.kind == TYPE_INTEGER && has_unsure_arithmetic_type(l, node, cursor))
        node->type.kind = TYPE_UNKNOWN;
    if ((node->kind >= NODE_VARIABLE || node->kind == NODE_CALL) && node->type.kind == TYPE_BOOL)
        node->has_unsure_type = has_unsure_type(l, node);
    return node;
}

// `typename T::reference` may be a reference or a class, where a bare `T` is taken for a plain value.
static bool is_dependent_name(CXType type)
{
    g_autofree char *spelling = string_from(clang.getTypeSpelling(clang.getCanonicalType(type)));
    return g_str_has_prefix(spelling, "typename ") && type_from(type).kind == TYPE_UNKNOWN;
}

// In a template, `T x(a, b)` has a bare list where the call of a constructor would be.
Node *lower_construction(Lowering *l, CXCursor cursor, CXType type)
{
    uint32_t first, last;
    bool bare_list = cursor.kind == CXCursor_UnexposedExpr && cursor_range(l->parse, cursor, &first, &last) &&
                     piece_is(l->stream, first, "(") && piece_partner(l->stream, first) == last &&
                     !piece_is(l->stream, first - 1, "=");
    if (!bare_list)
        return lower_expression(l, cursor);
    g_autoptr(GArray) operands = operands_of(cursor);
    Node *arguments = with_operands(l, NODE_VARYING, operands, first, last);
    g_autofree char *name =
        string_from(clang.getCursorSpelling(clang.getTypeDeclaration(clang.getCanonicalType(type))));
    if (same(name, "dim3"))
        return dim3_of(l, arguments);
    Type kind = type_from(type);
    if (arguments->count == 1 &&
        (kind.is_reference || (kind.kind != TYPE_RECORD && !*name && !is_dependent_name(type))))
        return arguments->kids[0];
    Node *call = call_new(l, CALL_BY_NAME, first, last);
    call->name = arena_text(l->parse, name);
    call->open = first;
    call->close = last;
    call->call->constructs = true;
    call->call->written = arguments->count;
    EACH_CHILD (argument, arguments)
        node_add(l, call, argument);
    call->call->expands_pack = piece_find(l->stream, first + 1, last, "...") < last;
    imply_defaults(l, call);
    return call;
}

bool is_written_later(const Lowering *l, uint32_t name)
{
    for (uint32_t at = name + 1; at < l->function->declaration->last; at++) {
        const char *next = piece_text(l->stream, at + 1);
        if (piece_text(l->stream, at) == piece_text(l->stream, name) &&
            (among(piece_text(l->stream, at - 1), "++ -- & ( ,") || among(next, "++ -- . [") ||
             (g_str_has_suffix(next, "=") && !among(next, "== != <= >="))))
            return true;
    }
    return false;
}

// A variable that the initialiser names as a whole operand may be bound to the new one.
static Node *with_bindings(Lowering *l, Node *declaration, uint32_t name)
{
    const bool is_written =
        is_written_later(l, name) && !g_array_index(l->variables, Variable, declaration->value).type.is_const;
    Node *all = node_new(l, NODE_SEQUENCE, declaration->first, declaration->last);
    for (uint32_t at = name + 2; at <= declaration->last; at++) {
        at = piece_is(l->stream, at, "(") && !piece_is(l->stream, at - 1, "=")
                 ? MIN(piece_partner(l->stream, at), declaration->last)
                 : at;
        const bool is_whole = among(piece_text(l->stream, at - 1), "= ( { ,") &&
                              among(piece_text(l->stream, at + 1), "; ) } , .");
        const int bound = is_whole ? variable_in_scope(l, piece_text(l->stream, at)) : 0;
        if (bound && (is_written || is_written_later(l, at)) &&
            !g_array_index(l->variables, Variable, bound).type.is_const)
            node_add(l, all, node_around(l, NODE_CLOBBER, variable_node(l, bound, at)));
    }
    g_array_index(l->variables, Variable, declaration->value).untracked |= all->count > 0;
    return all->count ? node_add(l, all, declaration) : declaration;
}

Node *lower_variable(Lowering *l, CXCursor declaration)
{
    uint32_t first, last;
    cursor_range(l->parse, declaration, &first, &last);
    CXType type = clang.getCursorType(declaration);
    CXCursor value = clang.Cursor_getVarDeclInitializer(declaration);
    if (clang.Cursor_hasVarDeclGlobalStorage(declaration) == 1) {
        // Only on the host can its initialiser have effects, and it has them in the first call alone.
        if (clang.Cursor_isNull(value) || !l->function->declaration->is_plain_host)
            return node_new(l, NODE_UNIFORM, first, last);
        Node *once =
            node_around(l, NODE_IMPLIED, node_around(l, NODE_CLOBBER, lower_construction(l, value, type)));
        once->value = IMPLIED_BY_LIBRARY;
        return once;
    }
    Node *node = node_new(l, NODE_DECLARE, first, last);
    node->value = variable_declare(l, cursor_piece(l->parse, declaration), type_from(type));
    g_array_index(l->variables, Variable, node->value).may_call_back |= type_may_call_back(l, type);
    // In a template, no constructor is chosen yet.
    Node *initial = !clang.Cursor_isNull(value) ? lower_construction(l, value, type)
                    : type_from(type).kind == TYPE_POINTER
                        ? NULL
                        : imply_special(l, SPECIAL_DEFAULT, type, first, last);
    if (initial && initial->kind >= NODE_VARIABLE && initial->kind <= NODE_DEREFERENCE &&
        is_dependent_name(type) && is_written_later(l, cursor_piece(l->parse, declaration)))
        g_array_index(l->variables, Variable, node->value).type.is_reference = true;
    const uint32_t name = cursor_piece(l->parse, declaration);
    Node *whole = initial && has_other_type_in_other_builds(l, name) ? with_bindings(l, node, name) : node;
    Variable *variable = &g_array_index(l->variables, Variable, node->value);
    if (initial && variable->type.kind == TYPE_INTEGER && node_uncast(initial)->type.kind == TYPE_UNKNOWN &&
        piece_find(l->stream, first, name, "auto") < name)
        variable->type.kind = TYPE_UNKNOWN;
    if (variable->type.is_const && !variable->type.is_reference && !variable->type.is_volatile &&
        !variable->untracked)
        variable->constant_value = initial;
    if (initial)
        node_add(l, node, initial);
    return whole;
}

typedef struct {
    const Parse *parse;
    GHashTable *pieces;
} Claims;

static enum CXChildVisitResult claim(CXCursor cursor, G_GNUC_UNUSED CXCursor parent, CXClientData data)
{
    Claims *claims = data;
    g_hash_table_add(claims->pieces, GUINT_TO_POINTER(cursor_piece(claims->parse, cursor)));
    return CXChildVisit_Recurse;
}

// An error elsewhere can silently drop part of an expression. Every variable that the tokens name must be
// there.
static bool accounts_for_tokens(Lowering *l, CXCursor cursor, uint32_t first, uint32_t end)
{
    if (!l->parse->errors->len)
        return true;
    g_autoptr(GHashTable) pieces = g_hash_table_new(NULL, NULL);
    Claims claims = {l->parse, pieces};
    claim(cursor, cursor, &claims);
    clang.visitChildren(cursor, claim, &claims);
    for (uint32_t at = first; at < end; at++) {
        const Piece *piece = piece_at(l->stream, at);
        if (piece->kind == TOKEN_NAME && !among(piece_text(l->stream, at - 1), ". -> :: template") &&
            (variable_in_scope(l, piece->text) || g_str_has_prefix(piece->text, "__shfl")) &&
            !g_hash_table_contains(pieces, GUINT_TO_POINTER(at)))
            return false;
    }
    return true;
}

static Node *lower_declarations(Lowering *l, CXCursor statement, uint32_t first, uint32_t last)
{
    Node *node = node_new(l, NODE_SEQUENCE, first, last);
    g_autoptr(GArray) children = cursor_children(statement);
    EACH_ITEM (CXCursor, child, children) {
        if (child->kind == CXCursor_VarDecl)
            node_add(l, node, lower_variable(l, *child));
        else if (child->kind == CXCursor_UnexposedDecl) {
            Node *binding = lower_binding(l, *child, first, last);
            return binding ? binding : lower_tokens(l, first, last + 1);
        }
    }
    return node;
}

static Node *with_operators(Lowering *l, Node *node, uint32_t first, uint32_t end)
{
    Node *operators = first < end ? imply_operators(l, first, end - 1) : NULL;
    if (!operators)
        return node;
    Node **value = node->kind == NODE_DECLARE && node->count ? &node->kids[0] : &node;
    *value = node_add(l, node_around(l, NODE_SEQUENCE, operators), *value);
    return node;
}

Node *lower_range(Lowering *l, uint32_t first, uint32_t end)
{
    const CXCursor *cursor = first < end ? g_hash_table_lookup(l->cursors, GUINT_TO_POINTER(first)) : NULL;
    uint32_t start, last;
    if (!cursor || !cursor_range(l->parse, *cursor, &start, &last) || last + 1 < end || last > end ||
        has_error(l->parse, first, end) || has_fold(l->stream, first, end) ||
        !accounts_for_tokens(l, *cursor, first, end))
        return with_operators(l, lower_tokens(l, first, end), first, end);
    if (cursor->kind == CXCursor_DeclStmt)
        return lower_declarations(l, *cursor, first, end - 1);
    return cursor->kind == CXCursor_VarDecl ? lower_variable(l, *cursor) : lower_expression(l, *cursor);
}
