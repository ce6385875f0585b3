// The gaps that the lanes pass, and those among them that lie between two accesses. Only the scopes around
// either access count: a barrier in some third branch would be passed on this run, but not on all.
#include "lib/hazards/watch.h"

typedef struct {
    const Gap *gap;
    unsigned time;
    LaneSet lanes;
    const Node *loop; // if set, it orders only what the test of that loop has loaded
} Passage;

// A gap in one instance and one use of a macro.
typedef struct {
    Gap *gap;
    uint64_t place; // a hash that tells the uses apart, but not the instances
    uint64_t last_way;
} Spot;

// Brackets around an operand hide where the operator stands.
static uint32_t operator_of(const Stream *stream, const Node *assignment)
{
    if (among(piece_text(stream, assignment->first), "++ --") &&
        assignment->first < assignment->kids[0]->first)
        return assignment->first;
    uint32_t at = assignment->kids[0]->last + 1;
    while (piece_is(stream, at, ")"))
        at++;
    return at;
}

uint32_t hazards_gap_piece(GapKind kind, Use statement)
{
    const Node *node = statement.node, *assignment = kind >= GAP_IN_VALUE ? lockstep_split_point(node) : NULL;
    return assignment           ? operator_of(function_stream(statement.function), assignment)
           : kind == GAP_AFTER  ? node->last
           : kind == GAP_BEFORE ? node->first
                                : node->at;
}

static uint64_t hash_through_uses(uint64_t hash, const Stream *stream, uint32_t at)
{
    for (const Piece *piece = piece_at(stream, at);; piece = &expansion_at(stream, piece->context)->name) {
        hash = lockstep_hash(hash, GPOINTER_TO_SIZE(piece_token(piece)));
        if (!piece->context)
            return hash;
    }
}

static gpointer gap_key(GapKind kind, Use statement)
{
    const Stream *stream = function_stream(statement.function);
    uint32_t at = hazards_gap_piece(kind, statement), body = statement.function->declaration->body;
    uint32_t home = piece_at(stream, body)->context;
    uint64_t key = lockstep_hash(kind, statement.node->kind);
    Place from, to;
    if (piece_at(stream, at)->context != home &&
        (kind >= GAP_IN_TEST ||
         !stream_spelling(stream, statement.node->first, statement.node->last, home, &from, &to)))
        return GSIZE_TO_POINTER(lockstep_hash(key, GPOINTER_TO_SIZE(piece_token(piece_at(stream, at)))));
    // Nested statements may end at one token.
    return GSIZE_TO_POINTER(
        hash_through_uses(hash_through_uses(key, stream, at), stream, statement.node->first));
}

const Gap *hazards_gap(const Hazards *hazards, GapKind kind, Use statement)
{
    return g_hash_table_lookup(hazards->gaps, gap_key(kind, statement));
}

static bool find_jump(Node *node, void *found)
{
    *(bool *)found |= node->kind >= NODE_BREAK && node->kind <= NODE_GOTO;
    return node->kind >= NODE_BLOCK;
}

static Spot *spot_at(Watch *w, GapKind kind, Use statement)
{
    gpointer shortcut = (char *)statement.node + kind;
    Spot *spot = g_hash_table_lookup(w->shortcuts, shortcut);
    if (spot)
        return spot;
    Gap *gap = (Gap *)hazards_gap(w->hazards, kind, statement);
    if (!gap) {
        gap = g_new(Gap, 1);
        uint32_t at = hazards_gap_piece(kind, statement);
        *gap = (Gap){kind,
                     visible_span(function_stream(statement.function), at, at),
                     g_ptr_array_new(),
                     g_ptr_array_new(),
                     0,
                     w->scope->depth,
                     false};
        if (kind == GAP_AFTER)
            node_walk(statement.node, find_jump, &gap->may_leave);
        g_hash_table_insert(w->hazards->gaps, gap_key(kind, statement), gap);
    }
    if (!g_ptr_array_find(gap->hosts, statement.function->declaration, NULL))
        g_ptr_array_add(gap->hosts, statement.function->declaration);
    spot = g_new(Spot, 1);
    *spot = (Spot){
        gap, hash_through_uses(0, function_stream(statement.function), hazards_gap_piece(kind, statement)),
        0};
    g_hash_table_insert(w->shortcuts, shortcut, spot);
    return spot;
}

static void add_passage(Scope *scope, Passage passage)
{
    if (!scope->passages)
        scope->passages = g_array_new(FALSE, FALSE, sizeof(Passage));
    g_array_append_val(scope->passages, passage);
}

static void pass_gap(Watch *w)
{
    const Moment *now = w->now;
    Spot *spot = spot_at(w, now->gap, now->use);
    if (spot->last_way != w->scope->way)
        spot->gap->ways += watch_learns(w, GPOINTER_TO_SIZE(spot->gap), spot->place ^ w->scope->way);
    spot->last_way = w->scope->way;
    // Lanes that have left the kernel stay in the mask, and a barrier waits until they are gone.
    add_passage(w->scope, (Passage){spot->gap, ++w->time, now->present | ~now->living, NULL});
    if (now->lanes != now->present)
        add_passage(w->scope->outer,
                    (Passage){spot->gap, w->time, now->lanes | ~now->living, w->scope->owner});
}

static void enter_scope(Watch *w)
{
    const Node *owner = w->now->use.node;
    Scope *outer = w->scope, *scope = g_new(Scope, 1);
    *scope = outer ? *outer : (Scope){.way = 1};
    scope->outer = outer;
    scope->owner = owner;
    scope->function = w->now->use.function;
    scope->is_steady = !owner || !lanes_diverge(w->lanes, owner);
    scope->depth++;
    scope->passages = NULL;
    Use statement = w->now->statement;
    if (statement.node && statement.function != scope->function) {
        scope->call = statement;
        scope->way =
            hash_through_uses(scope->way, function_stream(statement.function), statement.node->first);
    }
    g_ptr_array_add(w->scopes, w->scope = scope);
}

static void scope_free(gpointer scope)
{
    g_clear_pointer(&((Scope *)scope)->passages, g_array_unref);
    g_free(scope);
}

void gaps_watch(Watch *w)
{
    if (w->now->kind == MOMENT_START)
        w->scopes = g_ptr_array_new_with_free_func(scope_free);
    else if (w->now->kind == MOMENT_END)
        g_ptr_array_unref(w->scopes);
    else if (w->now->kind == MOMENT_ENTER)
        enter_scope(w);
    else if (w->now->kind == MOMENT_LEAVE)
        w->scope = w->scope->outer;
    else if (w->now->kind == MOMENT_GAP)
        pass_gap(w);
}

typedef struct {
    const Clash *clash;
    GPtrArray *sure;  // those that both lanes pass whatever the inputs are
    GPtrArray *lucky; // those that they passed this time
    bool may_have_left;
} Search;

static bool is_loaded_by(const Clash *clash, const Node *statement)
{
    bool is_inside = clash->earlier_statement == statement;
    for (const Scope *scope = clash->scope; scope; scope = scope->outer)
        is_inside |= scope->call.node == statement;
    return is_inside && clash->earlier.kind == MOMENT_LOAD;
}

static void search_scope(Search *search, const Scope *scope, bool is_steady)
{
    guint first = scope->passages ? scope->passages->len : 0;
    while (first && g_array_index(scope->passages, Passage, first - 1).time > search->clash->time)
        first--;
    for (guint i = first; scope->passages && i < scope->passages->len; i++) {
        const Passage *passage = &g_array_index(scope->passages, Passage, i);
        search->may_have_left |= passage->gap->may_leave && search->sure->len;
        if (!(search->clash->lanes & ~passage->lanes) &&
            (!passage->loop || is_loaded_by(search->clash, passage->loop)))
            g_ptr_array_add(is_steady && !search->may_have_left ? search->sure : search->lucky,
                            (Gap *)passage->gap);
    }
}

GPtrArray *gaps_since(const Watch *w, const Clash *clash)
{
    g_autoptr(GPtrArray) left = g_ptr_array_new();
    g_autoptr(GPtrArray) entered = g_ptr_array_new();
    const Scope *common = clash->scope;
    for (const Scope *now = w->scope; common != now;) {
        bool is_deeper = !now || (common && common->depth >= now->depth);
        g_ptr_array_add(is_deeper ? left : entered, (Scope *)(is_deeper ? common : now));
        common = is_deeper ? common->outer : common;
        now = is_deeper ? now : now->outer;
    }
    // Whoever is in a later trip of a loop was in the earlier one too.
    const Scope *trip = left->len ? left->pdata[left->len - 1] : NULL;
    const Node *later =
        entered->len ? ((Scope *)entered->pdata[entered->len - 1])->owner : w->now->statement.node;
    bool same_loop = trip && trip->owner && trip->owner->kind == NODE_LOOP && trip->owner == later;
    guint steady_from = left->len - same_loop;
    while (steady_from && ((Scope *)left->pdata[steady_from - 1])->is_steady)
        steady_from--;

    g_autoptr(GPtrArray) lucky = g_ptr_array_new();
    Search search = {clash, g_ptr_array_new(), lucky, false};
    for (guint i = 0; i < left->len; i++)
        search_scope(&search, left->pdata[i], i >= steady_from);
    // In `s[t] = op(s[t], s[t + 1])`, the statement is split, and `op` stays as it is.
    guint inside = search.sure->len;
    if (common)
        search_scope(&search, common, true);
    if (inside && !entered->len && search.sure->len > inside && common && trip &&
        trip->function != common->function && ((Gap *)search.sure->pdata[inside])->kind == GAP_IN_VALUE)
        g_ptr_array_remove_range(search.sure, 0, inside);
    bool is_steady = true;
    for (guint i = entered->len; i-- > 0;) {
        is_steady &= ((Scope *)entered->pdata[i])->is_steady;
        search_scope(&search, entered->pdata[i], is_steady);
    }
    if (!search.sure->len)
        g_ptr_array_extend(search.sure, lucky, NULL, NULL);
    return search.sure;
}

uint64_t gaps_hash(const GPtrArray *gaps)
{
    uint64_t hash = 0;
    EACH (Gap, gap, gaps)
        hash = lockstep_hash(hash, GPOINTER_TO_SIZE(gap));
    return hash;
}
