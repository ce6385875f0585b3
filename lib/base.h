// Loops over GLib's containers, words in lists, and the project's error domain.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define SHFLSYNC_ERROR g_quark_from_static_string("shflsync")

// The array may grow during the loop, and must hold no NULL.
#define EACH(Type, item, array)                                                                              \
    for (Type *item = NULL, *item##_position = NULL, *item##_array = each_start(array);                      \
         (item = each_next((const void *)item##_array, (gpointer *)&item##_position)) != NULL;)

// Visits the elements of a GArray by address. The array must not grow during the loop.
#define EACH_ITEM(Type, item, array)                                                                         \
    for (Type *item = (Type *)(void *)(array)->data;                                                         \
         item && item < (Type *)(void *)(array)->data + (array)->len; item++)

static inline gpointer each_start(const GPtrArray *array)
{
    return (gpointer)array;
}

static inline gpointer each_next(const GPtrArray *array, gpointer *position)
{
    guint index = GPOINTER_TO_UINT(*position);
    *position = GUINT_TO_POINTER(index + 1);
    return array && index < array->len ? array->pdata[index] : NULL;
}

// A zeroed array for a g_autofree variable. Out of line, because clang's analyser knows g_new but not
// g_autofree.
void *zeroed_array(size_t count, size_t size);

static inline bool same(const char *a, const char *b)
{
    return a[0] == b[0] && strcmp(a, b) == 0;
}

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    hash = (hash * 0xff51afd7ed558ccdU ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

bool among_slowly(const char *word, const char *words);

// Whether `word` is one of the space-separated `words`. The compiler folds a literal list to its initials,
// which rule out most words at once.
G_ALWAYS_INLINE static inline bool among(const char *word, const char *words)
{
    if (!__builtin_constant_p(strlen(words)) || strlen(words) > 128)
        return among_slowly(word, words);
    uint64_t initials = 0;
#pragma GCC unroll 128
    for (size_t i = 0; i < strlen(words); i++)
        initials |= (uint64_t)(i == 0 || words[i - 1] == ' ') << (words[i] & 63);
    return initials >> (word[0] & 63) & 1 && among_slowly(word, words);
}

// For a list that is too long for `among`.
GHashTable *word_set_new(const char *words);

// Whether SHFLSYNC_DUMP, a list with commas, names the stage.
bool dump_is_wanted(const char *stage);
