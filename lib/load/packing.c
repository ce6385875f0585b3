#include "lib/load/packing.h"

Packing packing_new(Sources *sources, const PlannedPass *base, const GPtrArray *choices)
{
    return (Packing){sources,
                     base,
                     planned_pass_copy(base),
                     choices,
                     g_hash_table_new(NULL, NULL),
                     g_hash_table_new(NULL, NULL)};
}

void packing_clear(Packing *packing)
{
    planned_pass_free(packing->planned);
    g_hash_table_unref(packing->settled);
    g_hash_table_unref(packing->switched);
}

static void force(PlannedPass *planned, Place chain, guint outcome)
{
    for (uint32_t arm = chain.token; arm; arm = arm_at(chain.outline, arm)->next, outcome--) {
        g_hash_table_add(outcome ? planned->pass.dropped : planned->pass.forced, arm_at(chain.outline, arm));
        g_hash_table_remove(outcome ? planned->pass.forced : planned->pass.dropped,
                            arm_at(chain.outline, arm));
    }
}

static guint outcome_of_arm(const Outline *outline, uint32_t arm)
{
    guint outcome = 0;
    while ((arm = arm_at(outline, arm)->previous))
        outcome++;
    return outcome;
}

static bool allows(const Packing *packing, Outline *outline, uint32_t first, guint outcome)
{
    const guint chosen = GPOINTER_TO_UINT(g_hash_table_lookup(packing->settled, arm_at(outline, first)));
    return !chosen || chosen == outcome + 1;
}

static void settle(Packing *packing, Outline *outline, uint32_t first, guint outcome)
{
    if (!allows(packing, outline, first, outcome))
        return;
    g_hash_table_insert(packing->settled, arm_at(outline, first), GUINT_TO_POINTER(outcome + 1));
    force(packing->planned, (Place){outline, first}, outcome);
}

void packing_add(Packing *packing, const Choice *choice, guint outcome)
{
    const ArmVisit *arm = &choice->arms[MIN(outcome, choice->count - 1)];
    Outline *outline = arm->outline;
    const WorldSet allowed =
        (outcome < choice->count ? arm_worlds : chain_skipping_worlds)(packing->sources, outline, arm->arm);
    bool fits = (allowed & packing->planned->worlds || !g_hash_table_size(packing->settled)) &&
                allows(packing, outline, choice->arms->arm, outcome);
    for (uint32_t outer = arm_at(outline, arm->arm)->parent; outer; outer = arm_at(outline, outer)->parent)
        fits &= allows(packing, outline, arm_group(outline, outer), outcome_of_arm(outline, outer));
    if (!fits)
        return;
    planned_pass_narrow(packing->planned, allowed);
    for (uint32_t outer = arm_at(outline, arm->arm)->parent; outer; outer = arm_at(outline, outer)->parent)
        settle(packing, outline, arm_group(outline, outer), outcome_of_arm(outline, outer));
    settle(packing, outline, choice->arms->arm, outcome);
    // What the arm uses is often declared, and what it opens is often closed, under the same condition.
    EACH (Choice, other, packing->choices)
        if (other->tested->len && choice->tested->len &&
            other->tested->pdata[0] == choice->tested->pdata[0] && choices_ask_the_same(choice, other))
            settle(packing, other->arms->outline, other->arms->arm, outcome);
    const bool switches = outcome != choice_outcome(choice);
    EACH (const char, name, choice->tested)
        g_hash_table_insert(packing->switched, (char *)name, GINT_TO_POINTER(switches));
    if (choice->only_switch && switches)
        planned_pass_toggle(packing->planned, packing->base, choice->only_switch);
}

bool packing_admits(const Packing *packing, const Choice *choice, guint outcome)
{
    gpointer switched;
    EACH (const char, name, choice->tested)
        if (g_hash_table_lookup_extended(packing->switched, name, NULL, &switched) &&
            GPOINTER_TO_INT(switched) != (outcome != choice_outcome(choice)))
            return false;
    return allows(packing, choice->arms->outline, choice->arms->arm, outcome);
}
