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
    g_auto(GStrv) signs =
        g_strsplit("__HIPCC__ __HIPCC_RTC__ __HIP__ __HIP_DEVICE_COMPILE__ __HIP_PLATFORM_AMD__ "
                   "__HIP_PLATFORM_HCC__ __HIP_PLATFORM_NVIDIA__ __HIP_PLATFORM_NVCC__ __AMDGCN__ "
                   "__AMDGCN_WAVEFRONT_SIZE USE_ROCM hip_runtime hip_runtime_api hip_fp16 "
                   "hip_cooperative_groups hipLaunchKernelGGL hipMalloc",
                   " ", 0);
    g_autoptr(GPtrArray) marked = g_ptr_array_new();
    for (char **sign = signs; *sign; sign++) {
        g_autoptr(GPtrArray) outlines = sources_mentioning(r->sources, *sign);
        EACH (Outline, outline, outlines)
            g_ptr_array_add(marked, outline->file);
    }
    EACH (SourceFile, file, r->sources->tree->files)
        if (g_str_has_suffix(file->real_path, ".hip"))
            g_ptr_array_add(marked, file);
    g_autoptr(GHashTable) includers = g_hash_table_new(NULL, NULL);
    EACH (SourceFile, file, marked) {
        g_autoptr(GPtrArray) above =
            g_hash_table_contains(includers, file) ? NULL : sources_above(r->sources, file);
        for (guint at = above ? above->len : 0; at-- > 0;) {
            g_hash_table_add(includers, above->pdata[at]);
            g_autoptr(GPtrArray) below = g_hash_table_contains(r->hip_files, above->pdata[at])
                                             ? NULL
                                             : sources_below(r->sources, above->pdata[at]);
            EACH (SourceFile, included, below)
                g_hash_table_add(r->hip_files, included);
        }
    }
}

// A string is compiled by the toolkit that runs it, and a template has no safe place for a guard.
static bool needs_no_guard(const SourceFile *file)
{
    return file->string || source_is_assembled(file);
}

void styles_choose(Rewriter *r)
{
    find_hip_files(r);
    GuardStyle asked = r->sources->settings->guard;
    bool everywhere = asked == GUARD_INLINE || (asked == GUARD_BLOCK && declares_sync_name(r->program));
    // Having dropped CUDA 8 says nothing about AMD, which keeps the legacy calls.
    EACH (SourceFile, file, r->sources->tree->files)
        if ((everywhere && !needs_no_guard(file)) || g_hash_table_contains(r->hip_files, file))
            g_hash_table_add(r->inline_files, file);
}

GuardStyle style_of(const Rewriter *r, const Outline *outline)
{
    if (g_hash_table_contains(r->inline_files, outline->file))
        return GUARD_INLINE;
    return outline->file && needs_no_guard(outline->file) ? GUARD_NONE : r->sources->settings->guard;
}
