// Reads the changed lines out of the hunk headers of `git diff -U0`.
#include "lib/files/git.h"
#include "lib/files/paths.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    unsigned first, last;
} LineRange;

struct ChangedLines {
    char *top;
    GHashTable *files; // path below the top -> GArray of LineRange
};

static void add_range(ChangedLines *changed, const char *path, LineRange range)
{
    GArray *ranges = g_hash_table_lookup(changed->files, path);
    if (!ranges) {
        ranges = g_array_new(false, false, sizeof(LineRange));
        g_hash_table_insert(changed->files, g_strdup(path), ranges);
    }
    g_array_append_val(ranges, range);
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

// "@@ -a,b +first,count @@", where the count is left out if it is 1.
static LineRange parse_hunk(const char *line)
{
    char *end;
    unsigned first = strtoul(line + strcspn(line, "+"), &end, 10);
    unsigned count = *end == ',' ? strtoul(end + 1, NULL, 10) : 1;
    return (LineRange){first, count ? first + count - 1 : first + 1};
}

static void parse_diff(ChangedLines *changed, GString *diff)
{
    g_autofree char *path = NULL;
    bool in_header = false;
    char *stop = diff->str + diff->len;
    for (char *line = diff->str, *end; (end = memchr(line, '\n', stop - line)); line = end + 1) {
        *end = '\0';
        if (g_str_has_prefix(line, "diff --git ")) {
            in_header = true;
        } else if (in_header && g_str_has_prefix(line, "+++ ")) {
            g_free(path);
            path = parse_name(line + strlen("+++ "));
            in_header = false;
        } else if (path && g_str_has_prefix(line, "@@ ")) {
            add_range(changed, path, parse_hunk(line));
        }
    }
}

static char *first_line_of(const char *top, const char *const *arguments)
{
    g_autoptr(GString) output = git_run(top, arguments, NULL, NULL);
    return output ? g_strndup(output->str, strcspn(output->str, "\n")) : NULL;
}

static char *find_base(const char *top, const char *revision, GError **error)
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
    char *base = first_line_of(top, (const char *[]){"merge-base", object, "HEAD", NULL});
    return base ? base : g_strdup(object);
}

static bool add_untracked(ChangedLines *changed, GError **error)
{
    g_autoptr(GString) names =
        git_run(changed->top, (const char *[]){"ls-files", "-z", "--others", "--exclude-standard", NULL},
                NULL, error);
    if (!names)
        return false;
    for (const char *name = names->str; name < names->str + names->len; name += strlen(name) + 1)
        add_range(changed, name, (LineRange){0, G_MAXUINT});
    return true;
}

ChangedLines *git_changed_lines(const char *folder, const char *revision, bool staged, GError **error)
{
    g_autofree char *real_folder = path_resolve(folder);
    g_autofree char *top = git_top_folder(real_folder);
    if (!top) {
        g_set_error(error, SHFLSYNC_ERROR, 0, "%s is not in a git repository", folder);
        return NULL;
    }
    g_autofree char *base = find_base(top, revision, error);
    if (!base)
        return NULL;
    // Plumbing, so that the user's diff settings change nothing.
    const char *arguments[] = {
        "diff-index", "-p", "-U0", "-M", "--text", "--no-prefix", staged ? "--cached" : "--no-ext-diff",
        base,         "--", NULL};
    g_autoptr(GString) diff = git_run(top, arguments, NULL, error);
    if (!diff)
        return NULL;

    ChangedLines *changed = g_new(ChangedLines, 1);
    changed->top = g_steal_pointer(&top);
    changed->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    parse_diff(changed, diff);
    if (!staged && !add_untracked(changed, error))
        g_clear_pointer(&changed, changed_lines_free);
    return changed;
}

bool changed_lines_overlap(const ChangedLines *changed, const char *real_path, unsigned first, unsigned last)
{
    const char *path = path_below(changed->top, real_path);
    GArray *ranges = path ? g_hash_table_lookup(changed->files, path) : NULL;
    if (!ranges)
        return false;
    EACH_ITEM (LineRange, range, ranges)
        if (range->first <= last && first <= range->last)
            return true;
    return false;
}

void changed_lines_free(ChangedLines *changed)
{
    if (!changed)
        return;
    g_hash_table_unref(changed->files);
    g_free(changed->top);
    g_free(changed);
}
