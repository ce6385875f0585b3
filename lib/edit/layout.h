// Places between the lines of a file.
#pragma once

#include "lib/pp/outline.h"

// That of the line which holds `offset`, or else of the first line.
const char *line_end_in(const char *text, size_t offset);

// Where the line after the token starts, if only comments follow the token; else 0.
size_t next_line_after(const Outline *outline, uint32_t token);

// After the include guard and the includes that open the file, or else after its opening comment.
size_t top_of_file(const Outline *outline, size_t first_edit);
