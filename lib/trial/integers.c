// Integer and bit instructions, exactly as the PTX manual defines them.
#include "lib/trial/arithmetic.h"

static __int128 widened(uint64_t value, DataType type)
{
    value = extended(value, type);
    return type.kind == TYPE_SIGNED ? (__int128)(int64_t)value : (__int128)value;
}

uint64_t saturated(__int128 value, DataType type)
{
    const __int128 limit = (__int128)1 << (MIN(type.bits, 64) - (type.kind == TYPE_SIGNED));
    const __int128 least = type.kind == TYPE_SIGNED ? -limit : 0;
    return (uint64_t)CLAMP(value, least, limit - 1);
}

static uint64_t product(const Form *form, uint64_t a, uint64_t b, DataType type)
{
    if (form->opcode == OP_MUL24 || form->opcode == OP_MAD24) {
        type.bits = 24;
        return (uint64_t)(widened(a, type) * widened(b, type) >> (HAS(form, hi) ? 16 : 0));
    }
    if (!HAS(form, hi))
        return a * b;
    const unsigned __int128 whole = (unsigned __int128)widened(a, type) * (unsigned __int128)widened(b, type);
    return (uint64_t)(whole >> type.bits);
}

static uint64_t sum(const Form *form, uint64_t a, uint64_t b, DataType type, bool *carry)
{
    const Opcode opcode = form->opcode;
    const bool subtracts = opcode == OP_SUB || opcode == OP_SUBC;
    if (HAS(form, sat))
        return saturated(widened(a, type) + (subtracts ? -widened(b, type) : widened(b, type)), type);
    // As on the hardware, a difference adds the complement, so its flag is the absence of a borrow.
    const bool carry_in = opcode == OP_ADDC || opcode == OP_SUBC || opcode == OP_MADC ? *carry : subtracts;
    const unsigned __int128 total =
        (unsigned __int128)low_bits(a, type.bits) + low_bits(subtracts ? ~b : b, type.bits) + carry_in;
    if (HAS(form, cc))
        *carry = total >> type.bits & 1;
    return (uint64_t)total;
}

static uint64_t quotient(bool remainder, uint64_t a, uint64_t b, DataType type)
{
    if (!b) // the manual leaves it open; this is what GPUs give
        return UINT64_MAX;
    if (type.kind != TYPE_SIGNED)
        return remainder ? a % b : a / b;
    if (b == UINT64_MAX)
        return remainder ? 0 : -a;
    return remainder ? (int64_t)a % (int64_t)b : (int64_t)a / (int64_t)b;
}

static uint64_t truth_table(const uint64_t *in)
{
    uint64_t result = 0;
    for (unsigned row = 0; row < 8; row++)
        if (in[3] >> row & 1)
            result |= (row & 4 ? in[0] : ~in[0]) & (row & 2 ? in[1] : ~in[1]) & (row & 1 ? in[2] : ~in[2]);
    return result;
}

static unsigned bit_count_operand(const Form *form, uint64_t value)
{
    return HAS(form, clamp) ? MIN((uint32_t)value, 32) : value & 31;
}

static uint64_t funnel_shift(const Form *form, const uint64_t *in)
{
    const uint64_t pair = in[1] << 32 | (uint32_t)in[0];
    const unsigned amount = bit_count_operand(form, in[2]);
    return HAS(form, l) ? pair << amount >> 32 : pair >> amount;
}

static uint64_t highest_bit(const Form *form, uint64_t a, DataType type)
{
    if (type.kind == TYPE_SIGNED && (int64_t)a < 0)
        a = ~a;
    if (!a)
        return UINT32_MAX;
    const unsigned position = 63 - __builtin_clzll(a);
    return HAS(form, shiftamt) ? type.bits - 1 - position : position;
}

static uint64_t nth_set_bit(uint32_t mask, uint32_t base, int32_t offset)
{
    if (!offset)
        return base < 32 && mask >> base & 1 ? base : UINT32_MAX;
    int64_t left = offset < 0 ? -(int64_t)offset : offset;
    for (uint32_t at = base; at < 32; at = offset < 0 ? at - 1 : at + 1)
        if (mask >> at & 1 && !--left)
            return at;
    return UINT32_MAX;
}

static uint64_t reversed(uint64_t a, unsigned bits)
{
    uint64_t result = 0;
    for (unsigned i = 0; i < bits; i++)
        result = result << 1 | (a >> i & 1);
    return result;
}

static uint64_t extracted_field(uint64_t a, unsigned position, unsigned length, DataType type)
{
    if (!length)
        return 0;
    if (position >= type.bits)
        return type.kind == TYPE_SIGNED && (int64_t)a < 0 ? UINT64_MAX : 0;
    return extended(a >> position, (DataType){type.kind, MIN(length, type.bits - position), 1});
}

static uint64_t inserted_field(uint64_t field, uint64_t base, unsigned position, unsigned length)
{
    if (position >= 64)
        return base;
    const uint64_t mask = low_bits(UINT64_MAX, length) << position;
    return (base & ~mask) | (field << position & mask);
}

static uint64_t permuted_bytes(const Form *form, const uint64_t *in)
{
    static const uint16_t modes[][4] = {
        {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123}, {0x0000, 0x1111, 0x2222, 0x3333},
        {0x3210, 0x3211, 0x3222, 0x3333}, {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232},
    };
    uint64_t selectors = in[2], result = 0;
    for (size_t mode = 0; mode < G_N_ELEMENTS(modes); mode++)
        if (form->modifiers >> (MODIFIER_f4e + mode) & 1)
            selectors = modes[mode][in[2] & 3];
    const uint64_t bytes = in[1] << 32 | (uint32_t)in[0];
    for (unsigned i = 0; i < 4; i++, selectors >>= 4) {
        const uint64_t byte = bytes >> (selectors & 7) * 8 & 0xff;
        result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << i * 8;
    }
    return result;
}

static uint64_t dot_product(const Form *form, const uint64_t *in)
{
    const unsigned terms = form->opcode == OP_DP4A ? 4 : 2, width = 32 / terms;
    uint64_t total = in[2];
    for (unsigned i = 0; i < terms; i++)
        total += extended(in[0] >> i * width, (DataType){form->types[0].kind, width, 1}) *
                 extended(in[1] >> (i + (HAS(form, hi) ? 2 : 0)) * 8, (DataType){form->types[1].kind, 8, 1});
    return total;
}

static uint64_t extreme(const Form *form, uint64_t a, uint64_t b, DataType type)
{
    const uint64_t chosen = (compared(a, b, type) == IS_LESS) == (form->opcode == OP_MIN) ? a : b;
    return HAS(form, relu) && (int64_t)chosen < 0 ? 0 : chosen;
}

static uint64_t scalar_result(const Form *form, const uint64_t *in, DataType type, bool *carry)
{
    const uint64_t a = extended(in[0], type), b = extended(in[1], type);
    const uint32_t amount = in[1];
    switch (form->opcode) {
    case OP_ADD:
    case OP_ADDC:
    case OP_SUB:
    case OP_SUBC:
        return sum(form, a, b, type, carry);
    case OP_MUL:
    case OP_MUL24:
        return product(form, a, b, type);
    case OP_MAD:
    case OP_MADC:
    case OP_MAD24:
        return HAS(form, wide) ? a * b + in[2] : sum(form, product(form, a, b, type), in[2], type, carry);
    case OP_SAD:
        return in[2] + (compared(a, b, type) == IS_LESS ? b - a : a - b);
    case OP_DIV:
    case OP_REM:
        return quotient(form->opcode == OP_REM, a, b, type);
    case OP_ABS:
        return (int64_t)a < 0 ? -a : a;
    case OP_NEG:
        return -a;
    case OP_MIN:
    case OP_MAX:
        return extreme(form, a, b, type);
    case OP_AND:
        return a & b;
    case OP_OR:
        return a | b;
    case OP_XOR:
        return a ^ b;
    case OP_NOT:
        return low_bits(~a, type.bits);
    case OP_CNOT:
        return !a;
    case OP_LOP3:
        return truth_table(in);
    case OP_SHL:
        return amount >= type.bits ? 0 : a << amount;
    case OP_SHR:
        if (type.kind == TYPE_SIGNED)
            return (int64_t)a >> MIN(amount, 63);
        return amount >= type.bits ? 0 : a >> amount;
    case OP_SHF:
        return funnel_shift(form, in);
    case OP_POPC:
        return __builtin_popcountll(a);
    case OP_CLZ:
        return a ? __builtin_clzll(a) - (64 - type.bits) : type.bits;
    case OP_BFIND:
        return highest_bit(form, a, type);
    case OP_FNS:
        return nth_set_bit(in[0], in[1], (int32_t)in[2]);
    case OP_BREV:
        return reversed(a, type.bits);
    case OP_BFE:
        return extracted_field(a, in[1] & 0xff, in[2] & 0xff, type);
    case OP_BFI:
        return inserted_field(a, b, in[2] & 0xff, in[3] & 0xff);
    case OP_BMSK:
        return low_bits(UINT64_MAX, bit_count_operand(form, b)) << bit_count_operand(form, a);
    case OP_SZEXT:
        return extracted_field(a, 0, bit_count_operand(form, b), type);
    case OP_PRMT:
        return permuted_bytes(form, in);
    case OP_DP4A:
    case OP_DP2A:
        return dot_product(form, in);
    default:
        return mixed(a, b);
    }
}

uint64_t integer_result(const Form *form, const uint64_t *in, bool *carry)
{
    DataType type = form->types[0];
    type.bits = MIN(type.bits, 64);
    if (type.parts == 1)
        return scalar_result(form, in, type, carry);
    const DataType half = {type.kind, type.bits / 2, 1};
    const uint64_t upper[4] = {in[0] >> half.bits, in[1] >> half.bits};
    return scalar_result(form, upper, half, carry) << half.bits |
           low_bits(scalar_result(form, in, half, carry), half.bits);
}
