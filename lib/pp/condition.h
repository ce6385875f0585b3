// Evaluates #if conditions in which some macros are unknown.
#pragma once

#include "lib/base.h"

// What a value rests on. A value built from several rests on the last one listed.
typedef enum {
    BASIS_LITERAL,
    BASIS_PROJECT, // a setting of the project, which a build may change
    BASIS_TOOLKIT, // the compiler, its version or the GPU
} Basis;

typedef struct {
    bool known;
    Basis basis;
    int64_t value;
    bool is_unsigned;
} Operand;

static inline Operand operand_of(Basis basis, int64_t value)
{
    return (Operand){.known = true, .basis = basis, .value = value};
}

// The value of a macro or, if `defined`, whether it is defined.
typedef Operand (*MacroLookup)(void *context, const char *name, bool defined);

// `words` holds token texts. A malformed condition is unknown.
Operand condition_evaluate(const GPtrArray *words, MacroLookup lookup, void *context);

// As a truth value: one that rests on a project's setting alone is unknown.
Operand operand_truth(Operand operand);

// How tightly a binary operator binds, from 1 for `||`; 0 for any other word.
int operator_precedence(const char *word);

// False for a division by zero, a shift out of range or an unknown operator.
bool operator_apply(const char *op, int64_t left, int64_t right, int64_t *result);

// False unless `word` is an integer literal.
bool integer_literal(const char *word, int64_t *value);
