// The preprocessor flags of one translation unit, from the settings and compile_commands.json.
// Nothing else is taken from a compile command, so the file cannot choose a program to run.
#pragma once

#include "lib/files/tree.h"

typedef struct {
    GPtrArray *include_dirs;    // char *: absolute
    GPtrArray *defines;         // char *: NAME or NAME=VALUE, with -U already applied
    GPtrArray *forced_includes; // char *: absolute
    char *standard;             // such as "c++14", or NULL
    bool compiled_as_cuda;      // its command says `-x cu`
    bool by_clang;
} BuildFlags;

typedef struct BuildDatabase BuildDatabase;

// NULL with an error if settings->compile_commands is set and cannot be read.
BuildDatabase *build_database_open(const Settings *settings, GError **error);
void build_database_free(BuildDatabase *database);

// Never NULL; the database owns the result, and equal flags are one object.
const BuildFlags *build_flags_for(BuildDatabase *database, const SourceFile *file);

// BuildFlags *: each distinct way in which the file is compiled. Never empty; the first is build_flags_for.
const GPtrArray *build_flags_all(BuildDatabase *database, const SourceFile *file);

// char *: the real paths of the files whose commands force this one in. May be NULL.
const GPtrArray *build_forced_into(BuildDatabase *database, const SourceFile *file);
