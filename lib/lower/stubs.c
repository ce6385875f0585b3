// Declarations for the names that libclang does not know, so that it keeps the statements around them. They
// take a second parse.
#include "lib/cuda/primitives.h"
#include "lib/lower/lowering.h"

// What an unknown name must be, going by its neighbours. NULL if no stub can help.
static char *stub_for(const Stream *stream, uint32_t at, bool as_type)
{
    const char *name = piece_text(stream, at), *next = piece_text(stream, at + 1);
    uint32_t after = at + 2;
    while (among(piece_text(stream, after), "* & const"))
        after++;
    bool two_names_follow =
        piece_at(stream, at + 1)->kind == TOKEN_NAME && !among(next, "const volatile") &&
        (piece_at(stream, after)->kind == TOKEN_NAME || among(piece_text(stream, after), "< ::"));
    bool cast = piece_is(stream, at - 1, "(") && !is_name_byte(piece_text(stream, at - 2)[0]) &&
                ((same(next, ")") &&
                  (is_name_byte(piece_text(stream, at + 2)[0]) || piece_is(stream, at + 2, "("))) ||
                 (same(next, "*") && piece_is(stream, at + 2, ")")));
    if (same(next, "::") ||
        (same(next, "<") && piece_closing_angle(stream, at + 1, stream->count) != NOWHERE))
        return NULL;
    if (two_names_follow)
        return g_strdup_printf("#define %s\n", name);
    if (as_type || cast || piece_at(stream, at + 1)->kind == TOKEN_NAME)
        return g_strdup_printf("typedef shflsync_unknown %s;\n", name);
    if (same(next, "("))
        return g_strdup_printf("template <class... A> SHFLSYNC_ANYWHERE shflsync_unknown %s(A &&...);\n",
                               name);
    return g_strdup_printf("extern __device__ shflsync_unknown %s%s;\n", same(next, "[") ? "*" : "", name);
}

// For `ns::name`, where `at` is `ns`.
static char *qualified_stub_for(const Stream *stream, uint32_t at)
{
    if (!piece_is(stream, at + 1, "::")) {
        const bool is_type =
            piece_is(stream, at + 1, ">") || (piece_is(stream, at + 1, ",") && piece_is(stream, at - 3, "<"));
        return stub_for(stream, at, is_type);
    }
    g_autofree char *inner = qualified_stub_for(stream, at + 2);
    return inner && *inner != '#' ? g_strdup_printf("namespace %s { %s}\n", piece_text(stream, at), inner)
                                  : NULL;
}

// An alias whose declaration was lost is spelled without `::` too.
static bool may_be_namespace(const Parse *parse, uint32_t name)
{
    const Item *item = index_item_at(parse->index, name);
    for (uint32_t at = item->first; at < item->last; at++)
        if (piece_text(parse->stream, at) == piece_text(parse->stream, name) &&
            !piece_is(parse->stream, at + 1, "::"))
            return false;
    return true;
}

// libclang drops a lambda whose body has an error, and every use of a shared variable whose type has one.
static bool costs_more_than_a_statement(const Parse *parse, uint32_t at)
{
    const Stream *stream = parse->stream;
    const Item *item = index_item_at(parse->index, at);
    if (!item || item->kind != ITEM_FUNCTION || item->is_plain_host)
        return false;
    for (uint32_t before = at; before > item->body && !among(piece_text(stream, before), "; { } ["); before--)
        if (piece_is(stream, before, "__shared__"))
            return true;
    for (uint32_t open = item->body + 1; open < at; open++) {
        const uint32_t head = open - 1 - piece_is(stream, open - 1, "mutable");
        if (piece_is(stream, open, "{") && at < piece_partner(stream, open) &&
            piece_is(stream, piece_is(stream, head, ")") ? piece_partner(stream, head) - 1 : head, "]"))
            return true;
    }
    return false;
}

// Tokens cannot tell CUDA's `all(x)` from the project's.
static bool has_overloaded_vote(const Parse *parse, const Item *item)
{
    for (uint32_t at = item->body; at < item->last; at++) {
        const char *name = piece_text(parse->stream, at);
        if (index_definers(parse->index, name) && primitive_find(name))
            return true;
    }
    return false;
}

// Whether an error there can cost a whole declaration. In a body it costs one statement, whose tokens are
// read instead; but one in a host template may cost the instances that it makes.
static bool bears_on_sites(const Parse *parse, uint32_t at)
{
    const Item *item = index_item_at(parse->index, at);
    if (!item || item->kind != ITEM_FUNCTION)
        return item && (!item->parent || item->name == NOWHERE);
    if (!item->is_plain_host)
        return at < item->body || has_overloaded_vote(parse, item);
    return facts_of(parse->slice, item)->on_path &&
           (at < item->body || (item->is_template && parse->slice->makes_instances));
}

bool add_stubs(Parse *parse, GString *stubs)
{
    const size_t known = stubs->len;
    bool helps = false;
    for (unsigned i = 0, count = clang.getNumDiagnostics(parse->ast); i < count; i++) {
        uint32_t at;
        g_autofree char *message = error_at(parse, i, &at);
        const bool as_type = message && g_str_has_prefix(message, "unknown type name");
        const bool is_unknown =
            as_type || (message && g_str_has_prefix(message, "use of undeclared identifier"));
        if (!is_unknown || piece_at(parse->stream, at)->kind != TOKEN_NAME ||
            piece_is(parse->stream, at - 1, "::"))
            continue;
        const bool is_costly = costs_more_than_a_statement(parse, at);
        g_autofree char *stub = is_costly && may_be_namespace(parse, at)
                                    ? qualified_stub_for(parse->stream, at)
                                    : stub_for(parse->stream, at, as_type);
        const bool is_new_name =
            stub && g_hash_table_add(parse->stubbed, (char *)piece_text(parse->stream, at));
        if (is_new_name || (stub && g_str_has_prefix(stub, "namespace") && !strstr(stubs->str, stub)))
            g_string_append(stubs, stub);
        helps |= stub && (is_costly || bears_on_sites(parse, at));
    }
    if (!helps)
        g_string_truncate(stubs, known);
    return helps;
}

// A stub's type is made up, and libclang takes `int` for a type that it could not read.
void mark_guesses(Parse *parse)
{
    const Stream *stream = parse->stream;
    for (uint32_t at = 0; at < stream->count && g_hash_table_size(parse->stubbed); at++)
        if (stream->pieces[at].kind == TOKEN_NAME &&
            g_hash_table_contains(parse->stubbed, stream->pieces[at].text) &&
            !index_definers(parse->index, stream->pieces[at].text))
            parse->slice->marks[at] |= MARK_UNSURE;
    EACH_ITEM (uint32_t, at, parse->errors)
        parse->slice->marks[*at] |= MARK_UNSURE;
    slice_spread(parse->slice, MARK_UNSURE);
    slice_spread(parse->slice, MARK_WARP_SIZE);
    slice_spread(parse->slice, MARK_NOT_ON_HOST);
}
