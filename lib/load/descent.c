#include "lib/load/descent.h"
#include "lib/cuda/primitives.h"
#include "lib/limits.h"

// How a name has been asked for. With the first three, of the items outside all classes.
enum { AS_NAME = 1, AS_RECEIVER = 2, AS_COMPLETE = 4, AS_MEMBER = 8, AS_CALLED_MEMBER = 16 };

typedef struct {
    const Closure *closure;
    DescentRules rules;
    Taken *taken;
    GHashTable *asked;  // name -> AS_ flags
    GPtrArray *waiting; // Item *
    const Item *reader; // the one at hand
} Descent;

static unsigned asked_as(const Descent *d, const char *name)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(d->asked, name));
}

// False if it has been asked for in these ways before.
static bool ask(Descent *d, const char *name, unsigned ways)
{
    const unsigned known = asked_as(d, name);
    if (ways & ~known)
        g_hash_table_insert(d->asked, (char *)name, GUINT_TO_POINTER(known | ways));
    return ways & ~known;
}

// Whether the member is part of its class even if nothing mentions it.
static bool comes_with_class(const Closure *c, const Item *member)
{
    const Stream *stream = c->stream;
    if (member->name != NOWHERE && member->kind != ITEM_CLASS)
        return among(piece_text(stream, member->name), "operator ~ begin end get") ||
               piece_text(stream, member->name) == member->owner ||
               piece_find(stream, member->first, MIN(member->body, member->last), "virtual override final") <
                   MIN(member->body, member->last);
    const bool is_only_a_type = member->is_alias
                                    ? piece_is(stream, member->first, "typedef") || member->value != NOWHERE
                                    : piece_is(stream, member->last - 1, "}") && member->value == NOWHERE;
    return !member->defines->len || !(is_only_a_type || member->is_static) ||
           (member->kind == ITEM_CLASS && member->name == NOWHERE);
}

static bool is_outside_its_class(const Closure *c, const Item *item)
{
    EACH (Item, owner,
          item->owner && !item->parent && item->kind == ITEM_FUNCTION ? index_definers(c->index, item->owner)
                                                                      : NULL)
        if (owner->kind == ITEM_CLASS)
            return true;
    return false;
}

static bool is_wanted_member(const Descent *d, const Item *member, Taken class)
{
    unsigned ways = 0;
    EACH (const char, name, member->defines)
        ways |= name == member->owner ? 0 : asked_as(d, name);
    if (class.is_complete)
        return ways & AS_MEMBER || comes_with_class(d->closure, member);
    const bool constructs = piece_text(d->closure->stream, member->name) == member->owner;
    if (class.is_receiver && member->kind == ITEM_FUNCTION &&
        (ways & AS_CALLED_MEMBER || (constructs && d->rules.follows_calls_by_name)))
        return true;
    return class.extent == TAKE_HEAD && member->parent && member->kind != ITEM_FUNCTION &&
           comes_with_class(d->closure, member);
}

// The analysis would take a call by such a name for unknown code, unless it leads to a site.
static bool has_many_meanings(const Closure *c, const char *name)
{
    int count = 0;
    EACH (Item, definer, index_definers(c->index, name))
        count += definer->kind == ITEM_FUNCTION && !definer->is_plain_host;
    return count > limits[LIMIT_CANDIDATES];
}

static bool is_lost_among_namesakes(const Descent *d, const Item *function)
{
    const Closure *c = d->closure;
    const char *name = piece_text(c->stream, function->name);
    return d->rules.follows_calls_by_name && !d->rules.makes_instances && function->is_template &&
           !function->is_constant && !facts_of(&c->slice, function)->on_path &&
           (!function->owner || same(name, "operator")) &&
           (function->owner || same(name, "operator") || has_many_meanings(c, name));
}

static void take(Descent *d, Item *item, Taken wanted);

static void offer_member(Descent *d, Item *member)
{
    const unsigned ways = member->parent ? 0 : asked_as(d, member->owner);
    const Taken class = member->parent ? d->taken[member->parent->id]
                                       : (Taken){TAKE_NAME, ways & AS_COMPLETE, ways & AS_RECEIVER, NULL};
    if (is_wanted_member(d, member, class))
        take(d, member, (Taken){TAKE_HEAD, class.is_complete, class.is_receiver, NULL});
}

static void take(Descent *d, Item *item, Taken wanted)
{
    Taken *taken = &d->taken[item->id];
    const bool may_be_name = item->kind == ITEM_CLASS && item->name != NOWHERE &&
                             item->last == piece_partner(d->closure->stream, item->body) + 1;
    wanted.is_complete |=
        !item->is_template && (wanted.extent > TAKE_NAME || wanted.is_receiver || !may_be_name);
    wanted.is_complete &= d->rules.makes_instances || item->kind != ITEM_FUNCTION ||
                          !piece_is(d->closure->stream, item->first, "template");
    if (item->kind == ITEM_FUNCTION)
        wanted.extent = d->rules.takes_body(d->closure, item) && !is_lost_among_namesakes(d, item)
                            ? TAKE_BODY
                            : TAKE_HEAD;
    else if (wanted.is_complete || !may_be_name)
        wanted.extent = TAKE_HEAD;
    const Taken merged = {MAX(taken->extent, wanted.extent), taken->is_complete || wanted.is_complete,
                          taken->is_receiver || wanted.is_receiver, taken->extent ? taken->asker : d->reader};
    if (merged.extent == taken->extent && merged.is_complete == taken->is_complete &&
        merged.is_receiver == taken->is_receiver)
        return;
    *taken = merged;
    if (d->closure->mentioned[item->id].by_tokens)
        return;
    g_ptr_array_add(d->waiting, item);
    if (item->parent)
        take(d, item->parent, (Taken){.extent = TAKE_HEAD});
    EACH (Item, member, item->members)
        offer_member(d, member);
}

// `traits<Matrix<T>>` cannot be chosen unless something names Matrix.
static bool may_be_chosen(const Descent *d, const Item *class)
{
    const Closure *c = d->closure;
    for (uint32_t at = class->name + 2;
         class->members && piece_is(c->stream, class->name + 1, "<") && at < MIN(class->bases, class->body);
         at++) {
        const GPtrArray *definers =
            c->slice.marks[at] & MARK_PARAMETER ? NULL : index_definers(c->index, piece_text(c->stream, at));
        bool is_class = false, is_other = false;
        EACH (Item, definer, definers) {
            is_class |= definer->members && !definer->parent;
            is_other |= definer->is_alias || definer->is_constant;
        }
        if (is_class && !is_other && !(asked_as(d, piece_text(c->stream, at)) & AS_RECEIVER))
            return false;
    }
    return true;
}

static void offer_outer(Descent *d, Item *item, const char *name)
{
    const unsigned ways = asked_as(d, name);
    if (ways & AS_NAME && may_be_chosen(d, item))
        take(d, item, (Taken){TAKE_NAME, ways & AS_COMPLETE, ways & AS_RECEIVER, NULL});
}

static void take_outer(Descent *d, const char *name, unsigned ways)
{
    const Closure *c = d->closure;
    if (!ask(d, name, ways))
        return;
    EACH (Item, dependent, ways & AS_RECEIVER ? g_hash_table_lookup(c->dependents, name) : NULL)
        dependent->members ? offer_outer(d, dependent, piece_text(c->stream, dependent->name))
                           : take(d, dependent, (Taken){.extent = TAKE_HEAD});
    EACH (Item, definer, index_definers(c->index, name)) {
        if (is_outside_its_class(c, definer))
            offer_member(d, definer);
        else if (!definer->parent || item_is_friend(c->index, definer))
            offer_outer(d, definer, name);
    }
}

static void take_members(Descent *d, const char *name, unsigned ways)
{
    EACH (Item, definer, ask(d, name, ways) ? index_definers(d->closure->index, name) : NULL)
        if (definer->parent || is_outside_its_class(d->closure, definer))
            offer_member(d, definer);
}

// True if a class around the item has the name, and so hides the others.
static bool take_own_members(Descent *d, const Item *item, const char *name)
{
    bool hides = false;
    EACH (Item, definer, item->parent || item->owner ? index_definers(d->closure->index, name) : NULL) {
        bool is_around = false;
        for (const Item *class = item->parent; class && definer->parent; class = class->parent)
            is_around |= definer->parent == class;
        const bool is_of_owner =
            definer->owner && definer->owner == item->owner && !(item->parent && definer->parent);
        if (name != definer->owner && (is_around || is_of_owner))
            take(d, definer, (Taken){TAKE_NAME, d->taken[item->id].is_complete, true, NULL});
        hides |= is_around && name != definer->owner && !item_is_friend(d->closure->index, definer);
    }
    return hides;
}

bool has_fixed_arguments(const Closure *c, uint32_t name, uint32_t end)
{
    const uint32_t close = piece_closing_angle(c->stream, name + 1, end);
    for (uint32_t at = name + 2; at < close && close != NOWHERE; at++) {
        const GPtrArray *definers = index_definers(c->index, piece_text(c->stream, at));
        bool is_outer = definers && !(c->slice.marks[at] & MARK_PARAMETER);
        EACH (Item, definer, definers)
            is_outer &= !definer->parent;
        if (piece_at(c->stream, at)->kind == TOKEN_NAME && !is_keyword(piece_text(c->stream, at)) &&
            !is_outer)
            return false;
    }
    return close != NOWHERE;
}

static void follow_name(Descent *d, const Item *item, uint32_t at)
{
    const Closure *c = d->closure;
    const char *name = piece_text(c->stream, at),
               *link = piece_text(c->stream, at - 1 - piece_is(c->stream, at - 1, "template"));
    const bool is_accessed = among(link, ". ->");
    if (name[0] != '_' && !index_definers(c->index, name) && !g_hash_table_contains(c->dependents, name))
        return;
    const bool is_as_written =
        item->kind == ITEM_FUNCTION && item->is_template && at > item->body && !d->rules.makes_instances;
    const bool is_complete =
        (d->taken[item->id].is_complete && !is_as_written) || has_fixed_arguments(c, at, item->last);
    const bool is_called = d->rules.follows_calls_by_name && among(piece_text(c->stream, at + 1), "( <") &&
                           !has_many_meanings(c, name);
    take_members(d, name, AS_MEMBER | (is_called ? AS_CALLED_MEMBER : 0));
    const bool is_hidden = (!is_accessed || piece_is(c->stream, at - 2, "this")) &&
                           take_own_members(d, item, name) && at > item->body && !same(link, "::");
    if (!is_accessed && !is_hidden)
        take_outer(d, name, AS_NAME | AS_RECEIVER | (is_complete ? AS_COMPLETE : 0));
    const Primitive *primitive = name[0] == '_' ? primitive_find(name) : NULL;
    if (primitive && primitive->sync_name) // which an edit will name, and the project may overload
        take_outer(d, g_string_chunk_insert_const(c->sources->strings, primitive->sync_name), AS_NAME);
}

static void follow_text(Descent *d, const Item *item)
{
    const Stream *stream = d->closure->stream;
    const Extent extent = d->taken[item->id].extent;
    const uint32_t last = extent == TAKE_NAME                                  ? MIN(item->bases, item->body)
                          : extent == TAKE_HEAD && item->kind == ITEM_FUNCTION ? item->body
                                                                               : item->last;
    for (uint32_t at = item->first; at <= last; at++) {
        if (at == item->body && item->members)
            at = MAX(at, MIN(piece_partner(stream, at), last));
        const bool declares = at == item->name && item->kind == ITEM_CLASS;
        if (declares)
            take_outer(d, piece_text(stream, at), AS_NAME);
        else if (piece_at(stream, at)->kind == TOKEN_NAME && !(d->closure->slice.marks[at] & MARK_PARAMETER))
            follow_name(d, item, at);
    }
}

Taken *descend_from(const Closure *c, const GPtrArray *roots, DescentRules rules)
{
    g_autoptr(GHashTable) asked = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    Descent d = {c, rules, g_new0(Taken, c->index->items->len + 1), asked, waiting, NULL};
    EACH (Item, item, roots)
        take(&d, item, (Taken){TAKE_HEAD, rules.makes_instances, true, NULL});
    EACH (Item, item, waiting->len ? c->everywhere : NULL)
        take(&d, item, (Taken){TAKE_HEAD, rules.makes_instances, false, NULL});
    size_t read = 0;
    EACH (Item, item, waiting) {
        follow_text(&d, d.reader = item);
        read += d.taken[item->id].extent == TAKE_BODY ? item->last - item->first : 0;
        if (rules.most_tokens && read > rules.most_tokens) {
            g_clear_pointer(&d.taken, g_free);
            break;
        }
    }
    return d.taken;
}
