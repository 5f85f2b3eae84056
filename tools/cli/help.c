#include "tools/cli/help.h"

enum { WIDTH = 80, OPTION_WIDTH = 26 };

// Fills lines with the words of `text`, given that the first starts at column `indent`.
static void print_wrapped(const char *text, int indent)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    int column = indent;
    for (char **word = words; *word; word++) {
        if (column > indent && column + 1 + (int)strlen(*word) > WIDTH)
            column = printf("\n%*s", indent, "") - 1;
        column += printf("%s%s", column > indent ? " " : "", *word);
    }
    putchar('\n');
}

char *help_synopsis(const Command *command)
{
    return g_strdup_printf("gcdafs %s%s %s", command->name, command->options ? " [OPTION...]" : "",
                           command->operands);
}

char *help_description(const Command *command)
{
    return g_strdup_printf("%c%s.%s%s", g_ascii_toupper(*command->summary), command->summary + 1,
                           command->details ? "\n\n" : "",
                           command->details ? command->details : "");
}

char *help_option(const Option *option)
{
    const char letter[] = {'-', option->letter, ',', ' ', '\0'};
    return g_strconcat(option->letter ? letter : "", "--", option->name, option->value ? " " : NULL,
                       option->value, NULL);
}

char *help_effect(const Option *option)
{
    return g_strconcat(option->help, option->repetition == ADDS_UP ? "; may be repeated" : NULL,
                       NULL);
}

char **help_paragraphs(const char *text)
{
    return g_strsplit(text, "\n\n", -1);
}

void help_print_overview(FILE *out)
{
    fputs("usage: " HELP_SYNOPSIS "\n\n" HELP_PURPOSE "\n", out);
    for (const CommandGroup *group = command_groups; group->title; group++) {
        fprintf(out, "\n%s:\n", group->title);
        for (const Command *const *command = group->commands; *command; command++)
            fprintf(out, "  %-11s%s\n", (*command)->name, (*command)->summary);
    }
    fputs("\n" HELP_WORDS
          "\n\n'gcdafs COMMAND --help' describes one command; 'gcdafs --version' prints the\n"
          "version. Exit status: " HELP_EXIT_STATUS "\n",
          out);
}

void help_print_usage(FILE *out, const Command *command)
{
    g_autofree char *synopsis = help_synopsis(command);
    fprintf(out, "usage: %s\n", synopsis);
}

void help_print_command(const Command *command)
{
    help_print_usage(stdout, command);
    g_autofree char *description = help_description(command);
    g_auto(GStrv) paragraphs = help_paragraphs(description);
    for (char **paragraph = paragraphs; *paragraph; paragraph++) {
        putchar('\n');
        if (help_is_verbatim(*paragraph))
            puts(*paragraph);
        else
            print_wrapped(*paragraph, 0);
    }
    if (command->options)
        putchar('\n');
    for (const Option *option = command->options; option && option->name; option++) {
        g_autofree char *spelling = help_option(option);
        const int used = printf("  %s%s ", option->letter ? "" : "    ", spelling);
        if (used > OPTION_WIDTH)
            putchar('\n');
        printf("%*s", used > OPTION_WIDTH ? OPTION_WIDTH : OPTION_WIDTH - used, "");
        g_autofree char *effect = help_effect(option);
        print_wrapped(effect, OPTION_WIDTH);
    }
}
