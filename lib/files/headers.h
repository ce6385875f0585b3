// The headers that are not a project's own.
#pragma once

#include <stdbool.h>

bool is_standard_header(const char *name);

// The prelude stands in for these.
bool is_toolkit_header(const char *name);

// Any other header of C++, the operating system or the toolkit's libraries. It is passed over, unless the
// tree has a file of that name.
bool is_system_header(const char *name);

// Whether the folder, as an include path, would hide a standard header.
bool holds_standard_header(const char *folder);
