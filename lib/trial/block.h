// One run of one block. block.c is the scheduler; thread.c runs a thread until it must wait; warp.c and
// barriers.c let waiting threads meet; memory.c and inputs.c supply values; races.c watches shared memory;
// and witness.c puts a fault into words.
#pragma once

#include "lib/trial/arithmetic.h"

// What a value rests on. A result gets the highest mark among its operands.
typedef uint16_t Mark;
enum {
    MARK_NONE,
    MARK_DERIVED, // computed from made-up inputs
    MARK_ACTIVEMASK,
    MARK_INPUT,  // a made-up input itself
    MARK_ABSENT, // read from an absent lane; the excess is an index into Block.absent_reads
};

typedef struct __attribute__((packed, aligned(4))) {
    uint64_t bits;
    Mark mark;
    uint8_t sound_bits; // with MARK_ABSENT: the low ones that do not depend on that lane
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
    Datum registers[];
} StackFrame;

typedef struct {
    unsigned number;
    StackFrame *frame;     // NULL before its start and after its end
    const Instruction *at; // where it waits
    Datum mask;            // of that warp operation
    bool carry;
    uint64_t clock;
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
} Role;

// Lanes of one warp that do the same thing at the same place.
typedef struct {
    Role role;
    unsigned warp;
    uint32_t lanes, mask;
    Spot spot; // without an instruction if the role has no place
} Party;

enum { MAX_PARTIES = 6, BARRIER_COUNT = 16 };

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

    Scene crossing;   // the latest meeting of lanes at different calls
    uint32_t crossed; // the lanes for which that was their latest operation

    uint32_t time;
    Ordering by_barriers, by_exchanges;
    uint32_t awaiting_exchange; // the lanes with a TOUCH_EXCHANGED_LOAD since their latest shuffle or vote
} Warp;

typedef struct {
    const CodeFunction *entry;
    int shape[3];
    bool shape_is_guessed, doubtful;
    unsigned number; // chooses the inputs and the schedule
    int64_t steps;
    const GArray *constants; // LaunchArgument: those that are not made up; may be NULL
} RunPlan;

typedef enum {
    END_NOT_YET,
    END_FINISHED, // or hung
    END_OUT_OF_STEPS,
    END_OUT_OF_MEMORY,
    END_MISSING_CODE,
    END_TRAPPED,
    END_MADE_UP_MASK,
} RunEnd;

enum { WAS_EXECUTED = 1, WAS_DIVERGED = 2 };

typedef struct {
    uint32_t threads;  // that it waits for; 0 for the whole block
    unsigned arrivals; // of warps
    uint32_t waiting;  // those of them that have not gone on
} BlockBarrier;

typedef struct Memory Memory;

typedef struct {
    const Code *code;
    RunPlan plan; // its steps count down
    RunEnd end;
    unsigned warp_count;
    Warp *warps;
    Thread *threads;
    BlockBarrier barriers[BARRIER_COUNT];
    Memory *memory;
    size_t bytes;          // held by registers and memory
    GHashTable *calls;     // Spot *
    GArray *absent_reads;  // Scene
    GHashTable *arguments; // address -> char *: the made-up value that was read there
    bool races_unknown;    // threads may order themselves in ways that are not followed
    bool masks_unknown;    // a legacy operation has run, with lanes that nothing defines

    GPtrArray *faults;    // Fault *
    GPtrArray *blamed;    // Instruction *: the place of each fault
    GHashTable *executed; // Instruction * -> WAS_ flags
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
bool block_reserve(Block *block, size_t bytes); // false if that ends the run

// thread.c
void thread_run(Block *block, Thread *thread);
void thread_clear(Block *block, Thread *thread);
Datum thread_read(const Block *block, Thread *thread, const Operand *operand);
void thread_write(Thread *thread, const Operand *operand, Datum value);
void thread_uses(Block *block, const Thread *thread, Mark mark, Role use); // a fault if it is MARK_ABSENT

// sound_bits.c. `data` holds the first three sources.
unsigned sound_bits_of_result(const Instruction *at, const Datum *data);

// accesses.c: loads, stores, atomics and copies.
void access_execute(Block *block, Thread *thread);
uint64_t access_address(const Block *block, Thread *thread, const Operand *operand, Space space, Mark *mark);

// calls.c
bool call_start(Block *block, Thread *thread); // false if that ends the run
void call_leave(Block *block, Thread *thread);
void call_execute(Block *block, Thread *thread);
const Operand *call_target(const CodeFunction *function, const Instruction *call);
void call_return(Block *block, Thread *thread);

// warp.c. Each returns whether some lane may go on.
bool warp_complete_operations(Block *block, Warp *warp);
bool warp_converge(Block *block, Warp *warp);
void warp_report_hang(Block *block, Warp *warp);

// barriers.c
void barrier_arrive(Block *block, Warp *warp);
void barriers_release(Block *block);
void barriers_report_hang(Block *block);
bool mbarrier_execute(Block *block, Thread *thread); // false if the thread is waiting for it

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
                  Datum value); // changed?
void memory_copy(Block *block, const Thread *thread, uint64_t to, uint64_t from, uint64_t size);
SharedWord **memory_shadow(Block *block, uint64_t address); // of its page; NULL if memory has run out
bool memory_is_in_bounds(const Block *block, const Thread *thread, uint64_t address);

enum { PAGE_BYTES = 128 };

static inline bool in_window(uint64_t address, uint64_t window)
{
    return address - window < WINDOW_SIZE;
}

// inputs.c
uint64_t input_at(Block *block, uint64_t address, Expected expected);
uint64_t input_region(uint64_t hash);
uint64_t input_number(const RunPlan *plan, uint64_t hash, DataType type);
unsigned input_block_index(const RunPlan *plan); // the grid has twice as many blocks, and one more
char *input_memory_text(const RunPlan *plan);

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
void block_add_fault(Block *block, FaultKind kind, const Scene *scene);
void fault_free(gpointer data);
SourceStep origin_step(const Code *code, const Origin *origin);
