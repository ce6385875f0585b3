// One file as the compiler sees it, and the ways between its lines and those of the original.
#pragma once

#include "lib/edit/edits.h"

typedef struct {
    unsigned first, last;
} Lines;

typedef struct {
    unsigned original; // the line of the original that it is, or was inserted at
    bool edited;
} LineOrigin;

typedef struct {
    SourceFile *file;
    const FileEdits *edits; // or NULL
    SourceFile staged;      // only text, size and line_starts are set
    GArray *origins;        // LineOrigin, by line number

    // Built by staged_file_outline.
    GArray *tokens; // Token
    GStringChunk *strings;
    GArray *statements; // Lines: asm statements and macro calls, which the compiler gives a single line
    GArray *directives; // Lines
} StagedFile;

StagedFile *staged_file_new(SourceFile *file, const FileEdits *edits);
void staged_file_free(StagedFile *file);
void staged_file_outline(StagedFile *file);

LineOrigin staged_file_origin(const StagedFile *file, unsigned line);

// NULL if there is no such line.
char *staged_file_line(StagedFile *file, unsigned line);

// The lines that hold the migrated form of the site at this offset of the original.
Lines staged_file_site(StagedFile *file, size_t offset);

// The member of `ranges` that holds the line, or else just that line.
Lines lines_around(const GArray *ranges, unsigned line);
