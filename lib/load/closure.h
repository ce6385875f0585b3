// The dependency closure of a stream's sites, by names alone. Upwards, an item is on a path if it holds a
// site or mentions a name that an item on a path defines. Downwards, an item is needed if one that is on a
// path, or needed, mentions a name that it defines. What cannot be classified is always needed. The closure
// decides what libclang gets, whether a unit has anything new, and which #if arms matter.
#pragma once

#include "lib/load/arm_text.h"
#include "lib/load/passes.h"
#include "lib/lower/slice.h"

// The names in an item's own text; a class's members are items of their own.
typedef struct {
    GPtrArray *head, *body; // const char *, with the macros that are used there
    GPtrArray *unseen;      // those in its skipped arms, and in arguments of macros
    const char *raised_by;  // the name that put it on a path; NULL if it holds a site
    bool needed;
    bool by_tokens; // see closure_leave_host_code
} Mentioned;

typedef struct {
    Stream *stream;
    Index *index;
    Slice slice;
    Sources *sources;
    ArmTexts *texts;
    Mentioned *mentioned;    // by Item.id
    GHashTable *users;       // name -> GPtrArray of the Item * that mention it
    GHashTable *macros;      // name -> GPtrArray of Macro *: its definitions, those of skipped arms too
    GHashTable *macro_users; // name -> GPtrArray of the Macro * that mention it
    GHashTable *needed_names;
    GHashTable *entered;       // Outline *: the files of the stream
    GPtrArray *everywhere;     // Item *: those that are always needed
    bool has_nameless_callees; // a path runs through a functor, a constructor or a lambda of host code
    bool stops_short;          // names with many users are not followed upwards, so callers are missing
    PlannedPass *planned;      // what gave the stream; may be NULL
    size_t size;               // pieces that are needed
} Closure;

// Takes the stream and its index. `wanted` holds pieces; mentions of `names` count as sites.
Closure *closure_new(Sources *sources, ArmTexts *texts, Index *index, const GArray *wanted, GHashTable *names,
                     bool stops_short);

// Frees the index too, but not the stream.
void closure_free(Closure *closure);

// Whether a current toolkit may take an arm that the stream skips.
bool closure_skips(const Closure *closure, const ArmVisit *visit);

// The item inside which a chain or a macro's use stands, given the piece that follows it; NULL between items.
Item *closure_item_around(const Closure *closure, uint32_t before);
Item *closure_item_using(const Closure *closure, const Expansion *use);

// Whether the item's body, and not only its head, is part of the closure.
bool closure_needs_body(const Closure *closure, const Item *item);

// Appends the items outside all classes (Item *) that the name makes needed.
void closure_providers(const Closure *closure, const char *name, GPtrArray *items);

// Appends the names that such an item depends on.
void closure_dependencies(const Closure *closure, const Item *item, GPtrArray *names);

// Sets `needed` for the items (Item *) and all that they depend on, and clears it for the rest.
void closure_descend(Closure *closure, const GPtrArray *roots);

// Takes the host functions that only lead to a launch away from libclang, and with them all that they alone
// need. They are read from their tokens, and the kernels that they launch are analysed as written.
void closure_leave_host_code(Closure *closure);

// What comes into the closure with the item: its outermost class, as a rule.
static inline Item *closure_unit_of(const Closure *closure, Item *item)
{
    return closure->mentioned[item->id].by_tokens ? item : item_outermost(item);
}

// A non-template host function has all its types, so its callers add nothing.
static inline bool item_is_root(const Item *item)
{
    return item->is_plain_host && !item->is_template;
}

// slicing.c

// Sets the `meaning` of every item on a path, from its text, its marks and all that it depends on.
void closure_hash(Closure *closure);

// Cuts the slice down to the items on a path whose meaning is not in `seen`, and what they need. Their
// meanings (uint64_t) are returned. Without `seen`, nothing is left out.
GArray *closure_cut(Closure *closure, GHashTable *seen);

// How many instances of kernels the host code asks for, going by its calls with template arguments.
double closure_launch_paths(const Closure *closure);
// Leaves the bodies of plain host functions to the tokens, so that libclang makes no instances for them.
void closure_withhold_host_code(Closure *closure);

// dump.c

void dump_build(const Closure *closure, bool parsed);
void dump_choices(const Closure *closure, const GPtrArray *choices);
