// The setters, which check a value and store it, and then the table. An option is added by adding a row,
// and its line in the man page and in docs/command-line.md; a test compares them.
#include "tool/options.h"

#include "lib/files/paths.h"
#include "lib/rule.h"
#include "tool/suggest.h"

#include <string.h>

#define ALL_RULES ((1u << RULE_COUNT) - 1)
#define IDENTIFIER_LETTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

enum { MAX_JOBS = 1024 };

static void launch_shape_clear(void *shape)
{
    g_free(((LaunchShape *)shape)->kernel);
}

static void known_value_clear(void *known)
{
    g_free(((KnownValue *)known)->name);
}

void options_init(Options *options)
{
    *options = (Options){
        .settings = {.enabled_rules = ALL_RULES,
                     .jobs = g_get_num_processors(),
                     .excludes = g_ptr_array_new_with_free_func(g_free),
                     .include_dirs = g_ptr_array_new_with_free_func(g_free),
                     .defines = g_ptr_array_new_with_free_func(g_free),
                     .launches = g_array_new(false, false, sizeof(LaunchShape)),
                     .values = g_array_new(false, false, sizeof(KnownValue)),
                     .architectures = g_ptr_array_new_with_free_func(g_free)},
        .operands = g_ptr_array_new_with_free_func(g_free),
        .repeated = g_string_new(NULL),
    };
    g_array_set_clear_func(options->settings.launches, launch_shape_clear);
    g_array_set_clear_func(options->settings.values, known_value_clear);
}

void options_clear(Options *options)
{
    Settings *settings = &options->settings;
    g_ptr_array_unref(settings->excludes);
    g_ptr_array_unref(settings->include_dirs);
    g_ptr_array_unref(settings->defines);
    g_array_unref(settings->launches);
    g_array_unref(settings->values);
    g_ptr_array_unref(settings->architectures);
    g_free(settings->guard_header);
    g_free(settings->compile_commands);
    g_free(settings->nvcc);
    g_ptr_array_unref(options->operands);
    g_string_free(options->repeated, true);
    g_free(options->since);
    g_free(options->against);
    g_free(options->output);
    g_free(options->config);
}

static bool G_GNUC_PRINTF(2, 3) refuse(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(SHFLSYNC_ERROR, 0, format, arguments));
    va_end(arguments);
    return false;
}

static void *field_of(const OptionSource *source, const Option *option)
{
    return G_STRUCT_MEMBER_P(source->options, option->field);
}

static bool set_switch(OptionSource *source, const Option *option, const char *value, GError **error)
{
    static const char *const spellings[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
        if (g_ascii_strcasecmp(value, spellings[i]) == 0) {
            *(bool *)field_of(source, option) = i % 2;
            return true;
        }
    return refuse(error, "'%s' is neither true nor false", value);
}

// The choices are listed in the order of the field's enum.
static bool set_choice(OptionSource *source, const Option *option, const char *value, GError **error)
{
    g_auto(GStrv) choices = g_strsplit(option->value, "|", -1);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (unsigned i = 0; choices[i]; i++) {
        if (strcmp(choices[i], value) == 0) {
            *(unsigned *)field_of(source, option) = i;
            return true;
        }
        g_ptr_array_add(names, choices[i]);
    }
    g_autofree char *list = g_strjoinv(", ", choices);
    g_autofree char *hint = suggest_hint(value, names, "");
    return refuse(error, "'%s' is not one of %s%s", value, list, hint);
}

static bool set_text(OptionSource *source, const Option *option, const char *value,
                     G_GNUC_UNUSED GError **error)
{
    char **text = field_of(source, option);
    g_free(*text);
    *text = g_strdup(value);
    return true;
}

static bool set_path(OptionSource *source, const Option *option, const char *value, GError **error)
{
    g_autofree char *path = source->folder ? g_canonicalize_filename(value, source->folder) : g_strdup(value);
    return set_text(source, option, path, error);
}

static bool set_verify(OptionSource *source, const Option *option, G_GNUC_UNUSED const char *value,
                       G_GNUC_UNUSED GError **error)
{
    source->options->verify = g_str_has_prefix(option->name, "no-") ? VERIFY_NEVER : VERIFY_REQUIRED;
    source->options->settings.no_nvcc = source->options->verify == VERIFY_NEVER;
    return true;
}

static bool set_jobs(OptionSource *source, G_GNUC_UNUSED const Option *option, const char *value,
                     GError **error)
{
    guint64 jobs = 0;
    if (!g_ascii_string_to_unsigned(value, 10, 1, MAX_JOBS, &jobs, NULL))
        return refuse(error, "'%s' is not a number from 1 to %d", value, MAX_JOBS);
    source->options->settings.jobs = (int)jobs;
    return true;
}

// As in a .gitignore file, a slash before its end ties a config file's pattern to that file's folder.
static char *anchored_pattern(const char *folder, const char *pattern)
{
    const bool negated = *pattern == '!';
    const char *slash = strchr(pattern, '/');
    if (!folder || !slash || !slash[1])
        return g_strdup(pattern);
    g_autofree char *real_folder = path_resolve(folder);
    GString *anchored = g_string_new(negated ? "!" : "");
    for (const char *at = real_folder; *at; at++)
        g_string_append_printf(anchored, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    g_string_append_printf(anchored, "/%s", pattern + negated + (pattern[negated] == '/'));
    return g_string_free(anchored, false);
}

static bool add_exclude(OptionSource *source, G_GNUC_UNUSED const Option *option, const char *value,
                        G_GNUC_UNUSED GError **error)
{
    g_ptr_array_add(source->options->settings.excludes, anchored_pattern(source->folder, value));
    return true;
}

static bool add_include_dir(OptionSource *source, G_GNUC_UNUSED const Option *option, const char *value,
                            G_GNUC_UNUSED GError **error)
{
    g_ptr_array_insert(source->options->settings.include_dirs, source->include_dirs++,
                       g_canonicalize_filename(value, source->folder));
    return true;
}

// A later definition of a name replaces an earlier one.
static bool add_define(OptionSource *source, G_GNUC_UNUSED const Option *option, const char *value,
                       GError **error)
{
    const size_t length = strspn(value, IDENTIFIER_LETTERS);
    if (!length || g_ascii_isdigit(*value) || !strchr("=(", value[length]) || strpbrk(value, "\r\n"))
        return refuse(error, "'%s' is neither NAME nor NAME=VALUE", value);
    GPtrArray *defines = source->options->settings.defines;
    for (guint i = defines->len; i-- > 0;) {
        const char *earlier = defines->pdata[i];
        if (strspn(earlier, IDENTIFIER_LETTERS) == length && strncmp(earlier, value, length) == 0)
            g_ptr_array_remove_index(defines, i);
    }
    g_ptr_array_add(defines, g_strdup(value));
    return true;
}

static bool add_architecture(OptionSource *source, G_GNUC_UNUSED const Option *option, const char *value,
                             GError **error)
{
    GPtrArray *architectures = source->options->settings.architectures;
    if (!source->has_architecture)
        g_ptr_array_set_size(architectures, 0);
    source->has_architecture = true;
    // Lists are copied from TORCH_CUDA_ARCH_LIST and CMake. The verifier knows which names this nvcc has.
    g_auto(GStrv) names =
        g_regex_split_simple("(?:\\+PTX|-real|-virtual)?(?:[;\\s]+|$)", value, G_REGEX_RAW, 0);
    for (char **name = names; *name; name++) {
        if (!g_regex_match_simple("^([\\w.]*\\d[\\w.]*|native|all|all-major|)$", *name, G_REGEX_RAW, 0))
            return refuse(error, "'%s' is not an architecture such as sm_75", *name);
        if (**name)
            g_ptr_array_add(architectures, g_strdup(*name));
    }
    return architectures->len || refuse(error, "the value is empty");
}

GPtrArray *option_rule_names(void)
{
    GPtrArray *names = g_ptr_array_new();
    for (RuleId id = 0; id < RULE_COUNT; id++)
        g_ptr_array_add(names, (char *)rule_get(id)->name);
    return names;
}

static bool add_rule(unsigned *rules, const char *name, GError **error)
{
    const RuleId id = rule_find(name);
    if (id != RULE_COUNT) {
        *rules |= 1u << id;
    } else if (strcmp(name, "legacy") == 0) {
        *rules |= 1u << RULE_LEGACY_SHUFFLE | 1u << RULE_LEGACY_VOTE | 1u << RULE_LEGACY_PTX;
    } else if (strcmp(name, "port") == 0) {
        for (RuleId one = 0; one < RULE_COUNT; one++)
            *rules |= (unsigned)is_port_rule(one) << one;
    } else if (strcmp(name, "all") == 0) {
        *rules = ALL_RULES;
    } else {
        g_autoptr(GPtrArray) names = option_rule_names();
        g_autofree char *hint = suggest_hint(name, names, "");
        return refuse(error, "there is no rule '%s'%s", name,
                      *hint ? hint : "; `shflsync explain` lists them");
    }
    return true;
}

static bool select_rule(OptionSource *source, G_GNUC_UNUSED const Option *option, const char *value,
                        GError **error)
{
    return add_rule(&source->selected, value, error);
}

static bool ignore_rule(OptionSource *source, G_GNUC_UNUSED const Option *option, const char *value,
                        GError **error)
{
    return add_rule(&source->ignored, value, error);
}

void option_source_finish(OptionSource *source)
{
    unsigned *enabled = &source->options->settings.enabled_rules;
    *enabled = (source->selected ? source->selected : *enabled) & ~source->ignored;
}

bool option_set(OptionSource *source, const Option *option, const char *value, GError **error)
{
    if (!(option->traits & OPTION_LIST))
        return *value ? option->set(source, option, value, error) : refuse(error, "the value is empty");
    g_auto(GStrv) items = g_strsplit(value, ",", -1);
    bool any = false;
    for (char **item = items; *item; item++) {
        if (!*g_strstrip(*item))
            continue;
        if (!option->set(source, option, *item, error))
            return false;
        any = true;
    }
    return any || refuse(error, "the value is empty");
}

const Option *option_find(const char *name)
{
    for (const Option *option = option_table; option->name; option++)
        if (strcmp(option->name, name) == 0)
            return option;
    return NULL;
}

enum {
    EDITING = COMMAND_FIX | COMMAND_DIFF | COMMAND_PATCH,
    JUDGING = EDITING | COMMAND_CHECK,
    ANALYSING = JUDGING | COMMAND_EXPLAIN,
    REPORTING = JUDGING | COMMAND_VERIFY,
    EVERY = ANALYSING | COMMAND_VERIFY,
    SETTING = OPTION_IN_CONFIG | OPTION_REPEATED,
};

#define AT(member) offsetof(Options, member)

// clang-format off
const Option option_table[] = {
    {"strict", 0, NULL, ANALYSING, SETTING, set_switch, AT(settings.strict),
     "assume less: take a ballot instead, or leave the site manual"},
    {"whole-warps", 0, NULL, ANALYSING, SETTING, set_switch, AT(settings.whole_warps),
     "take an unknown blockDim.x for a multiple of 32"},
    {"mask-params", 0, NULL, ANALYSING, SETTING, set_switch, AT(settings.mask_params),
     "give helpers without callers a defaulted mask parameter"},
    {"fallback", 0, "none|full|activemask", ANALYSING, SETTING, set_choice, AT(settings.fallback),
     "edit manual sites anyway, with this guessed mask (default: none)"},
    {"guard", 0, "block|inline|none", JUDGING, SETTING, set_choice, AT(settings.guard),
     "how the code keeps building before CUDA 9 (default: block)"},
    {"guard-header", 0, "PATH", JUDGING, SETTING, set_path, AT(settings.guard_header),
     "write the guard block once, in this header"},
    {"repair", 0, NULL, JUDGING, 0, set_switch, AT(settings.repair),
     "also mend wrong masks, missing __syncwarp and broken guards"},
    {"port", 0, NULL, JUDGING, SETTING, set_switch, AT(settings.port),
     "also edit build files, textures and removed calls, for today's toolkit"},
    {"select", 0, "RULES", JUDGING, SETTING | OPTION_LIST, select_rule, 0,
     "use only these rules; 'legacy', 'port' and 'all' stand for several"},
    {"ignore", 0, "RULES", JUDGING, SETTING | OPTION_LIST, ignore_rule, 0,
     "leave these rules out"},
    {"pedantic", 0, NULL, ANALYSING, SETTING, set_switch, AT(settings.pedantic),
     "also report masks that cannot be proved right"},
    {"deny-warnings", 0, NULL, REPORTING, OPTION_IN_CONFIG, set_switch, AT(deny_warnings),
     "exit with 1 if a warning is left"},
    {"staged", 0, NULL, COMMAND_CHECK, 0, set_switch, AT(settings.staged),
     "read git's index, not the work tree"},
    {"since", 0, "REV", COMMAND_CHECK, 0, set_text, AT(since),
     "report only what involves a line changed since REV"},
    {"against", 0, "REV", COMMAND_VERIFY, 0, set_text, AT(against),
     "compare the kernels' results with those at REV; blame only what REV lacks"},
    {"exclude", 0, "GLOB", EVERY, SETTING, add_exclude, 0,
     "pass over these files and folders, as .gitignore would"},
    {"include-dir", 'I', "DIR", EVERY, SETTING, add_include_dir, 0,
     "look for headers in DIR"},
    {"define", 'D', "NAME[=VALUE]", EVERY, SETTING, add_define, 0,
     "define a macro"},
    {"compile-commands", 'p', "PATH", EVERY, SETTING, set_path, AT(settings.compile_commands),
     "take -I and -D from this compile_commands.json, or its folder"},
    {"verify", 0, NULL, EDITING, 0, set_verify, 0,
     "compile and run the edits first, and fail if nvcc cannot run"},
    {"no-verify", 0, NULL, EDITING, 0, set_verify, 0,
     "do not run nvcc"},
    {"run", 0, NULL, COMMAND_CHECK, 0, set_switch, AT(run),
     "also compile the kernels, or take .ptx files, and run them on the CPU"},
    {"no-run", 0, NULL, EDITING | COMMAND_VERIFY, 0, set_switch, AT(settings.no_run),
     "compile, but do not run the kernels"},
    {"nvcc", 0, "PATH", REPORTING, OPTION_REPEATED, set_text, AT(settings.nvcc),
     "the nvcc to run (default: the one on PATH)"},
    {"arch", 0, "LIST", REPORTING, SETTING | OPTION_LIST, add_architecture, 0,
     "the architectures to compile for, such as sm_75,8.6 or native"},
    {"signoff", 's', NULL, COMMAND_PATCH, 0, set_switch, AT(signoff),
     "add a Signed-off-by line"},
    {"output", 'o', "FILE", COMMAND_CHECK | COMMAND_DIFF | COMMAND_PATCH, 0, set_text, AT(output),
     "write to FILE, not to standard output"},
    {"format", 0, "text|concise|json|sarif|github", REPORTING, 0, set_choice, AT(format),
     "how findings are reported (default: text)"},
    {"color", 0, "auto|always|never", EVERY, 0, set_choice, AT(colour),
     "when to use colour (default: on a terminal, unless NO_COLOR is set)"},
    {"verbose", 'v', NULL, REPORTING, 0, set_switch, AT(verbose),
     "list every site, kept ones too, and every error of nvcc"},
    {"quiet", 'q', NULL, EVERY, 0, set_switch, AT(quiet),
     "show no progress and no summary line"},
    {"jobs", 'j', "N", EVERY, 0, set_jobs, 0,
     "run N jobs at once (default: one for each core)"},
    {"config", 0, "FILE", EVERY, OPTION_REPEATED, set_text, AT(config),
     "read this file, not the nearest .shflsync.ini"},
    {"no-config", 0, NULL, EVERY, OPTION_REPEATED, set_switch, AT(no_config),
     "read no .shflsync.ini"},
    {"help", 'h', NULL, EVERY, 0, set_switch, AT(help),
     "show this help"},
    {0},
};
// clang-format on
