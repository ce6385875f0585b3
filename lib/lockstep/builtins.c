// CUDA's own functions, and calls of code that we do not have.
#include "lib/lockstep/machine.h"

enum { MOST_ARGUMENTS = 4 };

LaneSet lockstep_source_lane(Operation operation, LaneSet lane, int64_t argument, int64_t width)
{
    width = width > 0 && width <= WARP ? width : WARP;
    int64_t own = (int64_t)lane, start = own / width * width, by = argument & (WARP - 1);
    int64_t source = operation == OPERATION_SHUFFLE_INDEX ? start + by % width
                     : operation == OPERATION_SHUFFLE_UP  ? own - by
                     : operation == OPERATION_SHUFFLE_XOR ? own ^ by
                                                          : own + by;
    return source >= MIN(start + width, LANES) || (operation == OPERATION_SHUFFLE_UP && source < start)
               ? lane
               : (LaneSet)source;
}

LaneSet lockstep_members(const Vector *mask, LaneSet lane)
{
    return mask->made & MADE_BLINDLY ? warp_of(lane)
                                     : (LaneSet)(uint32_t)mask->at[lane] << (lane & WARP) | lane_bit(lane);
}

static int64_t vote(Operation operation, const char *name, LaneSet group, LaneSet passing, LaneSet lane)
{
    passing &= group;
    return operation == OPERATION_BALLOT ? (int64_t)(passing >> (lane & WARP))
           : strstr(name, "any")         ? passing != 0
           : strstr(name, "all")         ? passing == group
                                         : !passing || passing == group;
}

static void shuffle(const Machine *m, Operation operation, const Vector *arguments, Vector *result)
{
    bool knows_source = m->setup.seeks_witness && vector_can_occur(&arguments[0]) &&
                        vector_can_occur(&arguments[2]) && !arguments[3].made;
    EACH_LANE (lane, m->present) {
        LaneSet source = lockstep_source_lane(operation, lane, arguments[2].at[lane], arguments[3].at[lane]);
        bool is_absent =
            knows_source && !(m->present & lockstep_members(&arguments[0], lane) & lane_bit(source));
        source = m->present & lane_bit(source) ? source : lane;
        // An undefined number must win some comparisons, to be kept as a maximum.
        result->at[lane] = is_absent ? (int32_t)lockstep_hash(m->primitives, lane) : arguments[1].at[source];
        if (is_absent || arguments[1].undefined & lane_bit(source))
            result->undefined |= lane_bit(lane);
        if (arguments[1].undefined & lane_bit(source) || (is_absent && !result->shuffle))
            result->shuffle =
                arguments[1].undefined & lane_bit(source) ? arguments[1].shuffle : m->primitives;
    }
}

Vector machine_warp_operation(Machine *m, Moment moment, const char *name, const Vector *arguments)
{
    moment.kind = MOMENT_PRIMITIVE;
    moment.arguments = arguments;
    moment.serial = ++m->primitives;
    m->met_made_up |= m->setup.seeks_witness && arguments[0].made;
    machine_tell(m, moment);
    Vector result = {.made = arguments[1].made | arguments[2].made | (arguments[3].made & MADE_BLINDLY)};
    if (operation_shuffles(moment.operation)) {
        shuffle(m, moment.operation, arguments, &result);
        return result;
    }
    if (moment.operation > OPERATION_VOTE)
        return vector_of(0, MADE_BLINDLY);
    LaneSet passing = 0;
    EACH_LANE (lane, m->present)
        passing |= arguments[1].at[lane] ? lane_bit(lane) : 0;
    EACH_LANE (lane, m->present)
        result.at[lane] =
            vote(moment.operation, name, lockstep_members(&arguments[0], lane) & m->present, passing, lane);
    result.made &= ~MADE_UNBOUNDED;
    if (m->setup.seeks_witness)
        result.made |= (result.made ? MADE_BY_CHOICE : 0) | (arguments[0].made & MADE_BLINDLY) |
                       (m->blindly_split ? MADE_BLINDLY : 0);
    return result;
}

Vector machine_primitive(Machine *m, Node *node, const Primitive *primitive)
{
    Vector arguments[MOST_ARGUMENTS] = {
        vector_of(UINT32_MAX, 0), {.made = 0}, {.made = 0}, vector_of(WARP, 0)};
    for (int i = 0, first = primitive->sync_name != NULL; i < node->count && first + i < MOST_ARGUMENTS; i++)
        if (node->kids[i]->first != NOWHERE)
            arguments[first + i] = machine_value(m, node->kids[i]);
    return machine_warp_operation(
        m, (Moment){.use = machine_use(m, node), .site = node->call->site, .operation = primitive->operation},
        primitive->name, arguments);
}

static uint32_t reverse_bits(uint32_t bits)
{
    uint32_t reversed = 0;
    for (int i = 0; i < 32; i++)
        reversed = reversed << 1 | (bits >> i & 1);
    return reversed;
}

#define EACH_RESULT(expression)                                                                              \
    EACH_LANE (lane, lanes)                                                                                  \
    result->at[lane] = (int64_t)(expression)

// False if the name is not that of a function of one or two integers.
static bool integer_function(const char *name, const int64_t *a, const int64_t *b, LaneSet lanes,
                             Vector *result)
{
    const uint64_t bits = g_str_has_suffix(name, "ll") ? UINT64_MAX : UINT32_MAX;
    const bool is_least = strstr(name, "min");
    if (builtin_find(name) == BUILTIN_SYMMETRIC)
        EACH_RESULT(is_least ? MIN(a[lane], b[lane]) : MAX(a[lane], b[lane]));
    else if (among(name, "__mul24 __umul24"))
        EACH_RESULT((uint64_t)a[lane] * (uint64_t)b[lane]);
    else if (among(name, "__popc __popcll"))
        EACH_RESULT(__builtin_popcountll((uint64_t)a[lane] & bits));
    else if (among(name, "__ffs __ffsll"))
        EACH_RESULT(__builtin_ffsll((long long)((uint64_t)a[lane] & bits)));
    else if (same(name, "__brev"))
        EACH_RESULT(reverse_bits((uint32_t)a[lane]));
    else if (same(name, "__umulhi"))
        EACH_RESULT((a[lane] & UINT32_MAX) * ((uint64_t)b[lane] & UINT32_MAX) >> 32);
    else if (same(name, "__clz"))
        EACH_RESULT((uint32_t)a[lane] ? __builtin_clz((uint32_t)a[lane]) : WARP);
    else if (among(name, "abs labs fabs fabsf"))
        EACH_RESULT(a[lane] < 0 ? -(uint64_t)a[lane] : (uint64_t)a[lane]);
    else if (among(name, "__builtin_expect floor floorf ceil ceilf rint rintf __float2int_rn __float2int_rz "
                         "__float2int_rd"))
        EACH_RESULT(a[lane]);
    else
        return false;
    return true;
}

// `atomicCAS(&lock, 0, 1)`, where the result is used.
static bool takes_lock(const Machine *m, const Node *node)
{
    const Node *expected = node->kids[1], *statement = m->statement.use.node;
    while (expected->kind == NODE_CAST)
        expected = expected->kids[0];
    bool is_used = !statement || statement->kind != NODE_EXPRESSION || statement->kids[0] != node;
    return is_used && expected->kind == NODE_CONSTANT && (expected->value == 0 || expected->value == 1);
}

static Vector atomic(Machine *m, Node *node, const Vector *address, const Vector *operand)
{
    Vector old = vector_make_up(m, node->type, address, m->shared_accesses, MADE_DATA);
    Moment moment = {MOMENT_WAIT, machine_use(m, node), .address = address, .value = operand,
                     .lanes = m->present};
    if (among(node->name, "atomicCAS atomicExch") && m->loops_deep && takes_lock(m, node)) {
        machine_tell(m, moment);
        return old;
    }
    moment.kind = MOMENT_EFFECT;
    machine_tell(m, moment);
    const Node *given = node_uncast(node->kids[1]);
    const bool only_reads =
        among(node->name, "atomicAdd atomicOr") && given->kind == NODE_CONSTANT && !given->value;
    moment.kind = only_reads ? MOMENT_LOAD : MOMENT_ATOMIC;
    if (space_of(address->at[first_lane(m->present)]) == SPACE_SHARED || m->setup.root.migrates)
        shared_access(m, moment, &old);
    // Lanes that count on one address get different tickets, in later calls too.
    EACH_LANE (lane, among(node->name, "atomicAdd atomicInc") ? m->present : 0) {
        gpointer counter = GSIZE_TO_POINTER(address->at[lane]), next = NULL;
        if (g_hash_table_lookup_extended(m->tickets, counter, NULL, &next))
            old.at[lane] = (int64_t)GPOINTER_TO_SIZE(next);
        g_hash_table_insert(
            m->tickets, counter,
            GSIZE_TO_POINTER((uint64_t)old.at[lane] +
                             (same(node->name, "atomicAdd") ? (uint64_t)operand->at[lane] : 1)));
    }
    return old;
}

static Vector block_barrier(Machine *m, Node *node, const Vector *operand)
{
    int count = 0;
    EACH_LANE (lane, m->present)
        count += operand->at[lane] != 0;
    machine_note(m, MOMENT_BARRIER, node);
    return vector_of(g_str_has_suffix(node->name, "_and") ? count == __builtin_popcountll(m->present) : count,
                     MADE_DATA);
}

static Vector permute_bytes(const Machine *m, const Vector *arguments)
{
    Vector result = {.made = (arguments[0].made | arguments[1].made | arguments[2].made) & ~MADE_UNBOUNDED};
    EACH_LANE (lane, m->present) {
        const uint64_t bytes = (uint64_t)arguments[1].at[lane] << 32 | (uint32_t)arguments[0].at[lane];
        for (int i = 0; i < WORD; i++)
            result.at[lane] |= (int64_t)(bytes >> (arguments[2].at[lane] >> 4 * i & 7) * 8 & 0xff) << 8 * i;
    }
    for (int i = 0; i < 2; i++)
        vector_inherit_undefined(&result, &arguments[i], m->present);
    return result;
}

static Vector make_vector(Machine *m, const Vector *arguments, int count)
{
    Object *record = object_new(m, &(Vector){0});
    for (int i = 0; i < MIN(count, MOST_ARGUMENTS); i++)
        object_set_field(m, record, (const char *[]){"x", "y", "z", "w"}[i], &arguments[i]);
    return (Vector){.record = record};
}

// Unseen code may hold a barrier, unless it only works out a number from numbers.
static bool may_hold_barrier(const Machine *m, const Node *node)
{
    g_autofree char *name = g_ascii_strdown(node->name, -1);
    if (among(name, "fill_fragment mma_sync"))
        return false;
    if (strstr(name, "sync") || strstr(name, "barrier") || strstr(name, "wait"))
        return true;
    const Stream *stream = function_stream(m->frame->function);
    const bool is_standard =
        g_str_has_suffix(name, "_cast") ||
        (piece_is(stream, node->at - 1, "::") && among(piece_text(stream, node->at - 2), "std thrust"));
    if (node->call->kind == CALL_EXTERNAL || is_standard || builtin_find(node->name) ||
        g_str_has_prefix(name, "__") || g_str_has_prefix(name, "tex"))
        return false;
    const Node *object = node->call->object;
    bool takes_numbers =
        (!object || (node->call->kind == CALL_INDIRECT && object->type.kind == TYPE_POINTER)) &&
        !machine_discards(m, node);
    EACH_CHILD (argument, node)
        takes_numbers &= argument->type.kind >= TYPE_BOOL && argument->type.kind <= TYPE_FLOAT;
    return !takes_numbers;
}

static Vector guess_result(Machine *m, Node *node, const Vector *arguments, bool is_collective)
{
    Vector result = {.made = arguments[0].made | arguments[1].made};
    for (int i = 0; i < 2; i++)
        vector_inherit_undefined(&result, &arguments[i], m->present);
    if (!node->call->object &&
        integer_function(node->name, arguments[0].at, arguments[1].at, m->present, &result))
        return vector_convert(m, result, node->type);
    if (g_str_has_prefix(node->name, "__threadfence")) {
        machine_note(m, MOMENT_FENCE, node);
        m->setup.watches_global_memory = true;
    }
    if (!is_collective && may_hold_barrier(m, node))
        machine_note(m, MOMENT_UNSEEN, node);
    EACH_LANE (lane, m->present)
        result.at[lane] =
            (int64_t)lockstep_hash((uint64_t)arguments[0].at[lane],
                                   (uint64_t)arguments[1].at[lane] ^ (uint64_t)arguments[2].at[lane]);
    bool is_data = result.made & MADE_DATA || g_str_has_prefix(node->name, "tex");
    // An object or a function of the project's may well give all lanes the same, as a reduction does.
    bool is_unknown = m->setup.seeks_witness && node->call->kind != CALL_EXTERNAL &&
                      !builtin_find(node->name) && node->name[0] != '_' &&
                      !g_str_has_prefix(node->name, "tex");
    const bool follows_lane = is_unknown && name_suggests_thread(node->name);
    EACH_LANE (lane, is_unknown ? m->present : 0)
        result.at[lane] = follows_lane ? (int64_t)lane : 0;
    Vector guess =
        vector_make_up(m, node->type, &result, g_str_hash(node->name),
                       is_data && !is_unknown ? MADE_DATA | (result.made & MADE_BLINDLY) : MADE_BLINDLY);
    // The result of such a reduction is whole in the first thread only.
    guess.made |= node->call->object && among(node->name, "Sum Reduce") ? 0 : MADE_BY_GUESS;
    vector_inherit_undefined(&guess, &result, m->present);
    return guess;
}

Vector machine_unseen_call(Machine *m, Node *node)
{
    const char *name = node->name;
    Vector arguments[MOST_ARGUMENTS] = {0},
           object = node->call->object ? machine_value(m, node->call->object) : (Vector){0};
    for (int i = 0; i < node->count; i++) {
        Vector value = (node->kids[i]->may_be_written && node->call->kind == CALL_EXTERNAL
                            ? machine_address
                            : machine_value)(m, node->kids[i]);
        if (i < MOST_ARGUMENTS)
            arguments[i] = value;
    }
    Vector of_group;
    if (machine_group_call(m, node, &object, arguments, &of_group))
        return of_group;
    if (machine_tile_call(m, node, &object, arguments))
        return guess_result(m, node, arguments, true);
    if (g_str_has_prefix(name, "__syncthreads"))
        return block_barrier(m, node, &arguments[0]);
    if (builtin_find(name) == BUILTIN_ATOMIC && node->count > 1)
        return atomic(m, node, &arguments[0], &arguments[1]);
    if (builtin_find(name) == BUILTIN_LOAD || builtin_find(name) == BUILTIN_FRESH_LOAD)
        return machine_read(m, &arguments[0], node);
    if (builtin_find(name) == BUILTIN_ACTIVE_MASK) {
        EACH_LANE (one, m->present)
            arguments[0].at[one] = (uint32_t)(m->present >> (one & WARP));
        return arguments[0];
    }
    if (machine_transfer(m, node, arguments))
        return arguments[0];
    if (among(name, "__cvta_generic_to_shared __nvvm_get_smem_pointer"))
        return shared_offset(m, arguments[0]);
    if (same(name, "static_cast") && node->count == 1)
        return arguments[0];
    if (same(name, "__byte_perm"))
        return permute_bytes(m, arguments);
    if (same(name, "mma_sync"))
        machine_note(m, MOMENT_MATRIX, node);
    if (among(name, "__trap __assert_fail") && m->present == m->living)
        m->present = 0;
    return g_str_has_prefix(name, "make_") ? make_vector(m, arguments, node->count)
                                           : guess_result(m, node, arguments, false);
}
