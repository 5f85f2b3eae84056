#include "tools/cli/output.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct Table {
    GStrv headings;
    guint columns;
    GPtrArray *cells; // the headings first
};

static char *G_GNUC_PRINTF(1, 0) format_printable(const char *format, va_list values)
{
    g_autofree char *text = g_strdup_vprintf(format, values);
    return printable(text);
}

void print_line(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *line = format_printable(format, values);
    va_end(values);
    puts(line);
}

void print_json(const json_t *json)
{
    json_dumpf(json, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
    putchar('\n');
}

void print_answer(const Arguments *arguments, const json_t *json, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *line = format_printable(format, values);
    va_end(values);
    if (option_given(arguments, "json"))
        print_json(json);
    else
        puts(line);
}

bool output_has_colour(void)
{
    const char *refused = getenv("NO_COLOR");
    return isatty(STDOUT_FILENO) && !(refused && *refused);
}

ShortText size_text(uint64_t bytes)
{
    static const char prefixes[] = "kMGTPE";
    ShortText text;
    g_snprintf(text.text, sizeof text.text, "%" PRIu64 " B", bytes);
    double scaled = (double)bytes;
    for (const char *prefix = prefixes; scaled >= 1000; prefix++) {
        scaled /= 1000;
        g_snprintf(text.text, sizeof text.text, "%.1f %cB", scaled, *prefix);
    }
    return text;
}

Table *table_new(const char *headings)
{
    Table *table = g_new(Table, 1);
    table->headings = g_strsplit(headings, "\t", -1);
    table->columns = g_strv_length(table->headings);
    table->cells = g_ptr_array_new_with_free_func(g_free);
    for (char **heading = table->headings; *heading; heading++)
        g_ptr_array_add(table->cells, g_ascii_strup(*heading + (**heading == '>'), -1));
    return table;
}

void table_free(Table *table)
{
    g_strfreev(table->headings);
    g_ptr_array_unref(table->cells);
    g_free(table);
}

void table_cell(Table *table, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_ptr_array_add(table->cells, format_printable(format, values));
    va_end(values);
}

static int display_width(const char *text)
{
    int width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        const gunichar character = g_utf8_get_char(text);
        width += g_unichar_iszerowidth(character) ? 0 : 1 + (g_unichar_iswide(character) != 0);
    }
    return width;
}

void table_print(const Table *table)
{
    g_autofree int *widths = g_new0(int, table->columns);
    for (guint i = 0; i < table->cells->len; i++)
        widths[i % table->columns] =
            MAX(widths[i % table->columns], display_width(table->cells->pdata[i]));

    g_autoptr(GString) line = g_string_new(NULL);
    for (guint row = 0; row + table->columns <= table->cells->len; row += table->columns) {
        g_string_truncate(line, 0);
        for (guint column = 0; column < table->columns; column++) {
            const char *cell = table->cells->pdata[row + column];
            const int gap = widths[column] - display_width(cell);
            const int before = *table->headings[column] == '>' ? gap : 0;
            g_string_append_printf(line, "%*s%s%*s", before, "", cell, gap - before + 2, "");
        }
        if (*g_strchomp(line->str) || row > 0)
            printf(row == 0 && output_has_colour() ? "\033[1m%s\033[0m\n" : "%s\n", line->str);
    }
}
