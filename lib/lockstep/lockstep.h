// Runs two warps of a kernel in lockstep, as legacy code expects, on a few sets of made-up inputs, and tells
// a watcher what happens. Where lib/lanes says what may happen for any input, this shows what does for some.
// So it finds faults, but does not prove that there are none, and it decides no mask.
//
// A value has a number for each lane; floating-point numbers are cut to integers.
#pragma once

#include "lib/lanes/lanes.h"

enum { LANES = 2 * WARP };
typedef uint64_t LaneSet;

#define EACH_LANE(lane, set)                                                                                 \
    for (LaneSet lane##_rest = (set), lane = 0;                                                              \
         lane##_rest && ((lane) = (LaneSet)__builtin_ctzll(lane##_rest), true);                              \
         lane##_rest &= lane##_rest - 1)

static inline LaneSet lane_bit(LaneSet lane)
{
    return (LaneSet)1 << lane;
}

static inline LaneSet warp_of(LaneSet lane)
{
    return (LaneSet)UINT32_MAX << (lane & WARP);
}

static inline LaneSet first_lane(LaneSet set)
{
    return set ? (LaneSet)__builtin_ctzll(set) : 0;
}

// Whether some warp has lanes of `all` both inside and outside `part`.
static inline bool lanes_split(LaneSet part, LaneSet all)
{
    LaneSet in = part & all, out = all & ~part;
    return (in & warp_of(0) && out & warp_of(0)) || (in & warp_of(WARP) && out & warp_of(WARP));
}

// What was made up on the way to a value.
enum {
    MADE_ARGUMENT = 1,
    MADE_DATA = 2,
    MADE_BLINDLY = 4, // it stands for code or a constant that we do not have, so it proves nothing
    // No `%`, `&` or comparison has since brought it into a range that real inputs have too.
    MADE_UNBOUNDED = 8,
    // The inputs only chose among lanes or among constants, so any result is one that can occur. Only a run
    // that seeks a witness sets it.
    MADE_BY_CHOICE = 16,
    MADE_BY_GUESS = 32,    // of what a function gives; lanes that differ in it may really agree
    MADE_FIRST_INPUT = 64, // and a bit for each further one of Setup.inputs
};

enum { MOST_INPUTS = 24 };

typedef struct {
    int64_t at[LANES];
    struct Object *record; // which has its fields, or NULL
    int made;
    LaneSet undefined; // lanes whose number came from a lane that took no part in a shuffle
    unsigned shuffle;  // the Moment.serial of that shuffle
} Vector;

// Whether real inputs can give this mask or lane number. One that is made up as it stands may be nonsense.
static inline bool vector_can_occur(const Vector *vector)
{
    return !vector->made || (vector->made & (MADE_BY_CHOICE | MADE_BLINDLY)) == MADE_BY_CHOICE;
}

// How the inputs of one run are made up.
typedef struct {
    int data_range; // loads give numbers below this power of two
    bool data_is_signed;
    int argument;      // of every integer parameter; 0 for the size of the block, and -1 for mixed ones
    bool data_differs; // neighbours in memory are never equal
    bool eases_tests;  // data equals a constant more often than it would
} Sample;

typedef struct {
    const char *name;
    int64_t value;
} Input;

// Constants that a build may override, and whose usual value is the first, have the second.
typedef struct {
    int64_t usual, other;
} Override;

typedef struct {
    Root root;
    Sample sample;
    uint64_t seed;
    int block[3];
    int threads[LANES]; // each lane's number in the block
    bool knows_block;   // its size comes from a launch

    bool watches_global_memory; // plain accesses matter in legacy code, and beside a fence or `volatile`
    bool reads_block_index;
    bool seeks_witness;
    bool guesses_rows;         // so which lanes share a threadIdx.y is made up
    Input inputs[MOST_INPUTS]; // the integer arguments, and fields of arguments, that were made up so far
    int input_count;
    Override override;
    GArray *overrides; // Override: those that the runs so far have asked for

    // For a template as written; see templates.c.
    Use instance;                 // the launch that spells its arguments; its node may be NULL
    Input arguments[MOST_INPUTS]; // those that the run has used so far
    int argument_count;
    bool may_guess, has_guessed, lacks_arguments;
    GHashTable *template_uses, *template_values;
} Setup;

// Such a run is good for barriers within a warp. Its other faults may be those of a build that nobody makes.
static inline bool setup_overrides(const Setup *setup)
{
    return setup->override.usual != setup->override.other;
}

typedef enum {
    GAP_AFTER,       // a statement
    GAP_BEFORE,      // the first statement of a block
    GAP_IN_TEST,     // after the test of an `if` whose head touches shared memory
    GAP_AT_CONTINUE, // before the step of a loop, if lanes came there by `continue`
    GAP_IN_VALUE,    // between the right side of an assignment and its left side
    GAP_IN_UPDATE,   // between all the loads of an assignment and its store
} GapKind;

typedef enum {
    MOMENT_START, // of a run
    MOMENT_END,
    MOMENT_ENTER, // a block, a branch, a loop's trip or a function; the node is its statement, or NULL
    MOMENT_LEAVE,
    MOMENT_GAP,  // the lanes pass a place in or around the statement `use`
    MOMENT_LOAD, // these three are of shared memory; see also Setup.watches_global_memory
    MOMENT_STORE,
    MOMENT_ATOMIC,
    MOMENT_PRIMITIVE,
    MOMENT_BARRIER, // of the block
    MOMENT_UNSEEN,  // code that we do not have, and that may hold a barrier
    MOMENT_FENCE,
    MOMENT_WAIT,   // the lanes try for the lock at `address`, or spin on it, which no run in lockstep can
                   // follow
    MOMENT_EFFECT, // a store or an atomic, to any memory
    MOMENT_TILE,   // an operation of a cooperative group's tile; its one argument is the mask
    MOMENT_MATRIX, // an instruction that takes an operand from every lane
    MOMENT_TEST,   // in a run that seeks a witness; `lanes` pass it
} MomentKind;

// The calls that lead somewhere, innermost first.
typedef struct Caller {
    Use call;
    const struct Caller *outer;
} Caller;

// Its vectors last only while it is watched.
typedef struct {
    MomentKind kind;
    Use use;
    GapKind gap;
    const Node *array; // of an access: a mention of the shared variable
    const Vector *address, *value;
    bool is_plain;    // an access to global memory that is not volatile
    uint32_t size;    // in bytes; 0 if not known
    LaneSet lanes;    // those of `present` that make the access; of a gap, those that a barrier there orders
    const Site *site; // of a primitive, or NULL
    Operation operation;
    unsigned serial; // counts the primitives of a run, from 1
    const Caller *callers;
    const Vector *arguments; // of a primitive: mask (full at a legacy site), value, lane and width

    const Setup *setup;
    Use statement;            // the innermost one; its node may be NULL
    LaneSet present, living;  // lanes that the block lacks, or that have left the kernel, are not living
    bool parted_blindly;      // so it is not known who is present
    bool blindly_split;       // the same, but only until the warps are whole again
    bool bounded_by_argument; // inside a branch whose test is of a made-up argument
    bool in_data_range;       // inside a loop in which each lane counts up to its own bound from the data
    int tested;               // what the run's tests have rested on
    bool is_forced;           // one of them may have gone another way than the inputs say
} Moment;

typedef struct {
    void (*watch)(void *context, const Moment *moment);
    void *context;
} LockstepWatcher;

// Makes runs from one of `lanes->roots`, as many as fit into a budget of work. `rank` counts the instances
// and launches of that function from 1, and later ones get less.
void lockstep_run(const Lanes *lanes, Root root, LockstepWatcher watcher, int rank);

// More of them, with other inputs.
void lockstep_run_further(const Lanes *lanes, Root root, LockstepWatcher watcher, int rank);

// The same with only such blocks and arguments as the launch allows. An unknown block has rows of whole
// warps.
void lockstep_seek_witness(const Lanes *lanes, Root root, LockstepWatcher watcher);

// Whether the launch works out the block's size from the data, and does not round it.
bool lockstep_block_may_be_ragged(Root root);
// The launches (Use) of the root's kernel that spell the same block, its own first.
GArray *lockstep_launches_alike(Root root);

// "with a block of 128 threads, count = 37", for the inputs that `made` names.
char *lockstep_describe_inputs(const Setup *setup, int made);

// The lanes that a primitive's mask names for one lane, and that lane. A mask that is not known names all.
LaneSet lockstep_members(const Vector *mask, LaneSet lane);

// The lane that a shuffle reads.
LaneSet lockstep_source_lane(Operation operation, LaneSet lane, int64_t argument, int64_t width);

bool lockstep_is_shared(int64_t address);
bool lockstep_is_before_array(int64_t address);

// The assignment at which a statement such as `a = b[i] = x;` can be cut in two; NULL if it has none.
Node *lockstep_split_point(const Node *statement);

// The step in a loop's head; NULL if it has none.
const Node *lockstep_step(const Node *loop);

// Shared variables, a bit each. Many share a bit, so only sets that do not meet say something.
typedef uint64_t ArraySet;
ArraySet lockstep_arrays(const Vector *address, LaneSet lanes);

uint64_t lockstep_hash(uint64_t a, uint64_t b);
