// The command line and the config file: what they set, which of them wins, and how they refuse.
#include "tool/arguments.h"
#include "tool/config.h"

#include <glib/gstdio.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static void assert_list(const GPtrArray *list, const char *expected)
{
    g_autoptr(GString) joined = g_string_new(NULL);
    EACH (char, item, list)
        g_string_append_printf(joined, "%s%s", joined->len ? "|" : "", item);
    assert_string_equal(joined->str, expected);
}

static void read_config(Options *options, const char *text)
{
    options_init(options);
    g_autoptr(GError) error = NULL;
    config_parse(options, "/tree/c.ini", text, strlen(text), &error);
    assert_string_equal(error ? error->message : "", "");
}

static void assert_config_refused(const char *text, size_t size, const char *expected)
{
    g_auto(Options) options;
    options_init(&options);
    g_autoptr(GError) error = NULL;
    assert_false(config_parse(&options, "c.ini", text, size, &error));
    assert_string_equal(error->message, expected);
}

#define ASSERT_CONFIG_REFUSED(text, expected) assert_config_refused(text, sizeof(text) - 1, expected)

// Returns the error's message, or an empty string.
static char *read_line(Options *options, const Command *command, const char *config, const char *line)
{
    g_autofree char *folder = g_dir_make_tmp("shflsync-test-XXXXXX", NULL);
    g_autofree char *path = g_build_filename(folder, CONFIG_NAME, NULL);
    assert_true(g_file_set_contents(path, config, -1, NULL));
    g_autofree char *quoted = g_shell_quote(path);
    g_autofree char *words = g_strdup_printf("%s --config=%s %s", command->name, quoted, line);
    int argc = 0;
    g_auto(GStrv) argv = NULL;
    assert_true(g_shell_parse_argv(words, &argc, &argv, NULL));

    options_init(options);
    g_autoptr(GError) error = NULL;
    arguments_read(command, argc, argv, options, &error);
    g_remove(path);
    g_rmdir(folder);
    return g_strdup(error ? error->message : "");
}

static void read_good_line(Options *options, const char *config, const char *line)
{
    g_autofree char *message = read_line(options, &fix_command, config, line);
    assert_string_equal(message, "");
}

static void assert_line_refused(const char *line, const char *expected)
{
    g_auto(Options) options;
    g_autofree char *message = read_line(&options, &fix_command, "", line);
    assert_string_equal(message, expected);
}

static void reads_flags_as_compilers_spell_them(G_GNUC_UNUSED void **state)
{
    g_auto(Options) options;
    read_good_line(&options, "",
                   "a -I/x -I /y -DA=1,2 -j3 b --guard none --arch=90a,sm_75 -qv -- -c --strict");
    assert_list(options.operands, "a|b|-c|--strict");
    assert_list(options.settings.include_dirs, "/x|/y");
    assert_list(options.settings.defines, "A=1,2");
    assert_list(options.settings.architectures, "90a|sm_75");
    assert_int_equal(options.settings.jobs, 3);
    assert_int_equal(options.settings.guard, GUARD_NONE);
    assert_true(options.quiet && options.verbose && !options.settings.strict);
}

static void reads_the_architectures_of_pytorch_and_cmake(G_GNUC_UNUSED void **state)
{
    g_auto(Options) options;
    read_good_line(&options, "",
                   "--arch='7.5;8.0 9.0a+PTX;' --arch=75-real;100f-virtual,native --arch=all-major");
    assert_list(options.settings.architectures, "7.5|8.0|9.0a|75|100f|native|all-major");
    assert_line_refused("--arch=8.0;8.6+SASS", "--arch: '8.6+SASS' is not an architecture such as sm_75");
    assert_line_refused("--arch=;", "--arch: the value is empty");
}

static void choices_follow_their_enums(G_GNUC_UNUSED void **state)
{
    g_auto(Options) first;
    read_good_line(&first, "", "--guard=inline --fallback=full --format=concise --color=always --verify");
    assert_true(first.settings.guard == GUARD_INLINE && first.settings.fallback == FALLBACK_FULL);
    assert_true(first.format == FORMAT_CONCISE && first.colour == COLOUR_ALWAYS);
    assert_int_equal(first.verify, VERIFY_REQUIRED);
    g_auto(Options) last;
    read_good_line(&last, "", "--fallback=activemask --format=github --color=never --verify --no-verify");
    assert_true(last.settings.guard == GUARD_BLOCK && last.settings.fallback == FALLBACK_ACTIVEMASK);
    assert_true(last.format == FORMAT_GITHUB && last.colour == COLOUR_NEVER);
    assert_int_equal(last.verify, VERIFY_NEVER);
}

static void refuses_and_suggests(G_GNUC_UNUSED void **state)
{
    assert_line_refused("--gaurd=none", "unknown option '--gaurd'; did you mean '--guard'?");
    assert_line_refused("--stri", "unknown option '--stri'; did you mean '--strict'?");
    assert_line_refused("-pedantic", "unknown option '-pedantic'; did you mean '--pedantic'?");
    assert_line_refused("-arch=sm_75", "unknown option '-arch'; did you mean '--arch'?");
    assert_line_refused("--zebra", "unknown option '--zebra'; `shflsync fix --help` lists them");
    assert_line_refused("--staged", "--staged is not an option of fix, but of check");
    assert_line_refused("-o x", "--output is not an option of fix, but of check, diff, patch");
    assert_line_refused("--strict=yes", "--strict takes no value");
    assert_line_refused("--guard", "--guard needs a value");
    assert_line_refused("--nvcc=", "--nvcc: the value is empty");
    assert_line_refused("--guard=inlin",
                        "--guard: 'inlin' is not one of block, inline, none; did you mean 'inline'?");
    assert_line_refused("--select=too-wide",
                        "--select: there is no rule 'too-wide'; did you mean 'mask-too-wide'?");
    assert_line_refused("-j0", "--jobs: '0' is not a number from 1 to 1024");
    assert_line_refused("--arch=hopper", "--arch: 'hopper' is not an architecture such as sm_75");
    assert_line_refused("-D=1", "--define: '=1' is neither NAME nor NAME=VALUE");
    assert_line_refused("--guard=none --guard-header=w.h",
                        "guard-header goes only with the guard style 'block'");
}

static void flags_win_over_the_config(G_GNUC_UNUSED void **state)
{
    g_auto(Options) options;
    read_good_line(
        &options,
        "strict = true\nwhole-warps = yes\nguard-header = w.h\ninclude-dir = /config\n"
        "define = A=1, AB\narch = sm_75\nignore = legacy-vote\n",
        "--no-strict --guard=inline -I/flag -DA=2 --arch=sm_90 --ignore=legacy-ptx --select=legacy");
    assert_true(!options.settings.strict && options.settings.whole_warps);
    assert_int_equal(options.settings.guard, GUARD_INLINE);
    assert_null(options.settings.guard_header);
    assert_list(options.settings.include_dirs, "/flag|/config");
    assert_list(options.settings.defines, "AB|A=2");
    assert_list(options.settings.architectures, "sm_90");
    assert_int_equal(options.settings.enabled_rules, 1 << RULE_LEGACY_SHUFFLE | 1 << RULE_LEGACY_VOTE);
}

static void reads_a_config_as_people_save_it(G_GNUC_UNUSED void **state)
{
    g_auto(Options) options;
    read_config(&options, "\xef\xbb\xbf# caf\xe9\r\n[shflsync]\r\n  guard = \"inline\"  ; why\r\n"
                          "exclude =\r\n    *.gen.cu,\r\n\r\n    lib/old\r\n    !/keep.cu\r\nexclude = a#b/\n"
                          "define = A\n  B=2\n  include-dir = inc, ../up\r"
                          "[launches]\nrows = 32, 8\ncube=4x4x2\nflat = 256");
    assert_int_equal(options.settings.guard, GUARD_INLINE);
    assert_list(options.settings.excludes, "*.gen.cu|/tree/lib/old|!/tree/keep.cu|a#b/");
    assert_list(options.settings.defines, "A|B=2");
    assert_list(options.settings.include_dirs, "/tree/inc|/up");

    const LaunchShape expected[] = {{"rows", {32, 8, 1}}, {"cube", {4, 4, 2}}, {"flat", {256, 1, 1}}};
    assert_int_equal(options.settings.launches->len, G_N_ELEMENTS(expected));
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        const LaunchShape *shape = &g_array_index(options.settings.launches, LaunchShape, i);
        assert_string_equal(shape->kernel, expected[i].kernel);
        assert_memory_equal(shape->block, expected[i].block, sizeof shape->block);
    }
}

static void config_errors_give_their_line(G_GNUC_UNUSED void **state)
{
    ASSERT_CONFIG_REFUSED("\r\n# x\r\nexclud = a\r\n",
                          "c.ini:3: unknown key 'exclud'; did you mean 'exclude'?");
    ASSERT_CONFIG_REFUSED("exclude = a\n  gard = none", "c.ini:2: unknown key 'gard'; did you mean 'guard'?");
    ASSERT_CONFIG_REFUSED("nvcc = ./x", "c.ini:1: unknown key 'nvcc'; --nvcc is for the command line only");
    ASSERT_CONFIG_REFUSED("[tool]",
                          "c.ini:1: unknown section [tool]; there are [shflsync], [launches] and [values]");
    ASSERT_CONFIG_REFUSED("strict", "c.ini:1: expected KEY = VALUE, not 'strict'");
    ASSERT_CONFIG_REFUSED("strict = maybe", "c.ini:1: strict: 'maybe' is neither true nor false");
    ASSERT_CONFIG_REFUSED(
        "[launches]\nk = 64, 32",
        "c.ini:2: k: '64, 32' is not a block of at most 1024 threads, such as 256 or 32, 8");
    ASSERT_CONFIG_REFUSED(
        "[launches]\nn::k = 32",
        "c.ini:2: 'n::k' is not a kernel's name; leave out namespaces and template arguments");
    ASSERT_CONFIG_REFUSED("\xff\xfe[\0s\0",
                          "c.ini:1: the file holds NUL bytes, as UTF-16 does; save it as UTF-8");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_flags_as_compilers_spell_them),
        cmocka_unit_test(reads_the_architectures_of_pytorch_and_cmake),
        cmocka_unit_test(choices_follow_their_enums),
        cmocka_unit_test(refuses_and_suggests),
        cmocka_unit_test(flags_win_over_the_config),
        cmocka_unit_test(reads_a_config_as_people_save_it),
        cmocka_unit_test(config_errors_give_their_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
