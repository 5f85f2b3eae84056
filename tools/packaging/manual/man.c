#include "tools/cli/help.h"
#include "tools/packaging/manual/formats.h"

// Lines of text that roff prints as typed, so that they can be pasted into a shell.
static void add_text(GString *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        if (*at == '.' && (at == text || at[-1] == '\n'))
            g_string_append(out, "\\&");
        const char *escape = *at == '\\'   ? "\\e"
                             : *at == '-'  ? "\\-"
                             : *at == '\'' ? "\\(aq"
                                           : NULL;
        g_string_append_len(out, escape ? escape : at, escape ? -1 : 1);
    }
    g_string_append_c(out, '\n');
}

static void add_heading(GString *out, const char *name, const char *summary, const char *synopsis)
{
    g_autofree char *title = g_ascii_strup(name, -1);
    g_string_append_printf(out, ".TH %s 1 \"\" \"gcdafs " GCDAFS_VERSION "\"\n.nh\n.ad l\n", title);
    g_string_append_printf(out, ".SH NAME\n%s \\- ", name);
    add_text(out, summary);
    g_string_append(out, ".SH SYNOPSIS\n");
    add_text(out, synopsis);
}

static void add_description(GString *out, const char *text)
{
    g_string_append(out, ".SH DESCRIPTION\n");
    g_auto(GStrv) paragraphs = help_paragraphs(text);
    for (char **paragraph = paragraphs; *paragraph; paragraph++) {
        const bool verbatim = help_is_verbatim(*paragraph);
        g_string_append(out, verbatim ? ".PP\n.EX\n" : ".PP\n");
        add_text(out, *paragraph);
        g_string_append(out, verbatim ? ".EE\n" : "");
    }
}

void man_overview(GString *out)
{
    add_heading(out, "gcdafs", "collect, merge and keep coverage and PGO profiles", HELP_SYNOPSIS);
    add_description(out, HELP_PURPOSE "\n\n" HELP_WORDS);
    g_string_append(out, ".SH COMMANDS\n");
    for (const CommandGroup *group = command_groups; group->title; group++) {
        g_string_append_printf(out, ".SS %s\n", group->title);
        for (const Command *const *command = group->commands; *command; command++) {
            g_string_append_printf(out, ".TP\n.BR gcdafs\\-%s (1)\n", (*command)->name);
            add_text(out, (*command)->summary);
        }
    }
    g_string_append(out, ".SH EXIT STATUS\n" HELP_EXIT_STATUS "\n"
                         ".SH SEE ALSO\n.BR gcc (1),\n.BR gcov (1)\n");
}

void man_command(GString *out, const Command *command)
{
    g_autofree char *name = g_strconcat("gcdafs-", command->name, NULL);
    g_autofree char *synopsis = help_synopsis(command);
    g_autofree char *description = help_description(command);
    add_heading(out, name, command->summary, synopsis);
    add_description(out, description);
    if (command->options)
        g_string_append(out, ".SH OPTIONS\n");
    for (const Option *option = command->options; option && option->name; option++) {
        g_autofree char *spelling = help_option(option);
        g_string_append(out, ".TP\n.B ");
        add_text(out, spelling);
        g_autofree char *effect = help_effect(option);
        add_text(out, effect);
    }
    g_string_append(out, ".SH SEE ALSO\n.BR gcdafs (1)\n");
}
