// Notes, and the coverage that is made of them. The file also serves as a source with markers.
#include "merge/coverage/exclusions.h"
#include "merge/coverage/flow.h"
#include "merge/coverage/moved_lines.h"
#include "merge/coverage/object_points.h"
#include "tests/fuzz/support.h"

enum { FILES = 2, SOURCES_TRIED = 4 };

void fuzz_start(void)
{
    fuzz_each_sample("*/*/*.gcno", fuzz_seed);
}

// The file's own bytes serve as counters. It goes as far as they do.
static Tally *make_up_tally(const Notes *notes, Span input, Layout *layout)
{
    *layout = (Layout){notes->dialect, .functions = g_new(Function, notes->functions->len),
                       .records = g_new(Record, notes->functions->len)};
    g_auto(Flow) flow = {0};
    for (guint f = 0; f < notes->functions->len; f++) {
        const NotesFunction *named = &g_array_index(notes->functions, NotesFunction, f);
        if (!flow_build(&flow, notes, named) ||
            flow.graph.counter_count > input.size / sizeof(uint64_t))
            continue;
        layout->functions[layout->function_count++] = (Function){
            named->key, named->line_checksum, named->cfg_checksum, layout->record_count, 1};
        layout->records[layout->record_count++] = (Record){KIND_ARCS, flow.graph.counter_count};
    }
    Tally *tally = tally_new(layout);
    for (uint32_t r = 0; r < layout->record_count; r++)
        for (uint32_t i = 0; i < layout->records[r].size; i++)
            tally_block(tally, r).counters[i] = payload_counter(input.data, i) & COUNT_MAX;
    return tally;
}

static void cover(const Notes *notes, const Tally *tally, Span input, bool as_listed)
{
    g_autofree uint32_t *files = g_new(uint32_t, notes->sources->len);
    for (guint s = 0; s < notes->sources->len; s++)
        files[s] = s < SOURCES_TRIED ? s % FILES : NO_FILE;
    const NotesFunction *damaged = NULL;
    g_autoptr(ObjectPoints) points =
        object_points_new(notes, (PointChoice){files, FILES, as_listed, as_listed}, &damaged);
    if (!points)
        return;
    object_points_count(points, tally, NULL);
    object_points_count_label(points, tally, 0);
    CoveredFile pieces[FILES] = {object_points_take(points, 0), object_points_take(points, 1)};
    g_auto(CoveredFile) file = covered_file_merge(pieces, FILES, as_listed ? NULL : g_strdup);
    exclusions_apply(&file, input);
    exclusions_drop_cleanup(&file, input);
    g_free(moved_lines_find(&file, NULL, &file, NULL));

    // The one label ran all that ran.
    Hits hits = file.run_count ? hits_of(file.runs) : (Hits){0};
    for (uint32_t i = 0; i < file.first[POINT_KINDS]; i++)
        g_assert(!file.points[i].count ||
                 (hits_next(&hits) && hits.point == i && hits.count == file.points[i].count));
    g_assert(!hits_next(&hits));
}

static const char *lengthen(const char *path, void *context)
{
    (void)path, (void)context;
    return "/a/path/of/another/length.c";
}

static void rename_paths(const Notes *notes, Span file)
{
    g_autoptr(GBytes) renamed =
        notes->dialect->format->notes->rename_paths(notes, file, lengthen, NULL);
    g_auto(Notes) again = {0};
    g_assert(!notes_parse(&again, span_of_bytes(renamed)).kind &&
             again.functions->len == notes->functions->len);
}

void fuzz_one(Span input)
{
    g_auto(Notes) notes = {0};
    if (notes_parse(&notes, input).kind)
        return;
    rename_paths(&notes, input);
    Layout layout;
    Tally *tally = make_up_tally(&notes, input, &layout);
    cover(&notes, tally, input, false);
    cover(&notes, tally, input, true);
    tally_free(tally);
    g_free(layout.functions);
    g_free(layout.records);
}
