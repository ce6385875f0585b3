// Macro expansion, for preprocess.c. It pulls plain text from a reader that has dealt with the directives.
#pragma once

#include "lib/pp/sources.h"
#include "lib/pp/stream.h"

typedef struct Expander {
    Sources *sources;
    Stream *stream;
    GHashTable *macros; // name -> Macro *
    bool (*read)(void *reader, Piece *piece);
    void *reader;
    const GArray *output; // Piece: what the reader has made of the text so far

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

Piece piece_of(Outline *outline, uint32_t token, uint32_t context);
