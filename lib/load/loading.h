// The loader's state, shared by loader.c and wants.c.
#pragma once

#include "lib/load/loader.h"
#include "lib/load/mentions.h"
#include "lib/load/passes.h"
#include "lib/lower/frontend.h"

enum { MOST_ROUNDS = 24 };

struct Loader {
    Program *program;
    Sources *sources;
    Progress progress;
    GPtrArray *problems;
    Frontend *frontend;
    Schedule schedule;
    Mentions *mentions;
    GPtrArray *streams;
    GHashTable *files;    // SourceFile *: those whose sites are wanted
    GHashTable *names;    // of the functions that reach a site
    GHashTable *attempts; // Token * or Arm * -> how often a pass was planned for it

    GHashTable *failed; // SourceFile *
    GHashTable *seen;   // what the parsed units spell; see sketch_has_news
    int templated_units;
    int rounds;
    bool shared_memory;
};

bool wants_site(const Loader *loader, const Site *site);
void plan_first_round(Loader *loader, const GPtrArray *files);
