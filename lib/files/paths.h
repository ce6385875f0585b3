// Arithmetic on paths. Unless said otherwise, they are absolute and hold no "." or "..".
#pragma once

#include "lib/base.h"

// The part of `path` below `folder`, which is "" for the folder itself. NULL if it lies elsewhere.
const char *path_below(const char *folder, const char *path);

// The way from `folder` to `path`, through ".." if need be.
char *path_relative(const char *folder, const char *path);

// Any path made absolute, with the symlinks resolved in as much of it as exists.
char *path_resolve(const char *path);

// Whether the name ends in a dot and `extension`, in any case.
bool path_has_extension(const char *path, const char *extension);

// Matches a relative path, or a folder on the way to it, as git matches one line of a .gitignore file.
bool path_matches(const char *pattern, const char *path, bool is_folder);
