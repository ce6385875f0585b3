// Chooses each file's guard style. `block` gives way to `inline` where its macros would do harm.
#include "lib/edit/patches.h"

// A function or macro of the tree's own would collide with the block's macro.
static bool declares_sync_name(Program *program)
{
    EACH (Site, site, program->sites->all)
        if (site_means(program, site, MEANS_CUDA) && site_means(program, site, MEANS_PROJECT) &&
            !site->kept && site->span.file->named)
            return true;
    g_auto(GStrv) names = g_strsplit(
        "__shfl_sync __shfl_up_sync __shfl_down_sync __shfl_xor_sync __ballot_sync __any_sync __all_sync",
        " ", -1);
    for (char **name = names; *name; name++) {
        g_autoptr(GPtrArray) outlines = sources_mentioning(program->sources, *name);
        EACH (Outline, outline, outlines) {
            for (uint32_t at = 0; at < outline->count; at++) {
                if (!token_is(outline, at, *name))
                    continue;
                bool gives_way =
                    token_is(outline, arm_at(outline, outline->tokens[at].arm)->hash + 2, *name) ||
                    prologue_is_shim(outline, at);
                if (token_is(outline, at - 1, "define") ? !gives_way : declares_function(outline, at))
                    return true;
            }
        }
    }
    return false;
}

// All that shares a unit with a sign of HIP.
static void find_hip_files(Rewriter *r)
{
    static const char *const signs[] = {"__HIPCC__",
                                        "__HIP__",
                                        "__HIP_DEVICE_COMPILE__",
                                        "__HIP_PLATFORM_AMD__",
                                        "__HIP_PLATFORM_HCC__",
                                        "hip_runtime",
                                        "hipLaunchKernelGGL",
                                        "hipMalloc"};
    g_autoptr(GHashTable) includers = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++) {
        g_autoptr(GPtrArray) outlines = sources_mentioning(r->sources, signs[i]);
        EACH (Outline, outline, outlines) {
            g_autoptr(GPtrArray) above = g_hash_table_contains(includers, outline->file)
                                             ? NULL
                                             : sources_above(r->sources, outline->file);
            for (guint at = above ? above->len : 0; at-- > 0;) {
                g_hash_table_add(includers, above->pdata[at]);
                g_autoptr(GPtrArray) below = g_hash_table_contains(r->hip_files, above->pdata[at])
                                                 ? NULL
                                                 : sources_below(r->sources, above->pdata[at]);
                EACH (SourceFile, file, below)
                    g_hash_table_add(r->hip_files, file);
            }
        }
    }
}

void styles_choose(Rewriter *r)
{
    find_hip_files(r);
    GuardStyle asked = r->sources->settings->guard;
    bool everywhere = asked == GUARD_INLINE || (asked == GUARD_BLOCK && declares_sync_name(r->program));
    // Having dropped CUDA 8 says nothing about AMD, which keeps the legacy calls.
    EACH (SourceFile, file, r->sources->tree->files)
        if (everywhere || g_hash_table_contains(r->hip_files, file))
            g_hash_table_add(r->inline_files, file);
}

GuardStyle style_of(const Rewriter *r, const Outline *outline)
{
    return g_hash_table_contains(r->inline_files, outline->file) ? GUARD_INLINE : r->sources->settings->guard;
}
