// git takes about as long to say what it ignores as the walk itself takes, so the two run side by side. The
// walk skips ignored folders from the moment the answer is in, and what it took before that is sifted out.
#include "lib/files/folders.h"

#include "lib/files/git.h"
#include "lib/files/paths.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    const char *folder;
    char *top;
    GString *names; // the answer, each with a NUL after it
    GThread *thread;
    gint answered;
} Question;

typedef struct {
    const char *start;
    GHashTable *ignored;
    FolderFilter *enter;
    void *context;
    Question question;
    GArray *entries;
} Listing;

// If git is missing or refuses the repository, nothing is ignored, and so nothing is missed.
static gpointer ask_git(gpointer data)
{
    Question *question = data;
    const char *below = path_below(question->top, question->folder);
    const char *arguments[] = {"--literal-pathspecs",
                               "ls-files",
                               "-z",
                               "--others",
                               "--ignored",
                               "--exclude-standard",
                               "--directory",
                               "--",
                               *below ? below : NULL,
                               NULL};
    question->names = git_run(question->top, arguments, NULL, NULL);
    g_atomic_int_set(&question->answered, true);
    return NULL;
}

static void take_answer(Listing *listing)
{
    Question *question = &listing->question;
    if (question->thread)
        g_thread_join(question->thread);
    g_autoptr(GString) names = question->names;
    for (size_t at = 0; names && at < names->len; at += strlen(names->str + at) + 1)
        g_hash_table_add(listing->ignored, g_canonicalize_filename(names->str + at, question->top));
    g_free(question->top);
    *question = (Question){0};
}

static void start_question(Listing *listing, const char *folder)
{
    Question *question = &listing->question;
    *question = (Question){.folder = folder, .top = git_top_folder(folder)};
    if (question->top && !(question->thread = g_thread_try_new("git", ask_git, question, NULL)))
        ask_git(question);
}

bool is_ignored(GHashTable *ignored, const char *top, const char *path)
{
    if (g_hash_table_size(ignored) == 0)
        return false;
    g_autofree char *prefix = g_strdup(path);
    for (char *end = strchr(prefix, '\0'); end > prefix + strlen(top); end = strrchr(prefix, '/')) {
        *end = '\0';
        if (g_hash_table_contains(ignored, prefix))
            return true;
    }
    return false;
}

static void add_entry(Listing *listing, FolderEntry entry)
{
    g_array_append_val(listing->entries, entry);
}

// A submodule or other inner repository has rules of its own.
static void ask_about_inner(Listing *listing, const char *folder)
{
    take_answer(listing);
    if (is_ignored(listing->ignored, listing->start, folder))
        return;
    g_autofree char *parent = g_path_get_dirname(folder);
    g_autofree char *outer = git_top_folder(parent);
    if (outer && git_is_linked_worktree(folder)) {
        add_entry(listing, (FolderEntry){g_strdup(folder), .is_worktree = true});
        g_hash_table_add(listing->ignored, g_strdup(folder));
        return;
    }
    start_question(listing, folder);
    take_answer(listing);
}

static int type_of(const struct dirent *entry, const char *path)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type;
    return lstat(path, &status) == 0 ? IFTODT(status.st_mode) : DT_REG;
}

// Adds the folder's files to the listing, and its subfolders to `pending`.
static void read_folder(Listing *listing, const char *folder, GPtrArray *pending)
{
    static const char *const never[] = {".", "..", ".git", ".hg", ".svn", NULL};
    DIR *stream = opendir(folder);
    if (!stream) {
        int failure = errno;
        add_entry(listing, (FolderEntry){g_strdup(folder), .failure = failure});
        return;
    }
    for (const struct dirent *entry; (entry = readdir(stream));) {
        if (entry->d_name[0] == '.' && g_strv_contains(never, entry->d_name)) {
            if (strcmp(entry->d_name, ".git") == 0 && strcmp(folder, listing->start) != 0)
                ask_about_inner(listing, folder);
            continue;
        }
        char *path = g_strconcat(folder, folder[1] ? "/" : "", entry->d_name, NULL);
        int type = type_of(entry, path);
        if (type == DT_REG || type == DT_LNK)
            add_entry(listing, (FolderEntry){path, .is_link = type == DT_LNK});
        else if (type == DT_DIR && listing->enter(listing->context, path))
            g_ptr_array_add(pending, path);
        else
            g_free(path);
    }
    closedir(stream);
}

static void clear_entry(gpointer entry)
{
    g_free(((FolderEntry *)entry)->path);
}

static int compare_entries(gconstpointer a, gconstpointer b)
{
    return strcmp(((const FolderEntry *)a)->path, ((const FolderEntry *)b)->path);
}

static void drop_ignored(Listing *listing)
{
    FolderEntry *entries = (FolderEntry *)(void *)listing->entries->data;
    guint kept = 0;
    for (guint i = 0; i < listing->entries->len; i++) {
        FolderEntry entry = entries[i];
        if (entry.is_worktree || !is_ignored(listing->ignored, listing->start, entry.path)) {
            entries[i] = entries[kept];
            entries[kept++] = entry;
        }
    }
    g_array_set_size(listing->entries, kept);
}

GArray *list_folder(const char *folder, GHashTable *ignored, FolderFilter *enter, void *context)
{
    Listing listing = {folder, ignored, enter, context,
                       .entries = g_array_new(false, false, sizeof(FolderEntry))};
    g_array_set_clear_func(listing.entries, clear_entry);
    start_question(&listing, folder);

    g_autoptr(GPtrArray) pending = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(pending, g_strdup(folder));
    EACH (char, next, pending) {
        if (g_atomic_int_get(&listing.question.answered))
            take_answer(&listing);
        if (!is_ignored(ignored, folder, next))
            read_folder(&listing, next, pending);
    }
    g_array_sort(listing.entries, compare_entries);
    take_answer(&listing);
    drop_ignored(&listing);
    return listing.entries;
}
