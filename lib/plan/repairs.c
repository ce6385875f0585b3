// Repairs the mask of a `_sync` call. Where the mask is not one constant, some of its uses may be right: a
// group's mask is then intersected with the lanes that come, and a mask that callers pass is mended only in
// the calls that lead to the fault.
#include "lib/plan/planner.h"

static bool is_all_lanes(const Node *node)
{
    node = node_uncast(node);
    const Node *operand = node->kind == NODE_UNARY ? node_uncast(node->kids[0]) : NULL;
    if (operand && operand->kind == NODE_CONSTANT)
        return same(node->name, "~") ? !operand->value : same(node->name, "-") && operand->value == 1;
    return node->kind == NODE_CONSTANT && (uint32_t)node->value == UINT32_MAX;
}

// From 1; 0 if the node is something else.
static int parameter_of(const Function *function, const Node *node)
{
    node = node_uncast(node);
    return node->kind == NODE_VARIABLE && node->value <= function->parameter_count ? (int)node->value : 0;
}

bool repairs_is_parameter(Use use)
{
    return use.node->kind == NODE_CALL && use.node->count && parameter_of(use.function, use.node->kids[0]);
}

static bool is_own_mask(Planner *p, Use use, const Node *old)
{
    int parameter = parameter_of(use.function, old);
    return parameter && parameter == signature_of(p, family_of(use.function->declaration))->existing;
}

static Change *rewrite_mask(Planner *p, Use use, uint32_t first, uint32_t last, int depth, const char *mask,
                            bool narrows)
{
    Change *change = change_at(p, use, narrows ? CHANGE_WRAP : CHANGE_REPLACE, first, last, depth);
    const Stream *stream = function_stream(use.function);
    bool is_plain = first == last && !piece_at(stream, first)->context;
    change->before = !narrows ? mask : is_plain ? "" : "(";
    change->after = !narrows ? "" : plan_text(p, is_plain ? " & %s" : ") & %s", mask);
    change->is_mask = true;
    return change;
}

// The call in `__activemask() & group`; NULL if the mask has another form.
static const Node *active_mask_in(const Node *mask)
{
    mask = node_uncast(mask);
    if (mask->kind == NODE_CALL && builtin_find(mask->name) == BUILTIN_ACTIVE_MASK)
        return mask;
    if (mask->kind != NODE_BINARY || !same(mask->name, "&"))
        return NULL;
    const Node *left = active_mask_in(mask->kids[0]);
    return left ? left : active_mask_in(mask->kids[1]);
}

typedef struct {
    int64_t variable;
    int uses; // other than as the mask of a site
} UseCount;

static bool count_other_uses(Node *node, void *context)
{
    UseCount *count = context;
    const Node *mask = node->call && node->call->site && node->count ? node_uncast(node->kids[0]) : NULL;
    count->uses += node->kind == NODE_VARIABLE && node->value == count->variable;
    count->uses -= mask && mask->kind == NODE_VARIABLE && mask->value == count->variable;
    return true;
}

bool repairs_can_replace_active_mask(Use use, bool may_be_group)
{
    const Node *mask = use.node->kind == NODE_CALL && use.node->count ? node_uncast(use.node->kids[0]) : NULL;
    if (!mask || mask->kind != NODE_VARIABLE || parameter_of(use.function, mask))
        return !may_be_group || (mask && active_mask_in(mask));
    UseCount count = {mask->value, 0};
    function_walk(use.function, count_other_uses, &count);
    return !may_be_group && !count.uses;
}

void repairs_write_site(Planner *p, Demand *demand, Use use, const char *mask)
{
    const Node *node = use.node;
    uint32_t last = piece_next_comma(function_stream(use.function), node->open + 1, node->close) - 1;
    bool is_own = is_own_mask(p, use, node->kids[0]);
    if (is_own && same(mask, marked(p, use.function->variables[node_uncast(node->kids[0])->value].name)))
        return;
    const Node *part = node_uncast(node->kids[0])->kind == NODE_BINARY ? active_mask_in(node->kids[0]) : NULL;
    // A vote among the lanes of the function's own mask is an intersection already.
    Change *change =
        part ? rewrite_mask(p, use, part->first, part->last, INT_MAX / 4, mask, false)
             : rewrite_mask(p, use, node->open + 1, last, INT_MAX / 4, mask, demand->narrows && !is_own);
    change->demand = demand;
    change->optional = demand->kind == DEMAND_PROVE;
}

static bool asm_is_demanded(const Planner *p, const Function *function, const Node *node)
{
    const Asm *statement = program_asm(p->program, function, node);
    EACH_ITEM (PtxInstruction, instruction, statement->instructions)
        if (open_demand(p, site_of_instruction(p->program->sites, statement, instruction)))
            return true;
    return false;
}

typedef struct {
    const Planner *planner;
    GHashTable *seen; // Function *
    const Function *function;
    Token *call;
    bool is_blamed, narrows, serves_all;
} Below;

static bool look_below(Node *node, void *context)
{
    Below *below = context;
    const Demand *demand = node->call ? open_demand(below->planner, node->call->site) : NULL;
    below->serves_all |= (demand && !demand->blamed_calls) ||
                         (node->kind == NODE_ASM && asm_is_demanded(below->planner, below->function, node));
    below->is_blamed |=
        demand && demand->blamed_calls && g_hash_table_contains(demand->blamed_calls, below->call);
    below->narrows |= demand && demand->narrows;
    const Function *function = below->function;
    EACH (Function, callee, node->call ? node->call->targets : NULL) {
        below->function = callee;
        if (callee->reaches_site && g_hash_table_add(below->seen, callee))
            function_walk(callee, look_below, below);
    }
    below->function = function;
    return true;
}

static Below demands_below(const Planner *p, Use call)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    Below below = {p, seen, call.function, call_token(call), false, false, false};
    look_below(call.node, &below);
    below.seen = NULL;
    return below;
}

bool repairs_spare_call(Planner *p, Use call, const Function *target)
{
    if (!p->spares_callers || !signature_of(p, family_of(target->declaration))->existing)
        return false;
    Below below = demands_below(p, call);
    return !below.is_blamed && !below.serves_all;
}

Change *repairs_write_argument(Planner *p, Use call, const Node *old, int depth, const char *mask)
{
    bool is_own = is_own_mask(p, call, old);
    if (is_own && same(mask, marked(p, call.function->variables[node_uncast(old)->value].name)))
        return NULL;
    Below below = demands_below(p, call);
    // What callers passed is not known to be the full mask unless the site always had that.
    bool narrows =
        !is_own && !is_all_lanes(old) && (below.narrows || (!below.is_blamed && p->spares_callers));
    if (narrows ? same(mask, FULL_NAME)
                : node_uncast(old)->kind != NODE_CONSTANT && !lanes_may_repeat(p->lanes, old))
        return NULL;
    return rewrite_mask(p, call, old->first, old->last, depth, mask, narrows);
}

typedef struct {
    Planner *planner;
    const Function *function;
    int found; // -1 once two uses differ
} ParameterSearch;

static void note_parameter(ParameterSearch *search, const Node *mask)
{
    int parameter = mask ? parameter_of(search->function, mask) : 0;
    search->found = parameter && (!search->found || search->found == parameter) ? parameter : -1;
}

static bool find_mask_parameter(Node *node, void *context)
{
    ParameterSearch *search = context;
    Planner *p = search->planner;
    const Demand *demand = node->kind == NODE_CALL && node->call->site
                               ? g_hash_table_lookup(p->by_site, node->call->site)
                               : NULL;
    if (demand && demand->kind != DEMAND_MIGRATE)
        note_parameter(search, node->count && demand->kind != DEMAND_INSERT_MASK ? node->kids[0] : NULL);
    if (node->kind == NODE_ASM && asm_is_demanded(p, search->function, node))
        note_parameter(search, NULL);
    EACH (Function, callee, node->kind == NODE_CALL && p->spares_callers ? node->call->targets : NULL) {
        int position = plan_of(p, callee->declaration->routine)->needs
                           ? signature_of(p, family_of(callee->declaration))->existing
                           : -1;
        if (position >= 0)
            note_parameter(search, position && position <= node->call->written && position <= node->count
                                       ? node->kids[position - 1]
                                       : NULL);
    }
    return true;
}

int repairs_mask_parameter(Planner *p, const Family *family)
{
    ParameterSearch search = {p, NULL, 0};
    EACH (Routine, routine, family->routines) {
        EACH (Function, function, routine->functions) {
            search.function = function;
            function_walk(function, find_mask_parameter, &search);
        }
    }
    return MAX(search.found, 0);
}
