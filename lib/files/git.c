// Runs git. Its input and its messages pass through memory files, so that no pipe can fill and stall it.
#include "lib/files/git.h"

#include "lib/files/paths.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_top_folder(const char *folder)
{
    g_autofree char *git = g_build_filename(folder, ".git", NULL);
    g_autofree char *head = g_build_filename(git, "HEAD", NULL);
    return g_file_test(head, G_FILE_TEST_EXISTS) || g_file_test(git, G_FILE_TEST_IS_REGULAR);
}

char *git_top_folder(const char *path)
{
    char *folder = g_strdup(path);
    while (folder && !is_top_folder(folder)) {
        char *parent = g_path_get_dirname(folder);
        if (strcmp(parent, folder) == 0)
            g_clear_pointer(&parent, g_free);
        g_free(folder);
        folder = parent;
    }
    return folder;
}

char *git_superproject(const char *top)
{
    g_autofree char *parent = g_path_get_dirname(top);
    g_autofree char *outer = same(parent, top) ? NULL : git_top_folder(parent);
    if (!outer)
        return NULL;
    const char *arguments[] = {"--literal-pathspecs",  "ls-files", "--stage", "--",
                               path_below(outer, top), NULL};
    g_autoptr(GString) entry = git_run(outer, arguments, NULL, NULL);
    g_autofree char *modules = g_build_filename(outer, ".gitmodules", NULL);
    // If git cannot say, more is read rather than less.
    bool is_submodule =
        entry ? g_str_has_prefix(entry->str, "160000 ") : g_file_test(modules, G_FILE_TEST_EXISTS);
    return is_submodule ? g_steal_pointer(&outer) : NULL;
}

bool git_is_linked_worktree(const char *folder)
{
    static const char key[] = "gitdir: ";
    g_autofree char *link = g_build_filename(folder, ".git", NULL);
    g_autofree char *text = NULL;
    if (!g_file_test(link, G_FILE_TEST_IS_REGULAR) || !g_file_get_contents(link, &text, NULL, NULL) ||
        !g_str_has_prefix(text, key))
        return false;
    g_autofree char *own = g_canonicalize_filename(g_strchomp(text + strlen(key)), folder);
    g_autofree char *common = g_build_filename(own, "commondir", NULL);
    return g_file_test(common, G_FILE_TEST_EXISTS);
}

// In a hook, git's variables describe the repository of the working folder, and mislead in any other.
static char **environment_for(const char *folder)
{
    char **environment = g_environ_setenv(g_get_environ(), "GIT_OPTIONAL_LOCKS", "0", true);
    if (!g_getenv("GIT_DIR") && !g_getenv("GIT_INDEX_FILE"))
        return environment;
    g_autofree char *here = path_resolve(".");
    g_autofree char *absolute = path_resolve(folder);
    g_autofree char *our_top = git_top_folder(here);
    g_autofree char *its_top = git_top_folder(absolute);
    if (g_strcmp0(our_top, its_top) != 0) {
        environment = g_environ_unsetenv(environment, "GIT_DIR");
        environment = g_environ_unsetenv(environment, "GIT_INDEX_FILE");
        environment = g_environ_unsetenv(environment, "GIT_WORK_TREE");
    }
    return environment;
}

static GString *read_to_end(int descriptor)
{
    GString *text = g_string_new(NULL);
    char block[65536];
    ssize_t count;
    while ((count = TEMP_FAILURE_RETRY(read(descriptor, block, sizeof block))) > 0)
        g_string_append_len(text, block, count);
    return text;
}

static GString *run(char **command, char **environment, int input, int messages, GError **error)
{
    GPid pid;
    int pipe_end, status = 0;
    GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_LEAVE_DESCRIPTORS_OPEN | G_SPAWN_CLOEXEC_PIPES |
                        G_SPAWN_SEARCH_PATH;
    if (!g_spawn_async_with_pipes_and_fds(NULL, (const char *const *)command,
                                          (const char *const *)environment, flags, NULL, NULL, input, -1,
                                          messages, NULL, NULL, 0, &pid, NULL, &pipe_end, NULL, error))
        return NULL;
    g_autoptr(GString) output = read_to_end(pipe_end);
    close(pipe_end);
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    if (status == 0)
        return g_steal_pointer(&output);

    lseek(messages, 0, SEEK_SET);
    g_autoptr(GString) said = read_to_end(messages);
    g_set_error(error, SHFLSYNC_ERROR, 0, "git: %s", said->len ? g_strchomp(said->str) : "failed");
    return NULL;
}

GString *git_run(const char *folder, const char *const *arguments, const GString *input, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "git", "-C", folder, "-c", "core.fsmonitor=", NULL);
    g_strv_builder_addv(builder, (const char **)arguments);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    g_auto(GStrv) environment = environment_for(folder);

    int input_file = memfd_create("input", MFD_CLOEXEC), messages = memfd_create("messages", MFD_CLOEXEC);
    GString *output = NULL;
    if (input_file < 0 || messages < 0 ||
        (input && pwrite(input_file, input->str, input->len, 0) != (ssize_t)input->len))
        g_set_error(error, SHFLSYNC_ERROR, 0, "cannot run git: %s", g_strerror(errno));
    else
        output = run(command, environment, input_file, messages, error);
    close(input_file);
    close(messages);
    return output;
}
