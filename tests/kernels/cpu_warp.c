// The scheduler of cpu_warp.h. Blocks run one after another. In each round every thread that can run
// does so until it waits or exits; then the operations that have all their lanes complete.
#include "tests/kernels/cpu_warp.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

enum { STACK_SIZE = 128 * 1024, MOST_FRAMES = 64 };

typedef enum {
    THREAD_READY,
    THREAD_AT_WARP_OPERATION,
    THREAD_AT_BARRIER,
    THREAD_CONVERGING,
    THREAD_EXITED
} ThreadState;

typedef struct {
    ThreadState state;
    ucontext_t context;
    void *first_frame;

    CpuSite site;
    uint64_t call_path;            // a hash of the return addresses that lead to the site
    uintptr_t frames[MOST_FRAMES]; // those addresses, the innermost first
    unsigned frame_count;
    uint32_t mask;
    uint64_t offered;

    uint32_t present;
    uint64_t received[32];
} Thread;

CpuIndex cpu_thread_index, cpu_block_index, cpu_block_size, cpu_grid_size;

static struct {
    void (*kernel)(void *);
    void *arguments;
    Thread *threads;
    char *stacks;
    unsigned count, current;
    ucontext_t scheduler;
    bool reverse, exact;
} block;

void cpu_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    printf("%s\n", message);
    exit(1);
}

unsigned cpu_lane(void)
{
    return block.current % 32;
}

static CpuIndex index_within(CpuIndex size, unsigned linear)
{
    return (CpuIndex){linear % size.x, linear / size.x % size.y, linear / size.x / size.y};
}

static void wait_as(ThreadState state, CpuSite site)
{
    Thread *self = &block.threads[block.current];
    self->state = state;
    self->site = site;
    self->call_path = site.step;
    self->frame_count = 0;
    for (void **frame = __builtin_frame_address(0); frame != self->first_frame; frame = frame[0]) {
        self->call_path = (self->call_path ^ (uintptr_t)frame[1]) * 0x100000001b3;
        if (state != THREAD_CONVERGING)
            continue;
        if (self->frame_count == MOST_FRAMES)
            cpu_fail("the calls nest too deeply for lockstep");
        self->frames[self->frame_count++] = (uintptr_t)frame[1];
    }
    swapcontext(&self->context, &block.scheduler);
}

static const Thread *exchange(CpuSite site, uint32_t mask, uint64_t value)
{
    if (!(mask >> cpu_lane() & 1))
        cpu_fail("line %d: %s: the mask %08x omits its caller, thread %u", site.line, site.name, mask,
                 block.current);
    Thread *self = &block.threads[block.current];
    self->mask = mask;
    self->offered = value;
    wait_as(THREAD_AT_WARP_OPERATION, site);
    return self;
}

void cpu_barrier(int line)
{
    block.threads[block.current].mask = 0;
    wait_as(THREAD_AT_BARRIER, (CpuSite){"__syncthreads", line, 0});
}

uint32_t cpu_converge(void)
{
    wait_as(THREAD_CONVERGING, (CpuSite){"lockstep", 0, 0});
    return block.threads[block.current].present;
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming):
// g++'s name
void __sanitizer_cov_trace_pc(void)
{
    if (block.threads)
        cpu_converge();
}

CpuVotes cpu_vote(CpuSite site, uint32_t mask, bool yes)
{
    const Thread *self = exchange(site, mask, yes);
    CpuVotes votes = {self->present, 0};
    for (unsigned lane = 0; lane < 32; lane++)
        if ((self->present >> lane & 1) && self->received[lane])
            votes.yes |= 1U << lane;
    return votes;
}

CpuShuffled cpu_shuffle(CpuSite site, CpuShuffle mode, uint32_t mask, uint64_t value, unsigned source,
                        unsigned bounds)
{
    const int lane = (int)cpu_lane(), step = (int)source & 31, segment = (int)bounds >> 8 & 31;
    const int limit = (lane & segment) | ((int)bounds & 31 & ~segment);
    const int sources[] = {[CPU_SHUFFLE_IDX] = (lane & segment) | (step & ~segment),
                           [CPU_SHUFFLE_UP] = lane - step,
                           [CPU_SHUFFLE_DOWN] = lane + step,
                           [CPU_SHUFFLE_BFLY] = lane ^ step};
    const bool in_range = mode == CPU_SHUFFLE_UP ? sources[mode] >= limit : sources[mode] <= limit;
    const int from = in_range ? sources[mode] : lane;

    const Thread *self = exchange(site, mask, value);
    return (CpuShuffled){self->present >> from & 1 ? self->received[from] : 0xbad0bad0bad00000 + lane,
                         in_range};
}

static bool wait_together(const Thread *one, const Thread *other)
{
    return one->state == other->state && one->call_path == other->call_path && one->mask == other->mask;
}

static bool complete_warp_operation(unsigned index)
{
    const Thread *caller = &block.threads[index];
    const unsigned first = index / 32 * 32, lanes = MIN(32, block.count - first);
    Thread *warp = &block.threads[first];
    uint32_t present = 0;
    for (unsigned lane = 0; lane < lanes; lane++) {
        if (!(caller->mask >> lane & 1))
            continue;
        if (wait_together(caller, &warp[lane]))
            present |= 1U << lane;
        else if (warp[lane].state != THREAD_EXITED)
            return false;
        else if (block.exact)
            cpu_fail("line %d: %s: the mask %08x names thread %u, which has exited", caller->site.line,
                     caller->site.name, caller->mask, first + lane);
    }
    for (unsigned lane = 0; lane < lanes; lane++) {
        if (!(present >> lane & 1))
            continue;
        warp[lane].state = THREAD_READY;
        warp[lane].present = present;
        for (unsigned from = 0; from < lanes; from++)
            warp[lane].received[from] = warp[from].offered;
    }
    return true;
}

static unsigned count_threads(ThreadState state)
{
    unsigned count = 0;
    for (unsigned index = 0; index < block.count; index++)
        count += block.threads[index].state == state;
    return count;
}

static void report_hang(void)
{
    for (unsigned index = 0; index < block.count; index++) {
        const Thread *thread = &block.threads[index];
        const unsigned first = index / 32 * 32;
        uint32_t lanes = 0;
        for (unsigned other = first; other < MIN(first + 32, block.count); other++)
            lanes |= (uint32_t)wait_together(thread, &block.threads[other]) << other % 32;
        if (thread->state != THREAD_EXITED && g_bit_nth_lsf(lanes, -1) == (int)(index % 32))
            printf("line %d: %s: lanes %08x of warp %u wait with the mask %08x\n", thread->site.line,
                   thread->site.name, lanes, index / 32, thread->mask);
    }
    cpu_fail("the kernel hangs");
}

static bool is_behind(const Thread *one, const Thread *other)
{
    for (unsigned depth = 1; depth <= MIN(one->frame_count, other->frame_count); depth++) {
        const uintptr_t mine = one->frames[one->frame_count - depth],
                        theirs = other->frames[other->frame_count - depth];
        if (mine != theirs)
            return mine < theirs;
    }
    return false;
}

// Lets those lanes of a warp go on that are furthest behind.
static void wake_hindmost(Thread *warp, unsigned lanes)
{
    const Thread *hindmost = NULL;
    uint32_t present = 0;
    for (unsigned lane = 0; lane < lanes; lane++) {
        if (warp[lane].state != THREAD_CONVERGING || (hindmost && is_behind(hindmost, &warp[lane])))
            continue;
        if (!hindmost || is_behind(&warp[lane], hindmost)) {
            hindmost = &warp[lane];
            present = 0;
        }
        present |= 1U << lane;
    }
    for (unsigned lane = 0; lane < lanes; lane++)
        if (present >> lane & 1) {
            warp[lane].state = THREAD_READY;
            warp[lane].present = present;
        }
}

static void wake_threads(void)
{
    if (count_threads(THREAD_CONVERGING) > 0) {
        for (unsigned index = 0; index < block.count; index++)
            if (block.threads[index].state == THREAD_AT_WARP_OPERATION)
                complete_warp_operation(index);
        if (count_threads(THREAD_READY) == 0)
            for (unsigned first = 0; first < block.count; first += 32)
                wake_hindmost(&block.threads[first], MIN(32, block.count - first));
        return;
    }
    if (count_threads(THREAD_AT_WARP_OPERATION) == 0) {
        for (unsigned index = 0; index < block.count; index++)
            if (block.threads[index].state == THREAD_AT_BARRIER)
                block.threads[index].state = THREAD_READY;
        return;
    }
    bool progress = false;
    for (unsigned index = 0; index < block.count; index++)
        if (block.threads[index].state == THREAD_AT_WARP_OPERATION)
            progress |= complete_warp_operation(index);
    if (!progress)
        report_hang();
}

static void thread_main(void)
{
    Thread *self = &block.threads[block.current];
    self->first_frame = __builtin_frame_address(0);
    block.kernel(block.arguments);
    self->state = THREAD_EXITED;
}

static void start_thread(Thread *thread, char *stack)
{
    thread->state = THREAD_READY;
    getcontext(&thread->context);
    thread->context.uc_stack.ss_sp = stack;
    thread->context.uc_stack.ss_size = STACK_SIZE;
    thread->context.uc_link = &block.scheduler;
    makecontext(&thread->context, thread_main, 0);
}

static void resume_thread(unsigned index)
{
    block.current = index;
    cpu_thread_index = index_within(cpu_block_size, index);
    if (block.threads[index].state == THREAD_READY)
        swapcontext(&block.scheduler, &block.threads[index].context);
}

static void run_block(void)
{
    for (unsigned index = 0; index < block.count; index++)
        start_thread(&block.threads[index], block.stacks + (size_t)index * STACK_SIZE);
    while (count_threads(THREAD_EXITED) < block.count) {
        for (unsigned turn = 0; turn < block.count; turn++)
            resume_thread(block.reverse ? block.count - 1 - turn : turn);
        wake_threads();
    }
}

void cpu_launch(CpuIndex grid, CpuIndex size, void (*kernel)(void *), void *arguments)
{
    cpu_grid_size = grid;
    cpu_block_size = size;
    block.kernel = kernel;
    block.arguments = arguments;
    block.reverse = g_strcmp0(g_getenv("CPU_WARP_REVERSE"), "1") == 0;
    block.exact = g_strcmp0(g_getenv("CPU_WARP_EXACT"), "1") == 0;
    block.count = size.x * size.y * size.z;
    block.threads = g_new0(Thread, block.count);
    block.stacks = g_malloc_n(block.count, STACK_SIZE);
    for (unsigned index = 0; index < grid.x * grid.y * grid.z; index++) {
        cpu_block_index = index_within(grid, index);
        run_block();
    }
    g_free(block.stacks);
    g_clear_pointer(&block.threads, g_free);
}
