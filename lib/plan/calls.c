// Passes masks to the functions and lambdas that need them.
#include "lib/plan/planner.h"

static bool wants_mask(Planner *p, const Function *target)
{
    const RoutinePlan *plan = plan_of(p, target->declaration->routine);
    return plan->needs && !plan->runs_in_place;
}

bool call_needs_mask(Planner *p, const Flow *flow)
{
    EACH_ITEM (Use, use, flow->calls)
        EACH (Function, target, use->node->call->targets)
            if (wants_mask(p, target) && !repairs_spare_call(p, *use, target))
                return true;
    return false;
}

typedef struct {
    const Node *like;
    bool dependent;
} PatternSearch;

static bool find_dependent_call(Node *node, void *context)
{
    PatternSearch *search = context;
    search->dependent |=
        node->kind == NODE_CALL && node->open == search->like->open && node->call->kind == CALL_BY_NAME;
    return node->kind < NODE_BLOCK || (node->first <= search->like->open && search->like->open <= node->last);
}

// An instance that the tree does not have may pick another overload, which must then take the mask too.
static void add_overloads(GPtrArray *callees, Use use)
{
    const Declaration *callee = use.node->call->declaration;
    PatternSearch search = {use.node, false};
    for (const Function *f = use.function->declaration->functions; f && callee; f = f->sibling)
        if (f->is_pattern)
            function_walk(f, find_dependent_call, &search);
    if (!search.dependent)
        return;
    const GArray *own = callee->parameters;
    for (Declaration *other = callee->module->declarations; other; other = other->next) {
        if (!same(other->name, callee->name) || !same(other->scope, callee->scope))
            continue;
        const GArray *theirs = other->parameters;
        if (theirs->len == own->len)
            g_ptr_array_add(callees, other);
    }
}

GPtrArray *callees_of(const Flow *flow)
{
    g_autoptr(GPtrArray) named = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    EACH_ITEM (Use, use, flow->calls) {
        g_ptr_array_extend(named, use->node->call->declarations, NULL, NULL);
        if (use->node->call->declaration && g_hash_table_add(seen, family_of(use->node->call->declaration)))
            add_overloads(named, *use);
    }
    g_hash_table_remove_all(seen);
    GPtrArray *callees = g_ptr_array_new();
    EACH (Declaration, declaration, named) {
        Family *family = family_of(declaration);
        if (!family || !g_hash_table_add(seen, family))
            continue;
        Declaration *chosen = declaration;
        EACH (Declaration, member, declaration->is_first ? NULL : family->declarations)
            chosen = member->is_first && member->module == declaration->module ? member : chosen;
        g_ptr_array_add(callees, chosen);
    }
    return callees;
}

// The arguments between those that are written and the mask, each with a comma after it.
static const char *defaults_before_mask(Planner *p, Use use, const GPtrArray *callees)
{
    const char *agreed = NULL;
    EACH (Declaration, callee, callees) {
        const Signature *signature = signature_of(p, family_of(callee));
        const GArray *parameters = callee->parameters;
        int position = signature->is_first   ? 0
                       : signature->existing ? signature->existing - 1
                                             : (int)parameters->len;
        const char *all = repeat_defaults(p, use, callee, position);
        if (!all || (agreed && !same(agreed, all)))
            return NULL;
        agreed = all;
    }
    return agreed;
}

// A uint1 is handed on as it is, except to a macro, which may get plain masks too, and to the project's own
// shuffle, which a later run tells from CUDA's by make_uint1.
static const char *as_distinct(Planner *p, Use use, const char *mask)
{
    const char *member = strstr(mask, ".x" NAME_END);
    bool in_function =
        piece_at(function_stream(use.function), use.node->last)->context == function_home(use.function);
    return member && in_function && !primitive_find(use.node->name)
               ? plan_text(p, "%.*s" NAME_END, (int)(member - mask), mask)
               : plan_text(p, "make_uint1(%s)", mask);
}

static bool is_implicit(const Node *call)
{
    return call->call->is_unspelled ||
           (call->call->constructs && call->open == NOWHERE && call->type.kind == TYPE_ARRAY);
}

bool can_be_spelled(const Flow *flow)
{
    const char *spelling = flow_node(flow)->call->spelling;
    EACH_ITEM (Use, use, flow->calls)
        if (!spelling || !use->node->call->spelling || !same(spelling, use->node->call->spelling))
            return false;
    return true;
}

static void write_argument(Planner *p, const Flow *flow, Use use, const Signature *signature,
                           const char *defaults, const char *mask, bool obliged)
{
    const Node *node = use.node;
    int written = node->call->written;
    const char *argument = signature->is_distinct ? as_distinct(p, use, mask) : mask;
    Change *change;
    if (signature->is_reused && signature->existing <= written) {
        reuse_argument(p, use, signature, argument);
        return;
    }
    if (signature->existing && signature->existing <= written) {
        change = repairs_write_argument(p, use, node->kids[signature->existing - 1], flow->depth, argument);
        if (!change)
            return;
    } else if (is_implicit(node)) {
        g_autoptr(GString) spelled = g_string_new(node->call->spelling);
        g_string_replace(spelled, "@", plan_text(p, "%s%s", defaults, argument), 0);
        change =
            change_at(p, use, CHANGE_WRAP, node->call->spell_after, node->call->spell_after, flow->depth);
        change->after = plan_text(p, "%s", spelled->str);
    } else if (node->open == NOWHERE) {
        change = change_at(p, use, CHANGE_WRAP, node->last, node->last, flow->depth);
        change->after = plan_text(p, "(%s%s)", defaults, argument);
    } else if (signature->is_first) {
        change = change_at(p, use, CHANGE_WRAP, node->open, node->open, flow->depth);
        change->after = plan_text(p, written ? "%s, " : "%s", argument);
    } else {
        change = change_at(p, use, CHANGE_WRAP, node->close, node->close, flow->depth);
        change->before = plan_text(p, "%s%s%s", written ? ", " : "", defaults, argument);
    }
    change->key = node->open == NOWHERE ? node->at : node->open;
    change->family = signature->family;
    change->is_mask = true;
    change->optional = !obliged;
    if (!signature->sync_name || (!obliged && same(mask, FULL_NAME)))
        return;
    const uint32_t name = called_name(function_stream(use.function), node->open);
    Change *rename = change_at(p, use, CHANGE_REPLACE, name, name, flow->depth);
    rename->before = signature->sync_name;
    rename->key = change->key;
    rename->family = change->family;
    rename->is_mask = true;
    rename->optional = change->optional;
}

// Only a use of a variadic macro, or an instance, shows how many arguments such a call has.
static bool may_omit_arguments(Planner *p, Use use, const GPtrArray *callees)
{
    const Stream *stream = function_stream(use.function);
    const Node *call = use.node;
    const uint32_t outermost = piece_at(stream, call->at)->outermost;
    const bool expands_pack =
        call->open != NOWHERE && piece_find(stream, call->open + 1, call->close, "...") < call->close;
    if (!expands_pack && !(is_probe(use.function->declaration) && outermost &&
                           expansion_at(stream, outermost)->macro->variadic))
        return false;
    EACH (Declaration, callee, callees)
        if (has_default_arguments(callee) && !signature_of(p, family_of(callee))->is_first)
            return true;
    return false;
}

// In an instance where `T{v}` calls no constructor, a mask would initialise the next member.
static bool may_be_aggregate(const Flow *flow)
{
    const Use use = flow_use(flow);
    if (!piece_is(function_stream(use.function), use.node->open, "{"))
        return false;
    g_autoptr(GHashTable) constructing = g_hash_table_new(NULL, NULL);
    EACH_ITEM (Use, call, flow->calls)
        g_hash_table_add(constructing, call->function);
    EACH (Function, instance, use.function->declaration->routine->functions)
        if (!instance->is_pattern && instance->declaration->variant == use.function->declaration->variant &&
            !g_hash_table_contains(constructing, instance))
            return true;
    return false;
}

// The other callers of a template as written may hand it anything.
static bool calls_lambda_of_caller(const Function *function, const GPtrArray *callees)
{
    const Declaration *caller = function->declaration;
    const Index *index = caller->module->index;
    EACH (Declaration, callee, function->is_pattern ? callees : NULL)
        if (callee->is_lambda && (callee->module != caller->module ||
                                  index_item_at(index, callee->last) != index_item_at(index, caller->last)))
            return true;
    return false;
}

static bool spells_callee(Use use, const GPtrArray *callees)
{
    const Stream *stream = function_stream(use.function);
    const uint32_t name = use.node->open == NOWHERE ? NOWHERE : called_name(stream, use.node->open);
    return name != NOWHERE && piece_is(stream, name, ((const Declaration *)callees->pdata[0])->name);
}

static const Obstacle *obstacle_to_passing(Planner *p, const Flow *flow, const GPtrArray *callees)
{
    Use use = flow_use(flow);
    const Call *call = use.node->call;
    if (flow->diverges)
        return obstacle_at(
            p, flow_span(flow),
            "lanes may call different functions through this pointer; call the function directly");
    EACH (Declaration, callee, callees) {
        const Signature *signature = signature_of(p, family_of(callee));
        const Signature *first = signature_of(p, family_of(callees->pdata[0]));
        if (signature->obstacle)
            return signature->obstacle;
        if (signature->is_first != first->is_first || signature->existing != first->existing ||
            signature->is_distinct != first->is_distinct || signature->sync_name != first->sync_name)
            return obstacle_at(
                p, flow_span(flow),
                "this call may name overloads that would take the mask in different ways; pass it by hand");
    }
    if (callees->len && signature_of(p, family_of(callees->pdata[0]))->operator_name)
        return operator_call_can_be_named(flow, callees)
                   ? NULL
                   : obstacle_at(
                         p, flow_span(flow),
                         "only some lanes may call an operator here, in a way that cannot pass a mask; move "
                         "its body into a named function with an `unsigned mask` parameter");
    if (callees->len && signature_of(p, family_of(callees->pdata[0]))->sync_name &&
        !spells_callee(use, callees))
        return obstacle_at(
            p, flow_span(flow),
            "this call does not spell its function's name, so it cannot be given a mask; write it out");
    if ((call->is_open && call->kind != CALL_BY_NAME && !call->resolves_otherwise) ||
        calls_lambda_of_caller(use.function, callees))
        return obstacle_at(p, flow_span(flow),
                           "this call may also run something that takes no mask; pass the mask by hand");
    if (use.function->declaration->has_unsure_text && use.node->at != NOWHERE &&
        piece_at(function_stream(use.function), use.node->at)->flags & PIECE_PASTED)
        return obstacle_at(
            p, flow_span(flow),
            "in another build this pasted name may be another function's; pass the mask by hand");
    if (is_implicit(use.node) ? !can_be_spelled(flow)
                              : use.node->open == NOWHERE && (!call->constructs || call->written))
        return obstacle_at(p, flow_span(flow),
                           "this call is implicit, so it cannot pass a mask; write it out");
    EACH_ITEM (Use, other, flow->calls)
        if (other->node->call->kind == CALL_EXTERNAL && !other->node->call->site)
            return obstacle_at(p, flow_span(flow),
                               "in some instance this call is to a library's function, which takes no mask");
    if (may_be_aggregate(flow))
        return obstacle_at(p, flow_span(flow),
                           "in some instance these braces call no constructor, and so take no mask");
    if (may_omit_arguments(p, use, callees))
        return obstacle_at(
            p, flow_span(flow),
            "the users of this macro or template may leave out arguments before the mask; pass it by hand");
    if (!defaults_before_mask(p, use, callees))
        return obstacle_at(p, flow_span(flow),
                           "this call leaves out arguments that come before the mask; write them out");
    return NULL;
}

void plan_inherit(Planner *p, RoutinePlan *callee, const Obstacle *obstacle)
{
    if ((obstacle && !callee->obstacle) || (p->plan->assumed && !callee->assumed) ||
        (p->plan->doubt && !callee->doubt) || (p->plan->from_active_mask && !callee->from_active_mask))
        replan(p, callee);
    callee->obstacle = callee->obstacle ? callee->obstacle : obstacle;
    callee->assumed = callee->assumed ? callee->assumed : p->plan->assumed;
    callee->doubt = callee->doubt ? callee->doubt : p->plan->doubt;
    callee->from_active_mask |= p->plan->from_active_mask;
}

static bool must_be_passed(const Signature *signature)
{
    return signature->takes_mask && (signature->every_call || signature->defaults_to_active);
}

static bool finds_its_own_lanes(const Flow *flow, Mask mask)
{
    bool all = same(mask.name, ACTIVE_NAME);
    EACH_ITEM (Use, use, flow->calls)
        EACH (Function, target, all ? use->node->call->targets : NULL)
            all &= asks_for_lanes_of_macros(target->declaration->routine);
    return all;
}

void plan_call(Planner *p, Flow *flow, Mask mask)
{
    if (!call_needs_mask(p, flow))
        return;
    g_autoptr(GPtrArray) callees = callees_of(flow);
    bool is_site = false,
         partial = flow->diverges || !(same(mask.name, FULL_NAME) || finds_its_own_lanes(flow, mask)),
         obliged = false;
    EACH_ITEM (Use, use, flow->calls)
        is_site |= open_demand(p, use->node->call->site) != NULL;
    EACH (Declaration, callee, callees)
        obliged |= must_be_passed(signature_of(p, family_of(callee)));
    const Obstacle *obstacle = mask.obstacle                      ? mask.obstacle
                               : (partial || obliged) && !is_site ? obstacle_to_passing(p, flow, callees)
                                                                  : NULL;
    EACH_ITEM (Use, use, flow->calls)
        EACH (Function, target, use->node->call->targets)
            if (wants_mask(p, target))
                plan_inherit(p, plan_of(p, target->declaration->routine), obstacle);
    if (obstacle || is_site || !callees->len)
        return;
    EACH (Declaration, callee, partial || obliged ? callees : NULL)
        require_mask(p, signature_of(p, family_of(callee)));
    const Signature *signature = signature_of(p, family_of(callees->pdata[0]));
    EACH_ITEM (Use, use, flow->spellings) {
        if (signature->operator_name) {
            if (partial)
                operator_write_call(p, flow, *use, signature, mask.name);
            continue;
        }
        const char *defaults = signature->takes_mask && (!is_implicit(use->node) ||
                                                         ((partial || obliged) && can_be_spelled(flow)))
                                   ? defaults_before_mask(p, *use, callees)
                                   : NULL;
        if (defaults && (!signature->sync_name || spells_callee(*use, callees)))
            write_argument(p, flow, *use, signature, defaults, mask.name, obliged);
    }
}
