// A load from one address is uniform only if no lane may store there between the same barriers: without
// lockstep, one lane could store before another has loaded. An interval starts at each barrier, and intervals
// that meet at a join become one. Objects are told apart by the name of a variable, a kernel's parameter or a
// field that points to them. Their parts are not, as a cast may lay any field over any other.
#include "lib/lanes/interpreter.h"
#include "lib/model/index.h"

enum { RESERVED_BITS = 2, BITS = 64 };

typedef struct {
    size_t interval;
    uint64_t places;
    const Node *load; // NULL for a store
} Access;

void races_begin(Interpreter *in)
{
    in->races = (Races){g_array_set_size(g_array_new(FALSE, TRUE, sizeof(guint)), 1),
                        g_hash_table_new(NULL, NULL),
                        g_hash_table_new(g_str_hash, g_str_equal),
                        0,
                        0,
                        0,
                        false};
}

uint64_t place_named(Interpreter *in, const char *name)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(in->races.bits, name));
    if (!number)
        g_hash_table_insert(in->races.bits, (char *)name,
                            GUINT_TO_POINTER(number = g_hash_table_size(in->races.bits) + 1));
    return (uint64_t)1 << (RESERVED_BITS + number % (BITS - RESERVED_BITS));
}

static guint root_of(const Races *races, guint interval)
{
    guint *joined = (guint *)(void *)races->intervals->data;
    while (joined[interval] != interval)
        interval = joined[interval] = joined[joined[interval]];
    return interval;
}

void join_intervals(Interpreter *in, guint a, guint b)
{
    g_array_index(in->races.intervals, guint, root_of(&in->races, a)) = root_of(&in->races, b);
}

void pass_barrier(Interpreter *in)
{
    in->frame->state.interval = in->races.intervals->len;
    g_array_append_val(in->races.intervals, in->frame->state.interval);
    in->races.activity++;
}

static void note(Interpreter *in, uint64_t places, const Node *load)
{
    Access access = {in->frame->state.interval, places, load};
    if (in->on_host || places == PLACE_OF_LOCALS)
        return;
    in->races.activity++;
    g_hash_table_add(in->races.accesses, (void *)values_keep(&in->values, &access, sizeof access));
}

void note_load(Interpreter *in, const Location *location, const Node *node)
{
    note(in, location->value->places ? location->value->places : UINT64_MAX, node);
}

void note_store(Interpreter *in, const Value *address)
{
    note(in, address->places ? address->places & ~(uint64_t)PLACE_WITH_A_NAME : UINT64_MAX, NULL);
}

void note_unknown_stores(Interpreter *in)
{
    note(in, PLACE_WITH_A_NAME, NULL);
}

// A pointer that was loaded may be any that was stored.
static uint64_t reach_of(const Races *races, const Access *access)
{
    return access->places & races->loaded ? access->places | races->stored : access->places;
}

bool races_end(Interpreter *in)
{
    Races *races = &in->races;
    g_autoptr(GHashTable) stores = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) loads = g_ptr_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, races->accesses);
    for (Access *access; races->matters && g_hash_table_iter_next(&iterator, (gpointer *)&access, NULL);) {
        if (access->load)
            g_ptr_array_add(loads, access);
        else
            multimap_add(stores, GUINT_TO_POINTER(root_of(races, (guint)access->interval)), access);
    }
    bool again = false;
    EACH (Access, load, loads)
        EACH (Access, store,
              g_hash_table_lookup(stores, GUINT_TO_POINTER(root_of(races, (guint)load->interval))))
            if (reach_of(races, load) & reach_of(races, store))
                again |= g_hash_table_add(in->racy, (Node *)load->load);
    g_array_unref(races->intervals);
    g_hash_table_unref(races->accesses);
    g_hash_table_unref(races->bits);
    return again;
}
