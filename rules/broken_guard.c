// Looks at each comparison of a version macro in an #if.
#include "lib/edit/rewrite.h"
#include "rules/text_rules.h"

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

// A header that we cannot see into may include cuda.h, and so may whatever includes a header without a unit.
static bool may_have_cuda_h(Sources *sources, SourceFile *file)
{
    g_autoptr(GPtrArray) above = sources_above(sources, file);
    bool has_unit = false;
    EACH (SourceFile, unit, above) {
        has_unit |= sources_is_cuda_unit(sources, unit);
        EACH (char, define, build_flags_for(sources->builds, unit)->defines)
            if (g_str_has_prefix(define, "CUDA_VERSION"))
                return true;
        g_autoptr(GPtrArray) below = sources_below(sources, unit);
        EACH (SourceFile, included, below)
            EACH (Include, include, included->outline ? included->outline->includes : NULL)
                if (!include->name || same(include->name, "cuda.h") ||
                    (!is_standard_header(include->name) && !is_toolkit_header(include->name) &&
                     !sources_include(sources, included, include->name, include->quoted, NULL)))
                    return true;
    }
    return !has_unit || sources_definitions(sources, "CUDA_VERSION")->len;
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

static int64_t rescaled(int64_t number, int64_t least)
{
    while (number > 0 && number < least * 2)
        number *= 10;
    while (number >= least * 20)
        number /= 10;
    return number;
}

static BrokenGuard judge(const Test *test)
{
    const char *name = test->outline->tokens[test->name].text;
    bool is_major = same(name, "__CUDACC_VER_MAJOR__"), asks_defined = test->first < test->name;
    bool guards_by_version = condition_mentions(test, "__CUDACC_VER_MAJOR__ CUDART_VERSION");
    int64_t number = rescaled(test->number, is_major ? 1 : 1000);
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
        guard.replacement = is_major ? portable_comparison(test, number)
                                     : g_strdup_printf("%s %s %d", name, test->op, (int)number);
        guard.message = g_strdup_printf(
            "this compares `defined %s`, which is 0 or 1, with %d, so every toolkit takes the same arm", name,
            (int)test->number);
    } else if (test->op && !asks_defined && number != test->number && test->number > 1) {
        guard.replacement = is_major ? portable_comparison(test, number)
                                     : g_strdup_printf("%s %s %d", name, test->op, (int)number);
        guard.message = g_strdup_printf("`%s` is %s for CUDA 9, so comparing it with %d picks the wrong arm",
                                        name, is_major ? "9" : "9000", (int)test->number);
    } else if (test->op && !asks_defined && same(name, "CUDA_VERSION") && !guards_by_version &&
               !may_have_cuda_h(test->sources, test->outline->file)) {
        guard.first = guard.last = test->name;
        guard.replacement = g_strdup("CUDART_VERSION");
        guard.message = g_strdup("nothing includes cuda.h, so `CUDA_VERSION` is undefined here and every "
                                 "toolkit counts as old; use `CUDART_VERSION`");
    } else if (test->op && is_major && number == 9 && among(test->op, ">= <") &&
               group_has_legacy_call(test) &&
               !condition_mentions(test, "CUDA_VERSION CUDART_VERSION __clang__ __NVCC__")) {
        guard.severity = SEVERITY_WARNING;
        guard.replacement = condition_mentions(test, "defined") ? NULL : portable_comparison(test, number);
        guard.message = g_strdup("clang does not define `__CUDACC_VER_MAJOR__`, so it takes the legacy arm; "
                                 "also test `CUDA_VERSION`");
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
    .summary = "A version test picks the wrong arm, or fails",
    .help = "An unknown name counts as 0 in `#if`, so a faulty test picks an arm without a word. "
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
