// Replacement lists are pushed on a stack and rescanned; a macro is off while its list is on the stack.
#include "lib/pp/expander.h"
#include "lib/limits.h"

typedef struct {
    GArray *pieces;
    guint at;
    Macro *macro;
} Frame;

typedef struct {
    GArray *pieces;
    bool was_expanded;
    unsigned counter; // __COUNTER__ at that time
} Argument;

// One use of a macro.
typedef struct {
    const Macro *macro;
    uint32_t context;
    GArray *arguments; // Argument, at least one for each parameter; NULL if the macro is object-like
    bool omits_rest;   // nothing stands for `...`, not even an empty argument
} Use;

static GArray *new_pieces(void)
{
    return g_array_new(FALSE, FALSE, sizeof(Piece));
}

void expander_init(Expander *expander, Sources *sources, Stream *stream)
{
    *expander = (Expander){.sources = sources, .stream = stream};
    expander->macros = g_hash_table_new(NULL, NULL);
    expander->busy = g_hash_table_new(NULL, NULL);
    expander->numberings = g_hash_table_new_full(NULL, NULL, NULL, g_free);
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
    g_hash_table_unref(expander->numberings);
    g_hash_table_unref(expander->macros);
}

Piece piece_of(Outline *outline, uint32_t token, uint32_t context)
{
    const Token *spelled = token_at(outline, token);
    return (Piece){
        spelled->text, outline, token, context, 0, spelled->kind, spelled->after_space ? PIECE_SPACE : 0,
        NOWHERE};
}

void expander_spend(Expander *e, size_t work)
{
    if ((e->produced += work) > (size_t)limits[LIMIT_UNIT_TOKENS])
        e->stream->failure = TOO_MANY_TOKENS;
}

static bool take(Expander *e, Piece *piece)
{
    expander_spend(e, 1);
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

// Takes `X` or `(X)` after `defined`, and `(<path>)` after `__has_include`, without expanding it.
static void take_tested(Expander *e, const char *test, GArray *result)
{
    bool is_path = g_str_has_prefix(test, "__has_include"), in_angles = false;
    for (Piece piece; (is_path || same(test, "defined")) && take(e, &piece);) {
        in_angles |= is_path && same(piece.text, "<");
        if (is_path && !in_angles && !same(piece.text, "(")) {
            put_back(e, piece);
            return;
        }
        g_array_append_val(result, piece);
        if (in_angles ? same(piece.text, ">") : !same(piece.text, "("))
            return;
    }
}

static GArray *expand_list(Expander *e, const GArray *pieces, bool is_condition)
{
    GArray *result = new_pieces();
    if (e->depth >= limits[LIMIT_ARGUMENT_DEPTH]) {
        e->stream->failure = "macro arguments nest more than 256 deep";
        return result;
    }
    guint floor = e->floor;
    push(e, g_array_append_vals(new_pieces(), pieces->data, pieces->len), NULL);
    e->floor = e->frames->len;
    e->depth++;
    for (Piece piece; expander_next(e, &piece);) {
        g_array_append_val(result, piece);
        if (is_condition)
            take_tested(e, piece.text, result);
    }
    e->depth--;
    while (e->frames->len >= e->floor)
        pop(e);
    e->floor = floor;
    return result;
}

GArray *expander_expand(Expander *e, const GArray *pieces)
{
    return expand_list(e, pieces, false);
}

GArray *expander_expand_condition(Expander *e, const GArray *pieces)
{
    return expand_list(e, pieces, true);
}

// The macro that a piece would start, or NULL. One that names a busy macro never expands, even later.
static Macro *macro_of(Expander *e, Piece *piece)
{
    bool may_expand = piece->kind == TOKEN_NAME && !(piece->flags & PIECE_PAINTED);
    Macro *macro = may_expand ? g_hash_table_lookup(e->macros, piece->text) : NULL;
    if (!macro || !g_hash_table_contains(e->busy, macro))
        return macro;
    piece->flags |= PIECE_PAINTED;
    return NULL;
}

static void clear_argument(gpointer argument)
{
    g_array_unref(((Argument *)argument)->pieces);
}

static GArray *add_argument(Use *use)
{
    Argument argument = {.pieces = new_pieces()};
    g_array_append_val(use->arguments, argument);
    return argument.pieces;
}

static Argument *argument_at(const Use *use, int parameter)
{
    return &g_array_index(use->arguments, Argument, parameter);
}

static void collect_arguments(Expander *e, Use *use, Piece *close)
{
    const guint wanted = use->macro->parameters->len;
    use->arguments = g_array_new(FALSE, FALSE, sizeof(Argument));
    g_array_set_clear_func(use->arguments, clear_argument);
    GArray *argument = add_argument(use);
    int depth = 0;
    while (take(e, close) && (depth += same(close->text, "(") - same(close->text, ")")) >= 0) {
        if (e->frames->len)
            macro_of(e, close);
        if (!depth && same(close->text, ",") && !(use->macro->variadic && use->arguments->len == wanted))
            argument = add_argument(use);
        else
            g_array_append_vals(argument, close, 1);
    }
    if (depth >= 0 && !e->depth && !e->stream->failure) {
        g_autofree char *cause =
            g_strdup_printf("a use of the macro %s is never closed", macro_name(use->macro));
        e->stream->failure = g_intern_string(cause);
    }
    use->omits_rest = use->arguments->len < wanted || (wanted == 1 && !argument->len);
    while (use->arguments->len < wanted)
        add_argument(use);
}

// Each place that takes the argument gets expansions of its own, but the same values of __COUNTER__.
static GArray *expand_argument(Expander *e, Argument *argument)
{
    const unsigned counter = e->counter;
    if (argument->was_expanded)
        e->counter = argument->counter;
    argument->counter = e->counter;
    GArray *result = expander_expand(e, argument->pieces);
    if (argument->was_expanded)
        e->counter = counter;
    argument->was_expanded = true;
    return result;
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
    expander_spend(e, text->len);
    hash.text = g_string_chunk_insert(e->sources->strings, text->str);
    hash.kind = TOKEN_STRING;
    hash.flags |= PIECE_STRUNG;
    g_hash_table_insert(e->stream->strung, (char *)hash.text, g_array_ref(argument));
    return hash;
}

// False if the two make no single token, as `::` and a name do. Visual C++ then keeps both.
static bool paste(Expander *e, Piece *left, const Piece *right)
{
    g_autofree char *text = g_strconcat(left->text, right->text, NULL);
    const size_t length = strlen(text);
    expander_spend(e, length);
    if (left->kind != TOKEN_NAME || name_length(text) < length) {
        g_autoptr(GArray) tokens = lex(text, length, e->sources->strings, NULL);
        if (tokens->len != 1)
            return false;
        left->kind = g_array_index(tokens, Token, 0).kind;
    }
    left->text = g_string_chunk_insert_const(e->sources->strings, text);
    left->flags = (left->flags & PIECE_SPACE) | PIECE_PASTED;
    return true;
}

static bool body_has(const Macro *macro, uint32_t at, const char *text)
{
    return at >= macro->body && at < macro->end && token_is(macro->outline, at, text);
}

static int parameter_at(const Macro *macro, uint32_t at)
{
    const Token *token = token_at(macro->outline, at);
    return at < macro->end && token->kind == TOKEN_NAME ? macro_parameter(macro, token->text) : -1;
}

// The `)` of the `__VA_OPT__(` at `at`; NOWHERE for any other token.
static uint32_t end_of_option(const Macro *macro, uint32_t at)
{
    bool opens = macro->variadic && body_has(macro, at, "__VA_OPT__") && body_has(macro, at + 1, "(");
    return opens ? token_partner(macro->outline, at + 1) : NOWHERE;
}

static GArray *substitute(Expander *e, const Use *use, uint32_t first, uint32_t end);

static GArray *substitute_option(Expander *e, const Use *use, uint32_t at, uint32_t end)
{
    expander_spend(e, end - at);
    g_autoptr(GArray) rest = expand_argument(e, argument_at(use, (int)use->macro->parameters->len - 1));
    return substitute(e, use, at + 2, rest->len ? end : at);
}

// What the body's token at `*at` turns into. `*at` moves to the last token that this takes.
static GArray *operand(Expander *e, const Use *use, uint32_t *at)
{
    const Macro *macro = use->macro;
    Piece piece = piece_of(macro->outline, *at, use->context);
    if (!use->arguments)
        return g_array_append_val(new_pieces(), piece);
    const bool quotes = same(piece.text, "#");
    const uint32_t name = *at + quotes, option_end = end_of_option(macro, name);
    const int parameter = parameter_at(macro, name);
    if (parameter < 0 && option_end == NOWHERE)
        return g_array_append_val(new_pieces(), piece);
    *at = parameter < 0 ? option_end : name;
    const bool as_written = quotes || body_has(macro, name - 1, "##") || body_has(macro, name + 1, "##");
    GArray *result = parameter < 0 ? substitute_option(e, use, name, option_end)
                     : as_written  ? g_array_copy(argument_at(use, parameter)->pieces)
                                   : expand_argument(e, argument_at(use, parameter));
    if (quotes) {
        piece = stringify(e, piece, result);
        g_array_unref(result);
        return g_array_append_val(new_pieces(), piece);
    }
    if (result->len) {
        Piece *start = &g_array_index(result, Piece, 0);
        start->flags = (start->flags & ~PIECE_SPACE) | piece.flags;
    }
    expander_spend(e, as_written ? result->len : 0);
    return result;
}

// The body's tokens [first, end), with the arguments in place.
static GArray *substitute(Expander *e, const Use *use, uint32_t first, uint32_t end)
{
    const Macro *macro = use->macro;
    GArray *result = new_pieces();
    bool has_left = false;
    for (uint32_t at = first; at < end && !e->stream->failure; at++) {
        bool joins = token_is(macro->outline, at, "##") && at + 1 < end;
        at += joins;
        bool is_rest = joins && macro->variadic && parameter_at(macro, at) == (int)macro->parameters->len - 1;
        if (!joins && parameter_at(macro, at) < 0 &&
            !among(token_at(macro->outline, at)->text, "# __VA_OPT__")) {
            const Piece plain = piece_of(macro->outline, at, use->context);
            g_array_append_val(result, plain);
            has_left = true;
            continue;
        }
        g_autoptr(GArray) next = operand(e, use, &at);
        Piece *left =
            joins && has_left && result->len ? &g_array_index(result, Piece, result->len - 1) : NULL;
        guint used = 0;
        if (left && is_rest && same(left->text, ",")) // GNU's `, ## __VA_ARGS__`
            g_array_set_size(result, result->len - use->omits_rest);
        else if (left && next->len)
            used = paste(e, left, &g_array_index(next, Piece, 0));
        if (next->len > used)
            g_array_append_vals(result, &g_array_index(next, Piece, used), next->len - used);
        has_left = next->len || left;
    }
    return result;
}

// As in GCC, a __LINE__ in a macro's body is that of the outermost macro's name.
static const char *value_of_place(Expander *e, const Piece *name, bool as_line)
{
    const Piece *written = piece_seen_from(e->stream, name, 0);
    SourceFile *file = written->outline->file;
    const Numbering *numbering = g_hash_table_lookup(e->numberings, written->outline);
    if (!as_line && numbering && numbering->name)
        return numbering->name;
    const int64_t line = file && as_line ? source_position(file, piece_token(written)->offset).line : 1;
    g_autofree char *path = g_strescape(file ? file->path : "", NULL);
    g_autofree char *text =
        as_line ? g_strdup_printf("%" G_GINT64_FORMAT, line + (numbering ? numbering->shift : 0))
                : g_strconcat("\"", path, "\"", NULL);
    return g_string_chunk_insert_const(e->sources->strings, text);
}

static bool is_pragma_operator(const Macro *macro)
{
    return !macro->outline->file && macro->parameters && among(macro_name(macro), "_Pragma __pragma");
}

static void obey_pragma_operator(Expander *e, const Use *use)
{
    g_autoptr(GArray) pieces = expand_argument(e, argument_at(use, 0));
    g_autoptr(GString) text = g_string_new(NULL);
    EACH_ITEM (Piece, piece, pieces)
        g_string_append(text, piece->text);
    if (text->len > 2 && text->str[0] == '"') {
        g_string_erase(g_string_truncate(text, text->len - 1), 0, 1);
        g_string_replace(text, "\\\"", "\"", 0);
    }
    e->obey_pragma(e->reader, text->str);
}

// The compiler's own macros are defined as text too, with a token that stands in for their value.
static GArray *replacement(Expander *e, const Use *use, const Piece *name)
{
    const Macro *macro = use->macro;
    // nvcc obeys a `#pragma` that a macro spells; to us it is nothing.
    if (body_has(macro, macro->body, "#") && body_has(macro, macro->body + 1, "pragma"))
        return new_pieces();
    if (use->arguments && is_pragma_operator(macro))
        obey_pragma_operator(e, use);
    GArray *result = substitute(e, use, macro->body, macro->end);
    if (macro->outline->file || result->len != 1)
        return result;
    Piece *value = &g_array_index(result, Piece, 0);
    if (among(name->text, "__LINE__ __FILE__")) {
        value->text = value_of_place(e, name, same(name->text, "__LINE__"));
    } else if (same(name->text, "__COUNTER__")) {
        g_autofree char *text = g_strdup_printf("%u", e->counter++);
        value->text = g_string_chunk_insert_const(e->sources->strings, text);
    }
    return result;
}

static bool expand(Expander *e, Macro *macro, const Piece *name)
{
    Expansion expansion = {macro, *name, *name, *name, e->output->len, false};
    Use use = {.macro = macro};
    if (macro->parameters) {
        // A pragma in an argument takes effect where the argument is put.
        if ((e->depth && is_pragma_operator(macro)) || !take(e, &expansion.open))
            return false;
        if (!same(expansion.open.text, "(")) {
            put_back(e, expansion.open);
            return false;
        }
        collect_arguments(e, &use, &expansion.close);
    }
    uint32_t context = use.context = e->stream->expansions->len;
    g_array_append_val(e->stream->expansions, expansion);
    uint32_t outermost = name->outermost            ? name->outermost
                         : e->depth && e->outermost ? e->outermost
                                                    : context;
    uint32_t enclosing = e->outermost;
    e->outermost = outermost;
    GArray *result = replacement(e, &use, name);
    g_clear_pointer(&use.arguments, g_array_unref);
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
        Macro *macro = macro_of(e, piece);
        if (!macro || !expand(e, macro, piece))
            return !e->stream->failure;
    }
    return false;
}
