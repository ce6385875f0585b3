// The one table of what CUDA has removed or changed since version 8, from the headers of 11.8, 12.9 and 13.0.
#pragma once

#include "lib/base.h"

typedef enum {
    REMOVED_NAME,   // a function or a constant
    REMOVED_CALL,   // a function with the old number of arguments
    REMOVED_LOOKUP, // a function that took the name of a symbol in a string
    REMOVED_FIELD,  // of the structure `owner`
    REMOVED_HEADER, // unless the tree has a copy
    REMOVED_FLAG,   // in a build file
} RemovedKind;

// A row has a `new_name`, or a `stand_in`, or else only `advice`.
typedef struct {
    RemovedKind kind;
    int since;            // as in CUDA_VERSION; 0 if it never was a part of the toolkit
    const char *pattern;  // with no capturing group
    const char *new_name; // which older toolkits have too
    const char *stand_in; // the rest of a macro for the new toolkit: its parameters, if any, and its body
    const char *helper;   // a part of the header that the stand-in needs, or NULL
    const char *owner;
    const char *written_as; // the stand-in for a field that is assigned, or NULL
    int optional;           // how many of the last parameters had a default of 0
    const char *reason;     // if it is not simply gone
    const char *advice;
} Removed;

extern const Removed removed_table[];
extern const size_t removed_count;

// An overload that projects defined for themselves before CUDA had it.
typedef struct {
    const char *name, *first_parameter; // patterns
    int version, architecture;          // the first that have it
} AddedOverload;

extern const AddedOverload added_overloads[];
extern const size_t added_overload_count;
