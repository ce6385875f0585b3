// Each word of shared memory remembers its last store and the accesses since. An access clashes with one of
// those if another lane made it, one of the two writes, and no barrier has had both lanes since. Most loads,
// of tables and tiles, are never followed by a store, so they wait in a list until one comes.
#include "lib/hazards/memory.h"

enum { WORD = 4, MOST_WORDS = 64, LATEST_LOADS = 16 };

static bool is_store(const Touch *touch)
{
    return touch->act->access.kind == MOMENT_STORE;
}

// Values that agree by chance differ in another run, unless they come from other arguments.
static bool store_the_same(const Touch *a, const Touch *b)
{
    return is_store(a) && is_store(b) && !a->is_update && a->agree && b->agree && a->value == b->value &&
           a->act->made == b->act->made && !(a->act->made & MADE_BLINDLY);
}

static bool is_guess(const Memory *memory, const Touch *load, const Touch *other)
{
    return other->act->access.kind == MOMENT_ATOMIC &&
           g_hash_table_contains(memory->guesses, load->act->access.use.node);
}

static bool adds(const Act *atomic)
{
    return among(atomic->way->node->name, "atomicAdd atomicSub");
}

// Loads do, and so do atomics of one kind, but for two exchanges in different statements.
static bool commute(const Act *a, const Act *b)
{
    const Node *first = a->way->node, *second = b->way->node;
    if (a->access.kind != MOMENT_ATOMIC || b->access.kind != MOMENT_ATOMIC)
        return a->access.kind == MOMENT_LOAD && b->access.kind == MOMENT_LOAD;
    if (same(first->name, "atomicExch"))
        return first == second;
    return same(first->name, second->name) || (adds(a) && adds(b));
}

// Only legacy code, or code with a fence, counts on the order of plain accesses to global memory, and only in
// cells that no other warp uses. An unknown block may be one warp, and so may a grid that reads no blockIdx.
static bool is_no_exchange(const Watch *w, const Act *earlier, const Act *now, LaneSet lane)
{
    const Setup *setup = w->now->setup;
    if (!earlier->is_plain || !now->is_plain)
        return false;
    // One store that hits a cell twice does so for a made-up stride, or to let any lane win.
    const bool is_scatter = earlier->access.kind == now->access.kind &&
                            earlier->way->node == now->way->node && (now->address_made || now->is_broadcast);
    if (is_scatter || (!setup->root.migrates && w->memory->fence_time < earlier->time))
        return true;
    const bool may_be_alone = !setup->knows_block && lane < WARP;
    if (earlier->access.kind == MOMENT_STORE && now->access.kind == MOMENT_LOAD)
        return !may_be_alone && (earlier->spans_warps || now->spans_warps);
    return !(may_be_alone && !setup->reads_block_index) && !(earlier->is_warps_own && now->is_warps_own);
}

// The lanes of an earlier touch that `lane` may overtake.
static LaneSet unordered(const Watch *w, const Touch *earlier, const Touch *now, LaneSet lane)
{
    const Memory *memory = w->memory;
    MomentKind first = earlier->act->access.kind, second = now->act->access.kind;
    if (!(earlier->bytes & now->bytes) || commute(earlier->act, now->act) ||
        is_no_exchange(w, earlier->act, now->act, lane) || store_the_same(earlier, now) ||
        accidents_explain(earlier->act, now->act) || is_guess(memory, earlier, now) ||
        is_guess(memory, now, earlier))
        return 0;
    const LaneSet near = earlier->lanes & warp_of(lane),
                  others = orderings_overtaken(memory, earlier->act, earlier->lanes, now->act, lane);
    // One store is enough to see, where all stored the same.
    return first == MOMENT_STORE && second == MOMENT_LOAD && earlier->agree && near & ~others ? 0 : others;
}

static const char *name_of_array(const Moment *now)
{
    if (now->array && now->array->kind == NODE_VARIABLE)
        return now->use.function->variables[now->array->value].name;
    return now->array && now->array->name && *now->array->name ? now->array->name : "memory";
}

static Clash *note_clash(Watch *w, guint first, const Act *earlier, const Act *now, LaneSet lanes,
                         bool between_warps)
{
    GPtrArray *clashes = w->memory->clashes;
    for (guint i = first; i < clashes->len; i++) {
        Clash *clash = clashes->pdata[i];
        if (clash->time == earlier->time && clash->between_warps == between_warps) {
            clash->lanes |= lanes;
            return clash;
        }
    }
    const Act *load = earlier->access.kind == MOMENT_LOAD ? earlier : now;
    Clash clash = {.earlier = earlier->access,
                   .later = now->access,
                   .statement = now->statement ? w->now->statement : now->access.use,
                   .array = name_of_array(w->now),
                   .lanes = lanes,
                   .earlier_statement = earlier->statement,
                   .scope = earlier->scope,
                   .time = earlier->time,
                   .between_warps = between_warps,
                   .made = earlier->address_made | now->address_made,
                   .is_for_later_warps = earlier->skips_first_warp || now->skips_first_warp,
                   .is_broadcast = load->access.kind == MOMENT_LOAD && load->is_broadcast};
    clash.statement =
        now->access.use.function == clash.statement.function ? clash.statement : now->access.use;
    g_ptr_array_add(clashes, g_memdup2(&clash, sizeof clash));
    return clashes->pdata[clashes->len - 1];
}

// An argument often says where one array ends and the next starts. If one store lands on another lane's, the
// value that we made up for it was too small. Barriers of the warp have no say, so a repair changes nothing
// here.
static bool spoils_arguments(const Touch *earlier, const Touch *now)
{
    return is_store(earlier) && is_store(now) && earlier->lanes & ~now->lanes &&
           rests_on_arguments(earlier->act->address_made | now->act->address_made);
}

// Made-up inputs often lead into another warp's part. A lookup in a table, with an index that the code itself
// has brought into range, may.
static bool may_cross_warps(const Watch *w, const Act *earlier, const Act *now)
{
    const bool looks_up = now->access.kind == MOMENT_LOAD && earlier->access.kind == MOMENT_STORE &&
                          !(now->address_made & MADE_UNBOUNDED);
    return !(earlier->is_plain && now->is_plain) && !w->now->parted_blindly && !earlier->address_made &&
           (!now->address_made || looks_up) && earlier->time > w->memory->fence_time &&
           !w->memory->has_waited;
}

// Code that reads a cell while all warps update it atomically cannot count on what it sees.
static bool is_shared_counter(const Watch *w, const Act *earlier, const Act *now)
{
    const Act *load = earlier->access.kind == MOMENT_LOAD ? earlier : now,
              *update = load == now ? earlier : now;
    return load->access.kind == MOMENT_LOAD && update->access.kind == MOMENT_ATOMIC &&
           (load->spans_warps || update->spans_warps) &&
           (w->now->setup->knows_block || w->memory->block_time);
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
        LaneSet others = unordered(w, earlier, now, lane);
        if (others & warp_of(lane) && !is_shared_counter(w, earlier->act, now->act))
            note_clash(w, first, earlier->act, now->act, (others & warp_of(lane)) | lane_bit(lane), false);
        if (others & ~warp_of(lane) && may_cross_warps(w, earlier->act, now->act)) {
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
    bool is_update = false;
    for (Touch *touch; (touch = *link);) {
        is_update |= touch->act->access.kind == MOMENT_LOAD && touch->act->statement == now->act->statement;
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
    *link = memory->spare ? memory->spare : memory_own(memory, sizeof(Touch));
    memory->spare = (*link)->next;
    **link = *now;
    (*link)->is_update = is_update;
}

static Touch **word_at(Memory *memory, uint64_t word)
{
    Touch **touches = g_hash_table_lookup(memory->words, GSIZE_TO_POINTER(word));
    if (!touches)
        g_hash_table_insert(memory->words, GSIZE_TO_POINTER(word),
                            touches = memory_own(memory, sizeof(Touch *)));
    return touches;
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
    return (Touch){NULL, reach->act, lane_bit(lane), value, (uint8_t)bytes, true, false};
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

static Act *act_new(Watch *w)
{
    const Moment *now = w->now;
    Access access = {now->kind, blamed_use(w), {0}};
    for (const Caller *caller = now->callers; caller; caller = caller->outer)
        access.call = caller->call;
    Act *act = memory_own(w->memory, sizeof *act);
    *act = (Act){access,
                 now->statement.node,
                 w->scope,
                 ++w->time,
                 now->value->made,
                 now->address->made,
                 !(now->present & warp_of(0)),
                 .bounded_by_argument = now->bounded_by_argument,
                 .in_data_range = now->in_data_range,
                 .is_plain = now->is_plain,
                 .array = now->array,
                 .lanes = now->lanes,
                 .first_address = now->address->at[first_lane(now->lanes)],
                 .barriers_apart = w->memory->barriers_apart,
                 .reunions = w->memory->reunions,
                 .way = {now->use}};
    const Caller *caller = now->callers;
    for (size_t i = 1; caller && i < G_N_ELEMENTS(act->way); i++, caller = caller->outer)
        act->way[i] = caller->call;
    return act;
}

// Completes the clashes from `first` on, and drops those that are known.
static void settle_clashes(Watch *w, guint first, bool has_warps)
{
    Memory *memory = w->memory;
    for (guint i = memory->clashes->len; i-- > first;) {
        Clash *clash = memory->clashes->pdata[i];
        if (!clash->between_warps)
            clash->gaps = gaps_since(w, clash);
        const bool can_occur = !clash->between_warps || has_warps || clash->is_for_later_warps ||
                               (clash->is_broadcast && memory->has_cell_for_each_warp);
        if (!can_occur || !g_hash_table_add(memory->clash_hashes, GSIZE_TO_POINTER(clash_hash(clash)))) {
            g_ptr_array_remove_index(memory->clashes, i);
            continue;
        }
        g_autofree char *inputs = lockstep_describe_inputs(w->now->setup, clash->made | w->now->tested);
        clash->sighting = (Sighting){g_intern_string(inputs), w->now->is_forced};
    }
}

// Whichever lane wins, the others' results are lost. Lanes that elect one of them store their numbers, or
// only some take part.
static bool loses_results(const Watch *w, const Act *act)
{
    const Moment *now = w->now;
    const LaneSet lanes = now->lanes & warp_of(0);
    bool differ = false;
    EACH_LANE (lane, lanes)
        differ |= now->value->at[lane] != now->value->at[first_lane(lanes)];
    return differ && !act->is_plain && act->is_broadcast && !act->address_made && lanes == warp_of(0) &&
           (act->made & (MADE_DATA | MADE_BLINDLY | MADE_BY_GUESS)) == MADE_DATA && !now->is_forced &&
           (now->setup->root.shape.size[0] || now->setup->block[1] == 1) && !(now->tested & MADE_DATA) &&
           now->use.node->type.kind != TYPE_RECORD;
}

static void watch_access(Watch *w)
{
    const Moment *now = w->now;
    Memory *memory = w->memory;
    Act *act = act_new(w);
    Reach reach = {
        act, now->lanes, lockstep_arrays(now->address, now->lanes), now->size ? now->size : WORD, {0}};
    memcpy(reach.address, now->address->at, sizeof reach.address);
    accidents_inspect(w, act);
    if (now->kind == MOMENT_LOAD) {
        g_array_append_val(memory->waiting, reach);
        if (memory->loads->len == LATEST_LOADS)
            g_ptr_array_remove_index(memory->loads, 0);
        g_ptr_array_add(memory->loads, act);
        memory->read |= reach.arrays;
    } else {
        if (memory->read & reach.arrays)
            remember_loads(memory);
        memory->written |= reach.arrays;
    }
    guint first = memory->clashes->len;
    LaneSet reading_afar = memory->written & reach.arrays ? check_access(w, &reach) : 0;
    if (now->kind == MOMENT_STORE && loses_results(w, act))
        note_clash(w, memory->clashes->len, act, act, now->lanes, false)->kind = CLASH_OF_RESULTS;
    // A block of unknown size may have one warp only, but not if all that the first reads comes from another.
    LaneSet in_first = now->lanes & warp_of(0);
    settle_clashes(w, first,
                   now->setup->knows_block ||
                       (in_first && !(in_first & ~reading_afar) && !memory->warps_overlap));
}

static void watch_effect(Watch *w)
{
    Memory *memory = w->memory;
    Act *act = act_new(w);
    act->access.kind = MOMENT_STORE;
    const Act *store = memory->last_store;
    if (!locks_include(w)) {
        memory->last_store = act;
        return;
    }
    const LaneSet lane = first_lane(act->lanes);
    const LaneSet late = locks_release(w) && store && store->time > memory->block_time
                             ? orderings_overtaken(memory, store, store->lanes & warp_of(lane), act, lane)
                             : 0;
    if (!late)
        return;
    note_clash(w, memory->clashes->len, store, act, late | lane_bit(lane), false)->kind = CLASH_AT_RELEASE;
    settle_clashes(w, memory->clashes->len - 1, false);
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
    w->memory->locks = g_hash_table_new(NULL, NULL);
    w->memory->loads = g_ptr_array_new();
    w->memory->words = g_hash_table_new(NULL, NULL);
    w->memory->waiting = g_array_new(FALSE, FALSE, sizeof(Reach));
    w->memory->owned = g_ptr_array_new_with_free_func(g_free);
    w->memory->clashes = g_ptr_array_new_with_free_func(clash_free);
    orderings_watch_reunion(w);
}

static void finish(Watch *w)
{
    if (!w->memory->block_misfits)
        clashes_keep(w, w->memory->clashes,
                     !w->memory->arguments_misfit && w->now->setup->sample.argument >= 0);
    g_hash_table_unref(w->memory->clash_hashes);
    g_hash_table_unref(w->memory->guesses);
    g_hash_table_unref(w->memory->locks);
    g_ptr_array_unref(w->memory->loads);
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
        if (!memory->takes_turns && !locks_include(w))
            watch_access(w);
        break;
    case MOMENT_EFFECT:
        watch_effect(w);
        break;
    case MOMENT_PRIMITIVE:
    case MOMENT_TILE:
    case MOMENT_MATRIX:
        (w->now->operation == OPERATION_SYNCWARP ? orderings_join_lanes : orderings_hand_over)(w);
        break;
    case MOMENT_BARRIER:
    case MOMENT_UNSEEN:
        memory->takes_turns &= w->now->kind != MOMENT_BARRIER;
        memory->has_waited &= w->now->kind != MOMENT_BARRIER;
        orderings_pass_barrier(w, UINT64_MAX);
        memory->block_time = ++w->time;
        memory->read = memory->written = 0;
        g_array_set_size(memory->waiting, 0);
        g_ptr_array_set_size(memory->loads, 0);
        break;
    case MOMENT_GAP:
        orderings_watch_reunion(w);
        break;
    case MOMENT_FENCE:
        memory->fence_time = ++w->time;
        break;
    case MOMENT_WAIT:
        locks_wait(w);
        break;
    default:
        break;
    }
}
