// Copies and joins of the interpreter's state.
#include "lib/lanes/interpreter.h"

// One more slot than variables holds the result.
static int slot_count(const Interpreter *in)
{
    return in->frame->function->variable_count + 1;
}

State state_copy(const Interpreter *in, const State *state)
{
    State copy = *state;
    copy.slots = g_memdup2(state->slots, state->slots ? (size_t)slot_count(in) * sizeof(Slot) : 0);
    return copy;
}

void state_replace(State *state, State with)
{
    g_free(state->slots);
    *state = with;
}

void slot_set(Interpreter *in, int index, const Value *value, SlotMode mode)
{
    in->frame->state.slots[index] =
        (Slot){mode == SLOT_ESCAPED ? in->values.varying : value, ++in->clock, mode, {0, 0}, NULL};
}

void slot_set_field(Interpreter *in, Slot *slot, const char *name, const Value *value)
{
    FieldWrite write = {name, slot->write, slot->stamp};
    *slot = (Slot){value, ++in->clock, SLOT_PLAIN, {0, 0}, values_keep(&in->values, &write, sizeof write)};
}

// Takes back the slot's last assignment, all but its value. False if that was to the whole variable.
static bool step_back(Slot *slot, GPtrArray *written)
{
    const FieldWrite *write = slot->write;
    if (!write)
        return false;
    if (!g_ptr_array_find_with_equal_func(written, write->name, g_str_equal, NULL))
        g_ptr_array_add(written, (char *)write->name);
    slot->stamp = (unsigned)write->stamp_before;
    slot->write = write->previous;
    return true;
}

static void join_field(Interpreter *in, Slot *slot, const char *name, const Threads *lanes,
                       const Value *other, const Threads *other_lanes, bool parted)
{
    Values *values = &in->values;
    const Value *field = value_join(values, value_field(values, slot->value, name), lanes,
                                    value_field(values, other, name), other_lanes, parted);
    slot_set_field(in, slot, name, value_with_field(values, slot->value, name, field));
}

// Fields that neither path has written keep their values, even if the lanes parted. False if one path wrote
// the whole variable.
static bool join_written_fields(Interpreter *in, Slot *slot, const Threads *lanes, const Slot *other,
                                const Threads *other_lanes, bool parted)
{
    if (!slot->write && !other->write)
        return false;
    g_autoptr(GPtrArray) written = g_ptr_array_new();
    Slot ours = *slot, theirs = *other;
    while (ours.stamp != theirs.stamp)
        if (!step_back(ours.stamp > theirs.stamp ? &ours : &theirs, written))
            return false;
    *slot = ours;
    EACH (const char, name, written)
        join_field(in, slot, name, lanes, other->value, other_lanes, parted);
    return true;
}

void slot_part_since(Interpreter *in, Slot *slot, const Slot *other, unsigned stamp, const Threads *lanes)
{
    g_autoptr(GPtrArray) written = g_ptr_array_new();
    Slot both[] = {*slot, *other};
    bool by_field = true;
    for (size_t i = 0; i < G_N_ELEMENTS(both); i++)
        while (by_field && both[i].stamp > stamp)
            by_field = step_back(&both[i], written);
    EACH (const char, name, by_field && slot->mode == SLOT_PLAIN ? written : NULL)
        join_field(in, slot, name, lanes, slot->value, lanes, true);
    if (!by_field)
        *slot = (Slot){value_join(&in->values, slot->value, lanes, slot->value, lanes, true),
                       ++in->clock,
                       slot->mode,
                       {0, 0},
                       NULL};
}

bool state_join(Interpreter *in, State *into, State other, bool parted)
{
    // That the one path cannot run rests on the same assumptions as its test.
    if (other.liveness < into->liveness) {
        other.assumes |= into->assumes;
        state_replace(into, other);
        return true;
    }
    into->assumes |= other.assumes;
    bool changed = false;
    for (int i = 0; other.liveness == into->liveness && other.slots && i < slot_count(in); i++) {
        Slot *slot = &into->slots[i];
        const Slot *theirs = &other.slots[i];
        // A variable that one path has not declared is not in sight after the join, unless a jump passed it
        // by.
        if (slot->stamp == theirs->stamp || !theirs->stamp)
            continue;
        const Value *before = slot->value;
        if (slot->mode == theirs->mode &&
            join_written_fields(in, slot, &into->lanes, theirs, &other.lanes, parted)) {
            changed |= slot->value != before;
            continue;
        }
        Slot joined = *theirs;
        if (slot->stamp && slot->mode == theirs->mode)
            joined.value =
                value_join(&in->values, slot->value, &into->lanes, theirs->value, &other.lanes, parted);
        else if (slot->stamp)
            joined = (Slot){.value = in->values.varying, .mode = SLOT_ESCAPED};
        changed |= joined.value != slot->value || joined.mode != slot->mode;
        *slot = (Slot){joined.value, ++in->clock, joined.mode, {0, 0}, NULL};
    }
    if (other.liveness == into->liveness) {
        bool same_lanes = memcmp(&into->lanes, &other.lanes, sizeof other.lanes) == 0;
        Threads lanes = threads_or(&into->lanes, &other.lanes);
        bool certain = into->certain && other.certain && same_lanes;
        changed |= certain != into->certain || other.split > into->split ||
                   memcmp(&lanes, &into->lanes, sizeof lanes) != 0;
        into->lanes = lanes;
        if (other.liveness < JUMPED)
            join_intervals(in, into->interval, other.interval);
        into->certain = certain;
        into->split = MAX(into->split, other.split);
        into->route = other.route->partial && !into->route->partial ? other.route : into->route;
    }
    g_free(other.slots);
    return changed;
}

Step *step_new(Interpreter *in, Step step)
{
    Step *copy = g_memdup2(&step, sizeof step);
    g_ptr_array_add(in->steps, copy);
    return copy;
}

const Step *step_add(Interpreter *in, StepKind kind, const Node *node)
{
    const State *state = &in->frame->state;
    Step step = {.previous = state->route,
                 .kind = kind,
                 .function = in->frame->function,
                 .node = node,
                 .partial = kind == STEP_BRANCH || state->route->partial,
                 .time = ++in->clock,
                 .shape = state->route->shape,
                 .lanes = state->lanes};
    return step_new(in, step);
}

const Step *route_keep(const Step *route)
{
    for (Step *step = (Step *)route; step && !step->kept; step = (Step *)step->previous)
        step->kept = true;
    return route;
}

void notify(Interpreter *in, Event event)
{
    const State *state = &in->frame->state;
    if (in->on_host || in->is_unwatched || state->liveness != LIVE || !in->observer.observe)
        return;
    event.function = in->frame->function;
    event.route = state->route;
    event.values = &in->values;
    Threads lanes = threads_and(&state->lanes, &in->callers, false);
    lanes = event.lanes ? threads_and(&lanes, event.lanes, false) : lanes;
    if (threads_empty(&lanes))
        return;
    event.lanes = &lanes;
    event.certain = state->certain;
    event.in_kernel = in->in_kernel;
    event.time = ++in->clock;
    in->observer.observe(in->observer.context, &event);
}
