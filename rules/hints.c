#include "rules/hints.h"

typedef struct {
    const Demand *demand;
    const Function *kernel;
    const Node *test;
} Suspect;

static const Step *nearest_branch(const Step *route)
{
    while (route && route->kind != STEP_BRANCH)
        route = route->previous;
    return route;
}

// NULL unless the route starts at a kernel whose block is not known.
static const Function *kernel_without_block(const Step *route)
{
    const Function *kernel = NULL;
    for (; route->previous; route = route->previous)
        kernel = route->function;
    const int *size = route->shape.size;
    return kernel && kernel->declaration->is_kernel && !(size[0] && size[1] && size[2]) ? kernel : NULL;
}

// Adds none if some way to the site has a known block, and diverges all the same.
static void add_suspects(const Lanes *lanes, const Demand *demand, GArray *suspects)
{
    const guint before = suspects->len;
    EACH_ITEM (Visit, visit, (GArray *)g_hash_table_lookup(lanes->visits, demand->site)) {
        const Step *branch = nearest_branch(visit->route);
        if (!branch)
            continue;
        const Suspect suspect = {demand, kernel_without_block(visit->route), branch->node};
        if (!suspect.kernel || (branch->origin & (FROM_THREAD | FROM_DATA)) != FROM_THREAD) {
            g_array_set_size(suspects, before);
            return;
        }
        g_array_append_val(suspects, suspect);
    }
}

GHashTable *hints_at_blocks(Program *program, const Lanes *lanes, const GPtrArray *demands)
{
    g_autoptr(GArray) suspects = g_array_new(FALSE, FALSE, sizeof(Suspect));
    g_autoptr(GHashTable) kernels = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    EACH (Demand, demand, demands)
        if (demand->kind == DEMAND_MIGRATE && demand->verdict == VERDICT_COMPUTED &&
            g_hash_table_contains(lanes->visits, demand->site))
            add_suspects(lanes, demand, suspects);
    EACH_ITEM (Suspect, suspect, suspects)
        g_hash_table_add(kernels, (Function *)suspect->kernel);
    g_autoptr(GHashTable) diverging =
        suspects->len ? lanes_tests_diverging_in_usual_blocks(program, kernels) : NULL;
    GHashTable *hints = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    EACH_ITEM (Suspect, suspect, suspects) {
        const char *name = suspect->kernel->declaration->name;
        if (!g_hash_table_contains(diverging, suspect->test) &&
            !g_hash_table_contains(hints, suspect->demand) && g_hash_table_add(named, (char *)name))
            g_hash_table_insert(
                hints, (Demand *)suspect->demand,
                g_strdup_printf("if the rows of its blocks are whole warps, '%s' can do without a ballot: "
                                "state their size in .shflsync.ini, as in `[launches] %s = 256`",
                                name, name));
    }
    return hints;
}
