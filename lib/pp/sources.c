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
    sources->included = array_table(NULL, NULL, NULL);
    sources->by_base_name = array_table(g_str_hash, g_str_equal, g_free);
    sources->joined_texts = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref);
    sources->toolkit_macros = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    sources->word_filters = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    sources->directive_names = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    sources->own_outlines = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)outline_free);
    return sources;
}

void sources_free(Sources *sources)
{
    EACH (SourceFile, file, sources->tree->files)
        g_clear_pointer(&file->outline, outline_free);
    g_hash_table_unref(sources->own_outlines);
    g_ptr_array_unref(sources->include_dirs);
    g_hash_table_unref(sources->definitions);
    g_hash_table_unref(sources->includers);
    g_hash_table_unref(sources->included);
    g_hash_table_unref(sources->toolkit_macros);
    g_hash_table_unref(sources->word_filters);
    g_hash_table_unref(sources->directive_names);
    g_hash_table_unref(sources->by_base_name);
    g_hash_table_unref(sources->joined_texts);
    g_string_chunk_free(sources->strings);
    build_database_free(sources->builds);
    g_free(sources);
}

Outline *sources_outline(Sources *sources, SourceFile *file)
{
    if (!file->outline && tree_read(sources->tree, file)) {
        file->outline = outline_new(file, file->text, file->size, sources->strings);
        file->has_placeholders = has_placeholders(file->outline->tokens, file->outline->count);
        file->has_template_lines = has_template_lines(file->outline->tokens, file->outline->count);
    }
    return file->outline;
}

Outline *sources_outline_text(Sources *sources, const char *text)
{
    text = g_string_chunk_insert_const(sources->strings, text);
    if (!g_hash_table_contains(sources->own_outlines, text))
        g_hash_table_insert(sources->own_outlines, (char *)text,
                            outline_new(NULL, text, strlen(text), sources->strings));
    return g_hash_table_lookup(sources->own_outlines, text);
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

bool sources_is_cuda_unit(Sources *sources, SourceFile *file)
{
    EACH (BuildFlags, flags, build_flags_all(sources->builds, file))
        if (flags->compiled_as_cuda)
            return true;
    return file->cuda_name != NULL;
}
