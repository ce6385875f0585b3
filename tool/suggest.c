// A name is near if the typed word is part of it or few keystrokes away, with a swap counting as one.
#include "tool/suggest.h"

#include <string.h>

enum { LONGEST_WORD = 40, SHORTEST_PART = 3 };

static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0};
    for (size_t i = 0; i <= a_length; i++)
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            const size_t replaced = cost[i - 1][j - 1] + (g_ascii_tolower(a[i - 1]) != b[j - 1]);
            cost[i][j] = MIN(replaced, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    return cost[a_length][b_length];
}

const char *suggest_nearest(const char *typed, const GPtrArray *names)
{
    const size_t length = strlen(typed);
    if (length > LONGEST_WORD)
        return NULL;
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    EACH (char, name, names) {
        const size_t distance = edit_distance(typed, length, name, MIN(strlen(name), LONGEST_WORD));
        const bool near = distance <= (length + 1) / 3 || (length >= SHORTEST_PART && strstr(name, typed));
        if (near && distance < least) {
            nearest = name;
            least = distance;
        }
    }
    return nearest;
}

char *suggest_hint(const char *typed, const GPtrArray *names, const char *prefix)
{
    const char *nearest = suggest_nearest(typed, names);
    return nearest ? g_strdup_printf("; did you mean '%s%s'?", prefix, nearest) : g_strdup("");
}
