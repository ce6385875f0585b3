// nvcc hands its host compiler the options of -Xcompiler first, then its own folders, each -U, and each -D,
// whatever their order on its own command line; `nvcc --dryrun` shows it. So options are sorted into those
// lists, and applied at the end. For nvcc a value is a list, with commas; for a host compiler it is not.
#include "lib/files/compile_command.h"

enum { MAX_RESPONSE_FILES = 64, DEEPEST_OPTIONS = 16 };

typedef enum {
    HOST_MACRO, // a definition, or "-NAME" for -U
    UNDEFINE,
    DEFINE,
    HOST_FOLDER,
    FOLDER,
    SYSTEM_FOLDER,
    HOST_FORCED,
    FORCED,
    LIST_COUNT,
    HOST_UNDEFINE = LIST_COUNT,
    STANDARD,
    LANGUAGE,
    RESPONSE_FILE,
    HOST_OPTIONS,
    PREPROCESSOR_OPTIONS,
    OTHER, // has a value that may look like an option
} Meaning;

typedef struct {
    const char *names; // one that ends in `*` may have its value attached
    Meaning meaning;
} Option;

static const Option nvcc_options[] = {
    {"-D* --define-macro", DEFINE},
    {"-U* --undefine-macro", UNDEFINE},
    {"-I* --include-path", FOLDER},
    {"-isystem* --system-include -iquote* -idirafter*", SYSTEM_FOLDER},
    {"-include --pre-include", FORCED},
    {"-std --std", STANDARD},
    {"-x --x", LANGUAGE},
    {"-optf --options-file @*", RESPONSE_FILE},
    {"-Xcompiler --compiler-options", HOST_OPTIONS},
    {"-Wp,*", PREPROCESSOR_OPTIONS},
    {"-o --output-file -MF -MT -Xptxas --ptxas-options -Xlinker --linker-options -Xnvlink --nvlink-options "
     "-Xarchive --archive-options -Xcudafe -Xcicc -Xfatbin --run-args -run-args",
     OTHER},
    {NULL, OTHER},
};

static const Option host_options[] = {
    {"-o -MF -MT -Xlinker -Xassembler -Xcuda-ptxas -mllvm -include-pch -isystem-after", OTHER},
    {"-D* /D* --define-macro", HOST_MACRO},
    {"-U* /U* --undefine-macro", HOST_UNDEFINE},
    {"-I* /I* --include-directory -iquote*", HOST_FOLDER},
    {"-isystem* -idirafter* /external:I* -external:I*", SYSTEM_FOLDER},
    {"-include* --include -imacros* /FI* -FI*", HOST_FORCED},
    {"-std --std /std:* -std:*", STANDARD},
    {"-x* --language", LANGUAGE},
    {"@*", RESPONSE_FILE},
    {"-Wp,*", PREPROCESSOR_OPTIONS},
    {NULL, OTHER},
};

typedef struct {
    BuildFlags *flags;
    const char *folder;
    GPtrArray *lists[LIST_COUNT]; // char *
    GString *for_host;            // the values of -Xcompiler, one of which may be the option of the next
    int response_files, depth;
} Reader;

static void undefine(BuildFlags *flags, const char *name)
{
    size_t length = strcspn(name, "=(");
    for (guint i = flags->defines->len; i-- > 0;) {
        const char *define = flags->defines->pdata[i];
        if (strcspn(define, "=(") == length && strncmp(define, name, length) == 0)
            g_ptr_array_remove_index(flags->defines, i);
    }
}

void flags_define(BuildFlags *flags, const char *definition)
{
    undefine(flags, definition);
    g_ptr_array_add(flags->defines, g_strdup(definition));
}

void split_command(const char *text, GPtrArray *words)
{
    g_autofree char *line = g_strdelimit(g_strdup(text), "\r", ' ');
    g_auto(GStrv) parsed = NULL;
    // With a quote left open, the other options still count.
    if (!g_shell_parse_argv(line, NULL, &parsed, NULL))
        parsed = g_strsplit_set(line, " \t\n", -1);
    for (char **word = parsed; *word; word++)
        g_ptr_array_add(words, g_strdup(*word));
}

// A comma divides unless it is in double quotes or after a backslash.
static GPtrArray *split_list(const char *value)
{
    GPtrArray *items = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) item = g_string_new(NULL);
    bool quoted = false;
    for (const char *at = value;; at++) {
        quoted ^= *at == '"';
        if (*at && (quoted || *at != ',')) {
            at += *at == '\\' && at[1] && strchr(",\"", at[1]);
            g_string_append_c(item, *at);
            continue;
        }
        if (item->len)
            g_ptr_array_add(items, g_strdup(item->str));
        g_string_truncate(item, 0);
        if (!*at)
            return items;
    }
}

// The value of the option at words[*at] if it has one of the names: attached, after "=", or the next word.
static const char *option_value(const GPtrArray *words, guint *at, const char *names)
{
    const char *word = words->pdata[*at];
    for (const char *name = names; word && *name; name += strcspn(name, " "), name += *name == ' ') {
        const size_t length = strcspn(name, "* ");
        if (strncmp(word, name, length) != 0)
            continue;
        const char *rest = word + length;
        if (!*rest)
            return *at + 1 < words->len ? words->pdata[++*at] : NULL;
        if (*rest == '=' || name[length] == '*')
            return rest + (*rest == '=');
    }
    return NULL;
}

static void take_options(Reader *reader, const GPtrArray *words, guint first, const Option *syntax);

static void take_text(Reader *reader, const char *text, const Option *syntax)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    split_command(text, words);
    take_options(reader, words, 0, syntax);
}

// CMake's generators keep the include paths of CUDA files in a response file.
static void take_response_file(Reader *reader, const char *name, const Option *syntax)
{
    g_autofree char *path = g_canonicalize_filename(name, reader->folder);
    g_autofree char *text = NULL;
    gsize size = 0;
    if (++reader->response_files <= MAX_RESPONSE_FILES && g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
        g_file_get_contents(path, &text, &size, NULL))
        take_text(reader, text + bom_length(text, size), syntax);
}

static void take_item(Reader *reader, Meaning meaning, const char *item, const Option *syntax)
{
    BuildFlags *flags = reader->flags;
    if (meaning < LIST_COUNT) {
        g_ptr_array_add(reader->lists[meaning], g_strdup(item));
    } else if (meaning == HOST_UNDEFINE) {
        g_ptr_array_add(reader->lists[HOST_MACRO], g_strconcat("-", item, NULL));
    } else if (meaning == STANDARD &&
               g_regex_match_simple("^(c|gnu)\\+\\+[0-9][0-9a-z]$", item, G_REGEX_DOLLAR_ENDONLY, 0)) {
        g_free(flags->standard);
        flags->standard = g_strdup(item);
    } else if (meaning == LANGUAGE) {
        flags->compiled_as_cuda = among(item, "cu cuda");
    } else if (meaning == RESPONSE_FILE) {
        take_response_file(reader, item, syntax);
    }
}

static void take_value(Reader *reader, Meaning meaning, const char *value, const Option *syntax)
{
    g_autofree char *whole = meaning == FOLDER ? g_canonicalize_filename(value, reader->folder) : NULL;
    if (meaning != PREPROCESSOR_OPTIONS &&
        (syntax != nvcc_options || (whole && g_file_test(whole, G_FILE_TEST_IS_DIR)))) {
        take_item(reader, meaning, value, syntax);
        return;
    }
    g_autoptr(GPtrArray) items = split_list(value);
    if (meaning == PREPROCESSOR_OPTIONS) {
        take_options(reader, items, 0, host_options);
    } else if (meaning == HOST_OPTIONS) {
        EACH (char, item, items) {
            bool is_quoted = *item == '"' && strlen(item) > 1 && g_str_has_suffix(item, "\"");
            g_string_append_printf(reader->for_host, " %.*s", (int)strlen(item) - 2 * is_quoted,
                                   item + is_quoted);
        }
    } else {
        EACH (char, item, items)
            take_item(reader, meaning, item, syntax);
    }
}

static void take_options(Reader *reader, const GPtrArray *all_words, guint first, const Option *syntax)
{
    // `-Xclang -include -Xclang x.h` is `-include x.h`.
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    for (guint at = first; at < all_words->len && !among(all_words->pdata[at], "&& || ; |"); at++)
        if (!among(all_words->pdata[at], "-Xclang -Xpreprocessor"))
            g_ptr_array_add(words, all_words->pdata[at]);
    reader->depth++;
    for (guint at = 0; at < words->len && reader->depth <= DEEPEST_OPTIONS; at++) {
        // /Users/me/a.cu is no /U.
        const char *word = words->pdata[at], *value = NULL;
        bool is_path = *word == '/' && g_file_test(word, G_FILE_TEST_EXISTS);
        for (const Option *option = syntax; option->names && !value && !is_path; option++)
            if ((value = option_value(words, &at, option->names)))
                take_value(reader, option->meaning, value, syntax);
    }
    reader->depth--;
}

// Whether the word names one of the programs, as /usr/bin/x86_64-linux-gnu-g++-12 and CL.EXE do.
static bool is_program(const char *word, const char *names)
{
    g_autofree char *path = g_strdelimit(g_ascii_strdown(word, -1), "\\", '/');
    g_autofree char *base = g_path_get_basename(path);
    if (g_str_has_suffix(base, ".exe"))
        *strrchr(base, '.') = '\0';
    g_auto(GStrv) parts = g_strsplit(base, "-", -1);
    for (char **part = parts; *part && *word != '-' && !strchr(word, '='); part++)
        if (among(*part, names))
            return true;
    return false;
}

// The index of the compiler, after such as `cd build && env A=1 ccache`; that of the first word if it is not
// known.
static guint find_compiler(const GPtrArray *words, const Option **syntax)
{
    for (guint at = 0; at < words->len; at++) {
        const char *word = words->pdata[at];
        // What follows an option may be its value, as in `-ccbin g++` or `-x c++`.
        const char *before = at ? words->pdata[at - 1] : "";
        if (same(before, "cd") || (*before == '-' && !is_program(word, "nvcc")))
            continue;
        *syntax =
            is_program(word, "cc gcc c++ g++ clang clang++ cl nvc++ icpc icpx") ? host_options : nvcc_options;
        if (*syntax == host_options || is_program(word, "nvcc"))
            return at;
    }
    *syntax = nvcc_options;
    guint start = 0;
    while (start + 2 < words->len && same(words->pdata[start], "cd") && same(words->pdata[start + 2], "&&"))
        start += 3;
    return start;
}

static const char *variable(const GPtrArray *words, guint compiler, const char *name_and_sign)
{
    for (guint at = compiler; at-- > 0;)
        if (g_str_has_prefix(words->pdata[at], name_and_sign))
            return (const char *)words->pdata[at] + strlen(name_and_sign);
    return "";
}

static void add_search_path(GPtrArray *folders, const char *path)
{
    g_auto(GStrv) parts = g_strsplit(path, ":", -1);
    for (char **part = parts; *part; part++)
        g_ptr_array_add(folders, g_strdup(*part));
}

// As for `#include "name"`, but from the working folder. One that is not found is taken to lie there.
static char *find_forced(const BuildFlags *flags, const char *name, const char *folder)
{
    for (guint i = 0; i <= flags->include_dirs->len; i++) {
        g_autofree char *path = g_canonicalize_filename(name, i ? flags->include_dirs->pdata[i - 1] : folder);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return g_steal_pointer(&path);
    }
    return g_canonicalize_filename(name, folder);
}

static void apply(const Reader *reader, Meaning list, const char *item)
{
    BuildFlags *flags = reader->flags;
    if (list == UNDEFINE || (list == HOST_MACRO && *item == '-'))
        undefine(flags, item + (list == HOST_MACRO));
    else if (list <= DEFINE)
        flags_define(flags, item);
    else if (list <= SYSTEM_FOLDER)
        g_ptr_array_add(flags->include_dirs, g_canonicalize_filename(item, reader->folder));
    else
        g_ptr_array_add(flags->forced_includes, find_forced(flags, item, reader->folder));
}

void take_command(BuildFlags *flags, const GPtrArray *words, const char *folder)
{
    const Option *syntax = NULL;
    const guint compiler = find_compiler(words, &syntax);
    g_autofree char *working = compiler > 2 && same(words->pdata[0], "cd")
                                   ? g_canonicalize_filename(words->pdata[1], folder)
                                   : g_strdup(folder);
    g_autoptr(GString) for_host = g_string_new(NULL);
    g_autofree char *program = g_path_get_basename(compiler < words->len ? words->pdata[compiler] : "");
    flags->by_clang = strstr(program, "clang") != NULL;
    Reader reader = {.flags = flags, .folder = working, .for_host = for_host};
    for (Meaning list = 0; list < LIST_COUNT; list++)
        reader.lists[list] = g_ptr_array_new_with_free_func(g_free);

    if (syntax == nvcc_options)
        take_text(&reader, variable(words, compiler, "NVCC_PREPEND_FLAGS="), syntax);
    take_options(&reader, words, compiler + 1, syntax);
    if (syntax == nvcc_options)
        take_text(&reader, variable(words, compiler, "NVCC_APPEND_FLAGS="), syntax);
    take_text(&reader, for_host->str, host_options);
    add_search_path(reader.lists[FOLDER], variable(words, compiler, "CPATH="));
    add_search_path(reader.lists[SYSTEM_FOLDER], variable(words, compiler, "CPLUS_INCLUDE_PATH="));

    for (Meaning list = 0; list < LIST_COUNT; list++) {
        EACH (char, item, reader.lists[list])
            apply(&reader, list, item);
        g_ptr_array_unref(reader.lists[list]);
    }
}
