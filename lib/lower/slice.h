// What a worker is told about a stream: which part of it libclang gets, and what must not be trusted there.
#pragma once

#include "lib/model/index.h"

// Of a piece.
enum {
    MARK_OMITTED = 1,      // libclang does not get it
    MARK_UNSURE = 2,       // as a constant or a type, it may mean something else in another build
    MARK_VARIANT = 4,      // another build has other code here, in a combination that no pass may see
    MARK_WARP_SIZE = 8,    // it rests on a default of 32 for the warp's size
    MARK_CHANGE = 16,      // code that may write `unsteady` names starts here in some build
    MARK_NOT_ON_HOST = 32, // the compiler's pass for the host has other text here
    MARK_ANY_VALUE = 64,   // a macro for a constant or a type gives it, and has other definitions
    MARK_PARAMETER = 128,  // it names a parameter of a template around it
};

// Of all that a unit's paths need.
enum { DEFEATS_CONST = 1, HAS_DESTRUCTORS = 2, ALL_TRAITS = 3 };

// How much of an item libclang gets. A class that is only named has no members.
typedef enum { TAKE_NOTHING, TAKE_NAME, TAKE_HEAD, TAKE_BODY } Extent;

// The value of a name in ItemFacts.unsteady that follows a type there.
#define MAY_BE_DECLARED GINT_TO_POINTER(1)

// Of an item.
typedef struct {
    uint8_t extent;
    bool on_path;      // it may lead to a site
    bool parsed;       // libclang gets it, or at least its head
    bool is_lowered;   // its body is lowered here, and not only in an earlier unit
    bool is_complete;  // libclang gets all that its instances need
    bool is_variant;   // other passes see it with other code
    bool incomplete;   // it has other code that no pass will see
    bool is_redefined; // a class that another build may spell otherwise
    bool launches;     // a host template that may make an instance of a kernel
    bool stands_in;    // as written, for instances that libclang does not show
    bool reads_y_or_z,
        waits;            // of threadIdx or blockDim; at a barrier: itself or through a name, in any build
    uint64_t meaning;     // equal for equal text that depends on equal text
    bool has_unseen_code; // what no pass has seen of it is more than arithmetic on its operands
    GHashTable *unsteady; // names of the variables that MARK_VARIANT code may write; may be NULL
    GHashTable *named_unseen; // its other names, of which an operator or a `*` may write all but numbers
} ItemFacts;

typedef struct {
    const Index *index;
    uint8_t *marks;
    ItemFacts *facts;       // by Item.id
    GHashTable *path_names; // the names, as the stream's own pointers, that may lead to a site
    unsigned traits;
    bool makes_instances; // or else templates are lowered only as written
    int most_instances;
} Slice;

static inline ItemFacts *facts_of(const Slice *slice, const Item *item)
{
    return &slice->facts[item->id];
}

// Marks what lies beyond the item's extent.
void slice_omit_rest(const Slice *slice, const Item *item);

// Whether one of the pieces [first, last] bears one of the marks.
bool slice_marked(const Slice *slice, uint32_t first, uint32_t last, unsigned marks);

// The first piece of the type with which the name is declared, without its pointers and qualifiers.
uint32_t type_before(const Stream *stream, uint32_t name, uint32_t *last);
// Gives the mark to the names of all constants, types and variables whose declarations bear it.
void slice_spread(const Slice *slice, unsigned mark);
