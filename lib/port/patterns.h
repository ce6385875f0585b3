// Regular expressions over ranges of bytes. Each pattern is compiled once, so only one thread may use these.
#pragma once

#include "lib/base.h"

GRegex *regex_of(const char *pattern);

// Visits each match within the bytes [start, end) of a text.
#define EACH_MATCH(match, pattern, text, start, end)                                                         \
    for (g_autoptr(GMatchInfo) match = match_first(pattern, text, start, end); g_match_info_matches(match);  \
         g_match_info_next(match, NULL))
GMatchInfo *match_first(const char *pattern, const char *text, size_t start, size_t end);
bool matches_within(const char *pattern, const char *text, size_t start, size_t end);
bool matches(const char *pattern, const char *text);

typedef struct {
    size_t start, end;
} Bytes;

// Empty if the group took no part in the match.
Bytes match_group(const GMatchInfo *match, int group);
