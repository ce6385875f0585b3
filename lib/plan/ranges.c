// A range-based `for` has no test to vote on, so it is written out as the language defines it.
#include "lib/plan/planner.h"

static bool can_be_written_out(const Flow *loop, Use use)
{
    const Stream *stream = function_stream(use.function);
    const Node *node = use.node;
    const Declaration *declaration = use.function->declaration;
    const Piece *open = piece_at(stream, node->open), *close = piece_at(stream, node->close);
    for (uint32_t at = open->token; open->outline == close->outline && at < close->token; at++)
        if (token_at(open->outline, at)->in_directive)
            return false;
    // The range would outlive the loop, which only a destructor could tell.
    return node->has_member_range && !declaration->is_template && !declaration->is_lambda &&
           !declaration->module->has_destructors && !open->outermost && !close->outermost &&
           !loop->parts[PART_INIT]->needs && loop->parts[PART_BODY]->kids->len && !may_be_bypassed(loop) &&
           piece_find(stream, node->open + 1, node->close, ";") == node->close &&
           piece_next_comma(stream, node->kids[PART_TEST]->first, node->close) == node->close;
}

bool range_can_be_written_out(const Flow *loop)
{
    EACH_ITEM (Use, use, loop->tests)
        if (!can_be_written_out(loop, *use))
            return false;
    return true;
}

void range_write_out(Planner *p, Flow *loop, const char *mask)
{
    Use first = flow_use(loop);
    uint32_t colon = first.node->kids[PART_TEST]->first - 1;
    g_autofree char *element = stream_quote(function_stream(first.function), first.node->open + 1, colon - 1);
    g_autofree char *elements =
        stream_quote(function_stream(first.function), colon + 1, first.node->close - 1);
    const char *range = fresh_name(p, NULL, "range"), *cursor = fresh_name(p, NULL, "cursor"),
               *end = fresh_name(p, NULL, "range_end");
    Lines *before = lines_of(p, loop), *inside = lines_of(p, loop->parts[PART_BODY]->kids->pdata[0]);
    g_string_append_printf(before->before, "auto &&%s = %s;\nauto %s = %s.begin();\nauto %s = %s.end();\n",
                           range, elements, cursor, range, end, range);
    g_string_append_printf(inside->before, "%s = *%s;\n", element, cursor);
    before->declared++;
    inside->declared++;
    EACH_ITEM (Use, use, loop->spellings)
        replace_pieces(p, *use, use->node->open, use->node->close, loop,
                       plan_text(p, "(; " LOOP_HELPER "(%s, %s != %s); ++%s)", mask, cursor, end, cursor));
}
