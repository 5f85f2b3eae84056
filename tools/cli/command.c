#include "tools/cli/command.h"

#include "tools/cli/help.h"

#include <getopt.h>
#include <stdio.h>

enum { FIRST_LONG_ONLY = 256 };

int usage_error(const Command *command, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *message = g_strdup_vprintf(format, values);
    va_end(values);
    say("%s", message);
    help_print_usage(stderr, command);
    fprintf(stderr, "See 'gcdafs %s --help'.\n", command->name);
    return EXIT_USAGE;
}

static int code_of(const Command *command, const Option *option)
{
    return option->letter ? option->letter : FIRST_LONG_ONLY + (int)(option - command->options);
}

static const Option *option_with_code(const Command *command, int code)
{
    for (const Option *option = command->options; option && option->name; option++)
        if (code_of(command, option) == code)
            return option;
    return NULL;
}

static void describe_options(const Command *command, GArray *longs, GString *letters)
{
    const struct option help = {"help", no_argument, NULL, 'h'};
    g_array_append_val(longs, help);
    for (const Option *option = command->options; option && option->name; option++) {
        const struct option entry = {option->name, option->value ? required_argument : no_argument,
                                     NULL, code_of(command, option)};
        g_array_append_val(longs, entry);
        if (option->letter)
            g_string_append_printf(letters, "%c%s", option->letter, option->value ? ":" : "");
    }
}

static bool takes_command(const Command *command)
{
    return strstr(command->operands, " -- ") != NULL;
}

// `rest` starts with the option that was typed.
static int refuse_option(const Command *command, int code, char **rest)
{
    const Option *meant = option_with_code(command, optopt);
    if (meant && code == ':')
        return usage_error(command, "--%s needs a value: %s", meant->name, meant->value);
    if (meant)
        return usage_error(command, "--%s takes no value", meant->name);
    const char *advice = takes_command(command) && !g_strv_contains((const char **)rest, "--")
                             ? "; put -- before the command"
                             : "";
    return optopt ? usage_error(command, "unknown option '-%c'%s", optopt, advice)
                  : usage_error(command, "unknown option '%s'%s", *rest, advice);
}

int command_main(const Command *command, int argc, char **argv)
{
    g_autoptr(GArray) longs = g_array_new(TRUE, TRUE, sizeof(struct option));
    g_autoptr(GString) letters = g_string_new(":h");
    describe_options(command, longs, letters);

    g_autoptr(GPtrArray) given = g_ptr_array_new();
    for (int code;
         (code = getopt_long(argc, argv, letters->str, (void *)longs->data, NULL)) >= 0;) {
        if (code == 'h') {
            help_print_command(command);
            return EXIT_FINE;
        }
        const Option *option = option_with_code(command, code);
        if (!option)
            return refuse_option(command, code, argv + optind - 1);
        const char *value = option->value ? optarg : "";
        const char *earlier = option_value(&(Arguments){command, given}, option->name);
        if (earlier && option->repetition == GIVEN_ONCE && !g_str_equal(earlier, value))
            return usage_error(command, "--%s takes one value, but was given '%s' and '%s'",
                               option->name, earlier, value);
        g_ptr_array_add(given, (char *)option->name);
        g_ptr_array_add(given, (char *)value);
    }

    const Arguments arguments = {command, given, argv + optind, argc - optind};
    if (arguments.operand_count < command->fewest)
        return usage_error(command, "%s needs %s", command->name, command->operands);
    if (arguments.operand_count > command->most)
        return usage_error(command, "unexpected argument '%s'", arguments.operands[command->most]);
    // In a script, that is what a variable without a value gives.
    for (int i = 0; i < (takes_command(command) ? 1 : (int)arguments.operand_count); i++)
        if (!*arguments.operands[i])
            return usage_error(command, "an argument is empty; %s needs %s", command->name,
                               command->operands);
    return command->run(&arguments);
}

GPtrArray *option_values(const Arguments *arguments, const char *name)
{
    GPtrArray *values = g_ptr_array_new();
    for (guint i = 0; i < arguments->given->len; i += 2)
        if (g_str_equal(arguments->given->pdata[i], name))
            g_ptr_array_add(values, arguments->given->pdata[i + 1]);
    return values;
}

const char *option_value(const Arguments *arguments, const char *name)
{
    for (guint i = 0; i < arguments->given->len; i += 2)
        if (g_str_equal(arguments->given->pdata[i], name))
            return arguments->given->pdata[i + 1];
    return NULL;
}

bool option_number(const Arguments *arguments, const char *name, uint64_t *number)
{
    const char *text = option_value(arguments, name);
    guint64 parsed = *number;
    if (text && !g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT, &parsed, NULL)) {
        usage_error(arguments->command, "--%s takes a whole number, not '%s'", name, text);
        return false;
    }
    *number = parsed;
    return true;
}

bool option_percent(const Arguments *arguments, const char *name, double *percent)
{
    const char *text = option_value(arguments, name);
    if (!text)
        return true;
    char *end = NULL;
    *percent = g_ascii_strtod(text, &end);
    if (g_ascii_isdigit(*text) && *percent <= 100 && (!*end || g_str_equal(end, "%")))
        return true;
    usage_error(arguments->command, "--%s takes a percentage from 0 to 100, such as 82.5, not '%s'",
                name, text);
    return false;
}
