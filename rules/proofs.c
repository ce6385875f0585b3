// Puts the masks that no rule has blamed to the proof, and counts the outcome. The planner is the prover: a
// mask is proved if it is the one that a migration would write.
#include "rules/proofs.h"

// Its mask is whatever its caller's is, and that is judged at the sites that use it.
static bool is_in_voting_helper(const Program *program, const Site *site)
{
    const GArray *uses = g_hash_table_lookup(program->site_uses, site);
    return uses && uses->len && is_voting_helper(g_array_index(uses, Use, 0).function->declaration->name);
}

static bool is_counted(const Program *program, const Site *site)
{
    bool is_declared = site_means(program, site, MEANS_PROJECT | MEANS_DECLARATION) ||
                       g_hash_table_contains(program->macro_sites, site);
    return site->has_mask && !site->kept && site->span.file->named && !is_in_voting_helper(program, site) &&
           (site_means(program, site, MEANS_CUDA) || (!site->tentative && !is_declared));
}

// NULL if it is proved.
static char *lack_of_proof(const Planner *planner, const Demand *demand, const MaskRecord *record)
{
    if (demand->obstacle || demand->doubt)
        return g_strdup((demand->obstacle ? demand->obstacle : demand->doubt)->reason);
    if (demand->assumed)
        return is_probe(demand->assumed)
                   ? g_strdup("nothing in the tree uses its macro")
                   : g_strdup_printf("nothing in the tree calls '%s'", demand->assumed->name);
    if (record->suits_all || (mask_is_full(record) && demand->verdict == VERDICT_FULL) ||
        planner_finds_mask_in_place(planner, demand))
        return NULL;
    return g_strdup(mask_is_full(record) ? "a test on the way is not proved uniform"
                                         : "its mask is not known to name the lanes that arrive");
}

GHashTable *proofs_make(Program *program, const Lanes *lanes, const Masks *masks, GHashTable *blamed,
                        MaskCounts *counts)
{
    GHashTable *unproved = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    GPtrArray *demands = g_ptr_array_new_with_free_func(g_free);
    EACH (Site, site, program->sites->all) {
        if (!is_counted(program, site))
            continue;
        if (g_hash_table_contains(blamed, site))
            counts->faulty++;
        else if (!masks_record(masks, site))
            counts->unreached +=
                g_hash_table_insert(unproved, site, g_strdup("no path that was analysed leads here"));
        else
            g_ptr_array_add(demands,
                            g_memdup2(&(Demand){.site = site, .kind = DEMAND_PROVE}, sizeof(Demand)));
    }
    g_autoptr(GHashTable) inline_files = g_hash_table_new(NULL, NULL);
    Planner *planner = planner_new(program, lanes, demands, inline_files);
    if (demands->len)
        planner_run(planner);
    dump_plan(planner);
    EACH (Demand, demand, demands) {
        char *reason = lack_of_proof(planner, demand, masks_record(masks, demand->site));
        const bool proved = !reason;
        const MaskRecord *record = masks_record(masks, demand->site);
        const bool is_tested = record->has_run && !masks_lanes_may_lack(masks, record);
        ++*(proved ? &counts->proved : is_tested ? &counts->tested : &counts->unjudged);
        counts->stated +=
            proved && GPOINTER_TO_INT(g_hash_table_lookup(lanes->assumed, demand->site)) & ASSUMES_STATED;
        if (!proved)
            g_hash_table_insert(unproved, demand->site, reason);
    }
    planner_free(planner);
    g_ptr_array_unref(demands);
    return unproved;
}
