#include "tools/help.h"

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

void help_print_overview(FILE *out)
{
    fputs("usage: gcdafs COMMAND [ARGUMENT...]\n\n"
          "A filesystem for GCC's and clang's profile directory. It merges concurrent runs\n"
          "in memory, loses none of them, and keeps snapshots.\n\n",
          out);
    for (const Command *const *command = commands; *command; command++)
        fprintf(out, "  %-11s%s\n", (*command)->name, (*command)->summary);
    fputs("\n'gcdafs COMMAND --help' describes one command; 'gcdafs --version' prints the\n"
          "version. Exit status: 0 fine, 1 failed or found something, 2 wrong usage.\n",
          out);
}

void help_print_usage(FILE *out, const Command *command)
{
    fprintf(out, "usage: gcdafs %s%s %s\n", command->name, command->options ? " [OPTION...]" : "",
            command->operands);
}

void help_print_command(const Command *command)
{
    help_print_usage(stdout, command);
    printf("\n%c%s.\n", g_ascii_toupper(*command->summary), command->summary + 1);
    g_auto(GStrv) paragraphs = g_strsplit(command->details ? command->details : "", "\n\n", -1);
    for (char **paragraph = paragraphs; *paragraph; paragraph++) {
        putchar('\n');
        if (**paragraph == ' ') // an example or a table
            puts(*paragraph);
        else
            print_wrapped(*paragraph, 0);
    }
    if (command->options)
        putchar('\n');
    for (const Option *option = command->options; option && option->name; option++) {
        g_autofree char *letter =
            option->letter ? g_strdup_printf("-%c,", option->letter) : g_strdup("");
        const int used =
            printf("  %-4s--%s %s", letter, option->name, option->value ? option->value : "");
        if (used >= OPTION_WIDTH)
            putchar('\n');
        printf("%*s", used >= OPTION_WIDTH ? OPTION_WIDTH : OPTION_WIDTH - used, "");
        print_wrapped(option->help, OPTION_WIDTH);
    }
}
