// Tells a call from a namesake by its qualifier and its number of arguments. In `Sort<T>::run(a)`, `run`
// means no member of another class, unless Sort has bases.
#include "lib/load/callers.h"
#include "lib/model/model.h"

static bool may_mean_member_of(const Closure *c, uint32_t qualifier, const Item *callee)
{
    const char *name = piece_text(c->stream, qualifier);
    const GPtrArray *definers = index_definers(c->index, name);
    bool may = !definers || name == callee->owner || c->slice.marks[qualifier] & MARK_PARAMETER;
    EACH (Item, definer, definers)
        may |= definer->is_alias || (definer->members && definer->bases != NOWHERE);
    return may;
}

static bool may_take(const Closure *c, const Item *callee, uint32_t open)
{
    const Stream *stream = c->stream;
    const uint32_t close = piece_partner(stream, open),
                   head = piece_find(stream, callee->name, callee->body, "(");
    g_autoptr(GArray) arguments = parameters_of(stream, open, close);
    g_autoptr(GArray) parameters = parameters_of(stream, head, piece_partner(stream, head));
    if (piece_find(stream, open + 1, close, "...") < close ||
        piece_find(stream, head + 1, callee->body, "...") < callee->body)
        return true;
    if (arguments->len >= parameters->len)
        return arguments->len == parameters->len;
    // The defaults may stand on a prototype.
    bool has_default = g_array_index(parameters, Parameter, arguments->len).equals <
                       g_array_index(parameters, Parameter, arguments->len).end;
    EACH (Item, prototype, index_definers(c->index, piece_text(stream, callee->name)))
        has_default |=
            prototype->kind == ITEM_OTHER && prototype->name != NOWHERE && prototype->owner == callee->owner;
    return has_default;
}

static bool may_call(const Closure *c, const Item *caller, uint32_t at, const Item *callee)
{
    const Stream *stream = c->stream;
    const uint32_t link = at - 1 - piece_is(stream, at - 1, "template"),
                   angle = piece_closing_angle(stream, at + 1, caller->last);
    const uint32_t open = angle == NOWHERE ? at + 1 : angle + 1;
    if (!piece_is(stream, open, "("))
        return among(piece_text(stream, at + 1), "< <<<") || piece_is(stream, link, "&");
    if (!may_take(c, callee, open))
        return false;
    if (piece_is(stream, link, "::"))
        return called_name(stream, link) == NOWHERE ||
               may_mean_member_of(c, called_name(stream, link), callee);
    if (among(piece_text(stream, link), ". ->"))
        return callee->owner;
    const bool may_inherit =
        caller->owner && (!caller->parent || caller->parent->bases != NOWHERE || caller->parent->parent);
    return !callee->parent || callee->owner == caller->owner || may_inherit ||
           item_is_friend(c->index, callee);
}

bool looks_like_call(const Closure *c, const Mention *use)
{
    const Item *item = use->item;
    if (use->part == IN_SKIPPED_TEXT)
        return true;
    // Of other declarations, only an initialiser calls something.
    const uint32_t first = item->kind == ITEM_FUNCTION               ? item->name + 1
                           : item_is_field(item)                     ? item->value
                           : item->name != NOWHERE && !item->members ? item->name + 1
                                                                     : NOWHERE;
    for (uint32_t at = first; at < item->last; at++)
        EACH (Item, callee,
              piece_text(c->stream, at) == use->name ? index_definers(c->index, use->name) : NULL)
            if (callee->kind == ITEM_FUNCTION && c->mentioned[callee->id].leads_to_site &&
                may_call(c, item, at, callee))
                return true;
    return false;
}
