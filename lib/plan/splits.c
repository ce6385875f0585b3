// Cuts a statement in two around a barrier. Each operand is still evaluated once, and converts as it did.
//
//   s[t] += s[t + 16];        T loaded = s[t + 16];  BARRIER;  s[t] += loaded;
//   s[i] += 1;                auto &cell = s[i];  auto updated = cell + (1);  BARRIER;  cell = updated;
//   if (s[t] < s[t + 1])      bool taken = s[t] < s[t + 1];  BARRIER;  if (taken)
//   for (; i < n; i++)        for (; i < n; BARRIER, i++)
#include "lib/plan/barriers.h"
#include "lib/plan/planner.h"

typedef struct {
    Planner *p;
    Flow *statement;
    const Gap *gap;
    Use use;
    const Stream *stream;
    const char *barrier, *value, *cell;
    bool in_macro;
} Split;

static Change *edit(const Split *s, ChangeKind kind, uint32_t first, uint32_t last, uint32_t key)
{
    Change *change = change_at(s->p, s->use, kind, first, last, s->statement->depth);
    change->key = key;
    change->gap = s->gap;
    change->macro_holds_site = true;
    return change;
}

static const Node *without_conversions(const Node *node)
{
    while (node->kind == NODE_CAST && node->first == node->kids[0]->first)
        node = node->kids[0];
    return node;
}

// The piece at which the variable is declared; NOWHERE if it is not found.
static uint32_t declared_at(const Split *s, const Node *root)
{
    if (root->kind == NODE_VARIABLE)
        return root->value ? s->use.function->variables[root->value].at : NOWHERE;
    return root->kind == NODE_GLOBAL && root->shared ? (uint32_t)root->value : NOWHERE;
}

// Whether each build that has the statement has the piece too.
static bool is_in_its_builds(const Split *s, uint32_t at)
{
    const Piece *piece = piece_seen_from(s->stream, piece_at(s->stream, at), 0),
                *use = piece_seen_from(s->stream, piece_at(s->stream, s->use.node->first), 0);
    const uint32_t arm = piece_token(piece)->arm;
    return !arm || arm == piece->outline->include_guard ||
           (piece->outline == use->outline && arm_within(use->outline, piece_token(use)->arm, arm));
}

// The words for the type of `a`, `*a` or `a[i][j]`, as the declaration of `a` has them. NULL unless that is
// plain.
static const char *declared_type(const Split *s, const Node *place)
{
    int levels = 0;
    for (; place->kind == NODE_INDEX || place->kind == NODE_DEREFERENCE; levels++)
        place = without_conversions(place->kids[0]);
    uint32_t name = declared_at(s, place), at = name;
    if (name == NOWHERE)
        return NULL;
    for (uint32_t next = name + 1; piece_is(s->stream, next, "["); next = piece_partner(s->stream, next) + 1)
        levels--;
    const char *type = "";
    for (; at > 0 && !among(piece_text(s->stream, at - 1), "; { } ( ,"); at--) {
        const Piece *piece = piece_at(s->stream, at - 1);
        levels -= same(piece->text, "*");
        if (among(piece->text,
                  "* & const volatile extern static register __shared__ __device__ __restrict__ __restrict"))
            continue;
        if (piece->kind != TOKEN_NAME || piece->context != piece_at(s->stream, name)->context ||
            same(piece->text, "auto") || !is_in_its_builds(s, at - 1) ||
            is_declared_between(s->stream, MAX(name, s->use.function->declaration->body),
                                s->use.function->declaration->last, at - 1))
            return NULL;
        type = plan_text(s->p, *type ? "%s %s" : "%s", piece->text, type);
    }
    return *type && !levels ? type : NULL;
}

// A spelled type serves old toolkits too, which need a flag for `auto`.
static const char *type_of(const Split *s, const Node *value)
{
    value = without_conversions(value);
    if (value->kind == NODE_ASSIGN)
        return type_of(s, value->kids[0]);
    if (value->kind != NODE_BINARY)
        return value->kind >= NODE_VARIABLE && value->kind != NODE_FIELD ? declared_type(s, value) : NULL;
    const char *left = type_of(s, value->kids[0]), *right = type_of(s, value->kids[1]);
    bool keeps_type = left && right && same(left, right) && among(value->name, "+ - * / % & | ^");
    return keeps_type && (among(left, "int unsigned long float double") || same(left, "unsigned int")) ? left
                                                                                                       : NULL;
}

// What is stored converts to the left side's type anyway. A macro may be used with any type.
static const char *declaration_for(const Split *s, const Node *assignment, bool is_stored)
{
    const Node *left = assignment->kids[0];
    const char *type = is_stored && left->type.kind != TYPE_RECORD ? declared_type(s, left) : NULL;
    if (!type && (!is_stored || !assignment->name[0]))
        type = type_of(s, assignment->kids[1]);
    return type && !s->in_macro ? plan_text(s->p, "const %s %s = ", type, s->value)
                                : plan_text(s->p, "auto %s = ", s->value);
}

static bool find_effect(Node *node, void *found)
{
    *(bool *)found |= node->kind == NODE_ASSIGN || node->kind == NODE_CLOBBER || node->kind == NODE_ASM;
    return true;
}

static bool find_moving_part(Node *node, void *found)
{
    *(bool *)found |= node->kind >= NODE_BLOCK || node->kind == NODE_LAMBDA ||
                      (node->kind == NODE_CALL && (node->call->site || node->call->targets->len));
    return true;
}

// Whether a copy of the pieces' text means the same as they do, wherever the edit is written.
static bool can_be_copied(const Split *s, uint32_t first, uint32_t last, uint32_t key)
{
    Place from, to;
    if (!piece_at(s->stream, key)->outermost)
        return stream_spelling(s->stream, first, last, 0, &from, &to) &&
               token_at(from.outline, from.token)->arm == token_at(to.outline, to.token)->arm;
    for (uint32_t at = first; at <= last; at++)
        if (piece_at(s->stream, at)->context != piece_at(s->stream, key)->context)
            return false;
    return true;
}

// Ends the first half and writes the second. In a macro the two stay one statement.
static void finish(const Split *s, uint32_t key, const char *closer, const char *store)
{
    const Node *node = s->use.node;
    if (s->in_macro) {
        Change *whole = edit(s, CHANGE_WRAP, node->first, node->last - 1, key);
        whole->before = "do { ";
        whole->after = plan_text(s->p, "%s; %s; %s; } while (0)", closer, s->barrier, store);
        return;
    }
    if (*closer)
        edit(s, CHANGE_WRAP, node->first, node->last - 1, key)->after = closer;
    Lines *lines = lines_of(s->p, s->statement);
    if (s->use.function == flow_use(s->statement).function) {
        const char *indent = lines->indents ? "\t" : "";
        g_string_append_printf(lines->after, "%s%s;\n%s%s;\n", indent, s->barrier, indent, store);
        lines->declared++;
        lines->gap = s->gap;
    }
}

// In a macro the halves of an assignment have a block of their own, and the same names in every use.
static const char *name_for(const Split *s, const char *base)
{
    if (!s->in_macro || s->gap->kind == GAP_IN_TEST)
        return fresh_name(s->p, s->statement, base);
    const char *name = plan_text(s->p, "%s_", base);
    while (!name_is_free(s->p, s->p->plan, name))
        name = plan_text(s->p, "%sx", name);
    return name;
}

static const char *split_assignment(Split *s)
{
    const Node *node = s->use.node, *assignment = lockstep_split_point(node);
    if (!assignment || !piece_is(s->stream, node->last, ";"))
        return "this statement cannot be cut into a load and a store";
    Node *left = assignment->kids[0], *right = assignment->kids[1];
    uint32_t op = hazards_gap_piece(s->gap->kind, s->use), key = op;
    bool counts = among(piece_text(s->stream, op), "++ --"), moves = false, has_effect = false;
    for (const Node *outer = node->kids[0]; outer != right; outer = outer->kids[1])
        node_walk(outer->kids[0], find_moving_part, &moves);
    if (assignment->last != node->last - 1 || piece_is(s->stream, op + 1, "{") ||
        (!counts && !g_str_has_suffix(piece_text(s->stream, op), "=")))
        return "this statement cannot be cut into a load and a store";
    const Node *value = without_conversions(right);
    if (value->call && value->call->object && value->call->object->last == value->last)
        return "its value is an object that loads only when it is converted; cut the statement by hand";
    if (s->gap->kind == GAP_IN_VALUE && !counts && !moves && can_be_copied(s, node->first, op, key)) {
        g_autofree char *target = stream_quote(s->stream, node->first, op);
        g_autofree char *head = g_strchomp(g_strdup(declaration_for(s, assignment, !assignment->name[0])));
        edit(s, CHANGE_REPLACE, node->first, op, key)->before = plan_text(s->p, "%s", head);
        finish(s, key, "", plan_text(s->p, "%s %s", target, s->value));
        return NULL;
    }
    // The left side now comes first, so the right must not change it.
    for (const Node *inner = right; inner->kind == NODE_ASSIGN; right = inner->kids[1], inner = right)
        for (uint32_t at = left->first; at <= left->last; at++)
            has_effect |= piece_text(s->stream, at) == piece_text(s->stream, inner->kids[0]->first);
    node_walk(right, find_effect, &has_effect);
    if (has_effect || assignment != node->kids[0] || (left->kind == NODE_FIELD && left->overlaps))
        return "its left side cannot be kept in a reference; cut the statement into a load and a store by "
               "hand";
    s->cell = s->cell ? s->cell : name_for(s, "cell");
    bool updates = s->gap->kind == GAP_IN_UPDATE && assignment->name[0];
    const char *head = declaration_for(s, assignment, updates || !assignment->name[0]);
    const char *store = plan_text(s->p, "%s %s= %s", s->cell, updates ? "" : assignment->name, s->value);
    const char *old = updates ? plan_text(s->p, "%s %s ", s->cell, assignment->name) : "";
    if (op == node->first) {
        edit(s, CHANGE_REPLACE, op, op, key)->before = plan_text(s->p, "auto &%s = ", s->cell);
        finish(s, key, plan_text(s->p, "; %s%s1", head, old), store);
        return NULL;
    }
    Change *opening = edit(s, CHANGE_WRAP, node->first, op - 1, key);
    opening->before = plan_text(s->p, "auto &%s = ", s->cell);
    opening->after = ";";
    opening->depth++;
    g_autofree char *middle = g_strchomp(g_strconcat(counts ? " " : "", head, old,
                                                     counts    ? "1"
                                                     : updates ? "("
                                                               : "",
                                                     NULL));
    edit(s, CHANGE_REPLACE, op, op, key)->before = plan_text(s->p, "%s", middle);
    finish(s, key, updates && !counts ? ")" : "", store);
    return NULL;
}

// The outcome goes into a variable: in a statement of its own where that can be written, and else within the
// test.
static const char *split_test(Split *s)
{
    const Node *node = s->use.node;
    Node *test = node->kids[PART_TEST];
    if (!test || node->kids[PART_DECLARE] || node->unvotable)
        return "its test cannot be cut; keep the outcome in a variable, and put a barrier after that";
    bool moves = false, is_first = s->use.function == flow_use(s->statement).function;
    bool converts =
        test->type.kind != TYPE_RECORD && test->type.kind != TYPE_UNKNOWN && test->kind != NODE_SEQUENCE;
    converts |= test->kind == NODE_BINARY;
    node_walk(test, find_moving_part, &moves);
    lines_of(s->p, s->statement)->gap = s->gap;
    if (!node->kids[PART_INIT] && !moves && !s->in_macro && converts && s->statement->spellings->len == 1 &&
        can_be_copied(s, test->first, test->last, node->at)) {
        g_autofree char *condition = stream_quote(s->stream, test->first, test->last);
        plan_declare(s->p, s->statement, "const bool", s->value, condition);
        g_string_append_printf(lines_of(s->p, s->statement)->before, "%s;\n", s->barrier);
        Change *change = edit(s, CHANGE_REPLACE, test->first, test->last, node->at);
        change->before = s->value;
        change->depth++;
        return NULL;
    }
    if (is_first)
        plan_declare(s->p, s->statement, "bool", s->value, NULL);
    Change *change = edit(s, CHANGE_WRAP, test->first, test->last, node->at);
    change->before = plan_text(s->p, "(%s = %s", s->value, converts ? "" : "!!(");
    change->after = plan_text(s->p, "%s, %s, %s)", converts ? "" : ")", s->barrier, s->value);
    change->depth++;
    return NULL;
}

// No statement of the body can wait for the lanes that have taken a `continue`.
static const char *split_after_trip(Split *s)
{
    const Node *node = s->use.node, *next = lockstep_step(node);
    if (!next || node->kids[PART_DECLARE] || node->unvotable)
        return "lanes skip the end of this loop's body, and its head cannot take a barrier; replace "
               "`continue` by `if`";
    const uint32_t before = next->first - 1;
    edit(s, CHANGE_WRAP, before, before, before)->after = plan_text(s->p, " %s,", s->barrier);
    return NULL;
}

const char *split_statement(Planner *p, Flow *statement, const Gap *gap, const char *barrier)
{
    Use first = flow_use(statement);
    Split s = {p, statement, gap, .barrier = barrier,
               .in_macro =
                   piece_at(function_stream(first.function), hazards_gap_piece(gap->kind, first))->context !=
                   function_home(first.function)};
    if (gap->kind != GAP_AT_CONTINUE)
        s.value = name_for(&s, gap->kind == GAP_IN_TEST    ? "taken"
                               : gap->kind == GAP_IN_VALUE ? "loaded"
                                                           : "updated");
    // A jump may not pass a declaration that is in sight at its label.
    bool encloses = gap->kind >= GAP_IN_VALUE && !s.in_macro && may_be_bypassed(statement);
    if (encloses) {
        g_string_append(lines_of(p, statement)->before, "{\n");
        lines_of(p, statement)->indents = true;
    }
    EACH_ITEM (Use, use, statement->spellings) {
        s.use = *use;
        s.stream = function_stream(use->function);
        const char *why = (gap->kind == GAP_IN_TEST       ? split_test
                           : gap->kind == GAP_AT_CONTINUE ? split_after_trip
                                                          : split_assignment)(&s);
        if (why)
            return why;
    }
    if (encloses)
        g_string_append(lines_of(p, statement)->after, "}\n");
    return NULL;
}
