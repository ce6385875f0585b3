// Floating point, comparisons and conversions. Arithmetic is done in double and rounded to nearest, so it may
// differ from a GPU's in the last place; it is there so that loops and branches on such values act as usual.
#include "lib/trial/arithmetic.h"

#include <math.h>

static DataType half_of(DataType type)
{
    return (DataType){type.kind, type.bits / type.parts, 1};
}

static int fraction_bits(DataType type)
{
    return type.kind == TYPE_BFLOAT ? 7 : 10;
}

static double decoded_16(uint64_t bits, DataType type)
{
    const int width = fraction_bits(type), top = 0x7fff >> width, exponent = (int)(bits & 0x7fff) >> width;
    const uint64_t fraction = low_bits(bits, width);
    const double size = exponent == top ? (fraction ? NAN : INFINITY)
                                        : ldexp((double)(fraction | (exponent ? 1U << width : 0)),
                                                MAX(exponent, 1) - top / 2 - width);
    return bits & 0x8000 ? -size : size;
}

static uint64_t encoded_16(double value, DataType type)
{
    const int width = fraction_bits(type), top = 0x7fff >> width;
    const uint64_t sign = signbit(value) ? 0x8000 : 0, infinity = (uint64_t)top << width;
    if (!isfinite(value))
        return isnan(value) ? 0x7fff : sign | infinity;
    const int exponent = value == 0 ? 1 : MAX(ilogb(value) + top / 2, 1);
    const uint64_t significand = (uint64_t)nearbyint(ldexp(fabs(value), width + top / 2 - exponent));
    return sign | MIN(((uint64_t)(exponent - 1) << width) + significand, infinity);
}

double float_decoded(uint64_t bits, DataType type)
{
    type = half_of(type);
    if (type.bits == 32) {
        float value;
        memcpy(&value, &(uint32_t){bits}, sizeof value);
        return value;
    }
    if (type.bits < 32)
        return decoded_16(bits, type);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

uint64_t float_encoded(double value, DataType type)
{
    const DataType half = half_of(type);
    uint64_t bits = 0;
    if (half.bits == 32) {
        uint32_t word;
        memcpy(&word, &(float){(float)value}, sizeof word);
        bits = isnan(value) ? 0x7fffffff : word;
    } else if (half.bits < 32) {
        bits = encoded_16(value, half);
    } else {
        memcpy(&bits, &value, sizeof bits);
    }
    return type.parts == 2 ? bits << half.bits | bits : bits;
}

unsigned compared(uint64_t left, uint64_t right, DataType type)
{
    if (type_is_float(type)) {
        const double a = float_decoded(left, type), b = float_decoded(right, type);
        return a < b ? IS_LESS : a > b ? IS_GREATER : a == b ? IS_EQUAL : IS_UNORDERED;
    }
    const uint64_t flip = (uint64_t)(type.kind == TYPE_SIGNED) << 63;
    const uint64_t a = extended(left, half_of(type)) ^ flip, b = extended(right, half_of(type)) ^ flip;
    return a < b ? IS_LESS : a > b ? IS_GREATER : IS_EQUAL;
}

static double computed(const Form *form, double a, double b, double c)
{
    switch (form->opcode) {
    case OP_ADD:
        return a + b;
    case OP_SUB:
        return a - b;
    case OP_MUL:
        return a * b;
    case OP_MAD:
        return form->types[0].bits == 64 ? fma(a, b, c) : a * b + c;
    case OP_DIV:
        return a / b;
    case OP_ABS:
        return fabs(a);
    case OP_NEG:
        return -a;
    case OP_MIN:
    case OP_MAX:
        if (HAS(form, NaN) && isunordered(a, b))
            return NAN;
        return form->opcode == OP_MIN ? fmin(a, b) : fmax(a, b);
    case OP_RCP:
        return 1 / a;
    case OP_SQRT:
        return sqrt(a);
    case OP_RSQRT:
        return 1 / sqrt(a);
    case OP_EX2:
        return exp2(a);
    case OP_LG2:
        return log2(a);
    case OP_SIN:
        return sin(a);
    case OP_COS:
        return cos(a);
    case OP_TANH:
        return tanh(a);
    case OP_COPYSIGN:
        return copysign(b, a);
    default:
        return a;
    }
}

static uint64_t finished(const Form *form, double value, DataType type)
{
    if (HAS(form, sat) || HAS(form, relu))
        value = fmax(value, 0);
    return float_encoded(HAS(form, sat) ? fmin(value, 1) : value, type);
}

uint64_t float_result(const Form *form, const uint64_t *in)
{
    const DataType half = half_of(form->types[0]);
    uint64_t result = 0;
    for (unsigned shift = 0; shift < MIN(form->types[0].bits, 64U); shift += half.bits) {
        const double value =
            computed(form, float_decoded(in[0] >> shift, half), float_decoded(in[1] >> shift, half),
                     float_decoded(in[2] >> shift, half));
        result |= finished(form, value, half) << shift;
    }
    return result;
}

static double rounded_to_integer(const Form *form, double value)
{
    return HAS(form, rni)   ? nearbyint(value)
           : HAS(form, rzi) ? trunc(value)
           : HAS(form, rmi) ? floor(value)
           : HAS(form, rpi) ? ceil(value)
                            : value;
}

static __int128 whole_number(uint64_t bits, DataType type)
{
    bits = extended(bits, type);
    return type.kind == TYPE_SIGNED ? (__int128)(int64_t)bits : (__int128)bits;
}

// cvt.pack saturates two integers into the low end of a third.
static uint64_t packed(const Form *form, const uint64_t *in)
{
    const DataType to = {form->types[0].kind, MIN(form->types[0].bits, 16), 1};
    const uint64_t high = low_bits(saturated(whole_number(in[0], form->types[1]), to), to.bits);
    const uint64_t low = low_bits(saturated(whole_number(in[1], form->types[1]), to), to.bits);
    return (in[2] << to.bits | high) << to.bits | low;
}

uint64_t converted(const Form *form, const uint64_t *in)
{
    const DataType to = form->types[0], from = form->types[1];
    if (HAS(form, pack))
        return packed(form, in);
    if (!type_is_float(from) && !type_is_float(to))
        return HAS(form, sat) ? saturated(whole_number(in[0], from), to)
                              : extended(extended(in[0], from), to);
    if (!type_is_float(from))
        return finished(form, (double)whole_number(in[0], from), to);
    const double value = rounded_to_integer(form, float_decoded(in[0], from));
    if (!type_is_float(to))
        return isnan(value) ? 0 : saturated((__int128)CLAMP(value, -0x1p64, 0x1p64), to);
    if (to.parts == 1)
        return finished(form, value, to);
    const DataType half = half_of(to);
    return finished(form, value, half) << half.bits | finished(form, float_decoded(in[1], from), half);
}
