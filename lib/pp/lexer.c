// The scanner looks through line splices, so a token's text may be shorter than its bytes.
#include "lib/pp/lexer.h"

typedef struct {
    const char *text;
    size_t size, at;
    GString *word;
} Scanner;

size_t splice_length(const char *text)
{
    if (text[0] != '\\')
        return 0;
    size_t end = 1 + strspn(text + 1, " \t");
    if (text[end] == '\r')
        return end + 1 + (text[end + 1] == '\n');
    return text[end] == '\n' ? end + 1 : 0;
}

size_t wide_space_length(const char *text)
{
    if (!(*text & 0x80))
        return 0;
    gunichar c = g_utf8_get_char_validated(text, -1);
    if (!g_unichar_validate(c) ||
        !(g_unichar_isspace(c) || g_unichar_type(c) == G_UNICODE_FORMAT || c == 0x85))
        return 0;
    return (size_t)g_unichar_to_utf8(c, NULL);
}

static size_t past_splices(const Scanner *s, size_t at)
{
    for (size_t skip; at < s->size && s->text[at] == '\\' && (skip = splice_length(s->text + at));)
        at += skip;
    return at;
}

static char peek(const Scanner *s, int ahead)
{
    size_t at = past_splices(s, s->at);
    while (ahead-- > 0 && at < s->size)
        at = past_splices(s, at + 1);
    return (char)(at < s->size ? s->text[at] : '\0');
}

static bool at_end(const Scanner *s)
{
    return past_splices(s, s->at) >= s->size;
}

static void take(Scanner *s)
{
    s->at = past_splices(s, s->at);
    if (s->at < s->size)
        g_string_append_c(s->word, s->text[s->at++]);
}

static bool is_line_end(char c)
{
    return c == '\n' || c == '\r';
}

static void skip_line_comment(Scanner *s)
{
    size_t start = s->at;
    while ((s->at += strcspn(s->text + s->at, "\\\r\n")) < s->size && !is_line_end(s->text[s->at])) {
        size_t splice = splice_length(s->text + s->at);
        // In Shift-JIS and GBK the second byte of a letter can be that of a backslash.
        if (splice && s->at > start && (unsigned char)s->text[s->at - 1] > 0x80 &&
            !g_utf8_validate_len(s->text + start, s->at - start, NULL))
            splice = 0;
        s->at += splice ? splice : 1;
        if (splice)
            start = s->at;
    }
}

static void skip_block_comment(Scanner *s)
{
    take(s);
    take(s);
    for (const char *star; (star = memchr(s->text + s->at, '*', s->size - s->at));) {
        s->at = (size_t)(star - s->text) + 1;
        if (peek(s, 0) == '/') {
            take(s);
            return;
        }
    }
    s->at = s->size;
}

// An unclosed quote, as prose under `#if 0` has, ends with its line.
static void take_quoted(Scanner *s)
{
    char quote = peek(s, 0);
    take(s);
    while (!at_end(s) && !is_line_end(peek(s, 0))) {
        char c = peek(s, 0);
        take(s);
        if (c == quote)
            return;
        if (c == '\\' && !is_line_end(peek(s, 0)))
            take(s);
    }
}

static void take_raw_string(Scanner *s)
{
    enum { LONGEST_DELIMITER = 16 };
    s->at = past_splices(s, s->at);
    const char *quote = s->text + s->at;
    const char *open = memchr(quote, '(', MIN(s->size - s->at, (size_t)LONGEST_DELIMITER + 2));
    if (!open) {
        take_quoted(s);
        return;
    }
    g_autofree char *closer = g_strdup_printf(")%.*s\"", (int)(open - quote - 1), quote + 1);
    const char *close = memmem(open, s->size - (size_t)(open - s->text), closer, strlen(closer));
    size_t end = close ? (size_t)(close - s->text) + strlen(closer) : s->size;
    g_string_append_len(s->word, quote, (gssize)(end - s->at));
    s->at = end;
}

static void take_name(Scanner *s)
{
    while (is_name_byte(peek(s, 0))) {
        size_t start = s->at = past_splices(s, s->at);
        while (s->at < s->size && is_name_byte(s->text[s->at]))
            s->at++;
        g_string_append_len(s->word, s->text + start, (gssize)(s->at - start));
    }
}

static void take_number(Scanner *s)
{
    for (char last = 0, c = peek(s, 0);; last = c, c = peek(s, 0)) {
        bool sign = (c == '+' || c == '-') && last && strchr("eEpP", last);
        if (!is_name_byte(c) && c != '.' && !sign && !(c == '\'' && g_ascii_isalnum(peek(s, 1))))
            return;
        take(s);
    }
}

static void take_punctuator(Scanner *s)
{
    char next[] = {peek(s, 0), peek(s, 1), peek(s, 2), 0};
    int length = 1;
    if (next[1] && !is_name_byte(next[1]) && next[1] != ' ' && strchr("<>=.*+-&|:#", next[1])) {
        if (next[2] && next[2] != ' ' && among(next, "<<< >>> <<= >>= ... ->*"))
            length = 3;
        next[2] = 0;
        if (length == 1 && among(next, "<< >> <= >= == != && || ++ -- += -= *= /= %= &= |= ^= -> :: ## .*"))
            length = 2;
    }
    while (length--)
        take(s);
}

static TokenKind take_token(Scanner *s)
{
    char c = peek(s, 0);
    if (g_ascii_isdigit(c) || (c == '.' && g_ascii_isdigit(peek(s, 1)))) {
        take_number(s);
        return TOKEN_NUMBER;
    }
    if (is_name_byte(c)) {
        take_name(s);
        c = peek(s, 0);
        if (c == '"' && among(s->word->str, "R LR uR UR u8R")) {
            take_raw_string(s);
            return TOKEN_STRING;
        }
        if ((c != '"' && c != '\'') || !among(s->word->str, "L u U u8"))
            return TOKEN_NAME;
    }
    if (c == '"' || c == '\'') {
        take_quoted(s);
        return c == '"' ? TOKEN_STRING : TOKEN_CHARACTER;
    }
    take_punctuator(s);
    return TOKEN_PUNCTUATOR;
}

GArray *lex(const char *text, size_t size, GStringChunk *strings, GArray *comments)
{
    GArray *tokens = g_array_new(FALSE, FALSE, sizeof(Token));
    g_autoptr(GString) word = g_string_new(NULL);
    Scanner s = {text, size, size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0, word};
    const char *single_bytes[UCHAR_MAX + 1] = {0}; // half of all tokens; this spares them the hash table
    Token next = {.starts_line = true};
    while ((s.at = past_splices(&s, s.at)) < size) {
        size_t start = s.at;
        char c = text[start];
        if (g_ascii_isspace(c) || c == '\v' || c == '\0') {
            s.at++;
            next.after_space = true;
            if (is_line_end(c))
                next = (Token){.starts_line = true, .after_space = true};
        } else if (c == '/' && (peek(&s, 1) == '/' || peek(&s, 1) == '*')) {
            (peek(&s, 1) == '/' ? skip_line_comment : skip_block_comment)(&s);
            next.after_space = true;
            Comment comment = {(uint32_t)start, (uint32_t)(s.at - start)};
            if (comments)
                g_array_append_val(comments, comment);
        } else {
            g_string_truncate(word, 0);
            next.kind = take_token(&s);
            const char **known = word->len == 1 ? &single_bytes[(guchar)c] : NULL;
            next.text = known && *known ? *known : g_string_chunk_insert_const(strings, word->str);
            if (known)
                *known = next.text;
            next.offset = (uint32_t)start;
            next.length = (uint32_t)(s.at - start);
            next.in_directive |= next.starts_line && same(next.text, "#");
            g_array_append_val(tokens, next);
            next = (Token){.in_directive = next.in_directive};
        }
    }
    return tokens;
}
