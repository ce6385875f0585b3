// .shflsync.ini: options under [shflsync], and block shapes under [launches]. No key names a program.
#pragma once

#include "tool/options.h"

#define CONFIG_NAME ".shflsync.ini"

// The nearest config file at or above the deepest folder that holds all `paths` (char *), looking no higher
// than the top of a repository. No paths stand for the working folder. NULL if there is none.
char *config_find(const GPtrArray *paths);

bool config_read(Options *options, const char *path, GError **error);

// `text` may hold any bytes. `path` is for messages, and its folder is where relative paths start.
// An error reads "PATH:LINE: cause", and leaves the options partly set.
bool config_parse(Options *options, const char *path, const char *text, size_t size, GError **error);
