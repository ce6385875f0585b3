// What a command asks of the engine.
#pragma once

#include "lib/settings.h"

typedef struct {
    const Settings *settings;
    Progress progress;
    bool edits_only;   // what gets no edit in this run is only counted; see Finding.is_aside
    bool skips_asides; // with `edits_only`: it is not even looked for
    bool makes_edits; // with the barriers that a migration needs, and without those edits that break the code
    bool skips_port;  // whatever the settings say
    bool audit_all_files; // also report on files that were not named, when a named file is the cause
    bool lists_unjudged;  // add a note-level finding for each `_sync` site that is not judged
    bool explain;         // fill Finding.routes, and add a note-level finding for each sound `_sync` site
    const GPtrArray *withheld;        // Note *: sites that must get no edit, and why; may be NULL
    const GPtrArray *vote_everywhere; // Note *: sites that get a vote at every branch on the way; may be NULL
} Request;
