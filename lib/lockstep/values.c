// Made-up values, conversions and operators. What is made up depends on names, addresses and the sample, and
// never on a position in the source, so that repaired code meets the same inputs again.
#include "lib/lockstep/machine.h"
#include "lib/pp/condition.h"

uint64_t lockstep_hash(uint64_t a, uint64_t b)
{
    uint64_t hash = (a ^ a >> 31) * 0x9e3779b97f4a7c15U + b + 1;
    hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9U;
    return hash ^ hash >> 29;
}

Vector vector_of(int64_t number, int made)
{
    Vector vector;
    for (int lane = 0; lane < LANES; lane++)
        vector.at[lane] = number;
    vector.record = NULL;
    vector.made = made;
    vector.undefined = 0;
    vector.shuffle = 0;
    return vector;
}

bool vector_is_uniform(const Machine *m, const Vector *value)
{
    EACH_LANE (lane, m->present)
        if (value->at[lane] != value->at[first_lane(m->present)])
            return false;
    return true;
}

static int64_t made_up_number(const Machine *m, Type type, uint64_t hash, int made)
{
    static const int mixed[] = {0, 1, 2, 3, 8, 33, 64, 100};
    const Sample *sample = &m->setup.sample;
    if (type.kind == TYPE_POINTER)
        return (int64_t)((uint64_t)SPACE_GLOBAL << SPACE_SHIFT | hash >> 40 << 30);
    if (type.kind == TYPE_RECORD || type.kind == TYPE_ARRAY)
        return (int64_t)(hash >> 24);
    if (type.kind == TYPE_BOOL)
        return (int64_t)(hash & 1);
    if (made & (MADE_DATA | MADE_BLINDLY))
        return (int64_t)(hash & (uint64_t)(sample->data_range - 1)) -
               (sample->data_is_signed ? sample->data_range / 2 : 0);
    return sample->argument < 0 ? mixed[hash % G_N_ELEMENTS(mixed)]
           : sample->argument   ? sample->argument
                                : m->setup.block[0] * m->setup.block[1] * m->setup.block[2];
}

Vector vector_make_up(const Machine *m, Type type, const Vector *seeds, uint64_t salt, int made)
{
    Vector value = {.made = made ? made | MADE_UNBOUNDED : 0};
    for (int lane = 0; lane < LANES; lane++)
        value.at[lane] =
            lane && seeds->at[lane] == seeds->at[lane - 1]
                ? value.at[lane - 1]
                : made_up_number(m, type,
                                 lockstep_hash(lockstep_hash(m->setup.seed, salt), (uint64_t)seeds->at[lane]),
                                 made);
    bool differs = m->setup.sample.data_differs && made & MADE_DATA && type.kind == TYPE_INTEGER;
    for (int lane = 0; lane < LANES && differs; lane++)
        value.at[lane] =
            (int64_t)((uint64_t)seeds->at[lane] / MAX(type.size, 1) * 5 + ((uint64_t)seeds->at[lane] >> 30)) &
            (m->setup.sample.data_range - 1);
    return vector_convert(m, value, type);
}

Vector vector_convert(const Machine *m, Vector value, Type type)
{
    int spare = type.kind == TYPE_INTEGER && type.bits && type.bits < 64 ? 64 - type.bits : 0;
    // An offset into shared memory that is kept in 32 bits no longer says which array it is in.
    if (spare && space_of(value.at[first_lane(m->present)]) == SPACE_SHARED)
        value.made |= MADE_BLINDLY;
    if (spare == 32) {
        for (int lane = 0; lane < LANES; lane++)
            value.at[lane] =
                type.is_signed ? (int64_t)(int32_t)value.at[lane] : (int64_t)(uint32_t)value.at[lane];
        return value;
    }
    for (int lane = 0; lane < LANES && (spare || type.kind == TYPE_BOOL); lane++) {
        uint64_t bits = (uint64_t)value.at[lane] << spare;
        value.at[lane] = !spare           ? bits != 0
                         : type.is_signed ? (int64_t)bits >> spare
                                          : (int64_t)(bits >> spare);
    }
    return value;
}

static int64_t step_of(const Machine *m, const Node *operand, const Vector *value)
{
    bool points = operand->type.kind == TYPE_POINTER || operand->type.kind == TYPE_ARRAY ||
                  (operand->type.kind == TYPE_UNKNOWN && space_of(value->at[first_lane(m->present)]));
    return !points ? 0 : operand->type.step ? operand->type.step : WORD;
}

// Made-up data would hardly ever be the one number that a test looks for. No input gives such a run, so it
// is no witness. An input that a witness shows is
// never bent; inputs.c picks such numbers for it.
static bool is_eased(const Machine *m, const Node *node, const Vector *left, const Vector *right)
{
    return m->setup.sample.eases_tests && !m->setup.seeks_witness && node->kind == NODE_BINARY &&
           strchr("=!", node->name[0]) && !right->made && vector_is_uniform(m, right) &&
           (right->at[first_lane(m->present)] < 0 || right->at[first_lane(m->present)] > 1) &&
           (left->made & MADE_DATA || (left->made && vector_is_uniform(m, left)));
}

static bool compares(const char *op)
{
    return strchr("<>=!", op[0]) && (op[1] != op[0] || op[0] == '=');
}

// The first runs note which outcomes each comparison has. A steered run gives the other one now and then to
// those that had only one, unless they compare a thread's index with a bound.
static void steer(const Machine *m, const Node *node, const Vector *left, const Vector *right, Vector *result)
{
    int seen = GPOINTER_TO_INT(g_hash_table_lookup(m->outcomes, node)), now = 0;
    bool is_free = result->made & MADE_DATA || (vector_is_uniform(m, left) && vector_is_uniform(m, right));
    EACH_LANE (lane, m->present) {
        now |= 1 << result->at[lane];
        if (m->phase == PHASE_STEERED && seen != BOTH_OUTCOMES && is_free)
            result->at[lane] = (int64_t)(lockstep_hash(lockstep_hash(m->setup.seed, (uint64_t)left->at[lane]),
                                                       (uint64_t)right->at[lane]) &
                                         1);
    }
    if (m->phase == PHASE_FIRST && now & ~seen)
        g_hash_table_insert(m->outcomes, (Node *)node, GINT_TO_POINTER(seen | now));
}

#define ALL_LANES(expression)                                                                                \
    for (int lane = 0; lane < LANES; lane++) {                                                               \
        const uint64_t a = (uint64_t)left->at[lane], b = (uint64_t)right->at[lane];                          \
        result->at[lane] = (int64_t)(expression);                                                            \
    }                                                                                                        \
    return true

// A shortcut for the commonest operators; false for the others.
static bool combine_all_lanes(const char *op, const Vector *left, const Vector *right,
                              Vector *restrict result)
{
    switch (op[1] == (strchr("<>", op[0]) ? op[0] : '\0') ? op[0] : '\0') {
    case '-':
        ALL_LANES(a - b);
    case '*':
        ALL_LANES(a * b);
    case '&':
        ALL_LANES(a & b);
    case '|':
        ALL_LANES(a | b);
    case '^':
        ALL_LANES(a ^ b);
    case '<':
        ALL_LANES(b < 64 ? a << b : 0);
    case '>':
        ALL_LANES(b < 64 ? (int64_t)a >> b : 0);
    default:
        return false;
    }
}

Vector vector_combine(const Machine *m, const Node *node, const Vector *left, const Vector *right)
{
    const char *op = node->name;
    bool sums = op[0] == '+', adds = op[0] == '+' || op[0] == '-', eased = is_eased(m, node, left, right);
    int64_t left_step = adds ? step_of(m, node->kids[0], left) : 0;
    int64_t right_step = adds ? step_of(m, node->kids[1], right) : 0;
    uint64_t left_scale = right_step && !left_step ? (uint64_t)right_step : 1;
    uint64_t right_scale = left_step && !right_step ? (uint64_t)left_step : 1;
    Vector result = {.made = left->made | right->made};
    for (int lane = 0; lane < LANES && sums; lane++)
        result.at[lane] =
            (int64_t)((uint64_t)left->at[lane] * left_scale + (uint64_t)right->at[lane] * right_scale);
    bool is_done = sums || (!left_step && !right_step && combine_all_lanes(op, left, right, &result));
    EACH_LANE (lane, is_done ? 0 : m->present) {
        int64_t a = (int64_t)((uint64_t)left->at[lane] * left_scale),
                b = (int64_t)((uint64_t)right->at[lane] * right_scale);
        if (!operator_apply(op, eased ? (a ^ b) & 1 : a, eased ? 0 : b, &result.at[lane]))
            result.at[lane] = 0;
        if (left_step && right_step)
            result.at[lane] /= left_step;
    }
    if (compares(op) && node->kind == NODE_BINARY && !result.made)
        override_note_test(m, node);
    if (compares(op) && result.made && !(result.made & MADE_BLINDLY))
        steer(m, node, left, right, &result);
    if (compares(op) || (strchr("%&", op[0]) && !(right->made & MADE_UNBOUNDED)))
        result.made &= ~MADE_UNBOUNDED;
    // Multiplying by 0 or masking is how an undefined value is thrown away without a branch.
    EACH_LANE (lane, m->present & (left->undefined | right->undefined)) {
        bool is_left = left->undefined & lane_bit(lane);
        if (!among(op, "* &") || (is_left ? right : left)->at[lane])
            vector_inherit_undefined(&result, is_left ? left : right, lane_bit(lane));
    }
    return result;
}

LaneSet machine_lanes_where(Machine *m, const Vector *test)
{
    LaneSet passing = 0;
    EACH_LANE (lane, m->present)
        passing |= test->at[lane] ? lane_bit(lane) : 0;
    m->met_made_up |= test->made != 0;
    m->tested |= test->made;
    m->parted_blindly |= test->made & MADE_BLINDLY && passing && passing != m->present;
    return passing;
}

void vector_inherit_undefined(Vector *into, const Vector *from, LaneSet lanes)
{
    if (from->undefined & lanes && !into->undefined)
        into->shuffle = from->shuffle;
    into->undefined |= from->undefined & lanes;
}

void vector_blend(Vector *into, const Vector *value, LaneSet lanes)
{
    into->undefined &= ~lanes;
    vector_inherit_undefined(into, value, lanes);
    if (lanes == UINT64_MAX)
        memmove(into->at, value->at, sizeof into->at);
    EACH_LANE (lane, lanes == UINT64_MAX ? 0 : lanes)
        into->at[lane] = value->at[lane];
    into->made |= lanes ? value->made : 0;
    into->record = lanes && value->record ? value->record : into->record;
}
