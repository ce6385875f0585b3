// Questions put to the git program. Nothing here changes a repository.
#pragma once

#include "lib/base.h"

// The top of the work tree that holds an absolute path, found without running git. NULL if there is none.
char *git_top_folder(const char *path);

// The top of the repository that has the one at `top` as a submodule; NULL if there is none.
char *git_superproject(const char *top);

// Whether the folder was made by `git worktree add`.
bool git_is_linked_worktree(const char *folder);

// The standard output of `git ARGUMENTS...`, run in `folder`; `arguments` ends with NULL, and `input` may be
// NULL. NULL with git's own message as the error if git is missing or fails.
GString *git_run(const char *folder, const char *const *arguments, const GString *input, GError **error);

// Lines that stand in place of others.
typedef struct {
    unsigned first, count; // a count of 0 means that the old lines came after line `first`
    GString *old_text;
} Hunk;

typedef struct {
    GArray *hunks;  // Hunk, in order
    char *old_path; // absolute; NULL if the file is new
    bool is_gone;
} FileChange;

// These give the absolute path of each changed file -> FileChange *. They look into submodules, and an
// untracked file is new throughout.

// What differs from the revision in the work tree. A file that was renamed is there twice: it is gone under
// its old path, and has no hunks under the new one.
GHashTable *git_changes_from(const char *folder, const char *revision, GError **error);

// What is new in the work tree, or in the index if `staged`, since the merge base of the revision and HEAD.
GHashTable *git_changes_since(const char *folder, const char *revision, bool staged, GError **error);

// A deletion counts as a change to the lines on both sides of it.
bool git_changes_overlap(GHashTable *changes, const char *real_path, unsigned first, unsigned last);
