// CUDA in the strings of Python and C++ files, as NVRTC, CuPy and PyCUDA compile it at run time. A string
// that holds whole functions joins the tree as a unit of its own. Any other is a fragment: nothing is known
// of the code that will stand around it.
#pragma once

#include "lib/files/cuda_string.h"
#include "lib/finding.h"

// literals.c

// Each run of joined literals (CudaString *), not yet decoded. The file must have been read.
GPtrArray *literals_find(SourceFile *host);

// decode.c

// Fills the string's text, and works out its format if the host has not shown it.
void cuda_string_decode(CudaString *string);

// units.c

// Adds the strings of the named files that hold whole functions, where a file has warp code at all.
void strings_join_tree(Tree *tree);

// Other languages are read as Python is, but their rules of quoting are not known.
bool string_may_be_edited(const SourceFile *host);

// Whether the string has joined the tree.
bool string_is_unit(const Tree *tree, const CudaString *string);

// The first fragment that spells the name; `file` is NULL if there is none. With `as_call`, only a statement
// in a script that calls it counts.
Span strings_find_mention(Tree *tree, const char *name, bool as_call);
