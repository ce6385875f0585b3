// Finds the hints of a file at the speed of grep. Vector compares pick out a few rare runs of two or three
// bytes, one in each name of interest, and `inspect` looks closer at those places only. A name may also be
// cut by a line splice or spread over string literals; a file that could hold one is joined and searched
// again.
#include "lib/source/prefilter.h"

#include <string.h>

enum { MAY_BE_CUT = 1 << 17 };

typedef struct {
    const char *start, *end;
} Text;

static bool is_word_char(char c)
{
    return g_ascii_isalnum(c) || c == '_';
}

static bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

static bool starts_with(const char *at, const char *prefix)
{
    return strncmp(at, prefix, strlen(prefix)) == 0;
}

// Whether `word` stands in the text with its byte number `index` at `at`.
static bool stands_at(Text text, const char *at, const char *word, int index)
{
    return at - text.start >= index && starts_with(at - index, word);
}

static const char *skip_splice(const char *at)
{
    if (*at != '\\')
        return at;
    const char *end = at + 1 + strspn(at + 1, " \t");
    if (end[0] == '\r' && end[1] == '\n')
        return end + 2;
    return *end == '\n' || *end == '\r' ? end + 1 : at;
}

static const char *skip_space(const char *at)
{
    while (g_ascii_isspace(*at) || *at == '\v' || *at == '\\')
        at++;
    return at;
}

// One past the last byte before `at` that is not space.
static const char *skip_space_back(Text text, const char *at)
{
    while (at > text.start && (g_ascii_isspace(at[-1]) || at[-1] == '\\'))
        at--;
    return at;
}

static char byte_before(Text text, const char *at)
{
    return at > text.start ? at[-1] : '\0';
}

static bool starts_comment(const char *at)
{
    return at[0] == '/' && (at[1] == '*' || at[1] == '/');
}

// A whole macro argument, or the whole body of a macro: either may be pasted, stringified or called
// elsewhere.
static bool is_handed_on(Text text, const char *start, const char *end)
{
    const char *before = skip_space_back(text, start);
    if (is_one_of(byte_before(text, before), "(,#") && is_one_of(*skip_space(end), ",)#"))
        return true;
    if (!is_one_of(end[strspn(end, " \t")], "\r\n") && end + strspn(end, " \t") != text.end)
        return false;
    while (before > text.start && (is_word_char(before[-1]) || is_one_of(before[-1], "(), \t:"))) {
        if (stands_at(text, before, "define", 6))
            return true;
        before--;
    }
    return false;
}

static unsigned inspect_vote_name(Text text, const char *start, const char *end)
{
    if (stands_at(text, start, "__", 2) && !is_word_char(byte_before(text, start - 2)))
        return is_word_char(*end) ? 0 : HINT_WARP;
    if (is_word_char(*end) || is_word_char(byte_before(text, start)))
        return 0;
    bool is_member = byte_before(text, start) == '.' || stands_at(text, start, "->", 2) ||
                     stands_at(text, start, "std::", 5);
    const char *next = skip_space(end);
    bool used = *next == '(' || starts_comment(next) || is_handed_on(text, start, end);
    return used && !is_member ? HINT_BARE_VOTE : 0;
}

// The opcode may follow an escape such as \t, so what precedes it says little.
static unsigned inspect_ptx_vote(Text text, const char *start)
{
    const char *end = start + strlen("vote"), *next = skip_space(end);
    bool has_qualifier = *next == '.' && is_one_of(*skip_space(next + 1), "abus\"#%{");
    bool is_pasted_onto = *end == '.' && is_word_char(end[1]);
    return has_qualifier || is_pasted_onto || *end == '"' || is_handed_on(text, start, end) ? HINT_WARP : 0;
}

// `__##x`, `__sh ## x`: the left operand begins the name of a primitive.
static unsigned inspect_paste(Text text, const char *at)
{
    static const char *const names[] = {"__shfl", "__any", "__all", "__ballot", "__activemask", "__syncwarp"};
    const char *end = skip_space_back(text, at), *start = end;
    while (start > text.start && is_word_char(start[-1]))
        start--;
    for (size_t i = 0; i < G_N_ELEMENTS(names) && end - start >= 2; i++)
        if (strncmp(names[i], start, end - start) == 0)
            return HINT_WARP;
    return 0;
}

static unsigned inspect_underscore(Text text, const char *at)
{
    if (stands_at(text, at, "__shared__", 1))
        return HINT_SHARED;
    if (stands_at(text, at, "__syncwarp", 1))
        return HINT_WARP;
    if (stands_at(text, at, "__CUDACC_VER", 8) || stands_at(text, at, "CUDA_VERSION", 4) ||
        stands_at(text, at, "CUDART_VERSION", 6))
        return HINT_VERSION;
    if (stands_at(text, at, "__sh,", 1))
        return HINT_WARP;
    if (!starts_with(at, "_sync") || is_word_char(at[strlen("_sync")]))
        return 0;
    while (at > text.start && is_word_char(at[-1]))
        at--;
    static const char *const families[] = {"__any", "__all", "__ballot", "__uni", "__match_", "__reduce_"};
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        if (starts_with(at, families[i]))
            return HINT_WARP;
    return 0;
}

static unsigned inspect(Text text, const char *at)
{
    switch (*at) {
    case 'h':
        return stands_at(text, at, "shfl", 1) || stands_at(text, at, "__shf", 3) ? HINT_WARP : 0;
    case 'a':
        if (at[1] == 's')
            return is_word_char(at[3]) && at[3] != '_' ? 0 : MAY_BE_CUT;
        if (at[3] == 'o')
            return stands_at(text, at, "ballot", 1) ? inspect_vote_name(text, at - 1, at + 5) : 0;
        return inspect_vote_name(text, at, at + 3);
    case 'v':
        if (starts_with(at, "vote"))
            return inspect_ptx_vote(text, at);
        return stands_at(text, at, "activemask", 4) ? HINT_WARP : 0;
    case 'p':
        return stands_at(text, at, "warp.sync", 3) ? HINT_WARP : 0;
    case '_':
        return inspect_underscore(text, at);
    case '#':
        return inspect_paste(text, at);
    case '\\': {
        const char *next = skip_splice(at);
        bool joins = next != at && !g_ascii_isspace(*next) && !g_ascii_isspace(byte_before(text, at));
        return joins ? MAY_BE_CUT : 0;
    }
    }
    return 0;
}

enum { CHUNK = 32, LOOKAHEAD = 2 };
typedef unsigned char Bytes __attribute__((vector_size(CHUNK)));
typedef uint64_t Words __attribute__((vector_size(CHUNK)));

#if defined(__x86_64__) && defined(__GLIBC__)
__attribute__((target_clones("avx2", "default")))
#endif
static unsigned
search(const char *start, size_t size)
{
    Text text = {start, start + size};
    unsigned hints = 0;
    for (size_t offset = 0; offset < size; offset += CHUNK) {
        const char *chunk = start + offset;
        char padded[CHUNK + LOOKAHEAD];
        if (size - offset < sizeof padded) {
            memset(padded, 0, sizeof padded);
            chunk = memcpy(padded, chunk, size - offset);
        }
        Bytes a, b, c;
        memcpy(&a, chunk, CHUNK);
        memcpy(&b, chunk + 1, CHUNK);
        memcpy(&c, chunk + 2, CHUNK);
#define NEXT(second, third) ((b == (second)) & (c == (third)))
        Words found =
            (Words)(((a == 'h') & (b == 'f')) |
                    ((a == 'a') & (NEXT('n', 'y') | NEXT('l', 'l') | NEXT('s', 'm'))) |
                    ((a == 'v') & (NEXT('o', 't') | NEXT('e', 'm'))) | ((a == 'p') & NEXT('.', 's')) |
                    ((a == '_') & (NEXT('s', 'h') | NEXT('s', 'y') | NEXT('V', 'E'))) |
                    ((a == '#') & (b == '#')) | (a == '\\'));
#undef NEXT
        if (!(found[0] | found[1] | found[2] | found[3]))
            continue;
        for (int word = 0; word < CHUNK / 8; word++)
            for (uint64_t bits = GUINT64_FROM_LE(found[word]) & 0x0101010101010101; bits; bits &= bits - 1)
                hints |= inspect(text, start + offset + word * 8 + __builtin_ctzll(bits) / 8);
    }
    return hints;
}

// From a closing quote, past the opening quote of the literal that follows it; `at` itself if none does.
static const char *skip_literal_seam(const char *at)
{
    if (*at != '"')
        return at;
    const char *next = skip_space(at + 1);
    while (starts_comment(next)) {
        bool is_block = next[1] == '*';
        next += 2 + strcspn(next + 2, is_block ? "\"*" : "\r\n");
        if (is_block && !starts_with(next, "*/"))
            return at;
        next = skip_space(is_block ? next + 2 : next);
    }
    return *next == '"' ? next + 1 : at;
}

static unsigned search_joined(const char *text, size_t size)
{
    g_autoptr(GString) joined = g_string_sized_new(size);
    for (const char *at = text; at < text + size;) {
        size_t plain = strcspn(at, "\\\"");
        g_string_append_len(joined, at, plain);
        at += plain;
        const char *next = *at == '"' ? skip_literal_seam(at) : skip_splice(at);
        if (next == at && at < text + size)
            g_string_append_c(joined, *next++);
        at = next;
    }
    return joined->len < size ? search(joined->str, joined->len) : 0;
}

static bool shows_cuda(const char *text, size_t size)
{
    static const char *const signs[] = {"__device__", "__global__", "threadIdx", "__CUDA", "DEVICE"};
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        if (memmem(text, size, signs[i], strlen(signs[i])))
            return true;
    return false;
}

unsigned prefilter(const char *text, size_t size)
{
    unsigned hints = search(text, size);
    if (hints & MAY_BE_CUT)
        hints |= search_joined(text, size);
    if ((hints & HINT_BARE_VOTE) && shows_cuda(text, size))
        hints |= HINT_WARP;
    return hints & ~(MAY_BE_CUT | (hints & HINT_WARP ? HINT_BARE_VOTE : 0));
}
