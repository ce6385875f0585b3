// Statements. Inside a branch a value is uniform if the lanes in that branch share it; where lanes that
// parted meet again, whatever was assigned in between may differ.
#include "lib/lanes/interpreter.h"
#include "lib/limits.h"
#include "lib/model/dump.h"

enum { NO_JUMP = INT_MAX, KERNEL_EXIT = -1 };

Construct construct_enter(Interpreter *in)
{
    Frame *frame = in->frame;
    Construct construct = {frame->state, in->clock, frame->farthest_jump, frame->farthest_partial_jump};
    frame->farthest_jump = frame->farthest_partial_jump = NO_JUMP;
    frame->depth++;
    return construct;
}

void construct_leave(Interpreter *in, const Construct *construct)
{
    Frame *frame = in->frame;
    int depth = frame->depth--;
    // What a test inside assumed lives on only in what was assigned there, unless lanes have jumped out.
    int assumed = frame->state.assumes & ~construct->before.assumes;
    for (int i = 0; assumed && frame->state.slots && i <= frame->function->variable_count; i++)
        if (frame->state.slots[i].stamp > construct->started)
            frame->state.slots[i].value = value_assuming(&in->values, frame->state.slots[i].value, assumed);
    if (frame->farthest_jump >= depth) {
        frame->state.assumes = construct->before.assumes;
        frame->state.lanes = construct->before.lanes;
        frame->state.certain = construct->before.certain;
    }
    if (frame->farthest_partial_jump >= depth) {
        frame->state.split = construct->before.split;
        // Lanes that have left the kernel stay on the route only if it says which they are.
        if (frame->farthest_jump >= depth || !frame->state.certain)
            frame->state.route = construct->before.route;
    } else {
        frame->state.split = depth - 1;
    }
    frame->farthest_jump = MIN(frame->farthest_jump, construct->farthest_jump);
    frame->farthest_partial_jump = MIN(frame->farthest_partial_jump, construct->farthest_partial_jump);
}

static bool counts_warps(Interpreter *in, const Node *test)
{
    if (test->kind != NODE_BINARY || !same(test->name, "<") || in->frame->state.liveness != LIVE)
        return false;
    const Node *index = test->kids[0], *bound = test->kids[1];
    while (index->kind == NODE_CAST)
        index = index->kids[0];
    while (bound->kind == NODE_CAST)
        bound = bound->kids[0];
    bool repeatable =
        bound->kind == NODE_VARIABLE || (bound->kind == NODE_BINARY && lanes_may_repeat(in->result, bound));
    return (index->kind == NODE_VARIABLE || index->kind == NODE_THREAD) && repeatable &&
           !value_is_uniform(&in->values, evaluate(in, (Node *)index), &in->frame->state.lanes) &&
           evaluate(in, (Node *)bound)->origin & FROM_WARP_COUNT;
}

static void narrow(Interpreter *in, const Node *test, const Value *value, const Threads *known, bool taken,
                   bool parted)
{
    State *state = &in->frame->state;
    Threads lanes = known ? threads_and(&state->lanes, known, !taken) : state->lanes;
    if (threads_empty(&lanes))
        state->liveness = MAX(state->liveness, RULED_OUT);
    else
        state->lanes = lanes;
    if (!parted)
        return;
    if (in->parting_tests)
        g_hash_table_add(in->parting_tests, (Node *)test);
    state->split = in->frame->depth;
    state->certain &= known != NULL;
    Step *step = (Step *)step_add(in, STEP_BRANCH, test);
    step->taken = taken;
    step->known = state->certain;
    step->is_exact = known != NULL;
    step->origin = value->origin | (value->table ? FROM_THREAD : 0);
    step->one_lane_a_warp = taken && !known && counts_warps(in, test);
    state->route = step;
}

static bool parts_lanes(Interpreter *in, const Node *construct, const Value *test)
{
    State *state = &in->frame->state;
    if (in->on_host)
        return false;
    if (value_is_uniform(&in->values, test, &state->lanes)) {
        state->assumes |= test->assumes;
        in->races.matters |= test->assumes & ASSUMES_SEPARATE_MEMORY;
        return false;
    }
    // A comment that is known to be false is not believed.
    if ((construct->kind == NODE_IF || construct->kind == NODE_LOOP || construct->kind == NODE_LOGICAL ||
         construct->kind == NODE_CHOICE) &&
        !value_is_exact(test) &&
        is_test_stated_uniform(in->frame->function,
                               construct->kids[construct->kind < NODE_BLOCK ? 0 : PART_TEST])) {
        state->assumes |= ASSUMES_STATED;
        return false;
    }
    if (barrier_vouches_for(in, construct, test)) {
        state->assumes |= ASSUMES_BLOCK_AGREES;
        return false;
    }
    if (g_hash_table_add(in->result->diverging, (Node *)construct) && dump_is_wanted("lanes"))
        dump_divergence(in, construct, test);
    return true;
}

State branch(Interpreter *in, Node *construct, const Node *test, const Value *value, bool *parted)
{
    Frame *frame = in->frame;
    value = value_convert(&in->values, value, (Type){.kind = TYPE_BOOL}, &frame->state.lanes);
    *parted = parts_lanes(in, construct, value);
    Threads passing = value_is_exact(value) ? threads_where(&in->values, value) : (Threads){0};
    State before = state_copy(in, &frame->state);
    narrow(in, test, value, value_is_exact(value) ? &passing : NULL, false, *parted);
    State others = frame->state;
    frame->state = before;
    narrow(in, test, value, value_is_exact(value) ? &passing : NULL, true, *parted);
    return others;
}

static Target new_target(int depth)
{
    return (Target){.state = {.liveness = ABSENT}, .depth = depth};
}

static void send(Interpreter *in, Target *target, State state)
{
    target->parted |= state.liveness < JUMPED && state.split >= target->depth;
    state_join(in, &target->state, state, target->parted);
}

static void jump(Interpreter *in, Target *target)
{
    Frame *frame = in->frame;
    if (target && frame->state.liveness < JUMPED) {
        frame->farthest_jump = MIN(frame->farthest_jump, target->depth);
        if (frame->state.split >= target->depth)
            frame->farthest_partial_jump = MIN(frame->farthest_partial_jump, target->depth);
        send(in, target, state_copy(in, &frame->state));
    }
    frame->state.liveness = JUMPED;
}

static void arrive(Interpreter *in, Target *target)
{
    state_join(in, &in->frame->state, target->state, target->parted);
    *target = new_target(target->depth);
}

// The statements around the label now hold lanes that did not pass their heads.
static void note_side_entry(Frame *frame, int depth)
{
    frame->side_entries++;
    frame->farthest_jump = MIN(frame->farthest_jump, depth);
    frame->farthest_partial_jump = MIN(frame->farthest_partial_jump, depth);
}

static void run_if(Interpreter *in, Node *node)
{
    Frame *frame = in->frame;
    execute(in, node->kids[PART_INIT]);
    execute(in, node->kids[PART_DECLARE]);
    const Value *test = evaluate(in, node->kids[PART_TEST]);
    bool parted;
    const unsigned side_entries = frame->side_entries;
    Construct construct = construct_enter(in);
    State others = branch(in, node, node->kids[PART_TEST], test, &parted);
    execute(in, node->kids[PART_BODY]);
    State taken = frame->state;
    frame->state = others;
    execute(in, node->kids[PART_ELSE]);
    state_join(in, &frame->state, taken, parted || frame->side_entries != side_entries);
    construct_leave(in, &construct);
}

// Returns whether each thread's outcome is known.
static bool run_loop_test(Interpreter *in, Node *node, Target *exit)
{
    execute(in, node->kids[PART_DECLARE]);
    if (!node->kids[PART_TEST])
        return false;
    bool parted;
    const Value *test = evaluate(in, node->kids[PART_TEST]);
    send(in, exit, branch(in, node, node->kids[PART_TEST], test, &parted));
    return value_is_exact(test);
}

// `ruled_out` says whether to look at a body that no lane enters.
static bool run_trip(Interpreter *in, Node *node, Target *exit, bool ruled_out)
{
    Frame *frame = in->frame;
    Liveness before = frame->state.liveness;
    bool known = node->tests_last || run_loop_test(in, node, exit);
    if (frame->state.liveness != before && !ruled_out)
        return known;
    Construct trip = construct_enter(in);
    Target next = new_target(frame->depth), *outer = frame->on_continue;
    frame->on_continue = &next;
    execute(in, node->kids[PART_BODY]);
    frame->on_continue = outer;
    arrive(in, &next);
    construct_leave(in, &trip);
    execute(in, node->kids[PART_STEP]);
    return node->tests_last ? run_loop_test(in, node, exit) : known;
}

static void free_state(gpointer state)
{
    g_free(((State *)state)->slots);
    g_free(state);
}

// Starting from where the loop's head stood last time keeps nested loops from costing a power of their depth.
static void recall_head(Interpreter *in, const Node *node, State *head, bool remember)
{
    Frame *frame = in->frame;
    if (!frame->loops)
        frame->loops = g_hash_table_new_full(NULL, NULL, NULL, free_state);
    const State *last = g_hash_table_lookup(frame->loops, node);
    if (remember) {
        State copy = state_copy(in, head);
        g_hash_table_insert(frame->loops, (Node *)node, g_memdup2(&copy, sizeof copy));
    } else if (last && last->liveness == head->liveness && in->fuel < 0) {
        state_join(in, head, state_copy(in, last), false);
    }
}

// Lanes may leave a loop on different trips, with what each trip had assigned.
static void part_by_trips(Interpreter *in, Target *target, const State *head, unsigned started)
{
    for (int i = 0; target->parted && target->state.slots && i <= in->frame->function->variable_count; i++) {
        Slot *slot = &target->state.slots[i];
        if (slot->stamp > started || head->slots[i].stamp > started)
            slot_part_since(in, slot, &head->slots[i], started, &target->state.lanes);
    }
}

static void run_loop(Interpreter *in, Node *node)
{
    Frame *frame = in->frame;
    execute(in, node->kids[PART_INIT]);
    if (node_runs_iterator(node))
        note_store(in, in->values.varying);
    Construct construct = construct_enter(in);
    Target exit = new_target(frame->depth), *outer = frame->on_break;
    Liveness entered = frame->state.liveness;
    const unsigned started = in->clock, side_entries = frame->side_entries;
    frame->on_break = &exit;
    bool unrolls = in->fuel > 0 && entered == LIVE && !in->on_host;
    for (int trip = 0; unrolls && trip < limits[LIMIT_TRIPS] && frame->state.liveness == entered; trip++)
        unrolls = run_trip(in, node, &exit, trip == 0) && in->fuel > 0;
    State head = state_copy(in, &frame->state);
    recall_head(in, node, &head, false);
    for (bool changed = head.liveness == entered; changed;) {
        state_replace(&frame->state, state_copy(in, &head));
        run_trip(in, node, &exit, true);
        changed = state_join(in, &head, state_copy(in, &frame->state), false);
    }
    exit.parted |= frame->side_entries != side_entries;
    if (head.liveness == entered) {
        const bool jumps_out = frame->farthest_partial_jump < frame->depth;
        g_autoptr(GList) labels = jumps_out && frame->labels ? g_hash_table_get_values(frame->labels) : NULL;
        part_by_trips(in, &exit, &head, started);
        if (jumps_out)
            part_by_trips(in, &frame->on_return, &head, started);
        for (const GList *label = labels; label; label = label->next)
            part_by_trips(in, label->data, &head, started);
    }
    recall_head(in, node, &head, true);
    g_free(head.slots);
    frame->on_break = outer;
    frame->state.liveness = JUMPED;
    arrive(in, &exit);
    construct_leave(in, &construct);
}

typedef struct {
    Interpreter *in;
    const Value *matched; // whether a thread's key has a `case`
    bool has_default;
} Cases;

static const Value *matches(Interpreter *in, Node *label)
{
    return value_binary(&in->values, "==", in->frame->switch_key, evaluate(in, label->kids[0]),
                        &in->frame->switch_entry->lanes);
}

static bool collect_cases(Node *node, void *context)
{
    Cases *cases = context;
    Interpreter *in = cases->in;
    if (node->kind == NODE_CASE && node->count)
        cases->matched = value_binary(&in->values, "|", cases->matched, matches(in, node),
                                      &in->frame->switch_entry->lanes);
    cases->has_default |= node->kind == NODE_CASE && !node->count;
    return node->kind >= NODE_BLOCK && node->kind != NODE_SWITCH;
}

// Lets in the lanes of the switch for which `match` is `wanted`.
static void enter_case(Interpreter *in, const Value *match, bool wanted)
{
    Frame *frame = in->frame;
    State falling = frame->state;
    bool parted =
        !in->on_host && !value_is_uniform(&in->values, frame->switch_key, &frame->switch_entry->lanes);
    Threads passing = value_is_exact(match) ? threads_where(&in->values, match) : (Threads){0};
    frame->state = state_copy(in, frame->switch_entry);
    narrow(in, frame->switch_test, match, value_is_exact(match) ? &passing : NULL, wanted, parted);
    state_join(in, &frame->state, falling, parted);
    if (parted && frame->depth > frame->switch_depth)
        note_side_entry(frame, frame->switch_depth);
}

static void run_switch(Interpreter *in, Node *node)
{
    Frame *frame = in->frame, outer = *frame;
    execute(in, node->kids[PART_INIT]);
    execute(in, node->kids[PART_DECLARE]);
    frame->switch_key = evaluate(in, node->kids[PART_TEST]);
    frame->switch_test = node->kids[PART_TEST];
    Construct construct = construct_enter(in);
    Target exit = new_target(frame->depth);
    exit.parted = parts_lanes(in, node, frame->switch_key);
    State entry = state_copy(in, &frame->state);
    frame->switch_entry = &entry;
    frame->switch_depth = frame->depth;
    frame->on_break = &exit;
    Cases cases = {in, value_constant(&in->values, 0), false};
    node_walk(node->kids[PART_BODY], collect_cases, &cases);
    frame->switch_matched = cases.matched;
    frame->state.liveness = JUMPED;
    execute(in, node->kids[PART_BODY]);
    exit.parted |= (frame->state.liveness < JUMPED && frame->state.split >= exit.depth) ||
                   frame->side_entries != outer.side_entries;
    if (!cases.has_default)
        enter_case(in, cases.matched, false);
    arrive(in, &exit);
    g_free(entry.slots);
    frame->on_break = outer.on_break;
    frame->switch_entry = outer.switch_entry;
    frame->switch_key = outer.switch_key;
    frame->switch_depth = outer.switch_depth;
    frame->switch_test = outer.switch_test;
    frame->switch_matched = outer.switch_matched;
    construct_leave(in, &construct);
}

static void free_target(gpointer target)
{
    g_free(((Target *)target)->state.slots);
    g_free(target);
}

// A label's depth is not known at a `goto`, so any lanes that have parted count as parted for it.
static Target *label_target(Frame *frame, const char *name)
{
    if (!frame->labels)
        frame->labels = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_target);
    Target *target = g_hash_table_lookup(frame->labels, name), fresh = new_target(1);
    if (!target)
        g_hash_table_insert(frame->labels, (char *)name, target = g_memdup2(&fresh, sizeof fresh));
    return target;
}

static bool forget_assigned(Node *node, void *context)
{
    Interpreter *in = context;
    if (node->kind == NODE_VARIABLE && !node->type.is_const &&
        in->frame->state.slots[node->value].mode == SLOT_PLAIN)
        slot_set(in, (int)node->value, in->values.varying, SLOT_PLAIN);
    return true;
}

typedef struct {
    const Node *label;
    uint32_t after;
    bool found;
} BackwardSearch;

static bool find_backward_goto(Node *node, void *context)
{
    BackwardSearch *search = context;
    search->found |=
        node->kind == NODE_GOTO && node->first > search->after && same(node->name, search->label->name);
    return node->kind >= NODE_BLOCK && node->last > search->after;
}

static bool is_target_of_backward_goto(const Frame *frame, const Node *label, uint32_t after)
{
    BackwardSearch search = {label, after, false};
    node_walk(frame->function->body, find_backward_goto, &search);
    return search.found;
}

static void run_label(Interpreter *in, Node *node)
{
    Frame *frame = in->frame;
    const bool is_behind = is_target_of_backward_goto(frame, node, node->first);
    if (frame->depth > 1 && (is_behind || label_target(frame, node->name)->parted))
        note_side_entry(frame, 1);
    arrive(in, label_target(frame, node->name));
    if (!is_behind)
        return;
    node_walk(frame->function->body, forget_assigned, in);
    frame->state.liveness = MIN(frame->state.liveness, frame->entered);
    frame->state.lanes = frame->entry_lanes;
    if (frame->backward_interval)
        join_intervals(in, frame->state.interval, frame->backward_interval - 1);
    frame->backward_interval = frame->state.interval + 1;
    frame->state.certain = false;
}

static bool find_other_label(Node *node, void *context)
{
    BackwardSearch *search = context;
    search->found |= (node->kind == NODE_LABEL || node->kind == NODE_CASE) && node->first > search->after;
    return true;
}

// Whether the rest of the block is a loop that is entered at the label alone.
static bool heads_loop(const Frame *frame, Node *block, const Node *label)
{
    if (label->kind != NODE_LABEL || !is_target_of_backward_goto(frame, label, label->first) ||
        is_target_of_backward_goto(frame, label, block->last))
        return false;
    BackwardSearch search = {label, label->first, false};
    node_walk(block, find_other_label, &search);
    return !search.found;
}

// Runs the kids after the label until what comes back to it is nothing new. False if lanes come back apart.
static bool run_goto_loop(Interpreter *in, Node *block, int label)
{
    Frame *frame = in->frame;
    Target *back = label_target(frame, block->kids[label]->name);
    arrive(in, back);
    State head = state_copy(in, &frame->state);
    bool parted = false;
    for (bool changed = true; changed && !parted;) {
        state_replace(&frame->state, state_copy(in, &head));
        for (int i = label + 1; i < block->count; i++)
            execute(in, block->kids[i]);
        parted = back->parted;
        changed = state_join(in, &head, back->state, parted);
        *back = new_target(back->depth);
    }
    if (parted)
        state_replace(&frame->state, head);
    else
        g_free(head.slots);
    return !parted;
}

static void run_block(Interpreter *in, Node *block)
{
    for (int i = 0; i < block->count; i++) {
        if (block->kids[i] && heads_loop(in->frame, block, block->kids[i]) && run_goto_loop(in, block, i))
            return;
        execute(in, block->kids[i]);
    }
}

static void run_return(Interpreter *in, Node *node)
{
    Frame *frame = in->frame;
    const Function *function = frame->function;
    if (node->count) {
        bool is_writable = function->result.is_reference && !function->result.is_const;
        Location location = (is_writable ? locate_to_write : locate)(in, node->kids[0]);
        const Value *value = load(in, &location, node->kids[0]);
        if (is_writable)
            escape(in, &location);
        slot_set(in, function->variable_count,
                 value_convert(&in->values, value, function->result, &frame->state.lanes), SLOT_PLAIN);
    }
    if (!frame->is_kernel || in->strict) {
        jump(in, &frame->on_return);
        return;
    }
    notify(in, (Event){.kind = EVENT_EXIT, .node = node});
    in->lanes_have_exited |= frame->state.liveness == LIVE && frame->state.split > 0;
    if (frame->state.liveness < JUMPED)
        frame->farthest_jump = KERNEL_EXIT;
    frame->state.liveness = JUMPED;
}

void forget_variables(Interpreter *in, Node *node)
{
    node_walk(node, forget_assigned, in);
}

void run_opaque(Interpreter *in, Node *node)
{
    Frame *frame = in->frame;
    bool parted;
    forget_variables(in, node);
    Construct construct = construct_enter(in);
    State others = branch(in, node, node, in->values.by_thread, &parted);
    EACH_CHILD (kid, node)
        execute(in, kid);
    state_join(in, &frame->state, others, true);
    construct_leave(in, &construct);
}

void execute(Interpreter *in, Node *node)
{
    Frame *frame = in->frame;
    if (!node)
        return;
    in->fuel--;
    switch (node->kind) {
    case NODE_BLOCK:
    case NODE_EXPRESSION:
        run_block(in, node);
        break;
    case NODE_IF:
        run_if(in, node);
        break;
    case NODE_LOOP:
        run_loop(in, node);
        break;
    case NODE_SWITCH:
        run_switch(in, node);
        break;
    case NODE_CASE:
        if (frame->switch_entry)
            enter_case(in, node->count ? matches(in, node) : frame->switch_matched, node->count);
        break;
    case NODE_LABEL:
        run_label(in, node);
        break;
    case NODE_BREAK:
    case NODE_CONTINUE:
        jump(in, node->kind == NODE_BREAK ? frame->on_break : frame->on_continue);
        break;
    case NODE_GOTO:
        if (frame->backward_interval)
            join_intervals(in, frame->state.interval, frame->backward_interval - 1);
        jump(in, label_target(frame, node->name));
        break;
    case NODE_RETURN:
        run_return(in, node);
        break;
    case NODE_OPAQUE:
        run_opaque(in, node);
        break;
    default:
        evaluate(in, node);
    }
}

void execute_body(Interpreter *in, Frame *frame)
{
    Frame *caller = in->frame;
    in->frame = frame;
    if (!in->on_host)
        g_hash_table_add(in->entered, GUINT_TO_POINTER(frame->function->declaration->variant));
    frame->depth = 1;
    frame->entered = frame->state.liveness;
    frame->entry_lanes = frame->state.lanes;
    frame->on_return = new_target(1);
    for (int i = 0; i <= frame->function->parameter_count; i++)
        if (frame->function->variables[i].untracked)
            slot_set(in, i, NULL, SLOT_ESCAPED);
    execute(in, frame->function->initialisers);
    execute(in, frame->function->body);
    arrive(in, &frame->on_return);
    g_clear_pointer(&frame->labels, g_hash_table_unref);
    g_clear_pointer(&frame->loops, g_hash_table_unref);
    in->frame = caller;
}
