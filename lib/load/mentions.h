// Where a name is spelled in code that a current toolkit may compile. Answers are remembered.
#pragma once

#include "lib/pp/preprocess.h"

typedef struct Mentions Mentions;

Mentions *mentions_new(Sources *sources);
void mentions_free(Mentions *mentions);

// Place: in every CUDA file, whatever it includes, and in the other files that can meet `definer` in one
// unit.
const GArray *mentions_of(Mentions *mentions, const char *name, SourceFile *definer);

// A string that is a kernel's name, or a use of it in a file that is not CUDA. The outline is NULL if none.
Place mention_outside_cuda(Mentions *mentions, const char *name);
