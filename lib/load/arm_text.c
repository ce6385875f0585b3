// An arm's tokens are indexed as if they were a stream, with its inner arms one after another.
#include "lib/load/arm_text.h"
#include "lib/cuda/primitives.h"
#include "lib/load/macro_declared.h"
#include "lib/model/model.h"
#include "lib/pp/expander.h"
#include "lib/pp/worlds.h"

struct ArmTexts {
    Sources *sources;
    GHashTable *known; // Arm * -> ArmText *
};

static void arm_text_free(gpointer data)
{
    ArmText *text = data;
    GPtrArray *arrays[] = {text->declared, text->macros, text->bodies, text->mentioned, text->included};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_ptr_array_unref(arrays[i]);
    g_hash_table_unref(text->writers);
    g_free(text);
}

ArmTexts *arm_texts_new(Sources *sources)
{
    ArmTexts texts = {sources, g_hash_table_new_full(NULL, NULL, NULL, arm_text_free)};
    return g_memdup2(&texts, sizeof texts);
}

void arm_texts_free(ArmTexts *texts)
{
    g_hash_table_unref(texts->known);
    g_free(texts);
}

bool may_read_y_or_z(const char *word, const char *next, const char *after)
{
    if (*word == '"')
        return strstr(word, "tid.y") || strstr(word, "tid.z");
    return among(word, "threadIdx blockDim") ? !same(next, ".") || !same(after, "x")
                                             : same(word, "this_thread_block");
}

bool may_wait(const char *word)
{
    return *word == '"' ? strstr(word, "bar") != NULL : builtin_find(word) == BUILTIN_BARRIER;
}

bool may_defeat_const(const Stream *stream, uint32_t at)
{
    if (!piece_is(stream, at, ")"))
        return piece_is(stream, at, "const_cast") ||
               (piece_is(stream, at, "mutable") && !among(piece_text(stream, at - 1), ") ]"));
    const uint32_t open = piece_partner(stream, at);
    const bool casts_object = piece_is(stream, at - 1, "&") ||
                              (piece_is(stream, at - 1, "*") && among(piece_text(stream, at + 1), "& this"));
    return casts_object && piece_at(stream, open - 1)->kind != TOKEN_NAME &&
           !piece_is(stream, open + 1, "const");
}

unsigned writable_parameters(const Stream *stream, const Item *function)
{
    const uint32_t open = piece_find(stream, function->name, function->last, "(");
    if (piece_partner(stream, open) == NOWHERE) // in an arm whose brackets do not pair up
        return ~0U;
    g_autoptr(GArray) parameters = parameters_of(stream, open, piece_partner(stream, open));
    unsigned bits = 0;
    for (guint i = 0; i < parameters->len; i++) {
        const Parameter *parameter = &g_array_index(parameters, Parameter, i);
        const uint32_t sign = piece_find(stream, parameter->first, parameter->equals, "& &&");
        if (sign < parameter->equals && piece_find(stream, parameter->first, sign, "const") == sign)
            bits |= 1U << MIN(i, 31);
    }
    return bits;
}

// No call names an operator, so it stands for the types that it takes.
static void add_operands(ArmText *text, const Stream *stream, const Item *item)
{
    for (uint32_t at = item->name; at < MIN(item->body, item->last); at++)
        if (piece_at(stream, at)->kind == TOKEN_NAME && !is_keyword(piece_text(stream, at)) &&
            among(piece_text(stream, at - 1), "( , const ::") && !piece_is(stream, at + 1, "::"))
            g_ptr_array_add(text->declared, (char *)piece_text(stream, at));
}

// As in `Flag (isnan)(float x)`.
static bool is_bracketed_name(const Stream *stream, uint32_t at)
{
    return piece_is(stream, at - 1, "(") && piece_is(stream, at + 1, ")") && piece_is(stream, at + 2, "(");
}

static void add_declared(ArmTexts *texts, ArmText *text, const Index *index, const Item *item)
{
    g_ptr_array_extend(text->declared, item->defines, NULL, NULL);
    bool is_operator =
        !item->parent && !item->is_plain_host && piece_is(index->stream, item->name, "operator");
    if (is_operator)
        add_operands(text, index->stream, item);
    text->shapes_class |=
        is_operator || (!item->parent && item->kind == ITEM_OTHER && item->name == NOWHERE &&
                        !item->is_alias && !item->is_static && item->defines->len);
    char *name = (char *)piece_text(index->stream, item->name);
    if (item->name != NOWHERE && item->kind != ITEM_CLASS)
        g_hash_table_insert(text->writers, name,
                            GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(text->writers, name)) |
                                             writable_parameters(index->stream, item)));
    text->uses_namespace |= piece_is(index->stream, item->first, "using") &&
                            piece_is(index->stream, item->first + 1, "namespace");
    text->shapes_class |= add_macro_declared(texts->sources, index->stream, item, text) && !item->parent;
    // After a macro's use without a semicolon, a class passes for a function's body.
    const Stream *stream = index->stream;
    const bool hides_items =
        item->kind == ITEM_FUNCTION &&
        piece_find(stream, item->name, item->body, "struct class union enum extern") < item->body;
    for (uint32_t at = item->first; at <= item->last && (hides_items || at < item->body); at++)
        if (piece_at(stream, at)->kind == TOKEN_NAME && !is_keyword(piece_text(stream, at)) &&
            (hides_items || (at < item->value && is_bracketed_name(stream, at))))
            g_ptr_array_add(text->declared, (char *)piece_text(stream, at));
}

static void read_directive(Sources *sources, ArmText *text, const Outline *outline, uint32_t hash)
{
    Macro *macro = token_is(outline, hash + 1, "define") ? macro_around(outline, hash + 2) : NULL;
    if (macro)
        g_ptr_array_add(text->bodies, macro);
    if (macro || token_is(outline, hash + 1, "undef"))
        g_ptr_array_add(text->macros, (char *)token_at(outline, hash + 2)->text);
    const char *quoted = token_at(outline, hash + 4)->text;
    g_autofree char *restored = token_is(outline, hash + 2, "pop_macro") && *quoted
                                    ? g_strndup(quoted + 1, name_length(quoted + 1))
                                    : NULL;
    if (restored)
        g_ptr_array_add(text->macros, g_string_chunk_insert_const(sources->strings, restored));
}

static void read_includes(ArmTexts *texts, ArmText *text, Outline *outline, uint32_t arm)
{
    EACH (Include, include, outline->includes) {
        uint32_t own = token_at(outline, include->hash)->arm;
        SourceFile *file =
            include->name && outline->file && arm_within(outline, own, arm) &&
                    !arm_kept_because(texts->sources, outline, own)
                ? sources_include(texts->sources, outline->file, include->name, include->quoted, NULL)
                : NULL;
        if (file && sources_outline(texts->sources, file))
            g_ptr_array_add(text->included, file);
    }
}

static ArmText *read_arm(ArmTexts *texts, Outline *outline, uint32_t arm)
{
    ArmText *text = g_new(ArmText, 1);
    *text = (ArmText){.declared = g_ptr_array_new(),
                      .macros = g_ptr_array_new(),
                      .bodies = g_ptr_array_new(),
                      .mentioned = g_ptr_array_new(),
                      .included = g_ptr_array_new(),
                      .writers = g_hash_table_new(NULL, NULL)};
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (uint32_t at = arm_at(outline, arm)->body; at < arm_at(outline, arm)->end; at++) {
        const Token *token = token_at(outline, at);
        if (token->arm != arm && arm_kept_because(texts->sources, outline, token->arm))
            continue;
        text->reads_y_or_z |=
            may_read_y_or_z(token->text, token_at(outline, at + 1)->text, token_at(outline, at + 2)->text);
        text->waits |= may_wait(token->text);
        if (token->in_directive && token->starts_line)
            read_directive(texts->sources, text, outline, at);
        if (token->in_directive)
            continue;
        Piece piece = piece_of(outline, at, 0);
        g_array_append_val(pieces, piece);
        if (token->kind == TOKEN_NAME && g_hash_table_add(seen, (char *)token->text))
            g_ptr_array_add(text->mentioned, (char *)token->text);
    }
    Piece end = piece_of(outline, outline->count, 0);
    g_array_append_val(pieces, end);
    Stream stream = {.pieces = (Piece *)(void *)pieces->data, .count = pieces->len - 1};
    stream_match_brackets(&stream);
    // Brackets that do not pair up may enclose anything, so then every name counts as if it stood outside.
    for (uint32_t at = 0; stream.unbalanced != NOWHERE && at < stream.count; at++)
        stream.pieces[at].partner = NOWHERE;
    for (uint32_t at = 0; at < stream.count; at++)
        text->defeats_const |= may_defeat_const(&stream, at);
    Index *index = index_new(&stream);
    EACH (Item, item, index->items)
        add_declared(texts, text, index, item);
    index_free(index);
    read_includes(texts, text, outline, arm);
    return text;
}

static ArmText *text_of(ArmTexts *texts, Outline *outline, uint32_t arm)
{
    ArmText *text = g_hash_table_lookup(texts->known, arm_at(outline, arm));
    if (!text)
        g_hash_table_insert(texts->known, arm_at(outline, arm), text = read_arm(texts, outline, arm));
    return text;
}

GPtrArray *arm_texts_of(ArmTexts *texts, Outline *outline, uint32_t arm, GHashTable *except)
{
    GPtrArray *all = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_ptr_array_add(all, text_of(texts, outline, arm));
    EACH (ArmText, text, all)
        EACH (SourceFile, file, text->included)
            if (!g_hash_table_contains(except, file->outline) && g_hash_table_add(seen, file))
                g_ptr_array_add(all, text_of(texts, file->outline, 0));
    return all;
}
