// The findings come from nvcc, by way of tool/compile_errors.c.
#include "lib/rule.h"

// clang-format off
const Rule compile_error_rule = {
    .name = "compile-error",
    .severity = SEVERITY_ERROR,
    .summary = "nvcc still rejects a ported file",
    .help = "`fix --port` and `patch --port` compile every CUDA unit. Each error that no other finding explains is "
            "reported once, with the other places that have it.\n\n"
            "Mend it by hand. If the build gives nvcc a macro or a folder that shflsync lacks, pass it with `-D`, "
            "`-I` or `-p`; `--exclude` leaves out a file that the build does not compile.",
    .before = "__global__ void clear(float *cells) { cells[threadIdx.x] = FLT_MAX; }\n",
    .after = "#include <float.h>\n"
             "__global__ void clear(float *cells) { cells[threadIdx.x] = FLT_MAX; }\n",
};
// clang-format on
