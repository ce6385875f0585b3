// Shared memory. Each variable has a range of addresses of its own, and all of dynamic size have the same. An
// address remembers the last number that was stored there, which a load of the same size sees.
#include "lib/lockstep/machine.h"

enum { MOST_ARRAYS = 1 << (SPACE_SHIFT - ARRAY_SHIFT) };

typedef struct {
    int64_t value;
    uint32_t size;
    int made;
} Cell;

bool lockstep_is_shared(int64_t address)
{
    return space_of(address) == SPACE_SHARED;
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
    return vector_of((int64_t)((uint64_t)SPACE_SHARED << SPACE_SHIFT |
                               (uint64_t)(number % MOST_ARRAYS) << ARRAY_SHIFT |
                               (uint64_t)1 << (ARRAY_SHIFT - 1)),
                     number < MOST_ARRAYS ? 0 : MADE_BLINDLY);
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

void shared_access(Machine *m, MomentKind kind, const Node *node, const Vector *address, LaneSet lanes,
                   Vector *value)
{
    m->shared_accesses++;
    m->shared_stores += kind != MOMENT_LOAD;
    m->met_made_up |= address->made != 0;
    guint array = (guint)((uint64_t)address->at[first_lane(lanes)] >> ARRAY_SHIFT) % MOST_ARRAYS;
    if (address->made & MADE_BLINDLY || array >= m->arrays->len) {
        value->made |= MADE_BLINDLY;
        return;
    }
    if (kind == MOMENT_STORE)
        store_cells(m, node->type, address, lanes, value);
    else
        load_cells(m, node->type, address, lanes, value);
    EACH_LANE (lane, kind == MOMENT_ATOMIC ? lanes : 0)
        g_hash_table_remove(m->cells, GSIZE_TO_POINTER(address->at[lane]));
    machine_tell(m, (Moment){kind, machine_use(m, node), .array = m->arrays->pdata[array], .address = address,
                             .value = value, .size = size_of_place(node), .lanes = lanes});
}
