// Writes the vote on a test: a plain ballot before its statement where that means the same, and else the
// helper around the test.
#include "lib/plan/planner.h"

static Node *test_of(const Use *use)
{
    return use->node->kids[use->node->kind < NODE_BLOCK ? 0 : PART_TEST];
}

const Obstacle *obstacle_to_voting(const Planner *p, Mask outer)
{
    return outer.obstacle ? outer.obstacle : p->plan->unstructured;
}

static const char *declare_mask(Planner *p, Flow *statement, bool writable, const char *base,
                                const char *value)
{
    const char *type = writable ? "unsigned" : "const unsigned",
               *name = reuse_declaration(p, statement, type, base, value);
    if (!name)
        plan_declare(p, statement, type, name = marked(p, fresh_name(p, statement, base)), value);
    return name;
}

Mask copy_mask(Planner *p, Flow *statement, Mask outer, const char *base)
{
    if (obstacle_to_voting(p, outer))
        return unknown_mask(obstacle_to_voting(p, outer));
    return (Mask){
        .name = declare_mask(p, statement, true, base, outer.name), .writable = true, .is_local = true};
}

Mask narrowable(Planner *p, Mask mask)
{
    if (!mask.writable && mask.anchor && !mask.anchor->declares)
        p->again = mask.anchor->declares = true;
    return mask;
}

static bool votes_plainly(const Planner *p, const Flow *statement)
{
    const Declaration *declaration = p->plan->routine->declaration;
    return !has_inline_guards(p, statement) && !declaration->is_host && !in_macro(statement) &&
           !statement->directive.outline;
}

Mask vote_before(Planner *p, Flow *statement, Mask outer, const char *base, const char *condition,
                 bool writable)
{
    if (obstacle_to_voting(p, outer))
        return unknown_mask(obstacle_to_voting(p, outer));
    if (!votes_plainly(p, statement)) {
        Mask mask = copy_mask(p, statement, outer, base);
        g_string_append_printf(lines_of(p, statement)->before, SPLIT_HELPER "(%s, %s);\n", mask.name,
                               condition);
        return mask;
    }
    const char *name = declare_mask(p, statement, writable, base,
                                    plan_text(p, "__ballot_sync(%s, %s)", outer.name, condition));
    return (Mask){.name = name, .writable = writable, .is_local = true};
}

static bool is_truth_value(const Node *test)
{
    return test->type.kind == TYPE_BOOL || test->kind == NODE_LOGICAL ||
           (test->kind == NODE_UNARY && same(test->name, "!")) ||
           (test->kind == NODE_BINARY && among(test->name, "< > <= >= == !="));
}

// An argument does not convert to bool in all the ways that a condition does.
static bool converts_implicitly(const Node *test)
{
    if (test->has_unsure_type || (test->kind == NODE_CALL && test->call->is_operator))
        return false;
    if (test->kind == NODE_CAST && test->first == test->kids[0]->first)
        return converts_implicitly(test->kids[0]);
    return test->kind != NODE_SEQUENCE &&
           (is_truth_value(test) || (test->type.kind != TYPE_UNKNOWN && test->type.kind != TYPE_RECORD) ||
            test->kind == NODE_BINARY || (test->kind == NODE_CALL && test->call->site));
}

// Whether a `!` before the test applies to all of it, whatever its macros stand for in other builds.
static bool binds_tightly(const Stream *stream, const Node *test)
{
    for (uint32_t at = test->first; at <= test->last; at++) {
        const Piece *piece = piece_at(stream, at);
        // A placeholder, or a macro from a missing header.
        const bool may_expand = strchr(piece->text, '$') || (piece->kind == TOKEN_NAME && piece->text[1] &&
                                                             !strpbrk(piece->text, G_CSET_a_2_z));
        if (piece->outermost || may_expand ||
            (piece->kind != TOKEN_NAME && !among(piece->text, "( [ . -> ::")) ||
            among(piece->text, "and or xor bitand bitor not_eq"))
            return false;
        at = bracket_step(piece->text) ? piece_partner(stream, at) : at;
    }
    return true;
}

static bool has_directive_in_head(Use use)
{
    const Piece *open = piece_at(function_stream(use.function), use.node->open),
                *close = piece_at(function_stream(use.function), use.node->close);
    for (uint32_t at = open->token;
         open->outline == close->outline && !open->context && !close->context && at < close->token; at++)
        if (token_at(open->outline, at)->in_directive)
            return true;
    return false;
}

// Lanes that leave a loop never read its mask again, so a bare vote will do. ptxas makes a faster loop of
// that.
static const char *helper_for(const Flow *flow)
{
    return flow->kind == FLOW_LOOP ? LOOP_HELPER : SPLIT_HELPER;
}

// Where an #if stands in a test, only the tokens around the test are there in every build.
static void wrap_between(Planner *p, Flow *flow, Use use, const char *mask)
{
    const Node *test = use.node->kids[PART_TEST];
    change_at(p, use, CHANGE_WRAP, test->first - 1, test->first - 1, flow->depth)->after =
        plan_text(p, "%s(%s, !!(", helper_for(flow), mask);
    change_at(p, use, CHANGE_WRAP, test->last + 1, test->last + 1, flow->depth)->before = "))";
}

// `if (T x = e) s` becomes `{ T x = e; if (split(mask, x)) s }`, and `while` tests inside its body.
static void wrap_declared_test(Planner *p, Flow *flow, Use use, const char *mask)
{
    const Node *node = use.node, *test = node->kids[PART_TEST];
    const char *name = use.function->variables[test->value].name;
    const char *vote =
        plan_text(p, converts_implicitly(test) ? "%s(%s, %s)" : "%s(%s, !!%s)", helper_for(flow), mask, name);
    replace_pieces(p, use, node->at, node->open, flow, flow->kind == FLOW_IF ? "{ " : "for (;;) { ");
    replace_pieces(p, use, node->close, node->close, flow,
                   plan_text(p, flow->kind == FLOW_IF ? "; if (%s)" : "; if (!%s) break;", vote));
    Change *closer = change_at(p, use, CHANGE_WRAP, node->first, node->last, flow->depth);
    closer->after = " }";
    closer->macro_holds_site = macro_holds_site(flow);
}

void wrap_test(Planner *p, Flow *flow, const char *mask)
{
    EACH_ITEM (Use, use, flow->spellings) {
        const Node *test = test_of(use);
        if (reuse_vote(p, flow, test, mask))
            return;
        if (flow->kind != FLOW_CONDITIONAL && use->node->kids[PART_DECLARE]) {
            wrap_declared_test(p, flow, *use, mask);
            continue;
        }
        if (flow->kind != FLOW_CONDITIONAL && has_directive_in_head(*use)) {
            wrap_between(p, flow, *use, mask);
            continue;
        }
        bool plain = converts_implicitly(test);
        EACH_ITEM (Use, other, flow->tests)
            plain &= !test_of(other) || converts_implicitly(test_of(other));
        Change *change = change_at(p, *use, CHANGE_WRAP, test->first, test->last, flow->depth);
        bool bare = plain || binds_tightly(function_stream(use->function), test);
        change->before =
            plan_text(p, "%s(%s, %s%s", helper_for(flow), mask, plain ? "" : "!!", bare ? "" : "(");
        change->after = bare ? ")" : "))";
        change->macro_holds_site = macro_holds_site(flow);
    }
}

// Whether it goes through an `int` unharmed, in every instance and build: 1LL << 40 and 0.5f do not.
static bool fits_an_int(Use use, const Node *test)
{
    const Node *inner = test->kind == NODE_CAST && test->first == test->kids[0]->first ? test->kids[0] : test;
    if (inner->kind == NODE_LOGICAL || (inner->kind == NODE_UNARY && same(inner->name, "!")) ||
        (inner->kind == NODE_BINARY && among(inner->name, "< > <= >= == !=")))
        return true;
    const Declaration *declaration = use.function->declaration;
    if (inner->kind == NODE_VARIABLE &&
        piece_is(declaration->module->stream, use.function->variables[inner->value].at - 1, "bool"))
        return !piece_at(declaration->module->stream, use.function->variables[inner->value].at - 1)->context;
    return !declaration->is_template && !declaration->is_lambda && !declaration->has_unsure_text &&
           (inner->type.kind == TYPE_BOOL ||
            (inner->type.kind == TYPE_INTEGER && inner->type.bits <= 32 && !inner->type.is_enum));
}

typedef struct {
    const Node *operand;
    bool found;
} EffectSearch;

// What encloses the operand takes effect after it, and its own arms after its test.
static bool find_effect_beside(Node *node, void *context)
{
    EffectSearch *search = context;
    bool encloses = node->first <= search->operand->first && search->operand->last <= node->last;
    search->found |= node->kind == NODE_VARYING || node->kind == NODE_LAMBDA || node->kind == NODE_IMPLIED ||
                     node->repeats ||
                     (!encloses && ((node->kind >= NODE_ADDRESS && node->kind <= NODE_CLOBBER) ||
                                    node->kind == NODE_ASSIGN || node->kind >= NODE_BLOCK));
    return node != search->operand;
}

static bool find_statement_of(Node *node, void *context)
{
    const EffectSearch *search = context;
    if (node->first > search->operand->first || node->last < search->operand->last)
        return false;
    if (node->kind == NODE_EXPRESSION || node->kind == NODE_RETURN)
        node_walk(node, find_effect_beside, context);
    return node->kind >= NODE_BLOCK;
}

static bool spells_name(const Stream *stream, const Node *node, const char *name)
{
    for (uint32_t at = node->first; at <= node->last; at++)
        if (piece_text(stream, at) == name)
            return true;
    return false;
}

// Whether the test would come out the same just before its statement.
static bool may_be_hoisted(const Flow *flow, const Flow *statement, const Use *use)
{
    if (flow == statement)
        return !flow->barrier_in_test && !use->node->kids[PART_INIT] && !use->node->kids[PART_DECLARE] &&
               !has_directive_in_head(*use);
    const Stream *stream = function_stream(use->function);
    EffectSearch search = {use->node, statement->kind != FLOW_SIMPLE && statement->kind != FLOW_JUMP};
    bool is_spelled = false;
    EACH_ITEM (Use, whole, statement->spellings) {
        if (whole->function->declaration != use->function->declaration)
            continue;
        is_spelled = true;
        for (uint32_t at = test_of(use)->first; at <= test_of(use)->last; at++)
            search.found |= is_declared_between(stream, whole->node->first, use->node->first, at);
        for (int i = 1; i < use->function->variable_count; i++) {
            const Variable *variable = &use->function->variables[i];
            search.found |= variable->at >= whole->node->first && variable->at < use->node->first &&
                            spells_name(stream, test_of(use), variable->name);
        }
        for (uint32_t at = whole->node->first; at <= use->node->last; at++)
            search.found |= (at <= test_of(use)->first || at == test_of(use)->last + 1) &&
                            piece_at(stream, at)->outermost;
        const Piece *first = piece_at(stream, whole->node->first),
                    *last = piece_seen_from(stream, piece_at(stream, use->node->last), 0);
        for (uint32_t at = first->token; !search.found && at <= last->token; at++)
            search.found = first->outline != last->outline || token_at(first->outline, at)->in_directive;
    }
    function_walk(use->function, find_statement_of, &search);
    return is_spelled && !search.found && !use->node->repeats;
}

static const char *plain_condition(Planner *p, const Flow *flow, const Flow *statement, bool taken)
{
    const char *condition = NULL;
    if (!votes_plainly(p, statement))
        return NULL;
    EACH_ITEM (Use, use, flow->tests) {
        const Node *test = test_of(use);
        if (!test || !lanes_may_repeat(p->lanes, test) || !fits_an_int(*use, test) ||
            !may_be_hoisted(flow, statement, use))
            return NULL;
    }
    EACH_ITEM (Use, use, flow->spellings) {
        const Stream *stream = function_stream(use->function);
        const Node *test = test_of(use);
        const char *quoted = repeated_text(p, *use, test->first, test->last);
        if (!quoted)
            return NULL;
        const char *spelled = plan_text(p,
                                        taken                         ? "%s"
                                        : binds_tightly(stream, test) ? "!%s"
                                                                      : "!(%s)",
                                        quoted);
        if (strchr(quoted, ',') || strstr(quoted, "__LINE__") || strstr(quoted, "__COUNTER__") ||
            (condition && !same(condition, spelled)))
            return NULL;
        condition = spelled;
    }
    return condition;
}

bool vote_plainly(Planner *p, Flow *flow, Flow *statement, Mask outer, const bool wanted[2], Mask masks[2])
{
    bool is_if = flow == statement, inverts = !is_if && same(flow_node(flow)->name, "||");
    const char *condition = plain_condition(p, flow, statement, wanted[0] != inverts);
    if (!condition || obstacle_to_voting(p, outer))
        return false;
    bool is_left[] = {is_if && flow_is_left(flow->parts[PART_BODY]),
                      is_if && wanted[1] && flow_is_left(flow->parts[PART_ELSE])};
    masks[0] = masks[1] = vote_before(p, statement, outer, is_if ? "branch_mask" : "operand_mask", condition,
                                      is_left[!wanted[0]]);
    if (wanted[0] && wanted[1]) {
        const char *rest = same(outer.name, FULL_NAME) ? plan_text(p, "~%s", masks[0].name)
                                                       : plan_text(p, "%s & ~%s", outer.name, masks[0].name);
        masks[1] = (Mask){.name = declare_mask(p, statement, is_left[1], "else_mask", rest),
                          .writable = is_left[1],
                          .is_local = true};
    }
    return true;
}
