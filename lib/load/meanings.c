// A function's meaning is a hash of its text and of the types, constants and heads that it names, so that
// units and builds can share one lowering of it. The bodies that it calls are left to the linker, and what
// differs between builds yields no value; both are left out. So are the templates that a template as written
// only names.
#include "lib/load/descent.h"

// Items on a cycle share a hash, so the graph is walked by Tarjan's algorithm.
typedef struct {
    guint number, lowest; // 0 until it is visited
    bool on_stack;
    uint64_t hash;
} Vertex;

typedef struct {
    const Closure *closure;
    Vertex *vertices; // by Item.id
    GPtrArray *stack; // Vertex *
    guint visited;
} Hashing;

// One text, and what it has been found to depend on.
typedef struct {
    const Hashing *hashing;
    const Item *item;
    bool is_as_written;
    GPtrArray *dependencies; // Item *
    uint64_t hash;
} Reading;

// A prototype or a `struct S;` says nothing that the definition does not, unless it gives defaults.
static bool only_announces(const Index *index, const Item *item)
{
    for (uint32_t at = item->first; at < item->last && item->kind == ITEM_OTHER; at++)
        if (piece_is(index->stream, at, "="))
            return false;
    return item->kind == ITEM_OTHER && !item->is_alias && item->defines->len == 1 &&
           (item->name != NOWHERE || among(piece_text(index->stream, item->last - 2), "struct class union"));
}

// A `using namespace` may choose among the scopes that have a name.
static void add_directives(Reading *r, uint32_t before)
{
    const Closure *c = r->hashing->closure;
    EACH (Item, directive, c->everywhere) {
        for (uint32_t at = directive->first;
             directive->first < before && directive->is_alias && at < directive->last; at++) {
            r->hash += hash_mix(directive->scope, g_str_hash(piece_text(c->stream, at)));
            EACH (Item, alias, index_definers(c->index, piece_text(c->stream, at)))
                if (alias->is_alias && !alias->parent)
                    g_ptr_array_add(r->dependencies, alias);
        }
    }
}

static void add_definers(Reading *r, uint32_t at)
{
    const Closure *c = r->hashing->closure;
    const char *name = piece_text(c->stream, at);
    const GPtrArray *definers = index_definers(c->index, name);
    EACH (Item, dependent, g_hash_table_lookup(c->dependents, name))
        if (dependent->kind == ITEM_FUNCTION)
            g_ptr_array_add(r->dependencies, dependent);
    if (!definers)
        return;
    const bool is_dependent = r->is_as_written && !has_fixed_arguments(c, at, r->item->last);
    const int nearest = piece_is(c->stream, at - 1, "::") ? -1 : index_nearest_definer(c->index, r->item, at);
    const Item *first = NULL;
    bool has_function = false, is_in_several_scopes = false;
    EACH (Item, definer, definers) {
        const bool is_function = definer->kind == ITEM_FUNCTION;
        if ((definer->parent && !item_is_friend(c->index, definer)) ||
            (definer->owner && is_function && !definer->parent))
            continue;
        const bool is_operator = item_is_free_operator(c->index, definer) && !definer->is_plain_host;
        const bool is_in_sight = definer->first < at || is_operator ||
                                 (!r->is_as_written && (definer->is_template || definer->members));
        if (!is_in_sight || (is_function && !is_operator && piece_text(c->stream, definer->name) != name))
            continue;
        has_function |= definer->name != NOWHERE && definer->kind != ITEM_CLASS && !is_operator;
        first = first ? first : definer;
        is_in_several_scopes |= definer->scope != first->scope;
        if (!(is_dependent && definer->is_template) && !only_announces(c->index, definer) &&
            (nearest < 0 || is_function || index_scope_distance(c->index, r->item, definer) == nearest))
            g_ptr_array_add(r->dependencies, item_outermost(definer));
    }
    r->hash += has_function;
    if (is_in_several_scopes)
        add_directives(r, at);
}

static void read_pieces(Reading *r, const Item *item, uint32_t last)
{
    const Closure *c = r->hashing->closure;
    for (uint32_t at = item->first; at <= last; at++) {
        const Piece *piece = piece_at(c->stream, at);
        const uint8_t marks = c->slice.marks[at];
        if (marks & MARK_ANY_VALUE ||
            (piece->context && among(piece->text, "__device__ __host__ __forceinline__ inline")))
            continue;
        r->hash = hash_mix(r->hash, GPOINTER_TO_SIZE(piece_token(piece)) ^ (uint64_t)marks << 56);
        r->hash = piece->context || piece->flags & PIECE_PASTED ? hash_mix(r->hash, g_str_hash(piece->text))
                                                                : r->hash;
        if (piece->kind == TOKEN_NAME && at != item->name && !(marks & (MARK_UNSURE | MARK_PARAMETER)) &&
            !among(piece_text(c->stream, at - 1), ". ->"))
            add_definers(r, at);
        if (at == item->body && item->members)
            at = MAX(at, MIN(piece_partner(c->stream, at), last));
    }
}

// As its users see it. They meet all its variants, or know nothing of it; only instances need a template's
// body.
static void read_declaration(Reading *r, const Item *item)
{
    const Closure *c = r->hashing->closure;
    const ItemFacts *facts = facts_of(&c->slice, item);
    const bool has_instances = item->is_template && !r->is_as_written;
    if (facts->incomplete || (facts->is_variant && !has_instances) ||
        (item->kind == ITEM_OTHER && c->slice.marks[item->first] & MARK_UNSURE))
        return;
    read_pieces(r, item,
                item->kind == ITEM_FUNCTION && !item->is_constant && !has_instances ? item->body
                                                                                    : item->last);
    EACH (Item, member, item->members)
        if (!r->is_as_written || member->kind != ITEM_FUNCTION)
            read_declaration(r, member);
}

static const Vertex *visit(Hashing *h, const Item *item)
{
    Vertex *vertex = &h->vertices[item->id];
    if (vertex->number)
        return vertex;
    g_autoptr(GPtrArray) dependencies = g_ptr_array_new();
    Reading r = {h, item, false, dependencies, 0};
    read_declaration(&r, item);
    const guint number = ++h->visited, depth = h->stack->len;
    *vertex = (Vertex){number, number, true, r.hash};
    g_ptr_array_add(h->stack, vertex);
    EACH (Item, other, dependencies) {
        const Vertex *below = visit(h, other);
        if (below->on_stack)
            vertex->lowest = MIN(vertex->lowest, below->lowest);
        else
            vertex->hash += hash_mix(0, below->hash);
    }
    if (vertex->lowest < number)
        return vertex;
    uint64_t shared = 0;
    for (guint i = depth; i < h->stack->len; i++)
        shared += hash_mix(0, ((Vertex *)h->stack->pdata[i])->hash);
    while (h->stack->len > depth)
        *(Vertex *)g_ptr_array_steal_index(h->stack, h->stack->len - 1) =
            (Vertex){number, number, false, shared};
    return vertex;
}

static uint64_t with_dependencies(Hashing *h, const Reading *r)
{
    uint64_t hash = r->hash;
    EACH (Item, dependency, r->dependencies)
        hash += hash_mix(0, visit(h, dependency)->hash);
    return hash;
}

static uint64_t hash_class(Hashing *h, const Item *class)
{
    g_autoptr(GPtrArray) dependencies = g_ptr_array_new();
    Reading r = {h, class, class->is_template, dependencies, 0};
    if (!class->is_template)
        return visit(h, class)->hash;
    read_declaration(&r, class);
    return with_dependencies(h, &r);
}

// A range-based `for` or a structured binding may call any function on a path that needs no name.
static bool calls_by_syntax(const Stream *stream, const Item *item)
{
    for (uint32_t at = item->members ? NOWHERE : item->body; at < item->last; at++)
        if (piece_is(stream, at, "for")
                ? piece_find(stream, at + 2, item->last, "; )") == piece_partner(stream, at + 1)
                : piece_is(stream, at, "auto") &&
                      (piece_is(stream, at + 1, "[") || piece_is(stream, at + 2, "[")))
            return true;
    return false;
}

// The lowering also asks which of its names may lead to a site.
static uint64_t hash_function(Hashing *h, const Item *item)
{
    const Closure *c = h->closure;
    const ItemFacts *facts = facts_of(&c->slice, item);
    g_autoptr(GPtrArray) dependencies = g_ptr_array_new();
    Reading r = {h, item, item->is_template || c->mentioned[item->id].by_tokens, dependencies,
                 8U * item->is_plain_host + 4U * facts->on_path + 2U * facts->is_variant + facts->incomplete};
    read_pieces(&r, item, item->last);
    EACH_MENTION_IN(use, c, item)
    if (use->part != IN_SKIPPED_TEXT && g_hash_table_contains(c->slice.path_names, use->name))
        r.hash += hash_mix(1, GPOINTER_TO_SIZE(use->name));
    EACH (Item, other, r.is_as_written ? NULL : c->everywhere)
        if (other->kind == ITEM_FUNCTION)
            g_ptr_array_add(dependencies, other);
    return with_dependencies(h, &r);
}

uint64_t closure_hash_text(const Closure *c)
{
    uint64_t hash = 1;
    for (uint32_t at = 0; at < c->stream->count; at++) {
        const Item *item = index_item_at(c->index, at);
        const Extent extent = item ? c->mentioned[item->id].needed : TAKE_BODY;
        if (extent == TAKE_BODY || (extent && (item->kind != ITEM_FUNCTION || at < item->body)))
            hash = hash_mix(hash, g_str_hash(piece_text(c->stream, at)));
    }
    return hash;
}

void closure_hash(Closure *c, uint64_t salt)
{
    g_autofree Vertex *vertices = zeroed_array(c->index->items->len + 1, sizeof(Vertex));
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    Hashing h = {c, vertices, stack, 0};
    uint64_t nameless = 0, of_class = 0;
    const Item *class = NULL;
    EACH (Item, item, c->index->items) {
        if (facts_of(&c->slice, item)->on_path && !c->mentioned[item->id].is_launcher &&
            item_is_called_implicitly(c->index, item))
            nameless += hash_mix(1, GPOINTER_TO_SIZE(piece_token(piece_at(c->stream, item->name))));
    }
    EACH (Item, item, c->index->items) {
        if (!facts_of(&c->slice, item)->on_path &&
            (item->name == NOWHERE || item->members || !c->mentioned[item->id].needed))
            continue;
        if (item->parent && item_outermost(item) != class)
            of_class = hash_class(&h, class = item_outermost(item));
        uint64_t hash = hash_function(&h, item) + (item->parent ? of_class : 0);
        EACH (Item, owner, item->owner && !item->parent ? index_definers(c->index, item->owner) : NULL)
            hash += owner->members ? hash_class(&h, owner) : 0;
        facts_of(&c->slice, item)->meaning =
            hash_mix(hash + salt, calls_by_syntax(c->stream, item) ? nameless : 0);
    }
}
