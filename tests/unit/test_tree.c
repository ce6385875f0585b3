// Which files a run sees, under which names, and what it says of those it cannot read.
#include "lib/cuda/prefilter.h"
#include "lib/files/paths.h"
#include "tests/unit/scratch.h"

#include <sys/stat.h>

static void assert_files(const Tree *tree, bool named, const char *expected)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    EACH (SourceFile, file, tree->files)
        if (file->named == named)
            g_ptr_array_add(paths, file->path);
    assert_strings(paths, expected);
}

static void assert_lists(const char *const *paths, const char *named, const char *surroundings)
{
    Tree *tree = tree_open(paths, &settings, prefilter);
    assert_strings(tree->problems, "");
    tree_add_surroundings(tree);
    assert_files(tree, true, named);
    assert_files(tree, false, surroundings);
    tree_free(tree);
}

static void put_empty(const char *const *paths)
{
    for (; *paths; paths++)
        put(*paths, "");
}

static void lists_source_files_of_any_case(void **state)
{
    (void)state;
    put_empty(LIST("b.CU", "a/x.inl", "a/y.Hpp", "k.py", "k.ptx", "CMakeLists.txt", "README.md", "k.cu.in",
                   "- \n.h"));
    assert_lists(LIST("."), "- \n.h|CMakeLists.txt|a/x.inl|a/y.Hpp|b.CU|k.ptx|k.py", "");
    assert_lists(LIST("./a//", "a/x.inl"), "./a/x.inl|./a/y.Hpp", "");
    assert_lists(LIST("k.cu.in", "README.md"), "k.cu.in", "- \n.h|CMakeLists.txt|b.CU|k.py");
}

static void follows_ignore_rules(void **state)
{
    (void)state;
    put_empty(LIST("src/a.cu", "src/tracked.gen.cu", "top.h"));
    commit_all();
    put(".gitignore", "build/\n*.gen.cu\n");
    put_empty(LIST("build/b.cu", "build/deep/c.cu", "new/d.cu", "new/d.gen.cu", "inner/e.cu", "inner/f.cu"));
    git(LIST("init", "-q", "inner"));
    put("inner/.gitignore", "f.cu\n");
    assert_lists(LIST("."), "inner/e.cu|new/d.cu|src/a.cu|src/tracked.gen.cu|top.h", "");
    assert_lists(LIST("src/a.cu"), "src/a.cu", "inner/e.cu|new/d.cu|src/tracked.gen.cu|top.h");
    assert_lists(LIST("new"), "new/d.cu", "inner/e.cu|src/a.cu|src/tracked.gen.cu|top.h");
    assert_lists(LIST("build/deep"), "build/deep/c.cu",
                 "inner/e.cu|new/d.cu|src/a.cu|src/tracked.gen.cu|top.h");
}

static void excluded_files_are_only_read(void **state)
{
    (void)state;
    put_empty(LIST("a.cu", "a_old.cu", "keep_old.cu", "lib/vendor/v.cu"));
    g_ptr_array_add(settings.excludes, "vendor/");
    g_ptr_array_add(settings.excludes, "*_old.cu");
    g_ptr_array_add(settings.excludes, "!keep*");
    assert_lists(LIST("."), "a.cu|keep_old.cu", "a_old.cu|lib/vendor/v.cu");
    assert_lists(LIST("a.cu", "lib/vendor/v.cu"), "a.cu", "a_old.cu|keep_old.cu|lib/vendor/v.cu");
}

static void matches_patterns_as_git_does(void **state)
{
    (void)state;
    assert_true(path_matches("b", "a/b/c.cu", false));
    assert_true(path_matches("a/*.cu", "a/c.cu", false));
    assert_false(path_matches("a/*.cu", "a/b/c.cu", false));
    assert_true(path_matches("a/**/c.cu", "a/c.cu", false));
    assert_true(path_matches("**/b/*", "x/y/b/c.cu", false));
    assert_true(path_matches("./a", "a/c.cu", false));
    assert_false(path_matches("/b", "a/b/c.cu", false));
    assert_false(path_matches("c.cu/", "a/c.cu", false));
    assert_false(path_matches("", "a", false));
}

static void settles_symlinks(void **state)
{
    (void)state;
    put_empty(LIST("tree/entry.cpp", "outside/o.cuh"));
    put_link("tree/entry.cu", "entry.cpp");
    put_link("tree/loop", ".");
    put_link("tree/o.cuh", "../outside/o.cuh");
    put_link("tree/out", "../outside");
    put_link("tree/self.cu", "self.cu");
    assert_lists(LIST("tree"), "tree/entry.cpp", "outside/o.cuh");
    assert_lists(LIST("tree/entry.cu", "tree/entry.cpp"), "tree/entry.cpp", "outside/o.cuh");

    Tree *tree = tree_open(LIST("tree"), &settings, prefilter);
    assert_true(g_str_has_suffix(file_named(tree, "tree/entry.cpp")->cuda_name, "/tree/entry.cu"));
    assert_int_equal(tree->skipped->len, 3);
    assert_null(tree_file_to_create(tree, "tree/out/guard.cuh", NULL));
    assert_null(tree_file_to_create(tree, "tree/o.cuh", NULL));
    assert_null(tree_file_to_create(tree, "tree/self.cu", NULL));
    assert_true(tree_file_to_create(tree, "tree/new/guard.cuh", NULL)->missing);
    tree_free(tree);
}

static void names_the_cause_of_each_problem(void **state)
{
    (void)state;
    put_bytes("bom.cu", "\xff\xfei\0n\0", 6);
    put_bytes("no-bom.cu", "\0i\0n", 4);
    put("huge.cu", "");
    put(JOURNAL_NAME, "");
    put("marked.cu", "\xef\xbb\xbf" UNFINISHED_MARK "int x;");
    assert_int_equal(truncate("huge.cu", MAX_FILE_SIZE + 1), 0);
    assert_int_equal(mkfifo("pipe.cu", 0600), 0);
    Tree *tree = tree_open(LIST(".", "gone.cu", "pipe.cu"), &settings, prefilter);
    const char *const *expected =
        LIST("gone.cu: No such file", "pipe.cu: not a regular file", "bom.cu: saved as UTF-16",
             "huge.cu: larger than", "marked.cu: left unfinished", "no-bom.cu: saved as UTF-16");
    assert_false(tree_read(tree, file_named(tree, "bom.cu")));
    assert_int_equal(tree->problems->len, 6);
    EACH (char, problem, tree->problems)
        assert_true(g_str_has_prefix(problem, *expected++));
    assert_true(tree->unfinished);
    tree_free(tree);
}

static void keeps_only_texts_with_hints(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++) {
        g_autofree char *path = g_strdup_printf("%03d.h", i);
        put(path, i % 2 ? "__shfl(x, 0)" : "int x;");
    }
    Tree *tree = tree_open(NULL, &settings, prefilter);
    EACH (SourceFile, file, tree->files) {
        assert_int_equal(file->hints, file->id % 2 ? HINT_WARP : 0);
        assert_int_equal(file->text != NULL, file->id % 2);
    }
    tree_read_all(tree);
    assert_string_equal(file_named(tree, "000.h")->text, "int x;");
    tree_free(tree);
}

static unsigned hints_of(const char *path)
{
    Tree *tree = tree_open(NULL, &settings, prefilter);
    unsigned hints = file_named(tree, path)->hints;
    tree_free(tree);
    return hints;
}

static void bare_votes_count_beside_cuda_files(void **state)
{
    (void)state;
    put("vote.h", "INLINE int some(int p) { return any(p); }");
    assert_int_equal(hints_of("vote.h"), 0);
    put("kernel.cu", "");
    assert_int_equal(hints_of("vote.h"), HINT_WARP);
}

static void reads_the_index(void **state)
{
    (void)state;
    put_empty(LIST("same.cu", "removed.cu"));
    commit_all();
    put("changed.cu", "staged __shfl");
    put("deleted.cu", "gone __shfl");
    git(LIST("add", "changed.cu", "deleted.cu"));
    git(LIST("rm", "-q", "--cached", "removed.cu"));
    put("changed.cu", "not staged");
    assert_int_equal(unlink("deleted.cu"), 0);
    settings.staged = true;
    assert_lists(LIST("deleted.cu"), "deleted.cu", "changed.cu|same.cu");

    Tree *tree = tree_open(LIST(".", "removed.cu"), &settings, prefilter);
    assert_files(tree, true, "changed.cu|deleted.cu|same.cu");
    assert_string_equal(file_named(tree, "changed.cu")->text, "staged __shfl");
    assert_string_equal(file_named(tree, "deleted.cu")->text, "gone __shfl");
    assert_strings(tree->problems, "removed.cu: not in the git index; stage it, or leave out --staged");
    tree_free(tree);
}

static void counts_lines_and_columns(void **state)
{
    (void)state;
    char text[] = "\xef\xbb\xbf"
                  "ab\r\nc\rd\n\ne";
    SourceFile file = {.text = text, .size = sizeof text - 1};
    static const size_t expected[][5] = {{0, 1, 1, 3, 5},   {4, 1, 2, 3, 5},  {6, 1, 4, 3, 5},
                                         {7, 2, 1, 7, 8},   {9, 3, 1, 9, 10}, {11, 4, 1, 11, 11},
                                         {13, 5, 2, 12, 13}};
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        Position at = source_position(&file, expected[i][0]);
        size_t found[] = {expected[i][0], at.line, at.column, at.line_start, at.line_end};
        assert_memory_equal(found, expected[i], sizeof found);
    }
    g_array_unref(file.line_starts);
}

static bool changed(GHashTable *lines, const char *path, unsigned line)
{
    g_autofree char *absolute = g_build_filename(scratch, path, NULL);
    return git_changes_overlap(lines, absolute, line, line);
}

static void finds_changed_lines(void **state)
{
    (void)state;
    const char *odd = "a \"b\"\\\n\a\xc3\xa9.cu";
    put(odd, "1\n2\n3\n");
    put("with space.cu", "1\n2\n3\n4\n5\n6\n7\n8\n");
    put("old.cu", "moved\nwithout\nchange\n");
    commit_all();
    put(odd, "1\n++ two\n3\nfour\n");
    git(LIST("mv", "old.cu", "moved.cu"));
    git(LIST("add", "-A"));
    put("with space.cu", "1\n2\n3\n5\n6\n7\n8\n");
    put("untracked.cu", "1\n");

    GHashTable *lines = git_changes_since(".", "HEAD", false, NULL);
    for (unsigned line = 1; line <= 7; line++) {
        assert_int_equal(changed(lines, odd, line), line == 2 || line == 4);
        assert_int_equal(changed(lines, "with space.cu", line), line == 3 || line == 4);
    }
    assert_true(changed(lines, "untracked.cu", 1));
    assert_false(changed(lines, "moved.cu", 1));
    g_hash_table_unref(lines);

    lines = git_changes_since(".", "main", true, NULL);
    assert_true(changed(lines, odd, 2));
    assert_false(changed(lines, "with space.cu", 3) || changed(lines, "untracked.cu", 1));
    g_hash_table_unref(lines);
    assert_null(git_changes_since(".", "--all", false, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(lists_source_files_of_any_case),
        SCRATCH_TEST(follows_ignore_rules),
        SCRATCH_TEST(excluded_files_are_only_read),
        cmocka_unit_test(matches_patterns_as_git_does),
        SCRATCH_TEST(settles_symlinks),
        SCRATCH_TEST(names_the_cause_of_each_problem),
        SCRATCH_TEST(keeps_only_texts_with_hints),
        SCRATCH_TEST(bare_votes_count_beside_cuda_files),
        SCRATCH_TEST(reads_the_index),
        cmocka_unit_test(counts_lines_and_columns),
        SCRATCH_TEST(finds_changed_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
