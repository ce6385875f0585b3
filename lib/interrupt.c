// A handler rather than a signal mask, since a mask would cover one thread only.
#include "lib/interrupt.h"

#include <glib.h>
#include <signal.h>
#include <stdatomic.h>

// SIGPIPE comes when progress is shown on a closed pipe, and SIGXFSZ at `ulimit -f`.
static const int held[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ};
static struct sigaction earlier[G_N_ELEMENTS(held)];
static atomic_int caught;

static void remember(int number)
{
    if (number != SIGXFSZ) // the write fails instead, and is reported
        caught = number;
}

void interrupt_defer(void)
{
    caught = 0;
    struct sigaction action = {.sa_handler = remember, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < G_N_ELEMENTS(held); i++) {
        sigaction(held[i], NULL, &earlier[i]);
        if (earlier[i].sa_handler != SIG_IGN)
            sigaction(held[i], &action, NULL);
    }
}

bool interrupt_pending(void)
{
    return caught != 0;
}

void interrupt_resume(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(held); i++)
        sigaction(held[i], &earlier[i], NULL);
    if (caught)
        (void)raise(caught);
}
