// Masks that an earlier run has left. One is used again only if it is just what this run would write: the
// same declaration or parameter, the same votes on it, and the same arguments for it.
//
//   unsigned loop_mask = 0xffffffffu;
//   for (; warp_loop(loop_mask, i < n); i += 32)      a new barrier in here takes loop_mask
//
// Otherwise the routine is planned again, with masks of its own. A mask that is used again is also proved.
#include "lib/model/index.h"
#include "lib/plan/barriers.h"
#include "lib/plan/planner.h"

enum { MOST_LINES_BEFORE = 6 };

// With no blanks, and none of the marks of change.h.
static const char *squeezed(Planner *p, const char *text)
{
    g_autoptr(GString) bare = g_string_new(NULL);
    for (; *text; text++)
        if (g_ascii_isgraph(*text))
            g_string_append_c(bare, *text);
    return plan_text(p, "%s", bare->str);
}

static bool is_spelled(Planner *p, const Stream *stream, uint32_t first, uint32_t last, const char *text)
{
    g_autofree char *quoted = stream_quote(stream, first, last);
    return same(squeezed(p, quoted), squeezed(p, text));
}

static bool is_numbered(const char *name, const char *base)
{
    return g_str_has_prefix(name, base) && !name[strlen(base) + strspn(name + strlen(base), G_CSET_DIGITS)];
}

static bool may_reuse(const Planner *p, const Family *family)
{
    return (p->barriers ? p->barriers->chosen->len : p->only_proves) &&
           !g_hash_table_contains(p->unreusable, family);
}

static void give_up(Planner *p, const Family *family)
{
    g_hash_table_add(p->unreusable, (Family *)family);
    p->unsettled = true;
}

// A barrier, or the declaration of a mask or a flag. Neither may change what the next statement tests.
static bool is_line_of_a_run(const Stream *stream, uint32_t first, uint32_t end)
{
    const bool declares = among(piece_text(stream, first), "const unsigned bool");
    if (!declares && !piece_is(stream, first, "__syncwarp"))
        return false;
    for (uint32_t at = declares ? piece_find(stream, first, end, "=") + 1 : first; at < end; at++) {
        const char *text = piece_text(stream, at);
        const bool writes =
            among(text, "++ --") || (g_str_has_suffix(text, "=") && !among(text, "== != <= >="));
        const bool calls = piece_is(stream, at + 1, "(") &&
                           (piece_at(stream, at)->kind == TOKEN_NAME || among(text, ") ] >"));
        if (writes || (calls && !among(text, "__syncwarp __ballot_sync")))
            return false;
    }
    return true;
}

const char *reuse_declaration(Planner *p, const Flow *statement, const char *type, const char *base,
                              const char *value)
{
    if (!may_reuse(p, family_of(p->plan->routine->declaration)) || statement->directive.outline)
        return NULL;
    while (statement->kind == FLOW_SCOPE && statement->kids->len)
        statement = statement->kids->pdata[0];
    if (!statement->spellings->len || in_macro(statement))
        return NULL;
    const Stream *stream = function_stream(flow_use(statement).function);
    uint32_t first = flow_node(statement)->first;
    for (int lines = 0; lines < MOST_LINES_BEFORE && piece_is(stream, first - 1, ";"); lines++) {
        const uint32_t end = --first;
        while (!among(piece_text(stream, first - 1), "; { }"))
            first--;
        const char *name = piece_text(stream, piece_find(stream, first, end, "=") - 1);
        if (is_numbered(name, base) && !g_hash_table_contains(p->reused, name) &&
            is_spelled(p, stream, first, end - 1, plan_text(p, "%s %s = %s", type, name, value))) {
            g_hash_table_insert(p->reused, (char *)name, NULL);
            return marked(p, name);
        }
        if (!is_line_of_a_run(stream, first, end))
            break;
    }
    return NULL;
}

// The first parameter of a renamed function, or else a last one whose default is the full mask; or 0.
static int earlier_mask_of(const Function *function)
{
    const bool is_renamed = sync_form_stem(function->declaration->name) > 0;
    const int position = is_renamed ? MIN(function->parameter_count, 1) : function->parameter_count;
    const Variable *mask = &function->variables[position];
    const Node *value = mask->default_value;
    const bool is_full = value ? value->kind == NODE_CONSTANT && (uint32_t)value->value == UINT32_MAX
                               : piece_is(function_stream(function), mask->at + 2, FULL_MASK) &&
                                     piece_is(function_stream(function), mask->at + 3, ")");
    return position && among(mask->name, "mask warp_mask member_mask") &&
                   piece_is(function_stream(function), mask->at - 1, "unsigned") && (is_renamed || is_full)
               ? position
               : 0;
}

int reuse_parameter(Planner *p, const Family *family)
{
    int found = 0;
    EACH (Routine, routine, may_reuse(p, family) ? family->routines : NULL)
        EACH (Function, function, routine->functions) {
            const int position = earlier_mask_of(function);
            if (!position || (found && found != position))
                return 0;
            found = position;
        }
    return found;
}

void reuse_argument(Planner *p, Use call, const Signature *signature, const char *mask)
{
    const Node *old = call.node->kids[signature->existing - 1];
    if (!is_spelled(p, function_stream(call.function), old->first, old->last, mask))
        give_up(p, signature->family);
}

// Whether each definition of the helper is one that a release has written.
static bool is_helper_intact(Planner *p, const Index *index, const char *name)
{
    static const char earlier_split[] =
        "const unsigned yes = __ballot_sync(mask, taken); mask = taken ? yes : mask & ~yes;";
    const bool is_loop = g_str_has_prefix(name, "warp_loop");
    const char *bodies[] = {is_loop ? LOOP_BODY : SPLIT_BODY, is_loop ? LOOP_BODY : earlier_split};
    EACH (Item, item, index_definers(index, name)) {
        bool is_known = false;
        for (size_t i = 0; i < G_N_ELEMENTS(bodies); i++)
            is_known |=
                is_spelled(p, index->stream, item->name + 1, item->last,
                           plan_text(p, "(unsigned &mask, bool taken) { %s return taken; }", bodies[i]));
        if (!is_known)
            return false;
    }
    return index_definers(index, name) != NULL;
}

static bool is_vote_on(const Stream *stream, uint32_t at, const char *name)
{
    return is_voting_helper(piece_text(stream, at)) && piece_is(stream, at + 1, "(") &&
           piece_is(stream, at + 2, name);
}

bool reuse_vote(Planner *p, const Flow *flow, const Node *test, const char *mask)
{
    gpointer name, votes;
    if (!g_hash_table_lookup_extended(p->reused, squeezed(p, mask), &name, &votes))
        return false;
    const Stream *stream = function_stream(flow_use(flow).function);
    const bool is_there =
        is_vote_on(stream, test->first, name) &&
        is_helper_intact(p, flow_use(flow).function->declaration->module->index,
                         piece_text(stream, test->first)) &&
        piece_partner(stream, test->first + 1) == test->last &&
        (flow->kind == FLOW_LOOP || !g_str_has_prefix(piece_text(stream, test->first), "warp_loop"));
    const int count = GPOINTER_TO_INT(votes);
    g_hash_table_insert(p->reused, name, GINT_TO_POINTER(is_there && count >= 0 ? count + 1 : -1));
    return true;
}

typedef struct {
    const Function *function;
    GHashTable *pieces;
} Reads;

static bool takes_value(const Function *function, const Node *node, int position)
{
    const Stream *stream = function_stream(function);
    const Node *operand = node->kids[position];
    switch (node->kind) {
    case NODE_UNARY:
    case NODE_BINARY:
    case NODE_MEMBER:
        return true;
    case NODE_CAST:
        return piece_is(stream, operand->first - 2, "void");
    case NODE_DECLARE:
        return !function->variables[node->value].type.is_reference;
    case NODE_CALL:
        EACH (Function, target, node->call->targets)
            if (position >= target->parameter_count || target->variables[position + 1].type.is_reference)
                return false;
        return node->call->site || (!operand->may_be_written && !node->call->is_open &&
                                    (node->call->targets->len || node->call->kind == CALL_EXTERNAL));
    case NODE_ASM:
        return piece_is(stream, operand->first - 2, "\"r\"");
    default:
        return false;
    }
}

static bool find_reads(Node *node, void *context)
{
    Reads *reads = context;
    for (int i = 0; i < node->count; i++)
        if (node->kids[i] && node_uncast(node->kids[i])->kind == NODE_VARIABLE &&
            takes_value(reads->function, node, i))
            g_hash_table_add(reads->pieces, GUINT_TO_POINTER(node_uncast(node->kids[i])->at));
    return true;
}

// Each mention of a mask must be its declaration, a vote that the plan has, or a plain read.
void reuse_check(Planner *p)
{
    const Routine *routine = p->plan->routine;
    EACH (Function, function, g_hash_table_size(p->reused) ? routine->functions : NULL) {
        const Declaration *declaration = function->declaration;
        const Stream *stream = function_stream(function);
        g_autoptr(GHashTable) reads = g_hash_table_new(NULL, NULL);
        function_walk(function, find_reads, &(Reads){function, reads});
        GHashTableIter names;
        g_hash_table_iter_init(&names, p->reused);
        for (gpointer name, votes; g_hash_table_iter_next(&names, &name, &votes);) {
            int seen_votes = 0, others = 0;
            for (uint32_t at = declaration->open; at < declaration->last; at++) {
                const bool is_vote = is_vote_on(stream, at - 2, name);
                seen_votes += is_vote;
                others += piece_is(stream, at, name) && !is_vote &&
                          !g_hash_table_contains(reads, GUINT_TO_POINTER(at));
            }
            // Other builds may have further votes.
            if (seen_votes != GPOINTER_TO_INT(votes) || others != 1 || p->plan->root->spellings->len > 1)
                give_up(p, family_of(declaration));
        }
    }
}

void reuse_compare(Planner *p, Demand *demand, const Function *function, const Node *written,
                   const char *mask)
{
    if (demand->kind == DEMAND_PROVE &&
        !(written && is_spelled(p, function_stream(function), written->first, written->last, mask)))
        g_ptr_array_add(p->plan->other_masks, demand);
}

bool planner_finds_mask_in_place(const Planner *p, const Demand *demand)
{
    g_autoptr(GPtrArray) way = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    EACH_ITEM (Use, use, (GArray *)g_hash_table_lookup(p->program->site_uses, demand->site))
        g_ptr_array_add(way, use->function->declaration->routine);
    EACH (Routine, routine, way) {
        const RoutinePlan *plan = g_hash_table_lookup(p->plans, routine);
        if (!plan || !g_hash_table_add(seen, routine))
            continue;
        if (g_ptr_array_find(plan->other_masks, demand, NULL))
            return false;
        EACH (Change, change, plan->changes)
            if (!change->demand && !change_passes_default(change))
                return false;
        if (plan->runs_in_place)
            g_ptr_array_add(way, plan->creator);
        const Signature *signature = g_hash_table_lookup(p->signatures, family_of(routine->declaration));
        if (!signature || !signature->takes_mask)
            continue;
        if (!signature->is_reused)
            return false;
        EACH_ITEM (Use, caller, routine->callers)
            g_ptr_array_add(way, caller->function->declaration->routine);
    }
    return true;
}
