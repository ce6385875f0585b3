// Interning, records and joins.
#include "lib/lanes/value.h"
#include "lib/limits.h"

Threads threads_first(int count)
{
    Threads threads = {0};
    for (int warp = 0; warp * WARP < count; warp++)
        threads.warps[warp] = count - warp * WARP >= WARP ? UINT32_MAX : (1U << count % WARP) - 1;
    return threads;
}

Threads threads_and(const Threads *a, const Threads *b, bool invert_b)
{
    Threads result;
    for (int warp = 0; warp < MOST_WARPS; warp++)
        result.warps[warp] = a->warps[warp] & (invert_b ? ~b->warps[warp] : b->warps[warp]);
    return result;
}

Threads threads_or(const Threads *a, const Threads *b)
{
    Threads result;
    for (int warp = 0; warp < MOST_WARPS; warp++)
        result.warps[warp] = a->warps[warp] | b->warps[warp];
    return result;
}

bool threads_empty(const Threads *threads)
{
    static const Threads none;
    return memcmp(threads, &none, sizeof none) == 0;
}

Threads threads_where(const Values *values, const Value *value)
{
    if (!value->table)
        return threads_first(value->constant ? values->threads : 0);
    Threads threads = {0};
    for (int thread = 0; thread < values->threads; thread++)
        if (value_at(value, thread))
            threads_add(&threads, thread);
    return threads;
}

typedef struct {
    size_t size;
    const void *bytes;
} Blob;

static guint hash_blob(gconstpointer data)
{
    const Blob *blob = data;
    uint64_t hash = blob->size;
    for (size_t at = 0; at + sizeof hash <= blob->size; at += sizeof hash) {
        uint64_t word;
        memcpy(&word, (const char *)blob->bytes + at, sizeof word);
        hash = (hash ^ word ^ hash >> 29) * 0x9e3779b97f4a7c15U;
    }
    return (guint)(hash >> 32);
}

static gboolean equal_blobs(gconstpointer a, gconstpointer b)
{
    const Blob *x = a, *y = b;
    return x->size == y->size && memcmp(x->bytes, y->bytes, x->size) == 0;
}

const void *values_keep(Values *values, const void *bytes, size_t size)
{
    Blob *kept = g_hash_table_lookup(values->interned, &(Blob){size, bytes});
    if (!kept) {
        kept = g_malloc(sizeof *kept + size);
        *kept = (Blob){size, memcpy(kept + 1, bytes, size)};
        g_hash_table_add(values->interned, kept);
        values->bytes += size;
    }
    return kept->bytes;
}

void values_init(Values *values, int threads)
{
    // Runs with blocks of one size work out much the same tables.
    enum { MOST_KEPT_BYTES = 8 << 20 };
    if (values->threads == threads && values->bytes < MOST_KEPT_BYTES)
        return;
    values_clear(values);
    values->threads = threads;
    values->interned = g_hash_table_new_full(hash_blob, equal_blobs, g_free, NULL);
    values->results = g_hash_table_new(NULL, NULL);
    values->varying = value_intern(values, (Value){.kind = VALUE_VARYING});
    values->by_thread = value_from(values, values->varying, FROM_THREAD);
    values->uniform = value_unknown(values, 0, false);
}

void values_clear(Values *values)
{
    g_clear_pointer(&values->interned, g_hash_table_unref);
    g_clear_pointer(&values->results, g_hash_table_unref);
    *values = (Values){0};
}

const Value *value_intern(Values *values, Value value)
{
    if (value.kind != VALUE_VARYING)
        value.origin &= ~FROM_THREAD;
    if (value.kind == VALUE_VARYING)
        value.assumes = 0;
    if (value.garbage && threads_empty(value.garbage))
        value.garbage = NULL;
    if (!value.garbage && !(value.origin & FROM_SUBSET_VOTE))
        value.culprit = NULL;
    return values_keep(values, &value, sizeof value);
}

const Value *value_constant(Values *values, int64_t constant)
{
    return value_intern(values, (Value){.constant = constant, .non_negative = constant >= 0});
}

const Value *value_table(Values *values, const int64_t *table)
{
    g_assert(values->threads > 0);
    bool all_equal = true, non_negative = true;
    for (int thread = 0; thread < values->threads; thread++) {
        all_equal &= table[thread] == table[0];
        non_negative &= table[thread] >= 0;
    }
    if (all_equal)
        return value_constant(values, table[0]);
    const int64_t *kept = values_keep(values, table, (size_t)values->threads * sizeof *table);
    return value_intern(values, (Value){.table = kept, .non_negative = non_negative});
}

const Value *value_unknown(Values *values, int align, bool non_negative)
{
    return value_intern(
        values,
        (Value){.kind = VALUE_OFFSET, .align = (uint8_t)MIN(align, 30), .non_negative = non_negative});
}

const Value *value_from(Values *values, const Value *value, int origin)
{
    Value marked = *value;
    marked.origin |= (uint8_t)origin;
    return value_intern(values, marked);
}

const Value *value_assuming(Values *values, const Value *value, int assumes)
{
    if (!(assumes & ~value->assumes))
        return value;
    if (value->kind == VALUE_RECORD)
        return value_with_field(values, value_assuming(values, value->rest, assumes), value->name,
                                value_assuming(values, value->field, assumes));
    Value marked = *value;
    marked.assumes |= (uint8_t)assumes;
    return value_intern(values, marked);
}

const Value *value_in(Values *values, const Value *value, uint64_t places)
{
    Value placed = *value;
    placed.places = places;
    return value_intern(values, placed);
}

bool value_is_uniform(const Values *values, const Value *value, const Threads *lanes)
{
    if (value->kind == VALUE_RECORD)
        return value_is_uniform(values, value->field, lanes) && value_is_uniform(values, value->rest, lanes);
    if (value->kind == VALUE_VARYING)
        return false;
    for (int warp = 0; value->table && warp * WARP < values->threads; warp++) {
        const int64_t *row = value->table + (ptrdiff_t)warp * WARP;
        for (uint32_t rest = lanes->warps[warp]; rest; rest &= rest - 1)
            if (row[__builtin_ctz(rest)] != row[__builtin_ctz(lanes->warps[warp])])
                return false;
    }
    return true;
}

const Value *value_blur(Values *values, const Value *value, const Threads *lanes)
{
    return value_derive(values, value_is_uniform(values, value, lanes) ? values->uniform : values->varying,
                        value, value);
}

const Value *value_field(const Values *values, const Value *record, const char *name)
{
    for (; record->kind == VALUE_RECORD; record = record->rest)
        if (same(record->name, name))
            return record->field;
    if (record->kind == VALUE_VARYING)
        return record->places ? value_in((Values *)values, record, 0) : record;
    if (record->table)
        return values->by_thread;
    const Value *field = value_assuming((Values *)values, values->uniform, record->assumes);
    return record->origin & FROM_ARGUMENT ? value_from((Values *)values, field, FROM_ARGUMENT) : field;
}

const Value *value_with_field(Values *values, const Value *record, const char *name, const Value *field)
{
    // Calls by name can wrap a record in itself without end.
    field = field->nesting < limits[LIMIT_RECORD_DEPTH] ? field : values->varying;
    int order = record->kind == VALUE_RECORD ? strcmp(name, record->name) : -1;
    Value result = {.kind = VALUE_RECORD, .name = name, .field = field, .rest = record};
    if (order == 0)
        result.rest = record->rest;
    if (order > 0)
        result = (Value){.kind = VALUE_RECORD,
                         .name = record->name,
                         .field = record->field,
                         .rest = value_with_field(values, record->rest, name, field)};
    result.nesting = (uint8_t)MAX(result.field->nesting + 1, result.rest->nesting);
    return value_intern(values, result);
}

const Value *value_without_argument(Values *values, const Value *value)
{
    if (value->kind != VALUE_RECORD && !(value->origin & FROM_ARGUMENT))
        return value;
    Value plain = *value;
    plain.origin &= ~FROM_ARGUMENT;
    if (value->kind == VALUE_RECORD) {
        plain.field = value_without_argument(values, value->field);
        plain.rest = value_without_argument(values, value->rest);
        if (plain.field == value->field && plain.rest == value->rest)
            return value;
    }
    return value_intern(values, plain);
}

static const Value *join_records(Values *values, const Value *a, const Threads *a_lanes, const Value *b,
                                 const Threads *b_lanes, bool parted)
{
    const char *name = b->kind != VALUE_RECORD || (a->kind == VALUE_RECORD && strcmp(a->name, b->name) < 0)
                           ? a->name
                           : b->name;
    const Value *a_rest = a->kind == VALUE_RECORD && same(a->name, name) ? a->rest : a;
    const Value *b_rest = b->kind == VALUE_RECORD && same(b->name, name) ? b->rest : b;
    const Value *field = value_join(values, value_field(values, a, name), a_lanes,
                                    value_field(values, b, name), b_lanes, parted);
    return value_with_field(values, value_join(values, a_rest, a_lanes, b_rest, b_lanes, parted), name,
                            field);
}

// If the two differ by one number in each warp, the unknown part can take that up.
static const Value *join_offsets(Values *values, const Value *a, const Threads *a_lanes, const Value *b,
                                 const Threads *b_lanes)
{
    int align = MIN(a->kind == VALUE_OFFSET ? a->align : 30, b->kind == VALUE_OFFSET ? b->align : 30);
    uint64_t difference = 0;
    bool parallel = a->array == b->array;
    for (int thread = 0; parallel && thread < (a->table == b->table ? 1 : values->threads); thread++) {
        uint64_t here = (uint64_t)value_at(a, thread) - (uint64_t)value_at(b, thread);
        parallel = thread % WARP == 0 || here == difference;
        difference = here;
        align = MIN(align, trailing_zeros((int64_t)here));
    }
    bool non_negative = a->non_negative && b->non_negative;
    if (parallel)
        return value_intern(values, (Value){.kind = VALUE_OFFSET,
                                            .constant = a->constant,
                                            .table = a->table,
                                            .align = (uint8_t)align,
                                            .non_negative = non_negative});
    bool uniform = value_is_uniform(values, a, a_lanes) && value_is_uniform(values, b, b_lanes);
    return uniform ? value_unknown(values, 0, non_negative) : values->varying;
}

const Value *value_join(Values *values, const Value *a, const Threads *a_lanes, const Value *b,
                        const Threads *b_lanes, bool parted)
{
    if (a == b && (!parted || a->kind == VALUE_EXACT))
        return a;
    // The commonest case in nested loops.
    if ((a == values->by_thread || a == values->varying) && (b == values->by_thread || b == values->varying))
        return values->by_thread;
    if (a->kind == VALUE_RECORD || b->kind == VALUE_RECORD)
        return join_records(values, a, a_lanes, b, b_lanes, parted);
    Threads both = threads_and(a_lanes, b_lanes, false);
    bool disjoint = threads_empty(&both);
    Value result = *values->varying;
    if (value_is_exact(a) && value_is_exact(b) &&
        (disjoint || (a->table == b->table && a->constant == b->constant))) {
        int64_t table[MOST_THREADS];
        for (int thread = 0; thread < values->threads; thread++)
            table[thread] = value_at(threads_has(a_lanes, thread) ? a : b, thread);
        result = *value_table(values, table);
    } else if (!parted && a->kind != VALUE_VARYING && b->kind != VALUE_VARYING) {
        result = *join_offsets(values, a, a_lanes, b, b_lanes);
    }
    // Garbage is kept only where it is certain.
    static const Threads none;
    Threads in_a = threads_and(a->garbage ? a->garbage : &none, a_lanes, false);
    Threads in_b = threads_and(b->garbage ? b->garbage : &none, b_lanes, false);
    Threads garbage = disjoint ? threads_or(&in_a, &in_b) : threads_and(&in_a, &in_b, false);
    result.garbage = threads_empty(&garbage) ? NULL : values_keep(values, &garbage, sizeof garbage);
    result.culprit = a->culprit ? a->culprit : b->culprit;
    result.assumes = a->assumes | b->assumes;
    result.places =
        (a->places || value_is_exact(a)) && (b->places || value_is_exact(b)) ? a->places | b->places : 0;
    result.origin = (a->origin | b->origin | (parted || a->table || b->table ? FROM_THREAD : 0)) &
                    ~(FROM_WARP_COUNT | FROM_ARGUMENT | FROM_ACTIVE_MASK_ALONE);
    result.origin |= a->origin & b->origin & (FROM_ARGUMENT | FROM_ACTIVE_MASK_ALONE);
    return value_intern(values, result);
}
