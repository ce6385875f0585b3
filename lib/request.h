// What a command asks of the engine.
#pragma once

#include "lib/settings.h"

typedef struct {
    const Settings *settings;
    Progress progress;
    bool edits_only;      // skip the rules that can only warn, as `fix` and `diff` do
    bool audit_all_files; // also report on files that were not named, when a named file is the cause
    bool explain;         // fill Finding.routes, and add a note-level finding for each sound `_sync` site
    const GPtrArray *withheld;        // Note *: sites that must get no edit, and why; may be NULL
    const GPtrArray *vote_everywhere; // Note *: sites that get a vote at every branch on the way; may be NULL
} Request;
