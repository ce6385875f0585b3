// Lowers calls, constructions, launches and lambdas.
#include "lib/lower/lowering.h"

static bool is_number(const Node *node)
{
    if (node->type.kind == TYPE_UNKNOWN)
        return node->kind == NODE_CONSTANT ||
               (node->kind == NODE_BINARY && is_number(node->kids[0]) && is_number(node->kids[1]));
    return node->type.kind <= TYPE_FLOAT;
}

Node *dim3_of(Lowering *l, Node *arguments)
{
    static const char *const axes[] = {"x", "y", "z"};
    if (arguments->count == 1 && !is_number(arguments->kids[0]))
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
    bool inherited = cursor_piece(l->parse, function) != NOWHERE && clang.CXXMethod_isDefaulted(function);
    call->declaration = inherited ? NULL : declaration_for(l->parse, function);
    call->kind = call->declaration                    ? CALL_PROJECT
                 : cursor_is_stub(l->parse, function) ? CALL_BY_NAME
                                                      : CALL_EXTERNAL;
    g_autofree char *name = string_from(clang.getCursorSpelling(function));
    node->name = call->declaration                    ? call->declaration->name
                 : same(name, "shflsync_syncthreads") ? "__syncthreads"
                                                      : arena_text(l->parse, name);
}

// Whether a call in host code may hand a functor or a lambda on towards a kernel.
static bool may_carry_callable(const Lowering *l, const Node *node)
{
    const Declaration *callee = node->call->declaration;
    if (!callee->launches && !(callee->is_kernel && callee->is_template))
        return false;
    bool may = l->function->declaration->is_template || range_may_call_back(l, node->first, node->last);
    EACH_CHILD (argument, node)
        may |= argument->kind == NODE_LAMBDA || argument->type.kind == TYPE_RECORD;
    return may || node->call->object;
}

static void find_target(Lowering *l, Node *node, CXCursor function, bool is_unsure)
{
    Call *call = node->call;
    const Declaration *caller = l->function->declaration;
    // Host code matters only on the way to a launch, and for the size of a block.
    bool matters = !caller->is_plain_host || (call->declaration && call->declaration->on_path) ||
                   (call->declaration && (call->declaration->is_lambda || call->declaration->is_device ||
                                          may_carry_callable(l, node)));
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
    call->target = clang.Cursor_isNull(definition) ? NULL : function_for(l->parse, definition, is_unsure);
}

Node *lower_function_name(Lowering *l, CXCursor referenced, uint32_t at)
{
    Node *node = call_new(l, CALL_PROJECT, at, at);
    node->kind = NODE_FUNCTION;
    resolve(l, node, referenced);
    find_target(l, node, referenced,
                l->function->is_unsure ||
                    l->parse->slice->marks[MIN(at + 2, l->stream->count)] & MARK_UNSURE);
    l->parse->claimed[MIN(at, l->stream->count)] = true;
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

static bool defaults_are_unsure(const Lowering *l, const Declaration *callee)
{
    EACH (Entry, entry, g_hash_table_lookup(l->parse->by_name, callee->name))
        if (slice_marked(l->parse->slice, entry->declaration->open, entry->declaration->close, MARK_UNSURE))
            return true;
    return false;
}

static bool has_rival_head(const Lowering *l, const Declaration *callee)
{
    EACH (Entry, entry, g_hash_table_lookup(l->parse->by_name, callee->name))
        if (entry->declaration->class_first != callee->class_first &&
            entry->declaration->class_name == callee->class_name)
            return true;
    return false;
}

// libclang does not get the bodies of most host functions, so Parse.trusts_const says nothing of them.
static bool may_cast_const_away(const Lowering *l, const Node *call)
{
    return l->function->declaration->is_plain_host && call->call->declaration;
}

static void add_arguments(Lowering *l, Node *node, CXCursor cursor, CXCursor function, int from)
{
    for (int i = from, count = clang.Cursor_getNumArguments(cursor); i < count; i++) {
        Node *argument = lower_expression(l, clang.Cursor_getArgument(cursor, (unsigned)i));
        Type parameter = type_from(clang.getArgType(clang.getCursorType(function), (unsigned)(i - from)));
        argument->may_be_written =
            parameter.is_reference && (!parameter.is_const || may_cast_const_away(l, node));
        node->call->written += argument->first != NOWHERE;
        const Declaration *callee = node->call->declaration;
        if (argument->first == NOWHERE && callee && defaults_are_unsure(l, callee))
            argument->kind = NODE_VARYING;
        node_add(l, node, argument);
    }
}

static void find_brackets(Lowering *l, Node *node)
{
    uint32_t open =
        among(piece_text(l->stream, node->last), ") }") ? piece_partner(l->stream, node->last) : NOWHERE;
    // A conversion has the extent of its operand or its cast, and so no brackets of its own.
    const bool is_cast = node->call->constructs && piece_is(l->stream, node->first, "static_cast");
    if (open == NOWHERE || open < node->first || is_cast || (node->count && node->kids[0]->first <= open))
        return;
    node->open = open;
    node->close = node->last;
}

static void read_qualifier(Lowering *l, Node *node)
{
    const char *before = piece_text(l->stream, node->at - 1 - piece_is(l->stream, node->at - 1, "template"));
    node->call->as_member = among(before, ". ->");
    node->call->qualified = same(before, "::");
}

bool has_unsure_type(const Lowering *l, const Node *argument)
{
    const Slice *slice = l->parse->slice;
    for (uint32_t at = argument->first; at <= argument->last && at < l->stream->count; at++) {
        const char *name = piece_text(l->stream, at);
        // A template's argument may select a type, as in `Word<BITS>::type`.
        const uint32_t close = piece_is(l->stream, at + 1, "<") && index_definers(l->parse->index, name)
                                   ? piece_closing_angle(l->stream, at + 1, argument->last + 1)
                                   : NOWHERE;
        if (slice->marks[at] & MARK_ANY_VALUE ||
            (close != NOWHERE && slice_marked(slice, at, close, MARK_UNSURE)))
            return true;
        if (piece_at(l->stream, at)->kind != TOKEN_NAME || !(slice->marks[at] & MARK_UNSURE))
            continue;
        int variable = variable_in_scope(l, name);
        uint32_t last = 0,
                 first = variable ? type_before(l->stream, g_array_index(l->variables, Variable, variable).at,
                                                &last)
                                  : NOWHERE;
        if (is_builtin_type_word(name) || slice_marked(slice, first, last, MARK_UNSURE) ||
            piece_is(l->stream, first, "auto"))
            return true;
        EACH (Item, definer, variable ? NULL : index_definers(l->parse->index, name))
            if (definer->is_alias ||
                (definer->kind != ITEM_CLASS && (!definer->is_constant || definer->name != NOWHERE)))
                return true;
    }
    return false;
}

// Whether a template argument of the callee, or the class of its object, may differ in another build.
static bool is_unsure_call(Lowering *l, Node *node)
{
    const Slice *slice = l->parse->slice;
    Call *call = node->call;
    const Item *callee = index_item_at(l->parse->index, call->declaration->at);
    bool is_unsure = l->function->is_unsure ||
                     (callee && call->declaration->is_template && !facts_of(slice, callee)->is_complete);
    EACH_CHILD (argument, node) {
        bool marked = argument->first != NOWHERE && argument->kind != NODE_LAMBDA &&
                      slice_marked(slice, argument->first, argument->last, MARK_UNSURE);
        is_unsure |= marked && (argument->type.kind == TYPE_RECORD || argument->type.kind == TYPE_ARRAY);
        call->has_unsure_types |= argument->has_unsure_type = marked && has_unsure_type(l, argument);
    }
    // The construction of a variable starts at the variable's name, after its type.
    uint32_t first = node->first;
    while (call->constructs && first > 0 && !among(piece_text(l->stream, first - 1), "; { } ( = : return"))
        first--;
    return is_unsure || call->has_unsure_types ||
           slice_marked(slice, first, MIN(node->open, node->last), MARK_UNSURE);
}

// The last step for every call that libclang has an expression for.
static Node *finish_call(Lowering *l, Node *node, CXCursor cursor, CXCursor function)
{
    Call *call = node->call;
    bool may_call_back = false;
    for (int i = 0; call->kind != CALL_PROJECT && i < clang.Cursor_getNumArguments(cursor); i++)
        may_call_back |=
            type_may_call_back(l, clang.getCursorType(clang.Cursor_getArgument(cursor, (unsigned)i)));
    if (call->declaration) {
        bool is_unsure = is_unsure_call(l, node);
        call->resolves_otherwise = is_unsure && !call->declaration->is_lambda;
        // Another specialisation may have other defaults.
        for (int i = call->written; call->resolves_otherwise && i < node->count; i++)
            node->kids[i]->kind = has_rival_head(l, call->declaration) ? NODE_VARYING : node->kids[i]->kind;
        if (!call->constructs && !same(node->name, "operator"))
            read_qualifier(l, node);
        find_target(l, node, function, is_unsure);
    }
    imply_defaults(l, node);
    imply_callbacks(l, node, may_call_back);
    l->parse->claimed[MIN(node->at, l->stream->count)] = true;
    return as_library_call(l, node);
}

static Node *construction(Lowering *l, Node *node, CXCursor cursor, CXCursor constructor)
{
    Call *call = node->call;
    call->constructs = true;
    resolve(l, node, constructor);
    add_arguments(l, node, cursor, constructor, 0);
    find_brackets(l, node);
    CXType type = clang.getCursorType(cursor);
    node->type = type_from(type);
    bool is_inherited = call->declaration && piece_is(l->stream, call->declaration->at - 1, "::") &&
                        call->declaration->open == NOWHERE;
    if (call->kind == CALL_PROJECT && node->type.kind == TYPE_ARRAY)
        spell_array(l, node);
    if (call->kind == CALL_PROJECT && !is_inherited)
        return finish_call(l, node, cursor, constructor);
    if (same(node->name, "dim3") && cursor_piece(l->parse, constructor) == NOWHERE)
        return dim3_of(l, node);
    bool copies = node->count == 1 && clang.CXXMethod_isDefaulted(constructor) && !is_inherited;
    Node *implied = imply_special(l,
                                  copies        ? SPECIAL_COPY
                                  : node->count ? SPECIAL_ANY_CONSTRUCTOR
                                                : SPECIAL_DEFAULT,
                                  type, node->first, node->last);
    if (copies && !implied)
        return node_around(l, NODE_CAST, node->kids[0]);
    Node *defaults = implied || node->count || !clang.CXXMethod_isDefaulted(constructor)
                         ? NULL
                         : lower_member_defaults(l, type, node->first, node->last);
    if (defaults)
        return defaults;
    call->kind = CALL_EXTERNAL;
    call->declaration = NULL;
    if (implied && !node->count)
        spell_aggregate(l, node, implied);
    call->implied = implied;
    EACH_CHILD (argument, node)
        argument->may_be_written |= !copies && !argument->type.is_const && is_inherited;
    return node;
}

void imply_this(Lowering *l, Node *call)
{
    const Item *around = index_item_at(l->parse->index, l->function->declaration->at);
    EACH (Item, item,
          around && around->owner && !call->call->as_member && !l->elsewhere
              ? index_definers(l->parse->index, call->name)
              : NULL)
        if (item->owner && item->name != NOWHERE && item->kind != ITEM_CLASS && !item->is_static &&
            item->owner != call->name)
            call->call->object = this_object(l, call->at);
}

// `std::move(x)` and `std::forward<T>(x)` are `x`, and `std::invoke(f, x)` is `f(x)`.
Node *as_library_call(Lowering *l, Node *node)
{
    Call *call = node->call;
    if (!call || !node->count || call->declaration || !piece_is(l->stream, node->at - 2, "std") ||
        call->expands_pack)
        return node;
    if (among(node->name, "move forward") && node->count == 1)
        return node->kids[0];
    if (same(node->name, "invoke") && node->count > 1) {
        *call = (Call){.kind = CALL_INDIRECT, .object = node->kids[0], .written = call->written - 1};
        node->kids++;
        node->count--;
    }
    return node;
}

void add_to_configuration(Lowering *l, Node *launch, Node *argument)
{
    if (!l->function->declaration->is_plain_host)
        return;
    if (!launch->call->configuration)
        launch->call->configuration = node_new(l, NODE_SEQUENCE, launch->first, launch->last);
    node_add(l, launch->call->configuration, argument);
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
    for (int i = 0; i < clang.Cursor_getNumArguments(configuration); i++)
        if (i != 1)
            add_to_configuration(l, node,
                                 lower_expression(l, clang.Cursor_getArgument(configuration, (unsigned)i)));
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
        call->object->may_be_written = (!clang.CXXMethod_isConst(function) || may_cast_const_away(l, node)) &&
                                       !clang.CXXMethod_isStatic(function);
    add_arguments(l, node, cursor, function, object_first);
    if (same(name, "operator=") && call->kind == CALL_EXTERNAL && call->object && node->count == 1) {
        call->implied =
            imply_special(l, SPECIAL_ASSIGN, clang.getCursorType(cursor), node->first, node->last);
        // The assignment of a base leaves the other fields as they are.
        bool is_whole =
            call->object->kind == NODE_VARIABLE && !call->object->type.is_reference && !spelled_as_member;
        if (!call->implied && (is_whole || !may_be_base(l->parse, clang.getCursorType(cursor))))
            return node_add(l, node_around(l, NODE_ASSIGN, call->object), node->kids[0]);
    }
    if (!call->is_operator)
        find_brackets(l, node);
    read_launch(l, node, children);
    node->at =
        object_first || call->is_operator ? MIN(node->open, node->last) : cursor_piece(l->parse, callee);
    node->at = node->at == NOWHERE ? node->first : node->at;
    if (pointer_named(l, node->first))
        return lower_tokens(l, node->first, node->last + 1);
    return finish_call(l, node, cursor, function);
}

static Node *unresolved_call(Lowering *l, Node *node, CXCursor cursor, const GArray *children)
{
    Call *call = node->call;
    CXCursor callee = without_wrappers(cursor_at(children, 0));
    uint32_t first, last;
    // Operators and `T(x)` in a template are calls without a callee.
    if (pointer_named(l, node->first) || !clang.isExpression(callee.kind) ||
        !cursor_range(l->parse, cursor_at(children, 0), &first, &last) || first != node->first ||
        !among(piece_text(l->stream, last + 1), "( <<<") || !piece_is(l->stream, node->last, ")") ||
        clang.Cursor_getNumArguments(cursor) < 0)
        return lower_tokens(l, node->first, node->last + 1);
    add_arguments(l, node, cursor, callee, 0);
    find_brackets(l, node);
    if (node->open == NOWHERE)
        return lower_tokens(l, node->first, node->last + 1);
    call->expands_pack = piece_find(l->stream, node->open + 1, node->close, "...") < node->close;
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
    read_qualifier(l, node);
    if (callee.kind == CXCursor_MemberRefExpr)
        call->object = object_of(l, callee, node->at);
    else
        imply_this(l, node);
    return finish_call(l, node, cursor, (CXCursor){.kind = CXCursor_InvalidFile});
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

// What a lambda holds of a variable that it captures by reference. If only others write it, they still know
// its value.
static Node *captured_by_reference(Lowering *l, CXCursor lambda, Node *use)
{
    const Variable *variable = &g_array_index(l->variables, Variable, use->value);
    if (variable->type.is_reference || variable->type.kind == TYPE_ARRAY ||
        (!variable->type.is_const && !is_only_read(l, lambda, variable)))
        return node_around(l, NODE_CLOBBER, use);
    return variable->type.is_const || is_only_read(l, l->cursor, variable)
               ? use
               : node_around(l, NODE_VARYING, use);
}

// Whether the function around the lambda at hand spells the name before it, as it does if it declares it.
static bool is_spelled_before(const Lowering *l, const char *name)
{
    uint32_t lambda = l->function->declaration->first;
    const Item *around = index_item_at(l->parse->index, lambda);
    for (uint32_t at = around ? around->first : lambda; at < lambda; at++)
        if (piece_text(l->stream, at) == name && name[0] != '_')
            return true;
    return false;
}

Node *lower_lambda(Lowering *l, CXCursor cursor, uint32_t first, uint32_t last)
{
    Node *node = node_new(l, NODE_LAMBDA, first, last);
    Function *as_written = function_for(l->parse, cursor, l->function->is_unsure);
    node->at = as_written ? as_written->declaration->body : first;
    uint32_t captures_end = piece_partner(l->stream, first);
    bool by_reference = piece_find(l->stream, first + 1, captures_end, "&") < captures_end;
    bool renames = piece_find(l->stream, first + 2, captures_end, "= ( {") < captures_end;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (uint32_t at = first; at <= last; at++) {
        int index =
            piece_at(l->stream, at)->kind == TOKEN_NAME ? variable_in_scope(l, piece_text(l->stream, at)) : 0;
        if (!index || !g_hash_table_add(seen, GINT_TO_POINTER(index)))
            continue;
        Node *captured = variable_node(l, index, at);
        if (renames || by_reference)
            captured =
                renames ? node_around(l, NODE_CLOBBER, captured) : captured_by_reference(l, cursor, captured);
        node_add(l, node, node_around(l, NODE_MEMBER, captured));
        node->kids[node->count - 1]->name = piece_text(l->stream, at);
    }
    // An inner lambda may hand on what this one has captured.
    for (uint32_t at = first; l->function->declaration->is_lambda && captures_end > first + 1 && at <= last;
         at++) {
        const char *name = piece_text(l->stream, at);
        if (piece_at(l->stream, at)->kind != TOKEN_NAME || is_keyword(name) ||
            among(piece_text(l->stream, at - 1), ". -> ::") || !g_hash_table_add(seen, (char *)name) ||
            variable_in_scope(l, name) || index_definers(l->parse->index, name) ||
            !is_spelled_before(l, name))
            continue;
        Node *outer = node_around(l, NODE_FIELD, variable_node(l, 0, at));
        outer->name = name;
        outer->captured = true;
        node_add(l, node,
                 node_around(l, NODE_MEMBER,
                             by_reference || renames ? node_around(l, NODE_VARYING, outer) : outer));
        node->kids[node->count - 1]->name = name;
    }
    bool is_mutable = l->function->declaration->is_lambda &&
                      piece_find(l->stream, l->function->declaration->first, l->function->declaration->body,
                                 "mutable") < l->function->declaration->body;
    if (captures_end > first + 1 && (l->function->declaration->class_name ||
                                     l->function->declaration->is_lost || (is_mutable && by_reference)))
        node_add(l, node,
                 node_around(l, NODE_MEMBER, node_around(l, NODE_CLOBBER, variable_node(l, 0, first))));
    return node;
}
