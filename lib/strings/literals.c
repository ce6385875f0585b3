// Literals that stand side by side, or with `+` or `<<` between them, are one text.
#include "lib/strings/words.h"

static Quoted read_quoted(const Reader *r, const Word *word)
{
    const char *first = r->host->text + word->start, *quote = first + strcspn(first, "\"'");
    const size_t prefix = (size_t)(quote - first), length = word->end - word->start - prefix;
    Quoted part = {.first = word->start, .last = word->end};
    size_t opener = 1;
    if (r->host->language == LANGUAGE_PYTHON) {
        g_autofree char *letters = g_strndup(first, prefix);
        opener = python_quotes(quote);
        part.is_raw = strpbrk(letters, "rR") != NULL;
        part.is_interpolated = strpbrk(letters, "fFtT") != NULL;
    } else if (prefix && quote[-1] == 'R') {
        opener = strcspn(quote, "(") + 1;
        part.is_raw = true;
    }
    opener = MIN(opener, length);
    part.is_long = opener > 1;
    part.start = (uint32_t)(word->start + prefix + opener);
    part.end = length >= 2 * opener ? (uint32_t)(word->end - opener) : word->end;
    return part;
}

// The literal that goes on after the one at `index`, or 0.
static guint next_part(const Reader *r, guint index, bool *after_operand)
{
    const bool is_joined = word_is(r, index + 1, "+ <<");
    guint at = index + 1 + is_joined;
    *after_operand = word_at(r, at)->kind != WORD_STRING;
    if (!*after_operand)
        return at;
    for (int depth = 0; word_at(r, at)->kind == WORD_NAME || word_at(r, at)->kind == WORD_SIGN; at++) {
        const bool opens = word_is(r, at, "( ["), closes = word_is(r, at, ") ]");
        if (!depth && is_joined && word_is(r, at, "+ <<") && word_at(r, at + 1)->kind == WORD_STRING)
            return at + 1;
        if (!depth && !opens && word_at(r, at)->kind == WORD_SIGN &&
            !(is_joined && word_is(r, at, ". -> :: + <<")))
            return 0;
        depth += opens - closes;
        // In C, a macro may stand between two literals.
        if (!depth && !is_joined && word_at(r, at + 1)->kind == WORD_STRING)
            return r->host->language == LANGUAGE_C_FAMILY ? at + 1 : 0;
    }
    return 0;
}

static StringFormat format_after(const Reader *r, guint index)
{
    if (word_is(r, index + 1, "%"))
        return FORMAT_PERCENT;
    return word_is(r, index + 1, ".") && word_is(r, index + 2, "format") ? FORMAT_BRACES : FORMAT_NONE;
}

static void note_indent(const Reader *r, CudaString *string, const Word *word)
{
    const size_t line = source_position(r->host, word->start).line_start;
    const size_t blanks = strspn(r->host->text + line, " \t");
    if (!string->aligned_with && word->may_break_line && line + blanks == word->start)
        string->aligned_with = word->start;
}

// Returns the last literal that it has taken.
static guint read_parts(const Reader *r, CudaString *string, guint index)
{
    bool after_operand = false, has_operator = false;
    for (guint next = index;; index = next) {
        Quoted part = read_quoted(r, word_at(r, index));
        part.after_operand = after_operand;
        g_array_append_val(string->parts, part);
        next = next_part(r, index, &after_operand);
        guint last = next;
        while (next && word_at(r, last + 1)->kind == WORD_STRING)
            last++;
        // In `"a" + "b" % x`, only the second is formatted.
        if (!next || (next > index + 1 && format_after(r, last)))
            break;
        has_operator |= next > index + 1;
        note_indent(r, string, word_at(r, next));
    }
    if (!string->aligned_with && word_at(r, index)->may_break_line && string->parts->len == 1)
        string->aligned_with = word_at(r, index)->start;
    string->format = has_operator ? FORMAT_NONE : format_after(r, index);
    return index;
}

bool literal_spells(const CudaString *string, const char *word)
{
    EACH_ITEM (Quoted, part, string->parts)
        if (memmem(string->host->text + part->start, part->end - part->start, word, strlen(word)))
            return true;
    return false;
}

GPtrArray *literals_find(Tree *tree, SourceFile *host)
{
    const Reader r = reader_of(host);
    GPtrArray *literals = g_ptr_array_new_with_free_func((GDestroyNotify)cuda_string_free);
    for (guint at = 0; at < r.words->len; at++) {
        if (word_at(&r, at)->kind != WORD_STRING)
            continue;
        CudaString *string = g_new0(CudaString, 1);
        string->host = host;
        string->parts = g_array_new(FALSE, FALSE, sizeof(Quoted));
        const guint first = at;
        at = read_parts(&r, string, at);
        string->has_function = literal_spells(string, "__global__") || literal_spells(string, "__device__");
        if (tree && string->has_function)
            uses_follow(tree, &r, first, at, string);
        g_ptr_array_add(literals, string);
    }
    g_array_unref(r.words);
    return literals;
}
