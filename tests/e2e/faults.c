// Loaded with LD_PRELOAD by test_safety.py. It numbers the calls that touch shflsync's temporary files, lists
// them in the file $FAULT_LOG, and at call number $FAULT_AT does what $FAULT says:
//   kill, interrupt, stop   raises SIGKILL, SIGINT or SIGSTOP; a write is first half done
//   error                   fails that call with EIO
//   full                    fails that write and every later one with ENOSPC
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_set_to(const char *fault)
{
    const char *chosen = getenv("FAULT");
    return chosen && strcmp(chosen, fault) == 0;
}

static void log_call(const char *name)
{
    const char *path = getenv("FAULT_LOG");
    FILE *log = path ? fopen(path, "a") : NULL;
    if (log) {
        (void)fprintf(log, "%s\n", name);
        (void)fclose(log);
    }
}

static bool is_watched(const char *path)
{
    return strstr(path, "/.shflsync-");
}

static bool is_watched_descriptor(int descriptor)
{
    char link[64], path[PATH_MAX] = "";
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && is_watched(path);
}

// Whether the call is to fail, with errno set.
static bool inject(const char *name)
{
    static long calls;
    const char *chosen = getenv("FAULT_AT");
    long number = calls++, at = chosen ? strtol(chosen, NULL, 10) : LONG_MAX;
    log_call(name);
    if (is_set_to("full")) {
        errno = ENOSPC;
        return number >= at && strcmp(name, "write") == 0;
    }
    if (number == at && !is_set_to("error"))
        (void)raise(is_set_to("kill") ? SIGKILL : is_set_to("stop") ? SIGSTOP : SIGINT);
    errno = EIO;
    return number == at && is_set_to("error");
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones
ssize_t write(int descriptor, const void *bytes, size_t size)
{
    static bool half_done;
    if (is_watched_descriptor(descriptor) && size > 1) {
        half_done = !half_done;
        if (half_done)
            size /= 2;
        else if (inject("write"))
            return -1;
    }
    return syscall(SYS_write, descriptor, bytes, size);
}

int rename(const char *from, const char *to)
{
    return is_watched(from) && inject("rename") ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int unlink(const char *path)
{
    bool counts = is_watched(path) && access(path, F_OK) == 0;
    return counts && inject("unlink") ? -1 : unlinkat(AT_FDCWD, path, 0);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
