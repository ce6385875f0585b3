// SHFLSYNC_DUMP=model prints the body of each function that leads to a site, as a tree.
#pragma once

#include "lib/model/program.h"

void dump_model(const Program *program);

// "file:line", for the dumps of all stages. Free it.
char *dump_place(const Stream *stream, uint32_t piece);
