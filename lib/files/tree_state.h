// What the tree*.c files share. Nothing else includes this.
#pragma once

#include "lib/files/tree.h"

typedef struct {
    char *given; // as typed
    char *real;
    bool is_folder;
} NamedPath;

// A file that was passed over for its name.
typedef struct {
    char *real, *shown;
    bool named;
} OtherFile;

typedef struct GitIndex GitIndex;

typedef struct TreeState {
    const Settings *settings;
    Prefilter prefilter; // NULL in a tree that is only listed
    char *working_folder;
    GArray *named_paths;    // NamedPath: those that exist
    GHashTable *by_path;    // real path -> SourceFile *
    GHashTable *unreadable; // SourceFile * -> the cause
    GHashTable *decoded;    // SourceFile * -> char *; see tree_decoded_text
    GHashTable *ignored;    // the absolute paths that git ignores, in the folders asked about so far
    GitIndex *index;        // NULL unless settings->staged
    GArray *others;         // OtherFile
    GPtrArray *other_texts; // SourceFile *: one for each of those that has been looked at
    guint others_seen;
    GHashTable *included; // the base names, other than a source's, in the #include lines read so far
    GMutex included_lock;
    guint weighed_for_adoption;
    bool has_cuda_file;
    bool has_surroundings;
} TreeState;

// tree.c

// The entry for a real path, made if new. `shown` may be NULL.
SourceFile *tree_add(Tree *tree, const char *real_path, const char *shown, Language language, bool named);

// tree_walk.c

// Prose, data, products of a build, and copies that an editor has left.
bool is_never_source(const char *path);
void walk_named_paths(Tree *tree);
void walk_surroundings(Tree *tree);

// tree_read.c

void read_named_hints(Tree *tree);

// tree_adopt.c

// Safe on any thread.
void note_included_names(Tree *tree, const GString *text);
bool is_header_without_extension(const char *path);
// True if the tree has grown. No file may become a named one once the run has started.
bool adopt_included_files(Tree *tree, bool may_name);

// tree_index.c

typedef struct {
    char *path; // absolute
    bool is_link, is_submodule;
} IndexEntry;

GitIndex *git_index_open(const char *top, GError **error);
void git_index_free(GitIndex *index);

// IndexEntry, for each staged file.
GArray *git_index_entries(const GitIndex *index);

// The staged text of a source file, or NULL if the work tree holds the same.
const GString *git_index_text(const GitIndex *index, const char *path);
