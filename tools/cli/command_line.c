#include "tools/cli/command_line.h"

#include "fs/base/log.h"

static char *quote(const char *word)
{
    if (*word && !word[strspn(word, SHELL_PLAIN_CHARACTERS)])
        return g_strdup(word);
    g_autofree char *shown = printable(word);
    if (g_str_equal(shown, word))
        return g_shell_quote(word);
    // Only this kind of quotes can spell a control character without holding it.
    g_autofree char *escaped = g_strescape(word, NULL);
    g_auto(GStrv) parts = g_strsplit(escaped, "'", -1);
    g_autofree char *joined = g_strjoinv("\\'", parts);
    return g_strdup_printf("$'%s'", joined);
}

void command_line_add(GString *line, const char *format, ...)
{
    if (!line)
        return;
    va_list values;
    va_start(values, format);
    g_autofree char *word = g_strdup_vprintf(format, values);
    va_end(values);
    g_autofree char *quoted = quote(word);
    g_string_append_printf(line, " %s", quoted);
}
