// The words are split into flags and operands first, since the operands say where the config file is. The
// config is then applied, and the flags over it. GOption cannot read -Iinclude or -j4, so getopt splits.
#include "tool/arguments.h"

#include "lib/report/summary.h"
#include "tool/config.h"
#include "tool/suggest.h"

#include <getopt.h>
#include <string.h>

// What getopt_long returns, apart from letters.
enum { OPERAND = 1, FIRST_LONG_FORM = 256 };

typedef struct {
    const Option *option;
    const char *value;
} Flag;

// The spellings that one command takes.
typedef struct {
    GString *letters;
    GPtrArray *names;   // char *
    GArray *long_forms; // struct option, in step with `names`
    GArray *meanings;   // Flag, in step with `names`; a switch has its value here
} Grammar;

static void add_long_form(Grammar *grammar, char *name, const Option *option, const char *value)
{
    const struct option form = {name, option->value ? required_argument : no_argument, NULL,
                                FIRST_LONG_FORM + (int)grammar->names->len};
    const Flag meaning = {option, value};
    g_ptr_array_add(grammar->names, name);
    g_array_append_val(grammar->long_forms, form);
    g_array_append_val(grammar->meanings, meaning);
}

static Grammar grammar_of(const Command *command)
{
    // '-' keeps the words in their order, and ':' leaves the messages to us.
    Grammar grammar = {g_string_new("-:"), g_ptr_array_new_with_free_func(g_free),
                       g_array_new(true, false, sizeof(struct option)),
                       g_array_new(false, false, sizeof(Flag))};
    for (const Option *option = option_table; option->name; option++) {
        if (!(option->commands & command->id))
            continue;
        if (option->letter)
            g_string_append_printf(grammar.letters, "%c%s", option->letter, option->value ? ":" : "");
        add_long_form(&grammar, g_strdup(option->name), option, "true");
        if (!option->value && (option->traits & OPTION_IN_CONFIG))
            add_long_form(&grammar, g_strconcat("no-", option->name, NULL), option, "false");
    }
    return grammar;
}

static void grammar_clear(Grammar *grammar)
{
    g_string_free(grammar->letters, true);
    g_ptr_array_unref(grammar->names);
    g_array_unref(grammar->long_forms);
    g_array_unref(grammar->meanings);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Grammar, grammar_clear)

static const Option *option_with_letter(int letter)
{
    for (const Option *option = option_table; letter && option->name; option++)
        if (option->letter == letter)
            return option;
    return NULL;
}

// "--name=value" gives "name".
static char *bare_name(const char *word)
{
    word += strspn(word, "-");
    return g_strndup(word, strcspn(word, "="));
}

static void refuse_word(const Command *command, const Grammar *grammar, const char *word, GError **error)
{
    g_autofree char *name = bare_name(word);
    const bool is_long = g_str_has_prefix(word, "--");
    const Option *known = is_long ? option_find(name) : strlen(name) == 1 ? option_with_letter(*name) : NULL;
    if (known && (known->commands & command->id)) {
        g_set_error(error, SHFLSYNC_ERROR, 0, "--%s takes no value", known->name);
    } else if (known) {
        g_autoptr(GString) owners = g_string_new(NULL);
        for (const Command *const *other = all_commands; *other; other++)
            if (known->commands & (*other)->id)
                g_string_append_printf(owners, "%s%s", owners->len ? ", " : "", (*other)->name);
        g_set_error(error, SHFLSYNC_ERROR, 0, "--%s is not an option of %s, but of %s", known->name,
                    command->name, owners->str);
    } else {
        g_autofree char *hint = suggest_hint(name, grammar->names, "--");
        g_autofree char *pointer = g_strdup_printf("; `shflsync %s --help` lists them", command->name);
        g_set_error(error, SHFLSYNC_ERROR, 0, "unknown option '%.*s'%s", (int)strcspn(word, "="), word,
                    *hint ? hint : pointer);
    }
}

// getopt would take --stri for --strict, until a later option made it ambiguous, and -pedantic for -p
// edantic.
static bool is_misspelled(const Grammar *grammar, const char *word)
{
    g_autofree char *name = bare_name(word);
    const bool is_option_name = g_ptr_array_find_with_equal_func(grammar->names, name, g_str_equal, NULL);
    return is_option_name != g_str_has_prefix(word, "--");
}

static bool split_words(const Command *command, int argc, char **argv, GArray *flags, GPtrArray *operands,
                        GError **error)
{
    g_auto(Grammar) grammar = grammar_of(command);
    optind = 0;
    for (;;) {
        const char *word = argv[MAX(optind, 1)];
        const int code =
            getopt_long(argc, argv, grammar.letters->str, (void *)grammar.long_forms->data, NULL);
        if (code == -1)
            break;
        if (code == OPERAND) {
            g_ptr_array_add(operands, g_strdup(optarg));
            continue;
        }
        if (code == '?' || is_misspelled(&grammar, word)) {
            refuse_word(command, &grammar, word, error);
            return false;
        }
        if (code == ':') {
            g_set_error(error, SHFLSYNC_ERROR, 0, "%s needs a value", word);
            return false;
        }
        Flag flag = code < FIRST_LONG_FORM ? (Flag){option_with_letter(code), "true"}
                                           : g_array_index(grammar.meanings, Flag, code - FIRST_LONG_FORM);
        if (flag.option->value)
            flag.value = optarg;
        g_array_append_val(flags, flag);
    }
    for (int i = optind; i < argc; i++)
        g_ptr_array_add(operands, g_strdup(argv[i]));
    // The NULL stays behind the last. GLib does this by itself only from 2.74 on.
    g_ptr_array_add(operands, NULL);
    operands->len--;
    return true;
}

static const char *last_value(const GArray *flags, const char *name)
{
    const char *value = NULL;
    EACH_ITEM (Flag, flag, flags)
        if (strcmp(flag->option->name, name) == 0)
            value = flag->value;
    return value;
}

static bool apply_config(const GArray *flags, Options *options, GError **error)
{
    if (last_value(flags, "no-config"))
        return true;
    const char *named = last_value(flags, "config");
    g_autofree char *path = named ? g_strdup(named) : config_find(options->operands);
    return !path || config_read(options, path, error);
}

static void remember(GString *repeated, const Flag *flag)
{
    g_autofree char *value = shell_word(flag->value);
    if (flag->option->value)
        g_string_append_printf(repeated, " --%s=%s", flag->option->name, value);
    else
        g_string_append_printf(repeated, " --%s%s", strcmp(value, "false") ? "" : "no-", flag->option->name);
}

static bool apply_flags(const GArray *flags, Options *options, GError **error)
{
    OptionSource source = {.options = options};
    EACH_ITEM (Flag, flag, flags) {
        if (!option_set(&source, flag->option, flag->value, error)) {
            g_prefix_error(error, "--%s: ", flag->option->name);
            return false;
        }
        if (flag->option->traits & OPTION_REPEATED)
            remember(options->repeated, flag);
    }
    option_source_finish(&source);
    return true;
}

// A guard style on the command line sets aside the config file's header, which only `block` has.
static bool settle_guard(const GArray *flags, Settings *settings, GError **error)
{
    if (!settings->guard_header || settings->guard == GUARD_BLOCK)
        return true;
    const bool style_given = last_value(flags, "guard"), header_given = last_value(flags, "guard-header");
    if (style_given == header_given) {
        g_set_error(error, SHFLSYNC_ERROR, 0, "guard-header goes only with the guard style 'block'");
        return false;
    }
    if (style_given)
        g_clear_pointer(&settings->guard_header, g_free);
    else
        settings->guard = GUARD_BLOCK;
    return true;
}

bool arguments_read(const Command *command, int argc, char **argv, Options *options, GError **error)
{
    g_autoptr(GArray) flags = g_array_new(false, false, sizeof(Flag));
    if (!split_words(command, argc, argv, flags, options->operands, error))
        return false;
    options->help = last_value(flags, "help");
    return options->help || (apply_config(flags, options, error) && apply_flags(flags, options, error) &&
                             settle_guard(flags, &options->settings, error));
}
