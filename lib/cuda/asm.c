#include "lib/cuda/asm.h"

bool is_asm_keyword(const char *word)
{
    return among(word, "asm __asm __asm__");
}

static void append(Asm *statement, char c, AsmCharacter where)
{
    g_string_append_c(statement->text, c);
    g_array_append_val(statement->characters, where);
}

static void read_quoted_tokens(Asm *statement, const GArray *pieces, uint32_t index)
{
    EACH_ITEM (Piece, piece, pieces) {
        if (piece->flags & PIECE_SPACE && piece != (Piece *)(void *)pieces->data)
            append(statement, ' ', (AsmCharacter){piece, index, NOWHERE});
        const Token *token = piece_token(piece);
        bool as_spelled = token->text == piece->text && strlen(token->text) == token->length;
        for (uint32_t i = 0; piece->text[i]; i++)
            append(statement, piece->text[i],
                   (AsmCharacter){piece, index, as_spelled ? token->offset + i : NOWHERE});
    }
}

static void read_literal(Asm *statement, const Piece *piece, uint32_t index)
{
    const Token *token = piece_token(piece);
    g_autoptr(GArray) offsets = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    string_literal_decode(piece->outline->text + token->offset, token->length, statement->text, offsets);
    EACH_ITEM (uint32_t, offset, offsets) {
        AsmCharacter where = {piece, index, token->offset + *offset};
        g_array_append_val(statement->characters, where);
    }
}

Asm *asm_read(const Stream *stream, uint32_t keyword)
{
    uint32_t open = keyword + 1;
    while (piece_at(stream, open)->kind == TOKEN_NAME)
        open++;
    uint32_t close = piece_is(stream, open, "(") ? piece_partner(stream, open) : NOWHERE;
    if (!is_asm_keyword(piece_text(stream, keyword)) || close == NOWHERE)
        return NULL;
    Asm *statement = g_new(Asm, 1);
    *statement = (Asm){open, close, {NOWHERE, NOWHERE, NOWHERE}, g_string_new(NULL), NULL, NULL, NULL};
    statement->characters = g_array_new(FALSE, FALSE, sizeof(AsmCharacter));
    statement->operands = g_array_new(FALSE, FALSE, sizeof(AsmOperand));
    int section = 0;
    for (uint32_t at = open + 1; at < close; at++) {
        const Piece *piece = piece_at(stream, at);
        if (piece->text[0] == ':') {
            for (size_t i = strlen(piece->text); i > 0 && section < 3; i--)
                statement->colons[section++] = at;
        } else if (section == 0 && piece->flags & PIECE_STRUNG) {
            read_quoted_tokens(statement, g_hash_table_lookup(stream->strung, piece->text), at);
        } else if (section == 0 && piece->kind == TOKEN_STRING) {
            read_literal(statement, piece, at);
        } else if (section > 0 && same(piece->text, "(")) {
            AsmOperand operand = {at, piece_partner(stream, at), section == 1};
            g_array_append_val(statement->operands, operand);
            at = operand.close;
        }
    }
    statement->instructions = ptx_read(statement->text->str, statement->text->len);
    return statement;
}

void asm_free(Asm *statement)
{
    g_string_free(statement->text, TRUE);
    g_array_unref(statement->characters);
    g_array_unref(statement->operands);
    g_array_unref(statement->instructions);
    g_free(statement);
}

char *asm_operand_text(const Asm *statement, const PtxInstruction *instruction, int operand)
{
    if (operand < 0 || operand >= instruction->operand_count)
        return g_strdup("");
    size_t start = instruction->operands[operand].start;
    return g_strndup(statement->text->str + start, instruction->operands[operand].end - start);
}

int asm_operand_number(const Asm *statement, const PtxInstruction *instruction, int operand)
{
    g_autofree char *text = asm_operand_text(statement, instruction, operand);
    guint64 number = 0;
    bool numbered = text[0] == '%' && statement->operands->len &&
                    g_ascii_string_to_unsigned(text + 1, 10, 0, statement->operands->len - 1, &number, NULL);
    return numbered ? (int)number : -1;
}

bool asm_is_one_instruction(const Asm *statement)
{
    static const char filler[] = " \t\n{};";
    const PtxInstruction *only = (PtxInstruction *)(void *)statement->instructions->data;
    const char *text = statement->text->str;
    return statement->instructions->len == 1 && strspn(text, filler) == only->start &&
           !text[only->end + strspn(text + only->end, filler)] && asm_operand_number(statement, only, 0) == 0;
}
