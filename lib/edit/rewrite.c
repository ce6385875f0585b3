// The rewriter's life: choose the guard style, take the placed patches, and hand out each file's edits.
#include "lib/edit/patches.h"

static bool mentions_any(Sources *sources, const char *words)
{
    g_auto(GStrv) list = g_strsplit(words, " ", -1);
    bool found = false;
    for (char **word = list; *word && !found; word++) {
        g_autoptr(GPtrArray) outlines = sources_mentioning(sources, *word);
        found = outlines->len > 0;
    }
    return found;
}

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
                bool gives_way = token_is(outline, arm_at(outline, outline->tokens[at].arm)->hash + 2, *name);
                if (token_is(outline, at - 1, "define") ? !gives_way : declares_function(outline, at))
                    return true;
            }
        }
    }
    return false;
}

Rewriter *rewriter_new(Program *program, bool has_work)
{
    Rewriter *r = g_new(Rewriter, 1);
    *r = (Rewriter){
        .program = program,
        .sources = program->sources,
        .style = program->sources->settings->guard,
        .patches = g_ptr_array_new_with_free_func(g_free),
        .refusals = g_array_new(FALSE, FALSE, sizeof(Refusal)),
        .unfolded = g_hash_table_new(NULL, NULL),
        .inline_ends = g_hash_table_new(NULL, NULL),
        .indented = g_array_new(FALSE, FALSE, sizeof(Span)),
        .folded = g_ptr_array_new_with_free_func(g_free),
        .strings = g_string_chunk_new(1 << 12),
    };
    if (!has_work)
        return r;
    r->with_hip = mentions_any(r->sources, "__HIPCC__ __HIP__ __HIP_DEVICE_COMPILE__ __HIP_PLATFORM_AMD__ "
                                           "__HIP_PLATFORM_HCC__ hip_runtime hipLaunchKernelGGL hipMalloc");
    if (r->style == GUARD_BLOCK && (r->with_hip || declares_sync_name(program)))
        r->style = GUARD_INLINE;
    // Having dropped CUDA 8 says nothing about AMD, which keeps the legacy calls.
    if (r->style == GUARD_NONE && r->with_hip)
        r->style = GUARD_INLINE;
    return r;
}

void rewriter_free(Rewriter *r)
{
    g_ptr_array_unref(r->patches);
    g_array_unref(r->refusals);
    g_hash_table_unref(r->unfolded);
    g_hash_table_unref(r->inline_ends);
    g_array_unref(r->indented);
    g_ptr_array_unref(r->folded);
    g_string_chunk_free(r->strings);
    g_free(r);
}

GuardStyle rewriter_style(const Rewriter *r)
{
    return r->style;
}

void rewriter_replace(Rewriter *r, Outline *outline, size_t offset, size_t length, const char *text)
{
    patch_add(r, NULL, outline, offset, SIDE_REPLACES, say(r, "%s", text))->length = (uint32_t)length;
}

GPtrArray *rewriter_finish(Rewriter *r, GError **error)
{
    bool migrates = false;
    EACH (Patch, patch, r->patches)
        migrates |= patch->guarding != GUARD_NEVER;
    if (migrates)
        guard_duplicates(r);
    if (!add_prologues(r, error))
        return NULL;
    g_ptr_array_sort(r->patches, patch_order);
    GPtrArray *files = g_ptr_array_new_with_free_func((GDestroyNotify)file_edits_free);
    for (guint first = 0; first < r->patches->len;) {
        SourceFile *file = ((Patch *)r->patches->pdata[first])->outline->file;
        g_autoptr(GPtrArray) patches = g_ptr_array_new();
        while (first < r->patches->len && ((Patch *)r->patches->pdata[first])->outline->file == file)
            g_ptr_array_add(patches, r->patches->pdata[first++]);
        FileEdits edits = {file, file->missing, guarded_edits(r, patches)};
        g_ptr_array_add(files, g_memdup2(&edits, sizeof edits));
    }
    return files;
}
