// Searches that lex nothing. Each gives the C-family files (SourceFile *) that may match.
#pragma once

#include "lib/pp/sources.h"

// `files` is NULL for the whole tree.
GPtrArray *search_word(Sources *sources, const char *word, const GPtrArray *files);

// For a macro that is defined, or the last part of a path that is included, in any letter case.
GPtrArray *search_directives(Sources *sources, const char *name);

// The files of the tree and its surroundings that could not be read, and may spell the word. See
// tree_failure.
GPtrArray *search_unreadable(Sources *sources, const char *word);
