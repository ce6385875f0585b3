// Looks at each comparison of a version macro in an #if.
#include "lib/edit/rewrite.h"
#include "lib/files/paths.h"
#include "rules/text_rules.h"

enum { NO_SUCH_MAJOR = 20 };

typedef struct {
    Sources *sources;
    Outline *outline;
    uint32_t arm;
    uint32_t name;  // the version macro
    uint32_t first; // of the operand: `defined`, if that stands before it
    const char *op; // NULL unless it is compared with a number
    uint32_t number_at;
    int64_t number;
} Test;

void broken_guard_free(gpointer data)
{
    BrokenGuard *guard = data;
    g_free(guard->replacement);
    g_free(guard->message);
    g_free(guard);
}

// A flag that no compile command shows may still stand in a build file.
static bool build_file_says(Sources *sources, const char *text)
{
    EACH (SourceFile, file, sources->tree->files)
        if (file->language == LANGUAGE_BUILD && tree_read(sources->tree, file) && strstr(file->text, text))
            return true;
    return false;
}

// The project may give the name a scale of its own, as in -DCUDA_VERSION=120.
static bool is_projects_macro(Sources *sources, SourceFile *file, const char *name)
{
    g_autofree char *with_value = g_strconcat(name, "=", NULL),
                    *as_flag = g_strconcat("-D", with_value, NULL);
    g_autoptr(GPtrArray) above = sources_above(sources, file);
    EACH (SourceFile, unit, above)
        EACH (BuildFlags, flags, build_flags_all(sources->builds, unit))
            EACH (char, define, flags->defines)
                if (same(define, name) || g_str_has_prefix(define, with_value))
                    return true;
    return sources_definitions(sources, name)->len || build_file_says(sources, as_flag);
}

// A bare name such as "config.h" that was only matched somewhere in the tree may mean a generated file.
static bool include_is_seen(Sources *sources, SourceFile *from, const Include *include,
                            const BuildFlags *flags)
{
    if (is_standard_header(include->name) || is_toolkit_header(include->name))
        return true;
    const SourceFile *found = sources_include(sources, from, include->name, include->quoted, flags);
    if (!found || strchr(include->name, '/'))
        return found != NULL;
    g_autofree char *folder = g_path_get_dirname(found->real_path);
    return path_below(folder, from->real_path) || g_str_has_suffix(folder, "/include") ||
           g_ptr_array_find_with_equal_func(flags->include_dirs, folder, g_str_equal, NULL);
}

static bool may_include_cuda_h(Sources *sources, SourceFile *file, const BuildFlags *flags)
{
    g_autoptr(GPtrArray) below = sources_below(sources, file);
    EACH (SourceFile, included, below)
        EACH (Include, include, included->outline ? included->outline->includes : NULL)
            if (!include->name || same(include->name, "cuda.h") ||
                !include_is_seen(sources, included, include, flags))
                return true;
    return false;
}

static bool build_may_have_cuda_h(Sources *sources, SourceFile *unit, const BuildFlags *flags)
{
    EACH (char, path, flags->forced_includes) {
        SourceFile *forced = tree_file_at(sources->tree, path);
        if (!forced || g_str_has_suffix(path, "/cuda.h") || may_include_cuda_h(sources, forced, flags))
            return true;
    }
    return flags->by_clang || may_include_cuda_h(sources, unit, flags);
}

// A header that we cannot see into may include cuda.h, and so may whatever includes a header without a unit.
// clang includes it in all CUDA code.
static bool may_have_cuda_h(Sources *sources, SourceFile *file)
{
    g_autoptr(GPtrArray) above = sources_above(sources, file);
    bool has_unit = false;
    EACH (SourceFile, unit, above) {
        has_unit |= sources_is_cuda_unit(sources, unit);
        EACH (BuildFlags, flags, build_flags_all(sources->builds, unit))
            if (build_may_have_cuda_h(sources, unit, flags))
                return true;
    }
    return !has_unit || build_file_says(sources, "-include ") || build_file_says(sources, "-pre-include");
}

static bool condition_mentions(const Test *test, const char *words)
{
    const Arm *arm = arm_at(test->outline, test->arm);
    for (uint32_t at = arm->hash; at < arm->body; at++)
        if (among(test->outline->tokens[at].text, words))
            return true;
    return false;
}

static bool group_has_legacy_call(const Test *test)
{
    uint32_t group = arm_group(test->outline, test->arm);
    for (uint32_t at = arm_at(test->outline, group)->body; at < arm_endif(test->outline, group); at++) {
        const Token *token = &test->outline->tokens[at];
        const Primitive *primitive = primitive_find(token->text);
        if ((primitive && primitive->sync_name && !primitive->bare) ||
            (token->kind == TOKEN_STRING && strstr(token->text, "shfl.")))
            return true;
    }
    return false;
}

// The comparison on the scale of CUDA_VERSION, made so that it holds under every compiler.
static char *portable_comparison(const Test *test, int64_t major)
{
    int64_t least = major + among(test->op, "> <=");
    if (among(test->op, "== !="))
        return g_strdup_printf("__CUDACC_VER_MAJOR__ %s %d", test->op, (int)major);
    return g_strdup_printf("%s(__CUDACC_VER_MAJOR__ >= %d || CUDA_VERSION >= %d000)",
                           test->op[0] == '<' ? "!" : "", (int)least, (int)least);
}

typedef struct {
    int major, minor;
} Version;

// What a number on any of the usual scales means: 11, 112, 1120, 11020 and 110200 all stand for 11.2 or 11.
static Version version_meant(int64_t number)
{
    int64_t unit = 1;
    while (number / unit >= NO_SUCH_MAJOR)
        unit *= 10;
    int64_t minor = number % unit;
    while (minor >= 10)
        minor /= 10;
    return (Version){(int)(number / unit), (int)minor};
}

static char *rescaled_comparison(const Test *test, const char *name, Version meant)
{
    if (same(name, "__CUDACC_VER_MAJOR__") && !meant.minor)
        return portable_comparison(test, meant.major);
    return g_strdup_printf("%s %s %d",
                           same(name, "__CUDACC_VER_MAJOR__")
                               ? "(__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)"
                               : name,
                           test->op, meant.major * 1000 + meant.minor * 10);
}

static BrokenGuard judge(const Test *test)
{
    const char *name = test->outline->tokens[test->name].text;
    bool is_major = same(name, "__CUDACC_VER_MAJOR__"), asks_defined = test->first < test->name;
    bool guards_by_version = condition_mentions(test, "__CUDACC_VER_MAJOR__ CUDART_VERSION");
    int64_t number = test->number;
    Version meant = version_meant(number);
    bool is_on_scale = is_major ? number < NO_SUCH_MAJOR : number >= 2000 && number < NO_SUCH_MAJOR * 1000L;
    BrokenGuard guard = {test->outline, test->arm, test->first, test->number_at, NULL, NULL, SEVERITY_ERROR};
    if (same(name, "__CUDACC_VER__")) {
        const Arm *arm = arm_at(test->outline, test->arm);
        bool only_old = false;
        for (uint32_t at =
                 arm_at(test->outline, arm_group(test->outline, arm->parent ? arm->parent : test->arm))->hash;
             at < arm->hash; at++)
            only_old |=
                token_is(test->outline, at, "__CUDACC_VER_MAJOR__") && test->outline->tokens[at].in_directive;
        if (asks_defined || only_old)
            return guard;
        guard.last = test->name;
        guard.replacement = g_strdup("(__CUDACC_VER_MAJOR__ * 10000 + __CUDACC_VER_MINOR__ * 100)");
        guard.message = g_strdup("`__CUDACC_VER__` is no number since CUDA 9, so this test does not compile; "
                                 "use `__CUDACC_VER_MAJOR__`");
    } else if (test->op && asks_defined && test->number > 1) {
        if (!is_projects_macro(test->sources, test->outline->file, name))
            guard.replacement = rescaled_comparison(test, name, meant);
        guard.message = g_strdup_printf(
            "this compares `defined %s`, which is 0 or 1, with %d, so every toolkit takes the same branch",
            name, (int)test->number);
    } else if (!test->op || asks_defined || is_projects_macro(test->sources, test->outline->file, name)) {
        return guard;
    } else if (!is_on_scale && number > 1) {
        guard.replacement = rescaled_comparison(test, name, meant);
        guard.message =
            g_strdup_printf("`%s` is %d for CUDA %d.%d, so comparing it with %d picks the wrong branch", name,
                            is_major ? meant.major : meant.major * 1000 + meant.minor * 10, meant.major,
                            meant.minor, (int)number);
    } else if (same(name, "CUDA_VERSION") && !guards_by_version &&
               !may_have_cuda_h(test->sources, test->outline->file)) {
        guard.first = guard.last = test->name;
        guard.replacement = g_strdup("CUDART_VERSION");
        guard.message = g_strdup("nothing includes cuda.h, so `CUDA_VERSION` is undefined here and every "
                                 "toolkit counts as old; use `CUDART_VERSION`");
    } else if (is_major && number == 9 && among(test->op, ">= <") && group_has_legacy_call(test) &&
               !condition_mentions(test, "CUDA_VERSION CUDART_VERSION __clang__ __NVCC__")) {
        guard.severity = SEVERITY_WARNING;
        guard.replacement = condition_mentions(test, "defined") ? NULL : portable_comparison(test, number);
        guard.message =
            g_strdup("clang does not define `__CUDACC_VER_MAJOR__`, so it takes the legacy branch; "
                     "also test `CUDA_VERSION`");
    } else if (!is_major && number % 100 == 0 && meant.minor) {
        // Nobody has built the other arm with the toolkits in between, so there is no edit.
        guard.severity = SEVERITY_WARNING;
        guard.message =
            g_strdup_printf("`%s` is %d for CUDA %d.%d, and never %d", name,
                            meant.major * 1000 + meant.minor * 10, meant.major, meant.minor, (int)number);
    }
    return guard;
}

void find_broken_guards(Sources *sources, Outline *outline, GPtrArray *found)
{
    for (uint32_t arm = 1; arm < outline->arms->len; arm++) {
        for (uint32_t at = arm_at(outline, arm)->hash + 2; at < arm_at(outline, arm)->body; at++) {
            if (!among(outline->tokens[at].text,
                       "__CUDACC_VER__ __CUDACC_VER_MAJOR__ CUDA_VERSION CUDART_VERSION") ||
                !among(outline->tokens[arm_at(outline, arm)->hash + 1].text, "if elif"))
                continue;
            bool bracketed = token_is(outline, at - 1, "(") && token_is(outline, at - 2, "defined");
            Test test = {sources,
                         outline,
                         arm,
                         at,
                         bracketed ? at - 2 : at - token_is(outline, at - 1, "defined"),
                         NULL,
                         at + bracketed + 2,
                         0};
            bool in_sum = operator_precedence(token_at(outline, test.first - 1)->text) > 7 ||
                          operator_precedence(token_at(outline, test.number_at + 1)->text) > 7;
            if (!in_sum && test.number_at < arm_at(outline, arm)->body &&
                among(token_at(outline, test.number_at - 1)->text, "< > <= >= == !=") &&
                integer_literal(token_at(outline, test.number_at)->text, &test.number))
                test.op = token_at(outline, test.number_at - 1)->text;
            BrokenGuard guard = judge(&test);
            // `defined(CUDA_VERSION) && CUDA_VERSION >= 9000` is mended as a whole.
            uint32_t asked = at - 3 + !token_is(outline, at - 2, ")") - token_is(outline, at - 1, "(");
            if (guard.replacement && same(guard.replacement, "CUDART_VERSION") &&
                token_is(outline, asked, "CUDA_VERSION")) {
                g_autofree char *between = tokens_spelling(outline, asked + 1, at - 1);
                guard.first = asked;
                g_free(guard.replacement);
                guard.replacement =
                    g_strdup_printf("CUDART_VERSION%s%s%sCUDART_VERSION", between[0] == ')' ? "" : " ",
                                    between, g_str_has_suffix(between, "(") ? "" : " ");
            }
            if (guard.message)
                g_ptr_array_add(found, g_memdup2(&guard, sizeof guard));
        }
    }
}

void mend_guards(Sources *sources, const GPtrArray *guards)
{
    EACH (BrokenGuard, guard, guards) {
        Arm *arm = arm_at(guard->outline, guard->arm);
        if (arm->mended)
            continue;
        arm->mended = g_ptr_array_new();
        for (uint32_t at = arm->hash + 2; at < arm->body; at++) {
            const Outline *words = NULL;
            EACH (BrokenGuard, other, guards) {
                if (other->outline == guard->outline && other->first == at && other->replacement) {
                    words = sources_outline_text(sources, other->replacement);
                    at = other->last;
                }
            }
            for (uint32_t i = 0; i < (words ? words->count : 1); i++)
                g_ptr_array_add(arm->mended,
                                (char *)(words ? words->tokens[i].text : guard->outline->tokens[at].text));
        }
    }
}

// clang-format off
const Rule broken_guard_rule = {
    .name = "broken-guard",
    .severity = SEVERITY_ERROR,
    .repairable = true,
    .summary = "A version test picks the wrong branch, or fails",
    .help = "An unknown name counts as 0 in `#if`, so a faulty test picks a branch without a word. "
            "`CUDA_VERSION` exists only after `#include <cuda.h>`; `__CUDACC_VER__` is no number since "
            "CUDA 9; `defined X < 9` compares 0 or 1; and 9.0 is 9 to `__CUDACC_VER_MAJOR__` but 9000 to "
            "`CUDA_VERSION`. These are errors. A test that is right under nvcc alone is a warning, since "
            "clang does not define `__CUDACC_VER_MAJOR__`.\n\n"
            "Test both macros, each on its own scale.",
    .before = "__global__ void any_set(int *flags)\n"
              "{\n"
              "#if __CUDACC_VER_MAJOR__ >= 9000\n"
              "    flags[threadIdx.x] = __any_sync(0xffffffffu, flags[threadIdx.x]);\n"
              "#else\n"
              "    flags[threadIdx.x] = __any(flags[threadIdx.x]);\n"
              "#endif\n"
              "}\n",
    .after = "__global__ void any_set(int *flags)\n"
             "{\n"
             "#if __CUDACC_VER_MAJOR__ >= 9 || CUDA_VERSION >= 9000\n"
             "    flags[threadIdx.x] = __any_sync(0xffffffffu, flags[threadIdx.x]);\n"
             "#else\n"
             "    flags[threadIdx.x] = __any(flags[threadIdx.x]);\n"
             "#endif\n"
             "}\n",
};
// clang-format on
