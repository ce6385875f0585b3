// Reads compile_commands.json. Commands are indexed by the real path of their file, and taken apart only when
// that file is asked about. A file with no command of its own, such as a header, borrows those of the nearest
// CUDA file.
#include "lib/files/build_flags.h"
#include "lib/files/compile_command.h"
#include "lib/files/paths.h"

#include <jansson.h>
#include <string.h>

typedef struct {
    char *file; // real path
    const json_t *json;
    bool is_cuda;
} Command;

struct BuildDatabase {
    const Settings *settings;
    char *folder;
    json_t *json;
    GPtrArray *commands;     // Command *
    GHashTable *by_file;     // real path -> GPtrArray of Command *, those that name it as .cu first
    GHashTable *builds;      // real path -> GPtrArray of BuildFlags *; filled on demand
    GHashTable *distinct;    // the flags as text -> BuildFlags *
    GHashTable *forced_into; // real path -> GPtrArray of real paths; NULL until needed
    GPtrArray *plain;        // one BuildFlags *, from the settings alone
};

static BuildFlags *flags_new(void)
{
    BuildFlags *flags = g_new0(BuildFlags, 1);
    flags->include_dirs = g_ptr_array_new_with_free_func(g_free);
    flags->defines = g_ptr_array_new_with_free_func(g_free);
    flags->forced_includes = g_ptr_array_new_with_free_func(g_free);
    return flags;
}

static void flags_free(gpointer data)
{
    BuildFlags *flags = data;
    g_ptr_array_unref(flags->include_dirs);
    g_ptr_array_unref(flags->defines);
    g_ptr_array_unref(flags->forced_includes);
    g_free(flags->standard);
    g_free(flags);
}

static const char *string_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static char *folder_of(const BuildDatabase *database, const json_t *entry)
{
    const char *folder = string_at(entry, "directory");
    return g_canonicalize_filename(folder ? folder : ".", database->folder);
}

// `entry` may be NULL. The settings win: their folders come first and their definitions last.
static BuildFlags *make_flags(const BuildDatabase *database, const json_t *entry)
{
    BuildFlags *flags = flags_new();
    EACH (char, folder, database->settings->include_dirs)
        g_ptr_array_add(flags->include_dirs, g_strdup(folder));
    if (entry) {
        g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
        const json_t *arguments = json_object_get(entry, "arguments");
        for (size_t i = 0; i < json_array_size(arguments); i++)
            if (json_is_string(json_array_get(arguments, i)))
                g_ptr_array_add(words, g_strdup(json_string_value(json_array_get(arguments, i))));
        if (!arguments)
            split_command(string_at(entry, "command"), words);
        g_autofree char *folder = folder_of(database, entry);
        take_command(flags, words, folder);
    }
    EACH (char, definition, database->settings->defines)
        flags_define(flags, definition);
    return flags;
}

// Takes `flags`, and gives the one object that holds their like.
static BuildFlags *share_flags(BuildDatabase *database, BuildFlags *flags)
{
    g_autoptr(GString) key = g_string_new(flags->standard);
    g_string_append_printf(key, " %d %d", flags->compiled_as_cuda, flags->by_clang);
    const GPtrArray *lists[] = {flags->include_dirs, flags->defines, flags->forced_includes};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        EACH (char, word, lists[i])
            g_string_append_printf(key, " %zu %zu %s", i, strlen(word), word);
    BuildFlags *known = g_hash_table_lookup(database->distinct, key->str);
    if (known)
        flags_free(flags);
    else
        g_hash_table_insert(database->distinct, g_strdup(key->str), known = flags);
    return known;
}

static GHashTable *new_lists(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
}

static GPtrArray *list_at(GHashTable *lists, const char *path)
{
    GPtrArray *list = g_hash_table_lookup(lists, path);
    if (!list)
        g_hash_table_insert(lists, g_strdup(path), list = g_ptr_array_new());
    return list;
}

static void free_command(gpointer data)
{
    Command *command = data;
    g_free(command->file);
    g_free(command);
}

static bool add_command(BuildDatabase *database, const json_t *entry)
{
    const char *name = string_at(entry, "file");
    if (!name || !(string_at(entry, "command") || json_is_array(json_object_get(entry, "arguments"))))
        return false;
    g_autofree char *folder = folder_of(database, entry);
    g_autofree char *path = g_canonicalize_filename(name, folder);
    Command *command = g_new(Command, 1);
    *command = (Command){path_resolve(path), entry, path_has_extension(name, "cu")};
    g_ptr_array_add(database->commands, command);
    GPtrArray *same_file = list_at(database->by_file, command->file);
    bool leads = command->is_cuda && same_file->len && !((Command *)same_file->pdata[0])->is_cuda;
    g_ptr_array_insert(same_file, leads ? 0 : -1, command);
    return true;
}

static bool load_commands(BuildDatabase *database, const char *given, GError **error)
{
    bool is_folder = g_file_test(given, G_FILE_TEST_IS_DIR);
    g_autofree char *path = g_build_filename(given, is_folder ? "compile_commands.json" : NULL, NULL);
    g_autofree char *real = path_resolve(path);
    database->folder = g_path_get_dirname(real);
    g_autofree char *text = NULL;
    gsize size;
    if (!g_file_get_contents(path, &text, &size, error))
        return false;

    json_error_t fault;
    size_t bom = bom_length(text, size);
    if (!(database->json = json_loadb(text + bom, size - bom, 0, &fault))) {
        g_set_error(error, SHFLSYNC_ERROR, 0, "%s:%d: not valid JSON: %s", path, fault.line, fault.text);
        return false;
    }
    if (!json_is_array(database->json)) {
        g_set_error(error, SHFLSYNC_ERROR, 0, "%s: not a list of compile commands", path);
        return false;
    }
    for (size_t i = 0; i < json_array_size(database->json); i++) {
        if (!add_command(database, json_array_get(database->json, i))) {
            g_set_error(error, SHFLSYNC_ERROR, 0,
                        "%s: entry %zu needs \"file\", and \"command\" or \"arguments\"", path, i + 1);
            return false;
        }
    }
    return true;
}

BuildDatabase *build_database_open(const Settings *settings, GError **error)
{
    BuildDatabase *database = g_new0(BuildDatabase, 1);
    database->settings = settings;
    database->commands = g_ptr_array_new_with_free_func(free_command);
    database->by_file = new_lists();
    database->builds = new_lists();
    database->distinct = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, flags_free);
    database->plain = g_ptr_array_new();
    g_ptr_array_add(database->plain, share_flags(database, make_flags(database, NULL)));
    if (settings->compile_commands && !load_commands(database, settings->compile_commands, error))
        g_clear_pointer(&database, build_database_free);
    return database;
}

void build_database_free(BuildDatabase *database)
{
    if (!database)
        return;
    g_hash_table_unref(database->by_file);
    g_ptr_array_unref(database->commands);
    g_hash_table_unref(database->builds);
    g_hash_table_unref(database->distinct);
    g_clear_pointer(&database->forced_into, g_hash_table_unref);
    g_ptr_array_unref(database->plain);
    json_decref(database->json);
    g_free(database->folder);
    g_free(database);
}

static int shared_folders(const char *a, const char *b)
{
    int count = 0;
    for (; *a && *a == *b; a++, b++)
        count += *a == '/';
    return count;
}

static Command *nearest_command(const BuildDatabase *database, const char *path)
{
    Command *nearest = NULL;
    int best = -1;
    EACH (Command, command, database->commands) {
        int score = shared_folders(command->file, path) + (command->is_cuda ? PATH_MAX : 0);
        if (score > best) {
            best = score;
            nearest = command;
        }
    }
    return nearest;
}

static const GPtrArray *builds_of(BuildDatabase *database, const char *path)
{
    GPtrArray *builds = g_hash_table_lookup(database->builds, path);
    if (builds || !database->commands->len)
        return builds ? builds : database->plain;
    builds = list_at(database->builds, path);
    bool borrows = !g_hash_table_contains(database->by_file, path);
    const GPtrArray *commands =
        g_hash_table_lookup(database->by_file, borrows ? nearest_command(database, path)->file : path);
    EACH (Command, command, commands) {
        BuildFlags *flags = make_flags(database, command->json);
        flags->compiled_as_cuda &= !borrows;
        flags = share_flags(database, flags);
        if (!g_ptr_array_find(builds, flags, NULL))
            g_ptr_array_add(builds, flags);
    }
    return builds;
}

const GPtrArray *build_flags_all(BuildDatabase *database, const SourceFile *file)
{
    return builds_of(database, file->real_path);
}

const BuildFlags *build_flags_for(BuildDatabase *database, const SourceFile *file)
{
    return build_flags_all(database, file)->pdata[0];
}

const GPtrArray *build_forced_into(BuildDatabase *database, const SourceFile *file)
{
    if (!database->forced_into) {
        database->forced_into = new_lists();
        EACH (Command, command, database->commands)
            EACH (BuildFlags, flags, builds_of(database, command->file))
                EACH (char, path, flags->forced_includes) {
                    g_autofree char *real = path_resolve(path);
                    GPtrArray *units = list_at(database->forced_into, real);
                    if (!units->len || !same(units->pdata[units->len - 1], command->file))
                        g_ptr_array_add(units, command->file);
                }
    }
    return g_hash_table_lookup(database->forced_into, file->real_path);
}
