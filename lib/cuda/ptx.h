// Finds the warp instructions in PTX text.
#pragma once

#include "lib/base.h"

typedef enum { PTX_SHUFFLE, PTX_VOTE, PTX_WARP_BARRIER, PTX_MATCH, PTX_REDUCE } PtxFamily;

enum { PTX_MOST_OPERANDS = 6 };

// All positions are offsets into the text.
typedef struct {
    PtxFamily family;
    size_t start, opcode_end; // of `shfl`, `vote`, `bar`, `match` or `redux`
    size_t end;               // just after the last operand
    char mode[8];             // up, down, bfly, idx, all, any, uni or ballot; empty if it has none
    bool sync;
    bool predicated;   // by `@p`
    bool after_branch; // the text has a branch, which may part the lanes
    bool malformed;    // it has an empty or unknown qualifier
    bool terminated;   // by a semicolon
    int operand_count;
    struct {
        size_t start, end;
    } operands[PTX_MOST_OPERANDS];
} PtxInstruction;

// Returns an array of PtxInstruction. Comments are skipped.
GArray *ptx_read(const char *text, size_t size);

// How many operands the instruction takes, the member mask included if it is `.sync`.
int ptx_operands_expected(const PtxInstruction *instruction);

// Appends the characters of a C string literal to `text`, and the offset of each in `spelling` to `offsets`
// (uint32_t). `spelling` may hold line splices.
void string_literal_decode(const char *spelling, size_t length, GString *text, GArray *offsets);
