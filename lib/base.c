#include "lib/base.h"

void *zeroed_array(size_t count, size_t size)
{
    return g_malloc0_n(count, size);
}

bool among_slowly(const char *word, const char *words)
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
    return stages && among(stage, stages);
}

GHashTable *word_set_new(const char *words)
{
    GHashTable *set = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char **list = g_strsplit(words, " ", 0);
    for (char **word = list; *word; word++)
        g_hash_table_add(set, *word);
    return set;
}
