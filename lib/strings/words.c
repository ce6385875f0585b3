#include "lib/strings/words.h"
#include "lib/pp/lexer.h"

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

size_t python_quotes(const char *quote)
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
        const size_t prefix = name <= 2 && strspn(text + at, "rRbBfFtTuU") == name ? name : 0;
        end = at + MAX(MAX(name, splice_length(text + at)), 1);
        if (text[at + prefix] == '"' || text[at + prefix] == '\'') {
            add_word(words, WORD_STRING, at, end = python_string_end(host, at + prefix), depth > 0);
        } else if (text[at] == '#') {
            end = at + strcspn(text + at, "\r\n");
        } else if (text[at] == ';' || (!depth && (text[at] == '\n' || text[at] == '\r'))) {
            add_word(words, WORD_STATEMENT_END, at, end, false);
        } else if (!g_ascii_isspace(text[at]) && text[at] != '\\') {
            depth += (strchr("([{", text[at]) != NULL) - (depth && strchr(")]}", text[at]));
            end += strchr("+%=!<>", text[at]) && text[at + 1] == '=';
            add_word(words, name ? WORD_NAME : WORD_SIGN, at, end, depth > 0);
        }
    }
    return words;
}

const Word *word_at(const Reader *r, guint index)
{
    static const Word nothing = {WORD_STATEMENT_END, 0, 0, false};
    return index < r->words->len ? &g_array_index(r->words, Word, index) : &nothing;
}

bool word_is(const Reader *r, guint index, const char *choices)
{
    const Word *word = word_at(r, index);
    char spelling[sizeof "safe_substitute"] = "";
    if (word->kind != WORD_STRING && word->end - word->start < sizeof spelling)
        memcpy(spelling, r->host->text + word->start, word->end - word->start);
    return among(spelling, choices);
}

Reader reader_of(SourceFile *host)
{
    return (Reader){host, (host->language == LANGUAGE_PYTHON ? words_of_python : words_of_c)(host)};
}
