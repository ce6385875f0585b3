// Shared memory. Each variable has a range of addresses of its own, and all of dynamic size have the same. An
// address remembers the last number that was stored there, which a load of the same size sees.
#include "lib/lockstep/machine.h"

enum { MOST_ARRAYS = 1 << (SPACE_SHIFT - ARRAY_SHIFT), OFFSET_BITS = 21 };

typedef struct {
    int64_t value;
    uint32_t size;
    int made;
} Cell;

bool lockstep_is_shared(int64_t address)
{
    return space_of(address) == SPACE_SHARED;
}

static int64_t start_of_array(uint64_t number)
{
    return (int64_t)((uint64_t)SPACE_SHARED << SPACE_SHIFT | number % MOST_ARRAYS << ARRAY_SHIFT |
                     (uint64_t)1 << (ARRAY_SHIFT - 1));
}

static uint64_t array_at(int64_t address)
{
    return ((uint64_t)address >> ARRAY_SHIFT) % MOST_ARRAYS;
}

bool lockstep_is_before_array(int64_t address)
{
    const int64_t start = start_of_array(array_at(address));
    return address < start && address >= start - (1 << OFFSET_BITS);
}

Vector shared_address(Machine *m, Node *variable)
{
    guint number = 0;
    for (; number < m->arrays->len; number++) {
        const Node *known = m->arrays->pdata[number];
        if (variable->overlaps ? known->overlaps
                               : known->value == variable->value && same(known->name, variable->name))
            break;
    }
    if (number == m->arrays->len)
        g_ptr_array_add(m->arrays, variable);
    return vector_of(start_of_array(number), number < MOST_ARRAYS ? 0 : MADE_BLINDLY);
}

Vector shared_offset(const Machine *m, Vector address)
{
    EACH_LANE (lane, m->present) {
        const uint64_t array = array_at(address.at[lane]),
                       offset = (uint64_t)address.at[lane] - (uint64_t)start_of_array(array);
        address.made |= offset >> OFFSET_BITS ? MADE_BLINDLY : 0;
        address.at[lane] = (int64_t)((array + 1) << OFFSET_BITS | offset);
    }
    return address;
}

Vector shared_at_offset(const Machine *m, Vector offset)
{
    EACH_LANE (lane, m->present) {
        const uint64_t bits = (uint64_t)offset.at[lane];
        if (!lockstep_is_shared(offset.at[lane]))
            offset.at[lane] =
                start_of_array((bits >> OFFSET_BITS) - 1) + (int64_t)(bits % (1U << OFFSET_BITS));
    }
    return offset;
}

ArraySet lockstep_arrays(const Vector *address, LaneSet lanes)
{
    ArraySet arrays = 0;
    EACH_LANE (lane, lanes)
        arrays |= (ArraySet)1 << ((uint64_t)address->at[lane] >> ARRAY_SHIFT) % (sizeof arrays * CHAR_BIT);
    return arrays;
}

static void load_cells(const Machine *m, Type type, const Vector *address, LaneSet lanes, Vector *value)
{
    int made = 0;
    EACH_LANE (lane, lanes) {
        const Cell *cell = g_hash_table_lookup(m->cells, GSIZE_TO_POINTER(address->at[lane]));
        bool is_known = cell && cell->size == type.size && type.kind != TYPE_RECORD;
        value->at[lane] = is_known ? cell->value : value->at[lane];
        made |= is_known ? cell->made : value->made;
    }
    value->made = made;
}

static void store_cells(const Machine *m, Type type, const Vector *address, LaneSet lanes,
                        const Vector *value)
{
    EACH_LANE (lane, lanes) {
        Cell *cell = g_hash_table_lookup(m->cells, GSIZE_TO_POINTER(address->at[lane]));
        if (!cell)
            g_hash_table_insert(m->cells, GSIZE_TO_POINTER(address->at[lane]), cell = g_new(Cell, 1));
        *cell = (Cell){value->at[lane], type.size, value->made | address->made};
    }
}

// The type of a load may be the one that its value is converted to, as in `a_double += floats[i]`.
static uint32_t size_of_place(const Node *node)
{
    bool is_element = node->kind == NODE_INDEX || node->kind == NODE_DEREFERENCE;
    return is_element && node->kids[0]->type.step ? node->kids[0]->type.step : node->type.size;
}

// What the user knows the memory by: the shared variable, or else the pointer. NULL if it is not watched.
static const Node *array_of(const Machine *m, const Node *place, const Vector *address, LaneSet lanes)
{
    const int64_t first = address->at[first_lane(lanes)];
    if (lockstep_is_shared(first))
        return array_at(first) < m->arrays->len ? m->arrays->pdata[array_at(first)] : NULL;
    // Code that works on the same data from all threads, as on a graph, does so on purpose.
    if (space_of(first) != SPACE_GLOBAL || address->made & MADE_DATA)
        return NULL;
    while (place->count && place->kind != NODE_FIELD && place->kids[0])
        place = place->kids[0];
    return place;
}

void shared_access(Machine *m, Moment access, Vector *value)
{
    const Vector *address = access.address;
    const Node *node = access.use.node;
    m->shared_accesses++;
    m->shared_stores += access.kind != MOMENT_LOAD;
    m->met_made_up |= address->made != 0;
    access.array = array_of(m, node, address, access.lanes);
    if (address->made & MADE_BLINDLY || !access.array) {
        value->made |= lockstep_is_shared(address->at[first_lane(access.lanes)]) ? MADE_BLINDLY : 0;
        return;
    }
    const Type type = access.size ? (Type){.kind = TYPE_INTEGER, .size = access.size} : node->type;
    if (access.kind == MOMENT_STORE)
        store_cells(m, type, address, access.lanes, value);
    else
        load_cells(m, type, address, access.lanes, value);
    EACH_LANE (lane, access.kind == MOMENT_ATOMIC ? access.lanes : 0)
        g_hash_table_remove(m->cells, GSIZE_TO_POINTER(address->at[lane]));
    access.kind = m->is_polling ? MOMENT_WAIT : access.kind;
    access.value = value;
    // A pointer that is an argument is as good as a shared array.
    Vector exact = *address;
    exact.made = address->made >= MADE_FIRST_INPUT ? address->made : 0;
    const bool is_global = !lockstep_is_shared(address->at[first_lane(access.lanes)]);
    access.address = is_global ? &exact : address;
    access.is_plain = is_global && node->kind != NODE_ASM && !node_is_volatile_memory(node);
    m->setup.watches_global_memory |= is_global;
    access.size = access.size ? access.size : size_of_place(node);
    machine_tell(m, access);
}
