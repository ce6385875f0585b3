// The dependency closure of a stream's sites, by names alone. Upwards, an item is on a path if it holds a
// site or mentions a name that an item on a path defines. Downwards, an item is needed if one that is on a
// path, or needed, mentions a name that it defines. What cannot be classified is always needed.
#pragma once

#include "lib/load/arm_text.h"
#include "lib/load/passes.h"
#include "lib/lower/slice.h"

typedef enum { IN_HEAD, IN_BODY, IN_SKIPPED_TEXT } ItemPart;

// A name in an item's own text, once for each part; a class's members are items of their own. The skipped
// text is that of #if arms, and of arguments that a macro may drop.
typedef struct {
    const char *name;
    Item *item;
    ItemPart part;
    guint next_of_name, next_of_item; // in Closure.mentions, whose element 0 ends a list
} Mention;

// What the closure knows of an item.
typedef struct {
    guint mentions;
    const char *raised_by; // the name that put it on a path; NULL if it holds a site
    const Item *needed_by;
    uint8_t needed;         // an Extent
    bool leads_to_site;     // it is on a path, and so are its users
    bool is_launcher;       // a function on a path that no mask passes through
    bool only_instantiates; // it is there only as the caller of a launcher
    bool by_tokens;         // libclang gets neither it nor what it depends on
} Mentioned;

typedef struct {
    Stream *stream;
    Index *index;
    Slice slice;
    Sources *sources;
    ArmTexts *texts;
    Mentioned *mentioned; // by Item.id
    GArray *mentions;     // Mention
    GHashTable *users;    // name -> the first of its mentions
    GHashTable
        *dependents; // name -> GPtrArray of Item *: specialisations for it, and operators on a toolkit's type
    GHashTable *macros;        // name -> GPtrArray of Macro *: its definitions, those of skipped arms too
    GHashTable *macro_users;   // name -> GPtrArray of the Macro * that mention it
    GHashTable *roles;         // what macro_role has found
    GHashTable *entered;       // Outline *: the files of the stream
    GPtrArray *everywhere;     // Item *: those that are always needed
    bool has_nameless_callees; // a path runs through a functor, a constructor or a lambda of host code
    uint64_t chosen_headers;   // a hash of those that an #if picks through `#include MACRO`
    unsigned skipped_traits;   // see Slice.traits: those of other builds
    bool has_masks_to_judge;
    bool ends_at_launches;
    bool has_writing_operator; // other than `>>`, and so a number may be written where it is only an operand
    const char *lacks_instances; // see Program
    bool keeps_index;            // for a module
    PlannedPass *planned;        // what gave the stream; may be NULL
} Closure;

static inline const Mention *mention_at(const Closure *closure, guint index)
{
    return index ? &g_array_index(closure->mentions, Mention, index) : NULL;
}

#define EACH_MENTION_OF(mention, closure, name)                                                              \
    for (const Mention *mention =                                                                            \
             mention_at(closure, GPOINTER_TO_UINT(g_hash_table_lookup((closure)->users, name)));             \
         mention; mention = mention_at(closure, mention->next_of_name))

#define EACH_MENTION_IN(mention, closure, item)                                                              \
    for (const Mention *mention = mention_at(closure, (closure)->mentioned[(item)->id].mentions); mention;   \
         mention = mention_at(closure, mention->next_of_item))

// Takes the stream and its index. `wanted` holds pieces; mentions of `names` count as sites.
Closure *closure_new(Sources *sources, ArmTexts *texts, Index *index, const GArray *wanted,
                     GHashTable *names);

// Frees the index too, but not the stream.
void closure_free(Closure *closure);

// Whether a current toolkit may take an arm that the stream skips.
bool closure_skips(const Closure *closure, const ArmVisit *visit);

// The item inside which a chain or a macro's use stands, given the piece that follows it; NULL between items.
Item *closure_item_around(const Closure *closure, uint32_t before);
Item *closure_item_using(const Closure *closure, const Expansion *use);

// A non-template host function has all its types, so its callers add nothing.
static inline bool item_is_root(const Item *item)
{
    return item->is_plain_host && !item->is_template;
}

// paths.c

void find_paths(Closure *closure, const GArray *wanted, GHashTable *names);

// Takes the callers of launchers off the paths, and leaves the launchers to their tokens. The kernels that
// they launch are then analysed as written.
void closure_end_paths_at_launches(Closure *closure);

// needs.c

// Whether some needed item mentions it.
bool closure_needs_name(const Closure *closure, const char *name);

// Sets `needed`, and the facts that depend on it. False if the bodies have more tokens than a limit other
// than 0.
bool find_needs(Closure *closure, size_t most_tokens);

// Hands `reads_y_or_z` and `waits` on to the users of each item.
void closure_spread_facts(Closure *closure);

// meanings.c

// Sets the `meaning` of each needed function, from its text, its marks and all that it depends on. No
// meaning is shared between different `salt`s.
void closure_hash(Closure *closure, uint64_t salt);

// A hash of all the text that is needed, and of what stands between the items.
uint64_t closure_hash_text(const Closure *closure);

// dump.c

void dump_build(const Closure *closure, bool parsed);
