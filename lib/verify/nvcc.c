// nvcc is a driver that starts a chain of other programs, so each run gets a process group of its own, which
// can be ended as one on a timeout or Ctrl-C.
#include "lib/verify/nvcc.h"

#include "lib/interrupt.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEFAULT_TIMEOUT = 600, POLL_MILLISECONDS = 50, GRACE_SECONDS = 2, MAX_OUTPUT = 64 << 20 };

static void prepare_child(gpointer unused)
{
    (void)unused;
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(STDOUT_FILENO, STDERR_FILENO);
}

static gint64 seconds_from_now(int seconds)
{
    return g_get_monotonic_time() + (gint64)seconds * G_USEC_PER_SEC;
}

// False once every process has closed the pipe.
static bool read_some(int pipe_end, GString *output)
{
    char block[16384];
    if (poll(&(struct pollfd){pipe_end, POLLIN, 0}, 1, POLL_MILLISECONDS) <= 0)
        return true;
    ssize_t count = TEMP_FAILURE_RETRY(read(pipe_end, block, sizeof block));
    if (count > 0 && output->len < MAX_OUTPUT)
        g_string_append_len(output, block, count);
    return count > 0;
}

// Leaves the process unreaped, so that its number still names its group.
static bool has_ended(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

static RunStatus await(pid_t pid, int pipe_end, int timeout, GString *output)
{
    gint64 deadline = seconds_from_now(timeout);
    while (!has_ended(pid) && !interrupt_pending() && g_get_monotonic_time() < deadline)
        if (!read_some(pipe_end, output))
            g_usleep(1000);
    bool ended = has_ended(pid);

    kill(-pid, SIGKILL);
    deadline = seconds_from_now(GRACE_SECONDS);
    while (read_some(pipe_end, output) && g_get_monotonic_time() < deadline) {
    }
    int status = -1;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    if (interrupt_pending())
        return RUN_INTERRUPTED;
    return !ended ? RUN_TIMED_OUT : status == 0 ? RUN_SUCCEEDED : RUN_FAILED;
}

RunStatus nvcc_run(const Nvcc *nvcc, const char *const *arguments, const char *folder, GString *output)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, nvcc->program);
    g_strv_builder_addv(builder, (const char **)arguments);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    g_auto(GStrv) environment = g_strdupv(nvcc->environment);
    if (folder)
        environment = g_environ_setenv(environment, "TMPDIR", ".", true);

    GPid pid;
    int pipe_end;
    g_autoptr(GError) error = NULL;
    if (!g_spawn_async_with_pipes(folder, command, environment,
                                  G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES, prepare_child, NULL,
                                  &pid, NULL, &pipe_end, NULL, &error)) {
        g_string_append(output, error->message);
        return RUN_FAILED;
    }
    RunStatus status = await(pid, pipe_end, nvcc->timeout, output);
    close(pipe_end);
    return status;
}

// char *: the first group of each match.
static GPtrArray *all_matches(const char *pattern, const char *text)
{
    GPtrArray *matches = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL))
        g_ptr_array_add(matches, g_match_info_fetch(match, 1));
    return matches;
}

// The matches in what nvcc prints for `options`. NULL with an error if there is none.
static GPtrArray *ask(const Nvcc *nvcc, const char *options, const char *pattern, GString *output,
                      GError **error)
{
    g_auto(GStrv) arguments = g_strsplit(options, " ", -1);
    interrupt_defer();
    RunStatus status = nvcc_run(nvcc, (const char *const *)arguments, NULL, g_string_truncate(output, 0));
    interrupt_resume();
    g_autoptr(GPtrArray) answers = all_matches(pattern, output->str);
    if (status == RUN_SUCCEEDED && answers->len > 0)
        return g_steal_pointer(&answers);

    g_string_truncate(output, strcspn(output->str, "\n"));
    g_set_error(error, SHFLSYNC_ERROR, 0, "%s: %s %s%s%s", nvcc->program,
                status == RUN_TIMED_OUT ? "hangs on" : "does not answer like nvcc to", options,
                output->len ? ": " : "", output->str);
    return NULL;
}

// nvcc takes the last of each option. These would change the target, hide the PTX, or leave it without
// inlining.
static void take_over_options(Nvcc *nvcc, const char *variable)
{
    static const char ours[] =
        "(?:^|\\s)--?((?:arch|gpu-architecture|code|gpu-code|gencode|generate-code|std|keep-dir|Ofc|"
        "Ofast-compile)[=\\s]+\\S+|(?:G|device-debug)(?!\\S))";
    const char *flags = g_getenv(variable);
    if (!flags)
        return;
    g_autoptr(GPtrArray) options = all_matches(ours, flags);
    EACH (char, option, options) {
        g_ptr_array_extend_and_steal(
            nvcc->wanted, all_matches("(?:arch|architecture)[=\\s]+(?:sm|compute)_(\\w+)", option));
        if (g_str_has_prefix(option, "std")) {
            g_free(nvcc->wanted_standard);
            nvcc->wanted_standard = g_strdup(option);
        }
    }
    g_autoptr(GRegex) regex = g_regex_new(ours, G_REGEX_RAW, 0, NULL);
    g_autofree char *rest = g_regex_replace_literal(regex, flags, -1, 0, "", 0, NULL);
    nvcc->environment = g_environ_setenv(nvcc->environment, variable, rest, true);
}

static bool read_timeout(int *seconds, GError **error)
{
    const char *setting = g_getenv("SHFLSYNC_NVCC_TIMEOUT");
    guint64 value = DEFAULT_TIMEOUT;
    if (setting && *setting && !g_ascii_string_to_unsigned(setting, 10, 1, G_MAXINT, &value, NULL)) {
        g_set_error(error, SHFLSYNC_ERROR, 0, "SHFLSYNC_NVCC_TIMEOUT must be a number of seconds, not '%s'",
                    setting);
        return false;
    }
    *seconds = (int)value;
    return true;
}

static bool ask_abilities(Nvcc *nvcc, GError **error)
{
    g_autoptr(GString) output = g_string_new(NULL);
    g_autoptr(GPtrArray) versions = ask(nvcc, "--version", "release [0-9.]+, V([0-9.]+)", output, error);
    if (!versions)
        return false;
    nvcc->version = g_strdup(versions->pdata[0]);
    // --list-gpu-code is missing before CUDA 11, and leaves out names such as sm_90a.
    nvcc->supported = ask(nvcc, "--help", "',\\s*'(sm_[0-9]+[a-z]?)(?=')", output, error);
    nvcc->standards = all_matches("'(c\\+\\+[1-8][0-9])'", output->str);
    return nvcc->supported != NULL;
}

static bool ask_named(Nvcc *nvcc, const Settings *settings, GError **error)
{
    g_autoptr(GString) output = g_string_new(NULL);
    EACH (char, given, settings->architectures) {
        g_autofree char *options = g_strdup_printf("-arch=%s --dryrun -c any.cu", given);
        GPtrArray *names = among(given, "native all all-major")
                               ? ask(nvcc, options, "ptxas.* -arch=(\\w+)", output, error)
                               : all_matches("(.+)", given);
        if (!names)
            return false;
        g_ptr_array_extend_and_steal(nvcc->named, names);
    }
    return true;
}

Nvcc *nvcc_find(const Settings *settings, GError **error)
{
    g_autofree char *found = g_find_program_in_path(settings->nvcc ? settings->nvcc : "nvcc");
    if (!found) {
        if (settings->nvcc)
            g_set_error(error, SHFLSYNC_ERROR, 0, "%s: no such program", settings->nvcc);
        return NULL;
    }
    Nvcc *nvcc = g_new0(Nvcc, 1);
    nvcc->program = g_canonicalize_filename(found, NULL);
    nvcc->environment = g_environ_setenv(g_get_environ(), "LC_ALL", "C", true);
    nvcc->wanted = g_ptr_array_new_with_free_func(g_free);
    nvcc->named = g_ptr_array_new_with_free_func(g_free);
    take_over_options(nvcc, "NVCC_PREPEND_FLAGS");
    take_over_options(nvcc, "NVCC_APPEND_FLAGS");
    if (!read_timeout(&nvcc->timeout, error) || !ask_abilities(nvcc, error) ||
        !ask_named(nvcc, settings, error))
        g_clear_pointer(&nvcc, nvcc_free);
    return nvcc;
}

void nvcc_free(Nvcc *nvcc)
{
    if (!nvcc)
        return;
    g_clear_pointer(&nvcc->supported, g_ptr_array_unref);
    g_clear_pointer(&nvcc->standards, g_ptr_array_unref);
    g_ptr_array_unref(nvcc->wanted);
    g_ptr_array_unref(nvcc->named);
    g_strfreev(nvcc->environment);
    g_free(nvcc->wanted_standard);
    g_free(nvcc->program);
    g_free(nvcc->version);
    g_free(nvcc);
}

bool nvcc_supports(const Nvcc *nvcc, const char *architecture)
{
    return g_ptr_array_find_with_equal_func(nvcc->supported, architecture, g_str_equal, NULL);
}

// The two digits of its year; 0 for one before C++11, which newer toolkits refuse.
static long year_of(const char *standard)
{
    static const char *const drafts[] = {"0x", "1y", "1z", "2a", "2b", "2c"};
    const char *name = strrchr(standard, '+') ? strrchr(standard, '+') + 1 : "";
    for (size_t i = 0; i < G_N_ELEMENTS(drafts); i++)
        if (same(name, drafts[i]))
            return 11 + 3 * (long)i;
    return among(name, "98 03") ? 0 : strtol(name, NULL, 10);
}

const char *nvcc_standard(const Nvcc *nvcc, const char *of_build)
{
    const char *wanted = nvcc->wanted_standard ? nvcc->wanted_standard : of_build, *nearest = NULL;
    EACH (char, standard, wanted ? nvcc->standards : NULL)
        nearest = year_of(standard) <= year_of(wanted) ? standard : nearest;
    return nearest;
}

static long number_of(const char *architecture)
{
    return strtol(architecture + strlen("sm_"), NULL, 10);
}

const char *nvcc_oldest_from(const Nvcc *nvcc, int least)
{
    const char *oldest = NULL;
    EACH (char, name, nvcc->supported)
        if (number_of(name) >= least && (!oldest || number_of(name) < number_of(oldest)))
            oldest = name;
    return oldest;
}

// Before sm_70 the legacy primitives still compile, so such a target would prove little.
const char *nvcc_default_architecture(const Nvcc *nvcc)
{
    const char *oldest = nvcc_supports(nvcc, "sm_75") ? "sm_75" : nvcc_oldest_from(nvcc, 70);
    return oldest ? oldest : nvcc_oldest_from(nvcc, 30);
}

char *nvcc_spell_architecture(const char *given)
{
    bool has_prefix = g_str_has_prefix(given, "sm_") || g_str_has_prefix(given, "compute_");
    GString *name = g_string_new(has_prefix ? strchr(given, '_') + 1 : given);
    g_string_replace(name, ".", "", 1);
    return g_string_free(g_string_prepend(name, "sm_"), false);
}

GPtrArray *nvcc_architectures(const Nvcc *nvcc, GError **error)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new_with_free_func(g_free);
    EACH (char, given, nvcc->named) {
        g_autofree char *name = nvcc_spell_architecture(given);
        if (!nvcc_supports(nvcc, name)) {
            g_set_error(error, SHFLSYNC_ERROR, 0,
                        "nvcc %s cannot compile for '%s'; the oldest it knows is %s", nvcc->version, given,
                        nvcc_oldest_from(nvcc, 0));
            return NULL;
        }
        if (!g_ptr_array_find_with_equal_func(chosen, name, g_str_equal, NULL))
            g_ptr_array_add(chosen, g_steal_pointer(&name));
    }
    // An old project's environment may well ask for what this nvcc has dropped.
    EACH (char, given, chosen->len ? NULL : nvcc->wanted) {
        g_autofree char *name = nvcc_spell_architecture(given);
        if (nvcc_supports(nvcc, name) && number_of(name) >= 70 &&
            !g_ptr_array_find_with_equal_func(chosen, name, g_str_equal, NULL))
            g_ptr_array_add(chosen, g_steal_pointer(&name));
    }
    if (chosen->len == 0)
        g_ptr_array_add(chosen, g_strdup(nvcc_default_architecture(nvcc)));
    return g_steal_pointer(&chosen);
}
