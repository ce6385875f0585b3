// What is taken from compile_commands.json, and what is said when it is broken.
#include "lib/cuda/prefilter.h"
#include "lib/files/build_flags.h"
#include "tests/unit/scratch.h"

#include <string.h>

static void takes_the_preprocessor_flags(void **state)
{
    (void)state;
    put("src/a.cu", "");
    put("src/a.cuh", "");
    put("src/b.cpp", "");
    put("build/includes.rsp", "-I\"../with space\"\r\n-isystem=/opt/sys @includes2.rsp");
    put("build/includes2.rsp", "--include-path one,two");
    put("build/compile_commands.json",
        "\xef\xbb\xbf[{\"directory\": \".\", \"file\": \"../src/b.cpp\","
        "  \"arguments\": [\"nvcc\", \"-x\", \"cu\", \"-D\", \"B\", \"-std=$(id)\"]},"
        " {\"directory\": \".\", \"file\": \"../src/a.cu\", \"command\": \"nvcc -ccbin other -DA=1 -DGONE "
        "-UGONE "
        "'-DTEXT=\\\"a b\\\"' -DUSER=old --options-file includes.rsp -include pre.h --std=c++14 -c a.cu\"}]");
    settings.compile_commands = "build";
    g_ptr_array_add(settings.include_dirs, g_strdup("/first"));
    g_ptr_array_add(settings.defines, "USER=new");
    Tree *tree = tree_open(LIST("src"), &settings, prefilter);
    BuildDatabase *database = build_database_open(&settings, NULL);

    const BuildFlags *flags = build_flags_for(database, file_named(tree, "src/a.cu"));
    assert_strings(flags->include_dirs, "/first|@/with space|/opt/sys|@/build/one|@/build/two");
    assert_strings(flags->defines, "A=1|TEXT=\"a b\"|USER=new");
    assert_strings(flags->forced_includes, "@/build/pre.h");
    assert_string_equal(flags->standard, "c++14");

    flags = build_flags_for(database, file_named(tree, "src/b.cpp"));
    assert_strings(flags->defines, "B|USER=new");
    assert_true(flags->compiled_as_cuda);
    assert_null(flags->standard);

    flags = build_flags_for(database, file_named(tree, "src/a.cuh"));
    assert_strings(flags->defines, "A=1|TEXT=\"a b\"|USER=new");
    build_database_free(database);
    tree_free(tree);
}

static void assert_refused(const char *text, const char *cause)
{
    if (text)
        put("commands.json", text);
    settings.compile_commands = "commands.json";
    g_autoptr(GError) error = NULL;
    assert_null(build_database_open(&settings, &error));
    if (!strstr(error->message, cause))
        fail_msg("%s", error->message);
}

static void names_the_fault_in_a_bad_file(void **state)
{
    (void)state;
    assert_refused(NULL, "commands.json");
    assert_refused("[\n{]", "commands.json:2: not valid JSON");
    assert_refused("{}", "not a list of compile commands");
    assert_refused("[{\"file\": \"a.cu\"}]", "entry 1 needs");
}

int main(void)
{
    const struct CMUnitTest tests[] = {SCRATCH_TEST(takes_the_preprocessor_flags),
                                       SCRATCH_TEST(names_the_fault_in_a_bad_file)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
