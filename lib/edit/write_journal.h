// The record of a change that is under way, and the steps on single files. Only write.c includes this.
#pragma once

#include "lib/edit/edits.h"

typedef struct {
    char *path;   // real
    char *digest; // of the old text
    char *fresh;  // beside it, the new text
    char *spare;  // beside it, the old text on its way in, with or without the mark
} Target;

typedef struct {
    char *path;
    int descriptor;  // locked for as long as its run lives
    GArray *targets; // Target
} Journal;

Journal journal_in(const char *folder);
void journal_add(Journal *journal, const FileEdits *edits);
Target *journal_target(const Journal *journal, guint index);
void journal_clear(Journal *journal);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Journal, journal_clear)

// Puts the journal on disk, locked.
bool journal_create(Journal *journal, GError **error);

// Makes the steps so far outlast a power cut, in order. Not every file system can.
void journal_sync(const Journal *journal);

// Ends a change from wherever it stopped, by going on or back, and removes the journal if that succeeds.
bool journal_settle(const Journal *journal, bool forward, GError **error);

// Settles the journal that a killed run left in this folder, if there is one, and then sets `found`.
bool journal_recover(const Tree *tree, const char *folder, bool *found, GError **error);

// `path` is the target's `fresh` or `spare`.
bool target_write_beside(const Target *target, const char *path, const GString *text, GError **error);
bool target_move_in(const Target *target, const char *path, GError **error);

bool write_all(int descriptor, const GString *text);

// These set the error to "PATH: cause" and return false.
bool write_fail(GError **error, const char *path, const char *cause);
bool write_fail_with_errno(GError **error, const char *path);
