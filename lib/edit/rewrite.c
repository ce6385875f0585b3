// The rewriter's life: take the placed patches, and hand out each file's edits.
#include "lib/edit/patches.h"

Rewriter *rewriter_new(Program *program, bool has_work)
{
    Rewriter *r = g_new(Rewriter, 1);
    *r = (Rewriter){
        .program = program,
        .sources = program->sources,
        .hip_files = g_hash_table_new(NULL, NULL),
        .inline_files = g_hash_table_new(NULL, NULL),
        .patches = g_ptr_array_new_with_free_func(g_free),
        .refusals = g_array_new(FALSE, FALSE, sizeof(Refusal)),
        .unfolded = g_hash_table_new(NULL, NULL),
        .inline_ends = g_hash_table_new(NULL, NULL),
        .indent_units = g_hash_table_new(NULL, NULL),
        .indented = g_array_new(FALSE, FALSE, sizeof(Span)),
        .folded = g_ptr_array_new_with_free_func(g_free),
        .strings = g_string_chunk_new(1 << 12),
    };
    if (has_work)
        styles_choose(r);
    return r;
}

void rewriter_free(Rewriter *r)
{
    g_ptr_array_unref(r->patches);
    g_array_unref(r->refusals);
    g_hash_table_unref(r->unfolded);
    g_hash_table_unref(r->hip_files);
    g_hash_table_unref(r->inline_files);
    g_hash_table_unref(r->inline_ends);
    g_hash_table_unref(r->indent_units);
    g_array_unref(r->indented);
    g_ptr_array_unref(r->folded);
    g_string_chunk_free(r->strings);
    g_free(r);
}

GHashTable *rewriter_inline_files(const Rewriter *r)
{
    return r->inline_files;
}

void rewriter_replace(Rewriter *r, Outline *outline, size_t offset, size_t length, const char *text)
{
    patch_add(r, NULL, outline, offset, SIDE_REPLACES, rewriter_text(r, "%s", text))->length =
        (uint32_t)length;
}

void rewriter_comment_on(Rewriter *r, const Declaration *function, const char *sentence)
{
    const Stream *stream = function->module->stream;
    const Piece *start = piece_seen_from(stream, piece_at(stream, function->first), 0);
    Outline *outline = start->outline;
    if (piece_at(stream, function->body)->context || !outline->file || !outline->file->named ||
        source_is_assembled(outline->file) || piece_token(start)->in_directive)
        return;
    // A macro before it may stand for nothing.
    uint32_t first = start->token;
    while (first && token_at(outline, first - 1)->kind == TOKEN_NAME &&
           !token_at(outline, first - 1)->in_directive)
        first--;
    const size_t line = line_start_at(outline, token_at(outline, first)->offset);
    const size_t indent = strspn(outline->text + line, " \t");
    if (line + indent != token_at(outline, first)->offset)
        return;
    Patch *patch = patch_add(r, NULL, outline, line, SIDE_OPENS,
                             rewriter_text(r, "%.*s// %s%s", (int)indent, outline->text + line, sentence,
                                           line_end_in(outline->text, line)));
    patch->whole_lines = true;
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
    GPtrArray *files = edits_new();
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
