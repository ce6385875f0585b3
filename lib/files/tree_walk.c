// Decides which files belong to the tree. Folders are walked on disk, or in the index for --staged, leaving
// out what git ignores. Symlinks to folders are never followed, so loops cannot arise; symlinks to files are
// settled last, when it is known which files are in the tree under their own names.
#include "lib/files/folders.h"
#include "lib/files/git.h"
#include "lib/files/paths.h"
#include "lib/files/tree_state.h"

#include <string.h>

static const char *const c_family_extensions[] = {
    "h",   "c",   "cpp", "hpp", "cu",  "cuh", "cc",  "cxx", "c++", "cp",    "hh",   "hxx", "h++",
    "inl", "inc", "ipp", "tcc", "tpp", "txx", "ixx", "icc", "hip", "cuinc", "cppm", "hcu", NULL};
static const char *const python_extensions[] = {"py", "pyx", NULL};
static const char *const build_extensions[] = {"cmake", "mk", "mak", "make", "makefile", NULL};
// A file of any other kind is taken for source when it is named, as in `shflsync check kernel.cu.in`.
static const char *const document_extensions[] = {"md",   "rst", "html", "tex",   "dox", "patch", "diff",
                                                  "ini",  "log", "o",    "a",     "so",  "pdf",   "png",
                                                  "orig", "rej", "bak",  "sarif", NULL};
static const char *const script_extensions[] = {"jl",    "rb",   "lua",   "r",     "pl",   "php", "js",
                                                "ts",    "java", "scala", "kt",    "cs",   "go",  "rs",
                                                "swift", "yml",  "yaml",  "ipynb", "json", "txt", NULL};
static const char *const template_extensions[] = {"in",   "j2",       "jinja", "jinja2", "mako",
                                                  "tmpl", "template", "erb",   NULL};

typedef struct {
    char *path, *shown;
} Link;

typedef struct {
    Tree *tree;
    bool named; // false while the surroundings are walked
    bool recursive;
    const char *passed_over; // a folder that is walked on its own, or NULL
    GArray *links;           // Link
} Walk;

static bool has_extension_among(const char *path, const char *const *extensions)
{
    const char *dot = strrchr(path, '.');
    for (; dot && *extensions; extensions++)
        if (g_ascii_tolower(dot[1]) == **extensions && g_ascii_strcasecmp(dot + 1, *extensions) == 0)
            return true;
    return false;
}

bool is_never_source(const char *path)
{
    const char *slash = strrchr(path, '/');
    return has_extension_among(path, document_extensions) || g_str_has_suffix(path, "~") ||
           among(slash ? slash + 1 : path, "README NOTES NEWS TODO CHANGELOG ChangeLog CHANGES");
}

bool is_template_name(const char *path)
{
    return has_extension_among(path, template_extensions);
}

static bool is_build_file(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return has_extension_among(name, build_extensions) || g_ascii_strcasecmp(name, "CMakeLists.txt") == 0 ||
           g_ascii_strncasecmp(name, "Makefile", strlen("Makefile")) == 0 ||
           among(name, "make.inc make.config make.def") || strcmp(name, "GNUmakefile") == 0;
}

bool is_build_script(const char *path)
{
    const char *slash = strrchr(path, '/');
    return has_extension_among(path, (const char *const[]){"sh", "bash", NULL}) ||
           among(slash ? slash + 1 : path, "configure configure.ac configure.in build compile");
}

bool language_of(const char *path, Language *language)
{
    if (has_extension_among(path, c_family_extensions) &&
        !(path_has_extension(path, "inc") && is_build_file(path)))
        *language = LANGUAGE_C_FAMILY;
    else if (has_extension_among(path, python_extensions))
        *language = LANGUAGE_PYTHON;
    else if (path_has_extension(path, "ptx"))
        *language = LANGUAGE_PTX;
    else if (is_build_file(path))
        *language = LANGUAGE_BUILD;
    else if (is_build_script(path))
        *language = LANGUAGE_OTHER;
    else
        return false;
    return true;
}

// `<<<` or `<< <`, but not a conflict marker or `operator<< <T>`.
static bool shows_launch(const char *text)
{
    for (const char *at = text; (at = strstr(at, "<<")); at += strspn(at, "<")) {
        const char *third = at + 2, *before = at;
        while (g_ascii_isspace(*third) || *third == '\\' || *third & 0x80)
            third++;
        if (*third != '<' || third[1] == '<')
            continue;
        while (before > text && g_ascii_isspace(before[-1]))
            before--;
        const size_t length = strlen("operator");
        if ((size_t)(before - text) < length || strncmp(before - length, "operator", length) != 0)
            return true;
    }
    return false;
}

bool text_holds_device_code(const char *text)
{
    return strstr(text, "__device__") || strstr(text, "__global__") || strstr(text, "threadIdx");
}

bool text_shows_cuda(const char *text)
{
    static const char *const signs[] = {"__syncthreads", "__CUDA_ARCH__", "__CUDACC__", "DEVICE"};
    bool shows = text_holds_device_code(text);
    for (size_t i = 0; i < G_N_ELEMENTS(signs) && !shows; i++)
        shows = strstr(text, signs[i]);
    return shows || shows_launch(text);
}

static bool pattern_covers(const Tree *tree, const char *pattern, const char *path, bool is_folder)
{
    const char *here = tree->state->working_folder;
    if (*pattern == '/' || g_str_has_prefix(pattern, "../")) {
        g_autofree char *absolute = g_canonicalize_filename(pattern, here);
        if (path_matches(absolute, path + 1, is_folder))
            return true;
    }
    const char *below_root = path_below(tree->root, path), *below_here = path_below(here, path);
    return (below_root && path_matches(pattern, below_root, is_folder)) ||
           (below_here && path_matches(pattern, below_here, is_folder));
}

// The last pattern that matches decides.
static bool is_excluded(const Tree *tree, const char *path, bool is_folder)
{
    bool excluded = false;
    EACH (char, pattern, tree->state->settings->excludes) {
        bool negated = *pattern == '!';
        if (negated == excluded && pattern_covers(tree, pattern + negated, path, is_folder))
            excluded = !negated;
    }
    return excluded;
}

static void note(GPtrArray *notes, const char *shown, const char *reason)
{
    g_ptr_array_add(notes, g_strdup_printf("%s: %s", *shown ? shown : ".", reason));
}

static void visit_file(Walk *walk, const char *path, const char *shown, bool is_link)
{
    Language language = LANGUAGE_C_FAMILY;
    bool has_language = is_link || language_of(path, &language) || is_header_without_extension(path);
    if (!walk->named && language == LANGUAGE_PTX)
        return;
    if (walk->named && is_excluded(walk->tree, path, false))
        return;
    if (is_link) {
        Link link = {g_strdup(path), g_strdup(shown)};
        g_array_append_val(walk->links, link);
    } else if (!has_language) {
        OtherFile other = {g_strdup(path), g_strdup(shown), walk->named};
        g_array_append_val(walk->tree->state->others, other);
    } else {
        tree_add(walk->tree, path, shown, language, walk->named);
    }
}

static bool is_worth_entering(void *context, const char *folder)
{
    const Walk *walk = context;
    return walk->recursive && g_strcmp0(folder, walk->passed_over) != 0 &&
           !(walk->named && is_excluded(walk->tree, folder, true));
}

// `shown` is NULL for the surroundings, and empty for the working folder.
static void walk_folder(Walk *walk, const char *folder, const char *shown)
{
    g_autoptr(GArray) entries = list_folder(folder, walk->tree->state->ignored, is_worth_entering, walk);
    EACH_ITEM (FolderEntry, entry, entries) {
        const char *below = path_below(folder, entry->path);
        g_autofree char *joined = shown && *shown ? g_build_filename(shown, below, NULL) : NULL;
        const char *child = shown && !joined ? below : joined;
        if (entry->is_worktree) {
            if (child)
                note(walk->tree->skipped, child, "another git worktree; name it to search it");
            continue;
        }
        if (!entry->failure) {
            visit_file(walk, entry->path, child, entry->is_link);
            continue;
        }
        SourceFile *unlisted = tree_add(walk->tree, entry->path, NULL, LANGUAGE_C_FAMILY, false);
        g_hash_table_insert(walk->tree->state->unreadable, unlisted, (char *)g_strerror(entry->failure));
        if (child)
            note(walk->tree->problems, child, g_strerror(entry->failure));
    }
}

static void walk_index(Walk *walk, const char *folder, const char *shown)
{
    EACH_ITEM (IndexEntry, entry, git_index_entries(walk->tree->state->index)) {
        const char *below = path_below(folder, entry->path);
        g_autofree char *child = shown && below ? g_build_filename(shown, below, NULL) : NULL;
        if (below && !entry->is_submodule)
            visit_file(walk, entry->path, child, entry->is_link);
    }
}

static void start_walk(Walk *walk, const char *folder, const char *shown)
{
    if (walk->tree->state->index)
        walk_index(walk, folder, shown);
    else
        walk_folder(walk, folder, shown);
}

static void give_name(Tree *tree, SourceFile *file, const char *name)
{
    if (path_has_extension(name, "cu") && !file->cuda_name) {
        file->cuda_name = g_strdup(name);
        tree->state->has_cuda_file = true;
    }
}

static void settle_link(Walk *walk, const Link *link)
{
    Tree *tree = walk->tree;
    Language language = LANGUAGE_C_FAMILY;
    bool is_source =
        language_of(link->path, &language) && language != LANGUAGE_BUILD && language != LANGUAGE_OTHER;
    bool is_file = g_file_test(link->path, G_FILE_TEST_IS_REGULAR);
    if (!is_source && !g_file_test(link->path, G_FILE_TEST_IS_DIR))
        return;
    g_ptr_array_add(tree->links, g_strdup(link->path));
    g_autofree char *target = path_resolve(link->path);
    bool inside = tree_is_inside_named_paths(tree, target);
    if (walk->named && !g_file_test(link->path, G_FILE_TEST_EXISTS))
        note(tree->skipped, link->shown, "a broken symlink");
    else if (walk->named && !inside)
        note(tree->skipped, link->shown,
             "a symlink that leads outside the named paths; name it to search it");
    if (!is_file)
        return;
    bool named = walk->named && inside && !is_excluded(tree, target, false) &&
                 !is_ignored(tree->state->ignored, "/", target);
    if (named || language == LANGUAGE_C_FAMILY)
        give_name(tree, tree_add(tree, target, NULL, language, named), link->path);
}

static void finish_walk(Walk *walk)
{
    EACH_ITEM (Link, link, walk->links) {
        settle_link(walk, link);
        g_free(link->path);
        g_free(link->shown);
    }
    g_array_unref(walk->links);
}

static bool is_staged(const Tree *tree, const char *path)
{
    EACH_ITEM (IndexEntry, entry, git_index_entries(tree->state->index))
        if (strcmp(entry->path, path) == 0)
            return true;
    return false;
}

static void visit_named_file(Tree *tree, const NamedPath *named)
{
    Language language =
        has_extension_among(named->given, script_extensions) ? LANGUAGE_OTHER : LANGUAGE_C_FAMILY;
    if (is_excluded(tree, named->real, false))
        return;
    if (tree->state->index && !is_staged(tree, named->real)) {
        note(tree->problems, named->given, "not in the git index; stage it, or leave out --staged");
    } else if (!language_of(named->given, &language) && is_never_source(named->given)) {
        note(tree->skipped, named->given, "not a source file");
    } else {
        g_autofree char *name = g_canonicalize_filename(named->given, tree->state->working_folder);
        give_name(tree, tree_add(tree, named->real, named->given, language, true), name);
    }
}

void walk_named_paths(Tree *tree)
{
    Walk walk = {tree, .named = true, .recursive = true, .links = g_array_new(false, false, sizeof(Link))};
    EACH_ITEM (NamedPath, named, tree->state->named_paths) {
        if (!named->is_folder || is_excluded(tree, named->real, true))
            continue;
        g_autofree char *shown = g_strdup(named->given);
        for (size_t length = strlen(shown); length > 1 && shown[length - 1] == '/';)
            shown[--length] = '\0';
        start_walk(&walk, named->real, strcmp(shown, ".") == 0 ? "" : shown);
    }
    // A file is shown under its own name rather than a link's, since that is the one a diff can change.
    for (int links = 0; links <= 1; links++)
        EACH_ITEM (NamedPath, named, tree->state->named_paths)
            if (!named->is_folder && g_file_test(named->given, G_FILE_TEST_IS_SYMLINK) == links)
                visit_named_file(tree, named);
    finish_walk(&walk);
}

static void walk_once(Walk *walk, GHashTable *walked, const char *folder, bool recursive)
{
    walk->recursive = recursive;
    if (g_hash_table_add(walked, g_strconcat(folder, recursive ? "/**" : "", NULL)))
        start_walk(walk, folder, NULL);
}

// The index holds neither a superproject's files nor a submodule's, so these come from the disk.
static void walk_related_repositories(Walk *walk, const char *top)
{
    walk->recursive = true;
    g_autofree char *inner = g_strdup(top);
    for (char *outer; (outer = git_superproject(inner)); inner = outer) {
        walk->passed_over = inner;
        walk_folder(walk, outer, NULL);
        walk->passed_over = NULL;
        g_free(inner);
    }
    if (walk->tree->state->index)
        EACH_ITEM (IndexEntry, entry, git_index_entries(walk->tree->state->index))
            if (entry->is_submodule && g_file_test(entry->path, G_FILE_TEST_IS_DIR))
                walk_folder(walk, entry->path, NULL);
}

// Excluded files count here: they are not reported, but what they call decides masks.
void walk_surroundings(Tree *tree)
{
    Walk walk = {tree, .links = g_array_new(false, false, sizeof(Link))};
    g_autoptr(GHashTable) walked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool excludes = tree->state->settings->excludes->len > 0;
    EACH_ITEM (NamedPath, named, tree->state->named_paths) {
        g_autofree char *top = git_top_folder(named->real);
        g_autofree char *folder = named->is_folder ? g_strdup(named->real) : g_path_get_dirname(named->real);
        if (top && (excludes || strcmp(top, named->real) != 0))
            walk_once(&walk, walked, top, true);
        if ((!top || is_ignored(tree->state->ignored, "/", folder)) && (excludes || !named->is_folder))
            walk_once(&walk, walked, folder, named->is_folder);
        if (top && g_hash_table_add(walked, g_strconcat(top, "/.git", NULL)))
            walk_related_repositories(&walk, top);
    }
    finish_walk(&walk);
}
