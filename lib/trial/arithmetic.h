// The instructions that only compute. Values are 64 bits wide; each instruction reads as many as its type
// has.
#pragma once

#include "lib/trial/code.h"

static inline uint64_t low_bits(uint64_t value, unsigned bits)
{
    return bits >= 64 ? value : value & ((UINT64_C(1) << bits) - 1);
}

static inline uint64_t extended(uint64_t value, DataType type)
{
    const unsigned spare = type.bits >= 64 ? 0 : 64 - type.bits;
    return type.kind == TYPE_SIGNED ? (uint64_t)((int64_t)(value << spare) >> spare)
                                    : value << spare >> spare;
}

static inline uint64_t mixed(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    hash = (hash ^ hash >> 31) * UINT64_C(0xd6e8feb86659fd93);
    return hash ^ hash >> 32;
}

// `in` holds the four operands after the destination. `carry` is the thread's flag.
uint64_t integer_result(const Form *form, const uint64_t *in, bool *carry);
uint64_t float_result(const Form *form, const uint64_t *in);
uint64_t converted(const Form *form, const uint64_t *in);

// `operands` starts with the destination.
uint64_t video_result(const Form *form, const Operand *operands, const uint64_t *in);

// IS_LESS, IS_EQUAL, IS_GREATER or IS_UNORDERED.
unsigned compared(uint64_t left, uint64_t right, DataType type);

// The value nearest to `value` that the integer type can hold.
uint64_t saturated(__int128 value, DataType type);

// For a pair, `value` goes into both halves.
uint64_t float_encoded(double value, DataType type);
double float_decoded(uint64_t bits, DataType type);

// The operation that a modifier of `atom`, `red` or `redux` names.
static inline Opcode reduction_opcode(const Form *form)
{
    return HAS(form, min)   ? OP_MIN
           : HAS(form, max) ? OP_MAX
           : HAS(form, and) ? OP_AND
           : HAS(form, or)  ? OP_OR
           : HAS(form, xor) ? OP_XOR
                            : OP_ADD;
}
