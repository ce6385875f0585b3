// cuda_legacy.h, the one header that a port writes. It holds only the parts that the tree's edits need.
#pragma once

#include "lib/port/names.h"

typedef struct {
    Finding *finding;
    Hit use;
    const char *part; // its first line is its own
} Need;

// The finding's edit needs that part at the token. The finding may be NULL.
void header_need(Port *port, Finding *finding, Hit use, const char *part);

bool header_is_ours(const SourceFile *file);

// Whether the file, or one that it includes, has the header already.
bool header_reaches(Port *port, SourceFile *file, const char *part);

// Adds the header's text to `edits` (FileEdits *) and its #include lines to the port, or withdraws the
// findings that need it.
void header_write(Port *port, GPtrArray *edits);
