#include "lib/files/cuda_string.h"
#include "lib/files/tree_state.h"

void cuda_string_free(CudaString *string)
{
    if (!string)
        return;
    g_array_unref(string->parts);
    g_clear_pointer(&string->origins, g_array_unref);
    if (string->text)
        g_string_free(string->text, TRUE);
    g_free(string);
}

static void add_lines_above(CudaString *string)
{
    const uint32_t start = g_array_index(string->parts, Quoted, 0).start;
    string->top = source_position(string->host, start).line - 1;
    g_autofree char *lines = g_strnfill(string->top, '\n');
    g_autofree Origin *origins = zeroed_array(string->top + 1, sizeof(Origin));
    for (size_t i = 0; i < string->top; i++)
        origins[i] = (Origin){start, start, 0};
    g_string_prepend(string->text, lines);
    g_array_prepend_vals(string->origins, origins, (guint)string->top);
}

SourceFile *tree_add_string(Tree *tree, CudaString *string)
{
    add_lines_above(string);
    // It lies beside its host, so that its #include lines find what the host's would.
    g_autofree char *folder = g_path_get_dirname(string->host->real_path);
    g_autofree char *path = g_strdup_printf("%s/.shflsync-string-%u.cu", folder, tree->files->len);
    SourceFile *file = tree_add(tree, path, string->host->path, LANGUAGE_C_FAMILY, true);
    file->string = string;
    file->text = g_memdup2(string->text->str, string->text->len + 1);
    file->size = string->text->len;
    file->hints = tree->state->prefilter(file->text, file->size) & ~HINT_BARE_VOTE;
    return file;
}
