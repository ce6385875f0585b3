// Puts the masks that no rule has blamed to the proof, and counts the outcome. The planner is the prover: a
// full mask is proved if it is the one that a migration would write.
#include "rules/proofs.h"

static bool is_counted(const Program *program, const Site *site)
{
    bool is_declared = site_means(program, site, MEANS_PROJECT | MEANS_DECLARATION) ||
                       g_hash_table_contains(program->macro_sites, site);
    return site->has_mask && !site->kept && site->span.file->named &&
           (site_means(program, site, MEANS_CUDA) || (!site->tentative && !is_declared));
}

static bool is_proved(const Demand *demand, const MaskRecord *record)
{
    if (demand->obstacle || demand->assumed || demand->doubt || demand->from_active_mask)
        return false;
    return record->suits_all || (mask_is_full(record) && demand->verdict == VERDICT_FULL);
}

GPtrArray *proofs_make(Program *program, const Lanes *lanes, const Masks *masks, GHashTable *blamed,
                       MaskCounts *counts)
{
    GPtrArray *demands = g_ptr_array_new_with_free_func(g_free);
    EACH (Site, site, program->sites->all) {
        if (!is_counted(program, site))
            continue;
        if (g_hash_table_contains(blamed, site))
            counts->faulty++;
        else if (!masks_record(masks, site))
            counts->unreached++;
        else
            g_ptr_array_add(demands,
                            g_memdup2(&(Demand){.site = site, .kind = DEMAND_PROVE}, sizeof(Demand)));
    }
    GPtrArray *unproved = g_ptr_array_new();
    g_autoptr(GHashTable) inline_files = g_hash_table_new(NULL, NULL);
    Planner *planner = planner_new(program, lanes, demands, inline_files);
    if (demands->len)
        planner_run(planner);
    EACH (Demand, demand, demands) {
        bool proved = is_proved(demand, masks_record(masks, demand->site));
        ++*(proved ? &counts->proved : &counts->unjudged);
        counts->stated +=
            proved && GPOINTER_TO_INT(g_hash_table_lookup(lanes->assumed, demand->site)) & ASSUMES_STATED;
        if (!proved)
            g_ptr_array_add(unproved, demand->site);
    }
    planner_free(planner);
    g_ptr_array_unref(demands);
    return unproved;
}
