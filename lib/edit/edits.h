// Byte-range edits: the one list from which diffs, patches, staged copies and written files all come.
#pragma once

#include "lib/files/tree.h"

typedef struct {
    size_t offset, length; // the bytes replaced; length 0 inserts
    char *text;
} Edit;

typedef struct {
    SourceFile *file; // named, and read
    bool creates;     // the file does not exist yet
    GArray *edits;    // Edit, by offset; they do not overlap
} FileEdits;

// An array of FileEdits *, which frees them.
GPtrArray *edits_new(void);

// Copies the text. Once all are added, edits_sort puts files and edits in order; insertions at one place keep
// theirs.
void edits_add(GPtrArray *all, SourceFile *file, Edit edit);
void edits_sort(GPtrArray *all);
gint edit_order(gconstpointer a, gconstpointer b);

// A new array with the edits of both, which must not overlap. At one place, the first one's insertions come
// first. Either may be NULL.
GPtrArray *edits_merge(const GPtrArray *first, const GPtrArray *second);

// The file's text with the edits applied.
GString *edits_apply(const FileEdits *edits);

// A copy of the file with that text. It shares the names of the original, and owns only the text.
SourceFile *edited_file_new(const FileEdits *edits);
void edited_file_free(SourceFile *file);

// Of `all`, which holds FileEdits *. NULL if the file has none.
FileEdits *edits_of_file(const GPtrArray *all, const SourceFile *file);

// Where the byte at `offset` is in the edited text; for a replaced byte, where its replacement starts.
size_t edits_map_offset(const FileEdits *edits, size_t offset);

// What turns the text that `first` makes into the one that `second` makes. Both are of one file, and `made`
// is that file with the text of `first`.
FileEdits *edits_between(const FileEdits *first, const FileEdits *second, SourceFile *made);

// Frees the edits, their texts and the array, but not the file.
void file_edits_free(FileEdits *edits);
