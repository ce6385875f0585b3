// What shflsync knows about CUDA's own functions.
#pragma once

#include "lib/cuda/ptx.h"

#include "lib/base.h"

typedef enum {
    OPERATION_SHUFFLE_INDEX,
    OPERATION_SHUFFLE_UP,
    OPERATION_SHUFFLE_DOWN,
    OPERATION_SHUFFLE_XOR,
    OPERATION_BALLOT,
    OPERATION_VOTE,   // any, all, uni
    OPERATION_REDUCE, // one result for all lanes of the mask
    OPERATION_MATCH,
    OPERATION_SYNCWARP,
} Operation;

typedef struct {
    const char *name;
    const char *sync_name; // NULL if it takes a mask already
    Operation operation;
    int fewest_arguments, most_arguments; // the mask included
    bool bare; // `any`, `all`, `ballot`: other libraries have these names too, and CUDA's take a bool
} Primitive;

// NULL if the name is not that of a warp primitive.
const Primitive *primitive_find(const char *name);

// Whether some legacy name starts this way, as the first operand of a `##` may.
bool primitive_starts_with(const char *prefix);

Operation operation_of_instruction(const PtxInstruction *instruction);

// The width that the fourth operand of a PTX shuffle stands for; 0 if it clamps as no intrinsic does.
int shuffle_control_width(Operation operation, int64_t control);

static inline bool operation_shuffles(Operation operation)
{
    return operation <= OPERATION_SHUFFLE_XOR;
}

typedef enum {
    BUILTIN_UNKNOWN,
    BUILTIN_PURE,       // equal arguments give equal results, and it writes nothing
    BUILTIN_SYMMETRIC,  // pure, and its two arguments may change places
    BUILTIN_LOAD,       // reads through its one argument
    BUILTIN_FRESH_LOAD, // the same, of memory that others may be writing
    BUILTIN_ATOMIC,
    BUILTIN_BARRIER,   // of the block; any result is the same for all
    BUILTIN_FIND_LANE, // pure, and picks a lane from a mask
    BUILTIN_ACTIVE_MASK,
    BUILTIN_CONFIGURE, // takes a kernel, but does not launch it
} Builtin;

Builtin builtin_find(const char *name);

// Whether device code sees a function of that name without an #include.
bool toolkit_may_declare(const char *name);

// Whether a function that we do not have tells threads apart, going by its name: `lane_id`, `thread_rank`.
bool name_suggests_thread(const char *name);

// `warp_size`, `THREADS_PER_WARP` and the like.
bool name_suggests_warp_size(const char *name);

// Whether the toolkit has shuffles for the type that this word spells or helps to spell.
bool is_shuffled_type_word(const char *word);
