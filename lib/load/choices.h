// The #if chains of a stream that can change its closure, and what decides each of them.
#pragma once

#include "lib/load/closure.h"
#include "lib/pp/preprocess.h"

// A macro that a build may set, and that is only tested for being defined or for being true.
typedef struct {
    const char *name;
    unsigned settings; // the SET_ flags of those that may give another outcome than leaving it alone
} Switch;

enum { SET_TO_0 = 1, SET_TO_1 = 2, TESTS_VALUE = 4, TESTS_DEFINITION = 8 };

typedef struct {
    const ArmVisit *arms; // `count` of them
    guint count;
    bool may_skip_all;
    Item *item;         // the function or other declaration that holds it; NULL between declarations
    GArray *switches;   // Switch
    GPtrArray *tested;  // const char *: the macros that its conditions read, also through others
    GPtrArray *defines; // const char *: the macros and declarations that come and go with its arms
    GPtrArray
        *reshapes; // Item *: the functions on a path whose calls or control flow it changes; see mark_choices
    bool by_toolkit; // it tests the toolkit or the GPU
    bool by_number;  // it tests a value that no list of settings covers
    bool varies;     // builds can take different arms
    bool calls;      // an arm that the stream skips may lead to a site
} Choice;

// What a macro may stand for, going by all its definitions.
typedef enum { MACRO_DECORATES, MACRO_CONSTANT_OR_TYPE, MACRO_CODE } MacroRole;

// Choice *, in order. `fixed` holds the Arm * that the pass settles. The macros whose defaults a build may
// override (Macro *) are added to the set `defaults`.
GPtrArray *find_choices(const Closure *closure, GHashTable *fixed, GHashTable *defaults);

MacroRole macro_role(const Closure *closure, const char *name);
// A helper computes the same whether or not another build makes it `__device__`.
MacroRole macro_role_in(const Closure *closure, const Item *item, const char *name);

// Whether the arm is one that a build may take.
static inline bool choice_allows(const Closure *closure, const ArmVisit *arm)
{
    return arm->taken || closure_skips(closure, arm);
}

// unsure.c

// Marks what comes from a default that a build may override, or from a setting that we made up.
void mark_defaults(Closure *closure, GHashTable *defaults);
// Launches run on the host, but are read in a pass for the device.
void mark_host_differences(Closure *c);

// For a unit with too many builds to parse each: marks all that the choices can change.
void mark_choices(Closure *closure, const GPtrArray *choices);

// Zero if the choice only changes what mark_choices has marked. Otherwise each of its arms needs a pass, and
// this is a hash of the code that it reshapes.
uint64_t choice_context(const Closure *closure, const Choice *choice);
