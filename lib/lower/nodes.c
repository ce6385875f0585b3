// Builds nodes and variables in the arena.
#include "lib/limits.h"
#include "lib/lower/lowering.h"
#include <unistd.h>

void give_up(Parse *parse, const char *why)
{
    parse->arena->failure = why;
    _exit(0);
}

void *arena_new(Parse *parse, size_t size)
{
    Arena *arena = parse->arena;
    size = (size + 7) / 8 * 8;
    if (size > arena->size - arena->used)
        give_up(parse, "its model needs more than 256 MB");
    arena->used += size;
    return (char *)arena + arena->used - size;
}

const char *arena_text(Parse *parse, const char *text)
{
    return memcpy(arena_new(parse, strlen(text) + 1), text, strlen(text) + 1);
}

void descend(Lowering *l)
{
    if (++l->depth > limits[LIMIT_STATEMENT_DEPTH])
        give_up(l->parse, "statements or expressions nest more than 10,000 deep");
}

Node *node_new(Lowering *l, NodeKind kind, uint32_t first, uint32_t last)
{
    Node *node = arena_new(l->parse, sizeof *node);
    *node = (Node){.kind = kind,
                   .first = first,
                   .last = last,
                   .at = first,
                   .open = NOWHERE,
                   .close = NOWHERE,
                   .name = ""};
    return node;
}

Node *node_add(Lowering *l, Node *node, Node *kid)
{
    size_t count = (size_t)node->count;
    if (!(count & (count - 1))) {
        Node **kids = arena_new(l->parse, MAX(count * 2, 1) * sizeof(Node *));
        node->kids = count ? memcpy(kids, node->kids, count * sizeof(Node *)) : kids;
    }
    node->kids[node->count++] = kid;
    return node;
}

Node *node_around(Lowering *l, NodeKind kind, Node *kid)
{
    return node_add(l, node_new(l, kind, kid->first, kid->last), kid);
}

Node *call_new(Lowering *l, CallKind kind, uint32_t first, uint32_t last)
{
    Node *node = node_new(l, NODE_CALL, first, last);
    node->call = arena_new(l->parse, sizeof(Call));
    node->call->kind = kind;
    return node;
}

// The declaration around `at`, as far as it can name a type.
static bool declaration_may_call_back(const Lowering *l, uint32_t at)
{
    uint32_t first = at, last = at;
    while (first > 0 && first < l->stream->count && !among(piece_text(l->stream, first - 1), "; { } ("))
        first--;
    if (piece_find(l->stream, first, at, "auto") < at)
        last = piece_find(l->stream, at, l->function->declaration->last, "; ) ,");
    return range_may_call_back(l, first, last);
}

// The counter of a `for` with braces that is alike in every build which has it at all.
static bool is_counter_of_steady_loop(const Lowering *l, uint32_t name)
{
    const Stream *stream = l->stream;
    uint32_t open = name;
    while (open > 0 && open < stream->count && !among(piece_text(stream, open), "; { } ( )"))
        open--;
    const uint32_t close = piece_is(stream, open, "(") && piece_is(stream, open - 1, "for")
                               ? piece_partner(stream, open)
                               : NOWHERE;
    const uint32_t end =
        close != NOWHERE && piece_is(stream, close + 1, "{") ? piece_partner(stream, close + 1) : NOWHERE;
    if (end == NOWHERE)
        return false;
    const Piece *first = piece_at(stream, open - 1), *last = piece_at(stream, end);
    return !first->context && !last->context && first->outline == last->outline &&
           piece_token(first)->arm == piece_token(last)->arm &&
           !slice_marked(l->parse->slice, open, end, MARK_CHANGE);
}

// Of `T a = 1, b`, the `a`.
static uint32_t first_declarator(const Stream *stream, uint32_t name)
{
    uint32_t start = name;
    while (start > 0 && !among(piece_text(stream, start - 1), "; { (") &&
           (!piece_is(stream, start - 1, "}") || piece_is(stream, start, ",")))
        start = among(piece_text(stream, start - 1), ") ] }")
                    ? MIN(piece_partner(stream, start - 1), start - 1)
                    : start - 1;
    return piece_find(stream, start, name, "= , ( [ {") - 1;
}

bool has_other_type_in_other_builds(const Lowering *l, uint32_t name)
{
    const Slice *slice = l->parse->slice;
    uint32_t last;
    name = piece_is(l->stream, name - 1, ",") ? first_declarator(l->stream, name) : name;
    uint32_t first = type_before(l->stream, name, &last);
    first = piece_is(l->stream, last, ")") ? piece_partner(l->stream, last) : first;
    bool is_marked = slice_marked(slice, first, last, marks_of_other_types(l));
    EACH (Item, class, index_definers(l->parse->index, piece_text(l->stream, last)))
        EACH (Item, member, class->members)
            is_marked |= item_is_field(member) && slice->marks[member->first] & MARK_UNSURE;
    return is_marked && piece_find(l->stream, last + 1, name, "*") == name;
}

int variable_declare(Lowering *l, uint32_t at, Type type)
{
    type.is_reference |= piece_is(l->stream, at - 1, "...") && among(piece_text(l->stream, at - 2), "& &&");
    type.is_const &= l->parse->trusts_const || (!type.is_reference && type.kind != TYPE_RECORD);
    if (type.kind == TYPE_INTEGER && !type.is_enum && at != NOWHERE && has_other_type_in_other_builds(l, at))
        type.kind = TYPE_UNKNOWN;
    Variable variable = {.name = piece_text(l->stream, at), .at = at, .type = type};
    // The parameters of a pack share one name, so a use of it stands for any of them.
    const bool is_number = type.bits || (type.kind >= TYPE_BOOL && type.kind <= TYPE_FLOAT);
    const bool is_written_unseen =
        l->unsteady && (g_hash_table_contains(l->unsteady, variable.name) ||
                        (!is_number && g_hash_table_contains(l->named_unseen, variable.name)));
    variable.untracked =
        piece_is(l->stream, at - 1, "...") || (is_written_unseen && !is_counter_of_steady_loop(l, at));
    for (uint32_t before = at - 1;
         before < l->stream->count && !among(piece_text(l->stream, before), "; { }"); before--)
        variable.is_lost_shared |= piece_is(l->stream, before, "__shared__");
    variable.may_call_back = g_hash_table_size(l->parse->holders) && declaration_may_call_back(l, at);
    int index = (int)l->variables->len;
    g_array_append_val(l->variables, variable);
    g_hash_table_insert(l->indices, GUINT_TO_POINTER(at), GINT_TO_POINTER(index));
    g_array_append_val(l->scope, index);
    l->parse->claimed[MIN(at, l->stream->count)] = true;
    return index;
}

int variable_add_hidden(Lowering *l, Type type)
{
    Variable variable = {.name = "", .at = NOWHERE, .type = type};
    g_array_append_val(l->variables, variable);
    return (int)l->variables->len - 1;
}

int variable_declared_at(const Lowering *l, uint32_t at)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(l->indices, GUINT_TO_POINTER(at)));
}

int variable_in_scope(const Lowering *l, const char *name)
{
    for (guint i = l->elsewhere ? 0 : l->scope->len; i-- > 0;) {
        int index = g_array_index(l->scope, int, i);
        if (same(g_array_index(l->variables, Variable, index).name, name))
            return index;
    }
    return 0;
}

Node *variable_node(Lowering *l, int index, uint32_t at)
{
    Node *node = node_new(l, NODE_VARIABLE, at, at);
    node->value = index;
    l->parse->claimed[MIN(at, l->stream->count)] |= index > 0;
    node->type = g_array_index(l->variables, Variable, index).type;
    return node;
}
