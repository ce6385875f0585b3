// A header may have any name, as Eigen's `Core` or a table in `ops.def`. Such a file joins the tree once a
// source includes a file of its name, or if it has no extension and opens as C does.
#include "lib/files/headers.h"
#include "lib/files/tree_state.h"

#include <stdio.h>

void note_included_names(Tree *tree, const GString *text)
{
    const char *end = text->str + text->len;
    for (const char *at = text->str; (at = memchr(at, '#', (size_t)(end - at)));) {
        at += 1 + strspn(at + 1, " \t");
        if (strncmp(at, "include", strlen("include")) != 0)
            continue;
        at += strcspn(at, "\"<\r\n");
        const size_t length = *at == '"' || *at == '<' ? strcspn(at + 1, "\">\r\n") : 0;
        g_autofree char *name = g_strdelimit(g_strndup(at + 1, length), "\\", '/');
        Language language;
        if (!length || (language_of(name, &language) && language == LANGUAGE_C_FAMILY) ||
            (*at == '<' && (is_standard_header(name) || is_system_header(name))))
            continue;
        g_mutex_lock(&tree->state->included_lock);
        g_hash_table_add(tree->state->included, g_path_get_basename(name));
        g_mutex_unlock(&tree->state->included_lock);
    }
}

bool is_header_without_extension(const char *path)
{
    char start[64] = "";
    FILE *file = strchr(strrchr(path, '/'), '.') ? NULL : fopen(path, "re");
    if (!file)
        return false;
    const size_t size = fread(start, 1, sizeof start - 1, file);
    (void)fclose(file);
    return g_regex_match_simple("^\\s*(//|/\\*|#(pragma|if|ifn?def|include|define|error)\\b)",
                                start + bom_length(start, size), G_REGEX_RAW, 0);
}

bool adopt_included_files(Tree *tree, bool may_name)
{
    TreeState *state = tree->state;
    const guint known = tree->files->len, news = g_hash_table_size(state->included) + state->others->len;
    if (news == state->weighed_for_adoption)
        return false;
    state->weighed_for_adoption = news;
    EACH_ITEM (OtherFile, other, state->others)
        if (g_hash_table_contains(state->included, strrchr(other->real, '/') + 1))
            tree_add(tree, other->real, other->shown, LANGUAGE_C_FAMILY, may_name && other->named);
    return tree->files->len > known;
}
