// The only code that prints.
#pragma once

#include "lib/report/page.h"

typedef enum { CHANNEL_OUT, CHANNEL_ERR } Channel;
typedef enum { COLOUR_AUTO, COLOUR_ALWAYS, COLOUR_NEVER } ColourChoice;

// Until this is called, colour is COLOUR_AUTO: on a terminal, unless NO_COLOR is set.
void console_configure(ColourChoice colour, bool quiet);

// An empty page that has colour if the stream should.
Page console_page(Channel stream);
void console_write(Channel stream, const GString *text);

// "shflsync: error: ..." and the like, on standard error.
void console_error(const char *format, ...) G_GNUC_PRINTF(1, 2);
void console_warning(const char *format, ...) G_GNUC_PRINTF(1, 2);
void console_note(const char *format, ...) G_GNUC_PRINTF(1, 2);

// Draws one line on standard error if that is a terminal. The next write wipes it.
Progress console_progress(void);

// Wipes the progress line. False, with a message, if some of standard output was lost.
bool console_close(void);
