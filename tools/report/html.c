#include "tools/report/html.h"

#include "fs/base/system.h"
#include "tools/cli/parallel.h"
#include "tools/report/html_data.h"
#include "tools/report/html_directory.h"

#include <inttypes.h>

static const uint8_t page_template[] = {
#include "tools/report/html/page.inc"
};
static const uint8_t style[] = {
#include "tools/report/html/style.inc"
};
static const uint8_t script[] = {
#include "tools/report/html/script.inc"
};

// Making a file costs more than filling it, so small sources share one. A browser loads a bundle of
// this size in a few milliseconds.
enum { BUNDLE_BYTES = 400000, BYTES_PER_LINE = 40 };

typedef struct {
    uint32_t first, end; // of the sources
    PartLink texts, counts;
    GByteArray *sets;
} Bundle;

typedef struct {
    const Coverage *coverage;
    HtmlDirectory *directory;
    GArray *bundles;
} Job;

static uint64_t guess_size(const CoveredFile *file)
{
    const uint32_t end = file->first[POINT_LINE + 1];
    uint64_t size = BYTES_PER_LINE * (uint64_t)(end ? file->points[end - 1].line : 1);
    for (uint32_t i = 0; i < file->run_count; i++)
        size += file->runs[i].size;
    return size;
}

static GArray *plan_bundles(const GPtrArray *sources)
{
    GArray *bundles = g_array_new(false, false, sizeof(Bundle));
    Bundle bundle = {0};
    for (uint64_t size = 0; bundle.end < sources->len;) {
        const Source *source = sources->pdata[bundle.end++];
        size += guess_size(&source->covered);
        if (size >= BUNDLE_BYTES || bundle.end == sources->len) {
            g_array_append_val(bundles, bundle);
            bundle.first = bundle.end;
            size = 0;
        }
    }
    return bundles;
}

// As a script that hands the bytes to the page.
static PartLink add_data(HtmlDirectory *directory, const GByteArray *data)
{
    static const char head[] = "receiveData(\"";
    static const char tail[] = "\");\n";
    g_autofree char *text = g_malloc(sizeof head + ((size_t)data->len / 3 + 2) * 4 + sizeof tail);
    char *end = stpcpy(text, head);
    int state = 0;
    int saved = 0;
    if (data->len)
        end += g_base64_encode_step(data->data, data->len, false, end, &state, &saved);
    end += g_base64_encode_close(false, end, &state, &saved);
    end = stpcpy(end, tail);
    return html_directory_add(directory, (Span){(uint8_t *)text, (size_t)(end - text)}, ".js");
}

static void write_bundle(uint32_t index, uint32_t worker G_GNUC_UNUSED, void *context)
{
    const Job *job = context;
    Bundle *bundle = &g_array_index(job->bundles, Bundle, index);
    g_autoptr(GByteArray) texts = g_byte_array_new();
    g_autoptr(GByteArray) counts = g_byte_array_new();
    bundle->sets = g_byte_array_new();
    for (uint32_t i = bundle->first; i < bundle->end; i++)
        html_put_source(&(SourceData){texts, counts, bundle->sets}, job->coverage,
                        job->coverage->sources->pdata[i]);
    bundle->texts = add_data(job->directory, texts);
    if (html_has_labels(job->coverage))
        bundle->counts = add_data(job->directory, counts);
}

static PartLink write_data(const Coverage *coverage, HtmlDirectory *directory)
{
    g_autoptr(GArray) bundles = plan_bundles(coverage->sources);
    parallel_each("Writing pages", bundles->len, write_bundle,
                  &(Job){coverage, directory, bundles});

    g_autoptr(GByteArray) overview = g_byte_array_new();
    g_autoptr(GByteArray) sets = g_byte_array_new();
    html_put_overview(overview, coverage);
    wire_put(overview, bundles->len);
    for (uint32_t i = 0; i < bundles->len; i++) {
        const Bundle *bundle = &g_array_index(bundles, Bundle, i);
        wire_put(overview, bundle->end - bundle->first);
        wire_put_span(overview, span_of_text(bundle->texts.text));
        wire_put_span(overview, span_of_text(bundle->counts.text));
        wire_put_raw(sets, bundle->sets->data, bundle->sets->len);
        g_byte_array_unref(bundle->sets);
    }
    const PartLink link = html_has_labels(coverage) ? add_data(directory, sets) : (PartLink){""};
    wire_put_span(overview, span_of_text(link.text));
    return add_data(directory, overview);
}

int html_write(const Coverage *coverage, const char *path)
{
    g_auto(HtmlDirectory) directory = {0};
    TRY(html_directory_open(&directory, path));
    const PartLink data = write_data(coverage, &directory);
    const PartLink look = html_directory_add(&directory, (Span){style, sizeof style}, ".css");
    const PartLink code = html_directory_add(&directory, (Span){script, sizeof script}, ".js");
    const Share lines = coverage->shares.of[POINT_LINE];
    g_autofree char *total =
        coverage->is_sampled
            ? g_strdup_printf("%.2f seconds were sampled", coverage->seconds)
            : g_strdup_printf("%" PRIu64 " of %" PRIu64 " lines ran", lines.hit, lines.found);

    g_autoptr(GString) page = g_string_new_len((const char *)page_template, sizeof page_template);
    g_string_replace(page, "@DATA@", data.text, 1);
    g_string_replace(page, "@STYLE@", look.text, 1);
    g_string_replace(page, "@SCRIPT@", code.text, 1);
    g_string_replace(page, "@TOTAL@", total, 1);
    return html_directory_finish(&directory, span_of_text(page->str));
}
