#include "tools/cli/status_text.h"

#include "tools/cli/output.h"

#include <inttypes.h>

char *status_counts_text(const json_t *status)
{
    const uint64_t runs = json_count_at(status, "runs");
    const uint64_t objects = json_count_at(status, "objects") + json_count_at(status, "outdated");
    if (json_count_at(status, "builds") == 0)
        return g_strdup("no counts yet");
    return g_strdup_printf(
        "%" PRIu64 " run%s in %" PRIu64 " object%s, the last %s", runs, plural(runs), objects,
        plural(objects),
        age_text((int64_t)json_count_at(status, "last_dump") * NS_PER_SECOND).text);
}

static void add_section(Table *table, const char *glob, json_t *section)
{
    const char *key;
    const json_t *value;
    json_object_foreach (section, key, value) {
        table_cell(table, "%s", glob);
        table_cell(table, "%s", key);
        table_cell(table, "%s", json_string_value(value));
    }
}

void print_settings(const json_t *settings)
{
    g_autoptr(Table) table = table_new("objects\tsetting\tvalue");
    add_section(table, "*", json_object_get(settings, "all"));
    const char *glob;
    json_t *section;
    json_object_foreach (json_object_get(settings, "globs"), glob, section)
        add_section(table, glob, section);
    table_print(table);
}
