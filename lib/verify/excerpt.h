// The preprocessed text of a unit, from which what does not compile is cut, so that the rest can be.
#pragma once

#include "lib/verify/diagnostics.h"

typedef struct Excerpt Excerpt;

// Takes `text`, which nvcc -E made in `work_folder`.
Excerpt *excerpt_new(char *text, size_t size, Stage *stage, const char *work_folder);
void excerpt_free(Excerpt *excerpt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Excerpt, excerpt_free)

char *excerpt_text(const Excerpt *excerpt);

// Empties the host functions, and so spares nvcc the templates of kernels that they launch.
void excerpt_cut_host_code(Excerpt *excerpt);

// Cuts the probes that the compiler's output blames. False if it blames none.
bool excerpt_cut_probes(Excerpt *excerpt, const char *output);

// Cuts what holds the errors (Diagnostic *); with `whole_functions`, nothing less than a function. False if
// there was nothing to cut. The errors may be those of the same unit in another stage.
bool excerpt_cut(Excerpt *excerpt, const GPtrArray *errors, bool whole_functions);

// Removes the places (SourceLine) inside device functions whose bodies were cut: the code there is not the
// tree's.
void excerpt_drop_stub_lines(const Excerpt *excerpt, GArray *places);
