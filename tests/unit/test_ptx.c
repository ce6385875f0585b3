// The reader of warp instructions.
#include "lib/cuda/ptx.h"
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static void reads_qualifiers_in_any_order(G_GNUC_UNUSED void **state)
{
    static const char text[] =
        "/* vote.all.pred p, q; */ @p shfl.b32.up.sync r|p, %1, 2, 0, -1 ; vote.ballot.b32 %0,p;";
    g_autoptr(GArray) found = ptx_read(text, strlen(text));
    assert_int_equal(found->len, 2);
    const PtxInstruction *shuffle = &g_array_index(found, PtxInstruction, 0), *vote = shuffle + 1;
    assert_true(shuffle->sync && shuffle->predicated && !shuffle->malformed);
    assert_string_equal(shuffle->mode, "up");
    assert_int_equal(shuffle->operand_count, ptx_operands_expected(shuffle));
    assert_memory_equal(text + shuffle->end - 2, "-1 ;", 4);
    assert_false(vote->sync || vote->predicated);
    assert_int_equal(vote->operand_count, 2);
}

static void notices_an_empty_qualifier(G_GNUC_UNUSED void **state)
{
    static const char text[] = "shfl.up.sync..b32 a, b, c, d, e; my_shfl.up x;";
    g_autoptr(GArray) found = ptx_read(text, strlen(text));
    assert_int_equal(found->len, 1);
    assert_true(g_array_index(found, PtxInstruction, 0).malformed);
}

static void maps_characters_to_their_spelling(G_GNUC_UNUSED void **state)
{
    static const char spelling[] = "\"a\\n\\\nb\"";
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GArray) offsets = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    string_literal_decode(spelling, strlen(spelling), text, offsets);
    assert_string_equal(text->str, "a\nb");
    assert_int_equal(spelling[g_array_index(offsets, uint32_t, 2)], 'b');
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_qualifiers_in_any_order),
        cmocka_unit_test(notices_an_empty_qualifier),
        cmocka_unit_test(maps_characters_to_their_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
