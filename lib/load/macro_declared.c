// Arguments are not matched with parameters: any word that a use is given may stand for any of them.
#include "lib/load/macro_declared.h"
#include "lib/limits.h"

typedef struct {
    Sources *sources;
    ArmText *text;
    GPtrArray *words; // of the use's arguments, and of those of the macros that it uses
    GHashTable *read; // the name of a macro -> one more than the number of words with which it was read
    bool has_operator;
} Reading;

static bool is_plain_name(const Token *token)
{
    return token->kind == TOKEN_NAME && !is_keyword(token->text);
}

// A name in capitals with arguments is taken for a macro from a missing header.
static bool may_be_macro(Sources *sources, const char *name, const char *next)
{
    return sources_definitions(sources, name)->len || (same(next, "(") && !strpbrk(name, G_CSET_a_2_z));
}

// Each name that the chain of `##` which starts at `at` can make. Returns its last token.
static uint32_t read_pasted(Reading *r, const Macro *macro, uint32_t at)
{
    g_autoptr(GPtrArray) made = g_ptr_array_new();
    g_ptr_array_add(made, "");
    for (;; at += 2) {
        const char *operand = token_at(macro->outline, at)->text;
        g_autoptr(GPtrArray) own = g_ptr_array_new();
        g_ptr_array_add(own, (char *)operand);
        g_autoptr(GPtrArray) starts = g_steal_pointer(&made);
        made = g_ptr_array_new();
        EACH (const char, start, starts) {
            EACH (const char, word, macro_parameter(macro, operand) < 0 ? own : r->words) {
                g_autofree char *joined = g_strconcat(start, word, NULL);
                r->text->declares_any |= (int)made->len >= limits[LIMIT_PASTED_NAMES];
                if (!r->text->declares_any)
                    g_ptr_array_add(made, g_string_chunk_insert_const(r->sources->strings, joined));
            }
        }
        if (at + 2 >= macro->end || !token_is(macro->outline, at + 1, "##"))
            break;
    }
    g_ptr_array_extend(r->text->declared, made, NULL, NULL);
    return at;
}

// Whether the macro may spell its arguments outside attributes and the bodies of functions.
static bool read_macro(Reading *r, const char *name);

// The use of a macro at `at` in another's body. Returns as read_macro() does.
static bool read_inner_use(Reading *r, const Macro *macro, uint32_t at)
{
    const Outline *outline = macro->outline;
    const uint32_t close =
        token_is(outline, at + 1, "(") ? MIN(token_partner(outline, at + 1), macro->end) : at;
    g_autoptr(GPtrArray) given = g_ptr_array_new();
    for (uint32_t word = at + 2; word < close; word++)
        if (is_plain_name(token_at(outline, word)) &&
            macro_parameter(macro, token_at(outline, word)->text) < 0)
            g_ptr_array_add(given, (char *)token_at(outline, word)->text);
    EACH (char, word, given)
        if (!g_ptr_array_find(r->words, word, NULL))
            g_ptr_array_add(r->words, word);
    const bool shows_arguments = read_macro(r, token_at(outline, at)->text);
    if (shows_arguments)
        g_ptr_array_extend(r->text->declared, given, NULL, NULL);
    return shows_arguments;
}

static bool is_given_a_macro(const Reading *r)
{
    EACH (const char, word, r->words)
        EACH (Macro, macro, sources_definitions(r->sources, word))
            if (macro->parameters)
                return true;
    return false;
}

// No call names an operator, so it stands for the types that it takes.
static void add_operands(Reading *r, const Macro *macro, uint32_t at)
{
    const Outline *outline = macro->outline;
    r->has_operator = true;
    for (; at < macro->end && !among(token_at(outline, at)->text, "{ ;"); at++)
        if (is_plain_name(token_at(outline, at)) && among(token_at(outline, at - 1)->text, "( , const ::") &&
            !token_is(outline, at + 1, "::") && macro_parameter(macro, token_at(outline, at)->text) < 0)
            g_ptr_array_add(r->text->declared, (char *)token_at(outline, at)->text);
}

// Whether the tokens around a name are those of a declaration.
static bool is_declared_at(const Macro *macro, uint32_t at)
{
    const Outline *outline = macro->outline;
    const char *before = token_at(outline, at - 1)->text, *next = token_at(outline, at + 1)->text,
               *after = token_at(outline, at + 2)->text;
    bool specialises = among(before, "struct class");
    for (uint32_t earlier = macro->body; earlier < at && same(next, "<"); earlier++)
        specialises |= token_is(outline, earlier, "template") && token_is(outline, earlier + 2, ">");
    return among(next, "( = { ; [ :") || (among(before, "{ ,") && among(next, ", }")) ||
           (same(next, ")") && among(after, "( [")) || (same(next, "::") && same(after, "operator")) ||
           (same(next, "<") && specialises);
}

static bool read_definition(Reading *r, const Macro *macro)
{
    const Outline *outline = macro->outline;
    bool shows_arguments = false;
    for (uint32_t at = macro->body; at < macro->end; at++) {
        const Token *token = token_at(outline, at);
        const char *next = at + 1 < macro->end ? token_at(outline, at + 1)->text : "";
        bool is_attribute =
            among(token->text, "__attribute__ __declspec __align__ alignas __launch_bounds__ _Pragma");
        if ((is_attribute && same(next, "(")) || (among(token->text, ") const") && same(next, "{"))) {
            uint32_t close = token_partner(outline, at + 1);
            at = close < macro->end ? close : at;
        } else if (same(next, "##")) {
            at = read_pasted(r, macro, at);
        } else if (macro_parameter(macro, token->text) >= 0) {
            shows_arguments = true;
            if (same(next, "(") && is_given_a_macro(r))
                read_inner_use(r, macro, at);
        } else if (is_plain_name(token) && may_be_macro(r->sources, token->text, next)) {
            // An alias hands on the arguments that follow it.
            shows_arguments |= read_inner_use(r, macro, at) && !macro->parameters;
        } else if (same(token->text, "operator")) {
            add_operands(r, macro, at);
        } else if (is_plain_name(token) && is_declared_at(macro, at)) {
            g_ptr_array_add(r->text->declared, (char *)token->text);
        }
    }
    return shows_arguments;
}

static bool read_macro(Reading *r, const char *name)
{
    const GPtrArray *definitions = sources_definitions(r->sources, name);
    // With further words, it may paste further names.
    if (!definitions->len || GPOINTER_TO_UINT(g_hash_table_lookup(r->read, name)) > r->words->len)
        return true;
    g_hash_table_insert(r->read, (char *)name, GUINT_TO_POINTER(r->words->len + 1));
    bool shows_arguments = false;
    EACH (Macro, macro, definitions)
        shows_arguments |= read_definition(r, macro);
    return shows_arguments;
}

bool add_macro_declared(Sources *sources, const Stream *stream, const Item *item, ArmText *text)
{
    GPtrArray *declared = text->declared;
    const guint known = declared->len;
    bool has_operator = false;
    const uint32_t end = MIN(MIN(item->body, item->value), item->last + 1);
    for (uint32_t at = item->first; at < end; at++) {
        const Piece *piece = piece_at(stream, at);
        const uint32_t partner = piece_partner(stream, at);
        at = partner != NOWHERE && partner > at ? partner : at;
        if (piece->kind != TOKEN_NAME || is_keyword(piece->text) ||
            !may_be_macro(sources, piece->text, piece_text(stream, at + 1)))
            continue;
        g_autoptr(GPtrArray) words = g_ptr_array_new();
        g_autoptr(GHashTable) read = g_hash_table_new(NULL, NULL);
        const uint32_t close =
            piece_is(stream, at + 1, "(") ? MIN(piece_partner(stream, at + 1), item->last + 1) : at;
        for (uint32_t word = at + 2; word < close; word++)
            if (is_name_byte(*piece_text(stream, word)) && !is_keyword(piece_text(stream, word)))
                g_ptr_array_add(words, (char *)piece_text(stream, word));
        Reading reading = {sources, text, words, read, false};
        for (guint given = words->len, i = read_macro(&reading, piece->text) ? 0 : given; i < given; i++) {
            g_ptr_array_add(declared, words->pdata[i]);
            read_macro(&reading, words->pdata[i]);
        }
        has_operator |= reading.has_operator;
    }
    return has_operator || declared->len > known;
}
