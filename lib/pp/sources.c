#include "lib/pp/search.h"

static GHashTable *array_table(GHashFunc hash, GEqualFunc equal, GDestroyNotify free_key)
{
    return g_hash_table_new_full(hash, equal, free_key, (GDestroyNotify)g_ptr_array_unref);
}

Sources *sources_new(Tree *tree, const Settings *settings, GError **error)
{
    BuildDatabase *builds = build_database_open(settings, error);
    if (!builds)
        return NULL;
    Sources *sources = g_new0(Sources, 1);
    sources->tree = tree;
    sources->settings = settings;
    sources->builds = builds;
    sources->strings = g_string_chunk_new(1 << 16);
    sources->include_dirs = g_ptr_array_new_with_free_func(g_free);
    sources->definitions = array_table(g_str_hash, g_str_equal, g_free);
    sources->includers = array_table(NULL, NULL, NULL);
    sources->included = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    sources->toolkit_macros = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    sources->word_filters = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    sources->directive_names = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    sources->own_outlines = g_ptr_array_new_with_free_func((GDestroyNotify)outline_free);
    return sources;
}

void sources_free(Sources *sources)
{
    EACH (SourceFile, file, sources->tree->files)
        g_clear_pointer(&file->outline, outline_free);
    g_ptr_array_unref(sources->own_outlines);
    g_ptr_array_unref(sources->include_dirs);
    g_hash_table_unref(sources->definitions);
    g_hash_table_unref(sources->includers);
    g_hash_table_unref(sources->included);
    g_hash_table_unref(sources->toolkit_macros);
    g_hash_table_unref(sources->word_filters);
    g_hash_table_unref(sources->directive_names);
    g_clear_pointer(&sources->by_base_name, g_hash_table_unref);
    g_string_chunk_free(sources->strings);
    build_database_free(sources->builds);
    g_free(sources);
}

Outline *sources_outline(Sources *sources, SourceFile *file)
{
    if (!file->outline && tree_read(sources->tree, file))
        file->outline = outline_new(file, file->text, file->size, sources->strings);
    return file->outline;
}

Outline *sources_outline_text(Sources *sources, const char *text)
{
    text = g_string_chunk_insert_const(sources->strings, text);
    EACH (Outline, outline, sources->own_outlines)
        if (outline->text == text)
            return outline;
    Outline *outline = outline_new(NULL, text, strlen(text), sources->strings);
    g_ptr_array_add(sources->own_outlines, outline);
    return outline;
}

GPtrArray *sources_mentioning(Sources *sources, const char *word)
{
    GPtrArray *found = g_ptr_array_new();
    g_autoptr(GPtrArray) files = search_word(sources, word, NULL);
    EACH (SourceFile, file, files) {
        Outline *outline = sources_outline(sources, file);
        uint32_t at = 0;
        while (at < outline->count && !same(outline->tokens[at].text, word))
            at++;
        if (at < outline->count)
            g_ptr_array_add(found, outline);
    }
    return found;
}

const GPtrArray *sources_definitions(Sources *sources, const char *name)
{
    GPtrArray *macros = g_hash_table_lookup(sources->definitions, name);
    if (macros)
        return macros;
    macros = g_ptr_array_new();
    g_autoptr(GPtrArray) files = search_directives(sources, name);
    EACH (SourceFile, file, files)
        EACH (Macro, macro, sources_outline(sources, file)->macros)
            if (same(macro_name(macro), name))
                g_ptr_array_add(macros, macro);
    g_hash_table_insert(sources->definitions, g_strdup(name), macros);
    return macros;
}

static SourceFile *file_under(Sources *sources, const char *folder, const char *name)
{
    g_autofree char *path = g_canonicalize_filename(name, folder);
    return tree_file_at(sources->tree, path);
}

static const GPtrArray *files_named(Sources *sources, const char *base_name)
{
    if (!sources->by_base_name) {
        sources->by_base_name = array_table(g_str_hash, g_str_equal, NULL);
        tree_add_surroundings(sources->tree);
        EACH (SourceFile, file, sources->tree->files) {
            char *base = strrchr(file->real_path, '/') + 1;
            if (!g_hash_table_contains(sources->by_base_name, base))
                g_hash_table_insert(sources->by_base_name, base, g_ptr_array_new());
            g_ptr_array_add(g_hash_table_lookup(sources->by_base_name, base), file);
        }
    }
    return g_hash_table_lookup(sources->by_base_name, base_name);
}

static size_t shared_prefix(const char *a, const char *b)
{
    size_t length = 0;
    for (size_t i = 0; a[i] && a[i] == b[i]; i++)
        length = a[i] == '/' ? i : length;
    return length;
}

static SourceFile *note_include_dir(Sources *sources, SourceFile *file, char *folder)
{
    if (g_ptr_array_find_with_equal_func(sources->include_dirs, folder, g_str_equal, NULL))
        g_free(folder);
    else
        g_ptr_array_add(sources->include_dirs, folder);
    return file;
}

static SourceFile *infer_include(Sources *sources, const SourceFile *from, const char *name)
{
    g_autofree char *folder = g_path_get_dirname(from->real_path);
    for (size_t root = strlen(sources->tree->root); strlen(folder) >= MAX(root, 2);
         *strrchr(folder, '/') = '\0') {
        SourceFile *file = file_under(sources, folder, name);
        if (file && file != from)
            return note_include_dir(sources, file, g_strdup(folder));
    }
    g_autofree char *ending = g_strconcat("/", name, NULL);
    SourceFile *best = NULL;
    EACH (SourceFile, file, files_named(sources, strrchr(ending, '/') + 1))
        if (file != from && g_str_has_suffix(file->real_path, ending) &&
            (!best || shared_prefix(file->real_path, from->real_path) >
                          shared_prefix(best->real_path, from->real_path)))
            best = file;
    if (!best)
        return NULL;
    return note_include_dir(sources, best,
                            g_strndup(best->real_path, strlen(best->real_path) - strlen(ending)));
}

static SourceFile *find_include(Sources *sources, SourceFile *from, const char *name, bool quoted,
                                const BuildFlags *flags)
{
    g_autofree char *folder = g_path_get_dirname(from->real_path);
    SourceFile *file = quoted ? file_under(sources, folder, name) : NULL;
    if (file || is_toolkit_header(name) || is_standard_header(name))
        return file;
    EACH (char, directory, flags->include_dirs)
        if ((file = file_under(sources, directory, name)))
            return file;
    return infer_include(sources, from, name);
}

SourceFile *sources_include(Sources *sources, SourceFile *from, const char *name, bool quoted,
                            const BuildFlags *flags)
{
    flags = flags ? flags : build_flags_for(sources->builds, from);
    g_autofree char *key = g_strdup_printf("%u %p %d %s", from->id, (const void *)flags, quoted, name);
    gpointer file = NULL;
    if (!g_hash_table_lookup_extended(sources->included, key, NULL, &file)) {
        file = find_include(sources, from, name, quoted, flags);
        g_hash_table_insert(sources->included, g_steal_pointer(&key), file);
    }
    return file;
}

const GPtrArray *sources_includers(Sources *sources, SourceFile *file)
{
    GPtrArray *includers = g_hash_table_lookup(sources->includers, file);
    if (includers)
        return includers;
    includers = g_ptr_array_new();
    const char *base = strrchr(file->real_path, '/') + 1;
    g_autoptr(GPtrArray) candidates = search_directives(sources, base);
    EACH (SourceFile, candidate, candidates)
        EACH (Include, include, sources_outline(sources, candidate)->includes)
            if (include->name && g_str_has_suffix(include->name, base) &&
                sources_include(sources, candidate, include->name, include->quoted, NULL) == file)
                g_ptr_array_add(includers, candidate);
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
        EACH (Include, include, outline ? outline->includes : NULL)
            if (include->name)
                add_once(files, seen, sources_include(sources, above, include->name, include->quoted, NULL));
    }
    return files;
}

bool sources_is_cuda_unit(Sources *sources, SourceFile *file)
{
    return file->cuda_name || build_flags_for(sources->builds, file)->compiled_as_cuda;
}
