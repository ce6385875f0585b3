// Where a name is spelled in code that a current toolkit may compile. Answers are remembered.
#pragma once

#include "lib/pp/preprocess.h"

typedef struct Mentions Mentions;

Mentions *mentions_new(Sources *sources);
void mentions_free(Mentions *mentions);

// Place: in the files that can meet `definer` in one unit.
const GArray *mentions_near(Mentions *mentions, const char *name, SourceFile *definer);

// Place: the prototypes in all CUDA files. Only through one can another unit call the function.
const GArray *mentions_as_prototype(Mentions *mentions, const char *name);
