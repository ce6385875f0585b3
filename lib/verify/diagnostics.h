// The errors in what nvcc and the programs under it print.
#pragma once

#include "lib/verify/line_table.h"

typedef struct {
    char *real_path;  // NULL if the error has no place in a file of the user's or the system's
    StagedFile *file; // NULL unless the tree knows that file
    unsigned line;    // in the staged text
    char *message;
    bool from_ptxas;
    bool is_legacy;   // it says that a legacy primitive does not exist on this architecture
    bool hidden_sync; // see line_table_find
} Diagnostic;

// Diagnostic *, without repeats; the array frees them. Never empty: a run that failed without an error in any
// known form gets its last line as one.
GPtrArray *diagnostics_read(const char *output, Stage *stage, const char *work_folder,
                            const LineTable *table);
