// Fills the options of one command from the config file and the command line.
#pragma once

#include "tool/commands.h"

// argv[0] is the command's name. With --help, nothing else is checked.
bool arguments_read(const Command *command, int argc, char **argv, Options *options, GError **error);
