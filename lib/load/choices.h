// The #if chains of a stream in which builds can take different arms.
#pragma once

#include "lib/load/closure.h"
#include "lib/pp/preprocess.h"

typedef struct {
    const ArmVisit *arms; // `count` of them
    guint count;
    bool may_skip_all;
    Item *item;               // the function or other declaration that holds it; NULL between declarations
    const char *only_switch;  // a macro that a build may define, if the chain tests nothing else; or NULL
    GPtrArray *tested;        // const char *: the macros that its conditions read, also through others
    GPtrArray *defines;       // const char *: the macros and declarations that come and go with its arms
    GHashTable *skipped;      // const char *: those of them to which an arm may give another meaning
    GPtrArray *skipped_texts; // ArmText *: what other builds may have in its place
    GPtrArray *macros;        // const char *: all that some arm defines or undefines
    GPtrArray
        *reshapes; // Item *: the functions on a path whose calls or control flow it changes; see mark_choices
    GArray *uses;  // uint32_t: the pieces at which it may add a call, a branch or a jump to those
    bool controls_others; // as `if (c) {` does; the other choices there then need a pass for each of its arms
    bool varies;          // builds can take different arms
    bool calls;           // an arm that the stream skips may lead to a site
} Choice;

// What a macro may stand for, going by all its definitions.
typedef enum { MACRO_DECORATES, MACRO_CONSTANT_OR_TYPE, MACRO_CODE } MacroRole;

// Choice *, in order. `fixed` holds the Arm * that the pass settles. The macros whose defaults a build may
// override (Macro *) are added to the set `defaults`.
GPtrArray *find_choices(const Closure *closure, GHashTable *fixed, GHashTable *defaults);

MacroRole macro_role(const Closure *closure, const char *name);
bool macro_only_decorates(const Closure *closure, const char *name);
// A helper computes the same whether or not another build makes it `__device__`.
MacroRole macro_role_in(const Closure *closure, const Item *item, const Expansion *use);

// The number of the arm that the stream takes; `count` if it takes none.
guint choice_outcome(const Choice *choice);
bool choices_ask_the_same(const Choice *a, const Choice *b);

// Whether the piece lies in the arm that the stream takes.
bool choice_encloses(const Choice *choice, uint32_t at);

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

// Marks all that the choices can change.
void mark_choices(Closure *closure, const GPtrArray *choices, GHashTable *defaults);

// Whether it may change anything that the closure needs.
bool choice_bears(const Closure *closure, const Choice *choice);

// Whether a skipped arm may make calls of what this build reads as arithmetic. No mark can stand for those.
bool choice_adds_operators(const Closure *closure, const Choice *choice);

// pasted.c

// Such as "MODE 1": other values for defaults that device code pastes into a name. Free each, and the list.
GList *find_pasted_settings(const Closure *closure, GHashTable *defaults);

// dump.c

void dump_choice(const Closure *closure, const char *occasion, const Choice *choice);
