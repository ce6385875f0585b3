// The header goes into the deepest folder that holds all its users, and is included by a relative path, so
// that no build file has to know of it.
#include "lib/port/header.h"
#include "lib/edit/layout.h"
#include "lib/files/paths.h"

#define TITLE "// Stand-ins for what newer CUDA toolkits have removed."

// A build without CUDA may read a file that includes it.
static const char opening[] = TITLE " Older toolkits use their own.\n"
                                    "#pragma once\n"
                                    "\n"
                                    "#ifdef __has_include\n"
                                    "#if __has_include(<cuda_runtime.h>)\n"
                                    "#include <cuda_runtime.h>\n"
                                    "#endif\n"
                                    "#endif\n";

void header_need(Port *port, Finding *finding, Hit use, const char *part)
{
    if (!finding)
        return;
    g_array_append_val(port->needs, ((Need){finding, use, part}));
    finding->fixed = true;
}

bool header_is_ours(const SourceFile *file)
{
    return file && file->text && g_str_has_prefix(file->text + bom_length(file->text, file->size), TITLE);
}

static bool holds_part(const char *text, const char *part)
{
    return memmem(text, strlen(text), part, strcspn(part, "\n"));
}

bool header_reaches(Port *port, SourceFile *file, const char *part)
{
    g_autoptr(GPtrArray) below = sources_below(port->sources, file);
    EACH (SourceFile, one, below)
        if (header_is_ours(one) && holds_part(one->text, part))
            return true;
    return false;
}

static SourceFile *find_header(Port *port)
{
    Tree *tree = port->sources->tree;
    EACH (SourceFile, file, tree->files)
        if (file->named && header_is_ours(file))
            return file;
    g_autofree char *folder = NULL;
    EACH_ITEM (Need, need, port->needs) {
        const char *path = need->use.outline->file->real_path;
        while (!folder || !path_below(folder, path)) {
            g_autofree char *inner = folder;
            folder = g_path_get_dirname(inner ? inner : path);
        }
    }
    // Of several named folders, one that holds a header is the likeliest to be shared.
    for (int units_too = 0; units_too < 2; units_too++) {
        EACH_ITEM (Need, need, port->needs) {
            const SourceFile *user = need->use.outline->file;
            if (tree_is_inside_named_paths(tree, folder) ||
                (!units_too && (user->cuda_name || is_host_unit(user))))
                continue;
            g_free(folder);
            folder = g_path_get_dirname(user->real_path);
        }
    }
    const char *path = port_text(port, "%s/cuda_legacy.h", folder);
    for (int number = 2; g_file_test(path, G_FILE_TEST_EXISTS); number++)
        path = port_text(port, "%s/cuda_legacy%d.h", folder, number);
    return tree_file_to_create(tree, path, NULL);
}

// Whether a line in that arm, before the token, comes before all uses in every build.
static bool serves(const Port *port, const Outline *outline, uint32_t token)
{
    EACH_ITEM (Need, need, port->needs)
        if (need->use.outline == outline &&
            (need->use.token < token || !arm_within(outline, token_at(outline, need->use.token)->arm,
                                                    token_at(outline, line_after(outline, token) - 1)->arm)))
            return false;
    return true;
}

static void include_header(Port *port, const Need *need, SourceFile *header)
{
    const Outline *outline = need->use.outline;
    size_t first_use = SIZE_MAX, place = 0;
    EACH_ITEM (Need, other, port->needs)
        if (other->use.outline == outline)
            first_use = MIN(first_use, hit_span(other->use).offset);
    // The file's macros, such as `width`, must not reach it. nvcc has read the toolkit's headers by then
    // anyway.
    EACH (Macro, macro, outline->macros)
        if (outline->file->cuda_name && macro->body < macro->end)
            first_use = MIN(first_use, token_at(outline, macro->name)->offset);
    EACH (Include, line, outline->includes) {
        if (!line->name || !serves(port, outline, line->hash))
            continue;
        if (sources_include(port->sources, outline->file, line->name, line->quoted, NULL) == header)
            return;
        uint32_t code = line->hash;
        while (token_at(outline, code)->in_directive)
            code++;
        if (bracket_around(outline, code) == NOWHERE && token_at(outline, line->hash)->offset < first_use)
            place = MAX(place, next_line_after(outline, line_after(outline, line->hash) - 1));
    }
    g_autofree char *folder = g_path_get_dirname(outline->file->real_path);
    g_autofree char *path = path_relative(folder, header->real_path);
    const bool is_alone = !place;
    place = place ? place : top_of_file(outline, first_use);
    port_edit(port, need->finding, place, 0,
              port_text(port, "#include \"%s\"\n%s", path,
                        is_alone && !strchr("\r\n", outline->text[place]) ? "\n" : ""));
    // Before any other edit at that place.
    const PortEdit line = g_array_index(port->edits, PortEdit, port->edits->len - 1);
    g_array_prepend_val(g_array_set_size(port->edits, port->edits->len - 1), line);
}

void header_write(Port *port, GPtrArray *edits)
{
    SourceFile *header = port->needs->len ? find_header(port) : NULL;
    if (!header) {
        EACH_ITEM (Need, need, port->needs)
            port_withdraw(need->finding, "it needs a new header, so name its folder");
        return;
    }
    g_autoptr(GString) all = g_string_new(header->size ? header->text : opening);
    g_autoptr(GHashTable) users = g_hash_table_new(NULL, NULL);
    EACH_ITEM (Need, need, port->needs) {
        if (!need->finding->fixed)
            continue;
        if (!holds_part(all->str, need->part))
            g_string_append_printf(all, "\n%s", need->part);
        if (g_hash_table_add(users, need->use.outline))
            include_header(port, need, header);
    }
    if (!g_hash_table_size(users) || all->len == header->size)
        return;
    g_string_erase(all, 0, (gssize)header->size);
    g_string_replace(all, "\n", line_end_in(header->text, 0), 0);
    edits_add(edits, header, (Edit){header->size, 0, all->str});
}
