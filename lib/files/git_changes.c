// Reads what has changed out of `git diff -U0`.
#include "lib/files/git.h"
#include "lib/files/paths.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    GHashTable *changes;
    bool staged;
    bool follows_renames; // the hunks of a renamed file then lead from its old text
} Query;

static void hunk_clear(gpointer hunk)
{
    g_string_free(((Hunk *)hunk)->old_text, true);
}

static void change_free(gpointer data)
{
    FileChange *change = data;
    g_array_unref(change->hunks);
    g_free(change->old_path);
    g_free(change);
}

// Takes `path`.
static FileChange *add_change(GHashTable *changes, char *path, const char *old_path)
{
    FileChange *change = g_new(FileChange, 1);
    *change = (FileChange){g_array_new(false, false, sizeof(Hunk)), g_strdup(old_path), false};
    g_array_set_clear_func(change->hunks, hunk_clear);
    g_hash_table_insert(changes, path, change);
    return change;
}

// git puts a name with unusual bytes in C quotes, and a tab after a name with spaces.
static char *parse_name(const char *name)
{
    size_t length = strcspn(name, "\t");
    if (*name != '"' || length < 2)
        return g_strndup(name, length);
    g_autofree char *quoted = g_strndup(name + 1, length - 2);
    g_autoptr(GString) escaped = g_string_new(NULL);
    for (const char *at = quoted; *at; at++) {
        g_string_append_c(escaped, *at);
        if (*at != '\\' || !at[1])
            continue;
        at++;
        if (*at == 'a') // the one escape of git's that GLib lacks
            g_string_append(escaped, "007");
        else
            g_string_append_c(escaped, *at);
    }
    return g_strcompress(escaped->str);
}

// NULL for the side of a diff on which the file is missing.
static char *parse_path(const char *top, const char *line)
{
    g_autofree char *name = parse_name(line + strlen("+++ "));
    return same(name, "/dev/null") ? NULL : g_build_filename(top, name, NULL);
}

// "@@ -a,b +first,count @@", where the count is left out if it is 1.
static Hunk parse_hunk(const char *line)
{
    char *end;
    unsigned first = strtoul(line + strcspn(line, "+"), &end, 10);
    return (Hunk){first, *end == ',' ? strtoul(end + 1, NULL, 10) : 1, g_string_new(NULL)};
}

static bool add_changes(Query query, const char *top, const char *base, GError **error);

static bool parse_diff(Query query, const char *top, GString *diff, GError **error)
{
    static const char submodule[] = "-Subproject commit ";
    g_autofree char *old_path = NULL;
    FileChange *change = NULL;
    char *stop = diff->str + diff->len;
    for (char *line = diff->str, *end; (end = memchr(line, '\n', stop - line)); line = end + 1) {
        *end = '\0';
        if (g_str_has_prefix(line, "diff --git ")) {
            change = NULL;
        } else if (!change && g_str_has_prefix(line, "--- ")) {
            g_free(old_path);
            old_path = parse_path(top, line);
        } else if (!change && g_str_has_prefix(line, "+++ ")) {
            char *path = parse_path(top, line);
            change = add_change(query.changes, path ? path : g_strdup(old_path), old_path);
            change->is_gone = !path;
        } else if (change && g_str_has_prefix(line, "@@ ")) {
            const Hunk hunk = parse_hunk(line);
            g_array_append_val(change->hunks, hunk);
        } else if (change && g_str_has_prefix(line, submodule) && g_file_test(old_path, G_FILE_TEST_IS_DIR)) {
            if (!query.staged && !add_changes(query, old_path, line + strlen(submodule), error))
                return false;
        } else if (change && change->hunks->len && *line == '-') {
            GString *text = g_array_index(change->hunks, Hunk, change->hunks->len - 1).old_text;
            g_string_append_c(g_string_append(text, line + 1), '\n');
        }
    }
    return true;
}

static char *first_line_of(const char *top, const char *const *arguments)
{
    g_autoptr(GString) output = git_run(top, arguments, NULL, NULL);
    return output ? g_strndup(output->str, strcspn(output->str, "\n")) : NULL;
}

static char *find_base(const char *top, const char *revision, bool merge_base, GError **error)
{
    g_autoptr(GString) found = git_run(
        top, (const char *[]){"rev-parse", "--verify", "--end-of-options", revision, NULL}, NULL, error);
    // Before the first commit HEAD names a branch that is not there yet, and everything is new.
    g_autofree char *unborn = !found && among(revision, "HEAD @")
                                  ? first_line_of(top, (const char *[]){"symbolic-ref", "-q", "HEAD", NULL})
                                  : NULL;
    char *empty_tree =
        unborn ? first_line_of(top, (const char *[]){"hash-object", "-t", "tree", "--stdin", NULL}) : NULL;
    if (empty_tree) {
        g_clear_error(error);
        return empty_tree;
    }
    if (!found) {
        g_prefix_error(error, "cannot find revision '%s' (a shallow clone may lack it): ", revision);
        return NULL;
    }
    const char *object = g_strchomp(found->str);
    char *base = merge_base ? first_line_of(top, (const char *[]){"merge-base", object, "HEAD", NULL}) : NULL;
    return base ? base : g_strdup(object);
}

static const char *next_name(const char *name)
{
    return name + strlen(name) + 1;
}

static bool add_untracked(GHashTable *changes, const char *top, GError **error)
{
    g_autoptr(GString) names =
        git_run(top, (const char *[]){"ls-files", "-z", "--others", "--exclude-standard", NULL}, NULL, error);
    for (const char *name = names ? names->str : NULL; names && name < names->str + names->len;
         name = next_name(name)) {
        const Hunk all = {1, G_MAXUINT - 1, g_string_new(NULL)};
        g_array_append_val(add_change(changes, g_build_filename(top, name, NULL), NULL)->hunks, all);
    }
    return names;
}

// Each record is a status, the old path and the new one.
static bool add_renames(GHashTable *changes, const char *top, const char *base, GError **error)
{
    const char *arguments[] = {"diff-index",      "-M", "-z", "--name-status",
                               "--diff-filter=R", base, "--", NULL};
    g_autoptr(GString) records = git_run(top, arguments, NULL, error);
    for (const char *at = records ? records->str : NULL; records && at < records->str + records->len;
         at = next_name(at)) {
        g_autofree char *old_path = g_build_filename(top, at = next_name(at), NULL);
        add_change(changes, g_build_filename(top, at = next_name(at), NULL), old_path);
    }
    return records;
}

static bool add_changes(Query query, const char *top, const char *base, GError **error)
{
    // Plumbing, so that the user's diff settings change nothing.
    const char *arguments[] = {"diff-index",
                               "-p",
                               "-U0",
                               query.follows_renames ? "-M" : "--no-renames",
                               "--text",
                               "--no-prefix",
                               query.staged ? "--cached" : "--no-ext-diff",
                               base,
                               "--",
                               NULL};
    g_autoptr(GString) diff = git_run(top, arguments, NULL, error);
    return diff && parse_diff(query, top, diff, error) &&
           (query.follows_renames || add_renames(query.changes, top, base, error)) &&
           (query.staged || add_untracked(query.changes, top, error));
}

static GHashTable *ask(Query query, const char *folder, const char *revision, GError **error)
{
    g_autofree char *real_folder = path_resolve(folder);
    g_autofree char *top = git_top_folder(real_folder);
    if (!top) {
        g_set_error(error, SHFLSYNC_ERROR, 0, "%s is not in a git repository", folder);
        return NULL;
    }
    g_autofree char *base = find_base(top, revision, query.follows_renames, error);
    g_autoptr(GHashTable) changes = query.changes =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, change_free);
    return base && add_changes(query, top, base, error) ? g_steal_pointer(&changes) : NULL;
}

GHashTable *git_changes_from(const char *folder, const char *revision, GError **error)
{
    return ask((Query){0}, folder, revision, error);
}

GHashTable *git_changes_since(const char *folder, const char *revision, bool staged, GError **error)
{
    return ask((Query){.staged = staged, .follows_renames = true}, folder, revision, error);
}

bool git_changes_overlap(GHashTable *changes, const char *real_path, unsigned first, unsigned last)
{
    const FileChange *change = g_hash_table_lookup(changes, real_path);
    if (!change)
        return false;
    EACH_ITEM (Hunk, hunk, change->hunks)
        if (hunk->first <= last && first <= (hunk->count ? hunk->first + hunk->count - 1 : hunk->first + 1))
            return true;
    return false;
}
