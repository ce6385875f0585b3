// Replacement lists are pushed on a stack and rescanned; a macro is off while its list is on the stack.
#include "lib/pp/expander.h"

enum { MOST_PIECES = 8 << 20, DEEPEST_ARGUMENT = 256 };

typedef struct {
    GArray *pieces;
    guint at;
    Macro *macro;
} Frame;

static GArray *new_pieces(void)
{
    return g_array_new(FALSE, FALSE, sizeof(Piece));
}

void expander_init(Expander *expander, Sources *sources, Stream *stream)
{
    *expander = (Expander){.sources = sources, .stream = stream};
    expander->macros = g_hash_table_new(g_str_hash, g_str_equal);
    expander->busy = g_hash_table_new(NULL, NULL);
    expander->frames = g_array_new(FALSE, FALSE, sizeof(Frame));
}

static void push(Expander *e, GArray *pieces, Macro *macro)
{
    Frame frame = {pieces, 0, macro};
    g_array_append_val(e->frames, frame);
    if (macro)
        g_hash_table_add(e->busy, macro);
}

static void pop(Expander *e)
{
    Frame *top = &g_array_index(e->frames, Frame, e->frames->len - 1);
    g_hash_table_remove(e->busy, top->macro);
    g_array_unref(top->pieces);
    g_array_set_size(e->frames, e->frames->len - 1);
}

void expander_clear(Expander *expander)
{
    while (expander->frames->len)
        pop(expander);
    g_array_unref(expander->frames);
    g_hash_table_unref(expander->busy);
    g_hash_table_unref(expander->macros);
}

Piece piece_of(Outline *outline, uint32_t token, uint32_t context)
{
    const Token *spelled = token_at(outline, token);
    return (Piece){
        spelled->text, outline, token, context, 0, spelled->kind, spelled->after_space ? PIECE_SPACE : 0};
}

static bool take(Expander *e, Piece *piece)
{
    if (++e->produced > MOST_PIECES)
        e->stream->failure = "it expands to more than 8 million tokens";
    while (!e->stream->failure && e->frames->len) {
        Frame *top = &g_array_index(e->frames, Frame, e->frames->len - 1);
        if (top->at < top->pieces->len) {
            *piece = g_array_index(top->pieces, Piece, top->at++);
            return true;
        }
        if (e->frames->len == e->floor)
            return false;
        pop(e);
    }
    return !e->stream->failure && e->read(e->reader, piece);
}

static void put_back(Expander *e, Piece piece)
{
    push(e, g_array_append_val(new_pieces(), piece), NULL);
}

GArray *expander_expand(Expander *e, const GArray *pieces)
{
    GArray *result = new_pieces();
    if (e->depth >= DEEPEST_ARGUMENT) {
        e->stream->failure = "macro arguments nest more than 256 deep";
        return result;
    }
    guint floor = e->floor;
    push(e, g_array_append_vals(new_pieces(), pieces->data, pieces->len), NULL);
    e->floor = e->frames->len;
    e->depth++;
    for (Piece piece; expander_next(e, &piece);)
        g_array_append_val(result, piece);
    e->depth--;
    while (e->frames->len >= e->floor)
        pop(e);
    e->floor = floor;
    return result;
}

static GPtrArray *collect_arguments(Expander *e, const Macro *macro, Piece *close)
{
    GPtrArray *arguments = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_ptr_array_add(arguments, new_pieces());
    for (int depth = 0; take(e, close);) {
        depth += same(close->text, "(") - same(close->text, ")");
        if (depth < 0)
            break;
        if (!depth && same(close->text, ",") &&
            !(macro->variadic && arguments->len == macro->parameters->len))
            g_ptr_array_add(arguments, new_pieces());
        else
            g_array_append_vals(arguments->pdata[arguments->len - 1], close, 1);
    }
    while (arguments->len < macro->parameters->len)
        g_ptr_array_add(arguments, new_pieces());
    return arguments;
}

static Piece stringify(Expander *e, Piece hash, GArray *argument)
{
    g_autoptr(GString) text = g_string_new("\"");
    EACH_ITEM (Piece, piece, argument) {
        if (text->len > 1 && piece->flags & PIECE_SPACE)
            g_string_append_c(text, ' ');
        bool quoted = piece->kind == TOKEN_STRING || piece->kind == TOKEN_CHARACTER;
        for (const char *c = piece->text; *c; c++)
            g_string_append_printf(text, "%s%c", quoted && strchr("\"\\", *c) ? "\\" : "", *c);
    }
    g_string_append_c(text, '"');
    e->produced += text->len;
    hash.text = g_string_chunk_insert(e->sources->strings, text->str);
    hash.kind = TOKEN_STRING;
    hash.flags |= PIECE_STRUNG;
    g_hash_table_insert(e->stream->strung, (char *)hash.text, g_array_ref(argument));
    return hash;
}

static void paste(Expander *e, Piece *left, const Piece *right)
{
    g_autofree char *text = g_strconcat(left->text, right->text, NULL);
    e->produced += strlen(text);
    left->text = g_string_chunk_insert_const(e->sources->strings, text);
    left->kind = right->kind == TOKEN_STRING ? TOKEN_STRING : left->kind;
    left->flags = (left->flags & PIECE_SPACE) | PIECE_PASTED;
}

// What the body's token at `*at` turns into.
static GArray *operand(Expander *e, const Macro *macro, uint32_t *at, const GPtrArray *arguments,
                       uint32_t context)
{
    Outline *outline = macro->outline;
    Piece piece = piece_of(outline, *at, context);
    if (!arguments)
        return g_array_append_val(new_pieces(), piece);
    int quoted = same(piece.text, "#") && *at + 1 < macro->end
                     ? macro_parameter(macro, outline->tokens[*at + 1].text)
                     : -1;
    int parameter = piece.kind == TOKEN_NAME ? macro_parameter(macro, piece.text) : -1;
    if (quoted >= 0) {
        piece = stringify(e, piece, arguments->pdata[quoted]);
        ++*at;
    }
    if (parameter < 0)
        return g_array_append_val(new_pieces(), piece);
    GArray *argument = arguments->pdata[parameter];
    bool pasted =
        token_is(outline, *at - 1, "##") || (*at + 1 < macro->end && token_is(outline, *at + 1, "##"));
    GArray *result = pasted ? g_array_copy(argument) : expander_expand(e, argument);
    if (result->len) {
        Piece *first = &g_array_index(result, Piece, 0);
        first->flags = (first->flags & ~PIECE_SPACE) | piece.flags;
    }
    return result;
}

static GArray *substitute(Expander *e, const Macro *macro, const GPtrArray *arguments, uint32_t context)
{
    GArray *result = new_pieces();
    bool has_left = false;
    // nvcc obeys a `#pragma` that a macro spells; to us it is nothing.
    bool is_pragma =
        token_is(macro->outline, macro->body, "#") && token_is(macro->outline, macro->body + 1, "pragma");
    for (uint32_t at = macro->body; at < macro->end && !is_pragma && !e->stream->failure; at++) {
        bool joins = token_is(macro->outline, at, "##") && at + 1 < macro->end;
        at += joins;
        g_autoptr(GArray) next = operand(e, macro, &at, arguments, context);
        Piece *left =
            joins && has_left && result->len ? &g_array_index(result, Piece, result->len - 1) : NULL;
        guint used = 0;
        if (left && same(left->text, ",")) // GNU's `, ## __VA_ARGS__`
            g_array_set_size(result, result->len - (next->len == 0));
        else if (left && next->len)
            paste(e, left, &g_array_index(next, Piece, used++));
        if (next->len > used)
            g_array_append_vals(result, &g_array_index(next, Piece, used), next->len - used);
        has_left = next->len || left;
    }
    return result;
}

static bool expand(Expander *e, Macro *macro, const Piece *name)
{
    Expansion use = {macro, *name, *name, *name, e->output->len};
    g_autoptr(GPtrArray) arguments = NULL;
    if (macro->parameters) {
        if (!take(e, &use.open))
            return false;
        if (!same(use.open.text, "(")) {
            put_back(e, use.open);
            return false;
        }
        arguments = collect_arguments(e, macro, &use.close);
    }
    uint32_t context = e->stream->expansions->len;
    g_array_append_val(e->stream->expansions, use);
    uint32_t outermost = name->outermost            ? name->outermost
                         : e->depth && e->outermost ? e->outermost
                                                    : context;
    uint32_t enclosing = e->outermost;
    e->outermost = outermost;
    GArray *result = substitute(e, macro, arguments, context);
    e->outermost = enclosing;
    EACH_ITEM (Piece, piece, result)
        piece->outermost = outermost;
    if (result->len) {
        Piece *first = &g_array_index(result, Piece, 0);
        first->flags = (first->flags & ~PIECE_SPACE) | (name->flags & PIECE_SPACE);
    }
    push(e, result, macro);
    return true;
}

bool expander_next(Expander *e, Piece *piece)
{
    while (take(e, piece)) {
        bool may_expand = piece->kind == TOKEN_NAME && !(piece->flags & PIECE_PAINTED);
        Macro *macro = may_expand ? g_hash_table_lookup(e->macros, piece->text) : NULL;
        if (macro && g_hash_table_contains(e->busy, macro))
            piece->flags |= PIECE_PAINTED;
        else if (macro && expand(e, macro, piece))
            continue;
        return true;
    }
    return false;
}
