#include "tools/report/formats.h"

// Takes `json`.
static void put_json(GString *out, const char *before, json_t *json)
{
    g_autoptr(json_t) value = json;
    g_autofree char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    put_text(out, before);
    put_text(out, text);
}

static json_t *shares_json(const Shares *shares)
{
    static const char *const names[POINT_KINDS] = {"functions", "lines", "branches", "conditions"};
    json_t *json = json_object();
    for (PointKind kind = 0; kind < POINT_KINDS; kind++)
        json_object_set_new(json, names[kind],
                            json_pack("{so so}", "hit", json_count(shares->of[kind].hit), "found",
                                      json_count(shares->of[kind].found)));
    return json;
}

static json_t *lines_json(const GArray *lines)
{
    json_t *json = json_array();
    for (guint i = 0; lines && i < lines->len; i++)
        json_array_append_new(json, json_count(g_array_index(lines, uint32_t, i)));
    return json;
}

static void put_flag(GString *out, const char *before, bool flag)
{
    put_text(out, before);
    put_text(out, flag ? "true" : "false");
}

static void put_function(GString *out, const Source *source, uint32_t index)
{
    const CoveredFunction *function = &source->covered.functions[index];
    g_autofree char *name = source_function_name(source, index);
    put_json(out, "{\"name\": ", json_text(name));
    put_json(out, ", \"symbol\": ", json_text(function->symbol));
    put_number(out, ", \"lineno\": ", source->covered.points[index].line);
    put_number(out, ", \"last_line\": ", function->last_line);
    put_number(out, ", \"instances\": ", function->instances);
    put_number(out, ", \"execution_count\": ", source->covered.points[index].count);
    put_text(out, "}");
}

static void put_line(GString *out, const CoveredFile *file, const Point *line)
{
    put_number(out, "{\"line_number\": ", line->line);
    put_number(out, ", \"count\": ", line->count);
    put_text(out, ", \"branches\": [");
    const PointRange branches = covered_file_on_line(file, POINT_BRANCH, line->line);
    for (uint32_t i = branches.first; i < branches.end; i++) {
        put_number(out,
                   i == branches.first ? "{\"count\": " : ", {\"count\": ", file->points[i].count);
        put_flag(out, ", \"fallthrough\": ", file->points[i].falls_through);
        put_flag(out, ", \"throw\": ", file->points[i].for_exception);
        put_text(out, "}");
    }
    const PointRange terms = covered_file_on_line(file, POINT_CONDITION, line->line);
    for (uint32_t i = terms.first; i + 1 < terms.end; i += 2) {
        put_text(out, i == terms.first ? "], \"conditions\": [" : ", ");
        put_flag(out, "{\"true\": ", file->points[i].count != 0);
        put_flag(out, ", \"false\": ", file->points[i + 1].count != 0);
        put_text(out, "}");
    }
    put_text(out, "], \"gcovr/noncode\": false, \"gcovr/excluded\": false}");
}

static void put_source(uint32_t index, GString *out, const void *context)
{
    const Coverage *coverage = context;
    const Source *source = coverage->sources->pdata[index];
    const CoveredFile *file = &source->covered;
    put_json(out, index ? ",\n{\"file\": " : "\n{\"file\": ", json_text(source->name));
    put_json(out, ", \"totals\": ", shares_json(&source->shares));
    if (coverage->has_baseline) {
        put_json(out, ",\n \"gained\": ", lines_json(source->gained));
        put_json(out, ", \"lost\": ", lines_json(source->lost));
    }
    put_text(out, ",\n \"functions\": [");
    for (uint32_t f = 0; f < file->first[POINT_FUNCTION + 1]; f++) {
        put_text(out, f ? ",\n  " : "\n  ");
        put_function(out, source, f);
    }
    put_text(out, "],\n \"lines\": [");
    FOR_EACH_POINT (line, file, POINT_LINE) {
        put_text(out, line > file->points + file->first[POINT_LINE] ? ",\n  " : "\n  ");
        put_line(out, file, line);
    }
    put_text(out, "]}");
}

void json_report_write(const Coverage *coverage, Sink *sink)
{
    g_autoptr(GString) out = g_string_new("{\"gcovr/format_version\": \"0.3\"");
    put_json(out, ",\n\"root\": ", json_text(coverage->root));
    put_json(out, ",\n\"totals\": ", shares_json(&coverage->shares));
    if (coverage->has_baseline)
        put_json(out, ",\n\"baseline_totals\": ", shares_json(&coverage->baseline_shares));
    put_json(out, ",\n\"doubts\": ", json_incref(coverage->doubts));
    put_text(out, ",\n\"files\": [");
    sink_write(sink, out);
    sink_write_parts(sink, coverage->sources->len, put_source, coverage);
    put_text(out, "]}\n");
    sink_write(sink, out);
}
