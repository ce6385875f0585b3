// The tokens of PTX, and its constant expressions. Each dotted word is a token of its own, so
// `ld.global.u32`,
// `.reg.pred` and `%tid.x` need no special case.
#include "lib/trial/reader.h"

#include <stdlib.h>

enum { MAX_NESTING = 64, SHOWN_LETTERS = 40 };

void scan_fail(PtxReader *reader, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!reader->error)
        g_set_error(&reader->error, SHFLSYNC_ERROR, 0, "%u: %s", reader->line, message);
    reader->at = reader->end;
    reader->kind = WORD_END;
    g_string_truncate(reader->word, 0);
}

void scan_unexpected(PtxReader *reader, const char *wanted)
{
    if (reader->kind == WORD_END)
        scan_fail(reader, "expected %s, but the file ends", wanted);
    else
        scan_fail(reader, "expected %s, not '%.*s'", wanted, SHOWN_LETTERS, reader->word->str);
}

void scan_expect(PtxReader *reader, const char *word)
{
    if (scan_accept(reader, word))
        return;
    g_autofree char *quoted = g_strdup_printf("'%s'", word);
    scan_unexpected(reader, quoted);
}

static bool is_name_letter(char letter)
{
    return g_ascii_isalnum(letter) || letter == '_' || letter == '$';
}

static void skip_blanks(PtxReader *reader)
{
    const char *at = reader->at;
    while (at < reader->end) {
        if (g_ascii_isspace(*at)) {
            reader->next_line += *at++ == '\n';
        } else if (at[0] == '/' && at[1] == '/') {
            at += strcspn(at, "\n");
        } else if (at[0] == '/' && at[1] == '*' && strstr(at + 2, "*/")) {
            for (const char *end = strstr(at + 2, "*/") + 2; at < end; at++)
                reader->next_line += *at == '\n';
        } else {
            break;
        }
    }
    reader->at = at;
}

static const char *number_end(const char *start)
{
    const bool decimal = start[0] != '0' || !g_ascii_isalpha(start[1]);
    const char *at = start;
    while (is_name_letter(*at) || *at == '.' ||
           (decimal && (*at == '+' || *at == '-') && g_ascii_tolower(at[-1]) == 'e'))
        at++;
    return at;
}

static void scan_string(PtxReader *reader)
{
    const char *at = reader->at + 1;
    while (*at && *at != '"' && *at != '\n')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    if (*at != '"') {
        scan_fail(reader, "a string has no closing quote");
        return;
    }
    reader->kind = WORD_STRING;
    g_string_append_len(reader->word, reader->at + 1, at - reader->at - 1);
    reader->at = at + 1;
}

void scan_next(PtxReader *reader)
{
    skip_blanks(reader);
    const char *start = reader->at, *at = start;
    reader->line = reader->next_line;
    g_string_truncate(reader->word, 0);
    if (at == reader->end) {
        reader->kind = WORD_END;
    } else if (*at == '"') {
        scan_string(reader);
        return;
    } else if (g_ascii_isdigit(*at)) {
        reader->kind = WORD_NUMBER;
        at = number_end(at);
    } else if (is_name_letter(*at) || ((*at == '%' || *at == '.') && is_name_letter(at[1]))) {
        reader->kind = *at++ == '.' ? WORD_DOTTED : WORD_NAME;
        while (is_name_letter(*at) || (reader->kind == WORD_DOTTED && at[0] == ':' && at[1] == ':'))
            at += *at == ':' ? 2 : 1;
    } else if (g_ascii_isgraph(*at)) {
        reader->kind = WORD_SIGN;
        at += (at[0] == '<' || at[0] == '>') && at[1] == at[0] ? 2 : 1;
    } else {
        scan_fail(reader, "the byte 0x%02x has no place in PTX", (unsigned char)*at);
        return;
    }
    g_string_append_len(reader->word, start, at - start);
    reader->at = at;
}

static Operand double_operand(double value)
{
    Operand operand = {.kind = OPERAND_DOUBLE};
    memcpy(&operand.number, &value, sizeof value);
    return operand;
}

static Operand scan_literal(PtxReader *reader)
{
    const char *word = reader->word->str;
    const char radix = word[0] == '0' ? g_ascii_tolower(word[1]) : '\0';
    char *rest = NULL;
    Operand operand = {.kind = OPERAND_NUMBER};
    if (radix == 'f' || radix == 'd') {
        operand = (Operand){.kind = radix == 'd' ? OPERAND_DOUBLE : OPERAND_NUMBER,
                            .number = g_ascii_strtoull(word + 2, &rest, 16)};
    } else if (radix == 'b') {
        operand.number = g_ascii_strtoull(word + 2, &rest, 2);
    } else if (radix != 'x' && strpbrk(word, ".eE")) {
        operand = double_operand(g_ascii_strtod(word, &rest));
    } else {
        operand.number = g_ascii_strtoull(word, &rest, 0);
    }
    if (*rest && !same(rest, "U"))
        scan_unexpected(reader, "a number");
    scan_next(reader);
    return operand;
}

static Operand scan_unary(PtxReader *reader)
{
    Operand operand = {.kind = OPERAND_NUMBER};
    if (++reader->depth > MAX_NESTING) {
        scan_fail(reader, "an expression nests too deeply");
    } else if (reader->kind == WORD_NUMBER) {
        operand = scan_literal(reader);
    } else if (scan_accept(reader, "WARP_SZ")) {
        operand.number = WARP_SIZE;
    } else if (scan_accept(reader, "(")) {
        operand = scan_constant(reader);
        scan_expect(reader, ")");
    } else if (reader->kind == WORD_SIGN && strchr("+-~!", *reader->word->str)) {
        const char sign = *reader->word->str;
        scan_next(reader);
        operand = scan_unary(reader);
        if (sign == '-')
            operand.number =
                operand.kind == OPERAND_DOUBLE ? operand.number ^ UINT64_C(1) << 63 : -operand.number;
        else if (sign != '+')
            operand.number = sign == '~' ? ~operand.number : !operand.number;
    } else {
        scan_unexpected(reader, "an operand");
    }
    reader->depth--;
    return operand;
}

// 0 if the token is no binary operator.
static int precedence(const PtxReader *reader)
{
    static const char *const levels[] = {"|", "^", "&", "<< >>", "+ -", "* / %"};
    const bool may_be = reader->kind == WORD_SIGN && strchr("|^&<>+-*/%", *reader->word->str);
    for (size_t i = 0; may_be && i < G_N_ELEMENTS(levels); i++)
        if (among(reader->word->str, levels[i]))
            return (int)i + 1;
    return 0;
}

static uint64_t apply(PtxReader *reader, char sign, uint64_t left, uint64_t right)
{
    switch (sign) {
    case '|':
        return left | right;
    case '^':
        return left ^ right;
    case '&':
        return left & right;
    case '<':
        return left << (right & 63);
    case '>':
        return (int64_t)left >> (right & 63);
    case '+':
        return left + right;
    case '-':
        return left - right;
    case '*':
        return left * right;
    }
    if (!right) {
        scan_fail(reader, "a constant is divided by zero");
        return 0;
    }
    return sign == '%' ? left % right : (uint64_t)((__int128)(int64_t)left / (int64_t)right);
}

static Operand scan_binary(PtxReader *reader, int least)
{
    Operand left = scan_unary(reader);
    for (int level; (level = precedence(reader)) >= least;) {
        const char sign = *reader->word->str;
        scan_next(reader);
        left.number = apply(reader, sign, left.number, scan_binary(reader, level + 1).number);
    }
    return left;
}

Operand scan_constant(PtxReader *reader)
{
    return scan_binary(reader, 1);
}

uint64_t scan_integer(PtxReader *reader, uint64_t most)
{
    const uint64_t value = scan_constant(reader).number;
    if (value <= most)
        return value;
    scan_fail(reader, "the number %" G_GINT64_FORMAT " is out of range", (gint64)value);
    return 0;
}

void scan_skip_line(PtxReader *reader)
{
    for (const unsigned line = reader->line; reader->kind != WORD_END && reader->line == line;)
        scan_next(reader);
}

void scan_skip_past(PtxReader *reader, const char *sign)
{
    while (reader->kind != WORD_END && !scan_is(reader, sign))
        scan_next(reader);
    scan_expect(reader, sign);
}

char *scan_name(PtxReader *reader)
{
    char *name = g_strdup(reader->word->str);
    if (reader->kind != WORD_NAME)
        scan_unexpected(reader, "a name");
    scan_next(reader);
    return name;
}
