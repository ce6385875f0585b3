// The linker's state, shared by the files of this folder.
#pragma once

#include "lib/model/program.h"

typedef struct Callables Callables;

typedef struct {
    Program *program;
    GHashTable *by_identity; // of external definitions -> GPtrArray of Declaration *
    GHashTable *by_name;     // Module * -> name -> GPtrArray of Declaration *
    GHashTable *everywhere;  // name -> GPtrArray of Declaration *, of all modules
    Callables *callables;
    GPtrArray *used; // Function *

    guint resolved;           // how many of those have had their calls resolved
    Function *function;       // the one being resolved
    const Call *call_at_hand; // the last to get a target
    guint turn;               // counts the changes of that
} Linker;

// families.c
GHashTable *list_table(GHashFunc hash, GEqualFunc equal);
void group_declarations(Linker *linker);

// resolve.c
void use_function(Linker *linker, Function *function);
void add_target(Linker *linker, Node *node, Function *target);
// The function as written, rather than one of its instances.
void add_definition(Linker *linker, Node *node, const Declaration *declaration);
void add_meaning(Program *program, Site *site, int meaning);

// For function_walk, with the Linker as its context.
bool resolve_node(Node *node, void *context);

// callables.c

Callables *callables_new(const Program *program);
void callables_free(Callables *all);

// Gives calls through parameters and variables the lambdas and functions that those may hold.
void trace_callables(Linker *linker);

// Doubts the callers of those that go where they cannot be followed.
void judge_callables(Linker *linker);

// lookup.c

// Whether a header that is missing from the caller's unit may bring in that function of the tree.
bool missing_header_may_hold(const Linker *linker, const Declaration *other);

// Whether the function takes that many arguments.
bool declaration_accepts(const Declaration *declaration, int count);

// Adds to the call's `declarations` all that its name may mean.
void look_up_by_name(const Linker *linker, Node *node);

// receivers.c
// The piece that names the type of a call's object, or its qualifier; NOWHERE if none does.
uint32_t receiver_name(const Function *caller, const Node *node);
// The names of the classes or the namespace that such a piece may stand for. Empty if the tokens do not tell.
GPtrArray *classes_named(const Function *caller, uint32_t name);
