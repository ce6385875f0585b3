// The files of a run: those that the user named, which may be written, and the repository around them,
// which is only read.
#pragma once

#include "lib/base.h"
#include "lib/settings.h"

enum { MAX_FILE_SIZE = 64 << 20 };

// Heads a file, after any BOM, while edits that span files are being written. Such a file is not read.
#define UNFINISHED_MARK "#error \"shflsync fix was interrupted; run it again\"\n"

// Lists the files of such a change, beside the first of them.
#define JOURNAL_NAME ".shflsync-journal"

typedef enum {
    LANGUAGE_C_FAMILY,
    LANGUAGE_PYTHON, // searched for CUDA in strings
    LANGUAGE_PTX,
    LANGUAGE_BUILD, // CMake files and Makefiles
    LANGUAGE_OTHER, // a script or a template: only its bytes are searched
} Language;

// False if a folder's file of this name is not searched.
bool language_of(const char *path, Language *language);

// Whether it is a shell script, as which configure and its source count too.
bool is_build_script(const char *path);

// Whether a C-family text has a word that only CUDA code uses.
bool text_shows_cuda(const char *text);

// What a quick search of the bytes found. A hint may be a false alarm; a missing hint is certain.
enum {
    HINT_WARP = 1,    // a shuffle, vote, __activemask or __syncwarp, legacy or not, in C or PTX
    HINT_SHARED = 2,  // __shared__, a barrier of the block, or `volatile` in CUDA code
    HINT_VERSION = 4, // __CUDACC_VER, CUDA_VERSION or CUDART_VERSION
    HINT_CONFLICT = 8 // the marker that opens a merge conflict
};

// `any`, `all` or `ballot`, without underscores, used like a vote in a file that shows no sign of CUDA.
// The tree turns this into HINT_WARP if the file could be included by CUDA code.
enum { HINT_BARE_VOTE = 1 << 16 };

// Gives the HINT_ flags of a text.
typedef unsigned (*Prefilter)(const char *text, size_t size);

typedef struct SourceFile {
    unsigned id;     // index in Tree.files
    char *path;      // for display: as given on the command line, or else relative to the working folder
    char *real_path; // absolute, with symlinks resolved; a file reached by two names exists once
    char *cuda_name; // absolute path of a name of this file that ends in .cu, or NULL
    Language language;
    bool named;              // under a path that the user gave, and so may be reported and written
    bool has_placeholders;   // as `{{ name }}` or `%(name)d`; known once it has an outline
    bool has_template_lines; // as `% if`; the same
    bool missing;            // an edit will create it
    unsigned hints;          // valid for named files, and for others once read
    char *text;              // raw bytes and a closing NUL; NULL until tree_read
    size_t size;
    struct Outline *outline;   // set and freed by the engine
    struct CudaString *string; // if it is the text of a string in another file
    GPtrArray *markers;        // built on demand: where its text says `shflsync:`
    GArray *line_starts;       // built on demand by source_position
} SourceFile;

// By path. The strings of a file have its path.
static inline int source_order(const SourceFile *a, const SourceFile *b)
{
    const int order = strcmp(a->path, b->path);
    return order ? order : (int)a->id - (int)b->id;
}

typedef struct Tree {
    GPtrArray *files;    // SourceFile *: named files in path order, then the others as they were added
    char *root;          // the top of the repository, or else the deepest folder that holds all named paths
    GPtrArray *problems; // char *: "PATH: cause" for each named path or file that could not be read
    GPtrArray
        *skipped; // char *: "PATH: reason" for what was rightly not searched, such as a link that leads out
    GPtrArray *links; // char *: the absolute paths of the symlinks to sources and to folders
    bool unfinished;  // some file bears UNFINISHED_MARK
    struct TreeState *state;
} Tree;

// Lists the named files and sets their hints. Never NULL: failures are in `problems`.
Tree *tree_open(const char *const *paths, const Settings *settings, Prefilter prefilter);
void tree_free(Tree *tree);

// The first half of tree_open: no file is read. No paths at all stand for the working folder.
Tree *tree_list(const char *const *paths, const Settings *settings);

// What Tree.root would be.
char *tree_root_of(const char *const *paths);

// Adds the sources and build files of the repository around the named paths, unread. Safe to call again.
void tree_add_surroundings(Tree *tree);

// The files (SourceFile *) of any other kind that may hold code or speak of warps, read. Documents and
// binaries are left out. They are not in `files`, unless they were named one by one. Free with
// g_ptr_array_unref.
GPtrArray *tree_other_texts(Tree *tree);

// Whether it spells a kernel or a device function.
bool text_holds_device_code(const char *text);

// Whether its name says that a program makes the real source from it, as `kernel.cu.in` does.
bool is_template_name(const char *path);

// The folders (char *) that hold a listed file of any kind.
GPtrArray *tree_folders(const Tree *tree);

// The real path of a C-family file that has appeared since the tree was listed, or NULL.
char *tree_find_new_file(const Tree *tree);

bool tree_is_inside_named_paths(const Tree *tree, const char *real_path);

// The regular file at an absolute path, whatever its extension, added unread if new. NULL if there is none.
SourceFile *tree_file_at(Tree *tree, const char *path);

// Loads `text`. False if it cannot be read; a named file then has an entry in `problems`.
bool tree_read(Tree *tree, SourceFile *file);

// Why the file could not be read; NULL if it was, or was never tried. A folder that cannot be listed is in
// the tree as one such file.
const char *tree_failure(const Tree *tree, const SourceFile *file);

// The text, in UTF-8, of a file that failed for being saved as UTF-16 or UTF-32. NULL for any other.
const char *tree_decoded_text(const Tree *tree, const SourceFile *file);

// The same as tree_read for every C-family file in the tree, on all cores.
void tree_read_all(Tree *tree);

// Whether the file on disk still holds `text`. One that an edit will create must still be missing.
bool source_matches_disk(const SourceFile *file);

// A named, empty entry for a file that an edit will create, or the existing file at that path, read.
// NULL with an error if the path lies outside the named paths, or is not that of a C-family file.
SourceFile *tree_file_to_create(Tree *tree, const char *path, GError **error);

typedef struct {
    unsigned line, column;       // from 1; columns count bytes, and a BOM does not count
    size_t line_start, line_end; // offsets of the line's text, without BOM and line end
} Position;

// LF, CRLF and a lone CR each end a line. The file must have been read.
Position source_position(SourceFile *file, size_t offset);

// 3 if the text opens with a UTF-8 byte order mark, otherwise 0.
size_t bom_length(const char *text, size_t size);
