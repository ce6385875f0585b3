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

static const GPtrArray *markers_of(SourceFile *file)
{
    if (!file->markers) {
        file->markers = g_ptr_array_new();
        for (char *at = file->text;
             (at = memmem(at, (size_t)(file->text + file->size - at), marker, strlen(marker))); at++)
            g_ptr_array_add(file->markers, at);
    }
    return file->markers;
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
    EACH (const char, at, markers_of(span.file)) {
        const char *for_file = after_word(at, "ignore-file"), *for_line = after_word(at, "ignore");
        if (for_file ? names_rule(for_file, rule)
                     : for_line && names_rule(for_line, rule) && covers(at, span))
            return true;
    }
    return false;
}

bool is_stated_uniform(Span span)
{
    EACH (const char, at, markers_of(span.file))
        if (after_word(at, "uniform") && covers(at, span))
            return true;
    return false;
}
