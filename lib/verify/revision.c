// What git does not track, such as a generated header, is taken to be the same in the revision.
#include "lib/verify/revision.h"

#include "lib/files/git.h"
#include "lib/files/paths.h"

// git counts line feeds only. `*line` and `*offset` move forwards together.
static size_t seek_line(const SourceFile *file, unsigned wanted, unsigned *line, size_t *offset)
{
    for (; *line < wanted && *offset < file->size; ++*offset)
        *line += file->text[*offset] == '\n';
    return *offset;
}

static FileEdits *add_file(GPtrArray *all, SourceFile *file)
{
    const FileEdits edits = {file, file->missing, g_array_new(false, false, sizeof(Edit))};
    g_ptr_array_add(all, g_memdup2(&edits, sizeof edits));
    return all->pdata[all->len - 1];
}

static void add_hunks(Revision *revision, SourceFile *file, const GArray *hunks)
{
    GArray *reverts = add_file(revision->reverts, file)->edits;
    GArray *changed = file->missing ? NULL : add_file(revision->changed, file)->edits;
    unsigned line = 1;
    size_t offset = 0;
    EACH_ITEM (Hunk, hunk, hunks) {
        const unsigned first = hunk->first + !hunk->count;
        const size_t start = seek_line(file, first, &line, &offset);
        const size_t length = seek_line(file, first + hunk->count, &line, &offset) - start;
        g_array_append_vals(reverts, &(Edit){start, length, g_strdup(hunk->old_text->str)}, 1);
        if (changed)
            g_array_append_vals(changed, &(Edit){start, length, g_strndup(file->text + start, length)}, 1);
    }
}

static SourceFile *add_gone_file(Revision *revision, const char *path)
{
    g_autofree char *here = path_resolve(".");
    const SourceFile file = {.path = path_relative(here, path),
                             .real_path = g_strdup(path),
                             .missing = true,
                             .text = g_strdup("")};
    g_ptr_array_add(revision->gone, g_memdup2(&file, sizeof file));
    return revision->gone->pdata[revision->gone->len - 1];
}

static void gone_file_free(gpointer data)
{
    SourceFile *file = data;
    g_clear_pointer(&file->line_starts, g_array_unref);
    g_free(file->path);
    g_free(file->real_path);
    g_free(file->text);
    g_free(file);
}

Revision *revision_open(Tree *tree, const char *name, GError **error)
{
    GHashTable *changes = git_changes_from(tree->root, name, error);
    if (!changes)
        return NULL;
    Revision *revision = g_new(Revision, 1);
    *revision = (Revision){name, g_ptr_array_new_with_free_func((GDestroyNotify)file_edits_free),
                           g_ptr_array_new_with_free_func((GDestroyNotify)file_edits_free), changes,
                           g_ptr_array_new_with_free_func(gone_file_free)};
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, changes);
    for (gpointer path, value; g_hash_table_iter_next(&iterator, &path, &value);) {
        const FileChange *change = value;
        if (!change->old_path || !change->hunks->len || g_file_test(path, G_FILE_TEST_IS_SYMLINK))
            continue;
        SourceFile *file = change->is_gone ? add_gone_file(revision, path) : tree_file_at(tree, path);
        if (file && (file->missing || tree_read(tree, file)))
            add_hunks(revision, file, change->hunks);
    }
    return revision;
}

void revision_free(Revision *revision)
{
    g_ptr_array_unref(revision->reverts);
    g_ptr_array_unref(revision->changed);
    g_hash_table_unref(revision->changes);
    g_ptr_array_unref(revision->gone);
    g_free(revision);
}

const SourceFile *revision_file(const Revision *revision, const SourceFile *file)
{
    const FileChange *change = g_hash_table_lookup(revision->changes, file->real_path);
    EACH (SourceFile, gone, change && change->old_path ? revision->gone : NULL)
        if (same(gone->real_path, change->old_path))
            return gone;
    return change && !change->old_path ? NULL : file;
}
