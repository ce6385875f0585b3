#include "lib/cuda/ptx.h"
#include "lib/pp/lexer.h"

static size_t skip_blank(const char *text, size_t size, size_t at)
{
    while (at < size) {
        bool comment = text[at] == '/' && at + 1 < size && (text[at + 1] == '/' || text[at + 1] == '*');
        if (!comment && !g_ascii_isspace(text[at]))
            break;
        const char *closer = comment && text[at + 1] == '*' ? "*/" : "\n";
        const char *end = comment ? memmem(text + at + 2, size - at - 2, closer, strlen(closer)) : NULL;
        at = !comment ? at + 1 : end ? (size_t)(end - text) + strlen(closer) : size;
    }
    return at;
}

static size_t skip_word(const char *text, size_t size, size_t at)
{
    while (at < size && (is_name_byte(text[at]) || text[at] == '%'))
        at++;
    return at;
}

static size_t read_qualifiers(const char *text, size_t size, size_t at, PtxInstruction *instruction)
{
    const char *modes = instruction->family == PTX_SHUFFLE ? "up down bfly idx" : "all any uni ballot";
    for (size_t dot; (dot = skip_blank(text, size, at)) < size && text[dot] == '.';) {
        at = skip_word(text, size, dot + 1);
        g_autofree char *word = g_strndup(text + dot + 1, at - dot - 1);
        if (same(word, "sync"))
            instruction->sync = true;
        else if (among(word, modes))
            g_strlcpy(instruction->mode, word, sizeof instruction->mode);
        else if (instruction->family < PTX_MATCH && !among(word, "b32 pred warp"))
            instruction->malformed = true;
    }
    return at;
}

static size_t read_operands(const char *text, size_t size, size_t at, PtxInstruction *instruction)
{
    instruction->end = at;
    for (bool fresh = true; (at = skip_blank(text, size, at)) < size && text[at] != ';'; at++) {
        int last = MIN(instruction->operand_count + fresh, PTX_MOST_OPERANDS) - 1;
        instruction->end = at + 1;
        if (text[at] == ',') {
            fresh = true;
            continue;
        }
        if (fresh) {
            instruction->operands[last].start = at;
            instruction->operand_count = last + 1;
        }
        instruction->operands[last].end = at + 1;
        fresh = false;
    }
    instruction->terminated = at < size;
    return at;
}

// `match` and `redux` never had a form without a mask, and without `.sync` they are ordinary words.
static bool is_kept(const PtxInstruction *instruction)
{
    return instruction->family < PTX_MATCH || instruction->sync;
}

static bool opcode_is(const char *text, size_t size, size_t start, size_t end, const char *opcode)
{
    size_t dot = skip_blank(text, size, end);
    return end - start == strlen(opcode) && memcmp(text + start, opcode, end - start) == 0 && dot < size &&
           text[dot] == '.';
}

GArray *ptx_read(const char *text, size_t size)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(PtxInstruction));
    bool predicated = false, branches = false;
    for (size_t at = 0; (at = skip_blank(text, size, at)) < size;) {
        size_t end = skip_word(text, size, at);
        PtxInstruction next = {.start = at, .opcode_end = end, .predicated = predicated};
        bool barrier =
            opcode_is(text, size, at, end, "bar") && size - end >= 5 && !memcmp(text + end, ".warp", 5);
        bool vote = opcode_is(text, size, at, end, "vote");
        branches |= end - at == 3 && (!memcmp(text + at, "bra", 3) || !memcmp(text + at, "brx", 3));
        bool match = opcode_is(text, size, at, end, "match"),
             reduce = opcode_is(text, size, at, end, "redux");
        if (barrier || vote || match || reduce || opcode_is(text, size, at, end, "shfl")) {
            next.family = barrier  ? PTX_WARP_BARRIER
                          : vote   ? PTX_VOTE
                          : match  ? PTX_MATCH
                          : reduce ? PTX_REDUCE
                                   : PTX_SHUFFLE;
            size_t operands = read_qualifiers(text, size, end, &next);
            end = is_kept(&next) ? read_operands(text, size, operands, &next) : end;
            g_array_append_vals(found, &next, is_kept(&next));
        }
        predicated = text[at] == '@' || (predicated && text[at] != ';');
        at = MAX(end, at + 1);
    }
    EACH_ITEM (PtxInstruction, instruction, found)
        instruction->after_branch = branches;
    return found;
}

int ptx_operands_expected(const PtxInstruction *instruction)
{
    static const int without_mask[] = {
        [PTX_SHUFFLE] = 4, [PTX_VOTE] = 2, [PTX_WARP_BARRIER] = 0, [PTX_MATCH] = 2, [PTX_REDUCE] = 2};
    return without_mask[instruction->family] + instruction->sync;
}

void string_literal_decode(const char *spelling, size_t length, GString *text, GArray *offsets)
{
    const char *quote = memchr(spelling, '"', length);
    if (!quote)
        return;
    size_t at = (size_t)(quote - spelling) + 1, end = length - 1;
    const char *open = at > 1 && quote[-1] == 'R' ? memchr(quote, '(', length - at + 1) : NULL;
    if (open) {
        end -= MIN(end, (size_t)(open - quote));
        at = (size_t)(open - spelling) + 1;
    }
    while (at < end) {
        uint32_t offset = (uint32_t)at;
        size_t splice = open ? 0 : splice_length(spelling + at);
        at += splice;
        if (splice)
            continue;
        char c = spelling[at++];
        if (c == '\\' && !open) {
            c = spelling[at++];
            c = (char)(c == 'n' ? '\n' : c == 't' || c == 'r' ? ' ' : c);
        }
        g_string_append_c(text, c);
        g_array_append_val(offsets, offset);
    }
}
