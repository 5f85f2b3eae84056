#include "merge/base/keyed.h"
#include "tools/report/formats.h"

// Points are taken in rising order, so that a label's hits can be read alongside.
typedef struct {
    const CoveredFile *file;
    bool of_label;
    Hits hits;
    bool has_hit;
} CountReader;

static CountReader counts_of(const CoveredFile *file, const LabelRun *run)
{
    CountReader reader = {file, run != NULL};
    if (run) {
        reader.hits = hits_of(run);
        reader.has_hit = hits_next(&reader.hits);
    }
    return reader;
}

static inline uint64_t count_at(CountReader *reader, uint32_t point)
{
    if (!reader->of_label)
        return reader->file->points[point].count;
    while (reader->has_hit && reader->hits.point < point)
        reader->has_hit = hits_next(&reader->hits);
    return reader->has_hit && reader->hits.point == point ? reader->hits.count : 0;
}

static void put_printable(GString *out, const char *text)
{
    const char *at = text;
    while (g_ascii_isprint(*at))
        at++;
    g_autofree char *escaped = *at ? printable(text) : NULL;
    put_text(out, escaped ? escaped : text);
}

static void put_share(GString *out, const char *found, const char *hit, Share share)
{
    put_number(out, found, share.found);
    put_number(out, hit, share.hit);
    put_text(out, "\n");
}

// Functions go by their symbols, since lcov 1 ends a name at its first comma.
static void put_functions(GString *out, CountReader *counts)
{
    const CoveredFile *file = counts->file;
    Share share = {0, file->first[POINT_FUNCTION + 1]};
    for (uint32_t f = 0; f < share.found; f++) {
        put_number(out, "FN:", file->points[f].line);
        put_text(out, ",");
        put_printable(out, file->functions[f].symbol);
        put_text(out, "\n");
    }
    for (uint32_t f = 0; f < share.found; f++) {
        const uint64_t calls = count_at(counts, f);
        share.hit += calls != 0;
        put_number(out, "FNDA:", calls);
        put_text(out, ",");
        put_printable(out, file->functions[f].symbol);
        put_text(out, "\n");
    }
    put_share(out, "FNF:", "\nFNH:", share);
}

static void put_lines(GString *out, CountReader *counts)
{
    const CoveredFile *file = counts->file;
    Share share = {0};
    for (uint32_t i = file->first[POINT_LINE]; i < file->first[POINT_LINE + 1];
         i++, share.found++) {
        const uint64_t count = count_at(counts, i);
        share.hit += count != 0;
        put_number(out, "DA:", file->points[i].line);
        put_number(out, ",", count);
        put_text(out, "\n");
    }
    put_share(out, "LF:", "\nLH:", share);
}

// A branch on a line that never ran has a dash.
static void put_branches(GString *out, CountReader *counts, CountReader *lines)
{
    const CoveredFile *file = counts->file;
    const Point *points = file->points;
    Share share = {0};
    uint32_t line = file->first[POINT_LINE];
    uint32_t number = 0;
    for (uint32_t i = file->first[POINT_BRANCH]; i < file->first[POINT_BRANCH + 1];
         i++, share.found++) {
        number = share.found && points[i - 1].line == points[i].line ? number + 1 : 0;
        while (line < file->first[POINT_LINE + 1] && points[line].line < points[i].line)
            line++;
        const uint64_t count = count_at(counts, i);
        share.hit += count != 0;
        put_number(out, "BRDA:", points[i].line);
        put_number(out, ",0,", number);
        if (count || count_at(lines, line))
            put_number(out, ",", count);
        else
            put_text(out, ",-");
        put_text(out, "\n");
    }
    if (share.found)
        put_share(out, "BRF:", "\nBRH:", share);
}

// `run` is NULL for the counts of all labels.
static void put_record(GString *out, const char *test, const Source *source, const LabelRun *run)
{
    put_text(out, "TN:");
    put_text(out, test);
    put_text(out, "\nSF:");
    put_printable(out, source->name);
    put_text(out, "\n");
    CountReader counts = counts_of(&source->covered, run);
    put_functions(out, &counts);
    CountReader lines = counts;
    put_lines(out, &counts);
    put_branches(out, &counts, &lines);
    put_text(out, "end_of_record\n");
}

static void put_source(uint32_t index, GString *out, const void *context)
{
    const Source *source = ((const Coverage *)context)->sources->pdata[index];
    if (source->covered.first[POINT_KINDS])
        put_record(out, "", source, NULL);
}

void tracefile_write(const Coverage *coverage, Sink *sink)
{
    sink_write_parts(sink, coverage->sources->len, put_source, coverage);
}

// lcov takes only letters, digits and underscores, and would add up names that then are equal.
static GPtrArray *name_tests(const GPtrArray *labels)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) uses =
        g_hash_table_new(g_str_hash, g_str_equal); // a name -> its last suffix
    FOR_EACH (const char, label, labels) {
        char *name = g_strcanon(g_strdup(label), G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS, '_');
        g_ptr_array_add(names, name);
        if (g_str_equal(name, label))
            g_hash_table_insert(uses, (char *)label, GUINT_TO_POINTER(1));
    }
    for (guint i = 0; i < names->len; i++) {
        if (g_str_equal(names->pdata[i], labels->pdata[i]))
            continue;
        g_autofree char *plain = g_strdup(names->pdata[i]);
        void *first = NULL;
        void *last = NULL;
        if (g_hash_table_lookup_extended(uses, plain, &first, &last)) {
            guint suffix = GPOINTER_TO_UINT(last);
            while (g_hash_table_contains(uses, names->pdata[i])) {
                g_free(names->pdata[i]);
                names->pdata[i] = g_strdup_printf("%s_%u", plain, ++suffix);
            }
            g_hash_table_insert(uses, first, GUINT_TO_POINTER(suffix));
        }
        g_hash_table_insert(uses, names->pdata[i], GUINT_TO_POINTER(1));
    }
    return names;
}

typedef struct {
    const Coverage *coverage;
    const GPtrArray *tests;
    const Keyed *records; // by label, with a source as owner and one of its runs as value
} Sections;

static void put_section(uint32_t index, GString *out, const void *context)
{
    const Sections *sections = context;
    const Keyed record = sections->records[index];
    const Source *source = sections->coverage->sources->pdata[record.owner];
    if (record.key < sections->tests->len)
        put_record(out, sections->tests->pdata[record.key], source,
                   &source->covered.runs[record.value]);
    else
        put_source(record.owner, out, sections->coverage);
}

void tracefile_write_by_label(const Coverage *coverage, Sink *sink)
{
    KeyedList records = {0};
    for (guint s = 0; s < coverage->sources->len; s++) {
        const CoveredFile *file = &((const Source *)coverage->sources->pdata[s])->covered;
        for (uint32_t r = 0; r < file->run_count; r++)
            keyed_add(&records, (Keyed){file->runs[r].label, s, r});
        if (file->run_count == 0)
            keyed_add(&records, (Keyed){coverage->labels->len, s});
    }
    keyed_sort(records.items, records.count);
    g_autoptr(GPtrArray) tests = name_tests(coverage->labels);
    sink_write_parts(sink, records.count, put_section, &(Sections){coverage, tests, records.items});
    g_free(records.items);
}
