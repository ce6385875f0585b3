// Writes edits so that no moment of the run, if it were the last, loses a file or leaves a wrong mask.
//
// One rename replaces one file atomically, but a helper may take its new mask from callers in other files,
// and half of such a change could compile. So with several files:
//   1. a journal lists them, and each new text is written beside its file;
//   2. every file but the first gets UNFINISHED_MARK, an #error, on top of its old text;
//   3. the first file takes its new text, which is the point of no return;
//   4. the others take theirs, and the journal goes.
// An old file and a new one thus never both compile. journal_settle ends a change from wherever it stopped:
// it takes the marks off again before step 3, and goes on after it. A failed run and the run after a killed
// one both use it.
#include "lib/edit/write.h"

#include "lib/edit/write_journal.h"
#include "lib/files/cuda_string.h"
#include "lib/files/paths.h"
#include "lib/interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

struct WriteLock {
    GArray *descriptors; // int
    bool recovered;
};

// Starting a run

// A journal lies beside the first file of its change.
static bool recover(WriteLock *lock, const char *const *paths, const Settings *settings, GError **error)
{
    Tree *tree = tree_list(paths, settings);
    g_autoptr(GPtrArray) folders = tree_folders(tree);
    bool settled = true;
    EACH (char, folder, folders)
        settled = settled && journal_recover(tree, folder, &lock->recovered, error);
    tree_free(tree);
    return settled;
}

// The locks are on folders, so none can be left behind. Shared ones on the way down from "/" make a run on a
// folder and a run on its subfolder wait for each other.
static void lock_folder(WriteLock *lock, const char *folder, int kind, Progress progress)
{
    g_autofree char *parent = g_path_get_dirname(folder);
    if (strcmp(parent, folder) != 0)
        lock_folder(lock, parent, LOCK_SH, progress);
    int descriptor = open(folder, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    g_array_append_val(lock->descriptors, descriptor);
    if (flock(descriptor, kind | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (progress.step)
            progress.step(progress.context, "waiting for another run", 0, 1);
        TEMP_FAILURE_RETRY(flock(descriptor, kind));
    }
}

WriteLock *write_begin(const char *const *paths, const Settings *settings, Progress progress, GError **error)
{
    g_autofree char *root = tree_root_of(paths);
    WriteLock *lock = g_new0(WriteLock, 1);
    lock->descriptors = g_array_new(false, false, sizeof(int));
    lock_folder(lock, root, LOCK_EX, progress);
    if (!recover(lock, paths, settings, error))
        g_clear_pointer(&lock, write_end);
    return lock;
}

void write_end(WriteLock *lock)
{
    if (!lock)
        return;
    EACH_ITEM (int, descriptor, lock->descriptors)
        close(*descriptor);
    g_array_unref(lock->descriptors);
    g_free(lock);
}

bool write_recovered(const WriteLock *lock)
{
    return lock->recovered;
}

// Writing

static bool check_writable(const SourceFile *file, GError **error)
{
    struct stat status;
    if (!file->named)
        return write_fail(error, file->real_path, "lies outside the named paths");
    // The superuser could write any file, but should respect the flag too.
    if (stat(file->real_path, &status) == 0 &&
        (!(status.st_mode & 0222) || access(file->real_path, W_OK) != 0))
        return write_fail(error, file->real_path, "the file is read-only");
    g_autofree char *folder = g_path_get_dirname(file->real_path);
    if (access(folder, W_OK) != 0 && errno != ENOENT)
        return write_fail(error, file->real_path, "its folder is read-only");
    g_autofree char *now = path_resolve(file->real_path);
    return strcmp(now, file->real_path) == 0 ||
           write_fail(error, file->real_path, "became a symlink during the run");
}

static void add_to_message(GError **error, const char *outcome)
{
    if (!error || !*error)
        return;
    g_autofree char *cause = (*error)->message;
    (*error)->message = g_strconcat(cause, "; ", outcome, NULL);
}

bool write_check(const GPtrArray *edits, GError **error)
{
    EACH (FileEdits, file_edits, edits) {
        if (!check_writable(source_on_disk(file_edits->file), error)) {
            add_to_message(error, "nothing was written");
            return false;
        }
    }
    return true;
}

// A file that is only read matters as much as an edited one: its calls decided the masks.
static bool check_unchanged(const Tree *tree, GError **error)
{
    EACH (SourceFile, file, tree->files)
        if (file->text && file->language == LANGUAGE_C_FAMILY && !file->string && !source_matches_disk(file))
            return write_fail(error, file->real_path, "changed during the run");
    return true;
}

static bool stage(const Target *target, const FileEdits *edits, bool with_mark, GError **error)
{
    const SourceFile *file = edits->file;
    g_autofree char *folder = g_path_get_dirname(target->path);
    if (edits->creates && g_mkdir_with_parents(folder, 0777) != 0)
        return write_fail_with_errno(error, folder);
    g_autoptr(GString) text = edits_apply(edits);
    if (!target_write_beside(target, target->fresh, text, error))
        return false;
    if (!with_mark || edits->creates)
        return true;
    g_autoptr(GString) marked = g_string_new_len(file->text, file->size);
    g_string_insert(marked, bom_length(file->text, file->size), UNFINISHED_MARK);
    return target_write_beside(target, target->spare, marked, error);
}

// Steps 1 to 3.
static bool reach_point_of_no_return(const Journal *journal, const Tree *tree, const GPtrArray *edits,
                                     GError **error)
{
    for (guint i = 0; i < edits->len; i++) {
        if (!stage(journal_target(journal, i), edits->pdata[i], i > 0, error))
            return false;
        if (interrupt_pending())
            return write_fail(error, journal_target(journal, i)->path, "interrupted");
    }
    journal_sync(journal);
    if (!check_unchanged(tree, error))
        return false;
    for (guint i = edits->len; i-- > 0;) {
        const Target *target = journal_target(journal, i);
        const FileEdits *file_edits = edits->pdata[i];
        if (i == 0 && edits->len > 1)
            journal_sync(journal);
        if (!source_matches_disk(file_edits->file))
            return write_fail(error, target->path, "changed during the run");
        if ((i == 0 || !file_edits->creates) &&
            !target_move_in(target, i == 0 ? target->fresh : target->spare, error))
            return false;
    }
    journal_sync(journal);
    return true;
}

static int created_last(gconstpointer a, gconstpointer b)
{
    return (*(FileEdits *const *)a)->creates - (*(FileEdits *const *)b)->creates;
}

static bool write_change(const Tree *tree, const GPtrArray *edits, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(((FileEdits *)edits->pdata[0])->file->real_path);
    g_auto(Journal) journal = journal_in(folder);
    EACH (FileEdits, file_edits, edits)
        journal_add(&journal, file_edits);
    if (!journal_create(&journal, error)) {
        add_to_message(error, "nothing was written");
        return false;
    }
    bool forward = reach_point_of_no_return(&journal, tree, edits, error);
    bool settled = journal_settle(&journal, forward, forward ? error : NULL);
    add_to_message(error, settled ? "nothing was written"
                                  : "the change is unfinished, and the same command will complete it");
    return forward && settled;
}

bool write_files(const Tree *tree, const GPtrArray *edits, GError **error)
{
    if (edits->len == 0)
        return true;
    if (tree->unfinished)
        return write_fail(error, tree->root, "holds an unfinished change; nothing was written");
    if (!write_check(edits, error))
        return false;
    // It may hold a caller that the masks do not allow for.
    g_autofree char *new_file = tree_find_new_file(tree);
    if (new_file)
        return write_fail(error, new_file, "appeared during the run; nothing was written");
    g_autoptr(GPtrArray) ordered = g_ptr_array_new();
    EACH (FileEdits, file_edits, edits)
        g_ptr_array_add(ordered, file_edits);
    g_ptr_array_sort(ordered, created_last);

    interrupt_defer();
    bool written = write_change(tree, ordered, error);
    interrupt_resume();
    return written;
}

bool write_output(const char *path, const GString *text, GError **error)
{
    struct stat status;
    bool is_there = stat(path, &status) == 0;
    if (is_there && !S_ISREG(status.st_mode)) {
        int descriptor = open(path, O_WRONLY | O_CLOEXEC);
        bool written = (descriptor >= 0 && write_all(descriptor, text)) || write_fail_with_errno(error, path);
        if (descriptor >= 0)
            close(descriptor);
        return written;
    }
    g_autofree char *real = path_resolve(path);
    interrupt_defer();
    bool written = g_file_set_contents_full(real, text->str, text->len, G_FILE_SET_CONTENTS_CONSISTENT,
                                            is_there ? status.st_mode & ACCESSPERMS : 0666, error);
    interrupt_resume();
    return written;
}
