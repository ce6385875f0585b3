// Says how an implicit construction can be written out, so that it can pass a mask.
#include "lib/lower/lowering.h"
#include "lib/pp/condition.h"

enum { MOST_ELEMENTS = 8 };

// `{x}` does not reach an explicit constructor.
static bool takes_braces(const Lowering *l, const Declaration *constructor)
{
    EACH (Entry, entry, g_hash_table_lookup(l->parse->by_name, constructor->name))
        if (piece_find(l->stream, entry->declaration->first, entry->declaration->close,
                       "explicit initializer_list") < entry->declaration->close)
            return false;
    return true;
}

void spell_array(Lowering *l, Node *node)
{
    const Stream *stream = l->stream;
    uint32_t name = node->last;
    int64_t count = 0;
    if (!piece_is(stream, name + 1, "[") || !integer_literal(piece_text(stream, name + 2), &count) ||
        piece_at(stream, name + 2)->context || !piece_is(stream, name + 3, "]") ||
        !among(piece_text(stream, name + 4), "; ,") || count < 1 || count > MOST_ELEMENTS ||
        !takes_braces(l, node->call->declaration))
        return;
    g_autoptr(GString) text = g_string_new(" = {{@}");
    while (--count)
        g_string_append(text, ", {@}");
    node->call->spelling = arena_text(l->parse, g_string_append_c(text, '}')->str);
    node->call->spell_after = name + 3;
}

// Whether the field is one object of the class that the constructor belongs to.
static bool is_of_class(const Lowering *l, const Item *field, const Declaration *constructor)
{
    return field->defines->len == 1 && field->value == NOWHERE &&
           piece_at(l->stream, field->last - 1)->kind == TOKEN_NAME &&
           piece_text(l->stream, called_name(l->stream, field->last - 1)) == constructor->name;
}

void spell_aggregate(Lowering *l, const Node *construction, Node *implied)
{
    const Stream *stream = l->stream;
    const GPtrArray *classes = index_definers(l->parse->index, piece_text(stream, construction->first - 1));
    const Item *class = classes && classes->len == 1 ? classes->pdata[0] : NULL;
    Call *call = implied->count == 1 ? implied->kids[0]->call : NULL;
    if (!call || !call->is_unspelled || !class || !class->members || class->bases != NOWHERE ||
        class->is_template || construction->first != construction->last ||
        !piece_is(stream, construction->last + 1, ";") || !piece_is(stream, class->name - 1, "struct") ||
        !takes_braces(l, call->declaration) ||
        piece_find(stream, class->body + 1, class->last, "private protected virtual") < class->last)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    int found = 0;
    EACH (Item, member, class->members) {
        if (item_is_field(member) && (member->value != NOWHERE || member->defines->len != 1))
            return;
        found += item_is_field(member) && is_of_class(l, member, call->declaration);
        if (item_is_field(member))
            g_string_append_printf(text, "%s%s", text->len ? ", " : "{",
                                   is_of_class(l, member, call->declaration) ? "{@}" : "{}");
        // Another member may hold such an object further in.
        if (item_is_field(member) && !is_of_class(l, member, call->declaration) &&
            facts_of(l->parse->slice, member)->on_path)
            return;
    }
    call->spelling = found ? arena_text(l->parse, g_string_append_c(text, '}')->str) : NULL;
    call->spell_after = construction->last;
}

// The initialiser that the constructor has for the first part of its class after `part`; NOWHERE if it has
// none.
static uint32_t next_initialiser(const Stream *stream, const Item *constructor, const Item *class,
                                 uint32_t part)
{
    for (uint32_t at = constructor->bases; at < constructor->body;
         at = piece_next_comma(stream, at + 1, constructor->body)) {
        uint32_t name = called_name(stream, piece_find(stream, at + 1, constructor->body, "( {"));
        for (uint32_t later = part + 1; later < class->body; later++)
            if (piece_text(stream, later) == piece_text(stream, name))
                return at + 1;
        EACH (Item, member, class->members)
            if (item_is_field(member) && member->first > part &&
                g_ptr_array_find(member->defines, piece_text(stream, name), NULL))
                return at + 1;
    }
    return NOWHERE;
}

void spell_initialiser(Lowering *l, Node *call, const Item *constructor, const Item *class, uint32_t first,
                       uint32_t last)
{
    const Stream *stream = l->stream;
    const Item *field = first > class->body ? index_item_at(l->parse->index, first) : NULL;
    while (!field && among(piece_text(stream, first), "public protected private"))
        first++;
    if (!call->call || !call->call->is_unspelled || piece_is(stream, first, "virtual") ||
        (field ? !is_of_class(l, field, call->call->declaration)
               : piece_text(stream, called_name(stream, last + 1)) != call->name))
        return;
    g_autofree char *name = field ? g_strdup(field->defines->pdata[0]) : stream_quote(stream, first, last);
    uint32_t next = next_initialiser(stream, constructor, class, last);
    g_autofree char *text = g_strdup_printf(next != NOWHERE                 ? " %s(@),"
                                            : constructor->bases == NOWHERE ? " : %s(@)"
                                                                            : ", %s(@)",
                                            name);
    call->call->spelling = arena_text(l->parse, text);
    call->call->spell_after = MIN(next, constructor->body) - 1;
}
