// What an #if comes to in one world, without preprocessing any unit. Only worlds.c includes this.
//
// A project's macro counts where it stands for the toolkit, as `#define LIB_ARCH __CUDA_ARCH__` does. Any
// other is a switch that the build may set, so a test on it is unknown, and so is a macro that is defined
// under such a test.
#pragma once

#include "lib/pp/worlds.h"

// What an answer rests on.
typedef struct {
    bool toolkit;            // any macro of the world
    bool version, arch;      // their values, and not only their being defined
    const char *open_switch; // one that left a macro's definition undecided, or NULL
} Reads;

// HIP's headers define __HIPCC__ and __HIP_DEVICE_COMPILE__ under nvcc too.
typedef enum { HIP_IF_INCLUDED, HIP_ABSENT, HIP_PRESENT } HipOnNvidia;

typedef struct {
    Sources *sources;
    World world;
    const char *switches; // those that are taken as set or not, as in "+FAST -DEBUG"; may be NULL
    HipOnNvidia hip;
    Reads reads; // grows with each test
} Question;

enum { UNDEFINED = -1, NOT_OF_THE_WORLD = -2 };

// The value that a world gives a macro, or one of those two.
int world_macro(const World *world, const char *name);

// Whether no compiler defines the macro, and custom alone gives it to a world.
bool is_customary_macro(const char *name);

// The truth of the arm's own condition.
Operand test_arm(Question *question, const Outline *outline, uint32_t arm);

// Whether the arm is taken once its #if is reached.
Operand test_chain(Question *question, const Outline *outline, uint32_t arm);
