// The state of one lockstep run, shared by the files that interpret the model.
//
// An address is a number: its top byte names the memory, the next bits the object, and the rest count bytes.
#pragma once

#include "lib/lockstep/lockstep.h"

// A variable, or a part of one.
typedef struct Object {
    Vector value;
    LaneSet written;
    GHashTable *parts; // a field's odd key, or an element's even one -> Object *
    int64_t address;
} Object;

typedef enum { SPACE_NONE, SPACE_GLOBAL, SPACE_SHARED, SPACE_LOCAL } Space;
enum { SPACE_SHIFT = 56, ARRAY_SHIFT = 46, WORD = 4 };

static inline Space space_of(int64_t address)
{
    uint64_t top = (uint64_t)address >> SPACE_SHIFT;
    return top <= SPACE_LOCAL ? (Space)top : SPACE_NONE;
}

typedef struct {
    const Function *function;
    Object **variables;
    Vector result;
    LaneSet broken, continued, returned;
    GHashTable *labels; // name -> LaneSet *: the lanes on their way there
} Activation;

// A statement that is being run, while its gaps are still to come.
typedef struct {
    Use use;
    const Node *split; // see lockstep_split_point
} Statement;

typedef enum { PHASE_FIRST, PHASE_MORE, PHASE_STEERED } Phase;
enum { ONE_OUTCOME = 1, BOTH_OUTCOMES = 3 };

typedef struct {
    const Lanes *lanes;
    LockstepWatcher watcher;
    Setup setup;
    Phase phase;
    GHashTable
        *outcomes; // a comparison or a branch on made-up values -> bit 0 if it was false, bit 1 if true

    LaneSet present, living;
    Activation *frame;
    Statement statement;
    int calls_deep, in_expression, loops_deep, trips;
    long fuel, values; // statements that may still be run; expressions that have been evaluated
    unsigned shared_accesses, shared_stores;
    GPtrArray *objects;
    GPtrArray *arrays;   // Node *: a mention of each shared variable
    GHashTable *cells;   // a shared address -> what was last stored there
    GHashTable *tickets; // the address of a counter -> what the next atomic addition gives

    bool met_made_up; // a test or a shared address depends on the sample
    int tested;
    bool has_skipped_trips, in_data_range;
    bool is_polling; // in a loop that only another thread can end
    LaneSet at_test; // of the loop whose trip begins: those that have only loaded in its head
    bool parted_blindly;
    bool bounded_by_argument;
    bool blindly_split; // the same, but only until the warps are whole again
    bool split_by_data; // until then too
    bool is_first_trip;
    unsigned primitives;
    const Caller *callers;
} Machine;

static inline Use machine_use(const Machine *m, const Node *node)
{
    return (Use){(Function *)m->frame->function, (Node *)node};
}

// Whether the expression is a statement of its own.
static inline bool machine_discards(const Machine *m, const Node *node)
{
    const Node *statement = m->statement.use.node;
    return statement && statement->kind == NODE_EXPRESSION && statement->count && statement->kids[0] == node;
}

// lockstep.c
void machine_tell(const Machine *m, Moment moment);
void machine_note(const Machine *m, MomentKind kind, const Node *node);
void machine_pass_gap(const Machine *m, GapKind kind, Use statement);

// values.c
Vector vector_of(int64_t number, int made);
bool vector_is_uniform(const Machine *m, const Vector *value);
// A value of that type, which is a function of each lane's seed and the salt.
Vector vector_make_up(const Machine *m, Type type, const Vector *seeds, uint64_t salt, int made);
Vector vector_convert(const Machine *m, Vector value, Type type);
Vector vector_combine(const Machine *m, const Node *node, const Vector *left, const Vector *right);
// The present lanes in which it is true.
LaneSet machine_lanes_where(Machine *m, const Vector *test);
void vector_inherit_undefined(Vector *into, const Vector *from, LaneSet lanes);
void vector_blend(Vector *into, const Vector *value, LaneSet lanes);

// branches.c

// The present lanes that pass the test of `construct`. `test` is NULL in `for (;;)`.
LaneSet machine_branch(Machine *m, const Node *construct, const Node *test, const Vector *value);

// inputs.c

// Names a made-up argument, and fits it to the launch. `parameter` counts from 1, and is 0 for a field.
void machine_name_input(Machine *m, const char *name, int parameter, Vector *value);

// What the function asserts or tests the variable to be a multiple of; 1 if nothing.
int64_t launch_tested_multiple(const Function *function, const char *name);

// launch.c

// What a host variable is known to hold at the launch; else the node itself.
const Node *launch_definition(Use launch, const Node *node);
// False if the host code does not settle it.
bool launch_value(Setup *setup, const Node *node, int64_t *value);
// What the launch gives for one size of the block; NULL if that is not spelled.
const Node *launch_extent(Use launch, int axis);

// overrides.c

// The value in this run of a constant that has a usual one.
int64_t override_value(const Machine *m, const Node *constant);
// Asks for a run in which the comparison has its other outcome, if such a constant decides it.
void override_note_test(const Machine *m, const Node *comparison);

// templates.c

// False unless the way here gives a number to the pieces [first, end). A node may have one such range.
bool template_text_value(Setup *setup, Use use, uint32_t first, uint32_t end, const Caller *callers,
                         Vector *value);
// The same for a constant of a template as written.
bool template_value(Setup *setup, Use use, const Caller *callers, Vector *value);

// groups.c

// False if the call is not one on a cooperative group, or its result is not known.
bool machine_group_call(Machine *m, Node *node, const Vector *object, const Vector *arguments,
                        Vector *result);
// False if it is not an operation for which the threads of a tile wait for each other.
bool machine_tile_call(Machine *m, Node *node, const Vector *object, const Vector *arguments);

// shared.c
Vector shared_address(Machine *m, Node *variable);
// A load or an atomic replaces the lanes of `value` for which the run knows what was stored. The size is 0 if
// it is that of the node.
void shared_access(Machine *m, Moment access, Vector *value);
// Between an address and the 32 bits that PTX has for shared memory.
Vector shared_offset(const Machine *m, Vector address);
Vector shared_at_offset(const Machine *m, Vector offset);

// transfers.c

// False if it is not the call of a function that moves memory.
bool machine_transfer(Machine *m, Node *node, const Vector *arguments);
// The loads and stores of inline PTX. A load gives `result`.
void machine_asm_transfers(Machine *m, Node *node, const Asm *statement, const Vector *inputs,
                           Vector *result);

// waits.c
bool loop_only_waits(Node *loop);

// late_trips.c

// Runs the trips of a loop that was cut short at which its counters reach the constants that it tests for.
void machine_run_late_trips(Machine *m, Node *loop, bool (*run_trip)(Machine *m, Node *loop));

// places.c
Object *object_new(Machine *m, const Vector *value);
void object_free(gpointer object);
Object *machine_variable(Machine *m, int64_t index);
void object_set_field(Machine *m, Object *record, const char *name, const Vector *value);
Vector machine_address(Machine *m, Node *node);
Vector machine_read(Machine *m, const Vector *address, const Node *node);
void machine_write(Machine *m, const Vector *address, const Vector *value, const Node *node);

// expressions.c
Vector machine_value(Machine *m, Node *node);
// `place` gets the address of the left side, and may be NULL.
Vector machine_assign(Machine *m, Node *node, Vector *place);

// calls.c
// For a function that returns a reference, `*is_address` is set and the result is the address.
Vector machine_call(Machine *m, Node *node, bool *is_address);
Vector machine_asm(Machine *m, Node *node);
void machine_start(Machine *m, const Function *function);

// builtins.c
Vector machine_primitive(Machine *m, Node *node, const Primitive *primitive);
// `arguments` are the mask, the value, the lane and the width; `name` tells `any` from `all`.
Vector machine_warp_operation(Machine *m, Moment moment, const char *name, const Vector *arguments);
Vector machine_unseen_call(Machine *m, Node *node);

// statements.c
void machine_run(Machine *m, Node *node);
void machine_run_scope(Machine *m, const Node *owner, Node *body);
