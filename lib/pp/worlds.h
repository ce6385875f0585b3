// A world is one way to compile a file: a toolkit, a GPU and a pass. An #if arm is classified by the worlds
// in which it can be compiled, which tells live code from the old arm of a guard.
#pragma once

#include "lib/pp/condition.h"
#include "lib/pp/sources.h"

typedef enum {
    WORLD_DEVICE, // a toolkit with `_sync`, compiling for a GPU
    WORLD_HOST,   // the host pass of such a toolkit
    WORLD_OLD_TOOLKIT,
    WORLD_OLD_GPU, // before sm_30, which no toolkit pairs with `_sync`
    WORLD_HIP,
    WORLD_EDITOR,
    WORLD_NOT_CUDA,
} WorldKind;

typedef struct {
    WorldKind kind;
    int version;      // as in CUDA_VERSION
    int arch;         // as in __CUDA_ARCH__; 0 in a host pass
    bool is_not_nvcc; // clang, NVRTC or nvc++
} World;

// World 0 is the one that is parsed first.
extern const World worlds[];
extern const int world_count;

// The first and the last toolkit that compile for a GPU, as in CUDA_VERSION.
typedef struct {
    int arch, since, until;
} Gpu;

// By the number in its name, such as "90a". NULL if there is none.
const Gpu *gpu_find(const char *number);

WorldSet worlds_of(WorldKind kind);

// Those of GPUs from Volta on, whose lanes need not run in lockstep.
WorldSet worlds_without_lockstep(void);

// The #define lines with which a world's compiler starts.
char *world_defines(const World *world);

// Where an arm can be compiled, its enclosing arms included.
WorldSet arm_worlds(Sources *sources, Outline *outline, uint32_t arm);

// Whether CUDA 13 may compile the arm, for the host or for a GPU.
bool arm_is_current(Sources *sources, Outline *outline, uint32_t arm);

// Why code in this arm must stay as it is, or NULL if a current toolkit can compile it for a GPU.
const char *arm_kept_because(Sources *sources, Outline *outline, uint32_t arm);

// The device worlds that may take no arm at all of the chain that ends with `last`.
WorldSet chain_skipping_worlds(Sources *sources, Outline *outline, uint32_t last);

// Whether the worlds decide the macro, so that no build sets it.
bool is_toolkit_macro(const char *name);
