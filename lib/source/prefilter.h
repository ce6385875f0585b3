// The quick search that spares most files the lexer.
#pragma once

#include "lib/source/tree.h"

// `any`, `all` or `ballot`, without underscores, used like a vote in a file that shows no sign of CUDA.
// The tree turns this into HINT_WARP if the file could be included by CUDA code.
enum { HINT_BARE_VOTE = 1 << 16 };

// HINT_ flags. `text` ends with a NUL that `size` does not count.
unsigned prefilter(const char *text, size_t size);
