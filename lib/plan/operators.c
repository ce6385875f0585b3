// An operator has no room for a mask. Its body becomes a named function that has, and the operator calls
// that:
//
//   T operator[](int i) { BODY }     T subscript(int i, unsigned mask = 0xffffffffu) { BODY }
//                                    T operator[](int i) { return subscript(i); }
//   row[0]                           row.subscript(0, branch_mask)
#include "lib/plan/planner.h"

static const struct {
    const char *symbol, *name;
} operator_names[] = {{"[", "subscript"}, {"=", "assign"},    {"+", "plus"},        {"-", "minus"},
                      {"*", "times"},     {"/", "divide"},    {"%", "modulo"},      {"&", "bit_and"},
                      {"|", "bit_or"},    {"^", "bit_xor"},   {"<<", "shift_left"}, {">>", "shift_right"},
                      {"+=", "add"},      {"-=", "subtract"}, {"*=", "multiply"},   {"/=", "divide_by"},
                      {"==", "equals"},   {"!=", "differs"},  {"<", "less"},        {">", "greater"},
                      {"<=", "at_most"},  {">=", "at_least"}};

static const char *symbol_of(const Declaration *declaration)
{
    return piece_text(declaration->module->stream, declaration->at + 1);
}

static bool is_conversion(const Declaration *declaration)
{
    return is_name_byte(symbol_of(declaration)[0]) && !among(symbol_of(declaration), "new delete");
}

static bool head_has(const Declaration *declaration, const char *words)
{
    for (uint32_t at = declaration->first; at < declaration->body; at++)
        if (among(piece_text(declaration->module->stream, at), words))
            return true;
    return false;
}

// The new function would not come along.
static bool is_named_by_using(const Declaration *declaration)
{
    const Stream *stream = declaration->module->stream;
    bool in_using = false;
    for (uint32_t at = 0; at < stream->count; at++) {
        in_using = piece_is(stream, at, "using") || (in_using && !piece_is(stream, at, ";"));
        if (in_using && piece_is(stream, at, "operator") && piece_is(stream, at + 1, symbol_of(declaration)))
            return true;
    }
    return false;
}

// Handing on its arguments must neither copy an object nor turn a temporary into a variable.
static bool can_forward(const Declaration *declaration)
{
    const Stream *stream = declaration->module->stream;
    if (declaration->body == NOWHERE || declaration->open == NOWHERE || declaration->is_specialisation ||
        declaration->is_lost || declaration->is_variant ||
        head_has(declaration, "&& ... explicit virtual auto decltype static") ||
        piece_is(stream, declaration->at - 1, "::") ||
        (is_conversion(declaration) && head_has(declaration, "template")) ||
        piece_at(stream, declaration->at)->outermost || piece_at(stream, declaration->last)->outermost)
        return false;
    const Piece *first = piece_seen_from(stream, piece_at(stream, declaration->first), 0),
                *body = piece_at(stream, declaration->body);
    for (uint32_t at = first->token; at < body->token; at++)
        if (first->outline != body->outline || token_at(first->outline, at)->in_directive)
            return false;
    for (uint32_t at = declaration->body; at < declaration->last; at++)
        if (among(piece_token(piece_seen_from(stream, piece_at(stream, at), 0))->text,
                  "__func__ __FUNCTION__ __PRETTY_FUNCTION__"))
            return false;
    const GArray *parameters = declaration->parameters;
    EACH_ITEM (Parameter, parameter, parameters)
        if (parameter->name == NOWHERE)
            return false;
    for (const Function *function = declaration->functions; function; function = function->sibling)
        for (int i = 1; i <= function->parameter_count && function->used; i++)
            if (!function->variables[i].type.is_reference &&
                (function->variables[i].type.kind == TYPE_UNKNOWN ||
                 function->variables[i].type.kind == TYPE_RECORD))
                return false;
    return parameters->len + (declaration->class_name != NULL) == 2 - (guint)is_conversion(declaration);
}

const char *operator_name_for(Planner *p, const Family *family)
{
    const Declaration *first = family->declarations->pdata[0];
    EACH (Declaration, declaration, family->declarations)
        if (!can_forward(declaration) || is_named_by_using(declaration) ||
            body_token(declaration) != body_token(first))
            return NULL;
    const char *base = is_conversion(first) ? "convert" : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(operator_names); i++)
        base = same(operator_names[i].symbol, symbol_of(first)) ? operator_names[i].name : base;
    // Each gets a name of its own, so that no call can resolve to another.
    for (int number = 1; base; number++) {
        const char *name =
            number == 1 ? plan_text(p, "%s_with_mask", base) : plan_text(p, "%s_with_mask%d", base, number);
        g_autoptr(GPtrArray) users = sources_mentioning(p->program->sources, name);
        const Token *owner = g_hash_table_lookup(p->operator_names, name);
        if (!users->len && (!owner || owner == body_token(first))) {
            g_hash_table_insert(p->operator_names, (char *)name, (Token *)body_token(first));
            return name;
        }
    }
    return NULL;
}

static bool is_balanced(const Stream *stream, uint32_t first, uint32_t last)
{
    int depth = 0;
    for (uint32_t at = first; at <= last && depth >= 0; at++)
        depth += bracket_step(piece_text(stream, at));
    return first <= last && !depth;
}

// A copy of the call's node, without the brackets around it.
static Node unbracketed(Use use)
{
    const Stream *stream = function_stream(use.function);
    Node node = *use.node;
    while (!is_conversion(node.call->declaration) && piece_is(stream, node.first, "(") &&
           piece_partner(stream, node.first) == node.last) {
        node.first++;
        node.last--;
    }
    return node;
}

// The piece of the operator's symbol in a call; for a conversion, the one after its operand. NOWHERE if the
// call cannot be rewritten.
static uint32_t symbol_piece(Use use, const Declaration *callee)
{
    const Stream *stream = function_stream(use.function);
    const Node call = unbracketed(use), *node = &call,
               *left = node->call->object ? node->call->object
                       : node->count      ? node->kids[0]
                                          : NULL;
    if (!left || left->first == NOWHERE || node->call->is_unspelled ||
        piece_find(stream, node->first, node->last, "operator") < node->last)
        return NOWHERE;
    if (is_conversion(callee))
        return left->first == node->first && left->last == node->last &&
                       !piece_at(stream, node->last)->outermost
                   ? node->last + 1
                   : NOWHERE;
    uint32_t at = left->last + 1;
    while (at < node->last && piece_is(stream, at, ")"))
        at++;
    bool is_subscript = piece_is(stream, at, "[");
    return piece_is(stream, at, symbol_of(callee)) && !piece_at(stream, at)->outermost &&
                   is_balanced(stream, node->first, at - 1) &&
                   (is_subscript ? piece_partner(stream, at) == node->last
                                 : is_balanced(stream, at + 1, node->last)) &&
                   piece_next_comma(stream, at + 1, node->last) >= node->last
               ? at
               : NOWHERE;
}

static bool find_effect(Node *node, void *found)
{
    *(bool *)found |= node->kind == NODE_ASSIGN || node->kind == NODE_CALL || node->kind == NODE_CLOBBER ||
                      node->kind == NODE_VARYING;
    return true;
}

// An assignment evaluates its right side first, and a shift or a subscript its left. nvcc keeps no order in a
// call, not even for its object.
static bool keeps_order(const Node *call)
{
    const Declaration *callee = call->call->declaration;
    const char *symbol = symbol_of(callee);
    const bool assigns = g_str_has_suffix(symbol, "=") && !among(symbol, "== != <= >=");
    if (!assigns && !among(symbol, "<< >>") && symbol[0] != '[')
        return true;
    Node *left = call->call->object ? call->call->object : call->kids[0];
    bool has_effect = false;
    node_walk(left, find_effect, &has_effect);
    node_walk(call->kids[call->count - 1], find_effect, &has_effect);
    const bool is_by_reference = callee->class_name || (assigns && left->may_be_written);
    return !has_effect || (left->kind == NODE_VARIABLE && is_by_reference);
}

bool operator_call_can_be_named(const Flow *flow, const GPtrArray *callees)
{
    // In another instance or build, the symbol may mean another operator.
    EACH_ITEM (Use, use, flow->calls)
        if (callees->len != 1 || use->node->call->kind != CALL_PROJECT ||
            use->node->call->resolves_otherwise || use->function->declaration->is_template ||
            use->function->declaration->is_lambda || use->function->declaration->is_variant ||
            symbol_piece(*use, callees->pdata[0]) == NOWHERE || !keeps_order(use->node))
            return false;
    return true;
}

void operator_write_call(Planner *p, const Flow *flow, Use use, const Signature *signature, const char *mask)
{
    const Stream *stream = function_stream(use.function);
    const Node call = unbracketed(use), *node = &call;
    const Declaration *callee = node->call->declaration;
    uint32_t symbol = symbol_piece(use, callee);
    bool is_member = callee->class_name != NULL,
         is_subscript = !is_conversion(callee) && piece_is(stream, symbol, "[");
    bool is_bare = is_subscript || symbol == node->first + 1;
    Change *left = change_at(p, use, CHANGE_WRAP, node->first, symbol - 1, flow->depth);
    left->family = signature->family;
    left->key = node->first;
    left->before = !is_member ? plan_text(p, "%s(", signature->operator_name) : is_bare ? "" : "(";
    left->after = is_member ? plan_text(p, "%s.%s(%s", is_bare ? "" : ")", signature->operator_name,
                                        is_conversion(callee) ? plan_text(p, "%s)", mask) : "")
                            : ", ";
    if (is_conversion(callee))
        return;
    Change *gone = change_at(p, use, CHANGE_REMOVE, symbol, symbol, flow->depth);
    Change *right = change_at(p, use, is_subscript ? CHANGE_REPLACE : CHANGE_WRAP,
                              is_subscript ? node->last : symbol + 1, node->last, flow->depth);
    *(is_subscript ? &right->before : &right->after) = plan_text(p, ", %s)", mask);
    gone->family = right->family = signature->family;
    gone->key = right->key = symbol;
}

void operator_write_definition(Planner *p, const Signature *signature, const Declaration *declaration)
{
    const Stream *stream = declaration->module->stream;
    g_autofree char *head = stream_quote(stream, declaration->first, declaration->body - 1);
    g_autofree char *type =
        is_conversion(declaration) ? stream_quote(stream, declaration->at + 1, declaration->open - 1) : NULL;
    const GArray *parameters = declaration->parameters;
    g_autoptr(GString) arguments = g_string_new(NULL);
    EACH_ITEM (Parameter, parameter, parameters)
        g_string_append_printf(arguments, "%s%s", arguments->len ? ", " : "",
                               piece_text(stream, parameter->name));
    head_change(p, declaration, CHANGE_REPLACE, declaration->at, declaration->open - 1)->before =
        plan_text(p, "%s%s%s", type ? type : "", type ? " " : "", signature->operator_name);
    head_change(p, declaration, CHANGE_STATEMENT, declaration->first, declaration->last)->after =
        plan_text(p, "%s { return %s(%s); }\n", head, signature->operator_name, arguments->str);
}
