// Precedence climbing in three-valued logic: `0 && unknown` is still false.
#include "lib/pp/condition.h"
#include "lib/pp/lexer.h"

enum { DEEPEST_NESTING = 256 };

typedef struct {
    const GPtrArray *words;
    guint at;
    int depth;
    bool malformed;
    MacroLookup lookup;
    void *context;
} Parser;

static const Operand unknown = {.known = false};

int operator_precedence(const char *word)
{
    static const char *const levels[] = {"||",    "&&",        "|",     "^",   "&",
                                         "== !=", "< > <= >=", "<< >>", "+ -", "* / %"};
    for (int i = 0; i < (int)G_N_ELEMENTS(levels) && !is_name_byte(word[0]); i++)
        if (among(word, levels[i]))
            return i + 1;
    return 0;
}

bool operator_apply(const char *op, int64_t left, int64_t right, int64_t *result)
{
    uint64_t a = (uint64_t)left, b = (uint64_t)right;
    bool doubled = op[1] == op[0], or_equal = op[1] == '=';
    switch (op[0]) {
    case '+':
        *result = (int64_t)(a + b);
        return true;
    case '-':
        *result = (int64_t)(a - b);
        return true;
    case '*':
        *result = (int64_t)(a * b);
        return true;
    case '/':
    case '%':
        if (right == 0 || (left == INT64_MIN && right == -1))
            return false;
        *result = op[0] == '/' ? left / right : left % right;
        return true;
    case '&':
        *result = doubled ? left && right : left & right;
        return true;
    case '|':
        *result = doubled ? left || right : left | right;
        return true;
    case '^':
        *result = left ^ right;
        return true;
    case '=':
    case '!':
        *result = (left == right) == (op[0] == '=');
        return true;
    case '<':
    case '>':
        if (doubled && b > 63)
            return false;
        if (doubled)
            *result = op[0] == '<' ? (int64_t)(a << b) : left >> b;
        else
            *result = left == right ? or_equal : (left < right) == (op[0] == '<');
        return true;
    default:
        return false;
    }
}

bool integer_literal(const char *word, int64_t *value)
{
    if (!g_ascii_isdigit(word[0]))
        return false;
    g_autoptr(GString) digits = strchr(word, '\'') ? g_string_new(word) : NULL;
    if (digits) {
        g_string_replace(digits, "'", "", 0);
        word = digits->str;
    }
    bool binary = word[0] == '0' && g_ascii_tolower(word[1]) == 'b';
    char *suffix = NULL;
    *value = (int64_t)g_ascii_strtoull(binary ? word + 2 : word, &suffix, binary ? 2 : 0);
    return suffix[strspn(suffix, "uUlL")] == '\0';
}

// Unknown where compilers differ: for several characters, and beyond ASCII.
static Operand character_literal(const char *word)
{
    static const char escapes[] = "abfnrtv'\"?\\", meanings[] = "\a\b\f\n\r\t\v'\"?\\";
    const char *start = strchr(word, '\'') + 1;
    const char *escape = start[0] == '\\' && start[1] ? strchr(escapes, start[1]) : NULL;
    char *end = (char *)start + (*start != '\0') + (escape != NULL);
    guint64 code = (guchar)(escape ? meanings[escape - escapes] : *start);
    if (*start == '\\' && !escape)
        code = start[1] == 'x' ? g_ascii_strtoull(start + 2, &end, 16) : g_ascii_strtoull(start + 1, &end, 8);
    return (Operand){code < 0x80 && same(end, "'"), BASIS_LITERAL, (int64_t)code,
                     g_ascii_tolower(word[0]) == 'u'};
}

Operand operand_truth(Operand operand)
{
    if (!operand.known || operand.basis == BASIS_PROJECT)
        return unknown;
    return operand_of(operand.basis, operand.value != 0);
}

static const char *next_word(const Parser *p)
{
    return p->at < p->words->len ? operator_of_word(p->words->pdata[p->at]) : "";
}

static bool accept(Parser *p, const char *word)
{
    bool found = same(next_word(p), word);
    p->at += found;
    return found;
}

static Operand conditional(Parser *p);

static Operand name_or_call(Parser *p, const char *name)
{
    if (same(name, "defined")) {
        bool bracketed = accept(p, "(");
        name = next_word(p);
        p->at++;
        p->malformed |= bracketed && !accept(p, ")");
        return p->lookup(p->context, name, true);
    }
    if (among(name, "true false"))
        return operand_of(BASIS_LITERAL, name[0] == 't');
    if (!accept(p, "("))
        return p->lookup(p->context, name, false);
    for (int open = 1; open && p->at < p->words->len; p->at++)
        open += same(next_word(p), "(") - same(next_word(p), ")");
    return unknown;
}

static Operand unary(Parser *p)
{
    const char *word = next_word(p);
    Operand result = unknown;
    p->at++;
    word = ++p->depth > DEEPEST_NESTING || p->malformed ? "" : word;
    if (among(word, "! - + ~")) {
        result = unary(p);
        result.is_unsigned &= word[0] != '!';
        uint64_t bits = (uint64_t)result.value;
        result.value = (int64_t)(word[0] == '-'   ? -bits
                                 : word[0] == '~' ? ~bits
                                 : word[0] == '+' ? bits
                                                  : !bits);
    } else if (same(word, "(")) {
        result = conditional(p);
        p->malformed |= !accept(p, ")");
    } else if (g_ascii_isdigit(word[0])) {
        result.known = integer_literal(word, &result.value);
        result.is_unsigned = strpbrk(word, "uU") || result.value < 0;
    } else if (word[strspn(word, "LuU8")] == '\'') {
        result = character_literal(word);
    } else if (is_name_byte(word[0])) {
        result = name_or_call(p, word);
    } else {
        p->malformed = true;
    }
    p->depth--;
    return result;
}

// Only where the result differs from that for signed operands.
static bool apply_unsigned(const char *op, uint64_t left, uint64_t right, int64_t *result)
{
    const uint64_t sign = (uint64_t)1 << 63;
    if (among(op, "< > <= >="))
        return operator_apply(op, (int64_t)(left ^ sign), (int64_t)(right ^ sign), result);
    if (!among(op, "/ % >>"))
        return operator_apply(op, (int64_t)left, (int64_t)right, result);
    if (op[0] == '>' ? right > 63 : right == 0)
        return false;
    *result = (int64_t)(op[0] == '>' ? left >> right : op[0] == '/' ? left / right : left % right);
    return true;
}

static Operand combine(const char *op, Operand left, Operand right)
{
    if (among(op, "&& ||")) {
        left = operand_truth(left);
        right = operand_truth(right);
        bool decisive = op[0] == '|';
        if (left.known && left.value == decisive)
            return left;
        if (right.known && right.value == decisive)
            return right;
    }
    bool is_unsigned = left.is_unsigned || (right.is_unsigned && !among(op, "<< >>"));
    Operand result = {false, MAX(left.basis, right.basis), 0, is_unsigned && !among(op, "< > <= >= == !=")};
    result.known =
        left.known && right.known &&
        (is_unsigned ? apply_unsigned(op, (uint64_t)left.value, (uint64_t)right.value, &result.value)
                     : operator_apply(op, left.value, right.value, &result.value));
    return result;
}

static Operand binary(Parser *p, int weakest)
{
    Operand left = unary(p);
    while (!p->malformed) {
        const char *op = next_word(p);
        int precedence = operator_precedence(op);
        if (precedence < weakest)
            break;
        p->at++;
        left = combine(op, left, binary(p, precedence + 1));
    }
    return left;
}

static Operand conditional(Parser *p)
{
    Operand test = binary(p, 1);
    if (p->malformed || !accept(p, "?"))
        return test;
    p->depth++;
    Operand yes = conditional(p);
    p->malformed |= !accept(p, ":");
    Operand no = conditional(p);
    p->depth--;
    Operand result = test.value ? yes : no;
    return (Operand){result.known && test.known, MAX(result.basis, test.basis), result.value,
                     yes.is_unsigned || no.is_unsigned};
}

Operand condition_evaluate(const GPtrArray *words, MacroLookup lookup, void *context)
{
    Parser p = {.words = words, .lookup = lookup, .context = context};
    Operand result = conditional(&p);
    return p.malformed || p.at != words->len ? unknown : result;
}
