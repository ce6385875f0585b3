// What the paths of a closure need, and the facts that follow from it.
#include "lib/load/descent.h"

static bool needs_body(const Closure *c, const Item *item)
{
    const ItemFacts *facts = facts_of(&c->slice, item);
    return !item->is_plain_host || item->is_constant || facts->on_path ||
           (facts->launches && c->has_nameless_callees);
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
        EACH (const char, name, names) {
            if (item->is_kernel || item->is_plain_host || !g_hash_table_add(done, (char *)name))
                continue;
            EACH_MENTION_OF(use, c, name)
            {
                bool *fact = &G_STRUCT_MEMBER(bool, facts_of(&c->slice, use->item), field);
                if (!*fact && c->mentioned[use->item->id].needed)
                    g_ptr_array_add(items, use->item);
                *fact = true;
            }
        }
    }
}

void closure_spread_facts(Closure *c)
{
    spread_fact(c, offsetof(ItemFacts, reads_y_or_z));
    spread_fact(c, offsetof(ItemFacts, waits));
}

static unsigned traits_of(const Closure *c, const Item *item, Extent taken)
{
    unsigned traits = 0;
    for (uint32_t at = item->first; at <= (taken == TAKE_BODY ? item->last : MIN(item->body, item->last));
         at++)
        traits |= may_defeat_const(c->stream, at) ? DEFEATS_CONST : 0;
    const bool is_destructor = item->kind == ITEM_FUNCTION && piece_is(c->stream, item->name, "~");
    return traits |
           (is_destructor && !item->is_plain_host && item->last > item->body + 1 ? HAS_DESTRUCTORS : 0);
}

bool find_needs(Closure *c, size_t most_tokens)
{
    g_autoptr(GPtrArray) roots = g_ptr_array_new();
    EACH (Item, item, c->index->items)
        if (facts_of(&c->slice, item)->on_path)
            g_ptr_array_add(roots, item);
    g_autofree Taken *taken =
        descend_from(c, roots, (DescentRules){needs_body, !c->ends_at_launches, true, most_tokens});
    if (!taken)
        return false;
    c->slice.traits = c->skipped_traits;
    EACH (Item, item, c->index->items) {
        c->mentioned[item->id].needed = taken[item->id].extent;
        c->mentioned[item->id].needed_by = taken[item->id].asker;
        c->slice.traits |= taken[item->id].extent ? traits_of(c, item, taken[item->id].extent) : 0;
    }
    return true;
}

bool closure_needs_name(const Closure *c, const char *name)
{
    EACH_MENTION_OF(use, c, name)
    if (c->mentioned[use->item->id].needed)
        return true;
    return false;
}
