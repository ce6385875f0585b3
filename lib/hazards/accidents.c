// Made-up inputs make lanes meet where real ones would not: in indices that should be distinct, in ranges
// that should be sorted, and past the end of a part of a buffer.
#include "lib/hazards/memory.h"

enum { MOST_REGULAR_STEPS = 3 };

// Real indices do not send two lanes' results to one place, unless the code then looks who has won.
// Nor do sorted bounds give two lanes one range.
static bool is_accident(const Act *earlier, const Act *now)
{
    const bool both_from_data = earlier->address_made & now->address_made & MADE_DATA,
               both_store = earlier->access.kind == MOMENT_STORE && now->access.kind == MOMENT_STORE;
    if (earlier->scatters && now->scatters)
        return true;
    if (both_from_data && (earlier->in_data_range || now->in_data_range ||
                           (both_store && (earlier->scatters || now->scatters ||
                                           (!earlier->is_broadcast && !now->is_broadcast)))))
        return true;
    return both_from_data && now->collides && (both_store || earlier->statement == now->statement);
}

static const Node *indexed_variable(Access access)
{
    const Node *node = access.use.node;
    return node->kind == NODE_INDEX && node->kids[0]->kind == NODE_VARIABLE ? node->kids[0] : NULL;
}

// An argument that we made too large lets a store run out of its part of a buffer, and into the next one's.
static bool is_overrun(const Act *earlier, const Act *now)
{
    const Node *first = indexed_variable(earlier->access), *second = indexed_variable(now->access);
    const Node *pointer = first ? first : second;
    const bool one_is_ptx =
        earlier->access.use.node->kind == NODE_ASM || now->access.use.node->kind == NODE_ASM;
    const bool are_two_parts = first && second ? first->value != second->value : pointer && one_is_ptx;
    return earlier->access.kind == MOMENT_STORE && now->access.kind == MOMENT_STORE &&
           (earlier->bounded_by_argument || now->bounded_by_argument) && are_two_parts &&
           earlier->access.use.function == now->access.use.function && pointer->type.step != 1 &&
           earlier->array->type.step == 1;
}

static void find_collisions(Watch *w, Act *act)
{
    const Moment *now = w->now;
    const Setup *setup = now->setup;
    bool guesses_rows = !setup->root.shape.size[0] && setup->block[1] > 1 && !act->address_made;
    EACH_LANE (lane, act->address_made & MADE_DATA || guesses_rows ? now->lanes : 0) {
        int sharers = 0;
        EACH_LANE (other, now->lanes & warp_of(lane) & (lane_bit(lane) - 1))
            sharers += now->address->at[other] == now->address->at[lane];
        act->collides |= sharers > 0;
    }
    // Lanes that all update one place do so on purpose.
    act->collides &= !act->is_broadcast;
    w->memory->block_misfits |= act->collides && guesses_rows && now->value->made & MADE_DATA;
}

// Whether the step from one lane's address to the next keeps changing.
static bool is_irregular(const Moment *now)
{
    int changes = 0;
    int64_t step = 0;
    LaneSet before = first_lane(now->lanes);
    EACH_LANE (lane, now->lanes & warp_of(before) & ~lane_bit(before)) {
        int64_t next = (now->address->at[lane] - now->address->at[before]) / (int64_t)(lane - before);
        changes += next != step;
        step = next;
        before = lane;
    }
    return changes > MOST_REGULAR_STEPS;
}

typedef enum { SCATTERS, SPANS_WARPS } Question;

// Whether something has been true of the access at hand, now or in an earlier trip or run.
static bool ever_holds(Watch *w, Question question, bool holds_now)
{
    gpointer key = GSIZE_TO_POINTER(lockstep_hash(GPOINTER_TO_SIZE(w->now->use.node), question));
    if (holds_now)
        g_hash_table_add(w->known, key);
    return holds_now || g_hash_table_contains(w->known, key);
}

// As a flag or a table does. Where the data has kept the second warp away, so may one cell that several lanes
// name.
static bool may_serve_all_warps(const Moment *now, bool is_broadcast)
{
    const LaneSet first = first_lane(now->lanes), second = first_lane(now->lanes & ~warp_of(first));
    if (second)
        return now->address->at[first] == now->address->at[second];
    if (!(now->living & warp_of(WARP)))
        return !now->setup->knows_block;
    return is_broadcast && now->lanes != lane_bit(first) && now->tested;
}

// Made-up indices hardly ever give each lane of a warp its own one of 32 cells, so the code has seen to that.
static bool is_permutation(const Moment *now)
{
    const LaneSet lanes = now->lanes & warp_of(first_lane(now->lanes));
    int64_t lowest = INT64_MAX;
    EACH_LANE (lane, lanes)
        lowest = MIN(lowest, now->address->at[lane]);
    uint32_t cells = 0;
    EACH_LANE (lane, now->size ? lanes : 0) {
        const uint64_t cell = ((uint64_t)now->address->at[lane] - (uint64_t)lowest) / now->size;
        cells |= cell < WARP ? 1U << cell : 0;
    }
    return cells == UINT32_MAX;
}

void accidents_inspect(Watch *w, Act *act)
{
    const Moment *now = w->now;
    const Vector *address = now->address;
    act->is_broadcast = true;
    EACH_LANE (lane, now->lanes)
        act->is_broadcast &= address->at[lane] == address->at[first_lane(now->lanes & warp_of(lane))];
    const LaneSet first = first_lane(now->lanes), second = first_lane(now->lanes & ~warp_of(first));
    const bool has_two_warps = act->is_broadcast && second,
               is_one_cell = address->at[first] == address->at[second];
    act->spans_warps = ever_holds(w, SPANS_WARPS, has_two_warps && is_one_cell);
    act->is_warps_own = !act->spans_warps && !may_serve_all_warps(now, act->is_broadcast);
    if (now->kind != MOMENT_STORE)
        return;
    if (address->made & MADE_DATA && is_irregular(now) && is_permutation(now))
        act->address_made &= ~MADE_DATA;
    // Data with few values may give regular addresses.
    act->scatters = ever_holds(w, SCATTERS, act->address_made & MADE_DATA && is_irregular(now));
    find_collisions(w, act);
    w->memory->has_cell_for_each_warp |= has_two_warps && !is_one_cell;
    // As a tree does whose size is no power of two.
    EACH_LANE (lane, address->made & MADE_DATA || !(now->tested & MADE_ARGUMENT) ? 0 : now->lanes)
        w->memory->block_misfits |= lockstep_is_before_array(address->at[lane]);
}

bool accidents_explain(const Act *earlier, const Act *now)
{
    return is_accident(earlier, now) || is_overrun(earlier, now);
}
