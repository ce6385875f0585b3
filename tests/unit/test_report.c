// The layout of text output: excerpts, the picture of lanes, and what is claimed about verification.
#include "lib/report/compilation.h"
#include "lib/report/explanation.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static char *excerpt_of(const char *text, const char *part)
{
    SourceFile file = {.path = "k.cu", .text = (char *)text, .size = strlen(text)};
    Page page = page_new(false);
    page_excerpt(&page, (Span){&file, strstr(text, part) - text, strlen(part)}, STYLE_GOOD);
    g_array_unref(file.line_starts);
    return g_string_free(page.text, false);
}

static void assert_excerpt(const char *text, const char *part, const char *expected)
{
    g_autofree char *excerpt = excerpt_of(text, part);
    assert_string_equal(excerpt, expected);
}

static void carets_line_up(G_GNUC_UNUSED void **state)
{
    assert_excerpt("a\r\n\tb\t= site;\r\n", "site",
                   "    2 |     b   = site;\n"
                   "      |           ^~~~\n");
    assert_excerpt("\xef\xbb\xbf/*和é*/ site(\nx)", "site(\nx)",
                   "    1 | /*和é*/ site(\n"
                   "      |         ^~~~~\n");
}

static void source_cannot_steer_the_terminal(G_GNUC_UNUSED void **state)
{
    assert_excerpt("\033[2J\xe9\xc2\x9b site", "site",
                   "    1 | \\x1b[2J\\xe9\\xc2\\x9b site\n"
                   "      |                     ^~~~\n");
}

static void a_huge_line_is_cut(G_GNUC_UNUSED void **state)
{
    g_autofree char *filler = g_strnfill(100000, 'x');
    g_autofree char *text = g_strconcat(filler, " site ", filler, NULL);
    g_autofree char *excerpt = excerpt_of(text, "site");
    assert_in_range(strlen(excerpt), 1, 500);
    assert_int_equal(strstr(excerpt, "site") - excerpt, strchr(excerpt, '^') - strchr(excerpt, '\n') - 1);
}

static void draws_the_lanes_of_each_warp(G_GNUC_UNUSED void **state)
{
    SourceFile file = {.path = "k.cu", .text = "site", .size = 4};
    Route route = {.threads = 100, .arrive = {0x800000ff, 0, 0, 0xfffffffe}};
    g_autoptr(GPtrArray) routes = g_ptr_array_new();
    g_ptr_array_add(routes, &route);
    const Finding finding = {.span = {&file, 0, 4}, .message = "m", .routes = routes};
    g_auto(Page) page = page_new(false);
    explain_finding(&finding, &page);
    g_array_unref(file.line_starts);
    assert_string_equal(strstr(page.text->str, "  lane"),
                        "  lane         0        8        16       24\n"
                        "  warp 0       ######## ........ ........ .......#  0x800000ff\n"
                        "  warps 1-2    ........ ........ ........ ........  0x00000000\n"
                        "  warp 3       .###---- -------- -------- --------  0x0000000e\n"
                        "  12 of 100 threads reach the site (# arrives, . does not, - does not exist).\n");
}

static void assert_clause(unsigned reached, unsigned executed, unsigned compared, UnitOutcome outcome,
                          const char *expected)
{
    UnitReport unit = {.outcome = outcome};
    g_autoptr(GPtrArray) units = g_ptr_array_new();
    g_autoptr(GPtrArray) architectures = g_ptr_array_new();
    g_ptr_array_add(units, &unit);
    g_ptr_array_add(architectures, "sm_75");
    g_ptr_array_add(architectures, "sm_90");
    const Verification verification = {.nvcc_version = "13.0",
                                       .architectures = architectures,
                                       .units = units,
                                       .edited_sites = 2,
                                       .reached_sites = reached,
                                       .executed_sites = executed,
                                       .compared_sites = compared};
    g_autofree char *clause = compilation_clause(&verification);
    assert_string_equal(clause, expected);
}

static void claims_only_what_was_compiled_and_run(G_GNUC_UNUSED void **state)
{
    assert_clause(
        2, 2, 1, UNIT_COMPILES,
        "partly verified with nvcc 13.0 for sm_75 and sm_90 (2 of 2 sites reached) and a trial run (2 "
        "executed, 0 in a diverged warp), 1 compared with the old code");
    assert_clause(2, 2, 2, UNIT_COMPILES,
                  "verified with nvcc 13.0 for sm_75 and sm_90 (2 of 2 sites reached) and a trial run (2 "
                  "executed, 0 in a diverged warp), 2 compared with the old code");
    assert_clause(2, 1, 1, UNIT_COMPILES,
                  "partly verified with nvcc 13.0 for sm_75 and sm_90 (2 of 2 sites reached) and a trial run "
                  "(1 executed, 0 in a diverged warp), 1 compared with the old code");
    assert_clause(1, 0, 0, UNIT_COMPILES,
                  "compiled, but not run, with nvcc 13.0 for sm_75 and sm_90 (1 of 2 sites reached)");
    assert_clause(0, 0, 0, UNIT_FAILS_ANYWAY,
                  "not verified (nvcc 13.0 reached no edit; 1 of 1 file did not compile)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(carets_line_up),
        cmocka_unit_test(source_cannot_steer_the_terminal),
        cmocka_unit_test(a_huge_line_is_cut),
        cmocka_unit_test(draws_the_lanes_of_each_warp),
        cmocka_unit_test(claims_only_what_was_compiled_and_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
