// Marks spread by name, not by scope, so a namesake is marked too. That can only add votes.
#include "lib/lower/slice.h"

bool slice_marked(const Slice *slice, uint32_t first, uint32_t last, unsigned marks)
{
    for (uint32_t at = first; at <= last && at < slice->index->stream->count; at++)
        if (slice->marks[at] & marks)
            return true;
    return false;
}

void slice_omit_rest(const Slice *slice, const Item *item)
{
    const Extent extent = facts_of(slice, item)->extent;
    if (extent == TAKE_BODY || (extent == TAKE_HEAD && item->kind != ITEM_FUNCTION))
        return;
    const uint32_t head_end = MIN(item->bases, item->body);
    const uint32_t first = extent == TAKE_NOTHING ? item->first
                           : extent == TAKE_HEAD
                               ? item->body + 1
                               : head_end - piece_is(slice->index->stream, head_end - 1, "final");
    for (uint32_t at = first; at < item->last + (extent == TAKE_NOTHING); at++)
        slice->marks[at] |= MARK_OMITTED;
}

static bool is_live_name(const Slice *slice, uint32_t at)
{
    return slice->index->stream->pieces[at].kind == TOKEN_NAME && !(slice->marks[at] & MARK_OMITTED);
}

// The size of a class rests on pragmas, attributes and the toolkit's own classes, which libclang does not
// get. `noexcept(f())` rests on words that we take for decoration.
static void mark_sizes(const Slice *slice, unsigned mark)
{
    const Stream *stream = slice->index->stream;
    for (uint32_t at = 0; at < stream->count; at++) {
        const bool asks_of_throwing =
            piece_is(stream, at, "noexcept") && !among(piece_text(stream, at - 1), ") const &");
        if (!is_live_name(slice, at) ||
            !(asks_of_throwing || among(piece_text(stream, at),
                                        "sizeof alignof __alignof__ __alignof __builtin_offsetof offsetof")))
            continue;
        uint32_t word = at + 2;
        while (is_builtin_type_word(piece_text(stream, word)) || piece_is(stream, word, "*"))
            word++;
        if (word != piece_partner(stream, at + 1) && !piece_is(stream, at + 1, "..."))
            slice->marks[at] |= mark;
    }
}

uint32_t type_before(const Stream *stream, uint32_t name, uint32_t *last)
{
    uint32_t at = name - 1;
    while (piece_is(stream, at, "::") && called_name(stream, at) != NOWHERE)
        at = called_name(stream, at) - 1;
    while (among(piece_text(stream, at), "* & && const volatile __restrict__ __restrict"))
        at--;
    *last = at;
    uint32_t first = at;
    for (uint32_t part = called_name(stream, at + 1); part != NOWHERE;
         part = piece_is(stream, part - 1, "::") ? called_name(stream, part - 1) : NOWHERE)
        first = part;
    return first;
}

// The item whose names a mark at this piece passes to; NULL if it passes to none.
static const Item *bearer(const Slice *slice, uint32_t at)
{
    const Stream *stream = slice->index->stream;
    const Item *item = index_item_at(slice->index, at);
    if (!item || item->is_constant || item->is_alias || item->kind == ITEM_CLASS)
        return item;
    if (item->name == NOWHERE)
        return at < item->value ? item : NULL;
    uint32_t last, result = type_before(stream, item->name, &last);
    // A function's template head may give a default to a parameter.
    return (at >= result && at <= last) || (at < item->name && piece_is(stream, item->first, "template"))
               ? item
               : NULL;
}

static void add_mark(const Slice *slice, Piece *piece, unsigned mark, GPtrArray *marked)
{
    uint8_t *marks = &slice->marks[piece - slice->index->stream->pieces];
    if (!(*marks & mark))
        g_ptr_array_add(marked, piece);
    *marks |= mark;
}

// With other bases, a member's text may find another class's member under the same name.
static void mark_inherited(const Slice *slice, const Item *class, unsigned mark, GPtrArray *marked)
{
    const Stream *stream = slice->index->stream;
    EACH (Item, item, index_definers(slice->index, piece_text(stream, class->name))) {
        for (uint32_t at = item->first; (item == class || (item->owner && !item->parent)) && at < item->last;
             at++) {
            EACH (Item, definer,
                  is_live_name(slice, at) ? index_definers(slice->index, piece_text(stream, at)) : NULL)
                if (definer->parent && definer->parent != class && !item_is_field(definer))
                    add_mark(slice, &stream->pieces[at], mark, marked);
        }
    }
}

static void spread_between_items(const Slice *slice, unsigned mark)
{
    const Stream *stream = slice->index->stream;
    g_autoptr(GHashTable) places = multimap_new();
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) marked = g_ptr_array_new();
    for (uint32_t at = 0; at < stream->count; at++) {
        if (is_live_name(slice, at))
            multimap_add(places, stream->pieces[at].text, &stream->pieces[at]);
        if ((slice->marks[at] & (mark | MARK_OMITTED)) == mark)
            g_ptr_array_add(marked, &stream->pieces[at]);
    }
    EACH (Piece, piece, marked) {
        const Item *item = bearer(slice, (uint32_t)(piece - stream->pieces));
        if (item && item->kind == ITEM_CLASS && piece >= piece_at(stream, item->bases) &&
            piece < piece_at(stream, item->body) && g_hash_table_add(done, (Item *)item))
            mark_inherited(slice, item, mark, marked);
        EACH (const char, name, item ? item->defines : NULL) {
            bool is_owner = name == item->owner && item->kind != ITEM_CLASS;
            EACH (Piece, use,
                  !is_owner && g_hash_table_add(done, (char *)name) ? g_hash_table_lookup(places, name)
                                                                    : NULL)
                add_mark(slice, use, mark, marked);
        }
    }
}

static bool may_be_declared_at(const Stream *stream, uint32_t at)
{
    const Piece *before = piece_at(stream, at - 1);
    bool has_value = piece_is(stream, at + 1, "=") && among(before->text, "{ ,");
    return has_value || (among(piece_text(stream, at + 1), "= ; ( { [ , ) }") &&
                         ((before->kind == TOKEN_NAME && !among(before->text, "return else")) ||
                          among(before->text, "> >> * & &&")));
}

// A name is declared before it is used, so one sweep over the statements will do.
static void spread_in_function(const Slice *slice, const Item *item, unsigned mark)
{
    const Stream *stream = slice->index->stream;
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    for (uint32_t first = item->first, at = first; at <= item->last; at++) {
        if (g_hash_table_contains(names, piece_text(stream, at)) &&
            !among(piece_text(stream, at - 1), ". ->"))
            slice->marks[at] |= mark;
        if (!piece_is(stream, at, ";") && at != item->body)
            continue;
        for (uint32_t name = slice_marked(slice, first, at, mark) ? first : at; name < at; name++)
            if (is_live_name(slice, name) && name != item->name && !is_keyword(piece_text(stream, name)) &&
                may_be_declared_at(stream, name)) {
                g_hash_table_add(names, (char *)piece_text(stream, name));
            }
        first = at + 1;
    }
}

void slice_spread(const Slice *slice, unsigned mark)
{
    if (mark == MARK_UNSURE)
        mark_sizes(slice, mark);
    bool any = false;
    for (uint32_t at = 0; at < slice->index->stream->count && !any; at++)
        any = (slice->marks[at] & (mark | MARK_OMITTED)) == mark;
    if (!any)
        return;
    spread_between_items(slice, mark);
    EACH (Item, item, slice->index->items)
        if (item->kind == ITEM_FUNCTION && facts_of(slice, item)->parsed)
            spread_in_function(slice, item, mark);
}
