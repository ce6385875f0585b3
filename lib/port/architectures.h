// The places in build files that name GPU architectures.
#pragma once

#include "lib/port/scripts.h"

// Matches the number in an item; the groups are its major part, its dot if it has one, and the rest.
#define ARCHITECTURE_NUMBER "(?<![0-9.])([1-9][0-9]?)(\\.?)([0-9][af]?)(?![0-9.])"

typedef enum {
    LIST_OF_GENCODES,
    LIST_OF_VALUES, // in a variable that takes several
    ARCH_FLAG,      // beside which -gencode flags may stand
    ONE_VALUE,
} ListKind;

// Items with nothing but separators between them.
typedef struct {
    Statement *statement;
    ListKind kind;
    GArray *items;      // Bytes
    GPtrArray *numbers; // char *: left for the caller, to note what the list builds for
} ArchitectureList;

// ArchitectureList *, in the order of the text. Reports what it cannot follow.
GPtrArray *architectures_find(Port *port);

// The numbers (char *) in a text, without dots. Equal ones are one pointer.
GPtrArray *architectures_in(Port *port, const char *text, Bytes bytes);
