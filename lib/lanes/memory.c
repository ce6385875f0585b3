// Places, and reading and writing them. Variables and their fields are tracked; memory is not, so a load is
// uniform when its address is, unless races.c finds a store that may overtake it.
#include "lib/lanes/interpreter.h"

// Rows and members of a shared array get addresses far apart, as their real sizes are not known.
enum { ROW_LENGTH = 1 << 18 }; // more than a block has bytes of shared memory

static Location in_memory(const Value *address, bool is_volatile)
{
    return (Location){.kind = PLACE_MEMORY, .value = address, .is_volatile = is_volatile};
}

static const Value *enter_row(Interpreter *in, const Value *address, const char *member)
{
    Values *values = &in->values;
    bool has_room = address->array != NULL;
    for (int thread = 0; has_room && thread < (address->table ? values->threads : 1); thread++)
        has_room = ABS(value_at(address, thread)) < INT64_MAX / 2 / ROW_LENGTH;
    if (!has_room)
        return value_blur(values, address, &in->frame->state.lanes);
    Value index = *address;
    index.array = NULL;
    index = *value_binary(values, "*", value_intern(values, index), value_constant(values, ROW_LENGTH),
                          &in->frame->state.lanes);
    g_autofree char *name = g_strconcat(address->array, member ? "." : "", member, NULL);
    index.array = values_keep(values, name, strlen(name) + 1);
    index.places = address->places;
    return value_intern(values, index);
}

static Location locate_global(Interpreter *in, const Node *node)
{
    // Each instance of a template has its own variables.
    const Function *function = in->frame->function;
    const bool is_local =
        node->value > function->declaration->body && node->value < function->declaration->last;
    g_autofree char *name = node->shared ? g_strdup_printf("%s %" G_GINT64_FORMAT " %p", node->name,
                                                           node->value, is_local ? (void *)function : NULL)
                                         : NULL;
    Value address = {.array = name ? values_keep(&in->values, name, strlen(name) + 1) : NULL};
    uint64_t places = PLACE_WITH_A_NAME | place_named(in, node->overlaps ? "extern __shared__" : node->name);
    return in_memory(
        value_in(&in->values, node->shared ? value_intern(&in->values, address) : in->values.uniform, places),
        node->type.is_volatile);
}

static Location locate_field(Interpreter *in, Node *node)
{
    Location location = locate(in, node->kids[0]);
    bool is_tracked = !node->overlaps && !node->captured;
    if (location.kind == PLACE_MEMORY) {
        g_hash_table_add(in->result->from_memory, node);
        location.value = enter_row(in, location.value, node->name);
    } else if (location.kind == PLACE_TEMPORARY) {
        location.value = is_tracked ? value_field(&in->values, location.value, node->name)
                                    : value_blur(&in->values, location.value, &in->frame->state.lanes);
    } else if (location.length < DEEPEST_FIELD && !location.blurred && is_tracked) {
        location.path[location.length++] = node->name;
    } else {
        location.blurred = true;
    }
    return location;
}

static const Value *constant_element(Interpreter *in, const Node *node, const Value *index)
{
    Values *values = &in->values;
    const State *state = &in->frame->state;
    const Slot *elements = &state->slots[node->value];
    int count = in->frame->function->variables[node->value].element_count;
    if (value_is_constant(index) && index->constant >= 0 && index->constant < count)
        return value_assuming(
            values, value_convert(values, elements[index->constant].value, node->type, &state->lanes),
            index->assumes);
    const Value *any = value_blur(values, index, &state->lanes);
    for (int i = 0; i < count; i++)
        any = value_of_both(values, any, elements[i].value, &state->lanes);
    return any;
}

// The parameter's variable, if the node is `*parameter` and that stands for a variable of the caller.
static Node *lent_variable(const Interpreter *in, const Node *node)
{
    Node *pointer = node->kind == NODE_DEREFERENCE ? node->kids[0] : NULL;
    return pointer && pointer->kind == NODE_VARIABLE && pointer->value < MOST_LENT &&
                   in->frame->lent >> pointer->value & 1
               ? pointer
               : NULL;
}

static Location locate_element(Interpreter *in, Node *node)
{
    Node *base = node->kids[0];
    Location location = locate(in, base);
    if (node->value)
        return (Location){.kind = PLACE_TEMPORARY,
                          .value = constant_element(in, node, evaluate(in, node->kids[1]))};
    // In a template an object may stand where an array is expected, and hand out its own parts.
    bool may_be_object = base->type.kind == TYPE_UNKNOWN || base->type.kind == TYPE_RECORD;
    if (location.kind == PLACE_LOCAL && (base->type.kind == TYPE_ARRAY || may_be_object)) {
        const Value *index = evaluate(in, node->kids[1]);
        location.index = may_be_object ? in->values.varying
                         : location.index
                             ? value_of_both(&in->values, location.index, index, &in->frame->state.lanes)
                             : index;
        location.in_array = true;
        return location;
    }
    const Value *start = base->type.kind == TYPE_ARRAY && location.kind == PLACE_MEMORY
                             ? location.value
                             : load(in, &location, base);
    const Value *address =
        value_binary(&in->values, "+", start, evaluate(in, node->kids[1]), &in->frame->state.lanes);
    return in_memory(node->type.kind == TYPE_ARRAY ? enter_row(in, address, NULL) : address,
                     base->type.is_volatile);
}

Location locate(Interpreter *in, Node *node)
{
    Location location = {.kind = PLACE_LOCAL, .slot = (int)node->value};
    switch (node->kind) {
    case NODE_VARIABLE:
        if (in->frame->state.slots[node->value].mode == SLOT_MEMORY)
            location = in_memory(in->frame->state.slots[node->value].value, node->type.is_volatile);
        return location;
    case NODE_GLOBAL:
        return locate_global(in, node);
    case NODE_FIELD:
        return locate_field(in, node);
    case NODE_INDEX:
        return locate_element(in, node);
    case NODE_DEREFERENCE:
        if (lent_variable(in, node))
            return locate(in, node->kids[0]);
        if (node->kids[0]->kind == NODE_ADDRESS && node->kids[0]->kids[0]->kind == NODE_VARIABLE &&
            !node->kids[0]->kids[0]->value)
            return locate(in, node->kids[0]->kids[0]); // *this
        location = in_memory(evaluate(in, node->kids[0]), node->kids[0]->type.is_volatile);
        location.value = node->type.kind == TYPE_ARRAY ? enter_row(in, location.value, NULL) : location.value;
        return location;
    case NODE_ASSIGN:
        if (!node->postfix && node->kids[0]->kind == NODE_VARIABLE) {
            evaluate(in, node);
            return locate(in, node->kids[0]);
        }
        G_GNUC_FALLTHROUGH;
    default:
        return (Location){.kind = PLACE_TEMPORARY, .value = evaluate(in, node)};
    }
}

// A pointer that is read from a field, or from memory, is told from others by the name under which it is
// read.
static const Value *named_by(Interpreter *in, const Value *value, const Node *node)
{
    if (value->places || value->kind == VALUE_RECORD ||
        (node->type.kind != TYPE_POINTER && node->type.kind != TYPE_UNKNOWN))
        return value;
    return value_in(
        &in->values, value,
        place_named(in, node->kind == NODE_FIELD || node->kind == NODE_GLOBAL ? node->name : "*"));
}

static const Value *load_from_memory(Interpreter *in, const Location *location, const Node *node)
{
    Values *values = &in->values;
    notify(in, (Event){.kind = EVENT_LOAD, .node = node, .address = location->value});
    bool is_volatile = location->is_volatile || (node->type.is_volatile && node->type.kind != TYPE_POINTER);
    if (!value_is_uniform(values, location->value, &in->frame->state.lanes))
        return value_from(values, value_follows_thread(location->value) ? values->by_thread : values->varying,
                          FROM_DATA);
    if (is_volatile || in->strict || in->frame->function->declaration->module->has_destructors)
        return values->varying;
    if (g_hash_table_contains(in->racy, node))
        return values->by_thread;
    note_load(in, location, node);
    return value_assuming(values, values->uniform, location->value->assumes | ASSUMES_SEPARATE_MEMORY);
}

// Of the elements of an array, only this is kept.
static const Value *with_subset_vote(Values *values, const Value *value, const Value *source)
{
    if (!(source->origin & FROM_SUBSET_VOTE) || source->garbage)
        return value;
    Value marked = *value;
    marked.origin |= FROM_SUBSET_VOTE;
    marked.culprit = source->culprit;
    return value_intern(values, marked);
}

static const Value *element_of_argument(Interpreter *in, const Location *location, const Value *array)
{
    const Threads *lanes = &in->frame->state.lanes;
    const bool is_intact = array->kind == VALUE_OFFSET && array->origin & FROM_ARGUMENT;
    return is_intact && location->length && !location->blurred &&
                   value_is_uniform(&in->values, array, lanes) &&
                   value_is_uniform(&in->values, location->index, lanes)
               ? value_assuming(&in->values, in->values.uniform, array->assumes | location->index->assumes)
               : in->values.varying;
}

static const Value *at_path(const Values *values, const Value *value, const Location *location)
{
    for (int i = 0; i < location->length; i++)
        value = value_field(values, value, location->path[i]);
    return value;
}

static const Value *load_from_variable(Interpreter *in, const Location *location, const Node *node)
{
    Values *values = &in->values;
    const Value *value = at_path(values, in->frame->state.slots[location->slot].value, location);
    // The address of an array in a union reaches the union's other members.
    if (node->type.kind == TYPE_ARRAY && location->blurred && !node->captured)
        escape(in, &(Location){.kind = PLACE_LOCAL, .slot = location->slot});
    // In a template, a field of unknown type may be an array too.
    const bool may_decay =
        node->type.kind == TYPE_ARRAY || (node->type.kind == TYPE_UNKNOWN && location->length);
    const Value *lent = may_decay ? value_without_argument(values, value) : value;
    if (lent != value) {
        Location whole = *location;
        whole.in_array = false;
        store(in, &whole, lent, node);
    }
    if (node->type.kind == TYPE_ARRAY)
        return value_in(values, values->varying, PLACE_OF_LOCALS);
    if (location->in_array)
        return with_subset_vote(values, element_of_argument(in, location, value), value);
    if (node->type.kind != TYPE_RECORD && node->type.kind != TYPE_UNKNOWN)
        value = value_without_argument(values, value);
    if (location->blurred)
        value = node->captured ? value_field(values, value, node->name)
                               : value_in(values, value_blur(values, value, &in->frame->state.lanes), 0);
    return node->kind == NODE_FIELD && value->kind == VALUE_OFFSET ? named_by(in, value, node) : value;
}

static bool is_axis_of_dim3(const Location *location, const Node *field)
{
    const Type object = field->kids[0]->type;
    return among(field->name, "x y z") && location->length <= 1 && field->kids[0]->kind != NODE_FIELD &&
           (object.kind == TYPE_UNKNOWN || object.size == 3 * sizeof(uint32_t));
}

static const Value *load_in_this_build(Interpreter *in, const Location *location, const Node *node)
{
    const KnownValue *stated = in->on_host ? NULL : lanes_stated_value(in->result, in->frame->function, node);
    if (stated)
        return value_assuming(&in->values, value_constant(&in->values, stated->value), ASSUMES_STATED);
    if (in->on_host == HOST_LAUNCHES && node->kind == NODE_FIELD && !is_axis_of_dim3(location, node))
        return in->values.uniform;
    if (location->kind == PLACE_TEMPORARY ||
        (location->kind == PLACE_MEMORY && node->type.kind == TYPE_ARRAY))
        return location->value;
    if (location->kind != PLACE_MEMORY)
        return load_from_variable(in, location, node);
    const Value *value = named_by(in, load_from_memory(in, location, node), node);
    in->races.loaded |= value->places;
    return value;
}

const Value *in_other_builds(const Interpreter *in, const Value *ours)
{
    bool is_arithmetic = !in->frame->function->declaration->has_unseen_code && ours->kind != VALUE_RECORD;
    return is_arithmetic && !value_follows_thread(ours) ? in->values.varying : in->values.by_thread;
}

const Value *load(Interpreter *in, const Location *location, const Node *node)
{
    const Value *value = load_in_this_build(in, location, node);
    return node->is_variant ? in_other_builds(in, value) : value;
}

static const Value *with_path(Values *values, const Value *record, const char *const *path, int length,
                              const Value *value)
{
    if (!length)
        return value;
    const Value *field = with_path(values, value_field(values, record, path[0]), path + 1, length - 1, value);
    return value_with_field(values, record, path[0], field);
}

static void note_write(Interpreter *in, const Location *location)
{
    if (in->on_host == HOST_WRITES && !in->calls_deep && location->kind == PLACE_LOCAL)
        in->frame->function->variables[location->slot].untracked = true;
}

void store(Interpreter *in, const Location *location, const Value *value, const Node *node)
{
    if (!node || node->kind != NODE_DECLARE)
        note_write(in, location);
    if (location->kind == PLACE_MEMORY)
        notify(in, (Event){.kind = EVENT_STORE, .node = node, .address = location->value, .value = value});
    for (const Value *part = value; location->kind == PLACE_MEMORY && part; part = part->rest)
        in->races.stored |= (part->field ? part->field : part)->places & ~(uint64_t)PLACE_WITH_A_NAME;
    // A temporary that is assigned to is a reference, which may name any place in memory.
    if (location->kind == PLACE_TEMPORARY)
        note_store(in, in->values.varying);
    // In a template, what is indexed may be a pointer.
    const Value *whole = location->in_array ? in->frame->state.slots[location->slot].value : NULL;
    if (location->kind == PLACE_MEMORY || (whole && whole->places))
        note_store(in, whole ? whole : location->value);
    Slot *slot = &in->frame->state.slots[location->kind == PLACE_LOCAL ? location->slot : 0];
    if (location->kind != PLACE_LOCAL || slot->mode == SLOT_ESCAPED)
        return;
    const Value *stored = value;
    value = location->blurred || location->in_array
                ? value_in(&in->values, in->values.varying, whole && !location->length ? whole->places : 0)
                : value;
    if (location->in_array) {
        const Value *array = at_path(&in->values, whole, location);
        value = with_subset_vote(&in->values, with_subset_vote(&in->values, value, array), stored);
    }
    value = with_path(&in->values, slot->value, location->path, location->length, value);
    if (location->length && slot->stamp && slot->mode == SLOT_PLAIN)
        slot_set_field(in, slot, location->path[0], value);
    else
        slot_set(in, location->slot, value, SLOT_PLAIN);
}

const Value *escape(Interpreter *in, const Location *location)
{
    if (location->kind == PLACE_MEMORY)
        return location->value;
    const Type *type = &in->frame->function->variables[location->slot].type;
    if (location->kind == PLACE_LOCAL && location->in_array)
        store(in, location, in->values.varying, NULL);
    else if (location->kind == PLACE_LOCAL && (!type->is_const || type->is_reference))
        slot_set(in, location->slot, NULL, SLOT_ESCAPED);
    if (!type->is_const)
        note_write(in, location);
    return value_in(&in->values, in->values.varying,
                    location->kind == PLACE_LOCAL && !location->in_array ? PLACE_OF_LOCALS : 0);
}

static void escape_below(Interpreter *in, const Node *node, bool is_alternative)
{
    bool is_part =
        node->kind == NODE_FIELD || (node->kind == NODE_INDEX && node->kids[0]->type.kind != TYPE_POINTER);
    if (node->kind == NODE_VARIABLE && is_alternative &&
        in->frame->state.slots[node->value].mode == SLOT_PLAIN)
        escape(in, &(Location){.kind = PLACE_LOCAL, .slot = (int)node->value});
    else if (lent_variable(in, node))
        escape_below(in, node->kids[0], is_alternative);
    else if (is_part || node->kind == NODE_ASSIGN || node->kind == NODE_CAST)
        escape_below(in, node->kids[0],
                     is_alternative ||
                         (!is_part && (node->kind == NODE_CAST || node->kids[0]->kind != NODE_VARIABLE)));
    else if (node->kind == NODE_CHOICE || node->kind == NODE_SEQUENCE || node->kind == NODE_VARYING ||
             node->kind == NODE_IMPLIED)
        for (int i = node->kind == NODE_SEQUENCE ? MAX(node->count - 1, 0)
                                                 : node->kind == NODE_CHOICE && !node->unvotable;
             i < node->count; i++)
            escape_below(in, node->kids[i], true);
}

void escape_alternatives(Interpreter *in, const Node *node)
{
    escape_below(in, node, false);
}

Location locate_to_write(Interpreter *in, Node *node)
{
    Location location = locate(in, node);
    escape_alternatives(in, node);
    return location;
}
