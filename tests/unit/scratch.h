// For unit tests that need files: each runs in an empty working folder, with default settings.
#pragma once

#include "lib/files/git.h"
#include "lib/files/tree.h"

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

static Settings settings;
static char *scratch;

static inline int enter_scratch(void **state)
{
    (void)state;
    g_setenv("GIT_CONFIG_GLOBAL", "/dev/null", true);
    g_setenv("GIT_CONFIG_NOSYSTEM", "1", true);
    settings = (Settings){.jobs = 2,
                          .excludes = g_ptr_array_new(),
                          .include_dirs = g_ptr_array_new_with_free_func(g_free),
                          .defines = g_ptr_array_new(),
                          .architectures = g_ptr_array_new()};
    g_autofree char *folder = g_dir_make_tmp("shflsync-test-XXXXXX", NULL);
    scratch = folder ? realpath(folder, NULL) : NULL;
    return scratch ? chdir(scratch) : -1;
}

static inline int remove_scratch_entry(const char *path, const struct stat *status, int kind,
                                       struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static inline int leave_scratch(void **state)
{
    (void)state;
    g_ptr_array_unref(settings.excludes);
    g_ptr_array_unref(settings.include_dirs);
    g_ptr_array_unref(settings.defines);
    g_ptr_array_unref(settings.architectures);
    int failed = chdir("/") || nftw(scratch, remove_scratch_entry, 16, FTW_DEPTH | FTW_PHYS);
    g_free(scratch);
    return failed;
}

static inline void put_bytes(const char *path, const char *bytes, gssize size)
{
    g_autofree char *folder = g_path_get_dirname(path);
    assert_int_equal(g_mkdir_with_parents(folder, 0777), 0);
    assert_true(g_file_set_contents(path, bytes, size, NULL));
}

static inline void put(const char *path, const char *text)
{
    put_bytes(path, text, -1);
}

static inline void put_link(const char *path, const char *target)
{
    assert_int_equal(symlink(target, path), 0);
}

static inline void git(const char *const *arguments)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) output = git_run(".", arguments, NULL, &error);
    if (error)
        fail_msg("%s", error->message);
}

static inline void commit_all(void)
{
    git(LIST("init", "-q", "-b", "main"));
    git(LIST("add", "-A"));
    git(LIST("-c", "user.name=Test Author", "-c", "user.email=author@example.com", "commit", "-qm",
             "Change"));
}

static inline SourceFile *file_named(Tree *tree, const char *path)
{
    g_autofree char *absolute = g_build_filename(scratch, path, NULL);
    SourceFile *file = tree_file_at(tree, absolute);
    assert_non_null(file);
    return file;
}

// Compares with the strings joined by '|', in which the scratch folder is written as '@'.
static inline void assert_strings(const GPtrArray *strings, const char *expected)
{
    g_autoptr(GString) joined = g_string_new(NULL);
    EACH (char, text, strings)
        g_string_append_printf(joined, "%s%s", joined->len ? "|" : "", text);
    g_string_replace(joined, scratch, "@", 0);
    assert_string_equal(joined->str, expected);
}
