// The table of files, keyed by real path. tree_walk.c fills it, and tree_read.c loads the texts.
#include "lib/files/cuda_string.h"
#include "lib/files/git.h"
#include "lib/files/paths.h"
#include "lib/files/tree_state.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static const char *const *or_working_folder(const char *const *paths)
{
    static const char *const here[] = {".", NULL};
    return paths && *paths ? paths : here;
}

char *tree_root_of(const char *const *paths)
{
    g_autofree char *shared = NULL;
    for (paths = or_working_folder(paths); *paths; paths++) {
        g_autofree char *real = path_resolve(*paths);
        if (!shared)
            shared = g_strdup(real);
        while (shared[1] && (!path_below(shared, real) || !g_file_test(shared, G_FILE_TEST_IS_DIR))) {
            char *parent = g_path_get_dirname(shared);
            g_free(shared);
            shared = parent;
        }
    }
    char *top = git_top_folder(shared);
    return top ? top : g_steal_pointer(&shared);
}

SourceFile *tree_add(Tree *tree, const char *real_path, const char *shown, Language language, bool named)
{
    TreeState *state = tree->state;
    SourceFile *file = g_hash_table_lookup(state->by_path, real_path);
    if (!file) {
        file = g_new0(SourceFile, 1);
        file->id = tree->files->len;
        file->path = shown ? g_strdup(shown) : path_relative(state->working_folder, real_path);
        file->real_path = g_strdup(real_path);
        file->cuda_name = path_has_extension(real_path, "cu") ? g_strdup(real_path) : NULL;
        file->language = language;
        state->has_cuda_file |= file->cuda_name || path_has_extension(real_path, "cuh");
        g_ptr_array_add(tree->files, file);
        g_hash_table_insert(state->by_path, file->real_path, file);
    }
    file->named |= named;
    return file;
}

bool tree_is_inside_named_paths(const Tree *tree, const char *real_path)
{
    EACH_ITEM (NamedPath, named, tree->state->named_paths)
        if (path_below(named->real, real_path))
            return true;
    return false;
}

static void free_file(gpointer data)
{
    SourceFile *file = data;
    g_clear_pointer(&file->line_starts, g_array_unref);
    g_clear_pointer(&file->markers, g_ptr_array_unref);
    cuda_string_free(file->string);
    g_free(file->path);
    g_free(file->real_path);
    g_free(file->cuda_name);
    g_free(file->text);
    g_free(file);
}

static bool is_only_staged(const Tree *tree, const char *real_path)
{
    return tree->state->index && git_index_text(tree->state->index, real_path);
}

static void add_named_path(Tree *tree, const char *given)
{
    g_autofree char *real = path_resolve(given);
    struct stat status = {0};
    const char *cause = NULL;
    if (stat(given, &status) != 0) {
        int failure = errno;
        cause = is_only_staged(tree, real) ? NULL : g_strerror(failure);
    } else if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode)) {
        cause = "not a regular file or a folder";
    }
    if (cause) {
        g_ptr_array_add(tree->problems, g_strdup_printf("%s: %s", given, cause));
        return;
    }
    NamedPath named = {g_strdup(given), g_steal_pointer(&real), S_ISDIR(status.st_mode)};
    g_array_append_val(tree->state->named_paths, named);
}

static bool open_index(Tree *tree)
{
    g_autofree char *top = git_top_folder(tree->root);
    g_autoptr(GError) error = NULL;
    if (top && (tree->state->index = git_index_open(top, &error)))
        return true;
    const char *cause = error ? error->message : "--staged needs the paths to be in one git repository";
    g_ptr_array_add(tree->problems, g_strdup_printf("%s: %s", tree->root, cause));
    return false;
}

static int compare_files(gconstpointer a, gconstpointer b)
{
    const SourceFile *left = *(SourceFile *const *)a, *right = *(SourceFile *const *)b;
    return left->named != right->named ? right->named - left->named : strcmp(left->path, right->path);
}

static void sort_files(Tree *tree)
{
    g_ptr_array_sort(tree->files, compare_files);
    for (guint id = 0; id < tree->files->len; id++)
        ((SourceFile *)tree->files->pdata[id])->id = id;
}

Tree *tree_list(const char *const *paths, const Settings *settings)
{
    TreeState *state = g_new0(TreeState, 1);
    state->settings = settings;
    state->working_folder = path_resolve(".");
    state->named_paths = g_array_new(false, false, sizeof(NamedPath));
    state->by_path = g_hash_table_new(g_str_hash, g_str_equal);
    state->unreadable = g_hash_table_new(NULL, NULL);
    state->others = g_array_new(false, false, sizeof(OtherFile));
    state->other_texts = g_ptr_array_new_with_free_func(free_file);
    state->included = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_mutex_init(&state->included_lock);
    state->decoded = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    state->ignored = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    Tree *tree = g_new0(Tree, 1);
    tree->state = state;
    tree->root = tree_root_of(paths);
    tree->files = g_ptr_array_new_with_free_func(free_file);
    tree->problems = g_ptr_array_new_with_free_func(g_free);
    tree->links = g_ptr_array_new_with_free_func(g_free);
    tree->skipped = g_ptr_array_new_with_free_func(g_free);
    if (settings->staged && !open_index(tree))
        return tree;

    for (paths = or_working_folder(paths); *paths; paths++)
        add_named_path(tree, *paths);
    walk_named_paths(tree);
    sort_files(tree);
    return tree;
}

Tree *tree_open(const char *const *paths, const Settings *settings, Prefilter prefilter)
{
    Tree *tree = tree_list(paths, settings);
    tree->state->prefilter = prefilter;
    const guint listed = tree->files->len;
    read_named_hints(tree);
    if (tree->files->len > listed)
        sort_files(tree);
    return tree;
}

void tree_free(Tree *tree)
{
    if (!tree)
        return;
    TreeState *state = tree->state;
    EACH_ITEM (NamedPath, named, state->named_paths) {
        g_free(named->given);
        g_free(named->real);
    }
    g_array_unref(state->named_paths);
    EACH_ITEM (OtherFile, other, state->others) {
        g_free(other->real);
        g_free(other->shown);
    }
    g_array_unref(state->others);
    g_ptr_array_unref(state->other_texts);
    g_hash_table_unref(state->included);
    g_mutex_clear(&state->included_lock);
    g_hash_table_unref(state->by_path);
    g_hash_table_unref(state->unreadable);
    g_hash_table_unref(state->decoded);
    g_hash_table_unref(state->ignored);
    git_index_free(state->index);
    g_free(state->working_folder);
    g_free(state);
    g_ptr_array_unref(tree->files);
    g_ptr_array_unref(tree->problems);
    g_ptr_array_unref(tree->skipped);
    g_ptr_array_unref(tree->links);
    g_free(tree->root);
    g_free(tree);
}

void tree_add_surroundings(Tree *tree)
{
    if (!tree->state->has_surroundings)
        walk_surroundings(tree);
    tree->state->has_surroundings = true;
    adopt_included_files(tree, false);
}

GPtrArray *tree_folders(const Tree *tree)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    EACH (SourceFile, file, tree->files)
        g_ptr_array_add(paths, file->real_path);
    EACH_ITEM (OtherFile, other, tree->state->others)
        g_ptr_array_add(paths, other->real);
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (char, path, paths) {
        g_autofree char *folder = g_path_get_dirname(path);
        if (!g_hash_table_contains(seen, folder) && g_hash_table_add(seen, folder))
            g_ptr_array_add(folders, g_steal_pointer(&folder));
    }
    return folders;
}

char *tree_find_new_file(const Tree *tree)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    EACH_ITEM (NamedPath, named, tree->state->named_paths)
        g_ptr_array_add(paths, named->given);
    g_ptr_array_add(paths, NULL);
    Tree *now = tree_list((const char *const *)paths->pdata, tree->state->settings);
    if (tree->state->has_surroundings)
        tree_add_surroundings(now);
    char *found = NULL;
    EACH (SourceFile, file, now->files)
        if (!found && file->language == LANGUAGE_C_FAMILY &&
            !g_hash_table_contains(tree->state->by_path, file->real_path))
            found = g_strdup(file->real_path);
    tree_free(now);
    return found;
}

SourceFile *tree_file_at(Tree *tree, const char *path)
{
    SourceFile *known = g_hash_table_lookup(tree->state->by_path, path);
    if (known)
        return known;
    if (!tree->state->index && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return NULL;
    g_autofree char *real = path_resolve(path);
    if (!is_only_staged(tree, real) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return NULL;
    return tree_add(tree, real, NULL, LANGUAGE_C_FAMILY, false);
}

SourceFile *tree_file_to_create(Tree *tree, const char *path, GError **error)
{
    g_autofree char *real = path_resolve(path);
    if (!tree_is_inside_named_paths(tree, real)) {
        g_set_error(error, SHFLSYNC_ERROR, 0, "%s: lies outside the named paths, and only those are written",
                    path);
        return NULL;
    }
    // The path may come from the tree's own config file, which must not get to write .git/config or a
    // Makefile.
    Language language;
    if (!language_of(real, &language) || language != LANGUAGE_C_FAMILY || strstr(real, "/.git/")) {
        g_set_error(error, SHFLSYNC_ERROR, 0,
                    "%s: not a place for a header; give a name such as warp_sync.cuh, outside .git", path);
        return NULL;
    }
    struct stat status;
    bool exists = lstat(real, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        g_set_error(error, SHFLSYNC_ERROR, 0, "%s: not a regular file", path);
        return NULL;
    }
    SourceFile *file = tree_add(tree, real, NULL, LANGUAGE_C_FAMILY, true);
    if (!exists && !file->text) {
        file->missing = true;
        file->text = g_strdup("");
    }
    if (tree_read(tree, file))
        return file;
    g_set_error(error, SHFLSYNC_ERROR, 0, "%s: cannot be read", path);
    return NULL;
}
