#include "lib/base.h"

void *zeroed_array(size_t count, size_t size)
{
    return g_malloc0_n(count, size);
}

bool among(const char *word, const char *words)
{
    for (const char *at = words; *word && (at = strchr(at, *word)); at++) {
        if (at > words && at[-1] != ' ')
            continue;
        size_t length = 1;
        while (word[length] && word[length] == at[length])
            length++;
        if (!word[length] && (at[length] == ' ' || !at[length]))
            return true;
    }
    return false;
}

bool dump_is_wanted(const char *stage)
{
    const char *list = g_getenv("SHFLSYNC_DUMP");
    g_autofree char *stages = list ? g_strdelimit(g_strdup(list), ",", ' ') : NULL;
    return (stages && among(stage, stages)) || (g_getenv("SHFLSYNC_TRACE") && among(stage, "builds parse"));
}
