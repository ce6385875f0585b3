// The strips are drawn as `explain` draws lanes: a column for each, in groups of eight.
#include "lib/report/witness.h"

enum { WARP_SIZE = 32, LANES_IN_GROUP = 8, SHOWN_BYTES = 90 };

static char *launch_text(const Witness *witness)
{
    const int *block = witness->block;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s<<<%u, ", witness->kernel, witness->grid);
    if (block[2] > 1)
        g_string_append_printf(text, "dim3(%d, %d, %d)", block[0], block[1], block[2]);
    else if (block[1] > 1)
        g_string_append_printf(text, "dim3(%d, %d)", block[0], block[1]);
    else
        g_string_append_printf(text, "%d", block[0]);
    g_string_append(text, ">>>(");
    for (guint i = 0; i < witness->arguments->len; i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "", (char *)witness->arguments->pdata[i]);
    g_string_append_c(text, ')');
    if (witness->grid > 1)
        g_string_append_printf(text, ", block %u", witness->block_index);
    g_string_append_printf(text, ", with %s in memory", witness->memory);
    return g_string_free(text, false);
}

static void add_strip(Page *page, const Witness *witness, const LaneGroup *group)
{
    const int existing =
        witness->block[0] * witness->block[1] * witness->block[2] - (int)group->warp * WARP_SIZE;
    page_add(page, STYLE_PLAIN, "  warp %-2u", group->warp);
    for (int lane = 0; lane < WARP_SIZE; lane++) {
        if (lane % LANES_IN_GROUP == 0)
            page_add(page, STYLE_PLAIN, " ");
        if (group->lanes >> lane & 1)
            page_add(page, STYLE_WARNING, "#");
        else
            page_add(page, STYLE_PLAIN, lane < existing ? "." : "-");
    }
    page_add(page, STYLE_PLAIN, "  %s", group->action);
    page_newline(page);
}

static const char *step_path(const SourceStep *step)
{
    return step->span.file ? step->span.file->path : step->file;
}

static unsigned step_line(const SourceStep *step)
{
    return step->span.file ? source_position(step->span.file, step->span.offset).line : step->line;
}

static void add_step(Page *page, const SourceStep *step, bool is_caller)
{
    page_add(page, STYLE_PLAIN, "          %s ", is_caller ? "from" : "  at");
    page_add(page, STYLE_BOLD, "%s:%u", step_path(step), step_line(step));
    if (step->span.file) {
        const Position at = source_position(step->span.file, step->span.offset);
        g_autofree char *line = g_strndup(step->span.file->text + at.line_start, at.line_end - at.line_start);
        g_strstrip(line);
        page_add(page, STYLE_PLAIN, ": %.*s%s", SHOWN_BYTES, line, strlen(line) > SHOWN_BYTES ? "..." : "");
    }
    page_newline(page);
}

void witness_show(const Witness *witness, Page *page)
{
    g_autofree char *launch = launch_text(witness);
    page_add(page, STYLE_NOTE, "  witness: ");
    page_add(page, STYLE_PLAIN, "%s", launch);
    page_newline(page);
    page_add(page, STYLE_PLAIN, "  lane    0        8        16       24");
    page_newline(page);
    EACH (LaneGroup, group, witness->groups) {
        add_strip(page, witness, group);
        for (guint i = 0; i < group->trace->len; i++)
            add_step(page, &g_array_index(group->trace, SourceStep, i), i > 0);
    }
}

char *witness_text(const Witness *witness)
{
    Page page = page_new(false);
    witness_show(witness, &page);
    return g_strchomp(g_string_free(page.text, false));
}

char *lane_group_text(const LaneGroup *group)
{
    return g_strdup_printf("warp %u, lanes 0x%08x: %s", group->warp, group->lanes, group->action);
}

static json_t *group_json(const LaneGroup *group)
{
    json_t *lanes = json_array(), *trace = json_array();
    for (int lane = 0; lane < WARP_SIZE; lane++)
        if (group->lanes >> lane & 1)
            json_array_append_new(lanes, json_integer(lane));
    EACH_ITEM (SourceStep, step, group->trace)
        json_array_append_new(
            trace, json_pack("{so si}", "file", json_text(step_path(step)), "line", step_line(step)));
    return json_pack("{si so so so}", "warp", group->warp, "lanes", lanes, "action", json_text(group->action),
                     "trace", trace);
}

json_t *witness_json(const Witness *witness)
{
    json_t *arguments = json_array(), *groups = json_array();
    EACH (char, argument, witness->arguments)
        json_array_append_new(arguments, json_text(argument));
    EACH (LaneGroup, group, witness->groups)
        json_array_append_new(groups, group_json(group));
    return json_pack("{so s[iii] si si so ss so}", "kernel", json_text(witness->kernel), "block",
                     witness->block[0], witness->block[1], witness->block[2], "grid", witness->grid,
                     "block_index", witness->block_index, "arguments", arguments, "memory", witness->memory,
                     "groups", groups);
}
