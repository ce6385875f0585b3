// The verifier with the real nvcc, on edits written by hand, so that it can be given wrong ones too.
#include "lib/cuda/prefilter.h"
#include "lib/verify/verify.h"
#include "tests/unit/scratch.h"

#include <string.h>

static Tree *tree;
static Result result;
static Verification *verification;

static void free_unit(gpointer unit)
{
    g_ptr_array_unref(((Unit *)unit)->files);
    g_free(unit);
}

static void free_helper(gpointer helper)
{
    g_ptr_array_unref(((Helper *)helper)->parameter_types);
    g_free(helper);
}

// The files make one unit, whose main file is the first.
static void open_unit(const char *const *paths)
{
    tree = tree_open(NULL, &settings, prefilter);
    result = (Result){.findings = g_ptr_array_new_with_free_func(g_free),
                      .edits = g_ptr_array_new_with_free_func((GDestroyNotify)file_edits_free),
                      .units = g_ptr_array_new_with_free_func(free_unit),
                      .unused = g_ptr_array_new_with_free_func(free_helper)};
    Unit *unit = g_new(Unit, 1);
    *unit = (Unit){file_named(tree, *paths), g_ptr_array_new()};
    for (; *paths; paths++)
        g_ptr_array_add(unit->files, file_named(tree, *paths));
    g_ptr_array_add(result.units, unit);
}

static int close_unit(void **state)
{
    g_clear_pointer(&verification, verification_free);
    g_ptr_array_unref(result.findings);
    g_ptr_array_unref(result.edits);
    g_ptr_array_unref(result.units);
    g_ptr_array_unref(result.unused);
    tree_free(tree);
    return leave_scratch(state);
}

static Span span_of(const char *path, const char *text)
{
    SourceFile *file = file_named(tree, path);
    assert_true(tree_read(tree, file));
    assert_non_null(strstr(file->text, text));
    return (Span){file, strstr(file->text, text) - file->text, strlen(text)};
}

// Calls come in the order of the text.
static void replace(const char *path, const char *old, const char *new)
{
    Span span = span_of(path, old);
    FileEdits *edits = result.edits->len ? result.edits->pdata[result.edits->len - 1] : NULL;
    if (!edits || edits->file != span.file) {
        edits = g_new(FileEdits, 1);
        *edits = (FileEdits){span.file, false, g_array_new(false, false, sizeof(Edit))};
        g_ptr_array_add(result.edits, edits);
    }
    Edit edit = {span.offset, span.length, g_strdup(new)};
    g_array_append_val(edits->edits, edit);
}

// A site that is migrated to `new`, or left manual if that is NULL.
static void site(const char *path, const char *old, const char *new)
{
    Finding *finding = g_new(Finding, 1);
    *finding = (Finding){.rule = *old == '_' ? RULE_LEGACY_SHUFFLE : RULE_LEGACY_PTX,
                         .verdict = new ? VERDICT_FULL : VERDICT_MANUAL,
                         .span = span_of(path, old),
                         .fixed = new != NULL};
    g_ptr_array_add(result.findings, finding);
    if (new)
        replace(path, old, new);
}

static void unused(const char *path, char *callee, char *object_type, char *parameter_type)
{
    Helper *helper = g_new(Helper, 1);
    *helper = (Helper){file_named(tree, path),
                       {file_named(tree, path), 0, 0},
                       callee,
                       object_type,
                       g_ptr_array_new(),
                       false};
    g_ptr_array_add(helper->parameter_types, parameter_type);
    g_ptr_array_add(result.unused, helper);
}

// `errors` and `unreached` are lists of PATH:LINE.
static void expect(UnitOutcome outcome, const char *errors, const char *unreached)
{
    g_autoptr(GError) error = NULL;
    verification = result.edits->len ? verify_edits(tree, &result, &settings, (Progress){0}, &error)
                                     : verify_tree(tree, &result, &settings, (Progress){0}, &error);
    if (error)
        fail_msg("%s", error->message);
    assert_int_equal(verification->units->len, 1);
    const UnitReport *report = verification->units->pdata[0];
    g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
    EACH (CompileError, found, report->errors) {
        print_message("%s:%u: %s\n", found->path, found->line, found->message);
        g_ptr_array_add(places, g_strdup_printf("%s:%u", found->path, found->line));
    }
    assert_strings(places, errors);
    assert_int_equal(report->outcome, outcome);
    assert_int_equal(verification->rejected, outcome == UNIT_REJECTED);

    g_ptr_array_set_size(places, 0);
    EACH (Finding, finding, verification->unreached)
        g_ptr_array_add(places,
                        g_strdup_printf("%s:%u", finding->span.file->path,
                                        source_position(finding->span.file, finding->span.offset).line));
    assert_strings(places, unreached);
    assert_int_equal(verification->reached_sites + places->len, verification->edited_sites);
}

static void counts_the_sites_that_were_compiled(void **state)
{
    (void)state;
    put("inc/warp.cuh", "#pragma once\n"
                        "#if __CUDA_ARCH__ >= 300\n"
                        "#define SWAP(v) \\\n"
                        "    __shfl_xor(v, 1)\n"
                        "#else\n"
                        "#define SWAP(v) __shfl_xor( v, 1)\n"
                        "#endif\n"
                        "#define TWICE(v) SWAP(SWAP(v))\n"
                        "template <class T> __device__ T never(T v) { return __shfl_down(v, 1); }\n"
                        "__device__ inline int up(int v) {\n"
                        "    asm(\"shfl.up.b32 %0, %0, 1, 0;\"\n"
                        "        : \"+r\"(v));\n"
                        "    return v;\n"
                        "}\n");
    put("src/main.cpp", "#include \"../inc/warp.cuh\"\n#include <warp.cuh>\n"
                        "__global__ void k(int *p) { *p = TWICE(*p) + up(VALUE) + __shfl(*p, 0); }\n");
    put_link("src/main.cu", "main.cpp");
    g_ptr_array_add(settings.include_dirs, g_build_filename(scratch, "inc", NULL));
    g_ptr_array_add(settings.defines, "VALUE=p[1]");
    open_unit(LIST("src/main.cpp", "inc/warp.cuh"));
    replace("inc/warp.cuh", "#pragma once\n", "#pragma once\n\n\n\n");
    site("inc/warp.cuh", "__shfl_xor(v", "__shfl_xor_sync(~0u, v");
    site("inc/warp.cuh", "__shfl_xor( v", "__shfl_xor_sync(~0u, v");
    site("inc/warp.cuh", "__shfl_down(", "__shfl_down_sync(~0u, ");
    site("inc/warp.cuh", "shfl.up.b32 %0, %0, 1, 0", "shfl.sync.up.b32 %0, %0, 1, 0, -1");
    site("src/main.cpp", "__shfl(", "__shfl_sync(~0u, ");
    expect(UNIT_COMPILES, "", "inc/warp.cuh:6|inc/warp.cuh:9");
    assert_string_equal(((UnitReport *)verification->units->pdata[0])->path, "src/main.cu");
}

static const char *const library =
    "template <class T> __device__ T a(T v) { return __shfl_up(v, 1); }\n"
    "template <class T> __device__ int b(T v) { return __shfl_down(v.x, 1); }\n"
    "struct S { __device__ void c(int &v) const { v = __shfl_xor(v, 1); } };\n";

static void open_library(const char *new_call)
{
    put("lib.cuh", library);
    open_unit(LIST("lib.cuh"));
    site("lib.cuh", "__shfl_up(", new_call);
    site("lib.cuh", "__shfl_down(", "__shfl_down_sync(~0u, ");
    site("lib.cuh", "__shfl_xor(", "__shfl_xor_sync(~0u, ");
    unused("lib.cuh", "a<int>", NULL, "int");
}

static void probes_unused_helpers_and_drops_a_probe_that_fails(void **state)
{
    (void)state;
    open_library("__shfl_up_sync(~0u, ");
    unused("lib.cuh", "b<int>", NULL, "int");
    unused("lib.cuh", "c", "S", "int &");
    expect(UNIT_COMPILES, "", "lib.cuh:2");
}

static void probes_a_kernel_by_launching_it(void **state)
{
    (void)state;
    put("k.cuh", "template <class T> __global__ void k(T *p) { *p = __shfl(*p, 0); }\n");
    open_unit(LIST("k.cuh"));
    site("k.cuh", "__shfl(", "__shfl_sync(~0u, ");
    unused("k.cuh", "k<int>", NULL, "int *");
    ((Helper *)result.unused->pdata[0])->span =
        span_of("k.cuh", "template <class T> __global__ void k(T *p) {");
    expect(UNIT_COMPILES, "", "");
}

static void rejects_an_error_that_only_a_probe_shows(void **state)
{
    (void)state;
    open_library("__shfl_up_sync(");
    expect(UNIT_REJECTED, "lib.cuh:1", "lib.cuh:1|lib.cuh:2|lib.cuh:3");
}

static void rejects_a_broken_caller_outside_the_edits(void **state)
{
    (void)state;
    put("a.cuh", "__device__ int f(int v) { return __shfl(v, 0); }\n");
    put("a.cu", "#include \"a.cuh\"\n__global__ void k(int *p) { *p = f(*p); }\n");
    open_unit(LIST("a.cu", "a.cuh"));
    replace("a.cuh", "int v)", "int v, unsigned mask)");
    site("a.cuh", "__shfl(", "__shfl_sync(mask, ");
    expect(UNIT_REJECTED, "a.cu:2", "a.cuh:1");
}

static const char *const two_shuffles = "__global__ void k(int *p) {\n"
                                        "    asm volatile(\"shfl.up.b32 %0, %0, 1, 0;\\n\"\n"
                                        "                 \"shfl.up.b32 %0, %0, 2, 0;\"\n"
                                        "                 : \"+r\"(p[0]));\n"
                                        "    p[1] = __any(p[2]);\n"
                                        "}\n";

static void rejects_ptx_that_does_not_assemble(void **state)
{
    (void)state;
    put("a.cu", two_shuffles);
    open_unit(LIST("a.cu"));
    site("a.cu", "shfl.up.b32 %0, %0, 1, 0", "shfl.sync.up.b32 %0, %0, 1, 0, -1");
    site("a.cu", "shfl.up.b32 %0, %0, 2, 0", "shfl.sync.up.b32 %0, %0, 2, 0");
    site("a.cu", "__any(", NULL);
    expect(UNIT_REJECTED, "a.cu:3", "a.cu:2|a.cu:3");
}

static void accepts_errors_at_manual_sites(void **state)
{
    (void)state;
    put("a.cu", two_shuffles);
    open_unit(LIST("a.cu"));
    site("a.cu", "shfl.up.b32 %0, %0, 1, 0", "shfl.sync.up.b32 %0, %0, 1, 0, -1");
    site("a.cu", "shfl.up.b32 %0, %0, 2, 0", NULL);
    site("a.cu", "__any(", "__any_sync(~0u, ");
    expect(UNIT_FAILS_AT_MANUAL_SITES, "a.cu:3", "");
}

static void gives_ptxas_errors_their_lines(void **state)
{
    (void)state;
    put("a.cu", two_shuffles);
    open_unit(LIST("a.cu"));
    expect(UNIT_REJECTED, "a.cu:2|a.cu:3|a.cu:5", "");
}

static void accepts_errors_that_were_there_before(void **state)
{
    (void)state;
    put("a.cu", "__global__ void k(int *p) {\n    *p = __shfl(*p, 0) + gone(1);\n    *p = gone_too;\n}\n");
    open_unit(LIST("a.cu"));
    replace("a.cu", "__global__", "\n\n__global__");
    site("a.cu", "__shfl(", "__shfl_sync(~0u, ");
    expect(UNIT_FAILS_ANYWAY, "a.cu:2|a.cu:3", "a.cu:2");
}

static void accepts_old_errors_inside_a_long_guard(void **state)
{
    (void)state;
    g_autofree char *gap = g_strnfill(40, '\n');
    g_autofree char *old = g_strconcat("*p = __shfl(*p, 0);", gap, "*p = gone;\n", NULL);
    g_autofree char *text = g_strconcat("__global__ void k(int *p) {\n", old, "}\n", NULL);
    g_autofree char *guarded = g_strconcat("#if 1\n*p = __shfl_sync(~0u, *p, 0);", gap, "*p = gone;\n#else\n",
                                           old, "#endif\n", NULL);
    put("a.cu", text);
    open_unit(LIST("a.cu"));
    replace("a.cu", old, guarded);
    expect(UNIT_FAILS_ANYWAY, "a.cu:42", "");
}

static void accepts_new_errors_in_a_header_that_cannot_stand_alone(void **state)
{
    (void)state;
    put("a.cuh", "__device__ int f(Cell v) {\n    return __shfl(1, 0);\n}\n");
    open_unit(LIST("a.cuh"));
    site("a.cuh", "__shfl(", "__shfl_sync(mask_of_includer, ");
    expect(UNIT_FAILS_ANYWAY, "a.cuh:1|a.cuh:2", "a.cuh:2");
}

static void rejects_a_new_error_beside_an_old_one(void **state)
{
    (void)state;
    put("a.cu", "__device__ int f(Cell v) {\n    return __shfl(1, 0);\n}\n");
    open_unit(LIST("a.cu"));
    site("a.cu", "__shfl(", "__shfl_sync(no_such_mask, ");
    expect(UNIT_REJECTED, "a.cu:2", "a.cu:2");
}

static void accepts_errors_in_a_stage_that_the_original_never_reached(void **state)
{
    (void)state;
    put("a.cu",
        "__global__ void k(int *p) {\n    *p = __shfl(*p, 0);\n    asm volatile(\"nonsense.b32;\");\n}\n");
    open_unit(LIST("a.cu"));
    site("a.cu", "__shfl(", "__shfl_sync(~0u, ");
    expect(UNIT_FAILS_ANYWAY, "a.cu:3", "a.cu:2");
}

static void keeps_names_and_macros_away_from_the_shell(void **state)
{
    (void)state;
    const char *name = "$HOME, `id`\n/-a \"b\".cu";
    put(name, "#include <h.h>\nstatic_assert(sizeof TEXT == 10, \"\");\n"
              "__global__ void k(int *p) { *p = __shfl(*p, 0); }\n");
    put("$PWD, \"x\"/h.h", "");
    g_ptr_array_add(settings.include_dirs, g_build_filename(scratch, "$PWD, \"x\"", NULL));
    g_ptr_array_add(settings.defines, "TEXT=\"$(echo),`\"");
    open_unit(LIST(name));
    site(name, "__shfl(", "__shfl_sync(~0u, ");
    expect(UNIT_COMPILES, "", "");
}

#define VERIFY_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, close_unit)

int main(void)
{
    g_autofree char *nvcc = g_find_program_in_path("nvcc");
    if (!nvcc) {
        puts("skipped: nvcc is missing: install the CUDA toolkit, or run `scripts/setup nvcc`");
        return g_strcmp0(g_getenv("CI"), "true") == 0 ? 1 : 77;
    }
    const struct CMUnitTest tests[] = {
        VERIFY_TEST(counts_the_sites_that_were_compiled),
        VERIFY_TEST(probes_unused_helpers_and_drops_a_probe_that_fails),
        VERIFY_TEST(probes_a_kernel_by_launching_it),
        VERIFY_TEST(rejects_an_error_that_only_a_probe_shows),
        VERIFY_TEST(rejects_a_broken_caller_outside_the_edits),
        VERIFY_TEST(rejects_ptx_that_does_not_assemble),
        VERIFY_TEST(accepts_errors_at_manual_sites),
        VERIFY_TEST(gives_ptxas_errors_their_lines),
        VERIFY_TEST(accepts_errors_that_were_there_before),
        VERIFY_TEST(accepts_old_errors_inside_a_long_guard),
        VERIFY_TEST(accepts_new_errors_in_a_header_that_cannot_stand_alone),
        VERIFY_TEST(rejects_a_new_error_beside_an_old_one),
        VERIFY_TEST(accepts_errors_in_a_stage_that_the_original_never_reached),
        VERIFY_TEST(keeps_names_and_macros_away_from_the_shell),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
