// Every piece of text passes through append_visible, which also counts the columns that it fills, so that
// carets line up under tabs, wide letters and escaped bytes.
#include "lib/report/page.h"

#include <string.h>

enum {
    TAB_WIDTH = 4,
    EXCERPT_REACH = 120, // bytes shown on each side of a span's start; generated files have huge lines
};

static const char *const style_codes[] = {
    [STYLE_BOLD] = "\033[1m",    [STYLE_ERROR] = "\033[1;31m", [STYLE_WARNING] = "\033[1;35m",
    [STYLE_NOTE] = "\033[1;36m", [STYLE_GOOD] = "\033[1;32m",
};

Page page_new(bool colour)
{
    return (Page){g_string_new(NULL), colour};
}

void page_clear(Page *page)
{
    if (page->text)
        g_string_free(g_steal_pointer(&page->text), true);
}

// Returns the column at which the text ends if it starts at `column`.
static size_t append_visible(GString *out, const char *text, size_t length, size_t column)
{
    for (const char *end = text + length; text < end;) {
        const gunichar letter = g_utf8_get_char_validated(text, end - text);
        if (letter == '\t') {
            do
                g_string_append_c(out, ' ');
            while (++column % TAB_WIDTH);
            text++;
        } else if (g_unichar_validate(letter) && g_unichar_isprint(letter)) {
            g_string_append_unichar(out, letter);
            column += g_unichar_iszerowidth(letter) ? 0 : 1 + g_unichar_iswide(letter);
            text = g_utf8_next_char(text);
        } else {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
            column += strlen("\\xNN");
        }
    }
    return column;
}

void page_add(Page *page, Style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    const bool coloured = page->colour && style != STYLE_PLAIN;
    if (coloured)
        g_string_append(page->text, style_codes[style]);
    append_visible(page->text, text, strlen(text), 0);
    if (coloured)
        g_string_append(page->text, "\033[0m");
}

void page_newline(Page *page)
{
    g_string_append_c(page->text, '\n');
}

void page_heading(Page *page, Span span, Style style, const char *label)
{
    const Position position = source_position(span.file, span.offset);
    page_add(page, STYLE_BOLD, "%s:%u:%u: ", span.file->path, position.line, position.column);
    page_add(page, style, "%s: ", label);
}

// Moves a cut back out of the middle of a UTF-8 sequence.
static size_t letter_start(const char *text, size_t offset, size_t floor)
{
    while (offset > floor && (text[offset] & 0xc0) == 0x80)
        offset--;
    return offset;
}

void page_excerpt(Page *page, Span span, Style style)
{
    const char *text = span.file->text;
    const Position line = source_position(span.file, span.offset);
    const size_t start = CLAMP(span.offset, line.line_start, line.line_end);
    size_t from = line.line_start, to = line.line_end;
    if (start - from > EXCERPT_REACH)
        from = letter_start(text, start - EXCERPT_REACH, from);
    if (to - start > EXCERPT_REACH)
        to = letter_start(text, start + EXCERPT_REACH, start);
    const size_t end = CLAMP(span.offset + span.length, start, to);

    g_autofree char *number = g_strdup_printf("%5u", line.line);
    const char *cut = from > line.line_start ? "..." : "";
    g_string_append_printf(page->text, "%s | %s", number, cut);
    const size_t first_column = append_visible(page->text, text + from, start - from, strlen(cut));
    const size_t end_column = append_visible(page->text, text + start, end - start, first_column);
    append_visible(page->text, text + end, to - end, end_column);
    g_string_append(page->text, to < line.line_end ? "...\n" : "\n");

    g_autofree char *underline = g_strnfill(MAX(end_column - first_column, 1) - 1, '~');
    page_add(page, STYLE_PLAIN, "%*s | %*s", (int)strlen(number), "", (int)first_column, "");
    page_add(page, style, "^%s", underline);
    page_newline(page);
}

void page_wrap(Page *page, const char *first, const char *paragraph, size_t width)
{
    const size_t indent = strlen(first);
    size_t column = indent;
    g_string_append(page->text, first);
    g_auto(GStrv) words = g_strsplit(paragraph, " ", -1);
    for (char **word = words; *word; word++) {
        if (!**word)
            continue;
        g_autoptr(GString) visible = g_string_new(NULL);
        const size_t columns = append_visible(visible, *word, strlen(*word), 0);
        // A line that opened with one of these would end a commit message early.
        const bool may_open_line = !g_str_has_prefix(*word, "---") && strcmp(*word, "diff") != 0 &&
                                   strcmp(*word, "Index:") != 0 && strcmp(*word, "From") != 0;
        if (column > indent && column + 1 + columns > width && may_open_line) {
            g_string_append_printf(page->text, "\n%*s", (int)indent, "");
            column = indent;
        }
        if (column > indent) {
            g_string_append_c(page->text, ' ');
            column++;
        }
        g_string_append(page->text, visible->str);
        column += columns;
    }
    page_newline(page);
}
