// What the three parts of the PTX reader share: scanner.c makes tokens, operands.c reads instructions, and
// reader.c reads the directives around them. After the first error the scanner is at the end, so every loop
// stops by itself.
#pragma once

#include "lib/trial/code.h"

typedef enum { WORD_END, WORD_NAME, WORD_DOTTED, WORD_NUMBER, WORD_STRING, WORD_SIGN } WordKind;

typedef struct {
    Operand operand;
    uint32_t range;    // for the `%r` of `%r<9>`, that 9
    uint16_t elements; // registers that each of its names takes
} PtxSymbol;

// A pair of braces. A label may be used before it is defined, so uses wait until their braces close.
typedef struct {
    GHashTable *symbols; // name -> PtxSymbol *; NULL while there are none
    guint first_use;     // in PtxReader.open_uses
} PtxScope;

typedef struct {
    char *name;
    unsigned line;
    uint32_t target;
} LabelUse;

typedef struct {
    const char *at, *end;
    WordKind kind;
    GString *word; // the current token; a string is without its quotes
    unsigned line, next_line;
    GError *error;
    int depth; // of brackets in an operand

    Code *code;
    GArray *scopes; // PtxScope
    uint64_t next_variable;

    CodeFunction *function;
    GArray *label_uses; // LabelUse
    GArray *open_uses;  // guint: those not yet resolved
    GString *mnemonic;
    const Origin *origin;
    GHashTable *latest_origins; // for each file, line and column, the Origin that a .loc last gave it
} PtxReader;

// scanner.c
void scan_next(PtxReader *reader);
void scan_fail(PtxReader *reader, const char *format, ...) G_GNUC_PRINTF(2, 3);
void scan_unexpected(PtxReader *reader, const char *wanted);
void scan_expect(PtxReader *reader, const char *word);
Operand scan_constant(PtxReader *reader); // an expression of literals
uint64_t scan_integer(PtxReader *reader, uint64_t most);

static inline bool scan_is(const PtxReader *reader, const char *word)
{
    return reader->kind != WORD_STRING && same(reader->word->str, word);
}

static inline bool scan_accept(PtxReader *reader, const char *word)
{
    const bool found = scan_is(reader, word);
    if (found)
        scan_next(reader);
    return found;
}

// operands.c
PtxSymbol *ptx_symbol_define(PtxReader *reader, const char *name, Operand operand);
const PtxSymbol *ptx_symbol_find(PtxReader *reader, const char *name);
Operand ptx_new_registers(PtxReader *reader, unsigned elements);
void ptx_read_guard(PtxReader *reader, Instruction *instruction);
void ptx_read_instruction(PtxReader *reader, Instruction instruction); // its name is in `mnemonic`
