#include "lib/assumption.h"

static const struct {
    const char *name, *text;
} assumptions[] = {
    {"1d-block", "a kernel that never reads y or z runs in 1-D blocks"},
    {"separate-memory",
     "pointers with different names do not overlap, and no other block writes what this one tests"},
    {"exited-lanes",
     "lanes that have left the kernel, or that a last warp never had, are harmless in a mask"},
    {"block-agrees", "the whole block agrees on a test that decides whether __syncthreads() is reached"},
    {"warp-size", "no build overrides a default of 32 for the warp's size"},
    {"no-overflow", "index arithmetic does not overflow"},
    {"plain-types",
     "in a template that is analysed as written, operators on its types behave as the built-in ones"},
    {"stated", "a `shflsync: uniform` comment, or a value in the config file, is true"},
};

const char *assumption_name(Assumption assumption)
{
    return assumptions[__builtin_ctz(assumption)].name;
}

const char *assumption_text(Assumption assumption)
{
    return assumptions[__builtin_ctz(assumption)].text;
}
