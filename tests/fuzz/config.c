// The reader of .shflsync.ini. Every refusal names a line, and no file can choose a program or an output.
#include "tool/config.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_auto(Options) options;
    g_autoptr(GError) error = NULL;
    options_init(&options);
    if (config_parse(&options, "/tree/" CONFIG_NAME, (const char *)data, size, &error)) {
        g_assert_no_error(error);
    } else {
        const char *place = "/tree/" CONFIG_NAME ":";
        g_assert_true(g_str_has_prefix(error->message, place));
        g_assert_true(g_ascii_isdigit(error->message[strlen(place)]));
    }
    g_assert_null(options.settings.nvcc);
    g_assert_null(options.output);
    g_assert_cmpint(options.settings.jobs, >=, 1);
    EACH_ITEM (LaunchShape, shape, options.settings.launches)
        g_assert_cmpint(shape->block[0] * shape->block[1] * shape->block[2], <=, 1024);
    return 0;
}
