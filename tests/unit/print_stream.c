// `print_stream FILE [COMPILE_COMMANDS]` prints the file's token stream, for e2e/test_preprocessor.py.
#include "lib/pp/preprocess.h"

int main(int count, char **arguments)
{
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    const Settings settings = {.jobs = 1,
                               .excludes = none,
                               .include_dirs = none,
                               .defines = none,
                               .compile_commands = count > 2 ? arguments[2] : NULL};
    Tree *tree = tree_list((const char *[]){".", NULL}, &settings);
    g_autofree char *path = g_canonicalize_filename(count > 1 ? arguments[1] : ".", NULL);
    SourceFile *file = tree_file_at(tree, path);
    Sources *sources = file ? sources_new(tree, &settings, NULL) : NULL;
    if (sources) {
        const Pass pass = {
            .main = file, .world = &worlds[0], .flags = build_flags_for(sources->builds, file)};
        Stream *stream = preprocess(sources, &pass);
        stream_dump(stream, stdout);
        EACH_ITEM (MissingInclude, missing, stream->missing)
            fprintf(stderr, "missing: %s\n", missing->name);
        EACH_ITEM (AmbiguousInclude, include, stream->ambiguous)
            fprintf(stderr, "one of %u: %s\n", include->candidates->len, include->chosen->path);
        stream_free(stream);
        sources_free(sources);
    }
    tree_free(tree);
    return sources ? 0 : 2;
}
