// Takes the preprocessor's options out of one compile command, for build_flags.c.
#pragma once

#include "lib/files/build_flags.h"

// Adds the words of a command line, or of a response file, to `words`, which frees them.
void split_command(const char *text, GPtrArray *words);

// `folder` is where the command runs.
void take_command(BuildFlags *flags, const GPtrArray *words, const char *folder);

// NAME or NAME=VALUE; it replaces any earlier definition.
void flags_define(BuildFlags *flags, const char *definition);
