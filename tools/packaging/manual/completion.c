// The table that completion.bash reads.
#include "tools/packaging/manual/formats.h"

static void add_word(GString *out, const char *dashes, const char *name, const Option *option)
{
    g_string_append_printf(out, " %s%s%s%s", dashes, name, option->value ? ":" : "",
                           option->value ? option->value : "");
}

void bash_completion(GString *out)
{
    g_string_append(out, "\ndeclare -gA _gcdafs_operands _gcdafs_options\n");
    for (const Command *const *command = commands; *command; command++) {
        g_autoptr(GString) words = g_string_new("--help");
        for (const Option *option = (*command)->options; option && option->name; option++) {
            add_word(words, "--", option->name, option);
            if (option->letter)
                add_word(words, "-", (char[]){option->letter, '\0'}, option);
        }
        g_autofree char *operands = g_shell_quote((*command)->operands);
        g_autofree char *options = g_shell_quote(words->str);
        g_string_append_printf(out, "_gcdafs_operands[%s]=%s\n_gcdafs_options[%s]=%s\n",
                               (*command)->name, operands, (*command)->name, options);
    }
}
