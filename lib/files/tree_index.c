// The git index, for --staged. Most staged files equal their copy in the work tree, which is quicker to read,
// so only the others are fetched from git, all in one go.
#include "lib/files/git.h"
#include "lib/files/tree_state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct GitIndex {
    GArray *entries;   // IndexEntry
    GHashTable *texts; // absolute path -> GString *
};

static void free_text(gpointer text)
{
    g_string_free(text, true);
}

// Each answer is "OBJECT blob SIZE\n", the bytes, and "\n".
static bool fetch_texts(GitIndex *index, const char *top, GString *objects, GPtrArray *paths, GError **error)
{
    g_autoptr(GString) answers = git_run(top, (const char *[]){"cat-file", "--batch", NULL}, objects, error);
    if (!answers)
        return false;
    const char *at = answers->str, *end = at + answers->len;
    EACH (char, path, paths) {
        const char *kind = at < end ? strchr(at, ' ') : NULL;
        char *bytes = NULL;
        size_t size = kind && g_str_has_prefix(kind, " blob ") ? strtoul(kind + 6, &bytes, 10) : 0;
        if (!bytes || size >= (size_t)(end - bytes)) {
            g_set_error(error, SHFLSYNC_ERROR, 0, "git lacks the staged text of %s", path);
            return false;
        }
        g_hash_table_insert(index->texts, g_strdup(path), g_string_new_len(bytes + 1, size));
        at = bytes + size + 2;
    }
    return true;
}

// A record is "TAG MODE OBJECT STAGE\tPATH". The tag is H if git looks at the work tree's copy, and the
// record then comes again with the tag C if that copy differs.
static bool parse_listing(GitIndex *index, const char *top, const GString *listing, GError **error)
{
    g_autoptr(GString) objects = g_string_new(NULL);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *at = listing->str; at < listing->str + listing->len; at += strlen(at) + 1) {
        char tag, mode[7], object[65], stage;
        const char *name = strchr(at, '\t');
        if (!name++ || sscanf(at, "%c %6s %64s %c", &tag, mode, object, &stage) != 4)
            continue;
        bool is_link = strcmp(mode, "120000") == 0, is_submodule = strcmp(mode, "160000") == 0;
        Language language;
        bool is_source = language_of(name, &language);
        if (stage != '0' && is_source) {
            g_set_error(error, SHFLSYNC_ERROR, 0, "%s has a merge conflict; resolve and stage it", name);
            return false;
        }
        if (stage != '0')
            continue;
        if (g_ascii_toupper(tag) != 'C') {
            IndexEntry entry = {g_build_filename(top, name, NULL), is_link, is_submodule};
            g_array_append_val(index->entries, entry);
        }
        if (tag != 'H' && is_source && !is_link && !is_submodule) {
            g_string_append_printf(objects, "%s\n", object);
            g_ptr_array_add(paths, g_build_filename(top, name, NULL));
        }
    }
    return paths->len == 0 || fetch_texts(index, top, objects, paths, error);
}

GitIndex *git_index_open(const char *top, GError **error)
{
    const char *arguments[] = {"ls-files", "-z", "-v", "--stage", "--cached", "--modified", NULL};
    g_autoptr(GString) listing = git_run(top, arguments, NULL, error);
    if (!listing)
        return NULL;
    GitIndex *index = g_new(GitIndex, 1);
    index->entries = g_array_new(false, false, sizeof(IndexEntry));
    index->texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_text);
    if (!parse_listing(index, top, listing, error))
        g_clear_pointer(&index, git_index_free);
    return index;
}

void git_index_free(GitIndex *index)
{
    if (!index)
        return;
    EACH_ITEM (IndexEntry, entry, index->entries)
        g_free(entry->path);
    g_array_unref(index->entries);
    g_hash_table_unref(index->texts);
    g_free(index);
}

GArray *git_index_entries(const GitIndex *index)
{
    return index->entries;
}

const GString *git_index_text(const GitIndex *index, const char *path)
{
    return g_hash_table_lookup(index->texts, path);
}
