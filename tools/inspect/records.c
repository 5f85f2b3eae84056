#include "tools/inspect/records.h"

#include "tools/cli/report.h"

#include <inttypes.h>
#include <stdio.h>

enum { LINE_WIDTH = 100, KIND_WIDTH = 16 };

static json_t *site_json(const ValueList *list)
{
    json_t *values = json_array();
    for (uint32_t i = 0; i < list->length; i++)
        json_array_append_new(values,
                              json_pack("{sI so}", "value", (json_int_t)list->pairs[i].value,
                                        "count", json_count(list->pairs[i].count)));
    return json_pack("{so sb so}", "total", json_count(list->total), "lossy", list->lossy, "values",
                     values);
}

static void add_figure(size_t item, const char *name, uint64_t value, void *items)
{
    if (item == json_array_size(items))
        json_array_append_new(items, json_object());
    json_object_set_new(json_array_get(items, item), name, json_count(value));
}

static json_t *counters_json(const Tally *tally, uint32_t index)
{
    static const ValueList empty;
    const Record record = tally->layout->records[index];
    const Block block = tally->blocks[index];
    json_t *counters = json_array();
    if (record.kind == KIND_SUMMARY) {
        tally->layout->dialect->summary->each_figure(block.counters, add_figure, counters);
        return counters;
    }
    for (uint32_t i = 0; i < record.size; i++) {
        if (kinds[record.kind].rule == RULE_VALUES)
            json_array_append_new(counters, site_json(block.lists ? &block.lists[i] : &empty));
        else
            json_array_append_new(counters,
                                  json_integer(block.counters ? (json_int_t)block.counters[i] : 0));
    }
    return counters;
}

static json_t *range_json(const Tally *tally, RecordRange range)
{
    json_t *records = json_object();
    for (uint32_t r = range.first; r < range.first + range.count; r++)
        json_object_set_new(records, kinds[tally->layout->records[r].kind].name,
                            counters_json(tally, r));
    return records;
}

static json_t *function_json(Reading *reading, const Tally *tally, const Function *function)
{
    if (function->placeholder)
        return json_pack("{sb}", "placeholder", true);
    json_t *records = range_json(tally, function_records(function));
    json_t *json = reading_function_json(reading, function);
    json_object_del(json, "object");
    if (layout_is_module(tally->layout)) {
        g_autofree char *hash = g_strdup_printf("0x%016" PRIx64, module_function_hash(function));
        json_object_update_new(json, json_pack("{ss so}", "hash", hash, "records", records));
        return json;
    }
    json_object_update_new(json, json_pack("{so so so}", "line_checksum",
                                           json_count(function->line_checksum), "cfg_checksum",
                                           json_count(function->cfg_checksum), "records", records));
    return json;
}

// A module's call targets are the keys of its functions.
static void name_targets(const Layout *layout, const json_t *functions)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (uint32_t f = 0; f < layout->function_count; f++)
        g_hash_table_insert(names, &layout->functions[f].key,
                            json_object_get(json_array_get(functions, f), "function"));
    for (uint32_t f = 0; f < layout->function_count; f++) {
        const json_t *sites =
            json_object_get(json_object_get(json_array_get(functions, f), "records"),
                            kinds[KIND_INDIRECT_CALL].name);
        for (size_t site = 0; site < json_array_size(sites); site++) {
            size_t i;
            json_t *pair;
            json_array_foreach (json_object_get(json_array_get(sites, site), "values"), i, pair) {
                const json_int_t key = json_integer_value(json_object_get(pair, "value"));
                json_t *name = g_hash_table_lookup(names, &key);
                json_object_set_new(pair, "function", name ? json_incref(name) : json_string("?"));
            }
        }
    }
}

json_t *records_json(Reading *reading)
{
    const Counts *counts = &reading->counts;
    const Layout *layout = &counts->layout;
    g_autoptr(Tally) tally = tally_new(layout);
    tally_add_counts(tally, counts);
    json_t *functions = json_array();
    for (uint32_t f = 0; f < layout->function_count; f++)
        json_array_append_new(functions, function_json(reading, tally, &layout->functions[f]));
    if (layout_is_module(layout))
        name_targets(layout, functions);
    const VersionText version = layout_is_module(layout)
                                    ? compiler_name(layout->dialect, layout->version)
                                    : version_text(layout->version);
    json_t *own = layout->own_record_count ? range_json(tally, layout_own_records(layout)) : NULL;
    return json_pack("{ss so so so so so* so}", "version", version.text, "stamp",
                     json_count(counts->stamp), "checksum", json_count(layout->checksum), "runs",
                     json_count(counts->runs), "sum_max", json_count(counts->sum_max), "records",
                     own, "functions", functions);
}

static void print_site(const char *kind, const json_t *site)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "  %-*s total %" PRIu64 "%s", KIND_WIDTH, kind,
                    json_count_at(site, "total"), json_flag_at(site, "lossy") ? " (lossy)" : "");
    const json_t *values = json_object_get(site, "values");
    for (size_t i = 0; i < json_array_size(values); i++) {
        const json_t *pair = json_array_get(values, i);
        g_string_append(line, i ? ", " : ": ");
        if (json_text_at(pair, "function"))
            g_string_append(line, json_text_at(pair, "function"));
        else
            g_string_append_printf(line, "%" JSON_INTEGER_FORMAT,
                                   json_integer_value(json_object_get(pair, "value")));
        g_string_append_printf(line, " x%" PRIu64, json_count_at(pair, "count"));
    }
    print_line("%s", line->str);
}

static void print_figures(const char *kind, const json_t *item)
{
    printf("  %-*s", KIND_WIDTH, kind);
    const char *separator = "";
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)item, name, value) {
        printf("%s %s %" PRIu64, separator, name, json_count_at(item, name));
        separator = ",";
    }
    putchar('\n');
}

static bool holds_bits(const char *name)
{
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        if (g_str_equal(kinds[kind].name, name))
            return kinds[kind].rule == RULE_OR;
    return false;
}

static void print_record(const char *kind, const json_t *counters)
{
    const bool bits = holds_bits(kind);
    int column = 0;
    for (size_t i = 0; i < json_array_size(counters); i++) {
        const json_t *counter = json_array_get(counters, i);
        if (json_is_object(counter)) {
            (json_object_get(counter, "values") ? print_site : print_figures)(i ? "" : kind,
                                                                              counter);
            continue;
        }
        if (column == 0)
            column = printf("  %-*s", KIND_WIDTH, i ? "" : kind);
        column += printf(bits ? " %#" PRIx64 : " %" PRIu64, (uint64_t)json_integer_value(counter));
        if (column >= LINE_WIDTH - 12 || i + 1 == json_array_size(counters)) {
            putchar('\n');
            column = 0;
        }
    }
}

static void print_records_of(const json_t *owner)
{
    const char *kind;
    json_t *counters;
    json_object_foreach (json_object_get(owner, "records"), kind, counters)
        print_record(kind, counters);
}

static void print_function(const json_t *function)
{
    putchar('\n');
    if (json_flag_at(function, "placeholder")) {
        puts("a function without a profile");
        return;
    }
    if (json_text_at(function, "source"))
        print_line("%s at %s:%" PRIu64 ", %" PRIu64 " call%s", json_text_at(function, "function"),
                   json_text_at(function, "source"), json_count_at(function, "line"),
                   json_count_at(function, "calls"), plural(json_count_at(function, "calls")));
    else if (function_json_has_name(function) && !json_text_at(function, "hash"))
        print_line("%s", json_text_at(function, "function"));
    if (json_text_at(function, "hash"))
        print_line("%s, hash %s", json_text_at(function, "function"),
                   json_text_at(function, "hash"));
    else
        print_line("ident %" PRIu64 ", line checksum 0x%08" PRIx64 ", cfg checksum 0x%08" PRIx64,
                   json_count_at(function, "ident"), json_count_at(function, "line_checksum"),
                   json_count_at(function, "cfg_checksum"));
    print_records_of(function);
}

void records_print(const json_t *records)
{
    putchar('\n');
    print_line("version %s, stamp 0x%08" PRIx64 ", checksum 0x%08" PRIx64 ", runs %" PRIu64
               ", sum_max %" PRIu64,
               json_text_at(records, "version"), json_count_at(records, "stamp"),
               json_count_at(records, "checksum"), json_count_at(records, "runs"),
               json_count_at(records, "sum_max"));
    print_records_of(records);
    const json_t *functions = json_object_get(records, "functions");
    for (size_t i = 0; i < json_array_size(functions); i++)
        print_function(json_array_get(functions, i));
}
