// Two runs differ if they leave different values in global memory. Which thread stores a value, and how
// often, is the code's own affair.
#include "lib/trial/comparison.h"

static Datum value_left(Block *block, const GlobalStore *store)
{
    return memory_load(block, &block->threads[store->thread], store->address,
                       (Expected){store->type, USED_AS_NUMBER});
}

static bool overlap(const Block *block, const GlobalStore *a, const GlobalStore *b)
{
    return a->address < b->address + b->type.bits / 8 && b->address < a->address + a->type.bits / 8 &&
           (block->plan.entry->is_kernel || a->thread == b->thread);
}

// The next store to the same place, from `*index` on; NULL if there is none.
static const GlobalStore *next_store(const Block *block, const GlobalStore *like, guint *index)
{
    while (*index < block->stores->len) {
        const GlobalStore *store = &g_array_index(block->stores, GlobalStore, (*index)++);
        if (overlap(block, store, like))
            return store;
    }
    return NULL;
}

static bool is_own_line_number(const GlobalStore *store)
{
    const Origin *origins[MAX_TRACE];
    for (unsigned i = spot_origins(store->spot, origins); i-- > 0;)
        if (origins[i]->line == low_bits(store->value.bits, store->type.bits))
            return true;
    return false;
}

// An edit moves lines, frames and functions.
static bool mean_the_same(const GlobalStore *a, const GlobalStore *b)
{
    const uint64_t left = low_bits(a->value.bits, a->type.bits),
                   right = low_bits(b->value.bits, b->type.bits);
    return a->address == b->address && a->type.bits == b->type.bits &&
           (left == right || (is_own_line_number(a) && is_own_line_number(b)) ||
            (in_window(left, LOCAL_WINDOW) && in_window(right, LOCAL_WINDOW)) ||
            (in_window(left, FUNCTIONS_BASE) && in_window(right, FUNCTIONS_BASE)));
}

static char *value_text(const GlobalStore *store)
{
    const DataType type = store->type;
    if (type_is_float(type) && type.parts == 1)
        return g_strdup_printf("%.*g", type.bits == 64 ? 17 : 9, float_decoded(store->value.bits, type));
    return g_strdup_printf("%" G_GINT64_FORMAT,
                           (int64_t)extended(store->value.bits, (DataType){TYPE_SIGNED, type.bits, 1}));
}

static void add_store(Witness *witness, const Block *block, const GlobalStore *store, const char *version,
                      const char *value)
{
    const Party party = {ROLE_STORES, store->thread / WARP_SIZE, 1U << store->thread % WARP_SIZE, 0,
                         store->spot};
    witness_add_party(witness, block->code, &party, g_strdup_printf("the %s code stores %s", version, value));
}

// One of the two stores may be missing.
static Fault *describe(const Block *before, const GlobalStore *old, const Block *after,
                       const GlobalStore *new)
{
    const char *end = after->plan.lanes_are_alone ? ", if `__activemask()` names only its caller"
                      : before->end == after->end ? ""
                      : after->end == END_TRAPPED ? "; the new code traps"
                                                  : "; only the old code came to its end";
    const GlobalStore *shown = new ? new : old;
    g_autofree char *place = input_address_text(&before->plan, shown->address);
    g_autofree char *new_value = new ? value_text(new) : g_strdup("nothing");
    g_autofree char *old_value = old ? value_text(old) : g_strdup("nothing");
    Fault *fault = g_new(Fault, 1);
    *fault = (Fault){.kind = FAULT_DIFFERENCE,
                     .message = g_strdup_printf("thread %u stores %s in %s, where the old code stores %s%s",
                                                shown->thread, new_value, place, old_value, end),
                     .witness = witness_of_run(after)};
    if (new)
        add_store(fault->witness, after, new, "new", new_value);
    if (old)
        add_store(fault->witness, before, old, "old", old_value);
    return fault;
}

static Fault *first_difference_at(const Block *before, const Block *after, const GlobalStore *place)
{
    for (guint i = 0, k = 0;;) {
        const GlobalStore *old = next_store(before, place, &i), *new = next_store(after, place, &k);
        if (!old && !new)
            return NULL;
        if (!old || !new || !mean_the_same(old, new))
            return describe(before, old, after, new);
    }
}

// Other groups of lanes add in another order, and so round otherwise.
Fault *difference_between(Block *before, Block *after, bool skips_undefined)
{
    const GArray *logs[] = {before->stores, after->stores};
    before->bytes = after->bytes = 0; // looking at the results takes pages too
    for (size_t i = 0; i < G_N_ELEMENTS(logs); i++)
        EACH_ITEM (GlobalStore, store, logs[i]) {
            const Datum old = value_left(before, store);
            if (old.bits == value_left(after, store).bits || (skips_undefined && old.mark >= MARK_ABSENT) ||
                (after->plan.lanes_are_alone && type_is_float(store->type)))
                continue;
            Fault *fault = first_difference_at(before, after, store);
            if (fault)
                return fault;
        }
    return NULL;
}
