// Both languages are first cut into the same kind of words. Literals that stand side by side, or with `+` or
// `<<` between them, are one text.
#include "lib/pp/lexer.h"
#include "lib/strings/strings.h"

typedef enum { WORD_STRING, WORD_NAME, WORD_SIGN, WORD_STATEMENT_END } WordKind;

typedef struct {
    WordKind kind;
    uint32_t start, end;
    bool may_break_line; // a line end before it would not end its statement
} Word;

typedef struct {
    SourceFile *host;
    GArray *words;
} Reader;

static void add_word(GArray *words, WordKind kind, size_t start, size_t end, bool may_break_line)
{
    g_array_append_vals(words, &(Word){kind, (uint32_t)start, (uint32_t)end, may_break_line}, 1);
}

static GArray *words_of_c(const SourceFile *host)
{
    GArray *words = g_array_new(FALSE, FALSE, sizeof(Word));
    GStringChunk *strings = g_string_chunk_new(1 << 12);
    g_autoptr(GArray) tokens = lex(host->text, host->size, strings, NULL);
    bool in_directive = false;
    EACH_ITEM (Token, token, tokens) {
        if (token->starts_line && (in_directive || token->in_directive))
            add_word(words, WORD_STATEMENT_END, token->offset, token->offset, false);
        in_directive = token->in_directive;
        const WordKind kind = token->kind == TOKEN_STRING       ? WORD_STRING
                              : same(token->text, ";")          ? WORD_STATEMENT_END
                              : token->kind == TOKEN_PUNCTUATOR ? WORD_SIGN
                                                                : WORD_NAME;
        add_word(words, kind, token->offset, token->offset + token->length, !in_directive);
    }
    g_string_chunk_free(strings);
    return words;
}

static size_t python_quotes(const char *quote)
{
    return quote[1] == *quote && quote[2] == *quote ? 3 : 1;
}

// The offset after the string whose quotes open at `at`. One that is not closed ends with its line.
static size_t python_string_end(const SourceFile *host, size_t at)
{
    const char *opener = host->text + at;
    const size_t quotes = python_quotes(opener);
    for (at += quotes; at < host->size && (quotes == 3 || !strchr("\r\n", host->text[at]));) {
        if (strncmp(host->text + at, opener, quotes) == 0)
            return at + quotes;
        at += host->text[at] == '\\' ? MAX(splice_length(host->text + at), 2) : 1;
    }
    return MIN(at, host->size);
}

static GArray *words_of_python(const SourceFile *host)
{
    GArray *words = g_array_new(FALSE, FALSE, sizeof(Word));
    const char *text = host->text;
    int depth = 0;
    for (size_t at = 0, end; at < host->size; at = end) {
        const size_t name = name_length(text + at);
        const size_t prefix = name <= 2 && strspn(text + at, "rRbBfFuU") == name ? name : 0;
        end = at + MAX(MAX(name, splice_length(text + at)), 1);
        if (text[at + prefix] == '"' || text[at + prefix] == '\'') {
            add_word(words, WORD_STRING, at, end = python_string_end(host, at + prefix), depth > 0);
        } else if (text[at] == '#') {
            end = at + strcspn(text + at, "\r\n");
        } else if (text[at] == ';' || (!depth && (text[at] == '\n' || text[at] == '\r'))) {
            add_word(words, WORD_STATEMENT_END, at, end, false);
        } else if (!g_ascii_isspace(text[at]) && text[at] != '\\') {
            depth += (strchr("([{", text[at]) != NULL) - (depth && strchr(")]}", text[at]));
            end += text[at] == '+' && text[at + 1] == '=';
            add_word(words, name ? WORD_NAME : WORD_SIGN, at, end, depth > 0);
        }
    }
    return words;
}

static const Word *word_at(const Reader *r, guint index)
{
    static const Word nothing = {WORD_STATEMENT_END, 0, 0, false};
    return index < r->words->len ? &g_array_index(r->words, Word, index) : &nothing;
}

static bool word_is(const Reader *r, guint index, const char *choices)
{
    const Word *word = word_at(r, index);
    char spelling[sizeof "format"] = "";
    if (word->kind != WORD_STRING && word->end - word->start < sizeof spelling)
        memcpy(spelling, r->host->text + word->start, word->end - word->start);
    return among(spelling, choices);
}

static Quoted read_quoted(const Reader *r, const Word *word)
{
    const char *first = r->host->text + word->start, *quote = first + strcspn(first, "\"'");
    const size_t prefix = (size_t)(quote - first), length = word->end - word->start - prefix;
    Quoted part = {.first = word->start, .last = word->end};
    size_t opener = 1;
    if (r->host->language == LANGUAGE_PYTHON) {
        opener = python_quotes(quote);
        part.is_raw = strcspn(first, "rR") < prefix;
        part.is_interpolated = strcspn(first, "fF") < prefix;
    } else if (prefix && quote[-1] == 'R') {
        opener = strcspn(quote, "(") + 1;
        part.is_raw = true;
    }
    opener = MIN(opener, length);
    part.is_long = opener > 1;
    part.start = (uint32_t)(word->start + prefix + opener);
    part.end = length >= 2 * opener ? (uint32_t)(word->end - opener) : word->end;
    return part;
}

// The literal that goes on after the one at `index`, or 0.
static guint next_part(const Reader *r, guint index, bool *after_operand)
{
    const bool is_joined = word_is(r, index + 1, "+ <<");
    guint at = index + 1 + is_joined;
    *after_operand = word_at(r, at)->kind != WORD_STRING;
    if (!*after_operand)
        return at;
    for (int depth = 0; word_at(r, at)->kind == WORD_NAME || word_at(r, at)->kind == WORD_SIGN; at++) {
        const bool opens = word_is(r, at, "( ["), closes = word_is(r, at, ") ]");
        if (!depth && is_joined && word_is(r, at, "+ <<") && word_at(r, at + 1)->kind == WORD_STRING)
            return at + 1;
        if (!depth && !opens && word_at(r, at)->kind == WORD_SIGN &&
            !(is_joined && word_is(r, at, ". -> :: + <<")))
            return 0;
        depth += opens - closes;
        // In C, a macro may stand between two literals.
        if (!depth && !is_joined && word_at(r, at + 1)->kind == WORD_STRING)
            return r->host->language == LANGUAGE_C_FAMILY ? at + 1 : 0;
    }
    return 0;
}

static StringFormat format_after(const Reader *r, guint index)
{
    if (word_is(r, index + 1, "%"))
        return FORMAT_PERCENT;
    return word_is(r, index + 1, ".") && word_is(r, index + 2, "format") ? FORMAT_BRACES : FORMAT_NONE;
}

static void note_indent(const Reader *r, CudaString *string, const Word *word)
{
    const size_t line = source_position(r->host, word->start).line_start;
    const size_t blanks = strspn(r->host->text + line, " \t");
    if (!string->aligned_with && word->may_break_line && line + blanks == word->start)
        string->aligned_with = word->start;
}

// Returns the last literal that it has taken.
static guint read_parts(const Reader *r, CudaString *string, guint index)
{
    bool after_operand = false, has_operator = false;
    for (guint next = index;; index = next) {
        Quoted part = read_quoted(r, word_at(r, index));
        part.after_operand = after_operand;
        g_array_append_val(string->parts, part);
        next = next_part(r, index, &after_operand);
        guint last = next;
        while (next && word_at(r, last + 1)->kind == WORD_STRING)
            last++;
        // In `"a" + "b" % x`, only the second is formatted.
        if (!next || (next > index + 1 && format_after(r, last)))
            break;
        has_operator |= next > index + 1;
        note_indent(r, string, word_at(r, next));
    }
    if (!string->aligned_with && word_at(r, index)->may_break_line && string->parts->len == 1)
        string->aligned_with = word_at(r, index)->start;
    string->format = has_operator ? FORMAT_NONE : format_after(r, index);
    return index;
}

GPtrArray *literals_find(SourceFile *host)
{
    g_autoptr(GArray) words = (host->language == LANGUAGE_PYTHON ? words_of_python : words_of_c)(host);
    const Reader r = {host, words};
    GPtrArray *literals = g_ptr_array_new_with_free_func((GDestroyNotify)cuda_string_free);
    for (guint at = 0; at < words->len; at++) {
        if (word_at(&r, at)->kind != WORD_STRING)
            continue;
        CudaString *string = g_new(CudaString, 1);
        *string = (CudaString){.host = host,
                               .parts = g_array_new(FALSE, FALSE, sizeof(Quoted)),
                               .follows_text = word_is(&r, at - 1, "+ += <<")};
        at = read_parts(&r, string, at);
        g_ptr_array_add(literals, string);
    }
    return literals;
}
