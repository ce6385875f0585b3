// The source lines behind a PTX file that was made with -lineinfo.
#pragma once

#include "lib/verify/stage.h"

typedef struct {
    StagedFile *file;
    unsigned line;
} SourceLine;

typedef struct LineTable LineTable;

// An empty table if `ptx` is NULL.
LineTable *line_table_read(Stage *stage, const char *work_folder, const char *ptx);
void line_table_free(LineTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LineTable, line_table_free)

// SourceLine: every line of the tree for which there is code.
GArray *line_table_places(const LineTable *table);

// The line of the tree that made a line of the PTX; its file is NULL if there is none. `hidden_sync` is set
// if that is a `.sync` instruction which the line does not spell out, as when it comes from a macro.
SourceLine line_table_find(const LineTable *table, unsigned ptx_line, bool *hidden_sync);
