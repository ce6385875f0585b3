// The lexer, and the outline that is built on it.
#include "lib/pp/outline.h"
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void assert_words(const char *text, const char *expected)
{
    GStringChunk *strings = g_string_chunk_new(64);
    g_autoptr(GArray) tokens = lex(text, strlen(text), strings, NULL);
    g_autoptr(GString) words = g_string_new(NULL);
    EACH_ITEM (Token, token, tokens)
        g_string_append_printf(words, "%s|", token->text);
    g_string_chunk_free(strings);
    assert_string_equal(words->str, expected);
}

static void looks_through_splices(G_GNUC_UNUSED void **state)
{
    assert_words("__sh\\\r\nfl(v) <\\\n< 1", "__shfl|(|v|)|<<|1|");
}

static void keeps_literals_whole(G_GNUC_UNUSED void **state)
{
    assert_words("R\"x(a)\" b)x\" u8\"\\\"\" 1'000 1e+5 k<<<1>>>",
                 "R\"x(a)\" b)x\"|u8\"\\\"\"|1'000|1e+5|k|<<<|1|>>>|");
}

static void ends_a_stray_quote_with_its_line(G_GNUC_UNUSED void **state)
{
    assert_words("it's\n__any", "it|'s|__any|");
}

static void tells_a_trail_byte_from_a_splice(G_GNUC_UNUSED void **state)
{
    assert_words("// \x95\\\nkept", "kept|");
    assert_words("// \xc3\xa9\\\nswallowed", "");
}

static void takes_unicode_spaces_for_blanks(G_GNUC_UNUSED void **state)
{
    assert_words("a\u00a0b\u200b(\ufeff1\u3000voil\u00e0)\xa0z", "a|b|(|1|voil\u00e0|)|z|");
}

static void joins_spaced_launch_brackets(G_GNUC_UNUSED void **state)
{
    assert_words("k << <a >> 1, N<2> >>\n> (p);", "k|<<<|a|>>|1|,|N|<|2|>|>>>|(|p|)|;|");
    assert_words("k<<<A<B<C<T>> >::n>>>(); A<B<C<T>> >",
                 "k|<<<|A|<|B|<|C|<|T|>>|>|::|n|>>>|(|)|;|A|<|B|<|C|<|T|>>|>|");
    assert_words("operator<< <T>; operator<<<T>", "operator|<<|<|T|>|;|operator|<<|<|T|>|");
    assert_words("#define A <<\n<", "#|define|A|<<|<|");
}

static void maps_arms_and_macros(G_GNUC_UNUSED void **state)
{
    static const char text[] =
        "#ifndef H\n#define H\n#if A\na\n#elif B\n#define F(x, ...) x\n#else\nc\n#endif\n#endif\n";
    GStringChunk *strings = g_string_chunk_new(64);
    Outline *outline = outline_new(NULL, text, strlen(text), strings);
    const Macro *macro = outline->macros->pdata[1];
    uint32_t arm = outline->tokens[macro->name].arm;
    assert_int_equal(outline->include_guard, 1);
    assert_int_equal(arm_group(outline, arm), 2);
    assert_int_equal(arm_at(outline, arm)->next, 4);
    assert_true(macro->variadic);
    assert_int_equal(macro_parameter(macro, "__VA_ARGS__"), 1);
    outline_free(outline);
    g_string_chunk_free(strings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(looks_through_splices),
        cmocka_unit_test(keeps_literals_whole),
        cmocka_unit_test(ends_a_stray_quote_with_its_line),
        cmocka_unit_test(tells_a_trail_byte_from_a_splice),
        cmocka_unit_test(takes_unicode_spaces_for_blanks),
        cmocka_unit_test(joins_spaced_launch_brackets),
        cmocka_unit_test(maps_arms_and_macros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
