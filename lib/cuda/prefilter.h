// The quick search that spares most files the lexer.
#pragma once

#include "lib/pp/sources.h"

// HINT_ flags. `text` ends with a NUL that `size` does not count.
unsigned prefilter(const char *text, size_t size);

// Whether the file spells anything that only CUDA has.
bool looks_like_cuda(Sources *sources, SourceFile *file);
