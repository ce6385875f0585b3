// The lower half of write.c, which tells the steps of a change. No state is recorded apart from the list of
// files: how far a change got is read from which of their new texts still lie beside them.
#include "lib/edit/write_journal.h"

#include "lib/files/paths.h"
#include "lib/interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define NO_FILE "-" // in place of the digest of a file that is created

bool write_fail(GError **error, const char *path, const char *cause)
{
    g_autofree char *here = path_resolve(".");
    const char *below = path_below(here, path);
    g_set_error(error, SHFLSYNC_ERROR, 0, "%s: %s", below && *below ? below : path, cause);
    return false;
}

bool write_fail_with_errno(GError **error, const char *path)
{
    return write_fail(error, path, g_strerror(errno));
}

// Single files

bool write_all(int descriptor, const GString *text)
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

bool target_write_beside(const Target *target, const char *path, const GString *text, GError **error)
{
    mode_t mode = strcmp(target->digest, NO_FILE) == 0 ? 0666 : 0600;
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor < 0 && errno == EEXIST)
        return write_fail(error, target->path,
                          "another run of shflsync fix is writing it, or was killed while it did");
    if (descriptor < 0)
        return write_fail_with_errno(error, target->path);
    bool written = (write_all(descriptor, text) && copy_attributes(target->path, descriptor) &&
                    fsync(descriptor) == 0) ||
                   write_fail_with_errno(error, target->path);
    if (close(descriptor) != 0 && written)
        written = write_fail_with_errno(error, target->path);
    if (!written)
        unlink(path);
    return written;
}

bool target_move_in(const Target *target, const char *path, GError **error)
{
    return rename(path, target->path) == 0 || write_fail_with_errno(error, target->path);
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

void journal_add(Journal *journal, const FileEdits *edits)
{
    const SourceFile *file = edits->file;
    g_autofree char *digest = edits->creates ? g_strdup(NO_FILE) : digest_of(file->text, file->size);
    add_target(journal, file->real_path, digest);
}

Journal journal_in(const char *folder)
{
    return (Journal){g_build_filename(folder, JOURNAL_NAME, NULL), -1,
                     g_array_new(false, false, sizeof(Target))};
}

void journal_clear(Journal *journal)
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

Target *journal_target(const Journal *journal, guint index)
{
    return &g_array_index(journal->targets, Target, index);
}

void journal_sync(const Journal *journal)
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

bool journal_create(Journal *journal, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(journal->path);
    g_autoptr(GString) text = g_string_new(NULL);
    EACH_ITEM (Target, target, journal->targets) {
        g_autofree char *way = path_relative(folder, target->path);
        g_string_append_printf(text, "%s %s%c", target->digest, way, '\0');
    }
    const char *first = journal_target(journal, 0)->path;
    journal->descriptor = open(journal->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (journal->descriptor < 0)
        return errno == EEXIST ? write_fail(error, folder, "another run of shflsync fix is writing here")
                               : write_fail_with_errno(error, first);
    flock(journal->descriptor, LOCK_EX);
    if (write_all(journal->descriptor, text) && fsync(journal->descriptor) == 0)
        return true;
    write_fail_with_errno(error, first);
    unlink(journal->path);
    return false;
}

// Ending a change

static bool take_mark_off(const Target *target, GError **error)
{
    bool marked;
    g_autoptr(GString) text = read_unmarked(target->path, &marked);
    return !marked || (target_write_beside(target, target->spare, text, error) &&
                       target_move_in(target, target->spare, error));
}

// The first file's new text goes last, since it shows that the change is to be undone.
static bool undo(const Journal *journal, GError **error)
{
    for (guint i = 1; i < journal->targets->len; i++)
        unlink(journal_target(journal, i)->fresh);
    EACH_ITEM (Target, target, journal->targets)
        if (!take_mark_off(target, error))
            return false;
    journal_sync(journal);
    unlink(journal_target(journal, 0)->fresh);
    return true;
}

static bool fail_on_conflict(const Target *target, GError **error)
{
    g_autofree char *cause = g_strdup_printf(
        "changed while it was being migrated. Its migrated text is %s: carry your change over, and move that "
        "file into its place",
        target->fresh);
    return write_fail(error, target->path, cause);
}

static bool finish(const Journal *journal, GError **error)
{
    EACH_ITEM (Target, target, journal->targets)
        if (exists(target->fresh) && !holds_old_text(target))
            return fail_on_conflict(target, error);
    EACH_ITEM (Target, target, journal->targets)
        if (exists(target->fresh) && !target_move_in(target, target->fresh, error))
            return false;
    journal_sync(journal);
    return true;
}

// If the user has put the first file back since, as with `git checkout`, the rest must not go on without it.
static bool is_past_return(const Journal *journal)
{
    return !exists(journal_target(journal, 0)->fresh) && !holds_old_text(journal_target(journal, 0));
}

bool journal_settle(const Journal *journal, bool forward, GError **error)
{
    EACH_ITEM (Target, target, journal->targets)
        unlink(target->spare);
    if (journal->targets->len > 0 && !(forward ? finish(journal, error) : undo(journal, error)))
        return false;
    return unlink(journal->path) == 0 || errno == ENOENT || write_fail_with_errno(error, journal->path);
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
            return write_fail(error, journal->path, "not a journal of shflsync; remove it");
        *space = '\0';
        g_autofree char *path = g_canonicalize_filename(space + 1, folder);
        g_autofree char *real = path_resolve(path);
        if (!tree_is_inside_named_paths(tree, real))
            return write_fail(error, real,
                              "an interrupted run was writing it too; name the same paths as that run did");
        add_target(journal, real, at);
    }
    return true;
}

bool journal_recover(const Tree *tree, const char *folder, bool *found, GError **error)
{
    g_auto(Journal) journal = journal_in(folder);
    journal.descriptor = open(journal.path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (journal.descriptor < 0)
        return errno == ENOENT || !exists(journal.path) || write_fail_with_errno(error, journal.path);
    flock(journal.descriptor, LOCK_EX);
    struct stat status;
    if (fstat(journal.descriptor, &status) == 0 && status.st_nlink == 0)
        return true; // its run was alive, and has ended
    if (!S_ISREG(status.st_mode))
        return write_fail(error, journal.path, "not a journal of shflsync; remove it");
    if (!journal_read(&journal, tree, error))
        return false;
    *found = true;
    interrupt_defer();
    bool settled = journal_settle(&journal, journal.targets->len > 0 && is_past_return(&journal), error);
    interrupt_resume();
    return settled;
}
