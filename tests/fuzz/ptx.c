// The PTX reader, on plain text and on text decoded from C string literals. Edits go to the places it finds.
#include "lib/cuda/ptx.h"
#include "lib/pp/lexer.h"
#include "tests/fuzz/fuzz.h"

static void check_instructions(const char *text, size_t size)
{
    g_autoptr(GArray) instructions = ptx_read(text, size);
    size_t end = 0;
    EACH_ITEM (PtxInstruction, instruction, instructions) {
        g_assert_cmpuint(instruction->start, >=, end);
        g_assert_cmpuint(instruction->start, <, instruction->opcode_end);
        g_assert_cmpuint(instruction->opcode_end, <=, instruction->end);
        g_assert_nonnull(memchr(instruction->mode, '\0', sizeof instruction->mode));
        g_assert_cmpint(ptx_operands_expected(instruction), <=, PTX_MOST_OPERANDS);
        end = instruction->end;
        g_assert_cmpuint(end, <=, size);
        for (int i = 0; i < MIN(instruction->operand_count, PTX_MOST_OPERANDS); i++) {
            g_assert_cmpuint(instruction->operands[i].start, >=, instruction->opcode_end);
            g_assert_cmpuint(instruction->operands[i].start, <=, instruction->operands[i].end);
            g_assert_cmpuint(instruction->operands[i].end, <=, size);
        }
    }
}

static void check_literal(const char *spelling, size_t length, GString *decoded)
{
    g_autoptr(GArray) offsets = g_array_new(false, false, sizeof(uint32_t));
    const size_t before = decoded->len;
    string_literal_decode(spelling, length, decoded, offsets);
    g_assert_cmpuint(offsets->len, ==, decoded->len - before);
    EACH_ITEM (uint32_t, offset, offsets)
        g_assert_cmpuint(*offset, <, length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    check_instructions(text, size);

    g_autoptr(GStringChunk) strings = g_string_chunk_new(4096);
    g_autoptr(GArray) tokens = lex(text, size, strings, NULL);
    g_autoptr(GString) decoded = g_string_new(NULL);
    EACH_ITEM (Token, token, tokens)
        if (token->kind == TOKEN_STRING)
            check_literal(text + token->offset, token->length, decoded);
    check_instructions(decoded->str, decoded->len);
    return 0;
}
