// Build files, read as far as their flags require and never run: statements, the variables that those set,
// and the conditions around them.
#pragma once

#include "lib/port/port.h"

typedef enum { SYNTAX_MAKE, SYNTAX_CMAKE, SYNTAX_SHELL, SYNTAX_PYTHON } Syntax;

// An arm of a condition.
typedef struct Branch {
    const struct Branch *outer;
    bool is_dead;        // the toolkit's version rules it out
    bool rules_out_rest; // that version takes it, or an earlier arm
    bool asks_version;   // in a way that is not understood
} Branch;

typedef struct {
    Finding *finding;
    Edit edit;
    int since; // toolkits before this one do better without the edit; 0 if none does
} ScriptEdit;

typedef struct {
    struct Script *script;
    Bytes bytes;          // without indentation and line end
    const char *variable; // that it sets, or NULL
    bool appends;
    bool is_inert;        // a test, a message or a removal, which passes nothing to nvcc
    const Branch *branch; // NULL at the top level
    GArray *edits;        // ScriptEdit, or NULL
} Statement;

typedef struct Script {
    SourceFile *file;
    Syntax syntax;
    char *code;            // the text, with blanks for comments
    GPtrArray *statements; // Statement *: those that the toolkit's version does not rule out
    GPtrArray *branches;
    bool is_malformed; // its brackets do not pair up, so it gets no edit
} Script;

// Script *: the named build files.
const GPtrArray *port_scripts(Port *port);

bool script_lies_above(const Script *upper, const Script *script);

// Whether its name shows that others include it.
bool script_is_fragment(const Script *script);
bool script_shares_variables(const Script *setter, const Script *reader);

bool statement_matches(const Statement *statement, const char *pattern);
bool statement_reads(const Statement *statement, const char *variable);

// Whether `inner` cannot run without `outer`.
bool branch_encloses(const Branch *outer, const Branch *inner);

// script_edits.c

// The variable through which the statement could ask for the toolkit's version, or NULL.
const char *statement_version_variable(Port *port, const Statement *statement);

// Takes NULL for the finding too.
void statement_edit(Statement *statement, Finding *finding, Bytes bytes, const char *text, int since);

// Turns those into edits of the port.
void scripts_write(Port *port);
