// The abstract interpreter's state, shared by the files of this folder.
#pragma once

#include "lib/lanes/lanes.h"

typedef enum {
    SLOT_PLAIN,
    SLOT_MEMORY,  // a reference to memory; the slot holds the address
    SLOT_ESCAPED, // its address is out, so it may hold anything
} SlotMode;

// Says that a value is what the lane `bit` away holds in the variable with that stamp.
typedef struct {
    unsigned stamp;
    int bit;
} Mirror;

// Says that a variable's last assignment left all its fields but one alone.
typedef struct FieldWrite {
    const char *name;
    const struct FieldWrite *previous; // the same for the assignment before
    size_t stamp_before;               // as wide as a pointer, since it is compared as bytes
} FieldWrite;

typedef struct {
    const Value *value;
    unsigned stamp; // new at each assignment, so equal stamps mean "not assigned since"
    SlotMode mode;
    Mirror mirror;
    const FieldWrite *write; // NULL if it was last assigned as a whole
} Slot;

// Code that cannot run is still interpreted, since its sites need masks too; it just never reaches a join.
typedef enum { LIVE, RULED_OUT, JUMPED, ABSENT } Liveness;

typedef struct {
    Slot *slots;
    Threads lanes;
    bool certain;
    Liveness liveness;
    int split;      // the lanes here are all that entered each enclosing construct deeper than this
    guint interval; // between barriers; see races.c
    int assumes;    // Assumption flags on which it rests that these lanes are here
    const Step *route;
} State;

// Where jumps collect.
typedef struct {
    State state;
    int depth;
    bool parted;
} Target;

typedef struct Frame {
    const Function *function;
    State state;
    int depth;
    Target *on_break, *on_continue, on_return;
    const State *switch_entry;
    const Node *switch_test;
    int switch_depth;
    unsigned side_entries; // counts the labels at which parted lanes have come into a statement
    const Value *switch_key, *switch_matched;
    Liveness entered;
    Threads entry_lanes;
    GHashTable *labels;                       // name -> Target *
    GHashTable *loops;                        // Node * -> State *: the last state at its head
    int farthest_jump, farthest_partial_jump; // the least depths of their targets
    guint backward_interval; // one more than that of a label to which a `goto` leads back, or 0
    uint32_t
        lent; // a bit for each pointer parameter whose slot holds the caller's variable that it points to
    bool is_kernel;
} Frame;

// What host code is run for.
typedef enum {
    NOT_ON_HOST,
    HOST_WRITES,   // a variable of the run's function that is written becomes untracked
    HOST_LAUNCHES, // masks rest on these, so only the function's own numbers and dim3s have values
    HOST_WRAPPERS, // see launchers.c
} HostRun;

// The accesses to memory of one run.
typedef struct {
    GArray *intervals;       // guint: another interval that it is joined to, or itself
    GHashTable *accesses;    // Access *, interned
    GHashTable *bits;        // the name of an object -> its bit in Value.places
    uint64_t stored, loaded; // the places of the pointers that went into memory, and of those that came out
    unsigned activity;       // counts accesses and barriers
    bool matters;            // some test was taken for uniform because of a load
} Races;

typedef struct {
    Program *program;
    Lanes *result;
    Observer observer;
    Values values;
    const Value *thread_index[3], *block_size[3];
    bool exact_block; // Values.threads is the real number of threads
    bool is_ragged;   // the block is known to end in a partial warp
    bool in_kernel, strict;
    HostRun on_host;
    Frame *frame;
    int calls_deep;
    unsigned clock;
    long fuel;            // statements left before loops stop being unrolled
    long candidates_run;  // by calls that have many
    uint64_t kind_of_run; // a hash of the block's shape and of all else that is fixed at the start
    GHashTable *worst_cases, *past_worst_cases; // of this run and of earlier ones; see invoke.c
    bool lanes_have_exited;
    unsigned kept_addresses; // counts the constructors that may have kept the address of their object
    Threads callers;         // those that can be in the current call, whatever its widened context says
    Threads collective;      // those that have met a barrier or a warp operation in the current call
    bool fenced;
    bool migrates;                // the run reaches a legacy site
    bool is_unwatched;            // the run counts for the masks, but its block is none that the tree shows
    GHashTable *wrapped_launches; // like `launches`; see launchers.c
    GHashTable *held_kernels;     // Function * -> those of each variable; see launchers.c
    GHashTable *parting_tests;    // Node *; NULL unless they are asked for
    bool reads_lane;              // it asks the hardware for its lane
    bool shares;                  // see Root
    GPtrArray *steps;             // those of this run
    GHashTable *summaries;        // the interned key of a call -> Summary *
    GHashTable *contexts;         // Function * -> how many it has had
    GHashTable *entered;          // the variants of the functions that have run
    GHashTable *launches;         // Routine * or Function * -> GPtrArray of Step *
    GHashTable *waiting;          // Function * -> whether it always meets a barrier
    GHashTable *barrier_marks;    // Node * -> flags of barriers.c
    GHashTable *racy; // Node *: loads of which another lane may store to the place in the same interval
    Races races;
    const Node *mirrored_call;
    Mirror mirror; // of that call's result
} Interpreter;

typedef enum { PLACE_LOCAL, PLACE_MEMORY, PLACE_TEMPORARY } PlaceKind;

enum { DEEPEST_FIELD = 6, MOST_LENT = 32 };

typedef struct {
    PlaceKind kind;
    int slot;
    const char *path[DEEPEST_FIELD];
    int length;
    bool blurred;       // a part that is not tracked, such as a member of a union
    bool in_array;      // an element of a local array
    const Value *index; // as uniform as all the indices on the way there
    bool is_volatile;
    const Value *value; // the address, or the temporary
} Location;

// state.c
State state_copy(const Interpreter *in, const State *state);
void state_replace(State *state, State with);
// Merges `other` into `into` and frees it. True if `into` changed.
bool state_join(Interpreter *in, State *into, State other, bool parted);
Step *step_new(Interpreter *in, Step step);
const Step *step_add(Interpreter *in, StepKind kind, const Node *node);
void notify(Interpreter *in, Event event);
// Gives the slot `value`, which differs from what it holds in one field only.
void slot_set_field(Interpreter *in, Slot *slot, const char *name, const Value *value);
// Whatever was assigned in either slot after `stamp` may now differ between the lanes, in `slot`.
void slot_part_since(Interpreter *in, Slot *slot, const Slot *other, unsigned stamp, const Threads *lanes);
void slot_set(Interpreter *in, int index, const Value *value, SlotMode mode);

// memory.c
Location locate(Interpreter *in, Node *node);
// The value of code that another build spells otherwise, given the value in this one.
const Value *in_other_builds(const Interpreter *in, const Value *ours);
const Value *load(Interpreter *in, const Location *location, const Node *node);
void store(Interpreter *in, const Location *location, const Value *value, const Node *node);
// Returns its address.
const Value *escape(Interpreter *in, const Location *location);

// For an expression that names no one place, such as `(c ? a : b).x`: escapes all the variables that it may
// lie in.
void escape_alternatives(Interpreter *in, const Node *node);
Location locate_to_write(Interpreter *in, Node *node);

// races.c

enum { PLACE_OF_LOCALS = 1, PLACE_WITH_A_NAME = 2 }; // bits of Value.places

void races_begin(Interpreter *in);

// Marks the loads that a store may overtake. True if the run must be made again.
bool races_end(Interpreter *in);
uint64_t place_named(Interpreter *in, const char *name);
void note_load(Interpreter *in, const Location *location, const Node *node);
void note_store(Interpreter *in, const Value *address);

// Code that we do not have may store to any variable outside a function.
void note_unknown_stores(Interpreter *in);
void pass_barrier(Interpreter *in);
void join_intervals(Interpreter *in, guint a, guint b);

// evaluate.c
const Value *evaluate(Interpreter *in, Node *node);

// Whether the expression may be another name for a variable, although `locate` takes it for a temporary.
bool may_be_reference(const Node *node);
const Value *symmetric_result(Interpreter *in, const Value *result, const Node *left, const Node *right);

// execute.c
typedef struct {
    State before; // without slots
    unsigned started;
    int farthest_jump, farthest_partial_jump;
} Construct;
Construct construct_enter(Interpreter *in);
void construct_leave(Interpreter *in, const Construct *construct);
// Narrows the state to the lanes for which `test` is true, and returns the state of the others.
State branch(Interpreter *in, Node *construct, const Node *test, const Value *value, bool *parted);
void execute(Interpreter *in, Node *node);

// Runs the kids in any lanes, any number of times.
void run_opaque(Interpreter *in, Node *node);
void forget_variables(Interpreter *in, Node *node);
void execute_body(Interpreter *in, Frame *frame);

// invoke.c
const Value *evaluate_call(Interpreter *in, Node *node);
// Runs a function as the start of everything, with each parameter set to `argument`.
void invoke_root(Interpreter *in, const Function *function, const Value *argument, const Step *route);

// barriers.c
// Whether the test of `construct` must be the same in all lanes, although nothing is known of its value.
bool barrier_vouches_for(Interpreter *in, const Node *construct, const Value *test);

// warp.c
const Value *evaluate_primitive(Interpreter *in, Node *node, const Primitive *primitive);
void evaluate_asm(Interpreter *in, Node *node);
void meet(Interpreter *in, const Node *node, bool fences);

// dump.c
void dump_divergence(Interpreter *in, const Node *construct, const Value *test);

// traits.c
enum { READS_Y_OR_Z = 1, USES_SHARED = 2, HAS_LEGACY_SITE = 4, READS_LANE = 8 };
// Function * -> those flags.
GHashTable *traits_of_functions(Program *program);
// Whether it has no statements but blocks, `if`, loops, `switch`, and the jumps out of them.
bool has_plain_control_flow(const Function *function);

// lanes.c
void note_launch(Interpreter *in, const Node *launch, const Value *block);
void add_launches(Interpreter *in, GHashTable *launches, const GPtrArray *kernels, const Node *launch,
                  const Value *block, bool scalar);

// launchers.c

// The kernels (Function *) that a call takes as arguments; may be NULL. Free with g_ptr_array_unref.
GPtrArray *launcher_kernels(Interpreter *in, const Function *function, const Node *call);
void note_launcher_call(Interpreter *in, const Node *call);
