// The commands, each in the file of its name.
#pragma once

#include "tool/options.h"

typedef enum {
    STATUS_DONE = 0,      // nothing is left to do
    STATUS_WORK_LEFT = 1, // errors or sites to migrate remain
    STATUS_TROUBLE = 2,   // wrong usage, or a file could not be read or written
    STATUS_REJECTED = 3,  // by nvcc
} Status;

typedef struct {
    CommandId id;
    const char *name;
    const char *operands;    // for the usage line
    const char *summary;     // one line
    const char *description; // one paragraph
    const char *examples;    // lines
    Status (*run)(const Options *options);
} Command;

extern const Command check_command, fix_command, diff_command, patch_command, verify_command, explain_command;

// Ends with NULL.
extern const Command *const all_commands[];

// The whole program.
Status run_command_line(int argc, char **argv);
