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
    g_free(string->indent);
    g_free(string);
}

SourceFile *tree_add_string(Tree *tree, CudaString *string)
{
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
