// Questions about the tree as a whole: who mentions a name, defines a macro or includes a file.
// Files are lexed only when a search of their bytes says that they matter.
#pragma once

#include "lib/files/build_flags.h"
#include "lib/files/headers.h"
#include "lib/pp/outline.h"

typedef struct Sources {
    Tree *tree;
    const Settings *settings;
    BuildDatabase *builds;
    GStringChunk *strings;
    GPtrArray *include_dirs; // char *: folders through which an include was found
    GHashTable *definitions, *includers, *included, *by_base_name, *toolkit_macros;
    GHashTable *own_outlines;
    GHashTable *word_filters, *directive_names, *joined_texts;
    int searches;
    guint indexed_by_name; // how many of the tree's files are in `by_base_name`
} Sources;

Sources *sources_new(Tree *tree, const Settings *settings, GError **error);
void sources_free(Sources *sources);

// NULL if the file cannot be read.
Outline *sources_outline(Sources *sources, SourceFile *file);

// Lexes text of our own. Equal texts share one outline.
Outline *sources_outline_text(Sources *sources, const char *text);

// The outlines of the C-family files that hold `word` as a token. Free with g_ptr_array_unref.
GPtrArray *sources_mentioning(Sources *sources, const char *word);

// Every Macro of that name in the tree.
const GPtrArray *sources_definitions(Sources *sources, const char *name);

// The file that an #include names: beside `from`, on the include path, or else the nearest in the tree whose
// path ends that way. NULL for headers of the system and of the toolkit. `flags` may be NULL.
SourceFile *sources_include(Sources *sources, SourceFile *from, const char *name, bool quoted,
                            const BuildFlags *flags);

// SourceFile *: all that it may mean, sources_include's answer first. There are several only if it was
// inferred from the tree, and none for a header that is not there.
const GPtrArray *sources_include_candidates(Sources *sources, SourceFile *from, const char *name, bool quoted,
                                            const BuildFlags *flags);

// The same for a line, which may be an #include_next. NULL if a macro spells its name.
const GPtrArray *sources_line_candidates(Sources *sources, SourceFile *from, const Include *line,
                                         const BuildFlags *flags);

// The files that may include `file` directly: in any #if arm, in any of their builds, as one of several
// candidates, or by a flag such as -include. Each has its outline.
const GPtrArray *sources_includers(Sources *sources, SourceFile *file);

// `file` and all that include it, nearest first; and `file` and all that it may include. Free with
// g_ptr_array_unref.
GPtrArray *sources_above(Sources *sources, SourceFile *file);
GPtrArray *sources_below(Sources *sources, SourceFile *file);

// Whether nvcc compiles the file as a translation unit of its own.
bool sources_is_cuda_unit(Sources *sources, SourceFile *file);
