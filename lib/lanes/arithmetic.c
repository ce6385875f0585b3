// Operators and conversions on values. An offset value says something only while the known parts of a warp
// stay inside one aligned cell: then the unknown part cannot carry differently in different lanes.
#include "lib/lanes/value.h"
#include "lib/pp/condition.h"

enum { LARGEST_STRIDE_BITS = 20 }; // a larger factor makes a hash, or moves a sign

const Value *value_derive(Values *values, const Value *result, const Value *a, const Value *b)
{
    if (result->kind == VALUE_VARYING && (a->table || b->table))
        result = value_from(values, result, FROM_THREAD);
    if (!a->origin && !b->origin && !a->garbage && !b->garbage && !a->places && !b->places && !a->assumes &&
        !b->assumes)
        return result;
    Value derived = *result;
    derived.places |= a->places | b->places;
    derived.assumes |= a->assumes | b->assumes;
    derived.origin |= (a->origin | b->origin) & ~(FROM_WARP_COUNT | FROM_ARGUMENT | FROM_ACTIVE_MASK_ALONE);
    derived.culprit = a->culprit ? a->culprit : b->culprit;
    derived.garbage = a->garbage ? a->garbage : b->garbage;
    if (a->garbage && b->garbage) {
        Threads either = threads_or(a->garbage, b->garbage);
        derived.garbage = values_keep(values, &either, sizeof either);
    }
    return value_intern(values, derived);
}

// Applies the operator to the known parts. NULL where it is undefined.
static const Value *apply(Values *values, const char *op, const Value *a, const Value *b)
{
    int64_t table[MOST_THREADS];
    if (!a->table && !b->table)
        return operator_apply(op, a->constant, b->constant, table) ? value_constant(values, table[0]) : NULL;
    const int64_t operation[] = {op[0] << 8 | op[1], a->constant, (intptr_t)a->table, b->constant,
                                 (intptr_t)b->table};
    const void *key = values_keep(values, operation, sizeof operation);
    const Value *result = g_hash_table_lookup(values->results, key);
    for (int thread = 0; !result && thread < values->threads; thread++)
        if (!operator_apply(op, value_at(a, thread), value_at(b, thread), &table[thread]))
            return NULL;
    result = result ? result : value_table(values, table);
    g_hash_table_insert(values->results, (void *)key, (Value *)result);
    return result;
}

static int unknown_align(const Value *value)
{
    return value->kind == VALUE_OFFSET ? value->align : 30;
}

// The number of low bits that are 0 in every thread.
static int whole_align(const Values *values, const Value *value)
{
    int align = unknown_align(value);
    for (int thread = 0; thread < (value->table ? values->threads : 1); thread++)
        align = MIN(align, trailing_zeros(value_at(value, thread)));
    return align;
}

// A larger number is no index, and may be meant to overflow.
static bool is_small(const Values *values, const Value *known)
{
    for (int thread = 0; thread < (known->table ? values->threads : 1); thread++)
        if (value_at(known, thread) > INT32_MAX / 2 || value_at(known, thread) < INT32_MIN / 2)
            return false;
    return true;
}

static const Value *with_unknown(Values *values, const Value *known, int align, bool non_negative)
{
    non_negative = non_negative && is_small(values, known);
    return value_intern(values, (Value){.kind = VALUE_OFFSET,
                                        .constant = known->constant,
                                        .table = known->table,
                                        .align = (uint8_t)MIN(align, 30),
                                        .non_negative = non_negative});
}

static bool in_one_cell(Values *values, const Value *value, int bits, const Threads *lanes)
{
    return value_is_uniform(
        values, apply(values, ">>", value, value_constant(values, MIN(bits, unknown_align(value)))), lanes);
}

static const Value *compare(Values *values, const char *op, const Value *a, const Value *b,
                            const Threads *lanes)
{
    int bits = MIN(unknown_align(a), unknown_align(b));
    const Value *low = value_constant(values, ((int64_t)1 << bits) - 1);
    bool uniform =
        in_one_cell(values, a, bits, lanes) && in_one_cell(values, b, bits, lanes) &&
        value_is_uniform(values, apply(values, op, apply(values, "&", a, low), apply(values, "&", b, low)),
                         lanes);
    return uniform ? value_unknown(values, 0, true) : values->varying;
}

// `a` has an unknown part and `b` is a constant. NULL if nothing better than the general rule is known.
static const Value *by_constant(Values *values, const char *op, const Value *a, const Value *b,
                                const Threads *lanes)
{
    int64_t c = b->constant;
    bool power_of_two = c > 0 && !(c & (c - 1)), shift = c >= 0 && c < 62;
    if ((same(op, "*") || (same(op, "<<") && shift)) && is_small(values, a)) {
        const int align = a->align + (op[0] == '*' ? trailing_zeros(c) : (int)c);
        return with_unknown(values, apply(values, op, a, b), align,
                            a->non_negative && c >= 0 && c >> LARGEST_STRIDE_BITS == 0 &&
                                align < LARGEST_STRIDE_BITS);
    }
    if (same(op, "&") && c >= 0 && c >> a->align == 0)
        return apply(values, op, a, b);
    if (same(op, "&") && in_one_cell(values, a, trailing_zeros(c), lanes))
        return value_unknown(values, trailing_zeros(c), a->non_negative || (c >= 0 && c <= INT32_MAX));
    // As in `((n - 1) | 31) + 1`, which rounds up.
    const int ones = c > 0 && c < INT32_MAX ? trailing_zeros(c + 1) : 0;
    if (same(op, "|") && ones && in_one_cell(values, a, ones, lanes))
        return with_unknown(values, value_constant(values, ((int64_t)1 << ones) - 1), ones, a->non_negative);
    if (same(op, "%") && power_of_two && a->non_negative && trailing_zeros(c) <= a->align)
        return value_assuming(values, apply(values, "&", a, value_constant(values, c - 1)),
                              ASSUMES_NO_OVERFLOW);
    // Division rounds a negative number towards zero, out of its cell.
    bool divides = same(op, "/") && c > 0 && (a->non_negative || !a->table);
    if ((divides || (same(op, ">>") && shift)) &&
        in_one_cell(values, a, divides ? trailing_zeros(c) : (int)c, lanes))
        return value_unknown(values, 0, a->non_negative);
    return NULL;
}

static const Value *known_binary(Values *values, const char *op, const Value *a, const Value *b,
                                 const Threads *lanes)
{
    const Value *result = a->kind == VALUE_EXACT && b->kind == VALUE_EXACT ? apply(values, op, a, b) : NULL;
    bool non_negative = a->non_negative && b->non_negative;
    if (result)
        return result;
    if (same(op, "+") || same(op, "-"))
        return with_unknown(values, apply(values, op, a, b), MIN(unknown_align(a), unknown_align(b)),
                            non_negative && op[0] == '+');
    if (among(op, "* &") && value_is_constant(a))
        result = by_constant(values, op, b, a, lanes);
    else if (a->kind == VALUE_OFFSET && value_is_constant(b))
        result = by_constant(values, op, a, b, lanes);
    if (result)
        return result;
    if (value_is_uniform(values, a, lanes) && value_is_uniform(values, b, lanes)) {
        int align = same(op, "*")    ? whole_align(values, a) + whole_align(values, b)
                    : same(op, "<<") ? whole_align(values, a)
                                     : 0;
        return value_unknown(values, align,
                             non_negative && !same(op, "<<") && align < LARGEST_STRIDE_BITS &&
                                 is_small(values, a) && is_small(values, b));
    }
    return among(op, "< > <= >= == !=") ? compare(values, op, a, b, lanes) : values->varying;
}

// Multiplying by 0 or masking is how garbage is thrown away without a branch.
static const Value *without_masked_garbage(Values *values, const Value *value, const Value *factor,
                                           const Threads *lanes)
{
    if (!value->garbage || (!value_is_exact(factor) && value_is_uniform(values, factor, lanes)))
        return value;
    Value cleaned = *value;
    Threads kept = value_is_exact(factor) ? threads_where(values, factor) : (Threads){0};
    kept = threads_and(&kept, value->garbage, false);
    cleaned.garbage = values_keep(values, &kept, sizeof kept);
    return value_intern(values, cleaned);
}

static const Value *as_number(Values *values, const Value *value, const Threads *lanes)
{
    if (value->kind == VALUE_RECORD)
        return value_blur(values, value, lanes);
    return value->array ? value_in(values, with_unknown(values, value, 0, false), value->places) : value;
}

const Value *value_binary(Values *values, const char *op, const Value *a, const Value *b,
                          const Threads *lanes)
{
    if (a->array && value_is_exact(b) && among(op, "+ -")) {
        Value moved = *apply(values, op, a, b);
        moved.array = a->array;
        moved.places = a->places;
        moved.assumes = a->assumes | b->assumes;
        return value_intern(values, moved);
    }
    a = as_number(values, a, lanes);
    b = as_number(values, b, lanes);
    const Value *result = a->kind == VALUE_VARYING || b->kind == VALUE_VARYING
                              ? values->varying
                              : known_binary(values, op, a, b, lanes);
    if (!result->table && ((a->table && a->kind == VALUE_OFFSET) || (b->table && b->kind == VALUE_OFFSET)))
        result = value_assuming(values, result, ASSUMES_NO_OVERFLOW);
    if (among(op, "* &"))
        return value_derive(values, result, without_masked_garbage(values, a, b, lanes),
                            without_masked_garbage(values, b, a, lanes));
    return value_derive(values, result, a, b);
}

const Value *value_of_both(Values *values, const Value *a, const Value *b, const Threads *lanes)
{
    return value_binary(values, "|", value_blur(values, a, lanes), value_blur(values, b, lanes), lanes);
}

static const Value *wrap(Values *values, const Value *value, Type type)
{
    int64_t table[MOST_THREADS];
    int spare = 64 - type.bits, count = value->table ? values->threads : 1;
    bool changed = false;
    for (int thread = 0; thread < count; thread++) {
        uint64_t bits = (uint64_t)value_at(value, thread) << spare;
        table[thread] = type.is_signed ? (int64_t)bits >> spare : (int64_t)(bits >> spare);
        changed |= table[thread] != value_at(value, thread);
    }
    return !changed ? value
                    : value_derive(values,
                                   count == 1 ? value_constant(values, table[0]) : value_table(values, table),
                                   value, value);
}

const Value *value_convert(Values *values, const Value *value, Type type, const Threads *lanes)
{
    if (value->kind == VALUE_VARYING || type.kind == TYPE_RECORD || type.kind == TYPE_POINTER ||
        type.kind == TYPE_ARRAY)
        return value;
    if (type.kind == TYPE_BOOL)
        return value_binary(values, "!=", value, value_constant(values, 0), lanes);
    // Another build's integer type may be too narrow for it.
    if (type.kind == TYPE_UNKNOWN && type.bits && value_is_constant(value) && !value->array &&
        (uint64_t)value->constant > 1)
        return value_blur(values, value, lanes);
    if (type.kind == TYPE_UNKNOWN && (!value->table || value->array))
        return value;
    // Any integer type keeps the low byte of an index.
    const int kept_bits = type.is_integral ? CHAR_BIT - 1 : 0;
    if (type.kind == TYPE_UNKNOWN && value->kind != VALUE_RECORD && !value_is_uniform(values, value, lanes))
        return value_assuming(values,
                              value_derive(values,
                                           with_unknown(values, value, MIN(unknown_align(value), kept_bits),
                                                        kept_bits && value->non_negative),
                                           value, value),
                              ASSUMES_PLAIN_TYPES | ASSUMES_NO_OVERFLOW);
    // Our numbers are signed, so they would compare and divide wrongly above 2^63.
    bool too_large = type.bits == 64 && !type.is_signed && value->kind == VALUE_EXACT && !value->non_negative;
    if (type.kind != TYPE_INTEGER || value->array || value->kind == VALUE_RECORD || too_large ||
        (value->kind == VALUE_OFFSET && (type.bits < 32 || (type.bits == 32 && !is_small(values, value)))))
        return value_blur(values, value, lanes);
    return value->kind == VALUE_EXACT ? wrap(values, value, type) : value;
}
