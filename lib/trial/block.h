// One run of one block. block.c and lockstep.c are the two schedulers; thread.c executes instructions; warp.c
// and barriers.c let waiting threads meet; memory.c and inputs.c supply values; races.c watches shared
// memory; and witness.c puts a fault into words.
#pragma once

#include "lib/trial/arithmetic.h"

// What a value rests on. A result gets the highest mark among its operands.
typedef uint16_t Mark;
enum {
    MARK_NONE,
    MARK_DERIVED, // computed from made-up inputs
    MARK_ACTIVEMASK,
    MARK_INPUT,  // a made-up input itself
    MARK_ABSENT, // read from an absent lane; the excess is an index into Block.scenes
};

// Without padding, so that it is passed in two whole registers.
typedef struct __attribute__((packed, aligned(4))) {
    uint64_t bits;
    Mark mark;
    uint16_t sound_bits; // with MARK_ABSENT: the low ones that do not depend on that lane
} Datum;

// An instruction, and the calls that led to it. Equal chains of calls share one `caller`.
typedef struct Spot {
    const Instruction *instruction;
    const struct Spot *caller;
} Spot;

typedef struct StackFrame {
    const CodeFunction *function;
    uint32_t next; // instruction
    uint64_t base; // in local memory
    const Spot *call;
    struct StackFrame *outer;
    unsigned depth;
    uint8_t *bytes; // of its parameters and variables
    Mark *marks;
    Datum registers[];
} StackFrame;

typedef struct {
    unsigned number;
    StackFrame *frame;     // NULL before its start and after its end
    const Instruction *at; // where it waits
    Datum mask;            // of that warp operation
    bool carry;
    unsigned cluster_steps; // its arrivals at the barrier of the cluster, and its waits there
    uint64_t clock;
    uint64_t polls,
        earlier_polls;    // hashes of what it has polled in this trip of a loop, and in the one before
    unsigned missed_call; // one more than the index in Block.scenes of a call that named it in vain
} Thread;

typedef enum {
    ROLE_WAITS,
    ROLE_CALLS,
    ROLE_MET_EARLIER,
    ROLE_EXITED,
    ROLE_READS_ABSENT,
    ROLE_ABSENT,
    ROLE_STORES_IT,
    ROLE_BRANCHES_ON_IT,
    ROLE_LOADS,
    ROLE_STORES,
    ROLE_GOES_ON,
} Role;

// Lanes of one warp that do the same thing at the same place.
typedef struct {
    Role role;
    unsigned warp;
    uint32_t lanes, mask;
    Spot spot; // without an instruction if the role has no place
} Party;

enum { MAX_PARTIES = 6, MAX_SCENES = 4096, MAX_TRACE = 64, BARRIER_COUNT = 16 };

typedef struct {
    Party parties[MAX_PARTIES];
    unsigned count;
    bool from_activemask;
} Scene;

// An access is ordered before a lane's next one if its time is below `settled` or `seen[lane][its lane]`.
typedef struct {
    uint32_t settled, seen[WARP_SIZE][WARP_SIZE];
} Ordering;

// Each existing lane is in one of the first five sets, or has exited.
typedef struct {
    unsigned number;
    Thread *threads;
    uint32_t running, at_operation, at_convergence, at_barrier, stuck;
    uint32_t existing;
    bool yields; // a lane waits in a loop, perhaps for another warp

    Scene crossing;   // the latest meeting of lanes at different calls
    uint32_t crossed; // the lanes for which that was their latest operation

    uint32_t time;
    Ordering by_barriers, by_exchanges;
    uint32_t awaiting_exchange; // the lanes with a TOUCH_EXCHANGED_LOAD since their latest shuffle or vote
} Warp;

typedef struct Memory Memory;

// What has been made up so far. Runs that share it see the same.
typedef struct {
    Memory *memory;
    GHashTable *arguments; // address -> char *: the value that was read there
} Inputs;

typedef struct {
    const CodeFunction *entry;
    int shape[3];
    bool shape_is_guessed, doubtful;
    bool in_lockstep, logs_stores;
    bool lanes_are_alone; // `__activemask()` names only its caller
    bool first_warp_only; // the others count as having exited, which makes a long run shorter
    uint64_t last_trip;   // in lockstep it ends there, and not for lack of steps; or 0
    Inputs *inputs;
    GHashTable
        *known_masks;  // Block.inexact_masks of the old code, which are no fault in the new; may be NULL
    unsigned number;   // chooses the inputs and the schedule
    int special_value; // that every number among the arguments has; or 0
    int64_t steps;
    bool varies_constants;   // only those that are stated hold
    const GArray *constants; // LaunchArgument: those that are not made up; may be NULL
} RunPlan;

typedef enum {
    END_NOT_YET,
    END_FINISHED, // or hung
    END_OUT_OF_STEPS,
    END_AT_TRIP, // the same in lockstep, at a point that `trips` names
    END_OUT_OF_MEMORY,
    END_POLLING,
    END_MISSING_CODE,
    END_TRAPPED,
    END_MADE_UP_MASK,
    END_COUNT,
} RunEnd;

enum { WAS_EXECUTED = 1, WAS_DIVERGED = 2, WAS_COMPARED = 4 };

typedef struct {
    uint32_t threads;  // that it waits for; 0 for the whole block
    unsigned arrivals; // of warps
    uint32_t waiting;  // those of them that have not gone on
} BlockBarrier;

typedef struct {
    uint64_t address;
    Datum value;
    DataType type;
    uint16_t thread;
    Spot spot;
} GlobalStore;

typedef struct {
    const Code *code;
    RunPlan plan; // its steps count down
    RunEnd end;
    unsigned warp_count;
    Warp *warps;
    Thread *threads;
    BlockBarrier barriers[BARRIER_COUNT];
    Memory *memory;
    size_t bytes;        // held by registers and memory
    GHashTable *spots;   // Spot *
    GArray *scenes;      // Scene: what becomes a fault if a value is used, or a lane goes on
    unsigned idle_polls; // since memory last changed
    bool races_unknown;  // threads may order themselves in ways that are not followed
    bool masks_unknown;  // a legacy operation has run, with lanes that nothing defines

    GPtrArray *faults;    // Fault *
    GPtrArray *blamed;    // Spot *: the place of each fault
    GHashTable *executed; // Spot * -> WAS_ flags

    // What a comparison needs.
    GArray *stores;    // GlobalStore; NULL if the run is not one of a comparison
    GArray *exchanges; // uint64_t: a hash of the lanes and results of each warp operation; NULL as well
    uint64_t trips;    // round loops, of all threads: a clock that an edit does not change
    GHashTable *inexact_masks; // the lanes at a call and a mask that differs from them, as one number
    unsigned absent_reads, legacy_operations, active_masks;
    bool was_steered_by_absent_lane; // such a value decided a branch or an address
    bool overran_variable;           // what it then touched depends on how nvcc laid out the frame
} Block;

#define EACH_LANE(lane, lanes)                                                                               \
    for (uint32_t lane##_left = (lanes), lane = 0; lane##_left && (lane = __builtin_ctz(lane##_left), true); \
         lane##_left &= lane##_left - 1)

static inline Datum datum(uint64_t bits, Mark mark)
{
    return (Datum){bits, mark, 0};
}

// The mark of what is computed from a value.
static inline Mark derived_mark(Mark mark)
{
    return mark == MARK_INPUT ? MARK_DERIVED : mark;
}

static inline uint32_t lane_bit(const Thread *thread)
{
    return 1U << thread->number % WARP_SIZE;
}

static inline Warp *warp_of(const Block *block, const Thread *thread)
{
    return &block->warps[thread->number / WARP_SIZE];
}

static inline uint32_t living_lanes(const Warp *warp)
{
    return warp->running | warp->at_operation | warp->at_convergence | warp->at_barrier | warp->stuck;
}

// It has read what another thread may change at any time.
static inline void thread_polls(Thread *thread, uint64_t address, uint64_t value)
{
    thread->polls = mixed(thread->polls ^ address, value);
}

static inline Spot spot_of(const Thread *thread)
{
    return (Spot){thread->at, thread->frame->call};
}

static inline const Operand *thread_operand(const Thread *thread, unsigned index)
{
    return operand_of(thread->frame->function, thread->at, index);
}

// block.c. The caller reads `end`, `plan.steps`, `faults` and `executed`.
Block *block_run(const Code *code, RunPlan plan);
void block_free(Block *block);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Block, block_free)
bool block_reserve(Block *block, size_t bytes); // false if that ends the run
bool block_has_ended_whole(const Block *block); // every thread has exited
const Spot *block_keep_spot(Block *block, Spot spot);

// lockstep.c
void lockstep_run_warp(Block *block, Warp *warp);

// masks.c
void masks_check(Block *block, Warp *warp); // of the lanes that have come to a warp operation in lockstep
void masks_note_effect(Block *block, Thread *thread); // it does something that other threads may notice

// thread.c
void thread_run(Block *block, Thread *thread);
bool thread_step(Block *block, Thread *thread); // false if its turn ends
void thread_clear(Block *block, Thread *thread);
uint64_t thread_special_value(const Block *block, Thread *thread, Special special);
void thread_uses(Block *block, const Thread *thread, Mark mark, Role use); // a fault if it is MARK_ABSENT

static inline Datum thread_read(const Block *block, Thread *thread, const Operand *operand)
{
    switch (operand->kind) {
    case OPERAND_REGISTER:
        return thread->frame->registers[operand->index];
    case OPERAND_NUMBER:
        return datum(operand->number, MARK_NONE);
    case OPERAND_SPECIAL:
        return datum(thread_special_value(block, thread, operand->index), MARK_NONE);
    case OPERAND_FRAME:
        return datum(thread->frame->base + operand->number, MARK_NONE);
    default:
        return datum(0, MARK_NONE);
    }
}

static inline void thread_write(Thread *thread, const Operand *operand, Datum value)
{
    if (operand->kind == OPERAND_REGISTER)
        thread->frame->registers[operand->index] = value;
}

// sound_bits.c. `data` holds the first three sources.
unsigned sound_bits_of_result(const Instruction *at, const Datum *data);

// accesses.c: loads, stores, atomics and copies.
void access_execute(Block *block, Thread *thread);
uint64_t access_address(const Block *block, Thread *thread, const Operand *operand, Space space, Mark *mark);

// calls.c
bool call_start(Block *block, Thread *thread); // false if that ends the run
void call_leave(Block *block, Thread *thread);
// The frame that holds a generic address, or NULL.
StackFrame *call_frame_at(const Thread *thread, uint64_t address);
bool call_offset_leaves_variable(const Thread *thread, uint64_t address, Datum offset);
void call_execute(Block *block, Thread *thread);
const Operand *call_target(const CodeFunction *function, const Instruction *call);
void call_return(Block *block, Thread *thread);

// warp.c. Each returns whether some lane may go on.
bool warp_complete_operations(Block *block, Warp *warp);
bool warp_converge(Block *block, Warp *warp);
uint32_t warp_lanes_outside_mask(const Warp *warp);
uint32_t warp_first_group(const Warp *warp, uint32_t waiting); // the lanes that may meet the first of those
void warp_complete_in_lockstep(Block *block, Warp *warp);
void warp_report_hang(Block *block, Warp *warp);

// barriers.c
void barrier_arrive(Block *block, Warp *warp);
void barriers_release(Block *block);
void barriers_report_hang(Block *block);
// False if the thread has to wait, and will try again.
bool cluster_barrier_execute(Block *block, Thread *thread);
void mbarrier_execute(Block *block, Thread *thread);

// memory.c. Addresses are generic, and sizes at most 8.
typedef struct {
    DataType type;
    unsigned usage; // USED_AS_ flags
} Expected;

typedef struct SharedWord SharedWord;

Memory *memory_new(void);
void memory_free(Memory *memory);
Datum memory_load(Block *block, const Thread *thread, uint64_t address, Expected expected);
bool memory_store(Block *block, const Thread *thread, uint64_t address, unsigned size,
                  Datum value);                             // changed?
SharedWord **memory_shadow(Block *block, uint64_t address); // of its page; NULL if memory has run out
bool memory_is_in_bounds(const Block *block, const Thread *thread, uint64_t address);

enum { PAGE_BYTES = 128 };

static inline bool in_window(uint64_t address, uint64_t window)
{
    return address - window < WINDOW_SIZE;
}

static inline bool is_global(uint64_t address)
{
    return !in_window(address, SHARED_WINDOW) && !in_window(address, LOCAL_WINDOW);
}

// inputs.c
Inputs *inputs_new(void);
void inputs_free(Inputs *inputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inputs, inputs_free)
uint64_t input_at(const RunPlan *plan, uint64_t address, Expected expected);
uint64_t input_region(uint64_t hash);
uint64_t input_number(const RunPlan *plan, uint64_t hash, DataType type);
unsigned input_block_index(const RunPlan *plan); // the grid has twice as many blocks, and one more
char *input_memory_text(const RunPlan *plan);
char *input_address_text(const RunPlan *plan, uint64_t address);

// races.c
typedef enum {
    TOUCH_LOAD,
    TOUCH_EXCHANGED_LOAD, // its value goes into a shuffle or a vote
    TOUCH_STORE,
    TOUCH_SAME_VALUE,
    TOUCH_ATOMIC,
} Touch;
void races_touch(Block *block, const Thread *thread, uint64_t address, unsigned size, Touch touch);
void races_order(Warp *warp, uint32_t lanes);
void races_order_exchanged_loads(Warp *warp, uint32_t lanes);

// witness.c
bool spots_differ(Spot a, Spot b); // for certain, in the source
void scene_add(Scene *scene, Party party);
void scene_add_lanes(Scene *scene, const Warp *warp, uint32_t lanes, Role role); // one party for each place
void scene_put_first(Scene *scene, unsigned index);
void scene_put_earliest_first(Scene *scene);
unsigned spot_origins(Spot spot, const Origin **origins); // up to MAX_TRACE, the innermost first
Witness *witness_of_run(const Block *block);
void witness_add_party(Witness *witness, const Code *code, const Party *party,
                       char *action); // takes `action`
void block_add_fault(Block *block, FaultKind kind, const Scene *scene);
void fault_free(gpointer data);
SourceStep origin_step(const Code *code, const Origin *origin);
