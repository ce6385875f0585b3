// Each word of shared memory remembers its last store and the accesses since. An access clashes with one of
// those if another lane made it, one of the two writes, and no barrier has had both lanes since. Most loads,
// of tables and tiles, are never followed by a store, so they wait in a list until one comes.
#include "lib/hazards/watch.h"

enum { WORD = 4, MOST_WORDS = 16, MOST_REGULAR_STEPS = 3 };

// What all lanes of one access have in common.
typedef struct {
    Access access;
    const Node *statement;
    const Scope *scope;
    unsigned time;
    int made, address_made;
    bool skips_first_warp;
    bool scatters; // a store to places that the data chose lane by lane
    bool collides; // a store in which lanes give one place different values
    bool bounded_by_argument;
    const Node *array;
    LaneSet passed_on; // lanes that have since given what they loaded to a shuffle
} Act;

// The part of an act that falls on one word.
typedef struct Touch {
    struct Touch *next;
    const Act *act;
    LaneSet lanes;
    int64_t value;
    uint8_t bytes;
    bool agree; // all its lanes had that value
} Touch;

typedef struct {
    const Act *act;
    LaneSet lanes;
    ArraySet arrays;
    uint32_t size;
    int64_t address[LANES];
} Reach;

typedef struct Memory {
    GHashTable *words;      // an address divided by WORD -> Touch **
    GArray *waiting;        // Reach: loads that `words` does not have yet
    ArraySet read, written; // by those, and since the last barrier of the block
    GPtrArray *owned;
    Touch *spare;
    Act *last_load;
    GPtrArray *clashes;
    GHashTable *clash_hashes;
    GHashTable
        *guesses; // Node *: loads that an atomicCAS of the same lane has followed, so they may be stale
    unsigned block_time, fence_time; // of the last barrier of the block, and of the last fence
    unsigned ordered[LANES]
                    [WARP]; // what each lane of its warp did up to this time comes before a lane's next step
    bool takes_turns;       // since the last barrier of the block, lanes may have waited for each other
    bool block_misfits;     // the run's block is a guess, and a wrong one
    bool arguments_misfit;  // see spoils_arguments
    bool warps_overlap; // two have stored to one place with one statement, so the code may be meant for one
} Memory;

static void *own(Memory *memory, size_t size)
{
    g_ptr_array_add(memory->owned, g_malloc0(size));
    return memory->owned->pdata[memory->owned->len - 1];
}

static bool is_store(const Touch *touch)
{
    return touch->act->access.kind == MOMENT_STORE;
}

static bool store_the_same(const Touch *a, const Touch *b)
{
    return is_store(a) && is_store(b) && a->agree && b->agree && !a->act->made && !b->act->made &&
           a->value == b->value;
}

// Real indices do not send two lanes' results to one place, unless the code then looks who has won.
static bool is_accident(const Act *earlier, const Act *now)
{
    bool both_from_data = earlier->address_made & now->address_made & MADE_DATA;
    if (earlier->scatters && now->scatters)
        return true;
    return both_from_data && now->collides &&
           (earlier->access.kind == MOMENT_STORE || earlier->statement == now->statement);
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
    return earlier->access.kind == MOMENT_STORE && now->access.kind == MOMENT_STORE &&
           (earlier->bounded_by_argument || now->bounded_by_argument) && first && second &&
           earlier->access.use.function == now->access.use.function && first->value != second->value &&
           first->type.step != 1 && earlier->array->type.step == 1;
}

static bool is_guess(const Memory *memory, const Touch *load, const Touch *other)
{
    return other->act->access.kind == MOMENT_ATOMIC &&
           g_hash_table_contains(memory->guesses, load->act->access.use.node);
}

// The lanes of an earlier touch that `lane` may overtake.
static LaneSet unordered(const Memory *memory, const Touch *earlier, const Touch *now, LaneSet lane)
{
    MomentKind first = earlier->act->access.kind, second = now->act->access.kind;
    if (!(earlier->bytes & now->bytes) || (first == second && first != MOMENT_STORE) ||
        store_the_same(earlier, now) || is_accident(earlier->act, now->act) ||
        is_overrun(earlier->act, now->act) || is_guess(memory, earlier, now) ||
        is_guess(memory, now, earlier))
        return 0;
    LaneSet near = earlier->lanes & warp_of(lane), others = earlier->lanes & ~near;
    LaneSet done = earlier->act->passed_on & lane_bit(lane) ? earlier->act->passed_on : 0;
    EACH_LANE (other, near & ~lane_bit(lane) & ~done)
        others |= memory->ordered[lane][other % WARP] < earlier->act->time ? lane_bit(other) : 0;
    // One store is enough to see, where all stored the same.
    return first == MOMENT_STORE && second == MOMENT_LOAD && earlier->agree && near & ~others ? 0 : others;
}

static void note_clash(Watch *w, guint first, const Act *earlier, const Act *now, LaneSet lanes,
                       bool between_warps)
{
    GPtrArray *clashes = w->memory->clashes;
    for (guint i = first; i < clashes->len; i++) {
        Clash *clash = clashes->pdata[i];
        if (clash->time == earlier->time && clash->between_warps == between_warps) {
            clash->lanes |= lanes;
            return;
        }
    }
    Clash clash = {earlier->access,
                   now->access,
                   now->statement ? w->now->statement : now->access.use,
                   w->now->array->name,
                   lanes,
                   earlier->scope,
                   earlier->time,
                   between_warps,
                   earlier->address_made | now->address_made,
                   NULL,
                   earlier->skips_first_warp || now->skips_first_warp};
    clash.statement =
        now->access.use.function == clash.statement.function ? clash.statement : now->access.use;
    g_ptr_array_add(clashes, g_memdup2(&clash, sizeof clash));
}

// An argument often says where one array ends and the next starts. If one store lands on another lane's, the
// value that we made up for it was too small. Barriers of the warp have no say, so a repair changes nothing
// here.
static bool spoils_arguments(const Touch *earlier, const Touch *now)
{
    return is_store(earlier) && is_store(now) && earlier->lanes & ~now->lanes &&
           rests_on_arguments(earlier->act->address_made | now->act->address_made);
}

// Returns the lane if it finds a store of another warp there, and none of its own.
static LaneSet check_word(Watch *w, guint first, const Touch *touches, const Touch *now, LaneSet lane)
{
    Memory *memory = w->memory;
    LaneSet reads_afar = 0;
    for (const Touch *earlier = touches; earlier; earlier = earlier->next) {
        if (earlier->act->time <= memory->block_time)
            continue;
        // The size of the block is a likely count, but no likely pitch of its rows.
        memory->arguments_misfit |=
            (w->now->setup->sample.argument || w->now->setup->block[1] > 1) && spoils_arguments(earlier, now);
        memory->warps_overlap |= is_store(earlier) && is_store(now) && earlier->lanes & ~warp_of(lane) &&
                                 earlier->act->access.use.node == now->act->access.use.node;
        if (now->act->access.kind == MOMENT_ATOMIC && earlier->act->access.kind == MOMENT_LOAD &&
            earlier->lanes & lane_bit(lane) && same(w->now->use.node->name, "atomicCAS"))
            g_hash_table_add(memory->guesses, earlier->act->access.use.node);
        LaneSet others = unordered(memory, earlier, now, lane);
        if (others & warp_of(lane))
            note_clash(w, first, earlier->act, now->act, (others & warp_of(lane)) | lane_bit(lane), false);
        if (others & ~warp_of(lane) && !w->now->parted_blindly && !earlier->act->address_made &&
            !now->act->address_made && earlier->act->time > memory->fence_time) {
            note_clash(w, first, earlier->act, now->act, 0, true);
            reads_afar = is_store(earlier) && !is_store(now) && !(earlier->lanes & warp_of(lane))
                             ? lane_bit(lane)
                             : reads_afar;
        }
    }
    return reads_afar;
}

// A store takes the place of all before it: whoever must wait for those must wait for it.
static void remember(Memory *memory, Touch **link, const Touch *now)
{
    for (Touch *touch; (touch = *link);) {
        if (touch->act == now->act && touch->bytes == now->bytes) {
            touch->lanes |= now->lanes;
            touch->agree &= touch->value == now->value;
            return;
        }
        bool is_covered = !(touch->bytes & ~now->bytes) && touch->act != now->act;
        if (is_covered && touch->act->access.kind == now->act->access.kind)
            touch->lanes &= ~now->lanes;
        bool is_replaced = is_covered && is_store(now) && !store_the_same(touch, now);
        if (touch->lanes && !is_replaced && touch->act->time > memory->block_time) {
            link = &touch->next;
            continue;
        }
        *link = touch->next;
        touch->next = memory->spare;
        memory->spare = touch;
    }
    *link = memory->spare ? memory->spare : own(memory, sizeof(Touch));
    memory->spare = (*link)->next;
    **link = *now;
}

static Touch **word_at(Memory *memory, uint64_t word)
{
    Touch **touches = g_hash_table_lookup(memory->words, GSIZE_TO_POINTER(word));
    if (!touches)
        g_hash_table_insert(memory->words, GSIZE_TO_POINTER(word), touches = own(memory, sizeof(Touch *)));
    return touches;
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
    bool is_one_place = true;
    EACH_LANE (lane, now->lanes)
        is_one_place &= now->address->at[lane] == now->address->at[first_lane(now->lanes & warp_of(lane))];
    act->collides &= !is_one_place;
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

// Data with few values may give regular addresses, so what an earlier run has shown counts too.
static bool scatters(Watch *w)
{
    const Moment *now = w->now;
    if (now->kind != MOMENT_STORE)
        return false;
    gpointer key = GSIZE_TO_POINTER(lockstep_hash(GPOINTER_TO_SIZE(now->use.node), MOMENT_STORE));
    if (now->address->made & MADE_DATA && is_irregular(now))
        g_hash_table_add(w->known, key);
    return g_hash_table_contains(w->known, key);
}

// What a function does through a reference is seen better at its call.
static Use blamed_use(const Watch *w)
{
    const Node *root = w->now->use.node;
    while (root->kind == NODE_FIELD)
        root = root->kids[0];
    bool is_parameter = root->kind == NODE_VARIABLE && root->value <= w->now->use.function->parameter_count;
    return is_parameter && w->scope && w->scope->call.node ? w->scope->call : w->now->use;
}

static uint64_t clash_hash(const Clash *clash)
{
    uint64_t hash =
        lockstep_hash(GPOINTER_TO_SIZE(clash->earlier.use.node), GPOINTER_TO_SIZE(clash->later.use.node));
    return lockstep_hash(hash + (uint64_t)clash->made * 2 + clash->between_warps, gaps_hash(clash->gaps));
}

static uint64_t words_in(const Reach *reach)
{
    return CLAMP(reach->size / WORD, 1, MOST_WORDS);
}

static Touch touch_of(const Reach *reach, LaneSet lane, int64_t value)
{
    unsigned bytes = ((1U << MIN(reach->size, WORD)) - 1) << (uint64_t)reach->address[lane] % WORD;
    return (Touch){NULL, reach->act, lane_bit(lane), value, (uint8_t)bytes, true};
}

static void remember_loads(Memory *memory)
{
    EACH_ITEM (Reach, load, memory->waiting)
        for (uint64_t word = 0; word < words_in(load); word++)
            EACH_LANE (lane, load->lanes) {
                Touch touch = touch_of(load, lane, 0);
                remember(memory, word_at(memory, (uint64_t)load->address[lane] / WORD + word), &touch);
            }
    g_array_set_size(memory->waiting, 0);
    memory->read = 0;
}

// Returns the lanes that read from another warp.
static LaneSet check_access(Watch *w, const Reach *reach)
{
    Memory *memory = w->memory;
    const Moment *now = w->now;
    guint first = memory->clashes->len;
    LaneSet reading_afar = 0;
    for (uint64_t word = 0; word < words_in(reach); word++) {
        Touch **words[LANES], touches[LANES];
        EACH_LANE (lane, now->lanes) {
            words[lane] = word_at(memory, (uint64_t)reach->address[lane] / WORD + word);
            touches[lane] = touch_of(
                reach, lane, now->use.node->type.kind == TYPE_RECORD ? (int64_t)lane : now->value->at[lane]);
            reading_afar |= check_word(w, first, *words[lane], &touches[lane], lane);
        }
        EACH_LANE (lane, now->kind == MOMENT_LOAD ? 0 : now->lanes)
            remember(memory, words[lane], &touches[lane]);
    }
    return reading_afar;
}

static void watch_access(Watch *w)
{
    const Moment *now = w->now;
    Memory *memory = w->memory;
    Act *act = own(memory, sizeof *act);
    *act = (Act){{now->kind, blamed_use(w)},
                 now->statement.node,
                 w->scope,
                 ++w->time,
                 now->value->made,
                 now->address->made,
                 !(now->present & warp_of(0)),
                 scatters(w),
                 .bounded_by_argument = now->bounded_by_argument,
                 .array = now->array};
    Reach reach = {
        act, now->lanes, lockstep_arrays(now->address, now->lanes), now->size ? now->size : WORD, {0}};
    memcpy(reach.address, now->address->at, sizeof reach.address);
    if (now->kind == MOMENT_STORE)
        find_collisions(w, act);
    if (now->kind == MOMENT_LOAD) {
        g_array_append_val(memory->waiting, reach);
        memory->last_load = act;
        memory->read |= reach.arrays;
    } else {
        if (memory->read & reach.arrays)
            remember_loads(memory);
        memory->written |= reach.arrays;
    }
    guint first = memory->clashes->len;
    LaneSet reading_afar = memory->written & reach.arrays ? check_access(w, &reach) : 0;
    // A block of unknown size may have one warp only, but not if all that the first reads comes from another.
    LaneSet in_first = now->lanes & warp_of(0);
    bool has_warps =
        now->setup->knows_block || (in_first && !(in_first & ~reading_afar) && !memory->warps_overlap);
    for (guint i = memory->clashes->len; i-- > first;) {
        Clash *clash = memory->clashes->pdata[i];
        if (!clash->between_warps)
            clash->gaps = gaps_since(w, clash->scope, clash->time, clash->lanes);
        if ((clash->between_warps && !has_warps && !clash->is_for_later_warps) ||
            !g_hash_table_add(memory->clash_hashes, GSIZE_TO_POINTER(clash_hash(clash))))
            g_ptr_array_remove_index(memory->clashes, i);
    }
}

static void order_lanes(Watch *w)
{
    unsigned(*ordered)[WARP] = w->memory->ordered, now = ++w->time;
    for (LaneSet rest = w->now->present; rest;) {
        LaneSet members = lockstep_members(&w->now->arguments[0], first_lane(rest));
        // A run may steer a branch and not the vote on it.
        members |= w->now->arguments[0].made ? w->now->present & warp_of(first_lane(rest)) : 0;
        unsigned joined[WARP] = {0};
        EACH_LANE (member, members)
            for (int other = 0; other < WARP; other++)
                joined[other] = MAX(joined[other],
                                    members >> (member & WARP) >> other & 1 ? now : ordered[member][other]);
        EACH_LANE (member, members)
            memcpy(ordered[member], joined, sizeof joined);
        rest &= ~members;
    }
}

static void clash_free(gpointer clash)
{
    g_clear_pointer(&((Clash *)clash)->gaps, g_ptr_array_unref);
    g_free(clash);
}

static void start(Watch *w)
{
    w->memory = g_new0(Memory, 1);
    w->memory->clash_hashes = g_hash_table_new(NULL, NULL);
    w->memory->guesses = g_hash_table_new(NULL, NULL);
    w->memory->words = g_hash_table_new(NULL, NULL);
    w->memory->waiting = g_array_new(FALSE, FALSE, sizeof(Reach));
    w->memory->owned = g_ptr_array_new_with_free_func(g_free);
    w->memory->clashes = g_ptr_array_new_with_free_func(clash_free);
}

static void finish(Watch *w)
{
    if (!w->memory->block_misfits)
        clashes_keep(w, w->memory->clashes,
                     !w->memory->arguments_misfit && w->now->setup->sample.argument >= 0);
    g_hash_table_unref(w->memory->clash_hashes);
    g_hash_table_unref(w->memory->guesses);
    g_hash_table_unref(w->memory->words);
    g_array_unref(w->memory->waiting);
    g_ptr_array_unref(w->memory->owned);
    g_ptr_array_unref(w->memory->clashes);
    g_free(w->memory);
}

void exchanges_watch(Watch *w)
{
    Memory *memory = w->memory;
    switch (w->now->kind) {
    case MOMENT_START:
        start(w);
        break;
    case MOMENT_END:
        finish(w);
        break;
    case MOMENT_LOAD:
    case MOMENT_STORE:
    case MOMENT_ATOMIC:
        // A barrier among lanes that wait for each other would hang them.
        if (!memory->takes_turns)
            watch_access(w);
        break;
    case MOMENT_PRIMITIVE:
        if (w->now->operation == OPERATION_SYNCWARP)
            order_lanes(w);
        else if (operation_shuffles(w->now->operation) && memory->last_load)
            memory->last_load->passed_on |=
                handovers_of(w->now, memory->last_load->access.use.function, memory->last_load->statement);
        break;
    case MOMENT_BARRIER:
    case MOMENT_UNSEEN:
        memory->takes_turns &= w->now->kind != MOMENT_BARRIER;
        memory->block_time = ++w->time;
        memory->read = memory->written = 0;
        g_array_set_size(memory->waiting, 0);
        break;
    case MOMENT_FENCE:
        memory->fence_time = ++w->time;
        break;
    case MOMENT_WAIT:
        memory->takes_turns = true;
        break;
    default:
        break;
    }
}
