// Questions about host and device code that its tokens can answer. libclang is no help here: it sees neither
// the toolkit's headers nor the branches that other builds take.
#pragma once

#include "lib/port/port.h"

#define INCLUDE_OF(names) "#[ \\t]*include[ \\t]*[<\"](?:" names ")[>\"]"

typedef struct {
    Outline *outline;
    uint32_t token;
    int group; // the last one of the pattern that matched
} Hit;

// Hit: the tokens at which the pattern matches, in those parts of the named sources that CUDA 13 may compile.
GArray *names_search(Port *port, const char *pattern);

Span hit_span(Hit hit);

static inline const char *text_at(const Outline *outline, uint32_t token)
{
    return token_at(outline, token)->text;
}

// For a hit at an #include: the header's name, if the tree has no such file; else NULL.
const char *names_missing_header(Port *port, Hit hit);

// The bracket that is open at the token, or NOWHERE.
uint32_t bracket_around(const Outline *outline, uint32_t token);

// Whether only namespaces and linkage blocks are open there.
bool is_at_file_scope(const Outline *outline, uint32_t token);

// The `>` for a `<`, if only what may stand in a type lies between; else NOWHERE.
uint32_t closing_angle(const Outline *outline, uint32_t open);

// The first token of the postfix expression, such as `a.b[i]`, that ends with `last`.
uint32_t operand_start(const Outline *outline, uint32_t last);

// The words, and all that the tree makes aliases of them, as a list for `among`.
const char *names_with_aliases(Port *port, const char *types);

typedef enum { TYPE_UNKNOWN, TYPE_MATCHES, TYPE_DIFFERS } TypeMatch;

// Whether the operand that ends with `last` is declared as one of the types, or as a pointer, array or
// container of one.
TypeMatch operand_has_type(Port *port, const Outline *outline, uint32_t last, const char *types);

// Whether the token is the name that a declaration declares.
bool is_declarator(const Outline *outline, uint32_t token);

// Whether the tree itself has such a declarator, as a member of a class or outside one.
bool tree_declares(Port *port, const char *name, bool as_member);
