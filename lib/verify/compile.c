// nvcc is given a generated unit.cu, which includes the real unit and adds the probes. No text of the user's
// reaches its command line, which it hands to a shell: folders go by the stage's names, and macros by a file.
#include "lib/verify/compile.h"

#include "lib/files/headers.h"
#include "lib/files/paths.h"
#include "lib/verify/probes.h"

#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

#define MODULE_NAME "shflsync"

extern const char shflsync_preamble[];

static bool write_in(const char *folder, const char *name, const GString *text, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_set_contents_full(path, text->str, text->len, G_FILE_SET_CONTENTS_NONE, 0600, error);
}

static bool write_macros(const Compilation *compilation, const char *folder, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    EACH (char, define, compilation->flags->defines) {
        int name_length = strcspn(define, "=\r\n");
        const char *value = define[name_length] == '=' ? define + name_length + 1 : "1";
        g_string_append_printf(text, "#define %.*s %.*s\n\n", name_length, define,
                               (int)strcspn(value, "\r\n"), value);
    }
    return write_in(folder, "macros.h", text, error);
}

static bool append_include(GString *text, Stage *stage, const char *path, GError **error)
{
    g_autofree char *name = stage_file_name(stage, path, error);
    if (name)
        g_string_append_printf(text, "#include \"%s\"\n", name);
    return name != NULL;
}

static bool write_unit(const Compilation *compilation, Stage *stage, const GPtrArray *probes,
                       const char *folder, GError **error)
{
    // nvcc names what has internal linkage after the first thing that has not.
    g_autoptr(GString) text = g_string_new("int " MODULE_NAME " = 1;\n");
    g_string_append(text, compilation->only_runs ? shflsync_preamble : "");
    g_string_append(text, compilation->textures ? compilation->textures : "");
    if (compilation->posed_architecture)
        g_string_append_printf(text, "#undef __CUDA_ARCH__\n#define __CUDA_ARCH__ %d\n",
                               compilation->posed_architecture);
    EACH (char, path, compilation->flags->forced_includes)
        if (g_file_test(path, G_FILE_TEST_EXISTS) && !append_include(text, stage, path, error))
            return false;
    const SourceFile *main = compilation->main;
    if (!append_include(text, stage, main->cuda_name ? main->cuda_name : main->real_path, error))
        return false;
    if (probes)
        probes_append(text, probes);
    return write_in(folder, "unit.cu", text, error);
}

// A folder that we inferred must not put a stand-in for another system, such as compat/sys/time.h, before the
// real header.
static bool add_folders(GStrvBuilder *arguments, Stage *stage, const GPtrArray *folders, bool inferred,
                        GError **error)
{
    EACH (char, folder, folders) {
        if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
            continue;
        const char *name = stage_folder_name(stage, folder, error);
        if (!name)
            return false;
        g_autofree char *searched_last =
            inferred && holds_standard_header(folder) ? g_strconcat("-idirafter,", name, NULL) : NULL;
        g_strv_builder_add_many(arguments, searched_last ? "-Xcompiler" : "-I",
                                searched_last ? searched_last : name, NULL);
    }
    return true;
}

// What nvcc is given as unit.cu: an excerpt, or else the unit and its probes.
typedef struct {
    const GPtrArray *probes;
    const char *excerpt;
} Input;

static bool add_input(GStrvBuilder *arguments, const Compilation *compilation, Stage *stage, Input input,
                      const char *folder, GError **error)
{
    if (input.excerpt) {
        g_autoptr(GString) text = g_string_new(input.excerpt);
        g_strv_builder_add(arguments, "-D__CUDA_RUNTIME_H__"); // the excerpt holds that header already
        return write_in(folder, "unit.cu", text, error);
    }
    g_strv_builder_add_many(arguments, "-Xcompiler", "-imacros,macros.h", NULL);
    if (!write_macros(compilation, folder, error) ||
        !write_unit(compilation, stage, input.probes, folder, error) ||
        !add_folders(arguments, stage, compilation->flags->include_dirs, false, error) ||
        !add_folders(arguments, stage, compilation->inferred_dirs, true, error))
        return false;
    if (compilation->stand_ins) {
        // They may lie in another stage.
        g_autofree char *relative = path_relative(folder, compilation->stand_ins);
        g_autofree char *last = g_strconcat("-idirafter,", relative, "/" STAND_IN_FOLDER, NULL);
        g_strv_builder_add_many(arguments, "-Xcompiler", last, NULL);
    }
    return true;
}

// Not every program of nvcc's says why it could not write, and some remove what they had written.
static bool has_run_out_of_space(const Attempt *attempt)
{
    enum { LEAST_FREE_BYTES = 64 << 10 };
    struct statvfs disk;
    if (statvfs(attempt->folder, &disk) == 0 && disk.f_blocks &&
        disk.f_bavail * disk.f_frsize < LEAST_FREE_BYTES)
        return true;
    return attempt->status == RUN_FAILED &&
           g_regex_match_simple(
               "^[^\"\n]*(No space left on device|File too large|Disk quota exceeded|File size limit)",
               attempt->output, G_REGEX_RAW | G_REGEX_MULTILINE, 0);
}

// Runs nvcc with `mode` among its arguments, in a new folder. The two --expt options only allow more.
static Attempt *run_nvcc(const Compilation *compilation, Stage *stage, Input input, const char *mode,
                         GError **error)
{
    g_auto(GStrv) words = g_strsplit(mode, " ", -1);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)words);
    g_strv_builder_add_many(builder, "-arch", compilation->architecture, "-w", "--expt-relaxed-constexpr",
                            "--expt-extended-lambda", "unit.cu", NULL);
    const char *standard = nvcc_standard(compilation->nvcc, compilation->flags->standard);
    if (compilation->for_host)
        g_strv_builder_add_many(builder, "-x",
                                path_has_extension(compilation->main->real_path, "c") ? "c" : "c++", NULL);
    if (standard)
        g_strv_builder_add_many(builder, "-std", standard, NULL);
    g_autofree char *folder = stage_work_folder(stage, error);
    if (!folder)
        return NULL;
    if (!add_input(builder, compilation, stage, input, folder, error)) {
        stage_remove_work_folder(folder);
        return NULL;
    }
    Attempt *attempt = g_new0(Attempt, 1);
    attempt->folder = g_steal_pointer(&folder);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    GString *output = g_string_new(NULL);
    g_mutex_unlock(compilation->lock);
    attempt->status = nvcc_run(compilation->nvcc, (const char *const *)arguments, attempt->folder, output);
    g_mutex_lock(compilation->lock);
    attempt->output = g_string_free(output, false);
    if (has_run_out_of_space(attempt)) {
        g_set_error(error, SHFLSYNC_ERROR, 0,
                    "nvcc has no room for its files in %s; free some, or set TMPDIR", g_get_tmp_dir());
        g_clear_pointer(&attempt, attempt_free);
    }
    return attempt;
}

static bool read_product(Attempt *attempt, const char *name)
{
    g_autofree char *path = g_build_filename(attempt->folder, name, NULL);
    return g_file_get_contents(path, &attempt->product, &attempt->product_size, NULL);
}

static void read_errors(Attempt *attempt, Stage *stage, const LineTable *table)
{
    attempt->errors = attempt->status == RUN_FAILED
                          ? diagnostics_read(attempt->output, stage, attempt->folder, table)
                          : g_ptr_array_new();
}

static unsigned count_steps(const char *output)
{
    unsigned steps = 0;
    for (const char *at = output; (at = strstr(at, "\n#$ ")); at++)
        steps++;
    return steps;
}

// ptxas reads on past a legacy instruction, so such errors leave the other lines checked.
static bool ptxas_accepted(const Attempt *attempt)
{
    EACH (Diagnostic, error, attempt->errors)
        if (error->from_ptxas && !error->is_legacy)
            return false;
    return attempt->status == RUN_SUCCEEDED ||
           (attempt->status == RUN_FAILED && strstr(attempt->output, "\n#$ ptxas"));
}

// Those names also hold a hash of the work folder, which would keep two compilations from being compared.
static void forget_folder(char *ptx)
{
    enum { HASH_DIGITS = 8 };
    for (char *at = ptx; at && (at = strstr(at, "_7_unit_cu_" MODULE_NAME)); at++)
        if (at - ptx >= HASH_DIGITS)
            memset(at - HASH_DIGITS, '0', HASH_DIGITS);
}

static Attempt *compile_input(const Compilation *compilation, Stage *stage, Input input, const char *phase,
                              GError **error)
{
    if (compilation->unoptimised || compilation->ptx_only)
        phase = compilation->unoptimised ? "-ptx -rdc=true -Xcicc -O0" : "-ptx -rdc=true";
    // The front end would stop at 100 errors, and hide the rest.
    g_autofree char *mode = g_strconcat(phase, " -lineinfo --keep -v -Xcudafe --error_limit=10000", NULL);
    Attempt *attempt = run_nvcc(compilation, stage, input, mode, error);
    if (!attempt)
        return NULL;
    // For an architecture such as sm_90a, nvcc makes PTX both with the suffix and without.
    g_autofree char *specific =
        g_strconcat("unit.compute", strchr(compilation->architecture, '_'), ".ptx", NULL);
    if (!read_product(attempt, specific))
        read_product(attempt, "unit.ptx");
    forget_folder(attempt->product);
    g_autoptr(LineTable) table = line_table_read(stage, attempt->folder, attempt->product);
    attempt->steps = count_steps(attempt->output);
    read_errors(attempt, stage, table);
    attempt->accepted = attempt->product && ptxas_accepted(attempt);
    attempt->reached =
        attempt->accepted ? line_table_places(table) : g_array_new(false, false, sizeof(SourceLine));
    return attempt;
}

// -dc goes through ptxas and the host compiler, and unlike -c also emits functions that nothing calls. Only
// their errors are wanted, and not good code.
Attempt *compile(const Compilation *compilation, Stage *stage, const GPtrArray *probes, GError **error)
{
    return compile_input(compilation, stage, (Input){.probes = probes},
                         "-dc -Xptxas -O0 -Xcompiler -fsyntax-only", error);
}

Attempt *compile_excerpt(const Compilation *compilation, Stage *stage, const char *text, GError **error)
{
    return compile_input(compilation, stage, (Input){.excerpt = text}, "-cubin -rdc=true -Xptxas -O0", error);
}

static Attempt *preprocess(const Compilation *compilation, Stage *stage, const GPtrArray *probes,
                           const char *mode, GError **error)
{
    Attempt *attempt = run_nvcc(compilation, stage, (Input){.probes = probes}, mode, error);
    if (!attempt)
        return NULL;
    g_autoptr(LineTable) table = line_table_read(stage, attempt->folder, NULL);
    read_errors(attempt, stage, table);
    if (attempt->status == RUN_SUCCEEDED)
        read_product(attempt, "unit.ii");
    return attempt;
}

Attempt *compile_preprocess(const Compilation *compilation, Stage *stage, const GPtrArray *probes,
                            GError **error)
{
    return preprocess(compilation, stage, probes, "-E -rdc=true -o unit.ii", error);
}

void attempt_remove_files(Attempt *attempt)
{
    if (attempt->folder)
        stage_remove_work_folder(attempt->folder);
    g_clear_pointer(&attempt->folder, g_free);
    g_clear_pointer(&attempt->product, g_free);
}

void attempt_free(Attempt *attempt)
{
    if (!attempt)
        return;
    attempt_remove_files(attempt);
    g_clear_pointer(&attempt->errors, g_ptr_array_unref);
    g_clear_pointer(&attempt->reached, g_array_unref);
    g_free(attempt->output);
    g_free(attempt);
}

static void add_macro(GHashTable *macros, const char *definition, SourceLine place)
{
    char *name = g_strndup(definition, strcspn(definition, " ("));
    GArray *places = g_hash_table_lookup(macros, name);
    if (!places)
        g_hash_table_insert(macros, g_strdup(name), places = g_array_new(false, false, sizeof(SourceLine)));
    g_array_append_val(places, place);
    g_free(name);
}

// In the preprocessor's output, `# LINE "NAME"` gives the place of the line after it.
static void read_macros(GHashTable *macros, char *text, Stage *stage, const char *folder)
{
    SourceLine place = {0};
    for (char *line; (line = strsep(&text, "\n")); place.line++) {
        const char *open = g_str_has_prefix(line, "# ") ? strchr(line, '"') : NULL;
        if (open && strrchr(line, '"') > open) {
            g_autofree char *quoted = g_strndup(open + 1, strrchr(line, '"') - open - 1);
            g_autofree char *name = g_strcompress(quoted);
            g_autofree char *real_path = stage_real_path(stage, folder, name);
            place = (SourceLine){stage_file(stage, real_path), strtoul(line + 2, NULL, 10) - 1};
        } else if (place.file && g_str_has_prefix(line, "#define ")) {
            add_macro(macros, line + strlen("#define "), place);
        }
    }
}

GHashTable *compile_list_macros(const Compilation *compilation, Stage *stage, GError **error)
{
    g_autoptr(Attempt) attempt =
        preprocess(compilation, stage, NULL, "-E -rdc=true -Xcompiler -dD -o unit.ii", error);
    if (!attempt)
        return NULL;
    GHashTable *macros =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    read_macros(macros, attempt->product, stage, attempt->folder);
    return macros;
}
