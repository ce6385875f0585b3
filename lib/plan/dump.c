// SHFLSYNC_DUMP=plan prints each function that needs a mask, where that mask comes from, and its changes.
#include "lib/model/dump.h"

#include "lib/plan/planner.h"

static void dump_change(const Change *change)
{
    g_autofree char *place = dump_place(change->stream, change->first);
    g_autofree char *both = g_strconcat(change->before, " ... ", change->after, NULL);
    g_printerr("  %s: %s\n", place,
               g_strdelimit(both, NAME_START NAME_END NAME_DECLARED SPLIT_HELPER "\n", ' '));
}

void dump_plan(const Planner *p)
{
    EACH (Routine, routine, dump_is_wanted("plan") ? p->program->routines : NULL) {
        const RoutinePlan *plan = g_hash_table_lookup(p->plans, routine);
        if (!plan || !plan->is_wanted)
            continue;
        const Signature *signature = g_hash_table_lookup(p->signatures, family_of(routine->declaration));
        g_autofree char *place = dump_place(routine->declaration->module->stream, routine->declaration->at);
        g_printerr("plan of %s at %s: %s\n", routine->declaration->name, place,
                   plan->obstacle                       ? plan->obstacle->reason
                   : plan->runs_in_place                ? "captures its mask"
                   : signature && signature->takes_mask ? "takes a mask"
                   : plan->assumed                      ? "whole warps are assumed"
                                                        : "whole warps");
        EACH (Change, change, plan->changes)
            dump_change(change);
    }
}
