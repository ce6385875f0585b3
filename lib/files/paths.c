// Arithmetic on paths. Only path_resolve looks at the disk.
#include "lib/files/paths.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

const char *path_below(const char *folder, const char *path)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    if (strncmp(folder, path, length) != 0)
        return NULL;
    if (path[length] == '/')
        return path + length + 1;
    return path[length] ? NULL : path + length;
}

char *path_relative(const char *folder, const char *path)
{
    GString *way = g_string_new(NULL);
    g_autofree char *shared = g_strdup(folder);
    const char *rest;
    while (!(rest = path_below(shared, path))) {
        char *parent = g_path_get_dirname(shared);
        g_free(shared);
        shared = parent;
        g_string_append(way, "../");
    }
    g_string_append(way, *rest ? rest : ".");
    return g_string_free(way, false);
}

char *path_resolve(const char *path)
{
    char resolved[PATH_MAX];
    if (realpath(path, resolved))
        return g_strdup(resolved);
    g_autofree char *parent = g_path_get_dirname(path);
    if (strcmp(parent, path) == 0)
        return g_canonicalize_filename(path, NULL);
    g_autofree char *real_parent = path_resolve(parent);
    g_autofree char *name = g_path_get_basename(path);
    return g_canonicalize_filename(name, real_parent);
}

bool path_has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && g_ascii_strcasecmp(dot + 1, extension) == 0;
}

// `reached[i]` says that the parts of the pattern so far match the first i names.
static void match_part(const char *part, char **names, guint count, bool *reached)
{
    if (strcmp(part, "**") == 0) {
        for (guint i = 0; i < count; i++)
            reached[i + 1] |= reached[i];
        return;
    }
    for (guint i = count; i > 0; i--)
        reached[i] = reached[i - 1] && fnmatch(part, names[i - 1], 0) == 0;
    reached[0] = false;
}

bool path_matches(const char *pattern, const char *path, bool is_folder)
{
    g_auto(GStrv) parts = g_strsplit(pattern, "/", -1);
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    guint count = g_strv_length(names);
    bool *reached = g_new0(bool, count + 1);
    reached[0] = true;

    const char *slash = strchr(pattern, '/');
    if (!slash || !slash[1])
        match_part("**", names, count, reached);
    for (char **part = parts; *part; part++)
        if (**part && strcmp(*part, ".") != 0)
            match_part(*part, names, count, reached);

    bool folders_only = g_str_has_suffix(pattern, "/");
    bool matches = false;
    for (guint i = 1; i <= count && *pattern; i++)
        matches |= reached[i] && (i < count || is_folder || !folders_only);
    g_free(reached);
    return matches;
}
