// The #if evaluator. A value that it claims to know must hold whatever the unknown macros turn out to be.
#include "lib/pp/condition.h"
#include "lib/pp/lexer.h"
#include "tests/fuzz/fuzz.h"

// Names that start with an underscore are the toolkit's, and known. Others have the value in `context`, if
// any.
static Operand look_up(void *context, const char *name, bool defined)
{
    const int64_t *guess = context;
    if (name[0] == '_')
        return (Operand){.known = true, .basis = BASIS_TOOLKIT, .value = defined ? 1 : (int64_t)strlen(name)};
    if (!guess)
        return (Operand){.known = false, .basis = BASIS_PROJECT};
    return (Operand){.known = true, .basis = BASIS_PROJECT, .value = defined ? *guess != 0 : *guess};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    g_autoptr(GStringChunk) strings = g_string_chunk_new(4096);
    g_autoptr(GArray) tokens = lex(text, size, strings, NULL);
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    EACH_ITEM (Token, token, tokens)
        g_ptr_array_add(words, (char *)token->text);

    const Operand open = condition_evaluate(words, look_up, NULL);
    int64_t guesses[] = {0, 1, -1, 64, INT64_MIN, INT64_MAX};
    for (size_t i = 0; i < G_N_ELEMENTS(guesses); i++) {
        const Operand guessed = condition_evaluate(words, look_up, &guesses[i]);
        if (open.known && guessed.known)
            g_assert_cmpint(open.value, ==, guessed.value);
    }
    return 0;
}
