// How a module was made, so that the same can be done to the edited text.
#pragma once

#include "lib/load/closure.h"
#include "lib/model/model.h"

typedef struct {
    const Module *module;
    PlannedPass *planned;
    Slice slice; // without its marks
} Recipe;

// Takes what it needs out of the closure.
Recipe *recipe_of(Closure *closure, const Module *module);
void recipe_free(gpointer data);

// A recipe's stream after some edits, cut as the first one was.
typedef struct {
    Stream *stream;
    Index *index;
    const Index *old_index;
    Slice slice;
    const Item **old_items; // by Item.id; NULL for one that the edits have added
    GHashTable *old_names;  // of the functions that have taken a `_sync` form
} Remake;

// Takes the stream.
Remake *remake_new(const Recipe *recipe, Stream *stream);
void remake_free(Remake *remake);

// `remake` may be NULL, for the old module.
const char *remake_old_name(const Remake *remake, const char *name);

// Whether the item only hands a call on to the `_sync` form before it.
static inline bool remake_forwards(const Remake *remake, const Item *item)
{
    return remake && item->id && remake->old_items[item->id] == remake->old_items[item->id - 1];
}
