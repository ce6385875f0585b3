// An inline asm statement in a stream: its text, where each character is spelled, and its operands.
#pragma once

#include "lib/cuda/ptx.h"
#include "lib/pp/stream.h"

typedef struct {
    const Piece *piece; // a string literal, or a token that `#` quoted
    uint32_t index;     // the piece of the stream that holds the character
    uint32_t offset;    // in the piece's file; NOWHERE if the character is not spelled there
} AsmCharacter;

typedef struct {
    uint32_t open, close; // the brackets around its expression
    bool output;
} AsmOperand;

typedef struct {
    uint32_t open, close;
    uint32_t colons[3]; // NOWHERE where missing; a `::` counts twice
    GString *text;
    GArray *characters;   // AsmCharacter, one for each byte of `text`
    GArray *operands;     // AsmOperand
    GArray *instructions; // PtxInstruction
} Asm;

bool is_asm_keyword(const char *word);

// NULL if no asm statement starts at that piece.
Asm *asm_read(const Stream *stream, uint32_t keyword);
void asm_free(Asm *statement);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Asm, asm_free)

static inline const AsmCharacter *asm_character(const Asm *statement, size_t index)
{
    return &g_array_index(statement->characters, AsmCharacter, index);
}

// Whether the text is one warp instruction, which always runs and writes the first operand.
bool asm_is_one_instruction(const Asm *statement);

// The text of one of an instruction's operands.
char *asm_operand_text(const Asm *statement, const PtxInstruction *instruction, int operand);

// N if that operand is `%N` and the statement has such an operand; else -1.
int asm_operand_number(const Asm *statement, const PtxInstruction *instruction, int operand);
