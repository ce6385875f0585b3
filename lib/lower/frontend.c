// A worker builds its module in a mapping made before the fork, so its pointers are good in the parent as
// they are.
#include "lib/lower/frontend.h"
#include "lib/lower/lowering.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ARENA_BYTES = 256 << 20, WORKER_CPU_SECONDS = 15, WORKER_SECONDS = 120, USES_WORTH_PRECOMPILING = 4 };

typedef struct {
    Job *job;
    Arena *arena;
    pid_t process;
    int alive; // the read end of a pipe that closes when the worker ends
} Worker;

struct Frontend {
    guint most_workers;
    GArray *workers;
    GPtrArray *arenas;
    int library;      // see Arena
    int library_uses; // by the jobs so far
};

static void unmap(gpointer arena)
{
    munmap(arena, ((Arena *)arena)->size);
}

Frontend *frontend_new(int workers, GError **error)
{
    if (!libclang_load(error))
        return NULL;
    Frontend *frontend = g_new(Frontend, 1);
    *frontend = (Frontend){(guint)workers, g_array_new(FALSE, FALSE, sizeof(Worker)),
                           g_ptr_array_new_with_free_func(unmap), -1, 0};
    return frontend;
}

void frontend_free(Frontend *frontend)
{
    frontend_wait(frontend);
    if (frontend->library >= 0)
        close(frontend->library);
    g_array_unref(frontend->workers);
    g_ptr_array_unref(frontend->arenas);
    g_free(frontend);
}

static void finish(Worker *worker)
{
    int status = 0;
    while (waitpid(worker->process, &status, 0) < 0 && errno == EINTR)
        continue;
    close(worker->alive);
    Arena *arena = worker->arena;
    size_t page = (size_t)sysconf(_SC_PAGESIZE), kept = (arena->used + page - 1) / page * page;
    munmap((char *)arena + kept, arena->size - kept);
    arena->size = kept;
    if (arena->module.complete)
        worker->job->module = &arena->module;
    else if (arena->failure)
        worker->job->failure = arena->failure;
    else if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGALRM || WTERMSIG(status) == SIGPROF))
        worker->job->failure = "libclang did not finish in time";
    else
        worker->job->failure = "libclang crashed";
}

static void wait_for_one(Frontend *frontend)
{
    guint count = frontend->workers->len;
    g_autofree struct pollfd *pipes = zeroed_array(count, sizeof(struct pollfd));
    for (guint i = 0; i < count; i++)
        pipes[i] = (struct pollfd){g_array_index(frontend->workers, Worker, i).alive, POLLIN, 0};
    poll(pipes, count, -1);
    for (guint i = count; i-- > 0;) {
        if (pipes[i].revents) {
            finish(&g_array_index(frontend->workers, Worker, i));
            g_array_remove_index(frontend->workers, i);
        }
    }
}

void frontend_wait(Frontend *frontend)
{
    while (frontend->workers->len)
        wait_for_one(frontend);
}

static void become_worker(pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    alarm(WORKER_SECONDS);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {WORKER_CPU_SECONDS, 0}}, NULL);
    int nowhere = g_getenv("SHFLSYNC_TRACE") ? -1 : open("/dev/null", O_WRONLY);
    if (nowhere >= 0)
        dup2(nowhere, STDERR_FILENO);
    // libclang's own thread has a small stack, and its crash recovery cannot catch an overflow.
    g_setenv("LIBCLANG_NOTHREADS", "1", TRUE);
    g_setenv("LIBCLANG_DISABLE_CRASH_RECOVERY", "1", TRUE);
}

static void share_library(Frontend *frontend)
{
    int descriptor = memfd_create("library", MFD_CLOEXEC), status = 1;
    pid_t parent = getpid(), process = descriptor < 0 ? -1 : fork();
    if (process == 0) {
        become_worker(parent);
        _exit(!precompile_library(descriptor));
    }
    while (process > 0 && waitpid(process, &status, 0) < 0 && errno == EINTR)
        continue;
    if (status == 0)
        frontend->library = descriptor;
    else if (descriptor >= 0)
        close(descriptor);
}

void frontend_start(Frontend *frontend, Job *job)
{
    while (frontend->workers->len >= frontend->most_workers)
        wait_for_one(frontend);
    if (sketch_uses_library(job->stream, job->sketches) &&
        ++frontend->library_uses == USES_WORTH_PRECOMPILING)
        share_library(frontend);
    job->failure = "no worker process could be started";
    Arena *arena =
        mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (arena == MAP_FAILED)
        return;
    *arena = (Arena){.size = ARENA_BYTES,
                     .used = sizeof *arena,
                     .library = frontend->library,
                     .module = {.stream = job->stream}};
    g_ptr_array_add(frontend->arenas, arena);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    pid_t parent = getpid();
    stream_pass_on_fork(job->stream, true);
    Worker worker = {job, arena, fork(), ends[0]};
    if (worker.process == 0) {
        become_worker(parent);
        lower_unit(job, arena);
        _exit(0);
    }
    stream_pass_on_fork(job->stream, false);
    close(ends[1]);
    if (worker.process < 0) {
        close(ends[0]);
        return;
    }
    job->failure = NULL;
    g_array_append_val(frontend->workers, worker);
}
