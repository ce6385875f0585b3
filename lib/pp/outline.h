// A file's tokens, and what its directives say: #if arms, macros and includes.
#pragma once

#include "lib/files/tree.h"
#include "lib/pp/lexer.h"

#define NOWHERE UINT32_MAX

typedef struct Outline Outline;
typedef uint32_t WorldSet; // see worlds.h

// Arm 0 is the whole file, so 0 also means "no arm" in `previous` and `next`.
typedef struct {
    uint32_t parent, previous, next;
    uint32_t hash;     // the `#` of its directive
    uint32_t body;     // the token after that directive
    uint32_t end;      // the `#` of the directive that closes it
    GPtrArray *mended; // const char *: the condition after a repair, or NULL
    // Filled on demand by worlds.c.
    bool classified;
    WorldSet possible;
    bool never;   // a condition of literals alone rules it out
    bool narrows; // its condition counts against the arms inside it
} Arm;

typedef struct {
    Outline *outline;
    uint32_t name;         // token
    uint32_t body, end;    // tokens
    GPtrArray *parameters; // const char *; NULL if object-like
    bool variadic;
} Macro;

typedef struct {
    uint32_t hash;
    char *name; // NULL if a macro spells it
    bool quoted;
    bool next; // #include_next
} Include;

struct Outline {
    SourceFile *file; // NULL for text of our own
    const char *text;
    Token *tokens; // followed by one empty token that starts a line
    uint32_t count;
    GArray *arms;           // Arm
    GArray *comments;       // Comment
    GPtrArray *macros;      // Macro *, in order
    GPtrArray *includes;    // Include *, in order
    uint32_t include_guard; // its arm, or 0
    uint32_t conflict;      // the first token of the first merge-conflict marker, or NOWHERE
};

Outline *outline_new(SourceFile *file, const char *text, size_t size, GStringChunk *strings);
void outline_free(Outline *outline);

// A lasting message that names the file and line of its merge conflict; NULL if it has none.
const char *outline_conflict(const Outline *outline);

// Any index is allowed: outside the file there is the empty token.
static inline const Token *token_at(const Outline *outline, uint32_t index)
{
    return &outline->tokens[MIN(index, outline->count)];
}

static inline bool token_is(const Outline *outline, uint32_t index, const char *text)
{
    return same(token_at(outline, index)->text, text);
}

static inline uint32_t token_end(const Token *token)
{
    return token->offset + token->length;
}

static inline Arm *arm_at(const Outline *outline, uint32_t index)
{
    return &g_array_index(outline->arms, Arm, index);
}

static inline const char *macro_name(const Macro *macro)
{
    return macro->outline->tokens[macro->name].text;
}

// The first token of the logical line that holds `token`, and of the line after it.
uint32_t line_first(const Outline *outline, uint32_t token);
uint32_t line_after(const Outline *outline, uint32_t token);

// The first token that ends after a byte offset.
uint32_t token_at_offset(const Outline *outline, size_t offset);

// The partner of a bracket, looking forward from an opener and back from a closer; NOWHERE if it has none.
uint32_t token_partner(const Outline *outline, uint32_t bracket);

// The #define whose line holds `token`, or NULL.
Macro *macro_around(const Outline *outline, uint32_t token);

// The index of a parameter, or -1.
int macro_parameter(const Macro *macro, const char *name);

// The #if that opens an arm's chain, and the `#` of the #endif that closes it.
uint32_t arm_group(const Outline *outline, uint32_t arm);
uint32_t arm_endif(const Outline *outline, uint32_t arm);
bool arm_within(const Outline *outline, uint32_t arm, uint32_t outer);

// An arm's own condition as the words of an #if; `#else` gives "1". Free with g_ptr_array_unref.
GPtrArray *arm_condition(const Outline *outline, uint32_t index);

// The source between two tokens, both included, on one line and without comments.
char *tokens_spelling(const Outline *outline, uint32_t first, uint32_t last);
