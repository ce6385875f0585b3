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

bool is_suppressed(RuleId rule, Span span)
{
    const char *text = span.file->text, *end = text + span.file->size;
    for (const char *at = text; (at = memmem(at, (size_t)(end - at), marker, strlen(marker))); at++) {
        const char *word = at + strlen(marker) + strspn(at + strlen(marker), " \t");
        size_t length = strspn(word, G_CSET_a_2_z "-");
        bool whole_file = length == strlen("ignore-file") && g_str_has_prefix(word, "ignore-file");
        if (!(whole_file || (length == strlen("ignore") && g_str_has_prefix(word, "ignore"))) ||
            !names_rule(word + length, rule))
            continue;
        Position comment = source_position(span.file, (size_t)(at - text));
        bool alone = text + comment.line_start + strspn(text + comment.line_start, " \t/*#") == at;
        if (whole_file || source_position(span.file, span.offset).line == comment.line + alone)
            return true;
    }
    return false;
}
