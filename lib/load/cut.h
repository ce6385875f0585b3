// Chooses the text of a closure that libclang gets: the body of each function whose meaning is new, and the
// declarations that those need. Later units give only its head.
#pragma once

#include "lib/limits.h"
#include "lib/load/closure.h"

// What the cuts so far have given.
typedef struct {
    GHashTable *meanings; // NULL if every unit is to be parsed whole
    GHashTable *bodies;   // the Token * that opens each
    ptrdiff_t spare;      // tokens that may yet be given again, for the sake of instances
} Given;

// Finds what the closure needs: for the instances of its templates if those can be afforded, or else as
// written.
void choose_needs(const Given *given, Closure *closure);

// For a legacy call, a lost instance costs a ballot. For a functor or a `_sync` call, it costs the verdict.
Limit instance_limit(const Closure *closure);

// Whether some function on its paths has a meaning that is not among those given.
bool closure_has_news(const Closure *closure, const Given *given);

// Marks what libclang does not get. Returns the meanings (uint64_t) that are new; they are not yet in
// `given`.
GArray *closure_cut(Closure *closure, Given *given);

// Leaves the bodies of plain host functions to the tokens, so that libclang makes no instances for them.
void closure_withhold_host_code(Closure *closure);
