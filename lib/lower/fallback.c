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
    const char *before = piece_text(l->stream, name - 1 - piece_is(l->stream, name - 1, "template"));
    int variable = among(before, ". -> ::") ? 0 : variable_in_scope(l, piece_text(l->stream, name));
    Node *node = call_new(l, variable ? CALL_INDIRECT : CALL_BY_NAME, name, close);
    node->name = piece_text(l->stream, name);
    node->open = open;
    node->close = close;
    node->call->object = variable ? variable_node(l, variable, name) : NULL;
    node->call->as_member = among(before, ". ->");
    node->call->qualified = same(before, "::");
    node->call->expands_pack = piece_find(l->stream, open + 1, close, "...") < close;
    node->call->declaration = variable ? NULL : pointer_named(l, name);
    node->call->kind = node->call->declaration ? CALL_PROJECT : node->call->kind;
    l->parse->claimed[name] = true;
    for (uint32_t at = open + 1, comma; at < close; at = comma + 1) {
        comma = find(l->stream, at, close, ",");
        node_add(l, node, expression(l, at, comma));
        node->call->written++;
    }
    if (piece_is(l->stream, open - 1, ">>>")) {
        const uint32_t first = piece_find(l->stream, name, open, "<<<") + 1,
                       grid = find(l->stream, first, open - 1, ","),
                       block = find(l->stream, grid + 1, open - 1, ",");
        node->call->launches = true;
        node->call->block = expression(l, grid + 1, block);
        add_to_configuration(l, node, expression(l, first, grid));
        if (block + 1 < open - 1)
            add_to_configuration(l, node, expression(l, block + 1, open - 1));
    }
    if (same(node->name, "dim3"))
        return dim3_of(l, node);
    if (!variable)
        imply_this(l, node);
    imply_defaults(l, node);
    imply_callbacks(l, node, false);
    return node;
}

// A name that is no variable in sight may be a member or a capture. NULL if it cannot be.
static Node *own_field(Lowering *l, uint32_t at)
{
    const Declaration *declaration = l->function->declaration;
    const Item *around = index_item_at(l->parse->index, declaration->at);
    const char *name = piece_text(l->stream, at);
    bool may_be = false;
    EACH (Item, item, around && around->owner ? index_definers(l->parse->index, name) : NULL)
        may_be |= item_is_field(item);
    if (l->elsewhere || is_keyword(name) ? !same(name, "this") : !may_be && !declaration->is_lambda)
        return NULL;
    Node *field = node_around(l, NODE_FIELD, variable_node(l, 0, at));
    field->name = name;
    field->overlaps = true;
    l->parse->claimed[at] |= may_be;
    return field;
}

Type type_of_tokens(const Stream *stream, uint32_t first, uint32_t name)
{
    uint32_t word = first;
    while (among(piece_text(stream, word), "const constexpr static"))
        word++;
    Type type = {0};
    if (among(piece_text(stream, word), "int unsigned uint uint32_t") &&
        (word + 1 == name || piece_is(stream, word + 1, "int") || piece_is(stream, name - 1, ",")))
        type = (Type){.kind = TYPE_INTEGER, .bits = 32, .is_signed = piece_is(stream, word, "int")};
    type.kind = piece_is(stream, name + 1, "[")   ? TYPE_ARRAY
                : piece_is(stream, name - 1, "*") ? TYPE_POINTER
                                                  : type.kind;
    type.is_reference = among(piece_text(stream, name - 1), "& && )");
    type.is_volatile = piece_find(stream, first, name, "volatile") < name;
    return type;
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

static bool names_function(const Lowering *l, uint32_t at)
{
    const char *name = piece_text(l->stream, at);
    bool is_other = false;
    EACH (Item, item, index_definers(l->parse->index, name))
        is_other |= item->kind == ITEM_CLASS || item->is_alias || item_is_field(item);
    return !is_other && g_hash_table_contains(l->parse->slice->path_names, name);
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
                node_add(l, node, as_library_call(l, call(l, at, open, next - 1)));
            // Only namespaces and classes may come before a call that is the whole expression.
            bool is_whole = at == first ||
                            (piece_is(stream, at - 1, "::") && find(stream, first, at, "( [ . -> new") == at);
            if (node->count == 1 && is_whole && next == end)
                return node->kids[0];
        } else if (variable) {
            Node *use = variable_node(l, variable, at);
            bool only_read = use->type.kind == TYPE_POINTER && among(piece_text(stream, at + 1), "[ ->");
            node_add(l, node, only_read || use->type.is_const ? use : node_around(l, NODE_CLOBBER, use));
        } else if (piece->kind == TOKEN_NAME && !is_member && !names_function(l, at) &&
                   !piece_is(stream, open, "::") && !piece_is(stream, at - 1, "::") && own_field(l, at)) {
            node_add(l, node,
                     node_around(l, end > first + 1 ? NODE_CLOBBER : NODE_VARYING, own_field(l, at)));
        } else if (piece->kind == TOKEN_NAME && !is_member && names_function(l, at) &&
                   !piece_is(stream, open, "::") && piece_at(stream, open)->kind != TOKEN_NAME) {
            Node *name = call_new(l, CALL_BY_NAME, at, at);
            name->kind = NODE_FUNCTION;
            name->name = piece->text;
            l->parse->claimed[at] = true;
            node_add(l, node, name);
        } else if (same(piece->text, "{") && next > at + 1 &&
                   piece_find(stream, at + 1, next - 1, "; if for") < next - 1) {
            node_add(l, node, node_around(l, NODE_OPAQUE, lower_block(l, at, next - 1)));
        } else if (bracket_step(piece->text) > 0 && next > at + 2) {
            // Braces may bind references.
            Node *inner = expression(l, at + 1, next - 1);
            node_add(l, node, same(piece->text, "[") ? inner : node_around(l, NODE_CLOBBER, inner));
        }
    }
    node->repeats = piece_is(stream, end - 1, "...");
    Node *implied = piece_is(stream, first, "new") || piece_is(stream, end - 1, "}")
                        ? imply_special(l, SPECIAL_ANY_CONSTRUCTOR, (CXType){0}, first, end - 1)
                        : NULL;
    return implied ? node_add(l, node, implied) : node;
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

Node *thread_node(Lowering *l, uint32_t first)
{
    Node *node = node_new(l, among(piece_text(l->stream, first + 2), "x y z") ? NODE_THREAD : NODE_VARYING,
                          first, first + 2);
    node->name = piece_text(l->stream, first);
    node->value = piece_text(l->stream, first + 2)[0] - 'x';
    node->type = (Type){.kind = TYPE_INTEGER, .bits = 32};
    return node;
}

// Whether the project has a variable with the name of one of CUDA's.
static bool is_shadowed(const Lowering *l, uint32_t at)
{
    const char *name = piece_text(l->stream, at);
    const Item *around = index_item_at(l->parse->index, l->function->declaration->at);
    bool found = variable_in_scope(l, name);
    EACH (Item, item, index_definers(l->parse->index, name))
        found |= item->parent ? around && around->owner : !piece_is(l->stream, item->first, "extern");
    for (uint32_t before = around ? around->first : at; l->function->declaration->is_lambda && before < at;
         before++)
        found |= piece_text(l->stream, before) == name &&
                 among(piece_text(l->stream, before - 1), "dim3 uint3 int auto &");
    return found;
}

// The value of `const int NAME = ...` outside all functions, for a launcher. NULL if the name may mean
// anything else.
static Node *global_constant(Lowering *l, uint32_t at)
{
    const Stream *stream = l->stream;
    const Declaration *around = l->function->declaration;
    const GPtrArray *definers = index_definers(l->parse->index, piece_text(stream, at));
    const Item *item = definers && definers->len == 1 ? definers->pdata[0] : NULL;
    if (!around->is_plain_host || !item || item->parent || !item->is_constant || item->last > at ||
        !piece_is(stream, item->value, "=") ||
        type_of_tokens(stream, item->first, item->value - 1).kind != TYPE_INTEGER || item->defines->len > 1 ||
        slice_marked(l->parse->slice, item->first, item->last, MARK_UNSURE | MARK_NOT_ON_HOST) ||
        l->parse->slice->marks[at])
        return NULL;
    for (uint32_t other = around->first; other < around->last; other++)
        if (piece_text(stream, other) == piece_text(stream, at) &&
            among(piece_text(stream, other + 1), "= }"))
            return NULL;
    l->elsewhere++;
    Node *node = node_add(l, node_new(l, NODE_CAST, at, at), expression(l, item->value + 1, item->last));
    l->elsewhere--;
    node->type = type_of_tokens(stream, item->first, item->value - 1);
    return node;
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
        among(piece_text(stream, first + 2), "x y z") && !is_shadowed(l, first))
        return thread_node(l, first);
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
        field->overlaps = true;
        l->parse->claimed[end - 1] = true;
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
    node->on_warp_size = l->parse->slice->marks[first] & MARK_WARP_SIZE;
    bool is_known = among(piece->text, "true false") ||
                    (same(piece->text, "warpSize") && !is_shadowed(l, first)) ||
                    integer_literal(piece->text, &node->value);
    if (is_known && !(l->parse->slice->marks[first] & MARK_UNSURE))
        return node;
    if (is_known)
        return node_new(l, NODE_UNIFORM, first, first);
    node->kind = NODE_UNIFORM;
    if (piece->kind != TOKEN_NAME || names_constant(l, piece->text))
        return node;
    Node *constant = global_constant(l, first);
    return constant ? constant : anything(l, first, end);
}

static bool is_integer(const Node *node)
{
    if (node->kind == NODE_BINARY && node->type.kind == TYPE_UNKNOWN)
        return is_integer(node->kids[0]) && is_integer(node->kids[1]);
    return node->kind == NODE_CONSTANT || node->type.kind == TYPE_INTEGER;
}

void distrust_operands(Lowering *l, Node *node)
{
    const bool has_unknown_left = node->kids[0]->type.kind == TYPE_UNKNOWN && !is_integer(node->kids[0]);
    if (has_unknown_left && same(node->name, ">>") && node->kind == NODE_BINARY &&
        node->kids[1]->kind >= NODE_VARIABLE)
        node->kids[1] = node_around(l, NODE_CLOBBER, node->kids[1]);
    for (int i = node->kind == NODE_ASSIGN;
         i < 2 && same(node->name, "*") && l->function->declaration->is_plain_host; i++)
        if (node->kids[i]->type.kind == TYPE_UNKNOWN && !is_integer(node->kids[i]))
            node->kids[i] = node_around(l, NODE_VARYING, node->kids[i]);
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
    distrust_operands(l, node);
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
        distrust_operands(l, node);
        return node;
    }
    uint32_t colon = at + 1;
    for (int open = 1; (colon = find(l->stream, colon, end, "? :")) < end; colon++)
        if ((open += piece_is(l->stream, colon, "?") ? 1 : -1) == 0)
            break;
    Node *choice = node_add(l, pair(l, NODE_CHOICE, first, at, colon), expression(l, colon + 1, end));
    choice->unvotable = colon == at + 1; // `a ?: b` uses the value of its test
    return choice;
}

static bool is_fold_at(const Stream *stream, uint32_t at)
{
    if (!piece_is(stream, at, "..."))
        return false;
    const Piece *before = piece_at(stream, at - 1), *after = piece_at(stream, at + 1);
    bool operator_before = before->kind == TOKEN_PUNCTUATOR && !among(before->text, "( ) ] } > >> [");
    bool operator_after = after->kind == TOKEN_PUNCTUATOR && !among(after->text, "( ) ] } ;");
    return (operator_before && (same(after->text, ")") || same(after->text, before->text))) ||
           (same(before->text, "(") && operator_after);
}

bool has_fold(const Stream *stream, uint32_t first, uint32_t end)
{
    for (uint32_t at = first; at < end && at < stream->count; at++)
        if (is_fold_at(stream, at))
            return true;
    return false;
}

static uint32_t fold_dots(const Stream *stream, uint32_t first, uint32_t end)
{
    uint32_t dots = piece_is(stream, first - 1, "(") && piece_is(stream, end, ")")
                        ? piece_find(stream, first, end, "...")
                        : end;
    return dots < end && is_fold_at(stream, dots) ? dots : end;
}

// Either operand may be the pack. With `&&` and `||`, each round decides whether a lane runs the next.
static Node *fold(Lowering *l, uint32_t first, uint32_t dots, uint32_t end)
{
    uint32_t sign = dots > first ? dots - 1 : dots + 1;
    const char *name = piece_text(l->stream, sign);
    Node *operands[] = {dots > first ? expression(l, first, dots - 1) : NULL,
                        dots + 2 < end ? expression(l, dots + 2, end) : NULL};
    Node *rest = node_new(l, NODE_VARYING, dots, dots);
    for (int i = 2; i-- > 0;) {
        if (!operands[i])
            continue;
        Node *round = node_around(l, among(name, "&& ||") ? NODE_LOGICAL : NODE_VARYING, operands[i]);
        if (round->kind == NODE_VARYING && !same(name, ","))
            round->kids[0] = node_around(l, NODE_CLOBBER, operands[i]);
        round->name = name;
        round->at = i ? dots + 1 : sign;
        round->repeats = true;
        rest = node_add(l, round, rest);
    }
    return rest;
}

static Node *expression(Lowering *l, uint32_t first, uint32_t end)
{
    if (first >= end)
        return node_new(l, NODE_VARYING, first, first);
    descend(l);
    uint32_t dots = fold_dots(l->stream, first, end),
             comma = dots < end ? end : find(l->stream, first, end, ",");
    Node *node = dots < end     ? fold(l, first, dots, end)
                 : comma == end ? assignment_or_choice(l, first, end)
                                : node_new(l, NODE_SEQUENCE, first, end - 1);
    for (uint32_t at = first; comma < end && at < end; at = find(l->stream, at, end, ",") + 1)
        node_add(l, node, expression(l, at, find(l->stream, at, end, ",")));
    l->depth--;
    node->is_variant = slice_marked(l->parse->slice, first, end - 1, MARK_VARIANT);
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
        if (piece->kind != TOKEN_NAME && !among(piece->text, ":: * & &&") &&
            piece_closing_angle(stream, at, end) == NOWHERE)
            break;
        name = piece->kind == TOKEN_NAME && at > first && !piece_is(stream, at - 1, "::") ? at : NOWHERE;
    }
    bool multiplies = at == end || piece_is(stream, at, "(") || piece_is(stream, at, "[");
    if (name == NOWHERE || (multiplies && among(piece_text(stream, name - 1), "* & &&")))
        return NOWHERE;
    return at == end || among(piece_text(stream, at), "= , ( [ {") ? name : NOWHERE;
}

static Node *declarator(Lowering *l, uint32_t type_first, uint32_t name, uint32_t end)
{
    const Stream *stream = l->stream;
    Type type = type_of_tokens(stream, type_first, name);
    Node *node = node_new(l, NODE_DECLARE, type_first, end - 1);
    Node *value = NULL;
    if (piece_is(stream, name + 1, "=")) {
        value = expression(l, name + 2, end);
        // A type that we cannot read may be a reference.
        if (value->kind >= NODE_VARIABLE && !type.is_reference && type.kind == TYPE_UNKNOWN &&
            !piece_is(stream, type_first, "const") && !is_builtin_type_word(piece_text(stream, name - 1)) &&
            !among(piece_text(stream, name - 1), "auto size_t dim3") &&
            !g_str_has_suffix(piece_text(stream, name - 1), "_t"))
            type.is_reference = true;
    } else if (piece_is(stream, name + 1, "(") && piece_partner(stream, name + 1) + 1 == end) {
        value = call(l, name, name + 1, end - 1);
        uint32_t type_name = called_name(stream, name);
        value->name = piece_text(stream, type_name);
        if (value->call)
            *value->call = (Call){.kind = CALL_BY_NAME,
                                  .constructs = true,
                                  .written = value->call->written,
                                  .expands_pack = value->call->expands_pack};
        value = same(value->name, "dim3") ? dim3_of(l, value) : value;
        if (value->call)
            imply_defaults(l, value);
        type.kind = value->kind == NODE_AGGREGATE ? TYPE_RECORD : type.kind;
    } else if (name + 1 < end) {
        value = anything(l, name + 1, end);
    }
    Node *implied = type.kind == TYPE_POINTER || type.is_reference || (value && value->call)
                        ? NULL
                        : imply_special(l,
                                        piece_is(stream, name + 1, "=")   ? SPECIAL_COPY
                                        : piece_is(stream, name + 1, "{") ? SPECIAL_ANY_CONSTRUCTOR
                                                                          : SPECIAL_DEFAULT,
                                        (CXType){0}, type_first, name);
    if (implied)
        value = value ? node_add(l, node_around(l, NODE_VARYING, value), implied) : implied;
    // A static or __shared__ variable keeps no value of ours: a store to an array is not remembered.
    type.kind = piece_find(stream, type_first, name, "static __shared__") < name ? TYPE_ARRAY : type.kind;
    node->value = variable_declare(l, name, type);
    return value ? node_add(l, node, value) : node;
}

// `auto &[a, b] = pair`: the names may be other names for parts of a variable. NULL if it is no such thing.
static Node *structured_binding(Lowering *l, uint32_t first, uint32_t end)
{
    const Stream *stream = l->stream;
    uint32_t open = first;
    while (among(piece_text(stream, open), "const static auto & &&"))
        open++;
    uint32_t close = piece_is(stream, open, "[") && piece_find(stream, first, open, "auto") < open
                         ? piece_partner(stream, open)
                         : NOWHERE;
    if (close >= end)
        return NULL;
    Node *value = expression(l, close + 1 + piece_is(stream, close + 1, "="), end);
    Node *all = node_around(l, NODE_SEQUENCE,
                            piece_is(stream, open - 1, "auto") ? value : node_around(l, NODE_CLOBBER, value));
    Node *implied = imply_by_syntax(l, "get", first, end - 1);
    if (implied)
        node_add(l, all, implied);
    for (uint32_t name = open + 1; name < close; name += 2) {
        Node *part = node_new(l, NODE_DECLARE, first, end - 1);
        part->value = variable_declare(l, name, (Type){0});
        g_array_index(l->variables, Variable, part->value).untracked = true;
        node_add(l, all, part);
    }
    return all;
}

Node *lower_tokens(Lowering *l, uint32_t first, uint32_t end)
{
    if (piece_is(l->stream, first, "namespace"))
        return node_new(l, NODE_UNIFORM, first, end - 1);
    Node *binding = structured_binding(l, first, end);
    if (binding)
        return binding;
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
