// Macro expansion, for preprocess.c. It pulls plain text from a reader that has dealt with the directives.
#pragma once

#include "lib/pp/sources.h"
#include "lib/pp/stream.h"

// What #line has made of a file's lines and name.
typedef struct {
    int64_t shift;
    const char *name; // a string literal, or NULL
} Numbering;

typedef struct Expander {
    Sources *sources;
    Stream *stream;
    GHashTable *macros; // a name, as the lexer's own pointer -> Macro *
    bool (*read)(void *reader, Piece *piece);
    void (*obey_pragma)(void *reader, const char *text);
    void *reader;
    GHashTable *numberings; // Outline * -> Numbering *, for the files that have had a #line
    unsigned counter;       // __COUNTER__
    const GArray *output;   // Piece: what the reader has made of the text so far

    GArray *frames;   // the replacement lists that are being read
    GHashTable *busy; // Macro *: those lists' macros
    guint floor;      // while an argument is expanded, reading stops at this many frames
    int depth;
    size_t produced;
    uint32_t outermost;
} Expander;

void expander_init(Expander *expander, Sources *sources, Stream *stream);
void expander_clear(Expander *expander);

// The next piece that is no macro use; false at the end of the input or once the stream has failed.
bool expander_next(Expander *expander, Piece *piece);

// Expands a list of Piece on its own, and returns a new list.
GArray *expander_expand(Expander *expander, const GArray *pieces);

// The same for an #if, where the operands of `defined` and `__has_include` stay as they are.
GArray *expander_expand_condition(Expander *expander, const GArray *pieces);

// Counts work towards the limit at which the stream fails.
void expander_spend(Expander *expander, size_t work);

Piece piece_of(Outline *outline, uint32_t token, uint32_t context);
