// SHFLSYNC_DUMP=tokens prints each build's stream; `builds` one line for each; `closure` its items;
// `choices` the #if chains that bear on it.
#include "lib/load/choices.h"

void dump_build(const Closure *closure, bool parsed)
{
    const Stream *stream = closure->stream;
    if (parsed && dump_is_wanted("tokens"))
        stream_dump(stream, stderr);
    if (dump_is_wanted("builds") || dump_is_wanted("closure"))
        g_printerr("build of %s: %u tokens, %zu needed%s\n", stream->main->path, stream->count, closure->size,
                   parsed ? "" : ", nothing new");
    EACH (Item, item, dump_is_wanted("closure") ? closure->index->items : NULL) {
        const ItemFacts *facts = facts_of(&closure->slice, item);
        if (!facts->parsed)
            continue;
        g_printerr("  %s%s", item->parent ? "  " : "", facts->on_path ? "on a path:" : "needed:");
        EACH (const char, name, item->defines)
            g_printerr(" %s", name);
        if (closure->mentioned[item->id].raised_by)
            g_printerr(" (through %s)", closure->mentioned[item->id].raised_by);
        g_printerr("%s%s%s\n", facts->is_variant ? " (has variants)" : "",
                   facts->incomplete ? " (has unseen variants)" : "",
                   slice_marked(&closure->slice, item->first, item->last, MARK_UNSURE) ? " (unsure)" : "");
    }
}

void dump_choices(const Closure *closure, const GPtrArray *choices)
{
    EACH (Choice, choice, dump_is_wanted("choices") ? choices : NULL) {
        const Outline *outline = choice->arms->outline;
        const Arm *arm = arm_at(outline, choice->arms->arm);
        g_autofree char *line = tokens_spelling(outline, arm->hash, arm->body - 1);
        g_printerr("choice in %s: %s:%u: %s\n", closure->stream->main->path, outline->file->path,
                   source_position(outline->file, token_at(outline, arm->hash)->offset).line, line);
    }
}
