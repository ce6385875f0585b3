// Which unreadable files may spell a name, and which files may include one.
#include "lib/pp/search.h"
#include "tests/unit/scratch.h"

static void assert_files(const GPtrArray *files, const char *expected)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    EACH (SourceFile, file, files)
        g_ptr_array_add(paths, file->path);
    assert_strings(paths, expected);
}

static void an_unreadable_file_may_spell_a_name(G_GNUC_UNUSED void **state)
{
    put("huge.h", "");
    assert_int_equal(truncate("huge.h", MAX_FILE_SIZE + 1), 0);
    put("plain.h", "sum");
    put_bytes("wide.h", "\xff\xfes\0u\0m\0", 8);
    put_bytes("wide-other.h", "\xff\xfes\0u\0n\0", 8);
    put_bytes("wide-torn.h", "\xff\xfes\0u\0n", 7);
    Tree *tree = tree_list(LIST("plain.h"), &settings);
    Sources *sources = sources_new(tree, &settings, NULL);
    g_autoptr(GPtrArray) files = search_unreadable(sources, "sum");
    assert_files(files, "huge.h|wide-torn.h|wide.h");
    assert_non_null(strstr(tree_failure(tree, files->pdata[0]), "64 MiB"));
    assert_null(tree_failure(tree, file_named(tree, "plain.h")));
    sources_free(sources);
    tree_free(tree);
}

static void each_candidate_counts_as_included(G_GNUC_UNUSED void **state)
{
    put("a/unit.cu", "#include \"sum.h\"");
    put("a/include/sum.h", "");
    put("b/sum.h", "");
    put("b/unit.cu", "#include \"sum.h\"");
    Tree *tree = tree_list(LIST("."), &settings);
    Sources *sources = sources_new(tree, &settings, NULL);
    assert_files(sources_include_candidates(sources, file_named(tree, "a/unit.cu"), "sum.h", true, NULL),
                 "a/include/sum.h|b/sum.h");
    assert_files(sources_includers(sources, file_named(tree, "b/sum.h")), "a/unit.cu|b/unit.cu");
    assert_files(sources_includers(sources, file_named(tree, "a/include/sum.h")), "a/unit.cu");
    sources_free(sources);
    tree_free(tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {SCRATCH_TEST(an_unreadable_file_may_spell_a_name),
                                       SCRATCH_TEST(each_candidate_counts_as_included)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
