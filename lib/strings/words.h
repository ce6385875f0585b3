// Python and C++ are cut into the same kind of words, which is all that is known of a string's host.
#pragma once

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

// Free `words` with g_array_unref.
Reader reader_of(SourceFile *host);

// How many open the string: 1 or 3.
size_t python_quotes(const char *quote);

// Past either end, that of a statement.
const Word *word_at(const Reader *r, guint index);
bool word_is(const Reader *r, guint index, const char *choices);

// Sets what the uses of the literal at the words [first, last] show.
void uses_follow(Tree *tree, const Reader *r, guint first, guint last, CudaString *string);
