// What the parts of the PTX reader share: scanner.c makes tokens, symbols.c keeps names, and reader.c reads
// the file with the help of variables.c, origins.c and operands.c. After the first error the scanner is at
// the end, so every loop stops by itself.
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
    uint32_t frame_used; // before it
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
    GArray *scopes;        // PtxScope
    GHashTable *namesakes; // the key of a variable -> how many have had it

    CodeFunction *function;
    uint32_t frame_used; // by the variables that are in sight
    GArray *label_uses;  // LabelUse
    GArray *open_uses;   // guint: those not yet resolved
    GString *mnemonic;
    bool follows_label;
    bool is_unchecked; // ptxas has not seen it, and its dead code may use registers that nothing declares
    const Origin *origin;
    GHashTable *latest_origins;  // for each file, line and column, the Origin that a .loc last gave it
    GHashTable *repeated_places; // those of them that have had more than one
    guint origin_start;          // the first instruction after the latest .loc
} PtxReader;

// scanner.c
void scan_next(PtxReader *reader);
void scan_fail(PtxReader *reader, const char *format, ...) G_GNUC_PRINTF(2, 3);
void scan_unexpected(PtxReader *reader, const char *wanted);
void scan_expect(PtxReader *reader, const char *word);
Operand scan_constant(PtxReader *reader); // an expression of literals
uint64_t scan_integer(PtxReader *reader, uint64_t most);
char *scan_name(PtxReader *reader);
void scan_skip_line(PtxReader *reader);
void scan_skip_past(PtxReader *reader, const char *sign);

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

// symbols.c
void ptx_scope_open(PtxReader *reader);
void ptx_scope_close(PtxReader *reader);
void ptx_resolve_labels(PtxReader *reader); // at the end of a function
Operand ptx_pool_list(PtxReader *reader, const Operand *elements, unsigned count);
PtxSymbol *ptx_symbol_define(PtxReader *reader, const char *name, Operand operand);
const PtxSymbol *ptx_symbol_find(PtxReader *reader, const char *name);
Operand ptx_new_registers(PtxReader *reader, unsigned elements);

// variables.c
bool ptx_starts_variable(const PtxReader *reader);
void ptx_read_variables(PtxReader *reader, bool is_extern);
void ptx_read_parameters(PtxReader *reader, GArray *parameters);

// origins.c
void ptx_read_loc(PtxReader *reader);
void ptx_read_file_name(PtxReader *reader);

// operands.c
void ptx_read_guard(PtxReader *reader, Instruction *instruction);
void ptx_read_instruction(PtxReader *reader, Instruction instruction); // its name is in `mnemonic`
