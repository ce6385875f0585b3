// The prefilter may raise false alarms but must never miss, wherever in a vector a name happens to fall.
#include "lib/cuda/prefilter.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static void expect(const char *text, unsigned hints)
{
    for (int indent = 0; indent < 70; indent++) {
        g_autofree char *padded = g_strdup_printf("%*s%s%*s", indent, "", text, indent % 3 * 40, "");
        unsigned found = prefilter(padded, strlen(padded));
        if (found != hints)
            fail_msg("`%s` at offset %d: hints %#x, expected %#x", text, indent, found, hints);
    }
}

static const char *const primitives[] = {"__shfl",       "__shfl_xor_sync", "__any",           "__all",
                                         "__ballot",     "__any_sync",      "__ballot_sync",   "__uni_sync",
                                         "__activemask", "__syncwarp",      "__match_any_sync"};

static void finds_each_name(void **state)
{
    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(primitives); i++)
        expect(primitives[i], HINT_WARP);
    expect("__shared__", HINT_SHARED);
    expect("#if __CUDACC_VER_MAJOR__", HINT_VERSION);
    expect("CUDA_VERSION", HINT_VERSION);
    expect("CUDART_VERSION __shared__ __shfl", HINT_VERSION | HINT_SHARED | HINT_WARP);
}

static void finds_names_cut_by_a_splice_anywhere(void **state)
{
    (void)state;
    static const char *const splices[] = {"\\\n", "\\\r\n", "\\\r", "\\ \t\n", "\\\n\\\n"};
    for (size_t i = 0; i < G_N_ELEMENTS(primitives); i++) {
        for (int cut = 1; primitives[i][cut]; cut++) {
            for (size_t s = 0; s < G_N_ELEMENTS(splices); s++) {
                g_autofree char *text =
                    g_strdup_printf("x = %.*s%s%s(p);", cut, primitives[i], splices[s], primitives[i] + cut);
                expect(text, HINT_WARP);
            }
        }
    }
}

static void finds_pasted_names(void **state)
{
    (void)state;
    expect("#define CALL(x) __##x", HINT_WARP);
    expect("#define CALL(x) __ ## x(p)", HINT_WARP);
    expect("#define CALL(x) __shfl_##x", HINT_WARP);
    expect("#define CALL(x) __bal \\\n ## x", HINT_WARP);
    expect("CALL(shfl_up)(v, 1)", HINT_WARP);
    expect("CALL(any)(p)", HINT_BARE_VOTE);
    expect("JOIN(__, ballot)(p)", HINT_BARE_VOTE);
}

static void finds_ptx(void **state)
{
    (void)state;
    expect("\"\\tvote.any.pred p, q;\"", HINT_WARP);
    expect("shfl.up.b32", HINT_WARP);
    expect("\"bar.warp.sync %0;\"", HINT_WARP);
    expect("\"activemask.b32 %0;\"", HINT_WARP);
    expect("\"vote.\" #mode \".pred\"", HINT_WARP);
    expect("\"vote\" \".ballot.b32\"", HINT_WARP);
    expect("asm(\"sh\" \"fl.up.b32\")", HINT_WARP);
    expect("__asm__(\"v\" /* one */\n // two\n \"ote.all.pred\")", HINT_WARP);
    expect("PTX(vote, uni)", HINT_WARP);
    expect("STRINGIFY(vote.ballot.b32 %0, p;)", HINT_WARP);
}

static void finds_bare_votes(void **state)
{
    (void)state;
    expect("if (any(p))", HINT_BARE_VOTE);
    expect("return ::all \n (p);", HINT_BARE_VOTE);
    expect("ballot /* of all lanes */ (p)", HINT_BARE_VOTE);
    expect("#define SOME any\n", HINT_BARE_VOTE);
    expect("__device__ int f(int p) { return ballot(p); }", HINT_WARP);
    expect("__syncthreads(); return any(p);", HINT_WARP | HINT_SHARED);
    expect("asm(\"redux.sync.add.s32 %0, %1, -1;\");", HINT_WARP);
    expect("k<<<1, 32>>>(); return any(p);", HINT_WARP);
}

static void tells_prose_from_bare_votes(void **state)
{
    (void)state;
    expect("x = 1; // any (or all) of them", 0);
    expect("/* The \"first\" of\n * any (such) pair */", 0);
    expect("/* one */ any(p)", HINT_BARE_VOTE);
    expect("// one\nany(p)", HINT_BARE_VOTE);
    expect("/* one */*p = any(q);", HINT_BARE_VOTE);
    expect("/* see\n http://example.com */ any(p)", HINT_BARE_VOTE);
    expect("puts(\"/*\");\nany(p)", HINT_BARE_VOTE);
    expect("// dir/*\nany(p)", HINT_BARE_VOTE);
    expect("// one \\\n/*\nany(p)", HINT_BARE_VOTE);
    expect("/* one *\\\n/ any(p)", HINT_BARE_VOTE);
    expect("s = R\"(\n/*)\";\nany(p)", HINT_BARE_VOTE);
}

static void passes_ordinary_code(void **state)
{
    (void)state;
    expect("", 0);
    expect("// All rights reserved. Call any of them (if any), or none at all\n", 0);
    expect("many(x); call(y); v.any(); p->all(); std::any(z); __allocate(n); __builtin_sync();", 0);
    expect("// one vote. Then the pivoted and devoted", 0);
    expect("{\"vote\", 1}", 0);
    expect("#define JOIN(a, b) a##b \\\n + 1", 0);
    expect("asm(\"nop\" \"nop\"); __threadfence(); \\", 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_each_name),
        cmocka_unit_test(finds_names_cut_by_a_splice_anywhere),
        cmocka_unit_test(finds_pasted_names),
        cmocka_unit_test(finds_ptx),
        cmocka_unit_test(finds_bare_votes),
        cmocka_unit_test(passes_ordinary_code),
        cmocka_unit_test(tells_prose_from_bare_votes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
