// --help and --version.
#pragma once

#include "tool/commands.h"

void help_overview(Channel stream);
void help_command(const Command *command);
void help_version(void);
