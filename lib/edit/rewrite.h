// Turns the planner's changes into byte-range edits, with their version guards.
#pragma once

#include "lib/edit/edits.h"
#include "lib/plan/change.h"

// The test for a toolkit with `_sync` forms. It holds for nvcc, NVRTC and clang, with no include.
#define MODERN_TOOLKIT "__CUDACC_VER_MAJOR__ >= 9 || CUDA_VERSION >= 9000"

typedef struct Rewriter Rewriter;

// Choosing the style reads the whole tree, so it is done only if there is something to guard.
Rewriter *rewriter_new(Program *program, bool has_work);
void rewriter_free(Rewriter *rewriter);

// The SourceFile * whose guards are inline, whether that was asked for or not.
GHashTable *rewriter_inline_files(const Rewriter *rewriter);

// Finds the bytes for each change (Change *). Returns an array of Refusal, which lasts until the next call.
const GArray *rewriter_place(Rewriter *rewriter, const GPtrArray *changes);

// An edit that needs no guard, on top of the changes last placed.
void rewriter_replace(Rewriter *rewriter, Outline *outline, size_t offset, size_t length, const char *text);

// Puts a line of comment above a function, unless a macro spells it or it shares its first line.
void rewriter_comment_on(Rewriter *rewriter, const Declaration *function, const char *sentence);

// Returns FileEdits *, by path. NULL with an error if the guard header cannot be written.
GPtrArray *rewriter_finish(Rewriter *rewriter, GError **error);
