// The stage is a temporary folder with three kinds of thing in it:
//   mirror/   the whole file system, by symlinks. The folders that hold source are real ones, so that "../"
//             stays inside the mirror; the edited files are real files; all else links to the original.
//   d0, d1    links to folders of the mirror, which keep the user's names off nvcc's command line.
//   w0, w1    work folders, one for each run of nvcc.
#include "lib/verify/stage.h"

#include "lib/files/paths.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct Stage {
    Tree *tree;
    char *folder, *mirror;
    GHashTable *mirrored;     // the user's folders that are real folders in the mirror
    GHashTable *folder_names; // the user's folder -> "../dN"
    GHashTable *known;        // real path -> SourceFile *
    GHashTable *files;        // SourceFile * -> StagedFile *
    unsigned next_number;
};

static bool fail(const Stage *stage, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(stage->folder);
    g_set_error(error, SHFLSYNC_ERROR, 0, "cannot stage a copy for nvcc in %s: %s", parent,
                g_strerror(errno));
    return false;
}

static char *in_mirror(const Stage *stage, const char *path)
{
    return g_strconcat(stage->mirror, path, NULL);
}

// One of the user's own symlinks may lead to an edited file, so it is pointed into the mirror.
static bool link_entry(const Stage *stage, const char *path)
{
    g_autofree char *link = in_mirror(stage, path);
    g_autofree char *real = g_file_test(path, G_FILE_TEST_IS_SYMLINK) ? realpath(path, NULL) : NULL;
    g_autofree char *target = real ? in_mirror(stage, real) : g_strdup(path);
    return symlink(target, link) == 0;
}

// Nothing is ever written below a folder before this has made it, and all above it, real.
static bool mirror_folder(Stage *stage, const char *folder, GError **error)
{
    if (g_hash_table_contains(stage->mirrored, folder))
        return true;
    g_autofree char *parent = g_path_get_dirname(folder);
    if (strcmp(parent, folder) != 0 && !mirror_folder(stage, parent, error))
        return false;
    g_autofree char *copy = in_mirror(stage, folder);
    unlink(copy);
    if (mkdir(copy, 0700) != 0)
        return fail(stage, error);
    g_hash_table_add(stage->mirrored, g_strdup(folder));

    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (!link_entry(stage, path) && errno != ENAMETOOLONG)
            return fail(stage, error);
    }
    return true;
}

static bool mirror_folder_of(Stage *stage, const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *real = path_resolve(folder);
    return mirror_folder(stage, real, error);
}

static bool add_text(Stage *stage, SourceFile *file, const FileEdits *edits, GError **error)
{
    StagedFile *staged = staged_file_new(file, edits);
    g_hash_table_insert(stage->files, file, staged);
    g_autofree char *folder = g_path_get_dirname(file->real_path);
    g_autofree char *copy = in_mirror(stage, file->real_path);
    if (!mirror_folder(stage, folder, error))
        return false;
    unlink(copy);
    FILE *stream = fopen(copy, "wxe");
    if (!stream)
        return fail(stage, error);
    bool written = fwrite(staged->staged.text, 1, staged->staged.size, stream) == staged->staged.size;
    return (fclose(stream) == 0 && written) || fail(stage, error);
}

static bool fill(Stage *stage, const GPtrArray *edits, GError **error)
{
    EACH (FileEdits, file_edits, edits) {
        g_hash_table_insert(stage->known, file_edits->file->real_path, file_edits->file);
        if (!add_text(stage, file_edits->file, file_edits, error))
            return false;
    }
    EACH (SourceFile, file, stage->tree->files) {
        g_hash_table_insert(stage->known, file->real_path, file);
        if (file->language != LANGUAGE_C_FAMILY || g_hash_table_contains(stage->files, file))
            continue;
        // What was analysed is what is compiled, even if it came from the index.
        if (file->text && !source_matches_disk(file) && !add_text(stage, file, NULL, error))
            return false;
        if (edits && !mirror_folder_of(stage, file->real_path, error))
            return false;
    }
    return true;
}

Stage *stage_new(Tree *tree, const GPtrArray *edits, GError **error)
{
    g_autofree char *folder = g_dir_make_tmp("shflsync-XXXXXX", error);
    if (!folder) {
        g_prefix_error(error, "cannot stage a copy for nvcc: ");
        return NULL;
    }
    Stage *stage = g_new0(Stage, 1);
    stage->tree = tree;
    stage->folder = path_resolve(folder);
    stage->mirror = g_build_filename(stage->folder, "mirror", NULL);
    stage->mirrored = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    stage->folder_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    stage->known = g_hash_table_new(g_str_hash, g_str_equal);
    stage->files = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)staged_file_free);
    if (!fill(stage, edits, error))
        g_clear_pointer(&stage, stage_free);
    return stage;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    (void)remove(path);
    return 0;
}

// FTW_PHYS keeps this from following the links into the user's files.
void stage_remove_work_folder(const char *folder)
{
    nftw(folder, remove_entry, 32, FTW_DEPTH | FTW_PHYS);
}

void stage_free(Stage *stage)
{
    if (!stage)
        return;
    stage_remove_work_folder(stage->folder);
    g_hash_table_unref(stage->mirrored);
    g_hash_table_unref(stage->folder_names);
    g_hash_table_unref(stage->known);
    g_hash_table_unref(stage->files);
    g_free(stage->folder);
    g_free(stage->mirror);
    g_free(stage);
}

char *stage_work_folder(Stage *stage, GError **error)
{
    g_autofree char *folder = g_strdup_printf("%s/w%u", stage->folder, stage->next_number++);
    return mkdir(folder, 0700) == 0 || fail(stage, error) ? g_steal_pointer(&folder) : NULL;
}

static const char *name_link_to(Stage *stage, const char *target, GError **error)
{
    char *name = g_hash_table_lookup(stage->folder_names, target);
    if (name)
        return name;
    g_autofree char *link = g_strdup_printf("%s/d%u", stage->folder, stage->next_number);
    if (symlink(target, link) != 0) {
        fail(stage, error);
        return NULL;
    }
    name = g_strdup_printf("../d%u", stage->next_number++);
    g_hash_table_insert(stage->folder_names, g_strdup(target), name);
    return name;
}

// A folder that has nothing to do with the tree stays itself, so that the compiler still knows /usr/include.
const char *stage_folder_name(Stage *stage, const char *folder, GError **error)
{
    g_autofree char *real = path_resolve(folder);
    if (!path_below(stage->tree->root, real) && !g_hash_table_contains(stage->mirrored, real))
        return name_link_to(stage, real, error);
    g_autofree char *copy = in_mirror(stage, real);
    return mirror_folder(stage, real, error) ? name_link_to(stage, copy, error) : NULL;
}

// The file gets a second name in its own folder, so that its #include "..." lines work as before.
char *stage_file_name(Stage *stage, const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *real_folder = path_resolve(folder);
    if (!mirror_folder(stage, real_folder, error))
        return NULL;
    const char *folder_name = stage_folder_name(stage, real_folder, error);
    if (!folder_name)
        return NULL;
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *alias = g_strdup_printf(".shflsync-unit-%u", stage->next_number++);
    g_autofree char *link = g_strconcat(stage->mirror, real_folder, "/", alias, NULL);
    return symlink(name, link) == 0 || fail(stage, error) ? g_strconcat(folder_name, "/", alias, NULL) : NULL;
}

char *stage_real_path(const Stage *stage, const char *work_folder, const char *name)
{
    g_autofree char *path = g_build_filename(g_path_is_absolute(name) ? "/" : work_folder, name, NULL);
    g_autofree char *real = path_resolve(path);
    const char *below = path_below(stage->mirror, real);
    if (below)
        return g_strconcat("/", below, NULL);
    return path_below(stage->folder, real) ? NULL : g_steal_pointer(&real);
}

StagedFile *stage_file(Stage *stage, const char *real_path)
{
    SourceFile *file = real_path ? g_hash_table_lookup(stage->known, real_path) : NULL;
    if (!file || !(file->text || tree_read(stage->tree, file)))
        return NULL;
    if (!g_hash_table_contains(stage->files, file))
        g_hash_table_insert(stage->files, file, staged_file_new(file, NULL));
    return g_hash_table_lookup(stage->files, file);
}
