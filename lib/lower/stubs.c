// Declarations for the names that libclang does not know, so that it keeps the statements around them. They
// take a second parse, which a unit is spared if earlier ones have found the same names at the same places.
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
    if (same(next, "::") || piece_is(stream, at - 1, "::") ||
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

// Whether an error there can cost a site its analysis. Plain host code has no instances to lose, and the
// tokens show its launches.
static bool bears_on_sites(const Parse *parse, uint32_t at)
{
    const Item *item = index_item_at(parse->index, at);
    if (!item || item->kind != ITEM_FUNCTION)
        return item && (!item->parent || item->name == NOWHERE);
    return item->is_plain_host
               ? facts_of(parse->slice, item)->on_path && (item->is_template || at < item->body)
               : true;
}

// A macro's text may mean another thing at each use, and another build may add a declaration to the function.
static gpointer place_key(const Parse *parse, uint32_t at)
{
    const Piece *piece = piece_at(parse->stream, at);
    const Item *item = index_item_at(parse->index, at);
    const size_t parts[] = {GPOINTER_TO_SIZE(piece->text), GPOINTER_TO_SIZE(piece_token(piece)),
                            GPOINTER_TO_SIZE(piece_token(piece_seen_from(parse->stream, piece, 0))),
                            item ? at - item->first : 0};
    size_t key = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        key = key * 1000003 + parts[i];
    return GSIZE_TO_POINTER(key);
}

enum { STUBBED_AHEAD = 1, STUBBED_AFTER_ERROR };

// When the name got its stub; 0 if none can help.
static int add_stub(Parse *parse, GString *stubs, uint32_t at, bool as_type)
{
    const Piece *name = piece_at(parse->stream, at);
    g_autofree char *stub = name->kind == TOKEN_NAME ? stub_for(parse->stream, at, as_type) : NULL;
    if (stub && !g_hash_table_contains(parse->stubbed, name->text)) {
        g_hash_table_insert(parse->stubbed, (char *)name->text,
                            GINT_TO_POINTER(parse->ast ? STUBBED_AFTER_ERROR : STUBBED_AHEAD));
        g_string_append(stubs, stub);
    }
    return stub ? GPOINTER_TO_INT(g_hash_table_lookup(parse->stubbed, name->text)) : 0;
}

// What an earlier unit lacked, this one may have, and a stub must not take its place.
static bool is_declared_outside_classes(const Parse *parse, const char *name)
{
    EACH (Item, definer, index_definers(parse->index, name))
        if (!definer->parent && !definer->owner)
            return true;
    return false;
}

void add_known_stubs(Parse *parse, GString *stubs)
{
    for (uint32_t at = 0; at < parse->stream->count && g_hash_table_size(parse->arena->known_unknowns);
         at++) {
        const Piece *piece = piece_at(parse->stream, at);
        const UnknownName *known =
            piece->kind == TOKEN_NAME && !(parse->slice->marks[at] & MARK_OMITTED)
                ? g_hash_table_lookup(parse->arena->known_unknowns, place_key(parse, at))
                : NULL;
        if (known && !is_declared_outside_classes(parse, piece->text))
            add_stub(parse, stubs, at, known->as_type);
    }
}

bool add_stubs(Parse *parse, GString *stubs)
{
    bool helps = false;
    UnknownName *found = NULL;
    for (unsigned i = 0, count = clang.getNumDiagnostics(parse->ast); i < count; i++) {
        uint32_t at;
        g_autofree char *message = error_at(parse, i, &at);
        bool as_type = message && g_str_has_prefix(message, "unknown type name");
        if ((!as_type && !(message && g_str_has_prefix(message, "use of undeclared identifier"))) ||
            add_stub(parse, stubs, at, as_type) != STUBBED_AFTER_ERROR)
            continue;
        helps |= bears_on_sites(parse, at);

        found = memcpy(arena_new(parse, sizeof *found), &(UnknownName){found, place_key(parse, at), as_type},
                       sizeof *found);
    }
    parse->arena->unknown_names = helps ? found : NULL;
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
