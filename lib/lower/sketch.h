// The functions of a stream, found from its tokens alone. Before libclang starts, this tells which bodies it
// can be spared, and whether the unit has anything that earlier ones did not.
#pragma once

#include "lib/pp/stream.h"

typedef struct {
    uint32_t first, name, body, last;
    bool is_device;   // and not a kernel
    bool is_root;     // plain host code: it has all its types, so its callers add nothing
    bool is_needed;   // for its value or its type, even if it leads to no site
    bool is_relevant; // it holds a wanted piece or, through names, may lead to one
    bool is_withheld; // libclang does not get its body, although it is relevant
} Sketch;

// An array of Sketch, in order. `wanted` holds ascending pieces; functions with one of `names` count as
// wanted.
GArray *sketch_functions(const Stream *stream, const GArray *wanted, GHashTable *names);

// Adds what the relevant code spells to `seen`. False if all of it was there already.
bool sketch_has_news(const Stream *stream, const GArray *sketches, GHashTable *seen);

// For each piece, whether it is in a body that nothing needs. Left empty, such a body instantiates nothing.
bool *sketch_spared_pieces(const Stream *stream, const GArray *sketches);

// Whether the rest needs the C++ library's headers, which take longer to parse than most units do.
bool sketch_uses_library(const Stream *stream, const GArray *sketches);
