// Help is made from the tables of commands and options, so it cannot fall behind them.
#include "tool/help.h"

#include "tool/config.h"

enum { HELP_WIDTH = 80, OPTION_COLUMN = 26 };

static void add_title(Page *page, const char *title)
{
    page_newline(page);
    page_add(page, STYLE_BOLD, "%s", title);
    page_newline(page);
}

static void add_exit_statuses(Page *page)
{
    add_title(page, "Exit status:");
    g_string_append(page->text, "  0  nothing is left to do\n"
                                "  1  errors or sites to migrate remain\n"
                                "  2  wrong usage, or a file could not be read or written\n"
                                "  3  nvcc or the trial run rejected the code\n");
}

void help_overview(Channel stream)
{
    g_auto(Page) page = console_page(stream);
    page_add(&page, STYLE_BOLD, "Usage:");
    g_string_append(page.text, " shflsync COMMAND [OPTION...] [PATH...]\n\n");
    page_wrap(&page, "",
              "Migrates CUDA code from the legacy warp shuffles and votes to the _sync forms, working out "
              "the mask of each, and audits masks that were written by hand.",
              HELP_WIDTH);
    add_title(&page, "Commands:");
    for (const Command *const *command = all_commands; *command; command++)
        g_string_append_printf(page.text, "  %-9s%s\n", (*command)->name, (*command)->summary);
    add_title(&page, "Options:");
    g_string_append(page.text, "  -h, --help     show this help, or after a command its options\n"
                               "  -V, --version  show the version\n");
    add_exit_statuses(&page);
    g_string_append(page.text, "\nStart with `shflsync check .`; `man shflsync` has the rest.\n");
    console_write(stream, page.text);
}

static void add_option(Page *page, const Option *option)
{
    g_autoptr(GString) usage = g_string_new("      ");
    if (option->letter)
        g_string_printf(usage, "  -%c, ", option->letter);
    g_string_append_printf(usage, "--%s", option->name);
    if (option->value)
        g_string_append_printf(usage, "=%s", option->value);
    if (usage->len + 2 > OPTION_COLUMN) {
        g_string_append_printf(page->text, "%s\n", usage->str);
        g_string_truncate(usage, 0);
    }
    g_autofree char *padded = g_strdup_printf("%-*s", OPTION_COLUMN, usage->str);
    page_wrap(page, padded, option->help, HELP_WIDTH);
}

void help_command(const Command *command)
{
    g_auto(Page) page = console_page(CHANNEL_OUT);
    page_add(&page, STYLE_BOLD, "Usage:");
    g_string_append_printf(page.text, " shflsync %s [OPTION...] %s\n\n", command->name, command->operands);
    page_wrap(&page, "", command->description, HELP_WIDTH);
    add_title(&page, "Examples:");
    g_string_append(page.text, command->examples);
    add_title(&page, "Options:");
    for (const Option *option = option_table; option->name; option++)
        if (option->commands & command->id)
            add_option(&page, option);
    page_newline(&page);
    page_wrap(&page, "",
              "Flags win over " CONFIG_NAME ". A switch that is set there is undone by its --no- form, such "
              "as --no-strict.",
              HELP_WIDTH);
    add_exit_statuses(&page);
    console_write(CHANNEL_OUT, page.text);
}

void help_version(void)
{
    g_autoptr(GString) line = g_string_new("shflsync " SHFLSYNC_VERSION "\n");
    console_write(CHANNEL_OUT, line);
}
