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

static const Operand unknown = {false, BASIS_LITERAL, 0};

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
    bool binary = word[0] == '0' && g_ascii_tolower(word[1]) == 'b';
    char *suffix = NULL;
    *value = (int64_t)g_ascii_strtoull(binary ? word + 2 : word, &suffix, binary ? 2 : 0);
    return suffix[strspn(suffix, "uUlL")] == '\0';
}

Operand operand_truth(Operand operand)
{
    if (!operand.known || operand.basis == BASIS_PROJECT)
        return unknown;
    return (Operand){true, operand.basis, operand.value != 0};
}

static const char *next_word(const Parser *p)
{
    return p->at < p->words->len ? p->words->pdata[p->at] : "";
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
        return (Operand){true, BASIS_LITERAL, name[0] == 't'};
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
    if (among(word, "! - + ~ not")) {
        result = unary(p);
        uint64_t bits = (uint64_t)result.value;
        result.value = (int64_t)(word[0] == '-'   ? -bits
                                 : word[0] == '~' ? ~bits
                                 : word[0] == '+' ? bits
                                                  : !bits);
    } else if (same(word, "(")) {
        result = conditional(p);
        p->malformed |= !accept(p, ")");
    } else if (g_ascii_isdigit(word[0]) || word[0] == '\'') {
        result.known = integer_literal(word, &result.value);
    } else if (is_name_byte(word[0])) {
        result = name_or_call(p, word);
    } else {
        p->malformed = true;
    }
    p->depth--;
    return result;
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
    Operand result = {false, MAX(left.basis, right.basis), 0};
    result.known = left.known && right.known && operator_apply(op, left.value, right.value, &result.value);
    return result;
}

static Operand binary(Parser *p, int weakest)
{
    Operand left = unary(p);
    while (!p->malformed) {
        const char *op = next_word(p);
        op = same(op, "and") ? "&&" : same(op, "or") ? "||" : op;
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
    return (Operand){result.known && test.known, MAX(result.basis, test.basis), result.value};
}

Operand condition_evaluate(const GPtrArray *words, MacroLookup lookup, void *context)
{
    Parser p = {.words = words, .lookup = lookup, .context = context};
    Operand result = conditional(&p);
    return p.malformed || p.at != words->len ? unknown : result;
}
