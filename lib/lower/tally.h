// SHFLSYNC_DUMP=work: how often the same text is read, which shows progress where times are noisy.
#pragma once

#include "lib/lower/workers.h"

typedef struct Tally Tally;

// NULL unless that dump is wanted; the other functions then do nothing.
Tally *tally_new(void);
void tally_add(Tally *tally, const ParseJob *job);
void tally_print_and_free(Tally *tally);
