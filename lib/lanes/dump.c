// SHFLSYNC_DUMP=lanes prints each place on the way to a site where a warp may diverge.
#include "lib/model/dump.h"

#include "lib/lanes/lanes.h"

typedef struct {
    const Lanes *lanes;
    const Function *function;
} Listing;

static bool dump_if_diverging(Node *node, void *context)
{
    const Listing *listing = context;
    const Stream *stream = function_stream(listing->function);
    g_autofree char *place = lanes_diverge(listing->lanes, node) ? dump_place(stream, node->at) : NULL;
    if (place)
        g_printerr("diverges: %s, in %s of %s\n", place, listing->function->declaration->name,
                   stream->main->path);
    return true;
}

void dump_lanes(const Lanes *lanes)
{
    EACH (Routine, routine, dump_is_wanted("lanes") ? lanes->program->routines : NULL)
        EACH (Function, function, routine->reaches_site ? routine->functions : NULL)
            function_walk(function, dump_if_diverging, &(Listing){lanes, function});
}
