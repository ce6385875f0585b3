// Reads an expression or a declaration from its tokens alone. It finds every call, every conditional operand
// and every variable that may be written; whatever else it cannot make out may differ between lanes.
#include "lib/lower/lowering.h"
#include "lib/pp/condition.h"

static Node *expression(Lowering *l, uint32_t first, uint32_t end);

// The next piece outside brackets, template arguments and launch configurations.
static uint32_t step(const Stream *stream, uint32_t at, uint32_t end)
{
    uint32_t close = bracket_step(piece_text(stream, at)) > 0 ? piece_partner(stream, at)
                     : piece_is(stream, at, "<<<")            ? piece_find(stream, at, end, ">>>")
                                                              : piece_closing_angle(stream, at, end);
    return close < end ? close + 1 : at + 1;
}

static uint32_t find(const Stream *stream, uint32_t at, uint32_t end, const char *words)
{
    while (at < end && !among(piece_text(stream, at), words))
        at = step(stream, at, end);
    return MIN(at, end);
}

static bool ends_operand(const Stream *stream, uint32_t at)
{
    const Piece *piece = piece_at(stream, at);
    return piece->kind != TOKEN_PUNCTUATOR || among(piece->text, ") ] ++ --");
}

static Node *pair(Lowering *l, NodeKind kind, uint32_t first, uint32_t at, uint32_t end)
{
    Node *node = node_new(l, kind, first, end - 1);
    node->at = at;
    node->name = piece_text(l->stream, at);
    node_add(l, node, expression(l, first, at));
    return node_add(l, node, expression(l, at + 1, end));
}

static Node *call(Lowering *l, uint32_t name, uint32_t open, uint32_t close)
{
    int variable = among(piece_text(l->stream, name - 1), ". -> ::")
                       ? 0
                       : variable_in_scope(l, piece_text(l->stream, name));
    Node *node = call_new(l, variable ? CALL_INDIRECT : CALL_BY_NAME, name, close);
    const char *before = piece_text(l->stream, name - 1 - piece_is(l->stream, name - 1, "template"));
    node->name = piece_text(l->stream, name);
    node->open = open;
    node->close = close;
    node->call->object = variable ? variable_node(l, variable, name) : NULL;
    node->call->as_member = among(before, ". ->");
    node->call->qualified = same(before, "::");
    for (uint32_t at = open + 1, comma; at < close; at = comma + 1) {
        comma = find(l->stream, at, close, ",");
        node_add(l, node, expression(l, at, comma));
        node->call->written++;
    }
    if (piece_is(l->stream, open - 1, ">>>")) {
        uint32_t grid = find(l->stream, piece_find(l->stream, name, open, "<<<") + 1, open - 1, ",");
        node->call->launches = true;
        node->call->block = expression(l, grid + 1, find(l->stream, grid + 1, open - 1, ","));
    }
    return same(node->name, "dim3") ? dim3_of(l, node) : node;
}

static bool is_type_word(const char *word)
{
    return among(word, "int unsigned signed long short char float double bool const size_t uint");
}

static Node *cast_to_unknown(Lowering *l, uint32_t first, uint32_t operand, uint32_t end)
{
    Node *node = node_add(l, node_new(l, NODE_CAST, first, end - 1), expression(l, operand, end));
    bool is_int = piece_is(l->stream, first + 1, "int") && operand == first + 3;
    node->type = is_int ? (Type){.kind = TYPE_INTEGER, .bits = 32, .is_signed = true} : (Type){0};
    return node;
}

// Names, calls and brackets in any order.
static Node *anything(Lowering *l, uint32_t first, uint32_t end)
{
    const Stream *stream = l->stream;
    Node *node = node_new(l, NODE_VARYING, first, end - 1);
    for (uint32_t at = first, next; at < end; at = next) {
        const Piece *piece = piece_at(stream, at);
        next = step(stream, at, end);
        uint32_t open = next;
        while (open < end && among(piece_text(stream, open), "< <<<") && step(stream, open, end) > open + 1)
            open = step(stream, open, end);
        bool is_member = among(piece_text(stream, at - 1), ". ->");
        int variable = piece->kind == TOKEN_NAME && !is_member ? variable_in_scope(l, piece->text) : 0;
        if (piece->kind == TOKEN_NAME && open < end && piece_is(stream, open, "(") &&
            step(stream, open, end) > open + 1) {
            next = step(stream, open, end);
            if (!among(piece->text, "sizeof decltype alignof"))
                node_add(l, node, call(l, at, open, next - 1));
            if (node->count == 1 && at == first && next == end)
                return node->kids[0];
        } else if (variable) {
            Node *use = variable_node(l, variable, at);
            bool only_read = use->type.kind == TYPE_POINTER && among(piece_text(stream, at + 1), "[ ->");
            node_add(l, node, only_read || use->type.is_const ? use : node_around(l, NODE_CLOBBER, use));
        } else if (piece->kind == TOKEN_NAME && !is_member &&
                   g_hash_table_contains(l->parse->relevant, piece->text) && !piece_is(stream, open, "::") &&
                   piece_at(stream, open)->kind != TOKEN_NAME) {
            Node *name = call_new(l, CALL_BY_NAME, at, at);
            name->kind = NODE_FUNCTION;
            name->name = piece->text;
            node_add(l, node, name);
        } else if (same(piece->text, "{") && next > at + 1 &&
                   piece_find(stream, at + 1, next - 1, "; if for") < next - 1) {
            node_add(l, node, node_around(l, NODE_OPAQUE, lower_block(l, at, next - 1)));
        } else if (bracket_step(piece->text) > 0 && next > at + 2) {
            node_add(l, node, expression(l, at + 1, next - 1));
        }
    }
    return node;
}

// Whether the function's own head, or its class's, declares the name as a template parameter.
static bool names_constant(const Lowering *l, const char *name)
{
    const Declaration *declaration = l->function->declaration;
    const uint32_t heads[] = {declaration->first,
                              declaration->class_name ? declaration->class_first : NOWHERE};
    for (size_t i = 0; i < G_N_ELEMENTS(heads); i++) {
        if (!piece_is(l->stream, heads[i], "template"))
            continue;
        uint32_t end = piece_find(l->stream, heads[i], declaration->at, "> >>");
        if (piece_find(l->stream, heads[i], end, name) < end)
            return true;
    }
    return false;
}

static Node *primary(Lowering *l, uint32_t first, uint32_t end)
{
    const Stream *stream = l->stream;
    const Piece *piece = piece_at(stream, first);
    uint32_t next = step(stream, first, end);
    if (same(piece->text, "(") && next == end)
        return expression(l, first + 1, end - 1);
    if (same(piece->text, "(") && next < end && is_type_word(piece_text(stream, next - 2)))
        return cast_to_unknown(l, first, next, end);
    if (among(piece->text, "! - ~ + * &")) {
        NodeKind kind = piece->text[0] == '*'   ? NODE_DEREFERENCE
                        : piece->text[0] == '&' ? NODE_ADDRESS
                                                : NODE_UNARY;
        Node *node = node_add(l, node_new(l, kind, first, end - 1), expression(l, first + 1, end));
        node->name = piece->text;
        return node;
    }
    bool postfix = among(piece_text(stream, end - 1), "++ --");
    if (end > first + 1 && (postfix || among(piece->text, "++ --"))) {
        Node *one = node_new(l, NODE_CONSTANT, first, first);
        Node *node = node_around(l, NODE_ASSIGN, expression(l, first + !postfix, end - postfix));
        one->value = 1;
        node->name = piece_text(stream, postfix ? end - 1 : first) + 1;
        node->postfix = postfix;
        return node_add(l, node, one);
    }
    if (end == first + 3 && among(piece->text, "threadIdx blockDim blockIdx gridDim") &&
        among(piece_text(stream, first + 2), "x y z")) {
        Node *node = node_new(l, NODE_THREAD, first, end - 1);
        node->name = piece->text;
        node->value = piece_text(stream, first + 2)[0] - 'x';
        node->type = (Type){.kind = TYPE_INTEGER, .bits = 32};
        return node;
    }
    uint32_t open = piece_is(stream, end - 1, "]") ? piece_partner(stream, end - 1) : NOWHERE;
    if (open > first && open < end)
        return node_add(l, node_around(l, NODE_INDEX, expression(l, first, open)),
                        expression(l, open + 1, end - 1));
    if (end > first + 2 && among(piece_text(stream, end - 2), ". ->")) {
        Node *object = expression(l, first, end - 2);
        Node *field =
            node_around(l, NODE_FIELD,
                        piece_is(stream, end - 2, ".") ? object : node_around(l, NODE_DEREFERENCE, object));
        field->name = piece_text(stream, end - 1);
        field->fixed = true;
        return field;
    }
    if (piece->kind == TOKEN_NAME && !piece_is(stream, end - 1, ")") && !variable_in_scope(l, piece->text) &&
        !among(piece->text, "warpSize true false") && is_known_constant(l, first, end - 1))
        return node_new(l, NODE_UNIFORM, first, end - 1);
    if (end > first + 1)
        return anything(l, first, end);
    int variable = variable_in_scope(l, piece->text);
    if (variable)
        return variable_node(l, variable, first);
    Node *node = node_new(l, NODE_CONSTANT, first, first);
    node->value = same(piece->text, "warpSize") ? 32 : same(piece->text, "true");
    if (among(piece->text, "warpSize true false") || integer_literal(piece->text, &node->value))
        return node;
    node->kind = NODE_UNIFORM;
    return piece->kind != TOKEN_NAME || names_constant(l, piece->text) ? node : anything(l, first, end);
}

static Node *binary(Lowering *l, uint32_t first, uint32_t end)
{
    uint32_t loosest = NOWHERE;
    int lowest = INT_MAX;
    for (uint32_t at = step(l->stream, first, end); at + 1 < end; at = step(l->stream, at, end)) {
        const char *word = piece_text(l->stream, at);
        int precedence = operator_precedence(same(word, "and") ? "&&" : same(word, "or") ? "||" : word);
        bool after_cast = piece_is(l->stream, at - 1, ")") && among(word, "& * - +") &&
                          (is_type_word(piece_text(l->stream, at - 2)) || piece_is(l->stream, at - 2, "*"));
        if (precedence && precedence <= lowest && ends_operand(l->stream, at - 1) && !after_cast &&
            (precedence <= 2 || step(l->stream, at, end) == at + 1)) {
            lowest = precedence;
            loosest = at;
        }
    }
    if (loosest == NOWHERE)
        return primary(l, first, end);
    Node *node = pair(l, lowest <= 2 ? NODE_LOGICAL : NODE_BINARY, first, loosest, end);
    node->name = lowest == 1 ? "||" : lowest == 2 ? "&&" : node->name;
    return node;
}

static Node *assignment_or_choice(Lowering *l, uint32_t first, uint32_t end)
{
    uint32_t at = find(l->stream, first, end, "? = += -= *= /= %= &= |= ^= <<= >>=");
    if (at == first || at == end)
        return binary(l, first, end);
    if (!piece_is(l->stream, at, "?")) {
        Node *node = pair(l, NODE_ASSIGN, first, at, end);
        g_autofree char *op = g_strndup(node->name, strlen(node->name) - 1);
        node->name = arena_text(l->parse, op);
        return node;
    }
    uint32_t colon = at + 1;
    for (int open = 1; (colon = find(l->stream, colon, end, "? :")) < end; colon++)
        if ((open += piece_is(l->stream, colon, "?") ? 1 : -1) == 0)
            break;
    Node *choice = node_add(l, pair(l, NODE_CHOICE, first, at, colon), expression(l, colon + 1, end));
    choice->fixed = colon == at + 1; // `a ?: b` uses the value of its test
    return choice;
}

static Node *expression(Lowering *l, uint32_t first, uint32_t end)
{
    if (first >= end)
        return node_new(l, NODE_VARYING, first, first);
    descend(l);
    uint32_t comma = find(l->stream, first, end, ",");
    Node *node =
        comma == end ? assignment_or_choice(l, first, end) : node_new(l, NODE_SEQUENCE, first, end - 1);
    for (uint32_t at = first; comma < end && at < end; at = find(l->stream, at, end, ",") + 1)
        node_add(l, node, expression(l, at, find(l->stream, at, end, ",")));
    l->depth--;
    node->first = first;
    node->last = end - 1;
    return node;
}

// The name that [first, end) declares, if it starts with a type; else NOWHERE.
static uint32_t declared_name(const Lowering *l, uint32_t first, uint32_t end)
{
    const Stream *stream = l->stream;
    if (among(piece_text(stream, first), "typedef using delete new throw sizeof not") ||
        variable_in_scope(l, piece_text(stream, first)) || piece_at(stream, first)->kind != TOKEN_NAME)
        return NOWHERE;
    uint32_t name = NOWHERE, at = first;
    for (; at < end; at = step(stream, at, end)) {
        const Piece *piece = piece_at(stream, at);
        if (piece->kind != TOKEN_NAME && !among(piece->text, ":: * &") &&
            piece_closing_angle(stream, at, end) == NOWHERE)
            break;
        name = piece->kind == TOKEN_NAME && at > first && !piece_is(stream, at - 1, "::") ? at : NOWHERE;
    }
    bool multiplies = at == end || piece_is(stream, at, "(") || piece_is(stream, at, "[");
    if (name == NOWHERE || (multiplies && among(piece_text(stream, name - 1), "* &")))
        return NOWHERE;
    return at == end || among(piece_text(stream, at), "= , ( [ {") ? name : NOWHERE;
}

static Node *declarator(Lowering *l, uint32_t type_first, uint32_t name, uint32_t end)
{
    const Stream *stream = l->stream;
    uint32_t word = type_first + piece_is(stream, type_first, "const");
    Type type = {.is_reference = piece_is(stream, name - 1, "&")};
    if (among(piece_text(stream, word), "int unsigned uint") &&
        (word + 1 == name || among(piece_text(stream, word + 1), "int") || piece_is(stream, name - 1, ",")))
        type = (Type){.kind = TYPE_INTEGER, .bits = 32, .is_signed = piece_is(stream, word, "int")};
    type.kind = piece_is(stream, name + 1, "[")   ? TYPE_ARRAY
                : piece_is(stream, name - 1, "*") ? TYPE_POINTER
                                                  : type.kind;
    type.is_volatile = piece_find(stream, type_first, name, "volatile") < name;
    Node *node = node_new(l, NODE_DECLARE, type_first, end - 1);
    Node *value = NULL;
    if (piece_is(stream, name + 1, "=")) {
        value = expression(l, name + 2, end);
    } else if (piece_is(stream, name + 1, "(") && piece_partner(stream, name + 1) + 1 == end) {
        value = call(l, name, name + 1, end - 1);
        uint32_t type_name = called_name(stream, name);
        value->name = piece_text(stream, type_name);
        value->call->constructs = true;
        value = same(value->name, "dim3") ? dim3_of(l, value) : value;
        type.kind = value->kind == NODE_AGGREGATE ? TYPE_RECORD : type.kind;
    } else if (name + 1 < end) {
        value = anything(l, name + 1, end);
    }
    // A static or __shared__ variable keeps no value of ours: a store to an array is not remembered.
    type.kind = piece_find(stream, type_first, name, "static __shared__") < name ? TYPE_ARRAY : type.kind;
    node->value = variable_declare(l, name, type);
    return value ? node_add(l, node, value) : node;
}

Node *lower_tokens(Lowering *l, uint32_t first, uint32_t end)
{
    uint32_t name = first < end ? declared_name(l, first, end) : NOWHERE;
    if (name == NOWHERE)
        return expression(l, first, end);
    Node *all = node_new(l, NODE_SEQUENCE, first, end - 1);
    while (name < end) {
        uint32_t comma = find(l->stream, name, end, ",");
        node_add(l, all, declarator(l, first, name, comma));
        for (name = comma + 1; name < end && piece_at(l->stream, name)->kind != TOKEN_NAME;)
            name++;
    }
    return all->count == 1 ? all->kids[0] : all;
}
