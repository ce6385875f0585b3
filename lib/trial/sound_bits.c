// A value from an absent lane is no fault while nothing depends on it. Code discards one by `x & 0`, `x * 0`
// or `p || true`, and nvcc turns `x * (y & 1) & 1` into `x * y & 1`; so each such value knows how many of its
// low bits are sound.
#include "lib/trial/arithmetic.h"
#include "lib/trial/block.h"

static unsigned sound_bits(Datum value)
{
    return value.mark < MARK_ABSENT ? 64 : value.sound_bits;
}

// How many low bits of the value are 0 whatever an absent lane gave.
static unsigned low_zeros(Datum value)
{
    return MIN(value.bits ? (unsigned)__builtin_ctzll(value.bits) : 64, sound_bits(value));
}

unsigned sound_bits_of_result(const Instruction *at, const Datum *data)
{
    const DataType type = at->form->types[0];
    const unsigned a = sound_bits(data[0]), b = sound_bits(data[1]), both = MIN(a, b);
    const uint64_t other = data[a < b].bits;
    const bool one_is_sound = MAX(a, b) == 64;
    if (type_is_float(type) || HAS(at->form, hi) || HAS(at->form, sat)) {
        const bool is_zero =
            (at->opcode == OP_MUL || at->opcode == OP_MAD) && one_is_sound && !low_bits(other, type.bits);
        return is_zero && sound_bits(data[2]) == 64 ? 64 : 0;
    }
    switch (at->opcode) {
    case OP_AND:
    case OP_OR: {
        const uint64_t open = low_bits(at->opcode == OP_AND ? other : ~other, type.bits);
        return one_is_sound && open == low_bits(open, both) ? 64 : both;
    }
    case OP_MUL:
    case OP_MAD:
        return MIN(MIN(a + low_zeros(data[1]), b + low_zeros(data[0])), sound_bits(data[2]));
    case OP_SHL:
        return b == 64 ? a + MIN((uint32_t)data[1].bits, 64) : 0;
    case OP_ADD:
    case OP_SUB:
    case OP_XOR:
    case OP_NOT:
    case OP_NEG:
        return both;
    case OP_CVT:
        return type_is_float(at->form->types[1]) ? 0 : a;
    default:
        return 0;
    }
}
