// Merges a routine's functions into one tree. Two nodes are the same if they are spelled at the same token,
// through the same macro uses.
#include "lib/plan/flow.h"

typedef struct {
    GPtrArray *pool;
    GHashTable *known; // parent, kind and spelling -> Flow *
    Function *function;
    Divergence divergence;
    int expansions_deep; // of packs
} Builder;

Flow *flow_new(GPtrArray *pool, FlowKind kind, Flow *parent)
{
    Flow *flow = g_new(Flow, 1);
    *flow = (Flow){.kind = kind,
                   .parent = parent,
                   .kids = g_ptr_array_new(),
                   .labels = g_ptr_array_new(),
                   .spellings = g_array_new(FALSE, FALSE, sizeof(Use)),
                   .calls = g_array_new(FALSE, FALSE, sizeof(Use)),
                   .tests = g_array_new(FALSE, FALSE, sizeof(Use))};
    g_ptr_array_add(pool, flow);
    return flow;
}

void flow_free(gpointer data)
{
    Flow *flow = data;
    g_ptr_array_unref(flow->kids);
    g_ptr_array_unref(flow->labels);
    g_array_unref(flow->spellings);
    g_array_unref(flow->calls);
    g_array_unref(flow->tests);
    g_free(flow);
}

Use flow_use(const Flow *flow)
{
    while (!flow->spellings->len)
        flow = flow->kids->len     ? flow->kids->pdata[0]
               : flow->labels->len ? flow->labels->pdata[0]
                                   : flow->parent;
    return g_array_index(flow->spellings, Use, 0);
}

void flow_each(Flow *flow, void (*visit)(Flow *flow, void *context), void *context)
{
    for (int part = 0; part < PART_COUNT; part++)
        if (flow->parts[part])
            visit(flow->parts[part], context);
    EACH (Flow, kid, flow->kids)
        visit(kid, context);
}

uint32_t function_home(const Function *function)
{
    return piece_at(function_stream(function), function->declaration->body)->context;
}

static void note_spelling(const Builder *builder, Flow *flow, Node *node)
{
    Use use = {builder->function, node};
    flow->diverges |= builder->divergence.at(builder->divergence.context, builder->function, node);
    flow->may_jump |= node->may_jump;
    if (flow->kind == FLOW_IF || flow->kind == FLOW_LOOP || flow->kind == FLOW_SWITCH ||
        flow->kind == FLOW_CONDITIONAL || flow->kind == FLOW_JUMP)
        g_array_append_val(flow->tests, use);
    if (flow->kind == FLOW_CALL || flow->kind == FLOW_ASM)
        g_array_append_val(flow->calls, use);
    EACH_ITEM (Use, known, flow->spellings)
        if (known->function->declaration->variant == builder->function->declaration->variant)
            return;
    g_array_append_val(flow->spellings, use);
}

static bool comes_before(const Flow *flow, const Piece *piece)
{
    Use use = flow_use(flow);
    const Piece *other = piece_seen_from(function_stream(use.function),
                                         piece_at(function_stream(use.function), use.node->first), 0);
    return other->outline == piece->outline && other->token < piece->token;
}

// Finds or adds the kid that `node` spells. `*position` is where the previous kid of this variant stands.
static Flow *kid_for(Builder *builder, Flow *parent, FlowKind kind, Node *node, guint *position)
{
    const Stream *stream = function_stream(builder->function);
    uint32_t home = function_home(builder->function);
    const Piece *piece = piece_at(stream, kind == FLOW_CALL && node->open != NOWHERE ? node->open : node->at);
    g_autoptr(GString) key = g_string_new(NULL);
    // Implicit calls may start at one token and differ only in their extent.
    g_string_printf(key, "%p %d %u", (void *)parent, kind,
                    kind == FLOW_IMPLIED                         ? (unsigned)node->value
                    : kind == FLOW_CALL && node->open == NOWHERE ? node->last - node->first
                                                                 : 0);
    for (;; piece = &expansion_at(stream, piece->context)->name) {
        g_string_append_printf(key, " %p", (const void *)piece_token(piece));
        if (!piece->context || piece->context == home)
            break;
    }
    Flow *flow;
    guint index = 0;
    // A macro may use one argument as several statements.
    while ((flow = g_hash_table_lookup(builder->known, key->str)) && position) {
        for (index = *position; index < parent->kids->len && parent->kids->pdata[index] != flow;)
            index++;
        if (index < parent->kids->len)
            break;
        g_string_append(key, " again");
    }
    if (!flow) {
        flow = flow_new(builder->pool, kind, parent);
        g_hash_table_insert(builder->known, g_strdup(key->str), flow);
        index = position ? *position : parent->kids->len;
        while (index < parent->kids->len &&
               comes_before(parent->kids->pdata[index],
                            piece_seen_from(stream, piece_at(stream, node->first), 0)))
            index++;
        g_ptr_array_insert(parent->kids, (gint)index, flow);
    }
    if (position)
        *position = index + 1;
    note_spelling(builder, flow, node);
    return flow;
}

static Flow *part_of(Builder *builder, Flow *flow, ControlPart part, FlowKind kind)
{
    if (!flow->parts[part])
        flow->parts[part] = flow_new(builder->pool, kind, flow);
    return flow->parts[part];
}

static void add_statement(Builder *builder, Flow *block, Node *node, guint *position);

static void add_block(Builder *builder, Flow *block, Node *node)
{
    guint position = 0;
    note_spelling(builder, block, node);
    block->diverges = false;
    if (node->kind != NODE_BLOCK)
        add_statement(builder, block, node, &position);
    EACH_CHILD (kid, node)
        if (node->kind == NODE_BLOCK && kid->kind >= NODE_BLOCK)
            add_statement(builder, block, kid, &position);
}

static bool find_user(Node *node, void *found)
{
    *(bool *)found |= node->kind == NODE_ASM || node->kind == NODE_IMPLIED || node->kind == NODE_LAMBDA ||
                      node->kind >= NODE_BLOCK ||
                      (node->kind == NODE_CALL && (node->call->site || node->call->declarations->len));
    return !*(bool *)found;
}

// Whether it may wait at a barrier of the block, as any code may that we do not have.
static bool may_block(const Function *function, const Node *node)
{
    for (uint32_t at = node->first; node->kind == NODE_ASM && at < node->last; at++)
        if (piece_at(function_stream(function), at)->kind == TOKEN_STRING &&
            strstr(piece_text(function_stream(function), at), "bar"))
            return true;
    const Call *call =
        node->kind == NODE_CALL && !node->call->site && !node->call->launches ? node->call : NULL;
    if (!call || (!call->declarations->len && builtin_find(node->name)))
        return call && builtin_find(node->name) == BUILTIN_BARRIER;
    bool waits = call->is_open || call->kind == CALL_INDIRECT ||
                 (call->kind != CALL_EXTERNAL && !call->targets->len && !g_str_has_prefix(node->name, "__"));
    EACH (Function, target, call->targets)
        waits |= target->declaration->waits || target->declaration->is_virtual;
    return waits;
}

static void add_expression(Builder *builder, Flow *parent, Node *node)
{
    bool matters = false;
    if (node && (node->kind == NODE_LOGICAL || node->kind == NODE_CHOICE))
        for (int i = node->count - 1; i >= !node->repeats && !matters; i--)
            node_walk(node->kids[i], find_user, &matters);
    if (!node)
        return;
    if (matters) {
        Flow *flow = kid_for(builder, parent, FLOW_CONDITIONAL, node, NULL);
        const Use *last = &g_array_index(flow->tests, Use, flow->tests->len - 1);
        flow->recurs |=
            builder->expansions_deep || (flow->tests->len > 1 && last[-1].function == last->function);
        static const ControlPart parts[] = {PART_TEST, PART_BODY, PART_ELSE};
        for (int i = 0; i < node->count && i < 3; i++)
            add_expression(builder, part_of(builder, flow, parts[i], FLOW_OPERANDS), node->kids[i]);
        return;
    }
    if (node->kind >= NODE_BLOCK) {
        add_statement(builder, parent, node, NULL);
        return;
    }
    if (node->kind == NODE_CALL && !node->call->launches &&
        (node->call->site || node->call->declarations->len)) {
        parent = kid_for(builder, parent, FLOW_CALL, node, NULL);
    } else if (node->kind == NODE_ASM || node->kind == NODE_LAMBDA) {
        parent = kid_for(builder, parent, node->kind == NODE_ASM ? FLOW_ASM : FLOW_LAMBDA, node, NULL);
    }
    if (node->kind == NODE_IMPLIED)
        parent = kid_for(builder, parent, FLOW_IMPLIED, node, NULL);
    parent->blocks |= may_block(builder->function, node);
    if (node->call) {
        add_expression(builder, parent, node->call->object);
        add_expression(builder, parent, node->call->implied);
    }
    builder->expansions_deep += node->repeats;
    EACH_CHILD (kid, node)
        add_expression(builder, parent, kid);
    builder->expansions_deep -= node->repeats;
}

static FlowKind kind_of(const Node *node)
{
    static const FlowKind kinds[] = {
        [NODE_BLOCK] = FLOW_BLOCK, [NODE_EXPRESSION] = FLOW_SIMPLE, [NODE_IF] = FLOW_IF,
        [NODE_LOOP] = FLOW_LOOP,   [NODE_SWITCH] = FLOW_SWITCH,     [NODE_CASE] = FLOW_CASE,
        [NODE_LABEL] = FLOW_LABEL, [NODE_BREAK] = FLOW_JUMP,        [NODE_CONTINUE] = FLOW_JUMP,
        [NODE_RETURN] = FLOW_JUMP, [NODE_GOTO] = FLOW_JUMP,         [NODE_OPAQUE] = FLOW_OPAQUE};
    return kinds[node->kind];
}

static void add_statement(Builder *builder, Flow *block, Node *node, guint *position)
{
    Flow *flow = kid_for(builder, block, kind_of(node), node, position);
    if (flow->kind == FLOW_BLOCK) {
        add_block(builder, flow, node);
    } else if (flow->kind == FLOW_IF || flow->kind == FLOW_LOOP || flow->kind == FLOW_SWITCH) {
        for (ControlPart part = 0; part < PART_COUNT; part++) {
            if (node->kids[part] && part >= PART_BODY)
                add_block(builder, part_of(builder, flow, part, FLOW_BLOCK), node->kids[part]);
            else if (node->kids[part])
                add_expression(builder, part_of(builder, flow, part, FLOW_OPERANDS), node->kids[part]);
        }
    } else {
        EACH_CHILD (kid, node)
            add_expression(builder, flow, kid);
    }
}

Flow *flow_build(Routine *routine, bool exits, Divergence divergence, GPtrArray *pool)
{
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Builder builder = {pool, known, NULL, divergence, 0};
    Flow *root = flow_new(pool, FLOW_BLOCK, NULL);
    EACH (Function, function, routine->functions) {
        builder.function = function;
        add_block(&builder, root, function->body);
        for (int i = 0; function->initialisers && i < function->initialisers->count; i++)
            add_expression(&builder, part_of(&builder, root, PART_INIT, FLOW_OPERANDS),
                           function->initialisers->kids[i]);
    }
    flow_shape(root, exits, pool);
    return root;
}
