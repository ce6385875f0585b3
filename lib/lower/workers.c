// A worker builds its module in a mapping made before the fork, so its pointers are good in the parent as
// they are.
#include "lib/lower/workers.h"
#include "lib/lower/lowering.h"
#include "lib/lower/tally.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// A worker's limit is one of memory, which grows with the instances that it makes and not with the machine's
// speed. The clock only ends a hang, and that is reported as an error.
enum { ARENA_BYTES = 256 << 20, WORKER_BYTES = 1 << 30, WORKER_SECONDS = 900 };

typedef struct {
    ParseJob *job;
    Arena *arena;
    pid_t process;
    int alive; // the read end of a pipe that closes when the worker ends
} Worker;

struct Workers {
    guint most_workers;
    GArray *workers;
    GPtrArray *arenas;
    Tally *tally;
};

static void unmap(gpointer arena)
{
    munmap(arena, ((Arena *)arena)->size);
}

Workers *workers_new(int workers, GError **error)
{
    if (!libclang_load(error))
        return NULL;
    Workers *pool = g_new(Workers, 1);
    *pool = (Workers){(guint)workers, g_array_new(FALSE, FALSE, sizeof(Worker)),
                      g_ptr_array_new_with_free_func(unmap), tally_new()};
    return pool;
}

void workers_free(Workers *pool)
{
    tally_print_and_free(pool->tally);
    g_array_unref(pool->workers);
    g_ptr_array_unref(pool->arenas);
    g_free(pool);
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
    worker->job->running = false;
    worker->job->timed_out = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
    if (arena->module.complete)
        worker->job->module = &arena->module;
    else if (arena->failure)
        worker->job->failure = arena->failure;
    else if (worker->job->timed_out)
        worker->job->failure = "libclang did not finish in time";
    else
        worker->job->failure = "libclang crashed, or ran out of memory";
}

static void wait_for_one(Workers *pool)
{
    guint count = pool->workers->len;
    g_autofree struct pollfd *pipes = zeroed_array(count, sizeof(struct pollfd));
    for (guint i = 0; i < count; i++)
        pipes[i] = (struct pollfd){g_array_index(pool->workers, Worker, i).alive, POLLIN, 0};
    poll(pipes, count, -1);
    for (guint i = count; i-- > 0;) {
        if (pipes[i].revents) {
            finish(&g_array_index(pool->workers, Worker, i));
            tally_add(pool->tally, g_array_index(pool->workers, Worker, i).job);
            g_array_remove_index(pool->workers, i);
        }
    }
}

void workers_wait_for(Workers *pool, const ParseJob *job)
{
    while (job->running)
        wait_for_one(pool);
}

static void limit_memory(void)
{
#ifndef __SANITIZE_ADDRESS__
    g_autofree char *status = NULL;
    const char *data =
        g_file_get_contents("/proc/self/status", &status, NULL, NULL) ? strstr(status, "VmData:") : NULL;
    struct rlimit limit;
    if (data && getrlimit(RLIMIT_DATA, &limit) == 0) {
        limit.rlim_cur =
            MIN(limit.rlim_cur, g_ascii_strtoull(data + strlen("VmData:"), NULL, 10) * 1024 + WORKER_BYTES);
        setrlimit(RLIMIT_DATA, &limit);
    }
#endif
}

static void become_worker(pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    alarm(WORKER_SECONDS);
    limit_memory();
    int nowhere = dump_is_wanted("parse") ? -1 : open("/dev/null", O_WRONLY);
    if (nowhere >= 0)
        dup2(nowhere, STDERR_FILENO);
    // libclang's own thread has a small stack, and its crash recovery cannot catch an overflow.
    g_setenv("LIBCLANG_NOTHREADS", "1", TRUE);
    g_setenv("LIBCLANG_DISABLE_CRASH_RECOVERY", "1", TRUE);
}

void workers_start(Workers *pool, ParseJob *job)
{
    while (pool->workers->len >= pool->most_workers)
        wait_for_one(pool);
    job->failure = "no worker process could be started";
    Arena *arena =
        mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (arena == MAP_FAILED)
        return;
    *arena = (Arena){.size = ARENA_BYTES,
                     .used = sizeof *arena,
                     .module = {.stream = job->stream, .index = job->slice->index}};
    g_ptr_array_add(pool->arenas, arena);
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
    job->running = true;
    g_array_append_val(pool->workers, worker);
}
