// Runs a CUDA grid on the CPU, one fiber for each thread, and is as unforgiving as the mask rules allow.
//
// A thread runs alone until it must wait. A warp operation completes once every living lane of its mask
// waits at the same call, reached through the same callers, with the same mask. The program ends with
// a report and status 1 on a hang, or if a lane is missing from its own mask.
//
// CPU_WARP_REVERSE=1 runs the threads last to first. CPU_WARP_EXACT=1 also rejects a mask that names a
// lane which has left the kernel.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    unsigned x, y, z;
} CpuIndex;

extern CpuIndex cpu_thread_index, cpu_block_index, cpu_block_size, cpu_grid_size;

typedef struct {
    const char *name;
    int line;
    int step; // tells the instructions of one asm statement apart
} CpuSite;

typedef struct {
    uint32_t present, yes;
} CpuVotes;

typedef enum { CPU_SHUFFLE_IDX, CPU_SHUFFLE_UP, CPU_SHUFFLE_DOWN, CPU_SHUFFLE_BFLY } CpuShuffle;

typedef struct {
    uint64_t value; // garbage if the source lane took no part
    bool in_range;
} CpuShuffled;

void cpu_launch(CpuIndex grid, CpuIndex size, void (*kernel)(void *), void *arguments);
__attribute__((noreturn, format(printf, 1, 2))) void cpu_fail(const char *format, ...);

unsigned cpu_lane(void);
void cpu_barrier(int line);

// Lockstep, for legacy code. Waits until no lane of the warp is at an earlier place in the program, and
// returns the lanes that are at this one. g++ -O0 lays code out in the source's order, and
// -fsanitize-coverage=trace-pc makes each basic block call this, so lanes that diverge meet again at the end
// of the statement.
uint32_t cpu_converge(void);

CpuVotes cpu_vote(CpuSite site, uint32_t mask, bool yes);

// `bounds` is PTX's operand c: the clamp in bits 0 to 4, the segment mask in bits 8 to 12.
CpuShuffled cpu_shuffle(CpuSite site, CpuShuffle mode, uint32_t mask, uint64_t value, unsigned source,
                        unsigned bounds);

// Interprets an asm statement. `operands` are %0 and up, and hold the outputs afterwards.
void cpu_ptx(const char *text, uint32_t *operands, int count, int line);
