// Paths and positions as code hosts want them: from the top of the repository, and counted in letters.
#pragma once

#include "lib/finding.h"

// The top of the repository that holds the tree, or else the working folder.
char *places_base(const Tree *tree);

// A file's path from `base`; if it lies elsewhere, its path for display.
const char *places_path(const char *base, const SourceFile *file);

// The same for a path that starts from the working folder.
char *places_typed_path(const char *base, const char *path);

typedef struct {
    unsigned line, column, end_line, end_column; // from 1; the end column is the first after the span
} Region;

// Columns count Unicode code points, and each byte that is not UTF-8 as one.
Region places_region(Span span);
