// The only code that writes the user's files.
#pragma once

#include "lib/edit/edits.h"

typedef struct WriteLock WriteLock;

// A command that will write calls this before tree_open, and keeps the lock until it has written. It waits
// for any other such run on the same tree, then finishes or undoes the writes of a run that was killed.
// NULL with an error if those cannot be settled; nothing is lost then.
WriteLock *write_begin(const char *const *paths, const Settings *settings, Progress progress, GError **error);
void write_end(WriteLock *lock);

// Whether write_begin found the writes of a killed run.
bool write_recovered(const WriteLock *lock);

// Fails if write_files is bound to: a file or its folder is read-only. Saves a long verification.
bool write_check(const GPtrArray *edits, GError **error);

// Writes all the edits (FileEdits *) or none; the error names the file and the cause, and says which.
// It refuses if any file that the tree read has changed since, or a source file has appeared. Ctrl-C takes
// effect once the tree is whole.
bool write_files(const Tree *tree, const GPtrArray *edits, GError **error);

// Writes a result such as a patch. A regular file is replaced atomically.
bool write_output(const char *path, const GString *text, GError **error);
