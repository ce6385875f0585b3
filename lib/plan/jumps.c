// Defers a jump to the stop after the node that it leaves.
#include "lib/plan/planner.h"

Stop *open_stop(Stop *stop, Flow *flow, Region region)
{
    if (!region.live || flow->farthest >= flow->depth || region.mask.obstacle)
        return region.stop;
    *stop = (Stop){region.stop, flow, g_array_new(FALSE, FALSE, sizeof(Deferred)), NULL};
    return stop;
}

// Whether nothing more runs between the end of `flow` and the end of `outer`.
static bool is_last_in(const Flow *flow, const Flow *outer)
{
    for (; flow != outer && flow->parent; flow = flow->parent) {
        const Flow *parent = flow->parent;
        if (flow->barrier_follows)
            return false;
        bool sequence = parent->kind == FLOW_BLOCK || parent->kind == FLOW_ARM || parent->kind == FLOW_SCOPE;
        if (sequence ? parent->kids->pdata[parent->kids->len - 1] != flow
                     : parent->kind != FLOW_IF && parent->kind != FLOW_GROUP)
            return false;
        // A stop after an inner node would be run on the way, and so would the next case.
        if (parent != outer && parent->kind == FLOW_SCOPE)
            return false;
    }
    return true;
}

// The statement that takes a lane from just after `from` to the stop; empty if it is there already.
static const char *way_to(Planner *p, Stop *stop, const Flow *from)
{
    const Flow *breakable = from->parent;
    while (breakable && breakable->kind != FLOW_LOOP && breakable->kind != FLOW_SWITCH)
        breakable = breakable->parent;
    if (breakable == stop->flow)
        return "break;";
    if (is_last_in(from, stop->flow))
        return "";
    if (stop->flow->kind == FLOW_SCOPE && stop->flow->role == SCOPE_GOTO)
        return plan_text(p, "goto %s;", flow_node(stop->flow->labels->pdata[0])->name);
    if (!stop->label)
        stop->label = fresh_name(
            p, NULL,
            stop->flow->kind == FLOW_SCOPE && stop->flow->role == SCOPE_TRIP ? "end_of_trip" : "rejoin");
    return plan_text(p, "goto %s;", stop->label);
}

static const char *flag_for(Planner *p, Stop *stop, Deferred jump)
{
    EACH_ITEM (Deferred, known, stop->deferred)
        if (known->target == jump.target && same(known->statement, jump.statement))
            return known->flag;
    const char *base = jump.statement[0] == 'b'   ? "breaks"
                       : jump.statement[0] == 'c' ? "continues"
                       : jump.statement[0] == 'r' ? "returns"
                                                  : "jumps";
    jump.flag = fresh_name(p, NULL, base);
    g_array_append_val(stop->deferred, jump);
    return jump.flag;
}

// The statements that start a jump from `from`; NULL if the jump itself will do.
static const char *detour(Planner *p, Stop *stop, Deferred jump, const Flow *from)
{
    if (!stop || stop->flow->depth < jump.target->depth)
        return NULL;
    // A `continue` would miss the stop at the end of its trip.
    if (stop->flow == jump.target)
        return jump.statement[0] == 'c' ? (*way_to(p, stop, from) ? way_to(p, stop, from) : ";") : NULL;
    const char *way = way_to(p, stop, from);
    return plan_text(p, "%s = true;%s%s", flag_for(p, stop, jump), *way ? " " : "", way);
}

static const char *as_one_statement(Planner *p, const char *statements)
{
    return strchr(statements, ';')[1] ? plan_text(p, "{ %s }", statements) : statements;
}

// What we declare before the first statement comes before any jump.
static bool declares_variable(Planner *p, const Flow *flow)
{
    EACH (Flow, kid, flow->kids) {
        if (lines_of(p, kid)->declared && (kid != flow->kids->pdata[0] || flow->kind == FLOW_ARM))
            return true;
        const Node *inner =
            kid->kind == FLOW_SIMPLE && flow_node(kid)->count ? flow_node(kid)->kids[0] : NULL;
        if (inner ? inner->kind == NODE_DECLARE ||
                        (inner->kind == NODE_SEQUENCE && inner->count && inner->kids[0]->kind == NODE_DECLARE)
                  : kid->kind >= FLOW_SCOPE && kid->kind <= FLOW_ARM && declares_variable(p, kid))
            return true;
    }
    return false;
}

static void add_at_end_of_trip(Planner *p, Flow *trip, const char *lines, bool has_label)
{
    Flow *body = trip->parent;
    if (flow_node(body)->kind != NODE_BLOCK) {
        g_string_append(lines_of(p, trip)->after, lines);
        return;
    }
    // A `goto` may not pass a declaration that is still in sight at its label.
    bool encloses = has_label && declares_variable(p, trip);
    if (encloses) {
        g_string_append(lines_of(p, trip)->before, "{\n");
        lines_of(p, trip)->indents = true;
    }
    EACH_ITEM (Use, use, body->spellings) {
        Change *change =
            change_at(p, *use, CHANGE_STATEMENT, use->node->close, use->node->close, body->depth);
        change->before = plan_text(p, "%s%s", encloses ? "}\n" : "", lines);
        change->macro_holds_site = macro_holds_site(body);
    }
}

void close_stop(Planner *p, Stop *stop, Region region)
{
    Flow *flow = stop->flow;
    if (!flow)
        return;
    bool is_case = flow->kind == FLOW_SCOPE && flow->role == SCOPE_CASE;
    Flow *start = flow;
    while (is_case && start->kind != FLOW_SWITCH)
        start = start->parent;
    g_autoptr(GString) lines = g_string_new(stop->label ? plan_text(p, "%s:\n", stop->label) : "");
    EACH_ITEM (Deferred, jump, stop->deferred) {
        const char *onward = detour(p, stop->outer, *jump, flow);
        plan_declare(p, start, "bool", jump->flag, "false");
        g_string_append_printf(lines, "if (" SPLIT_HELPER "(%s, %s)) %s\n", narrowable(p, region.mask).name,
                               jump->flag, as_one_statement(p, onward ? onward : jump->statement));
    }
    g_array_unref(stop->deferred);
    const GPtrArray *labels = is_case ? flow->parent->labels : flow->labels;
    if (flow->kind == FLOW_SCOPE && flow->role == SCOPE_TRIP)
        add_at_end_of_trip(p, flow, lines->str, stop->label != NULL);
    else
        g_string_append(lines_of(p, labels->len ? labels->pdata[labels->len - 1] : flow)->after, lines->str);
}

static bool is_literal(const Planner *p, const Use *use)
{
    const Stream *stream = function_stream(use->function);
    for (uint32_t at = use->node->first + 1; at < use->node->last; at++)
        if (piece_at(stream, at)->kind == TOKEN_NAME &&
            !among(piece_text(stream, at), "true false NULL nullptr"))
            return false;
    // A constructor may turn it into the result.
    const Node *result = node_uncast(use->node->kids[0]);
    return (result->kind != NODE_CALL || !result->call->targets->len) &&
           !has_varying_macro(p, stream, use->node->first + 1, use->node->last - 1,
                              function_home(use->function));
}

// Whether the name means one variable in all of the function's body from `use` on, in any block.
static bool is_outermost_variable(Use use, const char *name)
{
    const Stream *stream = function_stream(use.function);
    int count = 0, depth = 0;
    for (int i = 1; i < use.function->variable_count; i++) {
        const Variable *variable = &use.function->variables[i];
        if (variable->name != name)
            continue;
        count++;
        for (uint32_t at = use.function->declaration->body + 1;
             i > use.function->parameter_count && at < MIN(variable->at, use.node->first); at++)
            depth += bracket_step(piece_text(stream, at));
    }
    return count == 1 && !depth;
}

// A lane runs nothing on its way to the stop, so a result without effects can as well be worked out there.
static bool result_can_wait(const Planner *p, const Flow *jump)
{
    EACH_ITEM (Use, use, jump->tests) {
        const Stream *stream = function_stream(use->function);
        if (use->function->declaration->module->has_destructors ||
            !lanes_may_repeat(p->lanes, use->node->kids[0]))
            return false;
        for (uint32_t at = use->node->first; at <= use->node->last; at++) {
            const Piece *piece = piece_at(stream, at);
            if (piece->outermost ||
                piece_token(piece)->arm !=
                    piece_token(piece_at(stream, use->function->declaration->body))->arm ||
                (piece->kind == TOKEN_NAME && at > use->node->first && !piece_is(stream, at - 1, ".") &&
                 !is_outermost_variable(*use, piece->text)))
                return false;
        }
    }
    return true;
}

// Skips what stands before a function's result type.
static uint32_t after_specifiers(const Stream *stream, uint32_t at, uint32_t name)
{
    for (; at < name; at++) {
        if (piece_is(stream, at, "template"))
            at = MIN(piece_closing_angle(stream, at + 1, name), name - 1);
        else if (piece_is(stream, at, "__attribute__"))
            at = MIN(piece_partner(stream, at + 1), name - 1);
        else if (!among(piece_text(stream, at), "static inline extern friend constexpr __device__ __host__ "
                                                "__forceinline__ __inline__ __noinline__"))
            break;
    }
    return at;
}

// libclang spells a type with its macros expanded, as one build has them.
static const char *type_in_every_build(Planner *p, Function *function)
{
    const Declaration *d = function->declaration;
    const Stream *stream = function_stream(function);
    const uint32_t home = function_home(function), first = after_specifiers(stream, d->first, d->at);
    if (d->is_lambda || piece_find(stream, first, d->at, "auto") < d->at)
        return d->has_unsure_text || home ? NULL : function->result_spelling;
    uint32_t end = first;
    bool has_argument = false;
    for (; end < d->at && after_specifiers(stream, end, d->at) < d->at; end++)
        has_argument |= !piece_seen_from(stream, piece_at(stream, end), home);
    if (!function->result_spelling || (!has_argument && !has_varying_macro(p, stream, first, end - 1, home)))
        return function->result_spelling;
    if (function->result.is_reference || piece_is(stream, d->at - 1, "::"))
        return NULL;
    return repeated_text(p, (Use){function, function->body}, first, end - 1);
}

// The type of a variable for the result; NULL if no one spelling serves all builds.
static const char *result_type(Planner *p, const Flow *jump)
{
    const char *agreed = NULL;
    EACH_ITEM (Use, use, jump->spellings) {
        Function *written = use->function;
        for (Function *other = written->declaration->functions; other; other = other->sibling)
            written = other->is_pattern ? other : written;
        const char *type = type_in_every_build(p, written);
        if (!type || (agreed && !same(agreed, type)))
            return NULL;
        agreed = type;
    }
    return agreed;
}

// A result is worked out where it was, and kept until the lane may return.
static const char *result_variable(Planner *p, const Flow *jump)
{
    RoutinePlan *plan = p->plan;
    const char *type = result_type(p, jump);
    bool can_be_kept = type;
    EACH_ITEM (Use, use, jump->tests)
        can_be_kept &= use->function->result_spelling || use->function->result.kind != TYPE_RECORD;
    if (!can_be_kept && !plan->unstructured) {
        plan->unstructured =
            obstacle_at(p, flow_span(jump),
                        "this `return` must wait for a ballot, but its result cannot be kept "
                        "in a variable; give the function one exit");
        p->again = true;
    }
    if (!p->result_name && type) {
        p->result_name = fresh_name(p, NULL, "result");
        g_string_prepend(
            lines_of(p, plan->root->kids->pdata[0])->before,
            plan_text(p, "%s%s%s;\n", type, g_str_has_suffix(type, "*") ? "" : " ", p->result_name));
    }
    return p->result_name ? p->result_name : "";
}

// Only a comma binds less tightly than an assignment, and a macro may hold one in another build.
static bool needs_parentheses(Use jump)
{
    const Stream *stream = function_stream(jump.function);
    const uint32_t first = jump.node->first + 1, end = jump.node->last;
    bool has_macro = false;
    for (uint32_t at = first; at < end; at++)
        has_macro |= piece_at(stream, at)->context != piece_at(stream, end)->context;
    return !piece_is(stream, first, "{") && (has_macro || piece_find(stream, first, end, ",") < end);
}

void plan_jump(Planner *p, Flow *flow, Region region)
{
    Use first = flow_use(flow);
    if (!flow->target || !region.stop || region.stop->flow->depth < flow->target->depth)
        return;
    const char *spelled = repeated_text(p, first, first.node->first, first.node->last);
    g_autofree char *expanded = g_strdup_printf(
        "%s%s%s;", piece_text(function_stream(first.function), first.node->at),
        first.node->kind == NODE_GOTO ? " " : "", first.node->kind == NODE_GOTO ? first.node->name : "");
    const bool is_constant =
        first.node->count && spelled && is_literal(p, &first) && g_str_has_prefix(spelled, "return");
    const bool computes =
        first.node->count && !is_constant && (result_type(p, flow) || !spelled || !result_can_wait(p, flow));
    bool is_void =
        computes && first.function->result_spelling && same(first.function->result_spelling, "void");
    const char *result = computes && !is_void ? result_variable(p, flow) : NULL;
    bool by_address = result && first.function->result.is_reference;
    Deferred jump = {flow->target,
                     result ? plan_text(p, "return %s%s;", by_address ? "*" : "", result)
                            : plan_text(p, "%s", first.node->count && !computes ? spelled : expanded),
                     NULL};
    const char *statements = detour(p, region.stop, jump, flow);
    bool alone = flow->parent->kind == FLOW_BLOCK && flow_node(flow->parent)->kind != NODE_BLOCK;
    EACH_ITEM (Use, use, flow->spellings) {
        const Node *node = use->node;
        if (statements && !computes) {
            replace_pieces(p, *use, node->first, node->last, flow,
                           alone || in_macro(flow) ? as_one_statement(p, statements) : statements);
        } else if (statements) {
            const bool encloses = !result || by_address || needs_parentheses(*use);
            replace_pieces(p, *use, node->first, node->first, flow,
                           plan_text(p, "%s%s%s", alone ? "{ " : "", result ? result : "(void)",
                                     by_address ? " = &("
                                     : !result  ? "("
                                     : encloses ? " = ("
                                                : " ="));
            replace_pieces(p, *use, node->last, node->last, flow,
                           plan_text(p, "%s; %s%s", encloses ? ")" : "", statements, alone ? " }" : ""));
        }
    }
}
