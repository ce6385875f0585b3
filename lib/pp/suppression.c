#include "lib/pp/suppression.h"
#include "lib/pp/lexer.h"
#include "lib/rule.h"

static const char marker[] = "shflsync:";

static bool names_rule(const char *list, RuleId rule)
{
    list += strspn(list, " \t");
    if (*list != '[')
        return true;
    g_autofree char *names = g_strndup(list + 1, strcspn(list + 1, "]\r\n"));
    return among(rule_get(rule)->name, g_strdelimit(names, ",\t", ' '));
}

// A comment is about its own line, or about the next if it stands alone.
static bool covers(const char *comment, Span span)
{
    const char *text = span.file->text;
    Position place = source_position(span.file, (size_t)(comment - text));
    bool alone = text + place.line_start + strspn(text + place.line_start, " \t/*#") == comment;
    return source_position(span.file, span.offset).line == place.line + alone;
}

// The next marker at or after `at`, or NULL.
static const char *next_marker(const SourceFile *file, const char *at)
{
    return memmem(at, (size_t)(file->text + file->size - at), marker, strlen(marker));
}

// What follows `word` if that is the marker's word; else NULL.
static const char *after_word(const char *at, const char *word)
{
    at += strlen(marker) + strspn(at + strlen(marker), " \t");
    return strspn(at, G_CSET_a_2_z "-") == strlen(word) && g_str_has_prefix(at, word) ? at + strlen(word)
                                                                                      : NULL;
}

bool is_suppressed(RuleId rule, Span span)
{
    for (const char *at = span.file->text; (at = next_marker(span.file, at)); at++) {
        const char *for_file = after_word(at, "ignore-file"), *for_line = after_word(at, "ignore");
        if (for_file ? names_rule(for_file, rule)
                     : for_line && names_rule(for_line, rule) && covers(at, span))
            return true;
    }
    return false;
}

bool has_shflsync_comment(const SourceFile *file)
{
    return next_marker(file, file->text) != NULL;
}

bool is_stated_uniform(Span span)
{
    for (const char *at = span.file->text; (at = next_marker(span.file, at)); at++)
        if (after_word(at, "uniform") && covers(at, span))
            return true;
    return false;
}
