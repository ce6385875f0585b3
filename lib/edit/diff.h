// A file's edits as a unified diff that `git apply` and `patch -p1` take.
#pragma once

#include "lib/edit/edits.h"

typedef enum {
    // git reads the paths of a plain diff from the working folder, as patch does.
    DIFF_PLAIN = 0,
    // With a `diff --git` line, git reads them from the top of the repository.
    DIFF_GIT_HEADER = 1,
    // For a file that git keeps with LF and checks out with CRLF.
    DIFF_DROP_CR = 2,
    // For a file that git keeps with $Id$ and checks out with that filled in.
    DIFF_EMPTY_IDENT = 4,
} DiffFlags;

typedef struct {
    unsigned added, removed;
} DiffCounts;

// Appends nothing if the edits change nothing. `path` gets the usual a/ and b/ in front.
DiffCounts diff_append(GString *out, const FileEdits *edits, const char *path, DiffFlags flags);

// Turns each `$Id: ... $` from byte `start` on back into `$Id$`.
void empty_idents(GString *text, size_t start);
