// #if conditions in three-valued logic.
#include "lib/pp/condition.h"
#include "lib/pp/lexer.h"
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { UNKNOWN = -1 };

static Operand lookup(G_GNUC_UNUSED void *context, const char *name, bool defined)
{
    if (same(name, "ARCH"))
        return operand_of(BASIS_TOOLKIT, defined ? 1 : 750);
    return (Operand){same(name, "SETTING"), BASIS_PROJECT, defined ? 1 : 300, false};
}

static int truth(const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, " ", -1);
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    for (char **part = parts; *part; part++)
        g_ptr_array_add(words, *part);
    Operand result = operand_truth(condition_evaluate(words, lookup, NULL));
    return result.known ? (int)result.value : UNKNOWN;
}

static void follows_c(G_GNUC_UNUSED void **state)
{
    assert_int_equal(truth("1 + 2 * 3 == 7 && ( 1 ? 0x10 : 0 ) >> 4"), 1);
    assert_int_equal(truth("defined ARCH < 9"), 1);
    assert_int_equal(truth("- 1 < 0 and not 0"), 1);
}

static void decides_despite_unknowns(G_GNUC_UNUSED void **state)
{
    assert_int_equal(truth("ARCH < 300 && OTHER"), 0);
    assert_int_equal(truth("OTHER ( 1 , 2 ) || ARCH"), 1);
    assert_int_equal(truth("ARCH >= 300 && OTHER"), UNKNOWN);
}

static void trusts_a_setting_only_beside_the_toolkit(G_GNUC_UNUSED void **state)
{
    assert_int_equal(truth("SETTING"), UNKNOWN);
    assert_int_equal(truth("ARCH < SETTING"), 0);
}

static void takes_nonsense_as_unknown(G_GNUC_UNUSED void **state)
{
    assert_int_equal(truth("1 / 0"), UNKNOWN);
    assert_int_equal(truth("( 1"), UNKNOWN);
    assert_int_equal(truth("1 << 64"), UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_c),
        cmocka_unit_test(decides_despite_unknowns),
        cmocka_unit_test(trusts_a_setting_only_beside_the_toolkit),
        cmocka_unit_test(takes_nonsense_as_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
