// Runs the model abstractly, once for each kernel and launch shape, to learn where the lanes of a warp may
// part. It tells an observer what happens on the way.
#pragma once

#include "lib/lanes/value.h"

// 0 stands for a size that is not known.
typedef struct {
    int size[3];
    int x_align; // of an unknown size[0], as a power of two
} Shape;

typedef enum { STEP_LAUNCH, STEP_ENTRY, STEP_CALL, STEP_BRANCH } StepKind;

// A link in the way from a launch to here. Steps last for one run, unless route_keep says otherwise.
typedef struct Step {
    const struct Step *previous;
    StepKind kind;
    const Function *function;
    const Node *node;     // the launch, the call, or the test that parted the lanes; NULL for an entry
    bool taken;           // of a branch: the lanes here passed the test
    bool known;           // of a branch: `lanes` is exactly who did
    bool is_exact;        // of a branch: the test's outcome is known for each thread that comes to it
    uint8_t origin;       // of a branch: that of the test's value
    bool one_lane_a_warp; // of a branch: the test compares a thread's index with a number of warps
    bool partial;         // this step or an earlier one parted the lanes
    bool kept;
    unsigned time;
    Shape shape;
    Threads lanes; // those that may be here
} Step;

// Makes the steps last as long as the Lanes, and returns them.
const Step *route_keep(const Step *route);

typedef enum {
    EVENT_START, // of a run
    EVENT_SITE,
    EVENT_COLLECTIVE, // a barrier or a warp operation; follows its EVENT_SITE
    EVENT_FENCE,      // orders shared memory, or may
    EVENT_EXIT,       // the lanes leave the kernel; unless `certain`, only some may
    EVENT_LOAD,
    EVENT_STORE,
    EVENT_ATOMIC,
} EventKind;

// Values in an event last until the next EVENT_START; `lanes` only while it is observed.
typedef struct Event {
    EventKind kind;
    const Function *function;
    const Node *node;
    const Step *route;
    const Values *values;
    const Threads *lanes; // those that may be here
    bool certain;         // each warp has exactly those, or none
    bool in_kernel;       // the run began at a kernel, and not at a function without callers
    unsigned time;

    const Site *site;
    Operation operation;
    const PtxInstruction *instruction;
    const Value *mask;    // NULL at a legacy site
    const Value *value;   // shuffled, voted on or stored
    const Value *lane;    // a shuffle's lane argument
    int width;            // of a shuffle; 0 if not known
    const Value *address; // of a load or a store
} Event;

typedef struct {
    void (*observe)(void *context, const Event *event);
    void *context;
} Observer;

// One way in which a site is reached.
typedef struct {
    const Step *route;
    Threads lanes;
    int threads;
    bool certain;
} Visit;

// Where a run begins. This stage makes it only if the function reaches a site.
typedef struct {
    const Function *function;
    Shape shape;
    Use launch;    // its node is NULL if none is known
    bool shares;   // it uses shared or volatile memory, or a barrier of the block
    bool migrates; // it has a legacy site
} Root;

typedef struct {
    GArray *roots;           // Root
    GHashTable *visits;      // Site * -> GArray of Visit: a few, with different routes
    GHashTable *ragged;      // Routine *: kernels whose last warp may lack lanes
    GHashTable *diverging;   // Node *: lanes that arrive together may part there
    GHashTable *from_memory; // Node *: fields that were seen to lie in memory, which other lanes may write
    GHashTable *assumed;     // Site * -> the Assumption flags that it rests on

    GPtrArray *steps;
    const Program *program;
} Lanes;

static inline bool lanes_diverge(const Lanes *lanes, const Node *node)
{
    return g_hash_table_contains(lanes->diverging, node);
}

// Whether evaluating it twice changes nothing and gives the same value.
bool lanes_may_repeat(const Lanes *lanes, const Node *test);

// Whether a comment says that all lanes of a warp agree on the test.
bool is_test_stated_uniform(const Function *function, const Node *test);

// What the config file says of the variable that the node reads; NULL if nothing.
const KnownValue *lanes_stated_value(const Lanes *lanes, const Function *function, const Node *node);

// The most threads that its `__launch_bounds__` allow; 0 if that is not known.
int lanes_launch_bound(const Function *kernel);

Lanes *lanes_analyse(Program *program, Observer observer);
// The tests (Node *) at which these kernels (Function *) would still diverge if the config file gave them
// blocks of whole warps.
GHashTable *lanes_tests_diverging_in_usual_blocks(Program *program, GHashTable *kernels);
void lanes_free(Lanes *lanes);

// Whether a launch in the tree gives a parameter, counted from 1, or that field of it, another value.
bool lanes_launch_refutes(const Lanes *lanes, const Function *kernel, int64_t parameter, const char *field,
                          int64_t stated);
