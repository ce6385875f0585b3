#include "lib/limits.h"

#define LIMIT_VALUE(id, name, value) (value),
#define LIMIT_NAME(id, name, value) (name),

int limits[LIMIT_COUNT] = {LIMITS(LIMIT_VALUE)};

const char *limit_name(Limit limit)
{
    static const char *const names[] = {LIMITS(LIMIT_NAME)};
    return names[limit];
}

bool limits_read(GError **error)
{
    const char *text = g_getenv("SHFLSYNC_LIMITS");
    g_auto(GStrv) settings = g_strsplit(text ? text : "", ",", 0);
    for (char **setting = settings; *setting; setting++) {
        g_auto(GStrv) parts = g_strsplit(*setting, "=", 2);
        Limit limit = 0;
        while (limit < LIMIT_COUNT && g_strcmp0(parts[0], limit_name(limit)))
            limit++;
        guint64 value;
        if (limit == LIMIT_COUNT || !parts[1] ||
            !g_ascii_string_to_unsigned(parts[1], 10, 0, G_MAXINT / 8, &value, NULL)) {
            g_set_error(error, SHFLSYNC_ERROR, 0,
                        "SHFLSYNC_LIMITS: '%s' is not the name of a limit, `=` and a number", *setting);
            return false;
        }
        limits[limit] = (int)value;
    }
    return true;
}
