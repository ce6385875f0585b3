// Which files an #include may mean. One that is found beside its includer or on the include path is certain.
// Failing that it is inferred from the tree, and then every file whose path ends that way is a candidate.
#include "lib/pp/search.h"

static SourceFile *file_under(Sources *sources, const char *folder, const char *name)
{
    // After a symlinked folder, the system takes `..` from the link's target.
    g_autofree char *joined = g_build_filename(g_path_is_absolute(name) ? "/" : folder, name, NULL);
    g_autofree char *path = g_canonicalize_filename(name, folder);
    SourceFile *file = strstr(joined, "/../") ? tree_file_at(sources->tree, joined) : NULL;
    return file ? file : tree_file_at(sources->tree, path);
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

// In any letter case. May be NULL.
static const GPtrArray *files_named(Sources *sources, const char *name)
{
    tree_add_surroundings(sources->tree);
    while (sources->indexed_by_name < sources->tree->files->len) {
        SourceFile *file = sources->tree->files->pdata[sources->indexed_by_name++];
        g_autofree char *key = g_ascii_strdown(base_name(file->real_path), -1);
        GPtrArray *files = g_hash_table_lookup(sources->by_base_name, key);
        if (!files)
            g_hash_table_insert(sources->by_base_name, g_steal_pointer(&key), files = g_ptr_array_new());
        g_ptr_array_add(files, file);
    }
    g_autofree char *key = g_ascii_strdown(base_name(name), -1);
    return g_hash_table_lookup(sources->by_base_name, key);
}

static size_t shared_prefix(const char *a, const char *b)
{
    size_t length = 0;
    for (size_t i = 0; a[i] && a[i] == b[i]; i++)
        length = a[i] == '/' ? i : length;
    return length;
}

typedef struct {
    Sources *sources;
    const SourceFile *from;
    const char *name;
    GPtrArray *found; // SourceFile *, the likeliest first
} Inference;

// Only the folder of the likeliest is noted for nvcc.
static void infer_under(Inference *inference, const char *folder)
{
    GPtrArray *folders = inference->sources->include_dirs;
    SourceFile *file = file_under(inference->sources, folder, inference->name);
    if (!file || file == inference->from || g_ptr_array_find(inference->found, file, NULL))
        return;
    if (!inference->found->len && !g_ptr_array_find_with_equal_func(folders, folder, g_str_equal, NULL))
        g_ptr_array_add(folders, g_strdup(folder));
    g_ptr_array_add(inference->found, file);
}

// If `path` ends with the first `length` bytes of the name, tries the folder before them.
static void infer_from_ending(Inference *inference, const char *path, size_t length)
{
    size_t size = strlen(path);
    if (size <= length || path[size - length - 1] != '/' ||
        strncmp(path + size - length, inference->name, length) != 0)
        return;
    g_autofree char *folder = g_strndup(path, MAX(size - length - 1, 1));
    infer_under(inference, folder);
}

static gint nearest_first(gconstpointer a, gconstpointer b, gpointer from)
{
    const char *left = (*(SourceFile *const *)a)->real_path, *right = (*(SourceFile *const *)b)->real_path;
    return (gint)shared_prefix(right, from) - (gint)shared_prefix(left, from);
}

static bool ends_in_any_case(const char *path, const char *ending)
{
    return strlen(path) >= strlen(ending) &&
           g_ascii_strcasecmp(path + strlen(path) - strlen(ending), ending) == 0;
}

// As typed on Windows.
static void infer_in_any_case(Inference *inference, const GPtrArray *namesakes)
{
    g_autofree char *folder = g_path_get_dirname(inference->from->real_path);
    g_autofree char *beside = g_canonicalize_filename(inference->name, folder);
    g_autofree char *ending = g_strconcat("/", inference->name, NULL);
    const char *endings[] = {beside, ending};
    for (size_t i = 0; i < G_N_ELEMENTS(endings) && !inference->found->len; i++)
        EACH (SourceFile, file, namesakes)
            if (file != inference->from && ends_in_any_case(file->real_path, endings[i]))
                g_ptr_array_add(inference->found, file);
}

static void infer(Inference *inference)
{
    Sources *sources = inference->sources;
    const char *name = inference->name;
    g_autofree char *folder = g_path_get_dirname(inference->from->real_path);
    for (size_t root = strlen(sources->tree->root); strlen(folder) >= MAX(root, 2);
         *strrchr(folder, '/') = '\0')
        infer_under(inference, folder);
    g_autoptr(GPtrArray) namesakes = g_ptr_array_new();
    const GPtrArray *named = files_named(sources, name);
    EACH (SourceFile, file, named)
        g_ptr_array_add(namesakes, file);
    g_ptr_array_sort_with_data(namesakes, nearest_first, inference->from->real_path);
    EACH (SourceFile, file, namesakes)
        infer_from_ending(inference, file->real_path, strlen(name));
    EACH (char, link, sources->tree->links)
        for (size_t length = 1; name[length - 1]; length++)
            if (name[length] == '/' || !name[length])
                infer_from_ending(inference, link, length);
    if (!inference->found->len && !is_system_header(name))
        infer_in_any_case(inference, namesakes);
}

// #include_next goes on after the folder in which the including file was found.
static guint first_folder_after(Sources *sources, const SourceFile *from, const char *name,
                                const BuildFlags *flags)
{
    for (guint i = 0; i < flags->include_dirs->len; i++)
        if (file_under(sources, flags->include_dirs->pdata[i], name) == from)
            return i + 1;
    return 0;
}

static void find(Inference *inference, const Include *line, const BuildFlags *flags)
{
    Sources *sources = inference->sources;
    g_autofree char *folder = g_path_get_dirname(inference->from->real_path);
    SourceFile *file = line->quoted && !line->next ? file_under(sources, folder, line->name) : NULL;
    if (!file && (!*line->name || is_toolkit_header(line->name) || is_standard_header(line->name)))
        return;
    for (guint i = line->next ? first_folder_after(sources, inference->from, line->name, flags) : 0;
         !file && i < flags->include_dirs->len; i++)
        file = file_under(sources, flags->include_dirs->pdata[i], line->name);
    if (file)
        g_ptr_array_add(inference->found, file);
    else
        infer(inference);
}

const GPtrArray *sources_line_candidates(Sources *sources, SourceFile *from, const Include *line,
                                         const BuildFlags *flags)
{
    if (!line->name)
        return NULL;
    flags = flags ? flags : build_flags_for(sources->builds, from);
    uint64_t hash =
        hash_mix(hash_mix(4U * from->id + 2U * line->quoted + line->next, GPOINTER_TO_SIZE(flags)), 0);
    for (const char *c = line->name; *c; c++)
        hash = hash_mix(hash, (unsigned char)*c);
    GPtrArray *found = g_hash_table_lookup(sources->included, GSIZE_TO_POINTER(hash));
    if (!found) {
        g_hash_table_insert(sources->included, GSIZE_TO_POINTER(hash), found = g_ptr_array_new());
        find(&(Inference){sources, from, line->name, found}, line, flags);
    }
    return found;
}

const GPtrArray *sources_include_candidates(Sources *sources, SourceFile *from, const char *name, bool quoted,
                                            const BuildFlags *flags)
{
    return sources_line_candidates(sources, from, &(Include){.name = (char *)name, .quoted = quoted}, flags);
}

SourceFile *sources_include(Sources *sources, SourceFile *from, const char *name, bool quoted,
                            const BuildFlags *flags)
{
    const GPtrArray *candidates = sources_include_candidates(sources, from, name, quoted, flags);
    return candidates && candidates->len ? candidates->pdata[0] : NULL;
}

static bool may_include(Sources *sources, SourceFile *from, const char *base, const SourceFile *file)
{
    EACH (Include, line, sources_outline(sources, from)->includes)
        if (line->name && g_ascii_strcasecmp(base_name(line->name), base) == 0)
            EACH (BuildFlags, flags, build_flags_all(sources->builds, from))
                if (g_ptr_array_find((GPtrArray *)sources_line_candidates(sources, from, line, flags), file,
                                     NULL))
                    return true;
    return false;
}

static void add_includers(Sources *sources, GPtrArray *includers, const char *base, const SourceFile *file)
{
    g_autoptr(GPtrArray) candidates = search_directives(sources, base);
    EACH (SourceFile, candidate, candidates)
        if (may_include(sources, candidate, base, file) && !g_ptr_array_find(includers, candidate, NULL))
            g_ptr_array_add(includers, candidate);
}

const GPtrArray *sources_includers(Sources *sources, SourceFile *file)
{
    GPtrArray *includers = g_hash_table_lookup(sources->includers, file);
    if (includers)
        return includers;
    includers = g_ptr_array_new();
    add_includers(sources, includers, base_name(file->real_path), file);
    EACH (char, link, sources->tree->links)
        if (tree_file_at(sources->tree, link) == file)
            add_includers(sources, includers, base_name(link), file);
    EACH (char, path, build_forced_into(sources->builds, file)) {
        SourceFile *unit = tree_file_at(sources->tree, path);
        if (unit && sources_outline(sources, unit) && !g_ptr_array_find(includers, unit, NULL))
            g_ptr_array_add(includers, unit);
    }
    g_hash_table_insert(sources->includers, file, includers);
    return includers;
}

static void add_once(GPtrArray *files, GHashTable *seen, SourceFile *file)
{
    if (file && g_hash_table_add(seen, file))
        g_ptr_array_add(files, file);
}

GPtrArray *sources_above(Sources *sources, SourceFile *file)
{
    GPtrArray *files = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    add_once(files, seen, file);
    EACH (SourceFile, below, files)
        EACH (SourceFile, includer, sources_includers(sources, below))
            add_once(files, seen, includer);
    return files;
}

GPtrArray *sources_below(Sources *sources, SourceFile *file)
{
    GPtrArray *files = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    add_once(files, seen, file);
    EACH (SourceFile, above, files) {
        Outline *outline = sources_outline(sources, above);
        EACH (BuildFlags, flags, outline ? build_flags_all(sources->builds, above) : NULL) {
            EACH (char, path, above == file ? flags->forced_includes : NULL)
                add_once(files, seen, tree_file_at(sources->tree, path));
            EACH (Include, include, outline->includes) {
                const GPtrArray *candidates = sources_line_candidates(sources, above, include, flags);
                EACH (SourceFile, candidate, candidates)
                    add_once(files, seen, candidate);
            }
        }
    }
    return files;
}
