// What is known of a value across the threads of a block. The lattice, from most to least known:
//
//   exact     each thread's value is known:             constant + table[thread]
//   offset    the same plus an unknown multiple of 2^align, which lanes that are together share
//   varying   nothing is known
//
// A record is a chain of fields that ends in what its other fields hold. Values are interned and never
// change.
#pragma once

#include "lib/assumption.h"
#include "lib/model/program.h"

enum { WARP = 32, MOST_THREADS = 1024, MOST_WARPS = MOST_THREADS / WARP };

typedef struct {
    uint32_t warps[MOST_WARPS];
} Threads;

typedef enum { VALUE_EXACT, VALUE_OFFSET, VALUE_VARYING, VALUE_RECORD } ValueKind;

// Where a value comes from, for the rules.
enum {
    FROM_VOTE = 1,
    FROM_ACTIVE_MASK = 2,
    FROM_DATA = 4,        // a load that differs by lane, or a shuffle
    FROM_SUBSET_VOTE = 8, // a vote among the lanes that happened to be active; see `culprit`
    FROM_WARP_COUNT = 16, // an unknown block size divided by the warp size
    FROM_THREAD = 32,     // it varies with the thread, and not merely for all that is known
    // An array in an object is followed only while it is as the kernel got it, and no pointer to it can
    // exist.
    FROM_ARGUMENT = 64,
    FROM_ACTIVE_MASK_ALONE = 128, // no operator has touched it
};

typedef struct Value {
    int64_t constant;
    const int64_t *table;   // NULL if all its entries would be 0
    const char *array;      // for an address in shared memory: which array; the rest is the index
    const Threads *garbage; // threads whose value came from an absent lane, at `culprit`
    const Site *culprit;
    uint64_t places;  // of an address: a bit for each object that it may lie in; 0 if that is not known
    const char *name; // of a record's first field
    const struct Value *field, *rest;
    uint8_t kind;
    uint8_t align;
    uint8_t origin;
    uint8_t mirrored;  // the bits of the lane number that the value does not depend on
    bool non_negative; // short of an overflow
    uint8_t nesting;   // of records in a record
    uint8_t assumes;   // Assumption flags on which its being uniform rests
    uint8_t unused;    // values are compared as bytes
} Value;

// The values of one launch.
typedef struct {
    int threads;
    GHashTable *interned;                       // GBytes *
    GHashTable *results;                        // an operator and its operands, as kept -> Value *
    size_t bytes;                               // that are kept
    const Value *varying, *by_thread, *uniform; // the second is varying and FROM_THREAD
} Values;

// `values` must be zeroed or in use.
void values_init(Values *values, int threads);
void values_clear(Values *values);
const void *values_keep(Values *values, const void *bytes, size_t size);

const Value *value_intern(Values *values, Value value);
const Value *value_constant(Values *values, int64_t constant);
const Value *value_table(Values *values, const int64_t *table);
const Value *value_unknown(Values *values, int align, bool non_negative);
const Value *value_from(Values *values, const Value *value, int origin);
const Value *value_assuming(Values *values, const Value *value, int assumes);
const Value *value_in(Values *values, const Value *value, uint64_t places);

static inline int64_t value_at(const Value *value, int thread)
{
    return (int64_t)((uint64_t)value->constant + (uint64_t)(value->table ? value->table[thread] : 0));
}

// A known number in each thread; an address is none.
static inline bool value_is_exact(const Value *value)
{
    return value->kind == VALUE_EXACT && !value->array;
}

static inline bool value_is_constant(const Value *value)
{
    return value_is_exact(value) && !value->table;
}

static inline bool value_follows_thread(const Value *value)
{
    return value->table || value->origin & FROM_THREAD;
}

// Whether those of `lanes` that share a warp all have one value.
bool value_is_uniform(const Values *values, const Value *value, const Threads *lanes);

// Only whether it is uniform, and where it comes from.
const Value *value_blur(Values *values, const Value *value, const Threads *lanes);

const Value *value_field(const Values *values, const Value *record, const char *name);
const Value *value_with_field(Values *values, const Value *record, const char *name, const Value *field);

// For an object that a pointer may lead into; see FROM_ARGUMENT.
const Value *value_without_argument(Values *values, const Value *value);

// The value where two paths meet. If `parted`, lanes that took different paths are together again.
const Value *value_join(Values *values, const Value *a, const Threads *a_lanes, const Value *b,
                        const Threads *b_lanes, bool parted);

// arithmetic.c
const Value *value_binary(Values *values, const char *op, const Value *a, const Value *b,
                          const Threads *lanes);
// Some function of the two, and so uniform if both are.
const Value *value_of_both(Values *values, const Value *a, const Value *b, const Threads *lanes);
const Value *value_convert(Values *values, const Value *value, Type type, const Threads *lanes);
// `result`, with the origins and the garbage of the operands.
const Value *value_derive(Values *values, const Value *result, const Value *a, const Value *b);

Threads threads_first(int count);
Threads threads_and(const Threads *a, const Threads *b, bool invert_b);
Threads threads_or(const Threads *a, const Threads *b);
bool threads_empty(const Threads *threads);
// The threads in which an exact value is not 0.
Threads threads_where(const Values *values, const Value *value);

static inline bool threads_has(const Threads *threads, int thread)
{
    return threads->warps[thread / WARP] >> thread % WARP & 1;
}

static inline void threads_add(Threads *threads, int thread)
{
    threads->warps[thread / WARP] |= 1U << thread % WARP;
}

static inline int trailing_zeros(int64_t number)
{
    return number ? __builtin_ctzll((uint64_t)number) : 63;
}
