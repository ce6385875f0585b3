// The loader's state, shared by the files of this folder.
#pragma once

#include "lib/load/cut.h"
#include "lib/load/loader.h"
#include "lib/load/mentions.h"
#include "lib/load/passes.h"
#include "lib/lower/workers.h"
#include "lib/strings/strings.h"

struct Loader {
    Program *program;
    Sources *sources;
    Progress progress;
    GPtrArray *problems;
    Workers *pool;
    Schedule schedule;
    Mentions *mentions;
    ArmTexts *texts;
    GPtrArray *streams;
    bool is_full;         // past LIMIT_RUN_TOKENS
    Fragments *fragments; // NULL until it is needed
    GPtrArray *recipes;   // Recipe *
    GHashTable *files;    // SourceFile *: those whose sites are wanted

    GHashTable *attempts; // Token * -> how often a pass was planned for it
    GHashTable *asked;    // Token *: those for which one was in this round
    GHashTable *failed;   // SourceFile *
    GHashTable *covered;  // hashes of an arm and the code around it that have had a pass
    GHashTable
        *edited; // Token *: the `{` of each function that the plan changes, or whose other builds it needs
    GHashTable
        *on_paths; // see unit_key: the names and the `{` that a unit has had on a path, or was asked for
    Given given;
    bool shared_memory, masks; // see loader_start
};

// wants.c
bool wants_site(const Loader *loader, const Site *site);
void plan_first_round(Loader *loader, const GPtrArray *files);

// loader.c

// The pieces (uint32_t, ascending) that are wanted sites, bodies that get a barrier, or, with
// Loader.shared_memory, uses of it and barriers.
GArray *wanted_pieces(Loader *loader, const Stream *stream);

// Scans the file, which may be NULL, and all that it includes.
void scan_sites_below(Loader *loader, SourceFile *file);

static inline gpointer unit_key(const SourceFile *unit, const void *subject)
{
    return GSIZE_TO_POINTER(GPOINTER_TO_SIZE(subject) ^ (size_t)unit->id << 47);
}
