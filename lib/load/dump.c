// SHFLSYNC_DUMP=tokens prints each build's stream; `builds` one line for each; `closure` its items;
// `choices` the #if chains that bear on it.
#include "lib/load/choices.h"

void dump_build(const Closure *closure, bool parsed)
{
    const Stream *stream = closure->stream;
    unsigned given = 0;
    for (uint32_t at = 0; at < stream->count && parsed; at++)
        given += !(closure->slice.marks[at] & MARK_OMITTED);
    if (parsed && dump_is_wanted("tokens"))
        stream_dump(stream, stderr);
    if (dump_is_wanted("builds") || dump_is_wanted("closure"))
        g_printerr("build of %s: %u tokens, %u parsed%s%s\n", stream->main->path, stream->count,
                   parsed ? given : 0, closure->ends_at_launches ? ", as written" : "",
                   parsed ? "" : ", nothing new");
    EACH (Item, item, dump_is_wanted("closure") ? closure->index->items : NULL) {
        const ItemFacts *facts = facts_of(&closure->slice, item);
        if (!facts->parsed && !facts->on_path)
            continue;
        const Piece *start = piece_seen_from(stream, piece_at(stream, item->first), 0);
        g_printerr(
            "  %s%s:%u: %s:", item->parent ? "  " : "",
            start->outline->file ? start->outline->file->path : "",
            start->outline->file ? source_position(start->outline->file, piece_token(start)->offset).line : 0,
            !facts->on_path                              ? "needed"
            : closure->mentioned[item->id].is_launcher   ? "launcher"
            : closure->mentioned[item->id].leads_to_site ? "on a path"
                                                         : "beside a path");
        EACH (const char, name, item->defines)
            g_printerr(" %s", name);
        if (closure->mentioned[item->id].raised_by)
            g_printerr(" (through %s)", closure->mentioned[item->id].raised_by);
        if (closure->mentioned[item->id].needed_by)
            g_printerr(" (for #%u)", closure->mentioned[item->id].needed_by->id);
        g_printerr(" #%u, %u tokens%s", item->id,
                   (facts->extent == TAKE_BODY || item->kind == ITEM_OTHER ? item->last
                                                                           : MIN(item->body, item->last)) -
                       item->first,
                   facts->is_complete ? " (complete)" : "");
        g_printerr("%s%s%s%s\n", facts->is_lowered ? " (lowered)" : "",
                   facts->is_variant ? " (has variants)" : "",
                   facts->incomplete ? " (has unseen variants)" : "",
                   slice_marked(&closure->slice, item->first, item->last, MARK_UNSURE) ? " (unsure)" : "");
    }
}

void dump_choice(const Closure *closure, const char *occasion, const Choice *choice)
{
    if (!dump_is_wanted("choices"))
        return;
    const Outline *outline = choice->arms->outline;
    const Arm *arm = arm_at(outline, choice->arms->arm);
    g_autofree char *line = tokens_spelling(outline, arm->hash, arm->body - 1);
    g_printerr("%s in %s: %s:%u: %s (it reshapes %u functions%s)\n", occasion, closure->stream->main->path,
               outline->file->path, source_position(outline->file, token_at(outline, arm->hash)->offset).line,
               line, choice->reshapes->len, choice->calls ? ", and may call one" : "");
}
