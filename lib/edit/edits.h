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

// The file's text with the edits applied.
GString *edits_apply(const FileEdits *edits);

// Where the byte at `offset` is in the edited text; for a replaced byte, where its replacement starts.
size_t edits_map_offset(const FileEdits *edits, size_t offset);

// Frees the edits, their texts and the array, but not the file.
void file_edits_free(FileEdits *edits);
