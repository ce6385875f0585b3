// A string is a whole program only if each way that it goes is on a closed list: it is given a name, values
// are formatted into it, and it is handed to a compiler. Anything else, such as `+` or `.replace`, assembles
// it.
#include "lib/strings/words.h"

enum { MOST_STEPS = 200 };

typedef struct {
    Tree *tree;
    const Reader *reader;
    CudaString *string;
    GHashTable *followed; // the path of a file and a name
    int steps;
} Walk;

// The words [first, last].
typedef struct {
    guint first, last;
} Range;

static bool is_plainly_used(Walk *walk, Range range);

static char *spelling_of(const Reader *r, guint index)
{
    return g_strndup(r->host->text + word_at(r, index)->start,
                     word_at(r, index)->end - word_at(r, index)->start);
}

static bool is_end(const Reader *r, guint index)
{
    return word_at(r, index)->kind == WORD_STATEMENT_END;
}

// The bracket that holds the word, in the direction `step`; or the end of the statement.
static guint bracket_around(const Reader *r, guint index, int step)
{
    for (int depth = 0; depth >= 0 && !is_end(r, index += (guint)step);)
        depth += step * (word_is(r, index, "( [ {") - word_is(r, index, ") ] }"));
    return index;
}

static guint start_of_name(const Reader *r, guint index)
{
    while (word_is(r, index - 1, ". -> ::") && word_at(r, index - 2)->kind == WORD_NAME)
        index -= 2;
    return index;
}

static bool are_mentions_plain(Walk *walk, const char *name)
{
    const Reader *r = walk->reader;
    if (!g_hash_table_add(walk->followed, g_strconcat(r->host->real_path, " ", name, NULL)))
        return true;
    bool imports = false;
    for (guint at = 0; at < r->words->len; at++) {
        const Word *word = word_at(r, at);
        imports = word_is(r, at, "import extern global") || (imports && !is_end(r, at));
        if (imports || word->end - word->start != strlen(name) ||
            memcmp(r->host->text + word->start, name, strlen(name)) != 0)
            continue;
        const bool is_set = word_is(r, at + 1, "= :") || word_is(r, at - 1, "define") ||
                            (r->host->language == LANGUAGE_C_FAMILY && word_is(r, at - 1, "* & char string"));
        if (!is_set && !is_plainly_used(walk, (Range){start_of_name(r, at), at}))
            return false;
    }
    return true;
}

// Another file can get at the name only by naming this one.
static bool is_name_plainly_used(Walk *walk, guint index)
{
    const Reader *own = walk->reader;
    g_autofree char *name = spelling_of(own, index), *stem = g_path_get_basename(own->host->real_path);
    stem[strcspn(stem, ".")] = '\0';
    bool is_plain = word_at(own, index)->kind == WORD_NAME && are_mentions_plain(walk, name);
    if (own->host != walk->string->host)
        return is_plain;
    tree_add_surroundings(walk->tree);
    for (guint i = 0; is_plain && i < walk->tree->files->len; i++) {
        SourceFile *file = walk->tree->files->pdata[i];
        if (file == own->host || file->string || file->language != own->host->language ||
            !tree_read(walk->tree, file) || !strstr(file->text, stem) || !strstr(file->text, name))
            continue;
        const Reader other = reader_of(file);
        walk->reader = &other;
        is_plain = are_mentions_plain(walk, name);
        walk->reader = own;
        g_array_unref(other.words);
    }
    return is_plain;
}

static bool is_plain_argument(Walk *walk, Range range)
{
    const Reader *r = walk->reader;
    const guint open = bracket_around(r, range.first, -1), close = bracket_around(r, range.last, 1);
    if (!word_is(r, open, "("))
        return false;
    if (word_at(r, open - 1)->kind != WORD_NAME)
        return open + 1 == range.first && close - 1 == range.last &&
               is_plainly_used(walk, (Range){open, close});
    if (word_is(r, open - 1, "dedent Template string str encode bytes"))
        return is_plainly_used(walk, (Range){start_of_name(r, open - 1), close});
    if (word_is(r, open - 2, "string"))
        return is_name_plainly_used(walk, open - 1);
    g_autofree char *callee = spelling_of(r, open - 1);
    walk->string->has_uses = true;
    return g_regex_match_simple("kernel|module|program|compile|rtc|jit|^(print|f?puts|(str)?len|sizeof)$",
                                callee, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

// The last word of what follows a `%`.
static guint end_of_operand(const Reader *r, guint index)
{
    while (word_at(r, index + 1)->kind == WORD_NAME || word_at(r, index + 1)->kind == WORD_STRING ||
           word_is(r, index + 1, ". ( [ {"))
        index = word_is(r, index + 1, "( [ {") ? bracket_around(r, index + 1, 1) : index + 1;
    return index;
}

static bool is_plainly_used(Walk *walk, Range range)
{
    const Reader *r = walk->reader;
    const guint before = range.first - 1, after = range.last + 1;
    if (++walk->steps > MOST_STEPS)
        return false;
    if (word_is(r, after, "%")) {
        walk->string->later_formats |= 1U << FORMAT_PERCENT;
        return is_plainly_used(walk, (Range){range.first, end_of_operand(r, after)});
    }
    if (word_is(r, after, ".")) {
        walk->string->later_formats |= (unsigned)word_is(r, after + 1, "format format_map") << FORMAT_BRACES;
        return word_is(r, after + 1,
                       "format format_map substitute safe_substitute strip lstrip rstrip encode c_str data "
                       "size length") &&
               word_is(r, after + 2, "(") &&
               is_plainly_used(walk, (Range){range.first, bracket_around(r, after + 2, 1)});
    }
    if (word_is(r, after, ", )") &&
        (word_is(r, before, "( ,") || (word_is(r, before, "=") && word_is(r, before - 2, "( ,"))))
        return is_plain_argument(walk, range);
    if (!is_end(r, after))
        return false;
    // An array of a given size has no room for any edit, so it counts as a fragment.
    walk->string->has_function &=
        !word_is(r, before - 1, "]") || word_is(r, before - 2, "[") || r->host->language == LANGUAGE_PYTHON;
    if (word_is(r, before, "="))
        return (r->host->language == LANGUAGE_C_FAMILY || !word_is(r, before - 1, "]")) &&
               is_name_plainly_used(walk, word_is(r, before - 1, "]") ? bracket_around(r, before - 1, -1) - 1
                                                                      : before - 1);
    return is_end(r, before) || (word_is(r, before - 1, "define") && is_name_plainly_used(walk, before));
}

void uses_follow(Tree *tree, const Reader *r, guint first, guint last, CudaString *string)
{
    g_autoptr(GHashTable) followed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Walk walk = {tree, r, string, followed, 0};
    string->is_assembled = !is_plainly_used(&walk, (Range){first, last});
}
