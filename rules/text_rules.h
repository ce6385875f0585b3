// The rules that need no analysis, only a file's text.
#pragma once

#include "lib/cuda/sites.h"

typedef struct {
    Outline *outline;
    uint32_t arm;
    uint32_t first, last; // the tokens at fault
    char *replacement;
    char *message;
    Severity severity;
} BrokenGuard;

// Appends a BrokenGuard * for each version test that picks the wrong branch or fails.
void find_broken_guards(Sources *sources, Outline *outline, GPtrArray *found);
void broken_guard_free(gpointer data);

// Makes all later stages see the arms' conditions as the replacements leave them.
void mend_guards(Sources *sources, const GPtrArray *guards);

typedef struct {
    Finding *finding;           // a `manual` one
    uint32_t name_end, mask_at; // where --fallback can write; 0 if it cannot
} EmbeddedSite;

// Appends one for each legacy call in a fragment of source that is compiled at run time, in a .ptx file, and
// in a file of another language. Returns the number of other warp calls there. Ask once the program is
// linked, so that strings which turned out to be asm text are left out.
unsigned find_embedded_sites(Sites *sites, SourceFile *file, GArray *found);
