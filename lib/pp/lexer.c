// The scanner looks through line splices, so a token's text may be shorter than its bytes. So it is for a
// digraph, which gets the text of the sign that it stands for, and for a launch bracket with spaces in it.
#include "lib/pp/lexer.h"

typedef struct {
    const char *text;
    size_t size, at;
    GString *word;
    const char *previous; // the text of the last token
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
    if (*text == '\xa0') // Latin-1's no-break space
        return 1;
    gunichar c = g_utf8_get_char_validated(text, -1);
    if (!g_unichar_validate(c) ||
        !(g_unichar_isspace(c) || g_unichar_type(c) == G_UNICODE_FORMAT || c == 0x85))
        return 0;
    return (size_t)g_unichar_to_utf8(c, NULL);
}

size_t name_length(const char *text)
{
    size_t length = 0;
    while (is_name_byte(text[length]) && !(text[length] & 0x80 && wide_space_length(text + length)))
        if (text[length++] & 0x80)
            while ((text[length] & 0xc0) == 0x80)
                length++;
    return length;
}

const char *operator_of_word(const char *word)
{
    static const char *const pairs[][2] = {
        {"and", "&&"}, {"or", "||"},   {"not", "!"},     {"not_eq", "!="}, {"bitand", "&"}, {"bitor", "|"},
        {"xor", "^"},  {"compl", "~"}, {"and_eq", "&="}, {"or_eq", "|="},  {"xor_eq", "^="}};
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        if (same(word, pairs[i][0]))
            return pairs[i][1];
    return word;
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
    for (size_t start, length; (length = name_length(s->text + (start = past_splices(s, s->at))));) {
        g_string_append_len(s->word, s->text + start, (gssize)length);
        s->at = start + length;
    }
}

static void take_number(Scanner *s)
{
    for (char last = 0, c = peek(s, 0);; last = c, c = peek(s, 0)) {
        bool sign = (c == '+' || c == '-') && last && strchr("eEpP", last);
        if ((!is_name_byte(c) || c & 0x80) && c != '.' && !sign &&
            !(c == '\'' && g_ascii_isalnum(peek(s, 1))))
            return;
        take(s);
    }
}

static bool take_digraph(Scanner *s, const char next[3])
{
    static const char *const pairs[][2] = {{"<%", "{"}, {"%>", "}"}, {"<:", "["}, {":>", "]"}, {"%:", "#"}};
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        if (next[0] != pairs[i][0][0] || next[1] != pairs[i][0][1])
            continue;
        const char *sign = pairs[i][1];
        if (*sign == '[' && next[2] == ':' && peek(s, 3) != ':' && peek(s, 3) != '>') // vector<::T>
            return false;
        sign = *sign == '#' && next[2] == '%' && peek(s, 3) == ':' ? "##" : sign;
        for (size_t length = 2 * strlen(sign); length--;)
            take(s);
        g_string_assign(s->word, sign);
        return true;
    }
    return false;
}

static void take_punctuator(Scanner *s)
{
    char next[] = {peek(s, 0), peek(s, 1), peek(s, 2), 0};
    if (take_digraph(s, next))
        return;
    int length = 1;
    if (next[1] && !is_name_byte(next[1]) && next[1] != ' ' && strchr("<>=.*+-&|:#", next[1])) {
        if (next[2] && next[2] != ' ' && among(next, "<<< >>> <<= >>= ... ->*"))
            length = 3;
        if (length == 3 && same(next, "<<<") && same(s->previous, "operator")) // operator<<<T>
            length = 2;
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
            return operator_of_word(s->word->str) == s->word->str ? TOKEN_NAME : TOKEN_PUNCTUATOR;
    }
    if (c == '"' || c == '\'') {
        take_quoted(s);
        return c == '"' ? TOKEN_STRING : TOKEN_CHARACTER;
    }
    take_punctuator(s);
    return TOKEN_PUNCTUATOR;
}

// Whether the token after `at` goes on in the same directive, or like it in none, and has this text.
static bool goes_on_with(const GArray *tokens, guint at, const char *text)
{
    const Token *token = &g_array_index(tokens, Token, at);
    return at + 1 < tokens->len && token[1].in_directive == token->in_directive &&
           !(token->in_directive && token[1].starts_line) && (!text || same(token[1].text, text));
}

// The `>>` of the `>> >` that ends the launch configuration after `open`; 0 if it is ended otherwise.
static guint spaced_closer(const GArray *tokens, guint open)
{
    enum { LONGEST_CONFIGURATION = 1024 };
    const Token *all = &g_array_index(tokens, Token, 0);
    guint found = 0;
    int depth = 0;
    for (guint at = open + 1; at < MIN(tokens->len, open + LONGEST_CONFIGURATION); at++) {
        const char *text = all[at].text;
        if (all[open].in_directive ? all[at].starts_line : all[at].in_directive) {
            if (all[open].in_directive)
                break;
            continue;
        }
        depth += among(text, "( [ {") - among(text, ") ] }");
        if (depth < 0 || (!depth && among(text, "; <<<")))
            break;
        // Earlier ones close templates, as in `k<<<A<B<C<int>> >::blocks, 32>> >()`.
        if (!depth && same(text, ">>>"))
            found = 0;
        if (!depth && same(text, ">>") && goes_on_with(tokens, at, ">"))
            found = at;
    }
    return found;
}

// `#define CLOSE >> >`
static bool is_lone_closer(const GArray *tokens, guint at)
{
    const Token *token = &g_array_index(tokens, Token, at);
    return at >= 2 && token->in_directive && same(token[-2].text, "define") && same(token->text, ">>") &&
           goes_on_with(tokens, at, ">");
}

// Visual Studio's formatter writes `k << <1, 32 >> > ()`, and nvcc takes it.
static void join_launch_brackets(GArray *tokens)
{
    Token *all = (Token *)(void *)tokens->data;
    guint kept = 0, closer = 0;
    for (guint at = 0; at < tokens->len; at++) {
        Token token = all[at];
        bool opens = token.text[0] == '<' && same(token.text, "<<") && goes_on_with(tokens, at, "<") &&
                     !(kept && same(all[kept - 1].text, "operator"));
        bool closes = token.text[0] == '>' && ((closer && at == closer) || is_lone_closer(tokens, at));
        if (opens || closes) {
            at++;
            token.text = opens ? "<<<" : ">>>";
            token.length = all[at].offset + all[at].length - token.offset;
        }
        if (same(token.text, "<<<") && closer < at)
            closer = spaced_closer(tokens, at);
        all[kept++] = token;
    }
    g_array_set_size(tokens, kept);
}

GArray *lex(const char *text, size_t size, GStringChunk *strings, GArray *comments)
{
    GArray *tokens = g_array_new(FALSE, FALSE, sizeof(Token));
    g_autoptr(GString) word = g_string_new(NULL);
    Scanner s = {text, size, 0, word, ""};
    const char *single_bytes[UCHAR_MAX + 1] = {0}; // half of all tokens; this spares them the hash table
    Token next = {.starts_line = true};
    while ((s.at = past_splices(&s, s.at)) < size) {
        size_t start = s.at;
        char c = text[start];
        size_t blank = g_ascii_isspace(c) || c == '\v' || c == '\0' ? 1 : wide_space_length(text + start);
        if (blank) {
            s.at += blank;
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
            const char **known = word->len == 1 ? &single_bytes[(guchar)word->str[0]] : NULL;
            next.text = known && *known ? *known : g_string_chunk_insert_const(strings, word->str);
            if (known)
                *known = next.text;
            s.previous = next.text;
            next.offset = (uint32_t)start;
            next.length = (uint32_t)(s.at - start);
            next.in_directive |= next.starts_line && same(next.text, "#");
            g_array_append_val(tokens, next);
            next = (Token){.in_directive = next.in_directive};
        }
    }
    join_launch_brackets(tokens);
    return tokens;
}

bool has_template_lines(const Token *tokens, size_t count)
{
    for (const Token *token = tokens; token + 1 < tokens + count; token++) {
        const bool opens = token->starts_line || (token > tokens && same(token[-1].text, "{"));
        if (opens && *token->text == '%' && !token->text[1] &&
            (!token->starts_line || among(token[1].text, "if elif else endif for endfor while endwhile")))
            return true;
    }
    return false;
}

bool has_placeholders(const Token *tokens, size_t count)
{
    for (const Token *at = tokens + 1; at + 4 < tokens + count; at++) {
        if (!strchr("{%$@", *at->text) || at->text[1])
            continue;
        const bool is_jinja = same(at->text, "{") && same(at[1].text, "{") &&
                              at[2].offset == at->offset + 3 && same(at[3].text, "}") &&
                              among(at[-1].text, "< > + - * / == [ (");
        const bool is_percent = same(at->text, "%") && same(at[1].text, "(") && same(at[3].text, ")") &&
                                among(at[4].text, "s d i u f") && at[-1].kind == TOKEN_PUNCTUATOR &&
                                !among(at[-1].text, ") ]");
        if (is_jinja || is_percent || (same(at->text, "$") && same(at[1].text, "{")) ||
            (same(at->text, "@") && same(at[2].text, "@")))
            return true;
    }
    return false;
}
