// What a verdict may rest on without proof. docs/masks.md explains each.
#pragma once

typedef enum {
    ASSUMES_ONE_ROW = 1,
    ASSUMES_SEPARATE_MEMORY = 2,
    ASSUMES_EXITED_LANES = 4,
    ASSUMES_BLOCK_AGREES = 8,
    ASSUMES_WARP_SIZE = 16,
    ASSUMES_NO_OVERFLOW = 32,
    ASSUMES_PLAIN_TYPES = 64,
    ASSUMES_STATED = 128,
    ASSUMES_LAST = ASSUMES_STATED,
} Assumption;

#define EACH_ASSUMPTION(one, set)                                                                            \
    for (int one = 1; one <= ASSUMES_LAST; one <<= 1)                                                        \
        if ((set) & one)

// Its name in reports, such as "1d-block", and a clause that says it.
const char *assumption_name(Assumption assumption);
const char *assumption_text(Assumption assumption);
