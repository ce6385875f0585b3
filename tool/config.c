// Reads the config file a line at a time; GKeyFile cannot tell on which line a key stood. Keys are the long
// options, and go through the same setters.
#include "tool/config.h"

#include "lib/files/paths.h"
#include "tool/suggest.h"

#include <errno.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_CONFIG_BYTES = 1 << 20, MAX_BLOCK_THREADS = 1024 };

typedef struct {
    OptionSource source;
    bool in_launches, in_values;
    char *list_key; // the last key if it takes a list, which indented lines may continue
} Reader;

static bool read_section(Reader *reader, const char *line, GError **error)
{
    g_clear_pointer(&reader->list_key, g_free);
    reader->in_launches = strcmp(line, "[launches]") == 0;
    reader->in_values = strcmp(line, "[values]") == 0;
    if (reader->in_launches || reader->in_values || strcmp(line, "[shflsync]") == 0)
        return true;
    g_set_error(error, SHFLSYNC_ERROR, 0, "unknown section %s; there are [shflsync], [launches] and [values]",
                line);
    return false;
}

static bool parse_block(const char *value, int block[3])
{
    g_auto(GStrv) sizes = g_strsplit_set(value, ",x", -1);
    const guint count = g_strv_length(sizes);
    guint64 threads = 1;
    for (guint i = 0; i < 3; i++) {
        guint64 size = 1;
        if (i < count &&
            !g_ascii_string_to_unsigned(g_strstrip(sizes[i]), 10, 1, MAX_BLOCK_THREADS, &size, NULL))
            return false;
        block[i] = (int)size;
        threads *= size;
    }
    return count >= 1 && count <= 3 && threads <= MAX_BLOCK_THREADS;
}

static bool read_launch(Reader *reader, const char *kernel, const char *value, GError **error)
{
    LaunchShape shape = {0};
    if (!*kernel || kernel[strspn(kernel, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")]) {
        g_set_error(error, SHFLSYNC_ERROR, 0,
                    "'%s' is not a kernel's name; leave out namespaces and template arguments", kernel);
        return false;
    }
    if (!parse_block(value, shape.block)) {
        g_set_error(error, SHFLSYNC_ERROR, 0,
                    "%s: '%s' is not a block of at most %d threads, such as 256 or 32, 8", kernel, value,
                    MAX_BLOCK_THREADS);
        return false;
    }
    shape.kernel = g_strdup(kernel);
    g_array_append_val(reader->source.options->settings.launches, shape);
    return true;
}

static bool read_value(Reader *reader, const char *name, const char *number, GError **error)
{
    if (!g_regex_match_simple("^[A-Za-z_]\\w*((\\.|->|::)[A-Za-z_]\\w*)*$", name, G_REGEX_RAW, 0)) {
        g_set_error(error, SHFLSYNC_ERROR, 0,
                    "'%s' is not a variable as the code spells it, such as device.laneBits", name);
        return false;
    }
    const bool is_hex = g_str_has_prefix(number, "0x");
    gint64 value = 0;
    if (!g_ascii_string_to_signed(number + (is_hex ? 2 : 0), is_hex ? 16 : 10, INT32_MIN, UINT32_MAX, &value,
                                  NULL)) {
        g_set_error(error, SHFLSYNC_ERROR, 0, "%s: '%s' is not an integer of 32 bits", name, number);
        return false;
    }
    GArray *values = reader->source.options->settings.values;
    EACH_ITEM (KnownValue, known, values) {
        if (same(known->name, name)) {
            g_set_error(error, SHFLSYNC_ERROR, 0, "'%s' has a value already", name);
            return false;
        }
    }
    g_array_append_vals(values, &(KnownValue){g_strdup(name), value}, 1);
    return true;
}

static void refuse_key(const char *key, GError **error)
{
    if (option_find(key)) {
        g_set_error(error, SHFLSYNC_ERROR, 0, "unknown key '%s'; --%s is for the command line only", key,
                    key);
        return;
    }
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    for (const Option *option = option_table; option->name; option++)
        if (option->traits & OPTION_IN_CONFIG)
            g_ptr_array_add(keys, (char *)option->name);
    g_autofree char *hint = suggest_hint(key, keys, "");
    g_set_error(error, SHFLSYNC_ERROR, 0, "unknown key '%s'%s", key, hint);
}

// On the command line, these are given once for each value.
static bool takes_list(const Option *option)
{
    static const char *const names[] = {"exclude", "include-dir", "define", NULL};
    return (option->traits & OPTION_LIST) || g_strv_contains(names, option->name);
}

static char *unquote(char *value)
{
    const size_t length = strlen(value);
    if (length < 2 || (*value != '"' && *value != '\'') || strchr(value + 1, *value) != value + length - 1)
        return value;
    value[length - 1] = '\0';
    return value + 1;
}

static bool is_there(const Reader *reader, const char *pattern)
{
    g_autofree char *path = g_build_filename(reader->source.folder, pattern + (*pattern == '!'), NULL);
    glob_t found;
    const bool matches = glob(path, GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return matches;
}

// A name may hold blanks, so they cannot divide the list. But `vendor tests/data` must not pass for one
// pattern.
static bool is_several_patterns(const Reader *reader, const char *pattern)
{
    g_auto(GStrv) words = g_strsplit_set(pattern, " \t", -1);
    if (g_strv_length(words) < 2 || strstr(pattern, "\\ ") || is_there(reader, pattern))
        return false;
    for (char **word = words; *word; word++)
        if (**word && (is_there(reader, *word) || (word > words && g_str_has_prefix(*word, "*."))))
            return true;
    return false;
}

// A pattern that is misread excludes nothing, and its files would be rewritten. So the list may also be typed
// as in TOML, with semicolons, or with the backslashes of Windows.
static bool read_excludes(Reader *reader, const Option *option, const char *value, GError **error)
{
    const bool bracketed = *value == '[' && g_str_has_suffix(value, "]") && strpbrk(value, "\"',/");
    g_autofree char *list = g_strndup(value + bracketed, strlen(value) - (bracketed ? 2 : 0));
    g_auto(GStrv) items = g_strsplit_set(unquote(list), ",;", -1);
    for (char **item = items; *item; item++) {
        char *pattern = unquote(g_strstrip(*item));
        for (char *at = pattern; (at = strchr(at, '\\')); at++)
            if (g_ascii_isalnum(at[1]) || strchr("_.", at[1]))
                *at = '/';
        if (*pattern == '"' ||
            (pattern == *item && *list != '"' && *list != '\'' && is_several_patterns(reader, pattern))) {
            g_set_error(error, SHFLSYNC_ERROR, 0,
                        "'%s' looks like several patterns; put commas between them, or quotes around one",
                        pattern);
            return false;
        }
        if (*pattern && !option_set(&reader->source, option, pattern, error))
            return false;
    }
    return true;
}

static bool read_option(Reader *reader, const char *key, char *typed, GError **error)
{
    const bool excludes = strcmp(key, "exclude") == 0;
    const char *value = excludes ? typed : unquote(typed);
    const Option *found = option_find(key);
    if (!found || !(found->traits & OPTION_IN_CONFIG)) {
        refuse_key(key, error);
        return false;
    }
    Option option = *found;
    g_free(reader->list_key);
    reader->list_key = NULL;
    if (takes_list(found)) {
        option.traits |= OPTION_LIST;
        reader->list_key = g_strdup(found->name);
        if (!*value)
            return true;
    }
    if (excludes ? read_excludes(reader, &option, value, error)
                 : option_set(&reader->source, &option, value, error))
        return true;
    g_prefix_error(error, "%s: ", found->name);
    return false;
}

// A comment opens a line or follows a blank.
static void cut_comment(char *line)
{
    for (char *at = line; *at; at++)
        if ((*at == '#' || *at == ';') && (at == line || g_ascii_isspace(at[-1]))) {
            *at = '\0';
            return;
        }
}

static bool read_line(Reader *reader, char *line, GError **error)
{
    const bool indented = g_ascii_isspace(*line);
    cut_comment(line);
    if (!*g_strstrip(line))
        return true;
    if (*line == '[')
        return read_section(reader, line, error);

    const char *equals = strchr(line, '=');
    g_autofree char *key = equals ? g_strchomp(g_strndup(line, equals - line)) : NULL;
    // Among the items of a list, only a macro has an equals sign.
    if (indented && reader->list_key &&
        (!key || (strcmp(reader->list_key, "define") == 0 && !option_find(key))))
        return read_option(reader, reader->list_key, line, error);
    if (!key) {
        g_set_error(error, SHFLSYNC_ERROR, 0, "expected KEY = VALUE, not '%s'", line);
        return false;
    }
    char *value = g_strchug(line + (equals - line) + 1);
    if (reader->in_values)
        return read_value(reader, key, unquote(value), error);
    return reader->in_launches ? read_launch(reader, key, unquote(value), error)
                               : read_option(reader, key, value, error);
}

bool config_parse(Options *options, const char *path, const char *text, size_t size, GError **error)
{
    if (memchr(text, '\0', size)) {
        g_set_error(error, SHFLSYNC_ERROR, 0,
                    "%s:1: the file holds NUL bytes, as UTF-16 does; save it as UTF-8", path);
        return false;
    }
    g_autofree char *copy = g_strndup(text, size);
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *folder = g_path_get_dirname(absolute);
    Reader reader = {.source = {.options = options, .folder = folder}};

    bool good = true;
    char *line = copy + bom_length(copy, size);
    for (unsigned number = 1; good && *line; number++) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        good = read_line(&reader, line, error);
        if (!good)
            g_prefix_error(error, "%s:%u: ", path, number);
        line = next;
    }
    option_source_finish(&reader.source);
    g_free(reader.list_key);
    return good;
}

bool config_read(Options *options, const char *path, GError **error)
{
    struct stat status;
    const char *cause = NULL;
    if (stat(path, &status) != 0)
        cause = g_strerror(errno);
    else if (!S_ISREG(status.st_mode))
        cause = "not a regular file";
    else if (status.st_size > MAX_CONFIG_BYTES)
        cause = "larger than the 1 MiB that a config file may have";
    if (cause) {
        g_set_error(error, SHFLSYNC_ERROR, 0, "%s: %s", path, cause);
        return false;
    }
    g_autofree char *text = NULL;
    gsize size = 0;
    return g_file_get_contents(path, &text, &size, error) && config_parse(options, path, text, size, error);
}

static bool climb(char **folder)
{
    char *parent = g_path_get_dirname(*folder);
    const bool moved = strcmp(parent, *folder) != 0;
    g_free(*folder);
    *folder = parent;
    return moved;
}

static bool holds(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    struct stat status;
    return lstat(path, &status) == 0;
}

char *config_find(const GPtrArray *paths)
{
    g_autofree char *working = g_get_current_dir();
    g_autofree char *folder = g_canonicalize_filename(paths->len ? paths->pdata[0] : ".", working);
    EACH (char, path, paths) {
        g_autofree char *absolute = g_canonicalize_filename(path, working);
        while (!path_below(folder, absolute) && climb(&folder)) {
        }
    }
    while (!holds(folder, CONFIG_NAME))
        if (holds(folder, ".git") || !climb(&folder))
            return NULL;
    g_autofree char *found = g_build_filename(folder, CONFIG_NAME, NULL);
    const char *below = path_below(working, found);
    return g_strdup(below ? below : found);
}
