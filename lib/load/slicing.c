// Hashes each item together with all that it depends on, and cuts away what earlier units had alike. Items
// and names form one graph; those on a cycle share a hash, so it is walked by Tarjan's algorithm.
#include "lib/load/closure.h"

typedef struct {
    guint number, lowest;
    bool on_stack;
    uint64_t hash;
} Vertex;

typedef struct {
    Closure *closure;
    GHashTable *vertices; // Item * or name -> Vertex *
    GPtrArray *stack;     // Vertex *
} Walk;

// Only on a path does it matter where a token is spelled, since edits go there.
static uint64_t hash_text(const Closure *c, const Item *item)
{
    const ItemFacts *facts = facts_of(&c->slice, item);
    uint64_t hash =
        hash_mix(item->scope, 8U * facts->on_path + 4U * facts->instantiated + 2U * facts->is_variant +
                                  facts->incomplete + 16U * c->mentioned[item->id].by_tokens);
    uint32_t last = closure_needs_body(c, item) ? item->last : item->body;
    for (uint32_t at = item->first; at <= last; at++) {
        const Piece *piece = piece_at(c->stream, at);
        hash = hash_mix(hash,
                        piece->kind == TOKEN_NAME ? GPOINTER_TO_SIZE(piece->text) : g_str_hash(piece->text));
        hash =
            hash_mix(hash, c->slice.marks[at] ^ (facts->on_path ? GPOINTER_TO_SIZE(piece_token(piece)) : 0));
    }
    EACH (Item, member, item->members)
        hash = hash_mix(hash, hash_text(c, member));
    return hash;
}

static Vertex *visit(Walk *walk, const void *key, bool is_item)
{
    Vertex *vertex = g_hash_table_lookup(walk->vertices, key);
    if (vertex)
        return vertex;
    guint number = g_hash_table_size(walk->vertices), depth = walk->stack->len;
    vertex = g_new(Vertex, 1);
    *vertex = (Vertex){number, number, true, is_item ? hash_text(walk->closure, key) : 0};
    g_hash_table_insert(walk->vertices, (void *)key, vertex);
    g_ptr_array_add(walk->stack, vertex);
    g_autoptr(GPtrArray) next = g_ptr_array_new();
    if (is_item)
        closure_dependencies(walk->closure, key, next);
    else
        closure_providers(walk->closure, key, next);
    EACH (void, other, next) {
        const Vertex *below = visit(walk, other, !is_item);
        if (below->on_stack)
            vertex->lowest = MIN(vertex->lowest, below->lowest);
        else
            vertex->hash += hash_mix(1, below->hash);
    }
    if (vertex->lowest < number)
        return vertex;
    uint64_t shared = 0;
    for (guint i = depth; i < walk->stack->len; i++)
        shared += hash_mix(2, ((Vertex *)walk->stack->pdata[i])->hash);
    while (walk->stack->len > depth)
        *(Vertex *)g_ptr_array_steal_index(walk->stack, walk->stack->len - 1) = (Vertex){0, 0, false, shared};
    return vertex;
}

void closure_hash(Closure *c)
{
    g_autoptr(GHashTable) vertices = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    Walk walk = {c, vertices, stack};
    uint64_t common = 0;
    EACH (Item, item, c->everywhere)
        common += hash_mix(3, visit(&walk, item, true)->hash);
    EACH (Item, item, c->index->items)
        if (c->mentioned[item->id].needed)
            facts_of(&c->slice, item)->meaning = hash_mix(
                hash_mix(common, visit(&walk, closure_unit_of(c, item), true)->hash), hash_text(c, item));
}

static void omit(Closure *c, uint32_t first, uint32_t last)
{
    for (uint32_t at = first; at <= last; at++)
        c->slice.marks[at] |= MARK_OMITTED;
}

static void spread_fact(Closure *c, size_t field)
{
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    EACH (Item, item, c->index->items)
        if (G_STRUCT_MEMBER(bool, facts_of(&c->slice, item), field))
            g_ptr_array_add(items, item);
    EACH (Item, item, items) {
        g_autoptr(GPtrArray) names = g_ptr_array_copy(item->defines, NULL, NULL);
        if (item->owner && (item_is_field(item) || item_is_called_implicitly(c->index, item)))
            g_ptr_array_add(names, (char *)item->owner);
        EACH (const char, name, item->is_kernel || item->is_plain_host ? NULL : names) {
            EACH (Item, user,
                  g_hash_table_add(done, (char *)name) ? g_hash_table_lookup(c->users, name) : NULL) {
                bool *fact = &G_STRUCT_MEMBER(bool, facts_of(&c->slice, user), field);
                if (!*fact && c->mentioned[user->id].needed)
                    g_ptr_array_add(items, user);
                *fact = true;
            }
        }
    }
}

GArray *closure_cut(Closure *c, GHashTable *seen)
{
    GArray *meanings = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GPtrArray) roots = g_ptr_array_new();
    EACH (Item, item, c->index->items) {
        ItemFacts *facts = facts_of(&c->slice, item);
        if (facts->on_path && !(seen && g_hash_table_contains(seen, GSIZE_TO_POINTER(facts->meaning)))) {
            g_array_append_val(meanings, facts->meaning);
            g_ptr_array_add(roots, item);
        }
    }
    closure_descend(c, roots);
    EACH (Item, item, roots->len ? c->index->items : NULL) {
        ItemFacts *facts = facts_of(&c->slice, item);
        facts->parsed = !seen || c->mentioned[item->id].needed;
        if (!facts->parsed || item->instantiates || c->mentioned[item->id].by_tokens)
            omit(c, item->first, item->last);
        else if (seen && item->kind == ITEM_FUNCTION && !closure_needs_body(c, item))
            omit(c, item->body + 1, item->last - 1);
        facts->on_path |= !seen && item->kind == ITEM_FUNCTION;
    }
    spread_fact(c, offsetof(ItemFacts, reads_y_or_z));
    spread_fact(c, offsetof(ItemFacts, waits));
    return meanings;
}

static bool has_host_body(const Closure *c, const Item *item)
{
    return item->is_plain_host && c->mentioned[item->id].needed && closure_needs_body(c, item);
}

double closure_launch_paths(const Closure *c)
{
    g_autofree double *paths = zeroed_array(c->index->items->len + 1, sizeof(double));
    double launches = 0;
    // A template comes before its callers.
    for (guint id = c->index->items->len; id-- > 0;) {
        const Item *item = c->index->items->pdata[id];
        launches += item->is_kernel ? paths[id] : 0;
        for (uint32_t at = item->body; has_host_body(c, item) && at < item->last; at++) {
            const GPtrArray *callees =
                piece_is(c->stream, at + 1, "<") ? index_definers(c->index, piece_text(c->stream, at)) : NULL;
            EACH (Item, callee, callees)
                if (callee->is_template && callee->kind == ITEM_FUNCTION && callee->id < id)
                    paths[callee->id] += (item->is_template ? paths[id] : 1) / callees->len;
        }
    }
    return launches;
}

void closure_withhold_host_code(Closure *c)
{
    EACH (Item, item, c->index->items)
        if (item_is_root(item) && !item->is_constant)
            omit(c, item->body + 1, item->last - 1);
}
