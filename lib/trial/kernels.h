// Which kernels are worth running, and with what block shapes.
#pragma once

#include "lib/trial/block.h"

typedef struct {
    int extents[3];
    bool is_guessed;
    bool doubtful; // most kernels are not written for it, though a mask of ours must hold for it
} BlockShape;

typedef struct {
    const CodeFunction *entry;
    const CodeFunction *old_entry, *new_entry; // in the two codes of a comparison; NULL where it is missing
    GPtrArray *operations;  // Instruction *: the warp operations of own code that it can reach
    GArray *shapes;         // BlockShape; never empty
    size_t size;            // the instructions that it can reach
    GArray *special_values; // int: numbers that it tests an argument for
    GArray *constants;      // LaunchArgument: those that every launch passes alike
} Kernel;

// Kernel *, in the order of the file. The array frees them.
GPtrArray *kernels_choose(const Code *code, const TrialRequest *request);

// The innermost line of an own file that the instruction or its callers come from; without line information,
// its line of the PTX. Line 0 if it is not own code.
SourceStep own_place(const Code *code, const TrialRequest *request, Spot spot);

// A function's name without its scopes, template arguments and parameters.
char *plain_name(const char *mangled);
