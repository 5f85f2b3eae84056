#include "tools/cli/report.h"

#include "merge/base/names.h"

#include <inttypes.h>
#include <stdio.h>

enum { BAR_WIDTH = 10, EIGHTHS = 8 };

ShortText percent_text(double share)
{
    const double rounding = 1e-9;
    ShortText text;
    if (share > 0 && share < 0.0005)
        g_strlcpy(text.text, "<0.1%", sizeof text.text);
    else
        g_snprintf(text.text, sizeof text.text, "%.1f%%",
                   100 * (share < 1 - rounding ? MIN(share, 0.999) : 1));
    return text;
}

char *report_join(const json_t *texts)
{
    GString *joined = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(texts); i++)
        g_string_append_printf(joined, "%s%s", i ? ", " : "",
                               json_string_value(json_array_get(texts, i)));
    return g_string_free(joined, FALSE);
}

static void share_cell(Table *table, double share, bool with_bar)
{
    static const char *const blocks[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    g_autoptr(GString) bar = g_string_new(with_bar ? " " : "");
    const int filled = (int)(share * (BAR_WIDTH * EIGHTHS) + 0.5);
    for (int i = 0; with_bar && i < BAR_WIDTH; i++)
        g_string_append(bar, blocks[CLAMP(filled - i * EIGHTHS, 0, EIGHTHS)]);
    table_cell(table, "%s%s", percent_text(share).text, bar->str);
}

static const json_t *value_at(const json_t *row, const char *key)
{
    static const char *const places[] = {"source", "file", "object"};
    for (size_t i = 0; g_str_equal(key, "place") && i < G_N_ELEMENTS(places); i++)
        if (json_text_at(row, places[i]))
            return json_object_get(row, places[i]);
    const json_t *value = json_object_get(row, key);
    return json_is_null(value) ? NULL : value;
}

// What lies below the working directory is named from there on. Under a prefix, an object's name is
// its absolute path without the first slash.
static const char *from_here(const char *path)
{
    g_autofree char *here = g_get_current_dir();
    const char *below = path_below(path, here + (*path != '/' && here[1]));
    return below ? below : path;
}

static void fill_cell(Table *table, const json_t *row, const char *key)
{
    static const char *const paths[] = {"place", "object", "first", NULL};
    const json_t *value = value_at(row, key);
    g_autofree char *joined = report_join(value);
    g_autofree char *path = json_is_string(value) && g_strv_contains(paths, key)
                                ? name_unmangled_path(json_string_value(value))
                                : NULL;
    if (g_str_equal(key, "place") && json_text_at(row, "source"))
        table_cell(table, "%s:%" PRIu64, from_here(json_text_at(row, "source")),
                   json_count_at(row, "line"));
    else if (path)
        table_cell(table, "%s", from_here(path));
    else if (json_is_integer(value))
        table_cell(table, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value) && g_str_has_prefix(key, "seconds"))
        table_cell(table, g_str_has_suffix(key, "change") ? "%+.2f" : "%.2f",
                   json_real_value(value));
    else if (json_is_real(value))
        share_cell(table, json_real_value(value), g_str_equal(key, "share") && output_has_colour());
    else if (json_is_string(value))
        table_cell(table, "%s", json_string_value(value));
    else
        table_cell(table, "%s", *joined ? joined : "-");
}

json_t *report_first_rows(const json_t *rows, uint64_t top)
{
    json_t *first = json_array();
    for (size_t i = 0; i < MIN(top, json_array_size(rows)); i++)
        json_array_append(first, json_array_get(rows, i));
    return first;
}

static bool column_is_empty(const json_t *rows, const char *key)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (value_at(json_array_get(rows, i), key))
            return false;
    return true;
}

void report_list(const char *title, const json_t *rows, uint64_t total, const char *columns)
{
    const size_t count = json_array_size(rows);
    if (count == 0)
        return;
    g_auto(GStrv) parts = g_strsplit_set(columns, "=\t", -1);
    g_autoptr(GString) headings = g_string_new(NULL);
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    for (char **part = parts; *part; part += 2) {
        if (!column_is_empty(rows, part[1])) {
            g_string_append_printf(headings, "%s%s", keys->len ? "\t" : "", part[0]);
            g_ptr_array_add(keys, part[1]);
        }
    }
    g_autoptr(Table) table = table_new(headings->str);
    for (size_t i = 0; i < count; i++)
        FOR_EACH (const char, key, keys)
            fill_cell(table, json_array_get(rows, i), key);
    if (title)
        printf(output_has_colour() ? "\n\033[36m%s\033[0m\n" : "\n%s\n", title);
    table_print(table);
    if (total > count)
        print_line("and %" PRIu64 " more", total - count);
}
