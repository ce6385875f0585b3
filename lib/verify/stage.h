// A private folder in which the tree appears with the edits applied.
#pragma once

#include "lib/verify/staged_file.h"

typedef struct Stage Stage;

// `edits` (FileEdits *) may be NULL. Makes a temporary folder, which stage_free removes.
Stage *stage_new(Tree *tree, const GPtrArray *edits, GError **error);
void stage_free(Stage *stage);

// A new, empty folder to run a compiler in.
char *stage_work_folder(Stage *stage, GError **error);
void stage_remove_work_folder(const char *folder);

// Names for an absolute path of the user's, valid in any work folder, and made of harmless characters: nvcc
// passes its arguments through a shell. NULL with an error if the links cannot be made.
const char *stage_folder_name(Stage *stage, const char *folder, GError **error);
char *stage_file_name(Stage *stage, const char *path, GError **error);

// The real path of the user's file behind a name that a compiler printed in that work folder.
// NULL if it is a file that only the stage has.
char *stage_real_path(const Stage *stage, const char *work_folder, const char *name);

// NULL if the tree does not know that file, as with the toolkit's headers.
StagedFile *stage_file(Stage *stage, const char *real_path);
