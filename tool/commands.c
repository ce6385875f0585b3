// Picks the command, has its options read, and runs it.
#include "tool/commands.h"

#include "tool/arguments.h"
#include "tool/help.h"
#include "tool/suggest.h"

#include <string.h>

const Command *const all_commands[] = {&check_command,  &fix_command,     &diff_command, &patch_command,
                                       &verify_command, &explain_command, NULL};

// NULL after a message.
static const Command *find_command(const char *name)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const Command *const *command = all_commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        g_ptr_array_add(names, (char *)(*command)->name);
    }
    g_ptr_array_add(names, "--help");
    g_ptr_array_add(names, "--version");
    g_autofree char *hint = suggest_hint(name, names, "");
    if (*hint)
        console_error("there is no command '%s'%s", name, hint);
    else if (*name == '-' || g_file_test(name, G_FILE_TEST_EXISTS))
        console_error("a command comes first, as in `shflsync check %s`", name);
    else
        console_error("there is no command '%s'; `shflsync --help` lists them", name);
    return NULL;
}

static Status run_command(const Command *command, int argc, char **argv)
{
    g_auto(Options) options;
    options_init(&options);
    g_autoptr(GError) error = NULL;
    if (!arguments_read(command, argc, argv, &options, &error)) {
        console_error("%s", error->message);
        return STATUS_TROUBLE;
    }
    console_configure(options.colour, options.quiet);
    if (!options.help)
        return command->run(&options);
    help_command(command);
    return STATUS_DONE;
}

static Status dispatch(int argc, char **argv)
{
    if (argc < 2) {
        help_overview(CHANNEL_ERR);
        return STATUS_TROUBLE;
    }
    if (g_strv_contains((const char *[]){"--version", "-V", NULL}, argv[1])) {
        help_version();
        return STATUS_DONE;
    }
    const bool wants_help = g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[1]);
    if (wants_help && argc == 2) {
        help_overview(CHANNEL_OUT);
        return STATUS_DONE;
    }
    const Command *command = find_command(argv[wants_help ? 2 : 1]);
    if (!command)
        return STATUS_TROUBLE;
    if (!wants_help)
        return run_command(command, argc - 1, argv + 1);
    help_command(command);
    return STATUS_DONE;
}

Status run_command_line(int argc, char **argv)
{
    const Status status = dispatch(argc, argv);
    return console_close() ? status : STATUS_TROUBLE;
}
