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

typedef struct ChangedLines ChangedLines;

// The lines of the work tree, or of the index if `staged`, that are new or changed since `revision`. If the
// revision is not an ancestor of HEAD, their merge base stands for it. An untracked file is new throughout,
// and a deletion counts as a change to the lines on both sides of it.
ChangedLines *git_changed_lines(const char *folder, const char *revision, bool staged, GError **error);
bool changed_lines_overlap(const ChangedLines *changed, const char *real_path, unsigned first, unsigned last);
void changed_lines_free(ChangedLines *changed);
