// The "video" instructions, which older libraries use for plain integer work, such as a shift and an addition
// in one. They compute without overflow, on a part of each operand, and may then saturate or accumulate.
#include "lib/trial/arithmetic.h"

static int64_t part_of(uint64_t value, unsigned shift, unsigned bits, DataType type)
{
    return (int64_t)extended(value >> shift, (DataType){type.kind, bits, 1});
}

static unsigned selected_bits(const Operand *operand)
{
    return operand->selector == SELECT_WORD ? 32 : operand->selector < SELECT_HALF ? 8 : 16;
}

static unsigned selected_shift(const Operand *operand)
{
    if (operand->selector == SELECT_WORD)
        return 0;
    return (operand->selector - (operand->selector < SELECT_HALF ? SELECT_BYTE : SELECT_HALF)) *
           selected_bits(operand);
}

static __int128 combined(const Form *form, __int128 a, __int128 b)
{
    const unsigned amount = HAS(form, clamp) ? (unsigned)CLAMP(b, 0, 32) : (unsigned)(b & 31);
    switch (form->opcode) {
    case OP_VADD:
        return a + b;
    case OP_VSUB:
        return a - b;
    case OP_VABSDIFF:
        return a < b ? b - a : a - b;
    case OP_VAVRG:
        return (a + b + (a + b >= 0)) >> 1;
    case OP_VMIN:
        return MIN(a, b);
    case OP_VMAX:
        return MAX(a, b);
    case OP_VSHL:
        return a * ((__int128)1 << amount);
    case OP_VSHR:
        return a >> amount;
    default:
        return (form->comparison & (a < b ? IS_LESS : a > b ? IS_GREATER : IS_EQUAL)) != 0;
    }
}

static uint64_t simd_result(const Form *form, const DataType *types, const uint64_t *in)
{
    const unsigned bits = 32 / form->simd_parts;
    uint64_t result = HAS(form, add) ? in[2] : 0;
    for (unsigned shift = 0; shift < 32; shift += bits) {
        const __int128 part =
            combined(form, part_of(in[0], shift, bits, types[1]), part_of(in[1], shift, bits, types[2]));
        const uint64_t value =
            HAS(form, sat) ? saturated(part, (DataType){types[0].kind, bits, 1}) : (uint64_t)part;
        result += HAS(form, add) ? value : low_bits(value, bits) << shift;
    }
    return result;
}

static uint64_t multiply_add(const Form *form, const Operand *operands, __int128 product, uint64_t addend)
{
    const bool negative = operands[1].negated != operands[2].negated;
    const bool is_signed = form->types[1].kind == TYPE_SIGNED || form->types[2].kind == TYPE_SIGNED ||
                           negative || operands[3].negated;
    const DataType type = {is_signed ? TYPE_SIGNED : TYPE_UNSIGNED, 32, 1};
    const int64_t c = part_of(addend, 0, 32, type);
    __int128 total = (negative ? -product : product) + (operands[3].negated ? -c : c) + HAS(form, po);
    total >>= HAS(form, shr7) ? 7 : HAS(form, shr15) ? 15 : 0;
    return HAS(form, sat) ? saturated(total, type) : (uint64_t)total;
}

uint64_t video_result(const Form *form, const Operand *operands, const uint64_t *in)
{
    const DataType of_comparison[] = {{TYPE_UNSIGNED, 32, 1}, form->types[0], form->types[1]};
    const DataType *types = form->opcode == OP_VSET ? of_comparison : form->types;
    if (form->simd_parts)
        return simd_result(form, types, in);
    const __int128 a = part_of(in[0], selected_shift(&operands[1]), selected_bits(&operands[1]), types[1]);
    const __int128 b = part_of(in[1], selected_shift(&operands[2]), selected_bits(&operands[2]), types[2]);
    if (form->opcode == OP_VMAD)
        return multiply_add(form, operands, a * b, in[2]);

    const unsigned bits = selected_bits(&operands[0]), shift = selected_shift(&operands[0]);
    __int128 result = combined(form, a, b);
    // Unlike the manual, a GPU lets an unsigned sum of words wrap, and takes a result with its top bit set
    // to be above any unsigned c.
    const bool wraps = form->opcode == OP_VADD && bits == 32 && types[0].kind == TYPE_UNSIGNED &&
                       types[1].kind == TYPE_UNSIGNED && types[2].kind == TYPE_UNSIGNED;
    if (HAS(form, sat) && !wraps)
        result = (int64_t)saturated(result, (DataType){types[0].kind, bits, 1});
    result = (int32_t)result;
    if (types[0].kind == TYPE_UNSIGNED)
        result = (uint64_t)result;
    const __int128 c = part_of(in[2], 0, 32, types[0]);
    result = HAS(form, add)   ? result + c
             : HAS(form, min) ? MIN(result, c)
             : HAS(form, max) ? MAX(result, c)
                              : result;
    const uint64_t field = low_bits(UINT64_MAX, bits) << shift;
    return (in[2] & ~field) | ((uint64_t)result << shift & field);
}
