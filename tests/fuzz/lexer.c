// The lexer, and the outline of arms, macros and includes that is built on its tokens.
#include "lib/pp/outline.h"
#include "tests/fuzz/fuzz.h"

static void check_tokens(const Outline *outline, size_t size)
{
    uint32_t end = 0;
    for (uint32_t index = 0; index < outline->count; index++) {
        const Token *token = token_at(outline, index);
        g_assert_cmpuint(token->offset, >=, end);
        g_assert_cmpuint(token->length, >, 0);
        end = token_end(token);
        g_assert_cmpuint(end, <=, size);
        g_assert_cmpuint(token->arm, <, outline->arms->len);
        g_assert_cmpuint(token_at_offset(outline, token->offset), ==, index);

        const uint32_t partner = token_partner(outline, index);
        g_assert_true(partner == NOWHERE || partner < outline->count);
    }
    EACH_ITEM (Comment, comment, outline->comments)
        g_assert_cmpuint(comment->offset + comment->length, <=, size);
}

static void check_directives(const Outline *outline)
{
    for (uint32_t index = 1; index < outline->arms->len; index++) {
        const Arm *arm = arm_at(outline, index);
        g_assert_cmpuint(arm->parent, <, index);
        g_assert_true(arm->hash < arm->body && arm->body <= arm->end && arm->end <= outline->count);
        g_assert_cmpuint(arm_endif(outline, index), >=, arm->end);
        g_ptr_array_unref(arm_condition(outline, index));
    }
    EACH (Macro, macro, outline->macros) {
        g_assert_true(macro->name < macro->body && macro->body <= macro->end && macro->end <= outline->count);
        g_assert_true(macro_around(outline, macro->name) == macro);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    g_autoptr(GStringChunk) strings = g_string_chunk_new(4096);
    Outline *outline = outline_new(NULL, text, size, strings);
    check_tokens(outline, size);
    check_directives(outline);
    outline_free(outline);
    return 0;
}
