// Lists what lies under a folder, less what git ignores. Symlinks are listed and never followed.
#pragma once

#include "lib/base.h"

typedef struct {
    char *path; // absolute
    bool is_link;
    bool is_worktree; // another checkout inside a repository; its files are left out
    int failure;      // for a folder that cannot be listed, the errno; 0 for a file or a link
} FolderEntry;

typedef bool FolderFilter(void *context, const char *folder);

// FolderEntry, by path; the array frees them. Subfolders are entered if `enter` says so. The paths that git
// ignores are added to the set `ignored`. `folder` is listed even if it is ignored itself.
GArray *list_folder(const char *folder, GHashTable *ignored, FolderFilter *enter, void *context);

// Whether the path, or a folder between `top` and it, is in the set.
bool is_ignored(GHashTable *ignored, const char *top, const char *path);
