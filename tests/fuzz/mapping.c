// The sections of a coverage mapping, one after another with their sizes: what is accepted gives
// points in order, whatever the counters are.
#include "merge/coverage/mapped_points.h"
#include "merge/coverage/module_keys.h"
#include "tests/fuzz/support.h"

enum { LINES_COUNTED = 1 << 16, COUNTERS = 8 };

void fuzz_start(void)
{
    fuzz_each_sample("mappings/*.sections", fuzz_seed);
}

static void check_points(Mapping *mapping)
{
    g_autoptr(GPtrArray) mappings = g_ptr_array_new();
    g_ptr_array_add(mappings, mapping);
    g_autoptr(MappedPoints) points = mapped_points_new(mappings, NULL, NULL);
    for (uint32_t source = 0; source < mapped_points_source_count(points); source++)
        mapped_points_plan(points, source);
    g_autoptr(GByteArray) counters = g_byte_array_new();
    for (guint f = 0; f < mapping->functions->len; f++) {
        const MappedFunction *mapped = mapped_function_at(mapping, f);
        Function function = {mapped->key, (uint32_t)(mapped->hash >> 32), (uint32_t)mapped->hash, 0,
                             2};
        const Layout layout = {.version = f % 2 ? 9 : 10,
                               .function_count = 1,
                               .record_count = 2,
                               .functions = &function,
                               .records =
                                   (Record[]){{KIND_ARCS, COUNTERS}, {KIND_CONDITIONS, COUNTERS}}};
        g_autoptr(Tally) tally = tally_new(&layout);
        for (uint32_t i = 0; i < COUNTERS; i++) {
            tally_block(tally, 0).counters[i] = mapped->hash >> (8 * i + 1);
            tally_block(tally, 1).counters[i] = (uint8_t)(mapped->hash >> 8 * i);
        }
        const KeyedList keys = module_keys(&layout);
        const KeyedList links = mapped_points_link(points, &layout, &keys, NULL);
        mapped_counters_add(counters, &links, tally);
        g_free(links.items);
        g_free(keys.items);
    }
    mapped_points_count(points, span_of(counters));
    mapped_points_count_label(points, span_of(counters), 0);
    g_autoptr(GArray) sources = mapped_points_take(points);
    for (guint s = 0; s < sources->len; s++) {
        g_auto(CoveredFile) file =
            covered_file_merge(&g_array_index(sources, MappedSource, s).covered, 1, NULL);
        for (uint32_t r = 0; r < file.run_count; r++)
            for (Hits hits = hits_of(&file.runs[r]); hits_next(&hits);)
                g_assert(file.points[hits.point].count == hits.count);
    }
}

void fuzz_one(Span input)
{
    Wire in = wire_open(input);
    Span sections[MAPPING_SECTIONS];
    for (MappingSection section = 0; section < MAPPING_SECTIONS; section++)
        sections[section] = wire_get_span(&in);
    g_autoptr(Mapping) mapping = NULL;
    if (!mapping_parse(sections, &mapping).kind && mapping->lines < LINES_COUNTED)
        check_points(mapping);
}
