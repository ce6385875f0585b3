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
        (Slot){mode == SLOT_ESCAPED ? in->values.varying : value, ++in->clock, mode, {0, 0}};
}

bool state_join(Interpreter *in, State *into, State other, bool parted)
{
    if (other.liveness < into->liveness) {
        state_replace(into, other);
        return true;
    }
    bool changed = false;
    for (int i = 0; other.liveness == into->liveness && other.slots && i < slot_count(in); i++) {
        Slot *slot = &into->slots[i];
        const Slot *theirs = &other.slots[i];
        // A variable that one path has not declared is not in sight after the join, unless a jump passed it
        // by.
        if (slot->stamp == theirs->stamp || !theirs->stamp)
            continue;
        Slot joined = *theirs;
        if (slot->stamp && slot->mode == theirs->mode)
            joined.value =
                value_join(&in->values, slot->value, &into->lanes, theirs->value, &other.lanes, parted);
        else if (slot->stamp)
            joined = (Slot){.value = in->values.varying, .mode = SLOT_ESCAPED};
        changed |= joined.value != slot->value || joined.mode != slot->mode;
        *slot = (Slot){joined.value, ++in->clock, joined.mode, {0, 0}};
    }
    if (other.liveness == into->liveness) {
        bool same_lanes = memcmp(&into->lanes, &other.lanes, sizeof other.lanes) == 0;
        Threads lanes = threads_or(&into->lanes, &other.lanes);
        bool certain = into->certain && other.certain && same_lanes;
        changed |= certain != into->certain || other.split > into->split ||
                   memcmp(&lanes, &into->lanes, sizeof lanes) != 0;
        into->lanes = lanes;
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
    if (in->on_host || state->liveness != LIVE || !in->observer.observe)
        return;
    event.function = in->frame->function;
    event.route = state->route;
    event.values = &in->values;
    event.lanes = event.lanes ? event.lanes : &state->lanes;
    event.certain = state->certain;
    event.in_kernel = in->in_kernel;
    event.time = ++in->clock;
    in->observer.observe(in->observer.context, &event);
}
