// Every option, in one table that the command line, the config file and --help all read.
#pragma once

#include "lib/report/console.h"
#include "lib/report/report.h"

#include <stddef.h>

typedef enum {
    COMMAND_CHECK = 1,
    COMMAND_FIX = 2,
    COMMAND_DIFF = 4,
    COMMAND_PATCH = 8,
    COMMAND_VERIFY = 16,
    COMMAND_EXPLAIN = 32,
} CommandId;

typedef enum { VERIFY_DEFAULT, VERIFY_REQUIRED, VERIFY_NEVER } VerifyChoice;

typedef struct {
    Settings settings;
    GPtrArray *operands; // char *, with a NULL after the last
    GString *repeated;   // the flags that a suggested command must repeat, as shell words
    Format format;
    ColourChoice colour;
    VerifyChoice verify;
    char *since, *against, *output, *config;
    bool run, no_config, deny_warnings, signoff, verbose, quiet, help;
} Options;

// One source of options: the config file, or after it the command line.
typedef struct {
    Options *options;
    const char *folder;    // from which its relative paths start; NULL for the working folder
    unsigned selected;     // rules
    unsigned ignored;      // rules
    guint include_dirs;    // how many it has added; they are searched before those of an earlier source
    bool has_architecture; // its list replaces that of an earlier source
} OptionSource;

typedef struct Option Option;
typedef bool OptionSetter(OptionSource *source, const Option *option, const char *value, GError **error);

enum {
    OPTION_IN_CONFIG = 1, // also a key of the config file; a switch of this kind has a --no- form
    OPTION_LIST = 2,      // its value may be several, separated by commas
    OPTION_REPEATED = 4,  // see Options.repeated
};

struct Option {
    const char *name;
    char letter;       // or 0
    const char *value; // what --help calls its value, or the choices with | between them; NULL for a switch
    unsigned commands; // CommandId
    unsigned traits;
    OptionSetter *set;
    size_t field; // offset in Options, for the setters that serve several options
    const char *help;
};

// Ends with an entry that has no name.
extern const Option option_table[];

void options_init(Options *options);
void options_clear(Options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

// NULL if there is no such option.
const Option *option_find(const char *name);

// A switch takes "true" or "false". The error does not name the option.
bool option_set(OptionSource *source, const Option *option, const char *value, GError **error);

// Call after a source's last option.
void option_source_finish(OptionSource *source);

// char *: the names of all rules.
GPtrArray *option_rule_names(void);
