#include "lib/load/cut.h"
#include "lib/load/descent.h"

static const Token *body_of(const Closure *c, const Item *item)
{
    return piece_token(piece_at(c->stream, item->body));
}

static bool has_needed_body(const Closure *c, const Item *item)
{
    return c->mentioned[item->id].needed == TAKE_BODY;
}

// How many instances of kernels the host code asks for, going by its calls with template arguments.
static double count_launch_paths(const Closure *c)
{
    g_autofree double *paths = zeroed_array(c->index->items->len + 1, sizeof(double));
    double launches = 0;
    // A template comes before its callers.
    for (guint id = c->index->items->len; id-- > 0;) {
        const Item *item = c->index->items->pdata[id];
        launches += item->is_kernel ? paths[id] : 0;
        if (!item->is_plain_host || !has_needed_body(c, item))
            continue;
        for (uint32_t at = item->body; at < item->last; at++) {
            const GPtrArray *callees =
                piece_is(c->stream, at + 1, "<") ? index_definers(c->index, piece_text(c->stream, at)) : NULL;
            EACH (Item, callee, callees)
                if (callee->is_template && callee->kind == ITEM_FUNCTION && callee->id < id)
                    paths[callee->id] += (item->is_template ? paths[id] : 1) / callees->len;
        }
    }
    return launches;
}

static void do_without_instances(Closure *c, const char *limit)
{
    closure_end_paths_at_launches(c);
    EACH (Item, item, c->index->items)
        if (item->is_template && facts_of(&c->slice, item)->on_path)
            c->lacks_instances = limit;
}

void choose_needs(const Given *given, Closure *c)
{
    if (!find_needs(c, given->meanings ? (size_t)limits[LIMIT_INSTANCE_TOKENS] + 1 : 0))
        do_without_instances(c, limit_name(LIMIT_INSTANCE_TOKENS));
    else if (given->meanings && count_launch_paths(c) > limits[LIMIT_KERNEL_INSTANCES])
        do_without_instances(c, limit_name(LIMIT_KERNEL_INSTANCES));
}

// A lowering that has reckoned with more traits serves too. They take the low bits of a meaning.
static bool is_new(const Given *given, const Closure *c, ItemFacts *facts)
{
    const uint64_t plain = facts->meaning & ~(uint64_t)ALL_TRAITS;
    for (unsigned traits = 0; given->meanings && traits <= ALL_TRAITS; traits++) {
        facts->meaning = plain | traits | c->slice.traits;
        if (g_hash_table_contains(given->meanings, GSIZE_TO_POINTER(facts->meaning)))
            return false;
    }
    facts->meaning = plain | c->slice.traits;
    return true;
}

// The compiler may need the body for a type or a constant.
static bool is_new_or_constant(const Closure *c, const Item *item)
{
    return facts_of(&c->slice, item)->is_lowered || item->is_constant;
}

static bool is_new_or_template(const Closure *c, const Item *item)
{
    return is_new_or_constant(c, item) || (item->is_template && has_needed_body(c, item));
}

static bool is_any(G_GNUC_UNUSED const Closure *c, G_GNUC_UNUSED const Item *item)
{
    return true;
}

// A prototype is news too: an edit must not make a call mean it.
static bool may_be_root(const Closure *c, const Item *item)
{
    if (item->kind == ITEM_FUNCTION)
        return has_needed_body(c, item);
    const bool is_prototype =
        item->kind == ITEM_OTHER && item->name != NOWHERE && c->mentioned[item->id].needed;
    return !item->instantiates &&
           (facts_of(&c->slice, item)->on_path ||
            (is_prototype && g_hash_table_contains(c->slice.path_names, piece_text(c->stream, item->name))));
}

bool closure_has_news(const Closure *c, const Given *given)
{
    EACH (Item, item, c->index->items)
        if (facts_of(&c->slice, item)->on_path && may_be_root(c, item) &&
            is_new(given, c, facts_of(&c->slice, item)))
            return true;
    return false;
}

// NULL if nothing is new.
static Taken *take_news(Closure *c, const Given *given)
{
    g_autoptr(GPtrArray) roots = g_ptr_array_new();
    bool has_news = false;
    EACH (Item, item, c->index->items) {
        ItemFacts *facts = facts_of(&c->slice, item);
        has_news |= facts->is_lowered = may_be_root(c, item) && is_new(given, c, facts);
        // The lowering calls some functions without a name.
        if (facts->is_lowered || !given->meanings ||
            (facts->on_path && !c->mentioned[item->id].is_launcher &&
             item_is_called_implicitly(c->index, item)))
            g_ptr_array_add(roots, item);
    }
    const DescentRules rules = {!given->meanings      ? is_any
                                : c->ends_at_launches ? is_new_or_constant
                                                      : is_new_or_template,
                                !c->ends_at_launches, false, 0};
    return has_news ? descend_from(c, roots, rules) : NULL;
}

// Each new body earns the right to give as many tokens again.
static ptrdiff_t balance_of(const Given *given, const Closure *c, const Taken *taken, bool only_repeats)
{
    ptrdiff_t balance = 0;
    EACH (Item, item, c->index->items) {
        const bool is_given = taken[item->id].extent == TAKE_BODY && !c->mentioned[item->id].by_tokens;
        if (is_given && !g_hash_table_contains(given->bodies, body_of(c, item)))
            balance += item->last - item->first;
        else if (is_given && !(only_repeats && facts_of(&c->slice, item)->is_lowered))
            balance -= item->last - item->first;
    }
    return balance;
}

Limit instance_limit(const Closure *c)
{
    return c->has_nameless_callees || c->has_masks_to_judge ? LIMIT_NEEDED_INSTANCES : LIMIT_INSTANCES;
}

static void apply(Closure *c, Given *given, const Taken *all)
{
    // A few tokens cost no more than starting libclang, whatever other units have spent.
    given->spare = MAX(given->spare + balance_of(given, c, all, false), limits[LIMIT_INSTANCE_TOKENS] / 16);
    c->slice.makes_instances = !c->ends_at_launches;
    c->slice.most_instances = limits[instance_limit(c)];
    EACH (Item, item, c->index->items) {
        const Taken taken = all[item->id];
        ItemFacts *facts = facts_of(&c->slice, item);
        facts->parsed = taken.extent;
        facts->is_complete = taken.is_complete;
        facts->is_lowered |= taken.extent == TAKE_BODY && c->slice.makes_instances;
        facts->extent = item->instantiates || c->mentioned[item->id].by_tokens ? TAKE_NOTHING : taken.extent;
        facts->on_path |= !given->meanings && item->kind == ITEM_FUNCTION;
        slice_omit_rest(&c->slice, item);
        if (facts->extent == TAKE_BODY)
            g_hash_table_add(given->bodies, (Token *)body_of(c, item));
    }
}

GArray *closure_cut(Closure *c, Given *given)
{
    g_autofree Taken *taken = take_news(c, given);
    // Only an instance shows where a template calls a functor, so those are not done without.
    const bool may_save = taken && given->meanings && !c->ends_at_launches && !c->has_nameless_callees;
    if (may_save && given->spare + balance_of(given, c, taken, true) < 0) {
        do_without_instances(c, limit_name(LIMIT_INSTANCE_TOKENS));
        g_free(taken);
        taken = take_news(c, given);
    }
    GArray *meanings = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    EACH (Item, item, c->index->items)
        if (facts_of(&c->slice, item)->is_lowered)
            g_array_append_val(meanings, facts_of(&c->slice, item)->meaning);
    if (taken) {
        apply(c, given, taken);
        closure_spread_facts(c);
    }
    return meanings;
}

void closure_withhold_host_code(Closure *c)
{
    EACH (Item, item, c->index->items) {
        if (item_is_root(item) && !item->is_constant) {
            facts_of(&c->slice, item)->extent = MIN(facts_of(&c->slice, item)->extent, TAKE_HEAD);
            slice_omit_rest(&c->slice, item);
        }
    }
}
