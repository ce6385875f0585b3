// CUDA in the strings of Python and C++ files, as NVRTC, CuPy and PyCUDA compile it at run time. A string
// that holds whole functions joins the tree as a unit of its own, even if the program assembles it. Any other
// is a fragment: nothing is known of the code that will stand around it.
#pragma once

#include "lib/files/cuda_string.h"
#include "lib/finding.h"

// literals.c

// Each run of joined literals (CudaString *), not yet decoded. With a tree, their uses are followed. The file
// must have been read.
GPtrArray *literals_find(Tree *tree, SourceFile *host);

bool literal_spells(const CudaString *string, const char *word);

// decode.c

// Fills the string's text, and works out its format if the host has not shown it.
void cuda_string_decode(CudaString *string);

// units.c

// Adds the strings of the named files that hold whole functions, where a file has warp code at all.
void strings_join_tree(Tree *tree);

// Whether the string has joined the tree.
bool string_is_unit(const Tree *tree, const CudaString *string);

// The files that may hold CUDA which is no unit: in strings, or in another language.
typedef struct Fragments Fragments;
Fragments *fragments_new(Tree *tree);
void fragments_free(Fragments *fragments);

// The first place where such code may use a function of `home`; `file` is NULL if there is none.
Span fragments_find_mention(Fragments *fragments, const char *name, const SourceFile *home);

// Whether the place may well be prose, data, or the code of another language.
bool strings_is_faint(Span span);
