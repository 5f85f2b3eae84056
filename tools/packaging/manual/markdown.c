#include "tools/cli/help.h"
#include "tools/packaging/manual/formats.h"

static void add_text(GString *out, const char *text, const char *ending)
{
    for (const char *at = text; *at; at++)
        g_string_append_printf(out, "%s%c", strchr("\\`*<|$", *at) ? "\\" : "", *at);
    g_string_append(out, ending);
}

static void add_command(GString *out, const Command *command)
{
    g_autofree char *synopsis = help_synopsis(command);
    g_autofree char *description = help_description(command);
    g_string_append_printf(out, "\n## %s\n\n    %s\n", command->name, synopsis);
    g_auto(GStrv) paragraphs = help_paragraphs(description);
    for (char **paragraph = paragraphs; *paragraph; paragraph++) {
        g_string_append_c(out, '\n');
        if (help_is_verbatim(*paragraph))
            g_string_append_printf(out, "```\n%s\n```\n", *paragraph);
        else
            add_text(out, *paragraph, "\n");
    }
    if (command->options)
        g_string_append(out, "\n| option | effect |\n|---|---|\n");
    for (const Option *option = command->options; option && option->name; option++) {
        g_autofree char *spelled = help_option(option);
        g_autoptr(GString) spelling = g_string_new(spelled);
        g_string_replace(spelling, "|", "\\|", 0);
        g_string_append_printf(out, "| `%s` | ", spelling->str);
        g_autofree char *effect = help_effect(option);
        add_text(out, effect, " |\n");
    }
}

void markdown_reference(GString *out)
{
    g_string_append(out, "<!-- Written by `tools/dev docs` from tools/commands/. -->\n"
                         "# Commands\n\n"
                         "`gcdafs COMMAND --help` and `man gcdafs-COMMAND` give the same text.\n"
                         "Exit status: " HELP_EXIT_STATUS "\n\n" HELP_WORDS
                         " The [glossary](glossary.md) has the other words.\n");
    for (const CommandGroup *group = command_groups; group->title; group++) {
        g_string_append_printf(out, "\n| %s | |\n|---|---|\n", group->title);
        for (const Command *const *command = group->commands; *command; command++) {
            g_string_append_printf(out, "| [%s](#%s) | ", (*command)->name, (*command)->name);
            add_text(out, (*command)->summary, " |\n");
        }
    }
    for (const Command *const *command = commands; *command; command++)
        add_command(out, *command);
}
