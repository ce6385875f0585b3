// The preprocessor, and the classification of each arm, on one file.
#include "lib/pp/preprocess.h"
#include "tests/fuzz/fuzz.h"

#include <unistd.h>

static void check_stream(const Stream *stream)
{
    for (uint32_t at = 0; at < stream->count; at++) {
        const Piece *piece = piece_at(stream, at);
        g_assert_cmpuint(piece->token, <, piece->outline->count);
        g_assert_cmpuint(MAX(piece->context, piece->outermost), <, stream->expansions->len);
    }
    for (uint32_t at = 0; at < MIN(stream->count, 64); at++) {
        g_free(stream_quote(stream, at,
                            piece_partner(stream, at) < stream->count ? piece_partner(stream, at) : at));
        g_assert_cmpuint(piece_next_comma(stream, at, stream->count), <=, stream->count);
        g_assert_true(called_name(stream, at) < at || called_name(stream, at) == NOWHERE);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    // An include would be looked for on the disk.
    for (char *at = text; at < text + size; at++)
        if (g_str_has_prefix(at, "include"))
            *at = '_';
    g_autofree char *folder = g_dir_make_tmp("shflsync-fuzz-XXXXXX", NULL);
    g_autofree char *path = g_build_filename(folder, "a.cu", NULL);
    g_assert_true(g_file_set_contents_full(path, text, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));

    g_autoptr(GPtrArray) none = g_ptr_array_new();
    const Settings settings = {.jobs = 1, .excludes = none, .include_dirs = none, .defines = none};
    Tree *tree = tree_list((const char *[]){folder, NULL}, &settings);
    Sources *sources = sources_new(tree, &settings, NULL);
    SourceFile *file = tree->files->pdata[0];
    Stream *stream = preprocess(
        sources, &(Pass){.main = file, .world = &worlds[0], .flags = build_flags_for(sources->builds, file)});
    check_stream(stream);
    for (uint32_t arm = 1; file->outline && arm < file->outline->arms->len; arm++) {
        const WorldSet around = arm_worlds(sources, file->outline, arm_at(file->outline, arm)->parent);
        g_assert_cmpuint(arm_worlds(sources, file->outline, arm) & ~around, ==, 0);
    }
    stream_free(stream);
    sources_free(sources);
    tree_free(tree);
    unlink(path);
    rmdir(folder);
    return 0;
}
