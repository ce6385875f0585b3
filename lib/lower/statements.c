// A recursive-descent parser of statements over the stream. Each function reads one form, starting at `at`
// and never past `end`; the node's `last` says how far it got.
#include "lib/cuda/asm.h"
#include "lib/cuda/primitives.h"
#include "lib/lower/lowering.h"

static Node *statement(Lowering *l, uint32_t at, uint32_t end);

static enum CXChildVisitResult map_cursor(CXCursor cursor, G_GNUC_UNUSED CXCursor parent, CXClientData data)
{
    Lowering *l = data;
    if (clang.isStatement(cursor.kind) && cursor.kind != CXCursor_DeclStmt)
        return CXChildVisit_Recurse;
    uint32_t first, last;
    if (cursor_range(l->parse, cursor, &first, &last) &&
        !g_hash_table_contains(l->cursors, GUINT_TO_POINTER(first)))
        g_hash_table_insert(l->cursors, GUINT_TO_POINTER(first), g_memdup2(&cursor, sizeof cursor));
    return CXChildVisit_Continue;
}

void map_cursors(Lowering *l, CXCursor body)
{
    clang.visitChildren(body, map_cursor, l);
}

static uint32_t closer(const Lowering *l, uint32_t open, uint32_t end)
{
    return MIN(piece_partner(l->stream, open), end - 1);
}

static Node *control(Lowering *l, NodeKind kind, uint32_t at, uint32_t open, uint32_t end)
{
    Node *node = node_new(l, kind, at, at);
    for (int part = 0; part < PART_COUNT; part++)
        node_add(l, node, NULL);
    node->open = open;
    node->close = MAX(closer(l, open, end), open);
    return node;
}

static void read_test(Lowering *l, Node *node, uint32_t first, uint32_t end)
{
    if (first >= end)
        return;
    Node *test = lower_range(l, first, end);
    if (test->kind == NODE_DECLARE) {
        node->kids[PART_DECLARE] = test;
        Variable *variable = &g_array_index(l->variables, Variable, test->value);
        // An object is tested through its conversion operator, which libclang does not show here.
        const bool is_object = variable->type.kind == TYPE_RECORD || variable->type.kind == TYPE_UNKNOWN;
        Node *conversion = is_object && test->count ? imply_conversion(l, test) : NULL;
        variable->untracked |= is_object;
        if (conversion)
            test->kids[0] = node_add(l, node_around(l, NODE_SEQUENCE, conversion), test->kids[0]);
        test = variable_node(l, (int)test->value, variable->at);
    } else {
        test->first = first;
        test->last = end - 1;
    }
    node->kids[PART_TEST] = test;
}

static void read_body(Lowering *l, Node *node, ControlPart part, uint32_t at, uint32_t end)
{
    guint in_sight = l->scope->len;
    node->kids[part] = at < end ? statement(l, at, end) : node_new(l, NODE_EXPRESSION, end - 1, end - 1);
    node->last = node->kids[part]->last;
    g_array_set_size(l->scope, in_sight);
}

static Node *selection(Lowering *l, NodeKind kind, uint32_t at, uint32_t end)
{
    bool is_constant = piece_is(l->stream, at + 1, "constexpr");
    Node *node = control(l, kind, at, at + 1 + is_constant, end);
    uint32_t first = node->open + 1, semicolon = piece_find(l->stream, first, node->close, ";");
    if (semicolon < node->close) {
        node->kids[PART_INIT] = lower_range(l, first, semicolon);
        first = semicolon + 1;
    }
    read_test(l, node, first, node->close);
    Node *test = node->kids[PART_TEST];
    if (!test || (is_constant && test->kind != NODE_CONSTANT))
        node->kids[PART_TEST] = node_new(l, NODE_UNIFORM, first, node->close - 1);
    read_body(l, node, PART_BODY, node->close + 1, end);
    if (kind == NODE_IF && node->last + 1 < end && piece_is(l->stream, node->last + 1, "else"))
        read_body(l, node, PART_ELSE, node->last + 2, end);
    return node;
}

// The value of `int step : steps` on some trip, where the array is constant. NULL for any other loop.
static Node *constant_element(Lowering *l, uint32_t first, uint32_t colon, Node *range)
{
    for (uint32_t at = first; at + 1 < colon; at++)
        if (!among(piece_text(l->stream, at), "const auto & int unsigned long short"))
            return NULL;
    Node *element = node_add(l, node_around(l, NODE_INDEX, range), node_new(l, NODE_UNIFORM, colon, colon));
    if (range->kind == NODE_VARIABLE)
        track_elements(l, element);
    return element->value ? element : NULL;
}

static bool has_free_function(const Lowering *l, const char *name)
{
    EACH (Item, item, l->parse->index->items)
        if (!item->owner && piece_is(l->stream, item->name, name))
            return true;
    return false;
}

static void read_range(Lowering *l, Node *node, uint32_t first)
{
    uint32_t colon = piece_find(l->stream, first, node->close, ":");
    Node *start = node_new(l, NODE_SEQUENCE, node->open + 1, node->close - 1);
    if (first > node->open + 1)
        node_add(l, start, lower_range(l, node->open + 1, first - 1));
    Node *range = lower_range(l, colon + 1, node->close);
    bool fixed_length = range->type.kind == TYPE_ARRAY || piece_is(l->stream, colon + 1, "{");
    Node *implied = fixed_length ? NULL : imply_by_syntax(l, "begin end operator", node->at, node->close);
    node->kids[PART_INIT] = node_add(l, start, node_around(l, NODE_CLOBBER, range));
    node->kids[PART_TEST] =
        node_new(l, fixed_length ? NODE_UNIFORM : NODE_VARYING, colon + 1, node->close - 1);
    node->kids[PART_STEP] = implied;
    node->unvotable = true;
    node->has_member_range =
        range->type.kind == TYPE_RECORD && !fixed_length && !l->function->declaration->incomplete &&
        !slice_marked(l->parse->slice, colon, node->close, MARK_UNSURE) && !has_free_function(l, "begin");
    node->kids[PART_DECLARE] = node_new(l, NODE_SEQUENCE, first, colon - 1);
    uint32_t name = piece_is(l->stream, colon - 1, "]") ? piece_partner(l->stream, colon - 1) + 1 : colon - 1;
    for (; name < colon; name += 2) {
        Node *element = node_new(l, NODE_DECLARE, first, colon - 1);
        element->value = variable_declare(l, name, (Type){0});
        Node *value = constant_element(l, first, colon, range);
        if (value)
            node_add(l, element, value);
        else
            g_array_index(l->variables, Variable, element->value).untracked = true;
        node_add(l, node->kids[PART_DECLARE], element);
    }
}

static Node *loop(Lowering *l, uint32_t at, uint32_t end)
{
    Node *node = control(l, NODE_LOOP, at, at + 1, end);
    uint32_t first = piece_find(l->stream, at + 2, node->close, ";");
    uint32_t second = piece_find(l->stream, first + 1, node->close, ";");
    if (piece_is(l->stream, at, "while")) {
        read_test(l, node, at + 2, node->close);
    } else if (second == node->close) {
        read_range(l, node, first < node->close ? first + 1 : at + 2);
    } else {
        node->kids[PART_INIT] = lower_range(l, at + 2, first);
        read_test(l, node, first + 1, second);
        node->kids[PART_STEP] = lower_range(l, second + 1, node->close);
    }
    read_body(l, node, PART_BODY, node->close + 1, end);
    return node;
}

static Node *do_while(Lowering *l, uint32_t at, uint32_t end)
{
    Node *node = control(l, NODE_LOOP, at, at, end);
    node->tests_last = true;
    read_body(l, node, PART_BODY, at + 1, end);
    if (node->last + 3 >= end || !piece_is(l->stream, node->last + 1, "while"))
        return node_around(l, NODE_OPAQUE, node->kids[PART_BODY]);
    node->open = node->last + 2;
    node->close = closer(l, node->open, end);
    node->last = node->close + piece_is(l->stream, node->close + 1, ";");
    read_test(l, node, node->open + 1, node->close);
    return node;
}

// A label comes back in a block without braces, together with its statement.
static Node *labelled(Lowering *l, uint32_t at, uint32_t end)
{
    bool is_case = among(piece_text(l->stream, at), "case default");
    uint32_t colon = at + 1;
    for (int choices = 0; (colon = piece_find(l->stream, colon, end - 1, "? :")) < end - 1; colon++)
        if ((choices += piece_is(l->stream, colon, "?") ? 1 : -1) < 0)
            break;
    Node *label = node_new(l, is_case ? NODE_CASE : NODE_LABEL, at, colon);
    label->name = piece_text(l->stream, at);
    if (piece_is(l->stream, at, "case"))
        node_add(l, label, lower_range(l, at + 1, colon));
    Node *both = node_around(l, NODE_BLOCK, label);
    if (colon + 1 < end) {
        node_add(l, both, statement(l, colon + 1, end));
        both->last = both->kids[1]->last;
    }
    return both;
}

static Node *jump(Lowering *l, NodeKind kind, uint32_t at, uint32_t end)
{
    Node *node = node_new(l, kind, at, piece_find(l->stream, at, end - 1, ";"));
    node->name = piece_text(l->stream, at + 1);
    if (kind == NODE_RETURN && at + 1 < node->last)
        node_add(l, node, lower_range(l, at + 1, node->last));
    return node;
}

// A `ret`, or a branch to a label in another statement. NULL if the text has none.
static Node *jump_in_asm(Lowering *l, const Node *statement, const char *text)
{
    if (!strstr(text, "ret") && !strstr(text, "br"))
        return NULL;
    if (g_regex_match_simple("\\b(bra|brx\\.idx)(\\.uni)?\\s+([\\w$%=]++)(?![\\s\\S]*\\3\\s*:)", text,
                             G_REGEX_RAW, 0) &&
        !g_regex_match_simple("([\\w$%=]+)\\s*:[\\s\\S]*\\bbra(\\.uni)?\\s+\\1", text, G_REGEX_RAW, 0))
        return node_new(l, NODE_GOTO, statement->first, statement->last);
    return g_regex_match_simple("(^|[\\s;{:])ret(\\.uni)?\\s*;", text, G_REGEX_RAW, 0)
               ? node_new(l, NODE_RETURN, statement->first, statement->last)
               : NULL;
}

static Node *assembly(Lowering *l, uint32_t at, const Asm *text)
{
    Node *node = node_new(l, NODE_ASM, at, text->close);
    node->is_variant = slice_marked(l->parse->slice, at,
                                    piece_find(l->stream, text->open + 1, text->close, ": ::"), MARK_UNSURE);
    node->open = text->open;
    node->close = text->close;
    EACH_ITEM (AsmOperand, operand, text->operands)
        node_add(l, node, lower_range(l, operand->open + 1, operand->close));
    Node *whole = node_around(l, NODE_EXPRESSION, node);
    Node *leaves = jump_in_asm(l, node, text->text->str);
    whole->last += piece_is(l->stream, whole->last + 1, ";");
    return leaves ? node_add(l, node_around(l, NODE_OPAQUE, whole), leaves) : whole;
}

// `NAME(...)` or `NAME` in front of a statement is a macro from a header that is missing.
static uint32_t unknown_macro_end(const Lowering *l, uint32_t at, uint32_t end)
{
    const bool is_unknown = is_unknown_name(l, at);
    if (piece_at(l->stream, at)->kind != TOKEN_NAME ||
        (g_hash_table_contains(l->cursors, GUINT_TO_POINTER(at)) && !is_unknown))
        return NOWHERE;
    const uint32_t next = piece_is(l->stream, at + 1, "(") ? closer(l, at + 1, end) + 1 : at + 1;
    const char *word = piece_text(l->stream, next);
    const bool starts_expression =
        next > at + 1
            ? piece_at(l->stream, next)->kind == TOKEN_NAME || (is_unknown && among(word, "* ++ --"))
            : is_unknown && (variable_in_scope(l, word) ||
                             (piece_is(l->stream, next + 1, "(") &&
                              (toolkit_may_declare(word) || index_definers(l->parse->index, word))));
    bool statement_follows =
        among(word, "{ if for while do switch return break continue goto") ||
        (starts_expression && !among(piece_text(l->stream, at), "decltype alignas __align__ __attribute__"));
    return next < end && statement_follows && !among(piece_text(l->stream, at), "struct union class enum")
               ? next
               : NOWHERE;
}

static Node *under_unknown_macro(Lowering *l, uint32_t at, uint32_t next, uint32_t end)
{
    Node *body = statement(l, next, end);
    // Without arguments and before a `for`, it is taken for a pragma, and that is said.
    bool governs = next > at + 1 || !among(piece_text(l->stream, next), "for while do");
    governs &= !piece_is(l->stream, at, "try");
    Node *node = node_new(l, governs ? NODE_OPAQUE : NODE_BLOCK, at, body->last);
    if (next > at + 1)
        node_add(l, node, node_around(l, NODE_EXPRESSION, lower_tokens(l, at, next)));
    body->may_jump |=
        !governs && !piece_is(l->stream, at, "try") && !strcasestr(piece_text(l->stream, at), "unroll");
    return node_add(l, node, body);
}

static Node *plain_statement(Lowering *l, uint32_t at, uint32_t end)
{
    g_autoptr(Asm) text = asm_read(l->stream, at);
    if (text && text->close < end)
        return assembly(l, at, text);
    uint32_t next = unknown_macro_end(l, at, end);
    if (next != NOWHERE)
        return under_unknown_macro(l, at, next, end);
    uint32_t semicolon =
        piece_find(l->stream, at, end, "; if for while do switch return break continue goto else");
    semicolon = semicolon == at && !piece_is(l->stream, at, ";") ? at + 1 : semicolon;
    bool closed = semicolon < end && piece_is(l->stream, semicolon, ";");
    Node *node = node_new(l, NODE_EXPRESSION, at, semicolon - !closed);
    node->may_jump =
        (semicolon == at + 1 || piece_partner(l->stream, at + 1) == semicolon - 1) && is_unknown_name(l, at);
    return node_add(l, node, lower_range(l, at, semicolon));
}

static Node *any_statement(Lowering *l, uint32_t at, uint32_t end)
{
    static const char *const jumps[] = {"break", "continue", "return", "goto"};
    const char *word = piece_text(l->stream, at);
    bool has_header = at + 2 < end && among(piece_text(l->stream, at + 1), "( constexpr");
    if (same(word, "{"))
        return lower_block(l, at, closer(l, at, end));
    if (has_header && among(word, "if switch"))
        return selection(l, same(word, "if") ? NODE_IF : NODE_SWITCH, at, end);
    if (has_header && among(word, "for while"))
        return loop(l, at, end);
    if (same(word, "do"))
        return do_while(l, at, end);
    for (int i = 0; i < (int)G_N_ELEMENTS(jumps); i++)
        if (same(word, jumps[i]))
            return jump(l, NODE_BREAK + i, at, end);
    if (at + 1 < end && (same(word, "case") || (is_name_byte(word[0]) && piece_is(l->stream, at + 1, ":"))))
        return labelled(l, at, end);
    if (same(word, "[") && piece_is(l->stream, at + 1, "[") && closer(l, at, end) + 1 < end)
        return statement(l, closer(l, at, end) + 1, end);
    return plain_statement(l, at, end);
}

static Node *statement(Lowering *l, uint32_t at, uint32_t end)
{
    guint in_sight = l->scope->len;
    descend(l);
    Node *node = any_statement(l, at, end);
    l->depth--;
    node->last = MAX(node->last, at);
    if (node->kind == NODE_IF || node->kind == NODE_LOOP || node->kind == NODE_SWITCH)
        g_array_set_size(l->scope, in_sight);
    return node;
}

static void add_flattened(Lowering *l, Node *block, Node *node)
{
    if (node->kind != NODE_BLOCK || node->open != NOWHERE) {
        node_add(l, block, node);
        return;
    }
    EACH_CHILD (kid, node)
        add_flattened(l, block, kid);
}

Node *lower_block(Lowering *l, uint32_t open, uint32_t close)
{
    guint in_sight = l->scope->len;
    Node *block = node_new(l, NODE_BLOCK, open, close);
    block->open = open;
    block->close = close;

    for (uint32_t at = open + 1; at < close;) {
        Node *next = statement(l, at, close);
        add_flattened(l, block, next);

        at = next->last + 1;
    }
    for (int i = block->count; i-- > 0;) {
        Node *destruction = lower_destruction(l, block->kids[i], close);
        if (destruction)
            node_add(l, block, destruction);
    }
    g_array_set_size(l->scope, in_sight);
    return block;
}
