// Writes edits so that no moment of the run, if it were the last, loses a file or leaves a wrong mask.
//
// One rename replaces one file atomically, but a helper may take its new mask from callers in other files,
// and half of such a change could compile. So with several files:
//   1. a journal lists them, and each new text is written beside its file;
//   2. every file but the first gets UNFINISHED_MARK, an #error, on top of its old text;
//   3. the first file takes its new text, which is the point of no return;
//   4. the others take theirs, and the journal goes.
// An old file and a new one thus never both compile. `settle` ends a change from wherever it stopped: it
// takes the marks off again before step 3, and goes on after it. A failed run and the run after a killed one
// both use it.
#include "lib/edit/write.h"

#include "lib/interrupt.h"
#include "lib/source/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define JOURNAL_NAME ".shflsync-journal"
#define NO_FILE "-" // in place of the digest of a file that is created

typedef struct {
    char *path;   // real
    char *digest; // of the old text
    char *fresh;  // beside it, the new text
    char *spare;  // beside it, the old text on its way in, with or without the mark
} Target;

typedef struct {
    char *path;
    int descriptor;  // locked for as long as its run lives
    GArray *targets; // Target
} Journal;

struct WriteLock {
    GArray *descriptors; // int
    bool recovered;
};

static bool fail(GError **error, const char *path, const char *cause)
{
    g_autofree char *here = path_resolve(".");
    const char *below = path_below(here, path);
    g_set_error(error, SHFLSYNC_ERROR, 0, "%s: %s", below && *below ? below : path, cause);
    return false;
}

static bool fail_with_errno(GError **error, const char *path)
{
    return fail(error, path, g_strerror(errno));
}

// Single files

static bool write_all(int descriptor, const GString *text)
{
    for (size_t done = 0; done < text->len;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(descriptor, text->str + done, text->len - done));
        if (count < 0)
            return false;
        done += count;
    }
    return true;
}

// The owner and extended attributes are kept as far as this user may set them.
static bool copy_attributes(const char *model, int descriptor)
{
    struct stat status;
    if (stat(model, &status) != 0)
        return errno == ENOENT;
    if (fchown(descriptor, status.st_uid, status.st_gid) != 0 && fchown(descriptor, -1, status.st_gid) != 0)
        status.st_mode &= ~(S_ISUID | S_ISGID);
    char names[4096], value[4096];
    ssize_t size = listxattr(model, names, sizeof names);
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1) {
        ssize_t length = getxattr(model, names + at, value, sizeof value);
        if (length >= 0)
            fsetxattr(descriptor, names + at, value, length, 0);
    }
    struct stat made;
    return fchmod(descriptor, status.st_mode & ALLPERMS) == 0 ||
           (fstat(descriptor, &made) == 0 && made.st_mode == status.st_mode);
}

static bool write_beside(const Target *target, const char *path, const GString *text, GError **error)
{
    mode_t mode = strcmp(target->digest, NO_FILE) == 0 ? 0666 : 0600;
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor < 0 && errno == EEXIST)
        return fail(error, target->path,
                    "another run of shflsync fix is writing it, or was killed while it did");
    if (descriptor < 0)
        return fail_with_errno(error, target->path);
    bool written = (write_all(descriptor, text) && copy_attributes(target->path, descriptor) &&
                    fsync(descriptor) == 0) ||
                   fail_with_errno(error, target->path);
    if (close(descriptor) != 0 && written)
        written = fail_with_errno(error, target->path);
    if (!written)
        unlink(path);
    return written;
}

static bool move_in(const Target *target, const char *path, GError **error)
{
    return rename(path, target->path) == 0 || fail_with_errno(error, target->path);
}

static bool exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

static char *digest_of(const char *text, size_t size)
{
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)text, size);
}

// The text of a file without its mark. NULL if it cannot be read.
static GString *read_unmarked(const char *path, bool *was_marked)
{
    g_autofree char *bytes = NULL;
    gsize size;
    *was_marked = false;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) || !g_file_get_contents(path, &bytes, &size, NULL))
        return NULL;
    GString *text = g_string_new_len(bytes, size);
    size_t bom = bom_length(bytes, size);
    *was_marked = g_str_has_prefix(bytes + bom, UNFINISHED_MARK);
    return *was_marked ? g_string_erase(text, bom, strlen(UNFINISHED_MARK)) : text;
}

static bool holds_old_text(const Target *target)
{
    if (strcmp(target->digest, NO_FILE) == 0)
        return !exists(target->path);
    bool marked;
    g_autoptr(GString) text = read_unmarked(target->path, &marked);
    g_autofree char *digest = text ? digest_of(text->str, text->len) : NULL;
    return g_strcmp0(digest, target->digest) == 0;
}

// The journal: for each file, its digest, a space, its path from the journal's folder, and a NUL.

static void add_target(Journal *journal, const char *path, const char *digest)
{
    // The names come from a digest because the file's own name may already be as long as a name can be.
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *key = digest_of(name, strlen(name));
    Target target = {g_strdup(path), g_strdup(digest), g_strdup_printf("%s/.shflsync-%.16s.new", folder, key),
                     g_strdup_printf("%s/.shflsync-%.16s.old", folder, key)};
    g_array_append_val(journal->targets, target);
}

static Journal journal_in(const char *folder)
{
    return (Journal){g_build_filename(folder, JOURNAL_NAME, NULL), -1,
                     g_array_new(false, false, sizeof(Target))};
}

static void journal_clear(Journal *journal)
{
    EACH_ITEM (Target, target, journal->targets) {
        g_free(target->path);
        g_free(target->digest);
        g_free(target->fresh);
        g_free(target->spare);
    }
    g_array_unref(journal->targets);
    g_free(journal->path);
    if (journal->descriptor >= 0)
        close(journal->descriptor);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Journal, journal_clear)

static Target *target_at(const Journal *journal, guint index)
{
    return &g_array_index(journal->targets, Target, index);
}

// Makes the steps so far outlast a power cut, in order. Not every file system can.
static void sync_folders(const Journal *journal)
{
    g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    EACH_ITEM (Target, target, journal->targets) {
        char *folder = g_path_get_dirname(target->path);
        int descriptor = g_hash_table_add(folders, folder) ? open(folder, O_RDONLY | O_CLOEXEC) : -1;
        if (descriptor >= 0) {
            fsync(descriptor);
            close(descriptor);
        }
    }
}

static bool journal_create(Journal *journal, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(journal->path);
    g_autoptr(GString) text = g_string_new(NULL);
    EACH_ITEM (Target, target, journal->targets) {
        g_autofree char *way = path_relative(folder, target->path);
        g_string_append_printf(text, "%s %s%c", target->digest, way, '\0');
    }
    const char *first = target_at(journal, 0)->path;
    journal->descriptor = open(journal->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (journal->descriptor < 0)
        return errno == EEXIST ? fail(error, folder, "another run of shflsync fix is writing here")
                               : fail_with_errno(error, first);
    flock(journal->descriptor, LOCK_EX);
    if (write_all(journal->descriptor, text) && fsync(journal->descriptor) == 0)
        return true;
    fail_with_errno(error, first);
    unlink(journal->path);
    return false;
}

// Ending a change

static bool take_mark_off(const Target *target, GError **error)
{
    bool marked;
    g_autoptr(GString) text = read_unmarked(target->path, &marked);
    return !marked ||
           (write_beside(target, target->spare, text, error) && move_in(target, target->spare, error));
}

// The first file's new text goes last, since it shows that the change is to be undone.
static bool undo(const Journal *journal, GError **error)
{
    for (guint i = 1; i < journal->targets->len; i++)
        unlink(target_at(journal, i)->fresh);
    EACH_ITEM (Target, target, journal->targets)
        if (!take_mark_off(target, error))
            return false;
    sync_folders(journal);
    unlink(target_at(journal, 0)->fresh);
    return true;
}

static bool fail_on_conflict(const Target *target, GError **error)
{
    g_autofree char *cause = g_strdup_printf(
        "changed while it was being migrated. Its migrated text is %s: carry your change over, and move that "
        "file into its place",
        target->fresh);
    return fail(error, target->path, cause);
}

static bool finish(const Journal *journal, GError **error)
{
    EACH_ITEM (Target, target, journal->targets)
        if (exists(target->fresh) && !holds_old_text(target))
            return fail_on_conflict(target, error);
    EACH_ITEM (Target, target, journal->targets)
        if (exists(target->fresh) && !move_in(target, target->fresh, error))
            return false;
    sync_folders(journal);
    return true;
}

// If the user has put the first file back since, as with `git checkout`, the rest must not go on without it.
static bool is_past_return(const Journal *journal)
{
    return !exists(target_at(journal, 0)->fresh) && !holds_old_text(target_at(journal, 0));
}

static bool settle(const Journal *journal, bool forward, GError **error)
{
    EACH_ITEM (Target, target, journal->targets)
        unlink(target->spare);
    if (journal->targets->len > 0 && !(forward ? finish(journal, error) : undo(journal, error)))
        return false;
    return unlink(journal->path) == 0 || errno == ENOENT || fail_with_errno(error, journal->path);
}

// Recovery

static bool journal_read(Journal *journal, const Tree *tree, GError **error)
{
    g_autofree char *text = NULL;
    g_autofree char *folder = g_path_get_dirname(journal->path);
    gsize size;
    if (!g_file_get_contents(journal->path, &text, &size, error))
        return false;
    // A record without its NUL was cut short by the kill, before anything else was written.
    for (char *at = text, *end; (end = memchr(at, '\0', text + size - at)); at = end + 1) {
        char *space = strchr(at, ' ');
        if (!space)
            return fail(error, journal->path, "not a journal of shflsync; remove it");
        *space = '\0';
        g_autofree char *path = g_canonicalize_filename(space + 1, folder);
        g_autofree char *real = path_resolve(path);
        if (!tree_is_inside_named_paths(tree, real))
            return fail(error, real,
                        "an interrupted run was writing it too; name the same paths as that run did");
        add_target(journal, real, at);
    }
    return true;
}

static bool recover_folder(WriteLock *lock, const Tree *tree, const char *folder, GError **error)
{
    g_auto(Journal) journal = journal_in(folder);
    journal.descriptor = open(journal.path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (journal.descriptor < 0)
        return errno == ENOENT || !exists(journal.path) || fail_with_errno(error, journal.path);
    flock(journal.descriptor, LOCK_EX);
    struct stat status;
    if (fstat(journal.descriptor, &status) == 0 && status.st_nlink == 0)
        return true; // its run was alive, and has ended
    if (!S_ISREG(status.st_mode))
        return fail(error, journal.path, "not a journal of shflsync; remove it");
    if (!journal_read(&journal, tree, error))
        return false;
    lock->recovered = true;
    interrupt_defer();
    bool settled = settle(&journal, journal.targets->len > 0 && is_past_return(&journal), error);
    interrupt_resume();
    return settled;
}

// A journal lies beside the first file of its change.
static bool recover(WriteLock *lock, const char *const *paths, const Settings *settings, GError **error)
{
    Tree *tree = tree_list(paths, settings);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool settled = true;
    EACH (SourceFile, file, tree->files) {
        char *folder = g_path_get_dirname(file->real_path);
        if (g_hash_table_add(seen, folder) && settled)
            settled = recover_folder(lock, tree, folder, error);
    }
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
        return fail(error, file->real_path, "lies outside the named paths");
    // The superuser could write any file, but should respect the flag too.
    if (stat(file->real_path, &status) == 0 &&
        (!(status.st_mode & 0222) || access(file->real_path, W_OK) != 0))
        return fail(error, file->real_path, "the file is read-only");
    g_autofree char *folder = g_path_get_dirname(file->real_path);
    if (access(folder, W_OK) != 0 && errno != ENOENT)
        return fail(error, file->real_path, "its folder is read-only");
    g_autofree char *now = path_resolve(file->real_path);
    return strcmp(now, file->real_path) == 0 ||
           fail(error, file->real_path, "became a symlink during the run");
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
        if (!check_writable(file_edits->file, error)) {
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
        if (file->text && file->language == LANGUAGE_C_FAMILY && !source_matches_disk(file))
            return fail(error, file->real_path, "changed during the run");
    return true;
}

static bool stage(const Target *target, const FileEdits *edits, bool with_mark, GError **error)
{
    const SourceFile *file = edits->file;
    g_autofree char *folder = g_path_get_dirname(target->path);
    if (edits->creates && g_mkdir_with_parents(folder, 0777) != 0)
        return fail_with_errno(error, folder);
    g_autoptr(GString) text = edits_apply(edits);
    if (!write_beside(target, target->fresh, text, error))
        return false;
    if (!with_mark || edits->creates)
        return true;
    g_autoptr(GString) marked = g_string_new_len(file->text, file->size);
    g_string_insert(marked, bom_length(file->text, file->size), UNFINISHED_MARK);
    return write_beside(target, target->spare, marked, error);
}

// Steps 1 to 3.
static bool reach_point_of_no_return(const Journal *journal, const Tree *tree, const GPtrArray *edits,
                                     GError **error)
{
    for (guint i = 0; i < edits->len; i++) {
        if (!stage(target_at(journal, i), edits->pdata[i], i > 0, error))
            return false;
        if (interrupt_pending())
            return fail(error, target_at(journal, i)->path, "interrupted");
    }
    sync_folders(journal);
    if (!check_unchanged(tree, error))
        return false;
    for (guint i = edits->len; i-- > 0;) {
        const Target *target = target_at(journal, i);
        const FileEdits *file_edits = edits->pdata[i];
        if (i == 0 && edits->len > 1)
            sync_folders(journal);
        if (!source_matches_disk(file_edits->file))
            return fail(error, target->path, "changed during the run");
        if ((i == 0 || !file_edits->creates) &&
            !move_in(target, i == 0 ? target->fresh : target->spare, error))
            return false;
    }
    sync_folders(journal);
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
    EACH (FileEdits, file_edits, edits) {
        const SourceFile *file = file_edits->file;
        g_autofree char *digest = file_edits->creates ? g_strdup(NO_FILE) : digest_of(file->text, file->size);
        add_target(&journal, file->real_path, digest);
    }
    if (!journal_create(&journal, error)) {
        add_to_message(error, "nothing was written");
        return false;
    }
    bool forward = reach_point_of_no_return(&journal, tree, edits, error);
    bool settled = settle(&journal, forward, forward ? error : NULL);
    add_to_message(error, settled ? "nothing was written"
                                  : "the change is unfinished, and the same command will complete it");
    return forward && settled;
}

bool write_files(const Tree *tree, const GPtrArray *edits, GError **error)
{
    if (edits->len == 0)
        return true;
    if (tree->unfinished)
        return fail(error, tree->root, "holds an unfinished change; nothing was written");
    if (!write_check(edits, error))
        return false;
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
        bool written = (descriptor >= 0 && write_all(descriptor, text)) || fail_with_errno(error, path);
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
