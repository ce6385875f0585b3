// What the libFuzzer targets share. Beyond the sanitizers' checks, each asserts its reader's contract.
#pragma once

#include "lib/base.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// The bytes and a closing NUL, as the program holds a file.
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    return memcpy(g_strnfill(size, 0), data, size);
}
