// Decides what to parse. It starts from the units that include a site, and adds passes until every site,
// every token that names a function on the way to one, and every #if arm that bears on them has been seen.
#pragma once

#include "lib/lower/workers.h"
#include "lib/model/program.h"

typedef struct Loader Loader;

// `problems` receives a line for each unit that fails.
Loader *loader_new(Program *program, Progress progress, GPtrArray *problems);

// Plans the first round for these files (SourceFile *). Functions that use __shared__ or a barrier are loaded
// too with `shared_memory`, and those with `_sync` sites with `masks`.
void loader_start(Loader *loader, const GPtrArray *files, bool shared_memory, bool masks);
bool loader_has_work(const Loader *loader);

// Parses what is planned, and adds the modules to the program. False if libclang is missing.
bool loader_parse(Loader *loader, GError **error);

// Plans the next round from what the linked program still lacks.
void loader_plan_more(Loader *loader);

// An edit to these functions (Routine *) lands in every unit that includes them, also where they lead to no
// site and their calls mean other functions. Plans a round for those units.
void loader_follow_edits(Loader *loader, const GPtrArray *routines);

// Treats these functions (Routine *) as if each held a site. If that is new for one, it links the program
// again, plans a round for their callers and launches, and returns true.
bool loader_add_barrier_hosts(Loader *loader, const GPtrArray *routines);

// A Recipe * for each module, and the pool that made them; NULL if there was nothing to parse.
const GPtrArray *loader_recipes(const Loader *loader);
Workers *loader_workers(const Loader *loader);

// The modules live as long as the loader.
void loader_free(Loader *loader);
