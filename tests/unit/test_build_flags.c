// What is taken from compile_commands.json, and what is said when it is broken.
#include "lib/cuda/prefilter.h"
#include "lib/files/compile_command.h"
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
        " {\"directory\": \".\", \"file\": \"../src/a.cu\", \"command\": \"nvcc -ccbin other -DA=1 "
        "-Xcompiler -DGONE "
        "-UGONE "
        "'-DTEXT=\\\"a b\\\"' -DUSER=old --options-file includes.rsp -include pre.h --std=c++14 -c a.cu\"}]");
    settings.compile_commands = "build";
    g_ptr_array_add(settings.include_dirs, g_strdup("/first"));
    g_ptr_array_add(settings.defines, "USER=new");
    Tree *tree = tree_open(LIST("src"), &settings, prefilter);
    BuildDatabase *database = build_database_open(&settings, NULL);

    const BuildFlags *flags = build_flags_for(database, file_named(tree, "src/a.cu"));
    assert_strings(flags->include_dirs, "/first|@/with space|@/build/one|@/build/two|/opt/sys");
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

// The definitions, folders and forced includes of a command, in that order.
static void assert_command_gives(const char *command, const char *expected)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) defines = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    GPtrArray *forced = g_ptr_array_new_with_free_func(g_free);
    split_command(command, words);
    take_command(&(BuildFlags){.include_dirs = folders, .defines = defines, .forced_includes = forced}, words,
                 scratch);
    g_ptr_array_extend_and_steal(folders, forced);
    g_ptr_array_extend_and_steal(defines, g_steal_pointer(&folders));
    assert_strings(defines, expected);
}

static void reads_each_syntax_as_its_compiler_does(void **state)
{
    (void)state;
    put("inc/sizes.h", "");
    put("one.rsp", "-DA");
    put("two.rsp", "-DB,C -optf two.rsp");
    static const char *const cases[][2] = {
        {"nvcc -DA,B=2 -D=C --define-macro=D,E", "A|B=2|C|D|E"},
        {"nvcc '-DA=1\\,2' '-DB=\"x,y\"'", "A=1,2|B=\"x,y\""},
        {"nvcc -DA -UA -UB,C -Xcompiler -DB,-DC,-DD", "D|A"},
        {"nvcc -DA=1 --compiler-options '-O2 -DA=2 -DB' -Xcompiler=/DC", "B|C|A=1"},
        {"nvcc -Xcompiler -D -Xcompiler A '-Xcompiler=\"-DB -DC\"' -Xcompiler '-Wp\\,-DD'", "A|B|C|D"},
        {"nvcc -include sizes.h,none.h -Iinc", "@/inc|@/inc/sizes.h|@/none.h"},
        {"nvcc -Ib -Xcompiler -Ia,-include,inc/sizes.h", "@/a|@/b|@/inc/sizes.h"},
        {"nvcc --options-file one.rsp,two.rsp", "A|B|C"},
        {"nvcc -Xptxas -DA -o -DB -Xlinker -Ix", ""},
        {"env -u X NVCC_APPEND_FLAGS='-DB -DA=2' CPATH=a:b ccache /opt/nvcc -DA=1", "B|A=2|@/a|@/b"},
        {"cd inc && nvcc -I. && other -DA", "@/inc"},
        {"wrapper -ccbin g++ -DA,B", "A|B"},
        {"/usr/bin/clang++-19 -DA=1,2 -DB -UB -Wp,-DC,-D,D -Xclang -include -Xclang x.h", "A=1,2|C|D|@/x.h"},
        {"nvcc -DA -DB='open", "A|B='open"},
        {"nvcc -D", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_command_gives(cases[i][0], cases[i][1]);
}

static void keeps_each_distinct_build(void **state)
{
    (void)state;
    put("a.cu", "");
    put("a.cuh", "");
    put("compile_commands.json", "[{\"file\": \"a.cu\", \"command\": \"nvcc -DN=1 -o a.o\"},"
                                 " {\"file\": \"a.cu\", \"command\": \"nvcc -DN=2 -include a.cuh\"},"
                                 " {\"file\": \"a.cu\", \"command\": \"nvcc -DN=1 -o b.o\"}]");
    settings.compile_commands = ".";
    Tree *tree = tree_open(LIST("."), &settings, prefilter);
    BuildDatabase *database = build_database_open(&settings, NULL);
    const GPtrArray *builds = build_flags_all(database, file_named(tree, "a.cu"));
    assert_int_equal(builds->len, 2);
    assert_ptr_equal(builds->pdata[0], build_flags_for(database, file_named(tree, "a.cu")));
    assert_strings(((BuildFlags *)builds->pdata[1])->defines, "N=2");
    assert_int_equal(build_flags_all(database, file_named(tree, "a.cuh"))->len, 2);
    assert_strings(build_forced_into(database, file_named(tree, "a.cuh")), "@/a.cu");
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
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(takes_the_preprocessor_flags), SCRATCH_TEST(reads_each_syntax_as_its_compiler_does),
        SCRATCH_TEST(keeps_each_distinct_build), SCRATCH_TEST(names_the_fault_in_a_bad_file)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
