// A header that is missing gets an empty stand-in, and texture references, which CUDA 12 dropped, get one
// that reads memory. The unit is then preprocessed once, and compiled for the device again and again, each
// time without what held the errors of the time before.
#include "lib/verify/partial.h"

#include "lib/files/paths.h"
#include "lib/interrupt.h"
#include "lib/verify/excerpt.h"

enum { MAX_MISSING_HEADERS = 100, ROUNDS_BY_STATEMENT = 8, MAX_ROUNDS = 16 };

// A reference is a variable of the host, which device code may name only where it is not evaluated.
static const char texture_references[] =
    "#if __CUDACC_VER_MAJOR__ >= 12\n"
    "#pragma GCC system_header\n"
    "template <class T, int = 1, cudaTextureReadMode = cudaReadModeElementType> struct texture {};\n"
    "namespace shflsync_texture {\n"
    "template <class T, int N, cudaTextureReadMode M> T texel_of(texture<T, N, M>);\n"
    "extern __device__ char *texels;\n"
    "template <class T> __device__ T fetch(long x, long y = 0, long z = 0)\n"
    "{ return ((const T *)texels)[x + 64 * (y + 64 * z)]; }\n"
    "}\n"
    "#define tex1Dfetch(t, ...) "
    "shflsync_texture::fetch<decltype(shflsync_texture::texel_of(t))>(__VA_ARGS__)\n"
    "#define tex1D(...) tex1Dfetch(__VA_ARGS__)\n"
    "#define tex2D(...) tex1Dfetch(__VA_ARGS__)\n"
    "#define tex3D(...) tex1Dfetch(__VA_ARGS__)\n"
    "#endif\n";

// False if there is no such error, or its stand-in cannot be made.
static bool stand_in_for_header(const Compilation *compilation, const Attempt *attempt)
{
    static const char ending[] = ": No such file or directory";
    EACH (Diagnostic, error, attempt->errors) {
        if (!g_str_has_suffix(error->message, ending))
            continue;
        g_autofree char *name = g_strndup(error->message, strlen(error->message) - strlen(ending));
        g_autofree char *searched = g_build_filename(compilation->stand_ins, STAND_IN_FOLDER, NULL);
        g_autofree char *path = g_canonicalize_filename(name, searched);
        g_autofree char *folder = g_path_get_dirname(path);
        return path_below(compilation->stand_ins, path) && !g_file_test(path, G_FILE_TEST_EXISTS) &&
               g_mkdir_with_parents(searched, 0700) == 0 && g_mkdir_with_parents(folder, 0700) == 0 &&
               g_file_set_contents_full(path, "", 0, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
    }
    return false;
}

// Code that lists the GPUs that it knows ends in an #error for a later one. False if no older one is left to
// try.
static bool pose_as_older_gpu(Compilation *compilation, const Attempt *attempt)
{
    static const int older[] = {600, 500, 350, 300};
    bool stops = false;
    EACH (Diagnostic, error, attempt->errors)
        stops |= g_str_has_prefix(error->message, "#error");
    for (size_t i = 0; stops && i < G_N_ELEMENTS(older); i++) {
        if (!compilation->posed_architecture || older[i] < compilation->posed_architecture) {
            compilation->posed_architecture = older[i];
            return true;
        }
    }
    return false;
}

// NULL without an error if the preprocessor fails for another reason.
static Excerpt *preprocess(Compilation *compilation, Stage *stage, const GPtrArray *probes, GError **error)
{
    for (int missing = 0; missing < MAX_MISSING_HEADERS; missing++) {
        g_autoptr(Attempt) attempt = compile_preprocess(compilation, stage, probes, error);
        if (attempt && attempt->status == RUN_SUCCEEDED && attempt->product) {
            Excerpt *excerpt = excerpt_new(g_steal_pointer(&attempt->product), attempt->product_size, stage,
                                           attempt->folder);
            if (compilation->only_probes)
                excerpt_cut_host_code(excerpt);
            return excerpt;
        }
        if (!attempt ||
            !(stand_in_for_header(compilation, attempt) || pose_as_older_gpu(compilation, attempt)))
            break;
    }
    return NULL;
}

static bool lacks_texture_references(const Attempt *attempt)
{
    EACH (Diagnostic, error, attempt->errors)
        if (same(error->message, "texture is not a template"))
            return true;
    return false;
}

void cuts_clear(Cuts *cuts)
{
    g_clear_pointer(&cuts->failures, g_ptr_array_unref);
    g_clear_pointer(&cuts->text, g_free);
}

static bool cut_errors(Excerpt *excerpt, const Attempt *failure, guint round)
{
    return excerpt_cut_probes(excerpt, failure->output) ||
           excerpt_cut(excerpt, failure->errors, round >= ROUNDS_BY_STATEMENT);
}

void cuts_start_from(Cuts *cuts, Compilation *compilation, Attempt *whole)
{
    cuts->failures = g_ptr_array_new_with_free_func((GDestroyNotify)attempt_free);
    bool has_stand_ins = whole && lacks_texture_references(whole);
    compilation->textures = has_stand_ins ? texture_references : compilation->textures;
    EACH (Diagnostic, error, whole ? whole->errors : NULL)
        has_stand_ins |= error->is_legacy;
    if (!whole || has_stand_ins) {
        attempt_free(whole);
        return;
    }
    attempt_remove_files(whole);
    *whole->output = '\0'; // it numbers the probes otherwise
    g_ptr_array_add(cuts->failures, whole);
}

bool compile_partly(Compilation *compilation, Stage *stage, const GPtrArray *probes, const Cuts *like,
                    Cuts *cuts, Attempt **attempt, GError **error)
{
    *attempt = NULL;
    compilation->only_runs = true;
    if (!compilation->stand_ins && !(compilation->stand_ins = stage_work_folder(stage, error)))
        return false;
    GError *failure = NULL;
    g_autoptr(Excerpt) excerpt = preprocess(compilation, stage, probes, &failure);
    for (guint i = 0; excerpt && like->failures && i < like->failures->len; i++)
        cut_errors(excerpt, like->failures->pdata[i], i);
    for (int round = 0; excerpt && round < MAX_ROUNDS && !interrupt_pending(); round++) {
        g_autofree char *text = excerpt_text(excerpt);
        g_autoptr(Attempt) tried = compile_excerpt(compilation, stage, text, &failure);
        if (tried && tried->accepted) {
            excerpt_drop_stub_lines(excerpt, tried->reached);
            *attempt = g_steal_pointer(&tried);
            cuts->text = g_steal_pointer(&text);
        }
        if (!tried || tried->status != RUN_FAILED)
            break;
        if (!compilation->textures && lacks_texture_references(tried)) {
            compilation->textures = texture_references;
            g_ptr_array_set_size(cuts->failures, 0);
            excerpt_free(excerpt);
            excerpt = preprocess(compilation, stage, probes, &failure);
        } else if (cut_errors(excerpt, tried, cuts->failures->len)) {
            attempt_remove_files(tried);
            g_ptr_array_add(cuts->failures, g_steal_pointer(&tried));
        } else {
            break;
        }
    }
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}
