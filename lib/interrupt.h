// Holds back Ctrl-C, SIGTERM and SIGHUP while there is something to clean up. The calls do not nest.
#pragma once

#include <stdbool.h>

void interrupt_defer(void);

// Whether one of the signals has come since interrupt_defer. Any thread may ask.
bool interrupt_pending(void);

// Restores the handlers, and lets a signal that came take its course, which as a rule ends the process.
void interrupt_resume(void);
