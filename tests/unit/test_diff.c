// Edits applied to text, positions followed through them, and the diff that they make.
#include "lib/edit/diff.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define HEADER "--- a/k.cu\n+++ b/k.cu\n"

typedef struct {
    SourceFile file;
    FileEdits edits;
} Sample;

// Reads "ab<old|new>cd" as the text "aboldcd" and one edit.
static Sample *sample_new(const char *marked)
{
    Sample *sample = g_new0(Sample, 1);
    sample->edits = (FileEdits){.file = &sample->file, .edits = g_array_new(false, false, sizeof(Edit))};
    GString *text = g_string_new(NULL);
    for (const char *at = marked; *at; at++) {
        if (*at != '<') {
            g_string_append_c(text, *at);
            continue;
        }
        const char *bar = strchr(at, '|'), *end = strchr(at, '>');
        const Edit edit = {text->len, bar - at - 1, g_strndup(bar + 1, end - bar - 1)};
        g_array_append_val(sample->edits.edits, edit);
        g_string_append_len(text, at + 1, edit.length);
        at = end;
    }
    sample->file.size = text->len;
    sample->file.text = g_string_free(text, false);
    return sample;
}

static void sample_free(Sample *sample)
{
    EACH_ITEM (Edit, edit, sample->edits.edits)
        g_free(edit->text);
    g_array_unref(sample->edits.edits);
    g_free(sample->file.text);
    g_free(sample);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sample, sample_free)

static void assert_diff_as(const char *marked, const char *path, DiffFlags flags, const char *expected)
{
    g_autoptr(Sample) sample = sample_new(marked);
    sample->edits.creates = sample->file.size == 0;
    g_autoptr(GString) diff = g_string_new(NULL);
    diff_append(diff, &sample->edits, path, flags);
    assert_string_equal(diff->str, expected);
}

static void assert_diff(const char *marked, const char *expected)
{
    assert_diff_as(marked, "k.cu", DIFF_PLAIN, expected);
}

static void applies_edits_in_order(G_GNUC_UNUSED void **state)
{
    g_autoptr(Sample) sample = sample_new("<|1><|2>a<b|>c<de|345><|6>");
    g_autoptr(GString) edited = edits_apply(&sample->edits);
    assert_string_equal(edited->str, "12ac3456");
}

static void follows_offsets(G_GNUC_UNUSED void **state)
{
    g_autoptr(Sample) sample = sample_new("a<|XX>b<cd|Y>e");
    const size_t expected[] = {0, 3, 4, 4, 5, 6};
    for (size_t offset = 0; offset < G_N_ELEMENTS(expected); offset++)
        assert_int_equal(edits_map_offset(&sample->edits, offset), expected[offset]);
}

static void keeps_three_lines_of_context(G_GNUC_UNUSED void **state)
{
    assert_diff("1\n2\n3\n4\nf(<|m, >x)\n6\n7\n8\n9\n",
                HEADER "@@ -2,7 +2,7 @@\n 2\n 3\n 4\n-f(x)\n+f(m, x)\n 6\n 7\n 8\n");
}

static void joins_hunks_whose_context_touches(G_GNUC_UNUSED void **state)
{
    assert_diff("<a|A>\n1\n2\n3\n4\n5\n6\n<b|B>\n",
                HEADER "@@ -1,8 +1,8 @@\n-a\n+A\n 1\n 2\n 3\n 4\n 5\n 6\n-b\n+B\n");
    assert_diff("<|new\n>1\n2\n3\n4\n5\n6\n7\n<b|B>\n",
                HEADER "@@ -1,3 +1,4 @@\n+new\n 1\n 2\n 3\n@@ -5,4 +6,4 @@\n 5\n 6\n 7\n-b\n+B\n");
}

static void shows_only_the_lines_that_differ(G_GNUC_UNUSED void **state)
{
    assert_diff("<old\n|#if\nnew\n#else\nold\n#endif\n>",
                HEADER "@@ -1,1 +1,5 @@\n+#if\n+new\n+#else\n old\n+#endif\n");
    assert_diff("<a|A>\n<b|B>\n", HEADER "@@ -1,2 +1,2 @@\n-a\n-b\n+A\n+B\n");
    assert_diff("a<\n| >b\n", HEADER "@@ -1,2 +1,1 @@\n-a\n-b\n+a b\n");
    assert_diff("<same|same>\n", "");
}

static void marks_a_missing_last_newline(G_GNUC_UNUSED void **state)
{
    assert_diff("<a|A>\nb", HEADER "@@ -1,2 +1,2 @@\n-a\n+A\n b\n\\ No newline at end of file\n");
    assert_diff("a<|\nb\n>", HEADER "@@ -1,1 +1,2 @@\n-a\n\\ No newline at end of file\n+a\n+b\n");
    assert_diff("a\n<|b>", HEADER "@@ -1,1 +1,2 @@\n a\n+b\n\\ No newline at end of file\n");
}

static void keeps_or_drops_carriage_returns(G_GNUC_UNUSED void **state)
{
    assert_diff("<a|A>\r\nb\rc\r\n", HEADER "@@ -1,2 +1,2 @@\n-a\r\n+A\r\n b\rc\r\n");
    assert_diff_as("<a|A>\r\nb\rc\r\n", "k.cu", DIFF_DROP_CR, HEADER "@@ -1,2 +1,2 @@\n-a\n+A\n b\rc\n");
}

static void creates_a_file(G_GNUC_UNUSED void **state)
{
    assert_diff_as(
        "<|a\n>", "w.h", DIFF_GIT_HEADER,
        "diff --git a/w.h b/w.h\nnew file mode 100644\n--- /dev/null\n+++ b/w.h\n@@ -0,0 +1,1 @@\n+a\n");
}

static void spells_names_as_git_does(G_GNUC_UNUSED void **state)
{
    assert_diff_as("<a|b>\n", "x y.cu", DIFF_PLAIN,
                   "--- a/x y.cu\t\n+++ b/x y.cu\t\n@@ -1,1 +1,1 @@\n-a\n+b\n");
    assert_diff_as(
        "<a|b>\n", "é\n\".cu", DIFF_PLAIN,
        "--- \"a/\\303\\251\\n\\\".cu\"\n+++ \"b/\\303\\251\\n\\\".cu\"\n@@ -1,1 +1,1 @@\n-a\n+b\n");
}

static void replaces_a_huge_run_whole(G_GNUC_UNUSED void **state)
{
    enum { LINES = 50000 };
    g_autoptr(GString) marked = g_string_new(NULL);
    for (int i = 0; i < LINES; i++)
        g_string_append(marked, "f(<|m, >x)\n");
    g_autoptr(Sample) sample = sample_new(marked->str);
    g_autoptr(GString) diff = g_string_new(NULL);
    const DiffCounts counts = diff_append(diff, &sample->edits, "k.cu", DIFF_PLAIN);
    assert_int_equal(counts.added, LINES);
    assert_int_equal(counts.removed, LINES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(applies_edits_in_order),
        cmocka_unit_test(follows_offsets),
        cmocka_unit_test(keeps_three_lines_of_context),
        cmocka_unit_test(joins_hunks_whose_context_touches),
        cmocka_unit_test(shows_only_the_lines_that_differ),
        cmocka_unit_test(marks_a_missing_last_newline),
        cmocka_unit_test(keeps_or_drops_carriage_returns),
        cmocka_unit_test(creates_a_file),
        cmocka_unit_test(spells_names_as_git_does),
        cmocka_unit_test(replaces_a_huge_run_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
