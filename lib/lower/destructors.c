// A destructor's calls are known where every object of its class is a plain local that is never copied, in a
// block that has no way out but its end.
#include "lib/cuda/asm.h"
#include "lib/lower/lowering.h"

static const Item *destructor_of(const Parse *parse, const char *name)
{
    const Item *class = NULL;
    EACH (Item, item, index_definers(parse->index, name)) {
        if (item->kind == ITEM_CLASS && class)
            return NULL;
        class = item->kind == ITEM_CLASS ? item : class;
    }
    EACH (Item, member, class && class->bases == NOWHERE && !class->is_template ? class->members : NULL)
        if (member->kind == ITEM_FUNCTION && piece_is(parse->stream, member->name, "~") &&
            facts_of(parse->slice, member)->on_path)
            return member;
    return NULL;
}

Node *lower_destruction(Lowering *l, const Node *statement, uint32_t close)
{
    const Stream *stream = l->stream;
    uint32_t type = statement->first, name = type + 1;
    if (statement->kind != NODE_EXPRESSION ||
        !g_hash_table_contains(l->parse->holders, piece_text(stream, type)) ||
        l->function->declaration->is_plain_host || piece_at(stream, name)->kind != TOKEN_NAME ||
        !among(piece_text(stream, name + 1), "{ ( ;") ||
        piece_next_comma(stream, name, statement->last) < statement->last)
        return NULL;
    const Item *destructor = destructor_of(l->parse, piece_text(stream, type));
    for (uint32_t at = name + 1; destructor && at < close; at++) {
        const char *word = piece_text(stream, at);
        // A lambda could capture a copy.
        if (among(word, "return break continue goto") || is_asm_keyword(word) ||
            (word == piece_text(stream, name) && !piece_is(stream, at + 1, ".")) ||
            (same(word, "[") && among(piece_text(stream, at - 1), "( , = { ;")))
            return NULL;
    }
    Node *call = destructor ? imply_call(l, destructor, close) : NULL;
    if (call)
        g_hash_table_add(l->parse->destroyed, GUINT_TO_POINTER(type));
    return call ? node_around(l, NODE_EXPRESSION, call) : NULL;
}

static bool all_objects_are_locals(const Parse *parse, const Item *class)
{
    const Stream *stream = parse->stream;
    if (piece_partner(parse->stream, class->body) + 1 != class->last ||
        !among(piece_text(stream, class->first), "struct class"))
        return false;
    for (uint32_t at = 0; at < stream->count; at++) {
        bool is_inside = class->first <= at && at <= class->last;
        if (is_inside && piece_is(stream, at, "this") && !piece_is(stream, at + 1, "->"))
            return false;
        const Item *item = piece_text(stream, at) == piece_text(stream, class->name)
                               ? index_item_at(parse->index, at)
                               : NULL;
        bool declares = item && is_inside &&
                        (item->name == at || (item->name == at - 1 && piece_is(stream, at - 1, "~")));
        if (piece_text(stream, at) == piece_text(stream, class->name) && !declares &&
            !g_hash_table_contains(parse->destroyed, GUINT_TO_POINTER(at)))
            return false;
    }
    return true;
}

void find_known_destructors(Parse *parse)
{
    EACH (Entry, entry, parse->entries) {
        Declaration *declaration = entry->declaration;
        const Item *destructor = same(declaration->name, "~") && declaration->class_name
                                     ? destructor_of(parse, declaration->class_name)
                                     : NULL;
        declaration->has_known_calls = destructor && destructor->body == declaration->body &&
                                       all_objects_are_locals(parse, destructor->parent);
    }
}
