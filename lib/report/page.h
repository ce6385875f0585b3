// Text being composed for a person to read. Whatever comes from the user's files or their names is shown
// as text: a byte that would steer a terminal, or that is not UTF-8, is spelled \xNN.
#pragma once

#include "lib/finding.h"

typedef enum { STYLE_PLAIN, STYLE_BOLD, STYLE_ERROR, STYLE_WARNING, STYLE_NOTE, STYLE_GOOD } Style;

typedef struct {
    GString *text;
    bool colour;
} Page;

Page page_new(bool colour);
void page_clear(Page *page);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Page, page_clear)

// Adds to the current line; only page_newline ends one.
void page_add(Page *page, Style style, const char *format, ...) G_GNUC_PRINTF(3, 4);
void page_newline(Page *page);

// "PATH:LINE:COLUMN: LABEL: ", as a compiler opens a message.
void page_heading(Page *page, Span span, Style style, const char *label);

// The span's first line, with the span underlined.
void page_excerpt(Page *page, Span span, Style style);

// Adds a paragraph as whole lines of at most `width` columns. `first` opens the first line, and as many
// spaces open each of the others.
void page_wrap(Page *page, const char *first, const char *paragraph, size_t width);

// The ending of a regular plural.
static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}
