#include "lib/port/patterns.h"

GRegex *regex_of(const char *pattern)
{
    static GHashTable *compiled;
    if (!compiled)
        compiled = g_hash_table_new(g_str_hash, g_str_equal);
    GRegex *regex = g_hash_table_lookup(compiled, pattern);
    if (!regex) {
        regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
        g_hash_table_insert(compiled, (char *)g_regex_get_pattern(regex), regex);
    }
    return regex;
}

GMatchInfo *match_first(const char *pattern, const char *text, size_t start, size_t end)
{
    GMatchInfo *match = NULL;
    g_regex_match_full(regex_of(pattern), text, (gssize)end, (gint)start, 0, &match, NULL);
    return match;
}

bool matches_within(const char *pattern, const char *text, size_t start, size_t end)
{
    return g_regex_match_full(regex_of(pattern), text, (gssize)end, (gint)start, 0, NULL, NULL);
}

bool matches(const char *pattern, const char *text)
{
    return matches_within(pattern, text, 0, strlen(text));
}

Bytes match_group(const GMatchInfo *match, int group)
{
    int start = -1, end = -1;
    g_match_info_fetch_pos(match, group, &start, &end);
    return start < 0 ? (Bytes){0} : (Bytes){(size_t)start, (size_t)end};
}
