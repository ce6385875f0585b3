// Standard output and standard error, with one progress line that gives way to anything else.
// Every write is flushed, so the two streams stay in order and a forked worker inherits no buffered text.
#include "lib/report/console.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { REDRAW_MICROSECONDS = 80 * 1000, DEFAULT_COLUMNS = 80 };

static struct {
    GMutex lock; // progress may come from any thread
    ColourChoice colour;
    bool quiet;
    int write_error; // errno of the first failed write to standard output
    bool progress_shown;
    gint64 progress_time;
    guint progress_activity; // a hash of its name
} console;

void console_configure(ColourChoice colour, bool quiet)
{
    console.colour = colour;
    console.quiet = quiet;
}

static bool is_terminal(Channel stream)
{
    return isatty(stream == CHANNEL_OUT ? STDOUT_FILENO : STDERR_FILENO) &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

Page console_page(Channel stream)
{
    if (console.colour != COLOUR_AUTO)
        return page_new(console.colour == COLOUR_ALWAYS);
    const char *no_colour = g_getenv("NO_COLOR");
    return page_new(!(no_colour && *no_colour) && is_terminal(stream));
}

static void wipe_progress(void)
{
    if (console.progress_shown)
        fputs("\r\033[K", stderr);
    console.progress_shown = false;
}

void console_write(Channel stream, const GString *text)
{
    g_mutex_lock(&console.lock);
    wipe_progress();
    FILE *file = stream == CHANNEL_OUT ? stdout : stderr;
    const bool written = fwrite(text->str, 1, text->len, file) == text->len && fflush(file) == 0;
    if (!written && stream == CHANNEL_OUT && !console.write_error)
        console.write_error = errno;
    g_mutex_unlock(&console.lock);
}

static void G_GNUC_PRINTF(3, 0)
    complain(Style style, const char *label, const char *format, va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    g_auto(Page) page = console_page(CHANNEL_ERR);
    page_add(&page, STYLE_BOLD, "shflsync: ");
    page_add(&page, style, "%s: ", label);
    page_add(&page, STYLE_PLAIN, "%s", g_strchomp(message));
    page_newline(&page);
    console_write(CHANNEL_ERR, page.text);
}

void console_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(STYLE_ERROR, "error", format, arguments);
    va_end(arguments);
}

void console_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(STYLE_WARNING, "warning", format, arguments);
    va_end(arguments);
}

void console_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(STYLE_NOTE, "note", format, arguments);
    va_end(arguments);
}

static void draw_progress(G_GNUC_UNUSED void *context, const char *activity, int done, int total)
{
    g_mutex_lock(&console.lock);
    const gint64 now = g_get_monotonic_time();
    const guint activity_hash = g_str_hash(activity);
    if (activity_hash != console.progress_activity || now - console.progress_time >= REDRAW_MICROSECONDS) {
        g_auto(Page) line = page_new(false);
        if (total > 0)
            page_add(&line, STYLE_PLAIN, "[%d/%d] ", done, total);
        page_add(&line, STYLE_PLAIN, "%s", activity);

        // A line that wrapped could not be wiped.
        struct winsize window = {0};
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
        const glong room = (window.ws_col ? window.ws_col : DEFAULT_COLUMNS) - 1;
        g_autofree char *fitted =
            g_utf8_substring(line.text->str, 0, MIN(room, g_utf8_strlen(line.text->str, -1)));
        fprintf(stderr, "\r\033[K%s", fitted);
        console.progress_shown = true;
        console.progress_time = now;
        console.progress_activity = activity_hash;
    }
    g_mutex_unlock(&console.lock);
}

Progress console_progress(void)
{
    return (Progress){.step = !console.quiet && is_terminal(CHANNEL_ERR) ? draw_progress : NULL};
}

bool console_close(void)
{
    wipe_progress();
    if (console.write_error)
        console_error("cannot write to standard output: %s", g_strerror(console.write_error));
    return !console.write_error;
}
