// Descends from some items to all that they depend on. An instance needs whole classes, but to a template as
// written, a class whose arguments depend on its own is just a name. A class brings its fields and what C++
// may call without a name; any other member comes only if something mentions it too.
#pragma once

#include "lib/load/closure.h"

typedef struct {
    uint8_t extent;
    bool is_complete;  // with all that its instances need
    bool is_receiver;  // a class whose functions a call by name may mean
    const Item *asker; // whose text led to it first
} Taken;

typedef struct {
    bool (*takes_body)(const Closure *closure, const Item *function);
    bool makes_instances; // of every root
    bool follows_calls_by_name;
    size_t most_tokens; // of bodies; 0 for any number
} DescentRules;

// A Taken for each item, by its id. `roots` holds Item *. NULL if there are too many tokens.
Taken *descend_from(const Closure *closure, const GPtrArray *roots, DescentRules rules);

// Whether the name has template arguments that are known without an instance of the code around them.
bool has_fixed_arguments(const Closure *closure, uint32_t name, uint32_t end);
