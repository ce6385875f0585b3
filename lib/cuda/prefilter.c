// Finds the hints of a file at the speed of grep. A sieve picks out a few rare runs of four bytes, one in
// each name of interest, and `inspect` looks closer at those places only. A name may also be cut by a line
// splice or spread over string literals; a file that could hold such a name is joined and searched again.
#include "lib/cuda/prefilter.h"

#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { MAY_BE_CUT = 1 << 17, HAS_VOLATILE = 1 << 18 };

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
    while (*prefix && *at == *prefix)
        at++, prefix++;
    return !*prefix;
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

// Any byte beyond ASCII may be part of a Unicode space.
static const char *skip_space(const char *at)
{
    while (g_ascii_isspace(*at) || *at == '\v' || *at == '\\' || *at & 0x80)
        at++;
    return at;
}

// One past the last byte before `at` that is not space.
static const char *skip_space_back(Text text, const char *at)
{
    while (at > text.start && (g_ascii_isspace(at[-1]) || at[-1] == '\\' || at[-1] & 0x80))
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

// Whether nothing earlier on the line, or a splice before it, can keep a comment from opening at `opener`.
static bool opens_comment(Text text, const char *opener)
{
    const char *line = opener;
    while (line > text.start && !is_one_of(line[-1], "\r\n\"'/*"))
        line--;
    const char *code = skip_space_back(text, line);
    return line == text.start || (is_one_of(line[-1], "\r\n") && !memchr(code, '\\', line - code));
}

// Prose is full of "any" and "all". What looks like a comment may be part of a raw string, which ends in a
// quote.
static bool is_surely_in_comment(Text text, const char *word)
{
    enum { FARTHEST = 1 << 12 };
    bool same_line = true, after_quote = false;
    for (ptrdiff_t back = 1; back < MIN(word - text.start, FARTHEST); back++) {
        const char *at = word - back;
        same_line = same_line && *at != '\n' && *at != '\r';
        after_quote |= *at == '"';
        if (at[-1] == '*' && is_one_of(*at, "/\\"))
            return false;
        if (at[-1] == '/' && (*at == '*' || (*at == '/' && same_line)) && opens_comment(text, at - 1))
            return !after_quote || !memmem(text.start, at - text.start, "R\"", 2);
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
    return used && !is_member && !is_surely_in_comment(text, start) ? HINT_BARE_VOTE : 0;
}

// The opcode may follow an escape such as \t, so what precedes it says little.
static unsigned inspect_ptx_vote(Text text, const char *start)
{
    const char *end = start + strlen("vote"), *next = skip_space(end);
    bool has_qualifier = *next == '.' && is_one_of(*skip_space(next + 1), "abus\"#%{");
    bool is_pasted_onto = *end == '.' && is_word_char(end[1]);
    bool ends_open_string = *end == '"' && !is_one_of(*skip_space(end + 1), ",:;}");
    return has_qualifier || is_pasted_onto || ends_open_string || is_handed_on(text, start, end) ? HINT_WARP
                                                                                                 : 0;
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
    if (stands_at(text, at, "__shared__", 1) || stands_at(text, at, "__syncthreads", 1) ||
        stands_at(text, at, "this_thread_block", 4))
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
    case 's':
        return starts_with(at, "shfl") || stands_at(text, at, "__shf", 2) ? HINT_WARP : 0;
    case 'a':
        if (starts_with(at, "asm"))
            return is_word_char(at[3]) && at[3] != '_' ? 0 : MAY_BE_CUT;
        return starts_with(at, "any") || starts_with(at, "all") ? inspect_vote_name(text, at, at + 3) : 0;
    case 'b':
        return starts_with(at, "ballot") ? inspect_vote_name(text, at, at + strlen("ballot")) : 0;
    case 'v':
        if (starts_with(at, "vote"))
            return inspect_ptx_vote(text, at);
        if (starts_with(at, "volatile"))
            return *skip_space(at + strlen("volatile")) == '(' ? 0 : HAS_VOLATILE;
        return stands_at(text, at, "activemask", 4) ? HINT_WARP : 0;
    case 'p':
        return stands_at(text, at, "warp.sync", 3) ? HINT_WARP : 0;
    case '.':
        return stands_at(text, at, "redux.sync", 5) || stands_at(text, at, "match.any.sync", 9) ||
                       stands_at(text, at, "match.all.sync", 9)
                   ? HINT_WARP
                   : 0;
    case '_':
        return inspect_underscore(text, at);
    case '<':
        return starts_with(at, "<<<<<<<") && (at == text.start || at[-1] != '<') ? HINT_CONFLICT : 0;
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

enum { RUN = 4, GROUPS = 8, CHUNK = 32 };

// What `inspect` needs to see. `?` is any byte, `~` any that does not sort with the lower-case letters, and a
// space any blank. Runs in one group blur into each other, which costs time only.
static const char *const runs[GROUPS] = {
    "shf?", "any~", "all~", "asm~", "votevolavemaballp.sy", "_sh?_syn_thr_VER<<<<", "##??.syn", "\\ ??"};

// Bit G of an entry is set if a byte with that half, at that place in a run, may belong to group G.
typedef struct {
    uint8_t low[RUN][16], high[RUN][16];
} Sieve;

static bool fits(char wanted, int byte)
{
    return wanted == '?' || (wanted == '~'   ? byte < '`' || byte > 0x7f
                             : wanted == ' ' ? byte <= ' '
                                             : byte == wanted);
}

static const Sieve *get_sieve(void)
{
    static Sieve sieve;
    static gsize ready;
    if (g_once_init_enter(&ready)) {
        for (int group = 0; group < GROUPS; group++) {
            for (int i = 0; runs[group][i]; i++) {
                for (int byte = 0; byte < 256; byte++) {
                    sieve.low[i % RUN][byte % 16] |= fits(runs[group][i], byte) << group;
                    sieve.high[i % RUN][byte / 16] |= fits(runs[group][i], byte) << group;
                }
            }
        }
        g_once_init_leave(&ready, 1);
    }
    return &sieve;
}

static unsigned search_bytes(Text text, const char *at, const Sieve *sieve)
{
    unsigned hints = 0;
    for (; at < text.end; at++) {
        unsigned groups = 0xff;
        for (int i = 0; i < RUN && groups && at + i <= text.end; i++)
            groups &= sieve->low[i][(uint8_t)at[i] % 16] & sieve->high[i][(uint8_t)at[i] / 16];
        if (groups)
            hints |= inspect(text, at);
    }
    return hints;
}

#ifdef __x86_64__
// The same, for 32 places at once.
__attribute__((target("avx2"))) static unsigned search_chunks(Text text, const Sieve *sieve)
{
    __m256i low[RUN], high[RUN], half = _mm256_set1_epi8(15);
    for (int i = 0; i < RUN; i++) {
        low[i] = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)sieve->low[i]));
        high[i] = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)sieve->high[i]));
    }
    unsigned hints = 0;
    const char *at = text.start;
    for (; text.end - at >= CHUNK + RUN; at += CHUNK) {
        __m256i groups = _mm256_set1_epi8(-1);
#pragma GCC unroll 4
        for (int i = 0; i < RUN; i++) {
            __m256i bytes = _mm256_loadu_si256((const void *)(at + i));
            groups &= _mm256_shuffle_epi8(low[i], bytes & half) &
                      _mm256_shuffle_epi8(high[i], _mm256_srli_epi16(bytes, 4) & half);
        }
        uint32_t places = ~_mm256_movemask_epi8(_mm256_cmpeq_epi8(groups, _mm256_setzero_si256()));
        for (; places; places &= places - 1)
            hints |= inspect(text, at + __builtin_ctz(places));
    }
    return hints | search_bytes(text, at, sieve);
}
#endif

static unsigned search(const char *start, size_t size)
{
    Text text = {start, start + size};
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return search_chunks(text, get_sieve());
#endif
    return search_bytes(text, start, get_sieve());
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

unsigned prefilter(const char *text, size_t size)
{
    unsigned hints = search(text, size);
    if (hints & MAY_BE_CUT)
        hints |= search_joined(text, size);
    if ((hints & HINT_BARE_VOTE) && text_shows_cuda(text))
        hints |= HINT_WARP;
    if ((hints & (HAS_VOLATILE | HINT_SHARED)) == HAS_VOLATILE && strstr(text, "threadIdx"))
        hints |= HINT_SHARED;
    return hints & ~(MAY_BE_CUT | HAS_VOLATILE | (hints & HINT_WARP ? HINT_BARE_VOTE : 0));
}

bool looks_like_cuda(Sources *sources, SourceFile *file)
{
    return sources_is_cuda_unit(sources, file) || g_str_has_suffix(file->real_path, ".cuh") ||
           (tree_read(sources->tree, file) && text_shows_cuda(file->text));
}
