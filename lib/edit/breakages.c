// Compares a module with its remake from the edited text: its errors, and what its calls name.
#include "lib/cuda/primitives.h"
#include "lib/edit/reparse.h"
#include "lib/limits.h"

// One of the two modules.
typedef struct {
    const Index *index;
    const Remake *remake; // NULL in the old module
    guint *ordinals;      // by piece: how often its item has had that name up to there
    GHashTable *counts;   // see name_key: the same for the whole item
} Side;

typedef struct {
    Side side;
    const Module *old;
    int most_instances;        // of the two modules
    GHashTable *operator_uses; // a hash of a caller and an operator -> how many of the old uses are left
    GHashTable *range_users;   // Item *: those with a range-based `for`, which an edit may write out
    const Item *caller;        // the old item of the function at hand
    GHashTable *seen;          // hashes of each place in the old module, and of it with what it means
    GArray *breakages;         // NULL while the old module is read
} Comparison;

static const Item *old_item_at(const Side *side, uint32_t at)
{
    const Item *item = index_item_at(side->index, at);
    return item && side->remake ? side->remake->old_items[item->id] : item;
}

static gpointer name_key(const Side *side, uint32_t at)
{
    return GSIZE_TO_POINTER(
        hash_mix(GPOINTER_TO_SIZE(old_item_at(side, at)),
                 g_str_hash(remake_old_name(side->remake, piece_text(side->index->stream, at)))));
}

static void add_breakage(const Comparison *c, const Item *item, char *reason)
{
    const Breakage breakage = {c->old, item ? item->first : NOWHERE, item ? item->last : NOWHERE, reason};
    g_array_append_val(c->breakages, breakage);
}

// Whether the old declaration has the operator between the same two tokens.
static bool was_spelled(const Comparison *c, const Node *node, const char *symbol)
{
    const Stream *stream = c->side.index->stream, *old = c->old->stream;
    const Node *left = node->call->object ? node->call->object : node->count ? node->kids[0] : node;
    const uint32_t at = piece_is(stream, left->last + 1, symbol) ? left->last + 1 : node->first;
    for (uint32_t there = c->caller->first; there < c->caller->last; there++)
        if (piece_is(old, there - 1, piece_text(stream, at - 1)) && piece_is(old, there, symbol) &&
            piece_is(old, there + 1, piece_text(stream, at + 1)))
            return true;
    return false;
}

// An edit's own `==`, `=`, `!` or `&` must not find an operator of the project's: each use in the new code
// takes up one of the old.
static void compare_operator(Comparison *c, const Node *node)
{
    const Declaration *declaration = node->call->declaration;
    const Item *callee =
        declaration && node->call->is_operator ? old_item_at(&c->side, declaration->at) : NULL;
    const uint64_t pair = hash_mix(GPOINTER_TO_SIZE(c->caller), GPOINTER_TO_SIZE(callee));
    const uint64_t use =
        hash_mix(hash_mix(pair, GPOINTER_TO_SIZE(c->side.index)), hash_mix(node->first, node->last));
    if (!callee || !g_hash_table_add(c->seen, GSIZE_TO_POINTER(use)))
        return;
    const int spare = GPOINTER_TO_INT(g_hash_table_lookup(c->operator_uses, GSIZE_TO_POINTER(pair))) +
                      (c->breakages ? -1 : 1);
    g_hash_table_insert(c->operator_uses, GSIZE_TO_POINTER(pair), GINT_TO_POINTER(spare));
    const char *symbol = piece_text(c->side.index->stream, declaration->at + 1);
    const bool is_of_range = among(symbol, "* ++ !=") && g_hash_table_contains(c->range_users, c->caller);
    // A conversion that a head made without a token is spelled once the head is taken apart.
    if (spare < 0 && !is_of_range && !is_name_byte(symbol[0]) && !was_spelled(c, node, symbol))
        add_breakage(c, c->caller, g_strdup_printf("its `%s` would call an overloaded operator", symbol));
}

// A macro that declares a mask may be used within its own argument, and be handed that mask's name.
static void compare_declaration(Comparison *c, const Node *node)
{
    const Stream *stream = c->side.index->stream;
    const Node *value = node->count ? node_uncast(node->kids[0]) : node;
    value = value->kind == NODE_CALL && value->count ? node_uncast(value->kids[0]) : value;
    if (value->kind != NODE_VARIABLE || value->value != node->value)
        return;
    const char *name = piece_text(stream, value->first);
    if (g_hash_table_add(c->seen, name_key(&c->side, value->first)) && c->breakages)
        add_breakage(c, c->caller, g_strdup_printf("'%s' would be initialised with itself", name));
}

static bool is_unedited(const Side *side, uint32_t at)
{
    const Item *item = index_item_at(side->index, at), *old = old_item_at(side, at);
    return old && old->last - old->first == item->last - item->first;
}

// Past their limit, the two modules need not have the same instances.
static bool is_other_instance(const Comparison *c, uint32_t at, const Declaration *callee)
{
    return c->most_instances > limits[LIMIT_INSTANCES] && is_unedited(&c->side, at) &&
           (!callee || callee->is_lambda || is_unedited(&c->side, callee->at));
}

// A call is known by the name before its bracket: which of those in its item it is, and of how many.
static bool compare_node(Node *node, void *context)
{
    Comparison *c = context;
    const Stream *stream = c->side.index->stream;
    const Call *call = node->kind == NODE_CALL ? node->call : NULL;
    const uint32_t at = node->at - piece_is(stream, node->at, "(");
    if (node->kind == NODE_LOOP && node->unvotable)
        g_hash_table_add(c->range_users, (Item *)c->caller);
    if (node->kind == NODE_DECLARE)
        compare_declaration(c, node);
    if (call)
        compare_operator(c, node);
    if (!call || call->kind > CALL_EXTERNAL || call->is_unspelled || at >= stream->count ||
        !c->side.ordinals[at] || primitive_find(node->name))
        return true;
    const gpointer name = name_key(&c->side, at);
    const uint64_t place = hash_mix(hash_mix(GPOINTER_TO_SIZE(name), c->side.ordinals[at]),
                                    hash_mix(GPOINTER_TO_SIZE(g_hash_table_lookup(c->side.counts, name)),
                                             g_str_hash(remake_old_name(c->side.remake, node->name))));
    const Item *callee = call->declaration ? old_item_at(&c->side, call->declaration->at) : NULL;
    const gpointer resolution = GSIZE_TO_POINTER(hash_mix(place, GPOINTER_TO_SIZE(callee)));
    if (!c->breakages)
        g_hash_table_add(c->seen, GSIZE_TO_POINTER(place));
    if (g_hash_table_add(c->seen, resolution) && c->breakages &&
        g_hash_table_contains(c->seen, GSIZE_TO_POINTER(place)) &&
        !is_other_instance(c, at, call->declaration))
        add_breakage(c, old_item_at(&c->side, at),
                     g_strdup_printf("a call of '%s' would name another function", piece_text(stream, at)));
    return true;
}

static void compare_functions(Comparison *c, const Module *module, const Index *index, const Remake *remake)
{
    g_autofree guint *ordinals = zeroed_array(index->stream->count + 1, sizeof(guint));
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
    c->side = (Side){index, remake, ordinals, counts};
    for (const Function *function = module->functions; function; function = function->next) {
        Item *item = index_item_at(index, function->declaration->body);
        c->caller = item && !remake_forwards(remake, item) ? old_item_at(&c->side, item->first) : NULL;
        if (!c->caller)
            continue;
        for (uint32_t at = g_hash_table_add(counted, item) ? item->first : NOWHERE; at <= item->last; at++) {
            if (piece_at(index->stream, at)->kind != TOKEN_NAME)
                continue;
            ordinals[at] = GPOINTER_TO_UINT(g_hash_table_lookup(counts, name_key(&c->side, at))) + 1;
            g_hash_table_insert(counts, name_key(&c->side, at), GUINT_TO_POINTER(ordinals[at]));
        }
        function_walk(function, compare_node, c);
    }
}

// Where libclang could not follow the old code, an edit changes its complaints, so only these count there.
static bool is_certain(const char *message)
{
    return g_str_has_prefix(message, "redefinition") || strstr(message, "cannot be redeclared");
}

static void compare_errors(const Comparison *c, const Remake *remake, const Module *new)
{
    g_autoptr(GHashTable) flawed = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (const ParseError *error = c->old->errors; error; error = error->next) {
        g_hash_table_add(flawed, index_item_at(remake->old_index, error->at));
        g_hash_table_add(known, (char *)error->message);
    }
    for (const ParseError *error = new->errors; error; error = error->next) {
        const Item *item = old_item_at(&c->side, error->at);
        if (!g_hash_table_contains(known, error->message) &&
            ((item && !g_hash_table_contains(flawed, item)) || is_certain(error->message)))
            add_breakage(c, item, g_strdup(error->message));
    }
}

void find_breakages(const Module *old, const Remake *remake, const Module *new, GArray *breakages)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) range_users = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) operator_uses = g_hash_table_new(NULL, NULL);
    Comparison comparison = {.old = old,
                             .most_instances = MAX(old->instances, new->instances),
                             .operator_uses = operator_uses,
                             .range_users = range_users,
                             .seen = seen};
    compare_functions(&comparison, old, remake->old_index, NULL);
    comparison.breakages = breakages;
    compare_functions(&comparison, new, remake->index, remake);
    compare_errors(&comparison, remake, new);
    compare_constants(old, remake, new, breakages);
}
