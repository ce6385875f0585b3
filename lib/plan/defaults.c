// A mask comes after a function's other parameters, so a call that passes one must spell their defaults. Each
// name in them must still mean what it meant in the function's head.
#include "lib/model/index.h"
#include "lib/plan/planner.h"

static bool is_in_template_head(const Stream *stream, uint32_t at)
{
    while (at > 0 && !among(piece_text(stream, at), "template ; { }"))
        at--;
    return piece_is(stream, at, "template");
}

// What follows one of these is not being declared.
static bool is_only_a_use(const Stream *stream, uint32_t at)
{
    const char *before = piece_text(stream, at - 1), *after = piece_text(stream, at + 1);
    return among(before, "= += -= + - / % < <= >= == != ? | ^ << ! ~ . -> return case") ||
           (among(before, ":: : ( , [ * & && > >> ; { }") &&
            among(after, "+ - * / % < <= > >= == != ? | ^ << >> . ::"));
}

// Whether the caller, its class or a template head of either may declare the name.
static bool caller_declares(const Function *function, const char *name)
{
    const Declaration *caller = function->declaration;
    const Stream *stream = function_stream(function);
    uint32_t first = caller->first;
    for (const Declaration *outer = caller->module->declarations; outer; outer = outer->next)
        first = outer->body < caller->first && caller->last < outer->last ? MIN(first, outer->first) : first;
    for (uint32_t at = first; at < caller->last; at++)
        if (piece_text(stream, at) == name && !is_only_a_use(stream, at))
            return true;
    // A parameter of any template before the caller, since the classes around it are not known.
    for (uint32_t at = 1; caller->class_name && at < first; at++)
        if (piece_text(stream, at) == name && piece_at(stream, at - 1)->kind == TOKEN_NAME &&
            among(piece_text(stream, at + 1), ", > =") && is_in_template_head(stream, at))
            return true;
    return false;
}

bool is_declared_between(const Stream *stream, uint32_t first, uint32_t end, uint32_t name)
{
    bool declares = false;
    for (uint32_t at = first; at < end && piece_at(stream, name)->kind == TOKEN_NAME; at++) {
        declares = among(piece_text(stream, at), "const constexpr enum typedef using struct class union") ||
                   (declares && !piece_is(stream, at, ";"));
        const Piece *before = piece_at(stream, at - 1);
        const bool follows_type = before->kind == TOKEN_NAME && !among(before->text, "return case else");
        if (piece_is(stream, at, "namespace") ||
            ((declares || follows_type) && piece_text(stream, at) == piece_text(stream, name) &&
             !is_keyword(piece_text(stream, at)) && !is_builtin_type_word(piece_text(stream, at)) &&
             among(piece_text(stream, at + 1), "= , ; : { } ( [")))
            return true;
    }
    return false;
}

// What must stand before the name; NULL if nothing will do.
static const char *qualifier_for(Planner *p, Use use, const Declaration *callee, const DefaultName *name)
{
    const Declaration *caller = use.function->declaration;
    const Stream *stream = callee->module->stream;
    const char *word = piece_text(stream, name->at);
    bool shadowed = caller_declares(use.function, word);
    if (!name->qualifier) {
        bool in_same_class = callee->class_name && caller->class_name &&
                             callee->class_first == caller->class_first && callee->module == caller->module;
        bool is_on_this = use.node->call->object && use.node->call->object->kind == NODE_VARIABLE &&
                          !use.node->call->object->value;
        bool is_parameter = piece_find(stream, callee->first, callee->at, word) < callee->at;
        return in_same_class && is_on_this && !is_parameter && !shadowed ? "" : NULL;
    }
    if (!shadowed && name->is_unique && g_str_has_prefix(caller->scope, name->qualifier))
        return "";
    bool has_alias = false;
    for (uint32_t at = caller->first; at < caller->last; at++)
        has_alias |= among(piece_text(caller->module->stream, at), "namespace using typedef struct");
    return *name->qualifier && !*caller->scope && !has_alias ? name->qualifier
                                                             : plan_text(p, "::%s", name->qualifier);
}

bool has_unsteady_macro(const Stream *stream, uint32_t first, uint32_t end)
{
    for (uint32_t at = first; at < end; at++) {
        for (uint32_t context = piece_at(stream, at)->context; context;
             context = expansion_at(stream, context)->name.context) {
            int definitions = 0;
            EACH_ITEM (Definition, definition, stream->definitions)
                definitions += token_at(definition->name.outline, definition->name.token)->text ==
                               expansion_at(stream, context)->name.text;
            if (definitions > 1)
                return true;
        }
    }
    return false;
}

static const char *edits_at(Planner *p, const Flow *flow, const Stream *stream, uint32_t piece, bool before)
{
    const char *all = "";
    EACH (Change, change, flow->default_edits)
        if (change->stream == stream && (before ? change->first : change->last) == piece)
            all = plan_text(p, "%s%s", all, before ? change->before : change->after);
    return all;
}

// Whether every build gives the parameter this default.
static bool is_steady(const Declaration *callee, const Parameter *parameter, int position)
{
    const Stream *stream = callee->module->stream;
    const Piece *head = piece_seen_from(stream, piece_at(stream, callee->open), 0);
    for (uint32_t at = parameter->equals; at < parameter->end; at++)
        if (piece_token(piece_seen_from(stream, piece_at(stream, at), 0))->arm != piece_token(head)->arm)
            return false;
    g_autofree char *ours = stream_quote(stream, parameter->equals + 1, parameter->end - 1);
    EACH (Declaration, other, family_of(callee)->declarations) {
        g_autoptr(GArray) list = parameters_of(other->module->stream, other->open, other->close);
        const Parameter *theirs =
            position < (int)list->len ? &g_array_index(list, Parameter, position) : NULL;
        g_autofree char *value =
            theirs && theirs->equals < theirs->end
                ? stream_quote(other->module->stream, theirs->equals + 1, theirs->end - 1)
                : NULL;
        if (value && !same(value, ours))
            return false;
    }
    return true;
}

// The head saw only the functions before it, and the call may see more.
static bool has_later_overload(const Module *module, const Declaration *callee, uint32_t name)
{
    int before = 0, all = 0;
    for (const Declaration *other = module->declarations; other; other = other->next) {
        const bool counts = other->is_first && other->name == piece_text(callee->module->stream, name);
        all += counts;
        before += counts && module == callee->module && other->at < name;
    }
    for (uint32_t at = module == callee->module ? name : 0; all > 1 && at < module->stream->count; at++)
        if (piece_is(module->stream, at, "using") && !piece_is(module->stream, at + 2, "="))
            return true;
    return all > MAX(before, 1);
}

static const char *spell_default(Planner *p, const Flow *flow, Use use, const Declaration *callee,
                                 const Parameter *parameter)
{
    const Stream *stream = callee->module->stream;
    g_autoptr(GString) spelled = g_string_new(NULL);
    bool as_written = !has_unsteady_macro(stream, parameter->equals + 1, parameter->end);
    for (uint32_t at = parameter->equals + 1; at < parameter->end; at++) {
        const DefaultName *name = callee->module->default_names;
        while (name && name->at != at)
            name = name->next;
        const char *qualifier = name ? qualifier_for(p, use, callee, name) : "";
        const char *before = edits_at(p, flow, stream, at, true),
                   *after = edits_at(p, flow, stream, at, false);
        if (name && has_later_overload(use.function->declaration->module, callee, at))
            return NULL;
        if (!qualifier || stream_has_macro_for(function_stream(use.function), stream, at))
            return NULL;
        as_written &= !*qualifier && !*before && !*after;
        g_string_append_printf(spelled, "%s%s%s%s%s",
                               spelled->len && piece_at(stream, at)->flags & PIECE_SPACE ? " " : "", before,
                               qualifier, piece_text(stream, at), after);
    }
    g_autofree char *written = stream_quote(stream, parameter->equals + 1, parameter->end - 1);
    // Written out, a macro would keep the value of this one build.
    bool has_macro = false;
    for (uint32_t at = parameter->equals + 1; at < parameter->end; at++)
        has_macro |= piece_at(stream, at)->context != 0;
    if (strchr(written, '#') || (!as_written && has_macro && callee->has_unsure_text))
        return NULL;
    return plan_text(p, "%s", as_written ? written : spelled->str);
}

// A default whose names cannot be spelled may still have a value that can.
static const char *spell_value(Planner *p, Use use, const Declaration *callee, const Parameter *parameter,
                               int index)
{
    const Stream *stream = callee->module->stream;
    const char *first = piece_text(stream, parameter->equals + 1);
    bool makes_own_type = parameter->end == parameter->equals + 4 &&
                          piece_is(stream, parameter->equals + 2, "(") &&
                          piece_find(stream, parameter->first, parameter->equals, first) < parameter->equals;
    for (uint32_t at = parameter->first; at < parameter->equals; at++)
        makes_own_type &=
            at == parameter->name || piece_is(stream, at, first) || among(piece_text(stream, at), "const &");
    if (makes_own_type)
        return "{}";
    const Declaration *called = use.node->call->declaration;
    const Node *value = called && family_of(called) == family_of(callee) && index < use.node->count
                            ? use.node->kids[index]
                            : NULL;
    for (const Function *f = callee->functions; f && !value; f = f->sibling)
        value = index < f->parameter_count ? f->variables[index + 1].default_value : NULL;
    bool is_sure = value && value->kind == NODE_CONSTANT && !value->type.is_enum && !callee->is_template &&
                   !callee->has_unsure_text;
    return is_sure ? plan_text(p, "%" G_GINT64_FORMAT, value->value) : NULL;
}

// An argument that is written takes part in deduction, and so may override a template's default.
static bool would_deduce(const Declaration *callee, const Parameter *parameter)
{
    const Stream *stream = callee->module->stream;
    const Declaration *first = callee;
    EACH (Declaration, other, family_of(callee)->declarations)
        first = other->module == callee->module && other->is_first ? other : first;
    for (uint32_t head = first->first; head < first->at; head++)
        for (uint32_t at = parameter->first; piece_is(stream, head + 1, "=") && at < parameter->equals; at++)
            if (piece_text(stream, at) == piece_text(stream, head) &&
                piece_at(stream, at)->kind == TOKEN_NAME)
                return true;
    return false;
}

const char *spell_defaults(Planner *p, const Flow *flow, Use use, const Declaration *callee, int end)
{
    g_autoptr(GArray) parameters = parameters_of(callee->module->stream, callee->open, callee->close);
    const char *all = "";
    for (int i = use.node->call->written; i < end && all; i++) {
        const Parameter *parameter = &g_array_index(parameters, Parameter, i);
        if (parameter->equals < parameter->end &&
            (!is_steady(callee, parameter, i) || would_deduce(callee, parameter)))
            return NULL;
        const char *one =
            parameter->equals < parameter->end ? spell_default(p, flow, use, callee, parameter) : NULL;
        one = one || parameter->equals == parameter->end ? one : spell_value(p, use, callee, parameter, i);
        all = one ? plan_text(p, "%s%s, ", all, one) : NULL;
    }
    return all;
}

static void find_other_than_calls(Flow *flow, void *found)
{
    EACH_ITEM (Use, use, flow->calls)
        *(bool *)found |= flow->kind != FLOW_CALL || use->node->call->site || use->node->open == NOWHERE;
    *(bool *)found |= flow->needs && flow->kind != FLOW_CALL;
    flow_each(flow, find_other_than_calls, found);
}

static int parameter_count(const Declaration *declaration)
{
    g_autoptr(GArray) parameters =
        parameters_of(declaration->module->stream, declaration->open, declaration->close);
    return (int)parameters->len;
}

bool plan_default_arguments(Planner *p, Flow *implied, Region region)
{
    Flow *call = implied->parent;
    g_autoptr(GPtrArray) callees =
        call->kind == FLOW_CALL && statement_around(call) ? callees_of(call) : NULL;
    if (!callees || callees->len != 1)
        return false;
    bool declines = false;
    flow_each(implied, find_other_than_calls, &declines);
    const Declaration *callee = callees->pdata[0];
    const Signature *signature = signature_of(p, family_of(callee));
    EACH_ITEM (Use, use, call->spellings)
        declines = declines || use->node->open == NOWHERE ||
                   use->function->declaration->module != callee->module ||
                   !spell_defaults(p, call, *use, callee, parameter_count(callee));
    if (declines || signature->is_first || signature->existing)
        return false;
    // The edits of the inner calls go into the copy, and not into the function's head.
    GPtrArray *changes = p->plan->changes;
    p->plan->changes = call->default_edits = g_ptr_array_new_with_free_func(g_free);
    EACH (Flow, kid, implied->kids)
        plan_flow(p, kid, region);
    p->plan->changes = changes;
    EACH_ITEM (Use, use, call->spellings) {
        const char *defaults = spell_defaults(p, call, *use, callee, parameter_count(callee));
        if (call_needs_mask(p, call) || !defaults || !*defaults)
            continue;
        Change *change = change_at(p, *use, CHANGE_WRAP, use->node->close, use->node->close, call->depth);
        change->before =
            plan_text(p, "%s%.*s", use->node->call->written ? ", " : "", (int)strlen(defaults) - 2, defaults);
        change->is_mask = true;
    }
    return true;
}
