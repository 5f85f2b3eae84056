#include "tools/report/formats.h"

static void put_escaped(GString *out, const char *text)
{
    g_autofree char *shown = printable(text);
    g_autoptr(GString) valid = g_string_new(shown);
    // XML has no way to write these two.
    g_string_replace(valid, "\xef\xbf\xbe", "\\xef\\xbf\\xbe", 0);
    g_string_replace(valid, "\xef\xbf\xbf", "\\xef\\xbf\\xbf", 0);
    g_autofree char *escaped = g_markup_escape_text(valid->str, -1);
    put_text(out, escaped);
}

// It is rounded down, so that only full coverage gives 1.
static void put_rate(GString *out, const char *name, Share share)
{
    const unsigned parts = share.found ? (unsigned)(10000 * share.hit / share.found) : 10000;
    g_string_append_printf(out, " %s=\"%u.%04u\"", name, parts / 10000, parts % 10000);
}

static void put_rates(GString *out, const Shares *shares)
{
    put_rate(out, "line-rate", shares->of[POINT_LINE]);
    put_rate(out, "branch-rate", shares->of[POINT_BRANCH]);
    put_text(out, " complexity=\"0\"");
}

static Shares shares_between(const CoveredFile *file, uint32_t first, uint32_t last)
{
    Shares shares = {0};
    for (PointKind kind = POINT_LINE; kind <= POINT_BRANCH; kind++)
        shares.of[kind] =
            covered_file_share_in(file, (PointRange){covered_file_on_line(file, kind, first).first,
                                                     covered_file_on_line(file, kind, last).end});
    return shares;
}

static void put_method(GString *out, const Source *source, uint32_t index)
{
    const CoveredFile *file = &source->covered;
    const Shares shares =
        shares_between(file, file->points[index].line, file->functions[index].last_line);
    g_autofree char *name = source_function_name(source, index);
    put_text(out, "<method name=\"");
    put_escaped(out, name);
    put_text(out, "\" signature=\"\"");
    put_rates(out, &shares);
    put_number(out, "><lines><line number=\"", file->points[index].line);
    put_number(out, "\" hits=\"", file->points[index].count);
    put_text(out, "\" branch=\"false\"/></lines></method>\n");
}

static void put_line(GString *out, const CoveredFile *file, const Point *line)
{
    const Share branches =
        covered_file_share_in(file, covered_file_on_line(file, POINT_BRANCH, line->line));
    put_number(out, "<line number=\"", line->line);
    put_number(out, "\" hits=\"", line->count);
    if (!branches.found) {
        put_text(out, "\" branch=\"false\"/>\n");
        return;
    }
    put_number(out, "\" branch=\"true\" condition-coverage=\"",
               100 * branches.hit / branches.found);
    put_number(out, "% (", branches.hit);
    put_number(out, "/", branches.found);
    put_text(out, ")\"/>\n");
}

static size_t directory_length(const Source *source)
{
    return (size_t)(last_component(source->name) - source->name);
}

static int compare_directories(const Source *a, const Source *b)
{
    const int order = memcmp(a->name, b->name, MIN(directory_length(a), directory_length(b)));
    return order ? order : COMPARE(directory_length(a), directory_length(b));
}

static int by_directory(gconstpointer a, gconstpointer b)
{
    return compare_directories(*(Source *const *)a, *(Source *const *)b);
}

static bool shares_package(const GPtrArray *sources, guint index, const Source *source)
{
    return index < sources->len && compare_directories(sources->pdata[index], source) == 0;
}

static void start_package(GString *out, const GPtrArray *sources, guint first)
{
    const Source *source = sources->pdata[first];
    Shares shares = {0};
    for (guint i = first; shares_package(sources, i, source); i++)
        shares_add(&shares, &((const Source *)sources->pdata[i])->shares);
    g_autofree char *directory = g_path_get_dirname(source->name);
    put_text(out, "<package name=\"");
    put_escaped(out, g_strdelimit(directory, "/", '.'));
    put_text(out, "\"");
    put_rates(out, &shares);
    put_text(out, ">\n<classes>\n");
}

static void put_class(uint32_t index, GString *out, const void *context)
{
    const GPtrArray *sources = context;
    const Source *source = sources->pdata[index];
    if (index == 0 || !shares_package(sources, index - 1, source))
        start_package(out, sources, index);
    put_text(out, "<class name=\"");
    put_escaped(out, last_component(source->name));
    put_text(out, "\" filename=\"");
    put_escaped(out, source->name);
    put_text(out, "\"");
    put_rates(out, &source->shares);
    put_text(out, ">\n<methods>\n");
    for (uint32_t f = 0; f < source->covered.first[POINT_FUNCTION + 1]; f++)
        put_method(out, source, f);
    put_text(out, "</methods>\n<lines>\n");
    FOR_EACH_POINT (line, &source->covered, POINT_LINE)
        put_line(out, &source->covered, line);
    put_text(out, "</lines>\n</class>\n");
    if (!shares_package(sources, index + 1, source))
        put_text(out, "</classes>\n</package>\n");
}

void cobertura_write(const Coverage *coverage, Sink *sink)
{
    const Share *shares = coverage->shares.of;
    g_autoptr(GString) out = g_string_new("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<coverage");
    put_rates(out, &coverage->shares);
    put_number(out, " lines-covered=\"", shares[POINT_LINE].hit);
    put_number(out, "\" lines-valid=\"", shares[POINT_LINE].found);
    put_number(out, "\" branches-covered=\"", shares[POINT_BRANCH].hit);
    put_number(out, "\" branches-valid=\"", shares[POINT_BRANCH].found);
    put_text(out, "\" version=\"gcdafs\" timestamp=\"0\">\n<sources><source>");
    put_escaped(out, coverage->root);
    put_text(out, "</source></sources>\n<packages>\n");
    sink_write(sink, out);

    g_autoptr(GPtrArray) sources = g_ptr_array_new();
    FOR_EACH (Source, source, coverage->sources)
        if (source->covered.first[POINT_KINDS])
            g_ptr_array_add(sources, source);
    g_ptr_array_sort(sources, by_directory);
    sink_write_parts(sink, sources->len, put_class, sources);
    put_text(out, "</packages>\n</coverage>\n");
    sink_write(sink, out);
}
