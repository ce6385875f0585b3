// Loads files and sets their hints, on all cores. Each thread reads into one buffer of its own, and a text is
// copied out only if it is wanted. Failures are recorded afterwards in file order, so -j changes no output.

#include "lib/files/paths.h"
#include "lib/files/tree_state.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILES_WORTH_A_THREAD = 16 };

static const char too_large[] = "larger than the limit of 64 MiB; leave it out with --exclude";
static const char wide_encoding[] =
    "saved as UTF-16 or UTF-32, which shflsync does not read; convert it to UTF-8";
static const char unfinished[] = "left unfinished by an interrupted `shflsync fix`; run that command again";

static const char abandoned[] = "marked by an interrupted `shflsync fix` whose journal is gone, so the "
                                "change can be neither finished nor undone. "
                                "Restore every file that it touched, as with `git checkout`. Deleting the "
                                "#error line is enough only if no file "
                                "was migrated";

typedef struct {
    Tree *tree;
    GPtrArray *files;
    const char **causes; // for each file, why it could not be read
    bool keep_all;
    gint next;
} Batch;

static const char *read_descriptor(int descriptor, GString *buffer)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return g_strerror(errno);
    if (!S_ISREG(status.st_mode))
        return "not a regular file";
    if (status.st_size > MAX_FILE_SIZE)
        return too_large;
    g_string_set_size(buffer, status.st_size);
    size_t size = 0;
    for (ssize_t count = 1; count > 0 && size < buffer->len; size += count)
        if ((count = TEMP_FAILURE_RETRY(read(descriptor, buffer->str + size, buffer->len - size))) < 0)
            return g_strerror(errno);
    g_string_truncate(buffer, size);
    return NULL;
}

// NULL, or the cause of the failure.
static const char *read_from_disk(const char *path, GString *buffer)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return g_strerror(errno);
    const char *cause = read_descriptor(descriptor, buffer);
    close(descriptor);
    return cause;
}

// A byte order mark, or ASCII with a NUL beside each character.
static bool has_wide_encoding(const GString *text)
{
    const char *s = text->str;
    if (g_str_has_prefix(s, "\xff\xfe") || g_str_has_prefix(s, "\xfe\xff"))
        return true;
    return text->len >= 4 &&
           ((s[0] && !s[1] && !s[3]) || (!s[0] && !s[2] && s[3]) || memcmp(s, "\0\0\xfe\xff", 4) == 0);
}

static unsigned hints_of(const Tree *tree, const SourceFile *file, const GString *text)
{
    if (file->language == LANGUAGE_BUILD || !tree->state->prefilter)
        return 0;
    unsigned hints = tree->state->prefilter(text->str, text->len);
    if ((hints & HINT_BARE_VOTE) && file->language == LANGUAGE_C_FAMILY && tree->state->has_cuda_file)
        hints |= HINT_WARP;
    return hints & ~HINT_BARE_VOTE;
}

static bool starts_as_binary(const char *path)
{
    char start[512];
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const ssize_t size = descriptor < 0 ? 0 : read(descriptor, start, sizeof start);
    if (descriptor >= 0)
        close(descriptor);
    return size <= 0 || memchr(start, '\0', (size_t)size);
}

static void load_other(const Tree *tree, SourceFile *file, GString *buffer)
{
    if (starts_as_binary(file->real_path) || read_from_disk(file->real_path, buffer))
        return;
    file->hints = hints_of(tree, file, buffer);
    if (file->hints & HINT_WARP || text_holds_device_code(buffer->str) || strstr(buffer->str, "WARP") ||
        strstr(buffer->str, ");")) {
        file->text = g_memdup2(buffer->str, buffer->len + 1);
        file->size = buffer->len;
    }
}

static const char *load(Tree *tree, SourceFile *file, GString *buffer, bool keep)
{
    if (file->language == LANGUAGE_OTHER && !g_hash_table_contains(tree->state->by_path, file->real_path)) {
        load_other(tree, file, buffer);
        return NULL;
    }
    const GString *text = tree->state->index ? git_index_text(tree->state->index, file->real_path) : NULL;
    if (!text) {
        const char *cause = read_from_disk(file->real_path, buffer);
        if (cause)
            return cause;
        text = buffer;
    }
    if (text->len > MAX_FILE_SIZE)
        return too_large;
    if (has_wide_encoding(text))
        return wide_encoding;
    if (strncmp(text->str + bom_length(text->str, text->len), UNFINISHED_MARK, strlen(UNFINISHED_MARK)) == 0)
        return unfinished;
    file->hints = hints_of(tree, file, text);
    if (file->language == LANGUAGE_C_FAMILY)
        note_included_names(tree, text);
    if (keep || file->hints) {
        file->text = g_memdup2(text->str, text->len + 1);
        file->size = text->len;
    }
    return NULL;
}

// NULL if the bytes are not valid in the encoding that their first four suggest.
static char *decode(const GString *text)
{
    const char *s = text->str;
    if (text->len < 4)
        return g_strdup("");
    bool little = *s == '\xff' || (*s && *s != '\xfe');
    const char *encoding =
        little ? (s[2] || s[3] ? "UTF-16LE" : "UTF-32LE") : (s[0] || s[1] ? "UTF-16BE" : "UTF-32BE");
    gsize size = 0;
    char *decoded = g_convert(s, (gssize)text->len, "UTF-8", encoding, NULL, &size, NULL);
    if (decoded && strlen(decoded) != size)
        g_clear_pointer(&decoded, g_free);
    return decoded;
}

// Visual Studio saves resource.h as UTF-16, and that is no reason to fail.
static bool decodes_without_cuda(Tree *tree, SourceFile *file)
{
    g_autoptr(GString) buffer = g_string_new(NULL);
    const GString *staged = tree->state->index ? git_index_text(tree->state->index, file->real_path) : NULL;
    char *decoded =
        staged || !read_from_disk(file->real_path, buffer) ? decode(staged ? staged : buffer) : NULL;
    if (!decoded)
        return false;
    g_hash_table_insert(tree->state->decoded, file, decoded);
    return !file->cuda_name && !path_has_extension(file->real_path, "cuh") && !text_shows_cuda(decoded) &&
           !hints_of(tree, file, g_string_assign(buffer, decoded));
}

static bool has_journal(Tree *tree)
{
    tree_add_surroundings(tree);
    g_autoptr(GPtrArray) folders = tree_folders(tree);
    EACH (char, folder, folders) {
        g_autofree char *journal = g_build_filename(folder, JOURNAL_NAME, NULL);
        if (g_file_test(journal, G_FILE_TEST_EXISTS))
            return true;
    }
    return false;
}

static void record_failure(Tree *tree, SourceFile *file, const char *cause)
{
    bool is_marked = cause == unfinished;
    cause = is_marked && !has_journal(tree) ? abandoned : cause;
    g_hash_table_insert(tree->state->unreadable, file, (char *)cause);
    if (cause == wide_encoding && decodes_without_cuda(tree, file))
        return;
    tree->unfinished |= is_marked;
    if ((file->named && file->language != LANGUAGE_BUILD) || is_marked)
        g_ptr_array_add(tree->problems, g_strdup_printf("%s: %s", file->path, cause));
}

static gpointer load_batch(gpointer data)
{
    Batch *batch = data;
    g_autoptr(GString) buffer = g_string_new(NULL);
    for (guint i; (i = g_atomic_int_add(&batch->next, 1)) < batch->files->len;)
        batch->causes[i] = load(batch->tree, batch->files->pdata[i], buffer, batch->keep_all);
    return NULL;
}

static void load_files(Tree *tree, GPtrArray *files, bool keep_all)
{
    g_autofree const char **causes = g_new0(const char *, files->len + 1);
    Batch batch = {tree, files, causes, keep_all, 0};
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    int jobs = MIN(tree->state->settings->jobs, (int)files->len / FILES_WORTH_A_THREAD);
    for (int i = 1; i < jobs; i++) {
        GThread *thread = g_thread_try_new("read", load_batch, &batch, NULL);
        if (thread)
            g_ptr_array_add(threads, thread);
    }
    load_batch(&batch);
    EACH (GThread, thread, threads)
        g_thread_join(thread);
    for (guint i = 0; i < files->len; i++)
        if (causes[i])
            record_failure(tree, files->pdata[i], causes[i]);
}

static bool awaits_reading(const Tree *tree, const SourceFile *file)
{
    return !file->text && !g_hash_table_contains(tree->state->unreadable, file);
}

void read_named_hints(Tree *tree)
{
    guint next = 0;
    do {
        g_autoptr(GPtrArray) files = g_ptr_array_new();
        for (; next < tree->files->len; next++) {
            SourceFile *file = tree->files->pdata[next];
            if (file->named && file->language != LANGUAGE_BUILD)
                g_ptr_array_add(files, file);
        }
        load_files(tree, files, false);
    } while (adopt_included_files(tree, true));
}

GPtrArray *tree_other_texts(Tree *tree)
{
    TreeState *state = tree->state;
    g_autoptr(GPtrArray) unread = g_ptr_array_new();
    for (; state->others_seen < state->others->len; state->others_seen++) {
        const OtherFile *other = &g_array_index(state->others, OtherFile, state->others_seen);
        if (is_never_source(other->real) || g_hash_table_contains(state->by_path, other->real))
            continue;
        const SourceFile file = {.path = other->shown ? g_strdup(other->shown)
                                                      : path_relative(state->working_folder, other->real),
                                 .real_path = g_strdup(other->real),
                                 .language = LANGUAGE_OTHER,
                                 .named = other->named};
        g_ptr_array_add(unread, g_memdup2(&file, sizeof file));
    }
    load_files(tree, unread, false);
    g_ptr_array_extend(state->other_texts, unread, NULL, NULL);
    GPtrArray *texts = g_ptr_array_new();
    EACH (SourceFile, file, state->other_texts)
        if (file->text && !g_hash_table_contains(state->by_path, file->real_path))
            g_ptr_array_add(texts, file);
    EACH (SourceFile, file, tree->files)
        if (file->language == LANGUAGE_OTHER && tree_read(tree, file))
            g_ptr_array_add(texts, file);
    return texts;
}

void tree_read_all(Tree *tree)
{
    do {
        g_autoptr(GPtrArray) files = g_ptr_array_new();
        EACH (SourceFile, file, tree->files)
            if (file->language == LANGUAGE_C_FAMILY && awaits_reading(tree, file))
                g_ptr_array_add(files, file);
        load_files(tree, files, true);
    } while (adopt_included_files(tree, false));
}

bool tree_read(Tree *tree, SourceFile *file)
{
    if (awaits_reading(tree, file)) {
        g_autoptr(GString) buffer = g_string_new(NULL);
        const char *cause = load(tree, file, buffer, true);
        if (cause)
            record_failure(tree, file, cause);
    }
    return file->text != NULL;
}

const char *tree_failure(const Tree *tree, const SourceFile *file)
{
    return g_hash_table_lookup(tree->state->unreadable, file);
}

const char *tree_decoded_text(const Tree *tree, const SourceFile *file)
{
    return g_hash_table_lookup(tree->state->decoded, file);
}

bool source_matches_disk(const SourceFile *file)
{
    struct stat status;
    if (file->missing)
        return lstat(file->real_path, &status) != 0;
    g_autoptr(GString) now = g_string_new(NULL);
    return !read_from_disk(file->real_path, now) && now->len == file->size &&
           memcmp(now->str, file->text, file->size) == 0;
}
