// Addresses, and reading and writing through them. Variables are kept as trees of their parts, shared memory
// by the byte, and of global memory only what is volatile: any other load from there gives a number made from
// the address.
#include "lib/lockstep/machine.h"

enum {
    OBJECT_SHIFT = 32,

    LONGEST_ROW_BITS = 14,
    DEEPEST_COPY = 6
};

Object *object_new(Machine *m, const Vector *value)
{
    Object *object = g_new(Object, 1);
    *object =
        (Object){.value = *value,
                 .address = (int64_t)((uint64_t)SPACE_LOCAL << SPACE_SHIFT |
                                      (uint64_t)m->objects->len << OBJECT_SHIFT | 1U << (OBJECT_SHIFT - 1))};
    object->value.record = NULL;
    g_ptr_array_add(m->objects, object);
    m->fuel -= m->objects->len % 4 == 0;
    return object;
}

void object_free(gpointer object)
{
    g_clear_pointer(&((Object *)object)->parts, g_hash_table_unref);
    g_free(object);
}

Object *machine_variable(Machine *m, int64_t index)
{
    if (!m->frame->variables[index])
        m->frame->variables[index] = object_new(m, &(Vector){.made = MADE_BLINDLY});
    return m->frame->variables[index];
}

// A part that nothing has written is made up from the whole.
static Object *part_of(Machine *m, Object *whole, gsize key, Type type)
{
    whole->parts = whole->parts ? whole->parts : g_hash_table_new(NULL, NULL);
    Object *part = g_hash_table_lookup(whole->parts, GSIZE_TO_POINTER(key));
    if (!part) {
        Vector value =
            vector_make_up(m, type, &whole->value, key, whole->value.made ? whole->value.made : MADE_BLINDLY);
        g_hash_table_insert(whole->parts, GSIZE_TO_POINTER(key), part = object_new(m, &value));
    }
    return part;
}

static gsize field_key(const char *name)
{
    return (gsize)g_str_hash(name) * 2 + 1;
}

// NULL if the address is not that of a variable.
static Object *object_at(Machine *m, int64_t address, Type type)
{
    uint64_t number = ((uint64_t)address ^ (uint64_t)SPACE_LOCAL << SPACE_SHIFT) >> OBJECT_SHIFT;
    if (number >= m->objects->len)
        return NULL;
    Object *first = m->objects->pdata[number];
    return address == first->address ? first : part_of(m, first, (gsize)(address - first->address) * 2, type);
}

static void write_object(Machine *m, Object *object, const Vector *value, const Object *source, LaneSet lanes,
                         int depth)
{
    if (!(object->written & ~lanes))
        object->value.made = 0;
    vector_blend(&object->value, value, lanes);
    object->value.made |= m->blindly_split ? MADE_BLINDLY : 0;
    // The data chose which lanes keep the old value, as in a binary search.
    object->value.made |= m->split_by_data && object->written & ~lanes ? MADE_DATA : 0;
    object->value.record = NULL;
    object->written |= lanes;
    if (!source || !source->parts || source == object || depth > DEEPEST_COPY)
        return;
    g_autoptr(GList) keys = g_hash_table_get_keys(source->parts);
    for (const GList *key = keys; key; key = key->next) {
        const Object *part = g_hash_table_lookup(source->parts, key->data);
        // The elements that follow the source are not part of it, unlike those of an array in it.
        if (depth || GPOINTER_TO_SIZE(key->data) & 1)
            write_object(m, part_of(m, object, GPOINTER_TO_SIZE(key->data), (Type){0}), &part->value, part,
                         lanes, depth + 1);
    }
}

void object_set_field(Machine *m, Object *record, const char *name, const Vector *value)
{
    write_object(m, part_of(m, record, field_key(name), (Type){0}), value, value->record, m->present, 0);
}

// Where sizes are not known, each row and field gets a place of its own, far from all others.
static int64_t far_from(int64_t address, uint64_t salt)
{
    uint64_t offset = lockstep_hash((uint64_t)address, salt) >> (64 - ARRAY_SHIFT) >> LONGEST_ROW_BITS
                                                                                          << LONGEST_ROW_BITS;
    return (int64_t)((uint64_t)address >> ARRAY_SHIFT << ARRAY_SHIFT | offset);
}

static Object *field_of(Machine *m, Object *whole, const Node *node)
{
    Object *field = part_of(m, whole, field_key(node->name), node->type);
    if (!field->written && field->value.made == (MADE_ARGUMENT | MADE_UNBOUNDED) &&
        node->type.kind == TYPE_INTEGER)
        machine_name_input(m, node->name, 0, &field->value);
    return field;
}

static Vector address_of_field(Machine *m, Node *node)
{
    Vector address = machine_address(m, node->kids[0]);
    int64_t whole = 0, part = 0;
    EACH_LANE (lane, m->present) {
        if (address.at[lane] != whole) {
            whole = address.at[lane];
            Object *object = object_at(m, whole, (Type){.kind = TYPE_RECORD});
            part = object        ? field_of(m, object, node)->address
                   : node->value ? (int64_t)((uint64_t)whole + (uint64_t)node->value - 1)
                                 : far_from(whole, g_str_hash(node->name));
        }
        address.at[lane] = part;
    }
    // A lambda holds the addresses of what it captures.
    return node->captured ? machine_read(m, &address, &(Node){.type.kind = TYPE_POINTER}) : address;
}

static Vector address_of_element(Machine *m, Node *node)
{
    const Type *base = &node->kids[0]->type;
    Vector address = machine_value(m, node->kids[0]), index = machine_value(m, node->kids[1]);
    uint64_t step = base->step ? base->step : WORD, length = base->kind == TYPE_ARRAY ? base->size / step : 0;
    // Real inputs keep an index inside its row.
    bool wraps = index.made && length && base->step;
    EACH_LANE (lane, m->present) {
        uint64_t at = (uint64_t)index.at[lane];
        if (wraps && at >= length && !(index.made & MADE_DATA) && space_of(address.at[lane]) == SPACE_SHARED)
            address.at[lane] = 0;
        else if (node->type.kind == TYPE_ARRAY && !base->step && space_of(address.at[lane]) != SPACE_LOCAL)
            address.at[lane] = far_from(address.at[lane], at);
        else
            address.at[lane] = (int64_t)((uint64_t)address.at[lane] + (wraps ? at % length : at) * step);
    }
    address.made |= index.made;
    address.record = NULL;
    return address;
}

static Vector address_of_choice(Machine *m, Node *node)
{
    Vector test = machine_value(m, node->kids[0]), address = {.made = test.made};
    LaneSet all = m->present, yes = machine_branch(m, node, node->kids[0], &test);
    for (int arm = 1; arm <= 2; arm++) {
        m->present = arm == 1 ? yes : all & ~yes;
        Vector one = machine_address(m, node->kids[arm]);
        vector_blend(&address, &one, m->present);
    }
    m->present = all;
    return address;
}

static bool is_bound(const Machine *m, int64_t variable)
{
    return !variable || m->frame->function->variables[variable].type.is_reference;
}

Vector machine_address(Machine *m, Node *node)
{
    Vector value;
    bool is_address = false;
    switch (m->present ? node->kind : NODE_CONSTANT) {
    case NODE_VARIABLE:
        return is_bound(m, node->value)
                   ? machine_variable(m, node->value)->value
                   : vector_of(machine_variable(m, node->value)->address,
                               m->frame->function->variables[node->value].is_lost_shared ? MADE_BLINDLY : 0);
    case NODE_GLOBAL:
        return node->shared
                   ? shared_address(m, node)
                   : vector_make_up(m, (Type){.kind = TYPE_POINTER}, &(Vector){0}, g_str_hash(node->name), 0);
    case NODE_FIELD:
        return address_of_field(m, node);
    case NODE_INDEX:
        return address_of_element(m, node);
    case NODE_DEREFERENCE:
        return machine_value(m, node->kids[0]);
    case NODE_CLOBBER:
        return machine_address(m, node->kids[0]);
    case NODE_CALL:
        value = machine_call(m, node, &is_address);
        break;
    default:
        if (node->kind == NODE_ASSIGN && !node->postfix && m->present) {
            machine_assign(m, node, &value);
            return value;
        }
        if (node->kind == NODE_SEQUENCE && node->count) {
            for (int i = 0; i < node->count - 1; i++)
                machine_value(m, node->kids[i]);
            return machine_address(m, node->kids[node->count - 1]);
        }
        if (node->kind == NODE_CHOICE && node->count == 3)
            return address_of_choice(m, node);
        value = machine_value(m, node);
    }
    if (is_address)
        return value;
    Object *temporary = object_new(m, &value);
    write_object(m, temporary, &value, value.record, m->present, 0);
    return vector_of(temporary->address, 0);
}

// Takes out of `*rest` its first lane and those that have the same variable, or the same memory.
static LaneSet next_group(const Vector *address, LaneSet *rest)
{
    int64_t first = address->at[first_lane(*rest)];
    LaneSet group = 0;
    uint64_t differences = 0;
    for (int lane = 0; lane < LANES; lane++)
        differences |= (uint64_t)(address->at[lane] ^ first);
    if (space_of(first) == SPACE_LOCAL ? !differences : !(differences >> SPACE_SHIFT)) {
        group = *rest;
        *rest = 0;
    }
    EACH_LANE (lane, *rest)
        if (space_of(first) == SPACE_LOCAL ? address->at[lane] == first
                                           : space_of(address->at[lane]) == space_of(first))
            group |= lane_bit(lane);
    *rest &= ~group;
    return group;
}

Vector machine_read(Machine *m, const Vector *address, const Node *node)
{
    Vector value = {.made = address->made};
    for (LaneSet rest = m->present; rest;) {
        int64_t first = address->at[first_lane(rest)];
        LaneSet group = next_group(address, &rest);
        Object *object = object_at(m, first, node->type);
        if (object) {
            vector_blend(&value, &object->value, group);
            value.record =
                object->parts && (node->type.kind == TYPE_RECORD || !node->type.kind) ? object : NULL;
            continue;
        }
        Vector loaded = vector_make_up(m, node->type, address, 0, MADE_DATA);
        if (space_of(first) == SPACE_SHARED || node_is_volatile_memory(node) ||
            m->setup.watches_global_memory)
            shared_access(m, (Moment){MOMENT_LOAD, machine_use(m, node), .address = address, .lanes = group},
                          &loaded);
        vector_blend(&value, &loaded, group);
    }
    return value;
}

void machine_write(Machine *m, const Vector *address, const Vector *value, const Node *node)
{
    for (LaneSet rest = m->present; rest;) {
        int64_t first = address->at[first_lane(rest)];
        LaneSet group = next_group(address, &rest);
        Object *object = object_at(m, first, node->type);
        Vector stored = *value;
        if (object)
            write_object(m, object, value, value->record, group, 0);
        else
            machine_tell(m, (Moment){MOMENT_EFFECT, machine_use(m, node), .address = address, .value = value,
                                     .lanes = group});
        if (space_of(first) == SPACE_SHARED ||
            (!object && (m->setup.watches_global_memory || node_is_volatile_memory(node))))
            shared_access(m, (Moment){MOMENT_STORE, machine_use(m, node), .address = address, .lanes = group},
                          &stored);
    }
}
