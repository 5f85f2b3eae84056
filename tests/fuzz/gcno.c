// Notes, with the flow graph and the lines of each function.
#include "merge/coverage/lines.h"
#include "tests/fuzz/support.h"

enum { SOURCES_TRIED = 4 };

void fuzz_start(void)
{
    fuzz_each_sample("*/*/*.gcno", fuzz_seed);
}

static void count_line(const Notes *notes, const NotesFunction *function, const Flow *flow,
                       const char *source, uint32_t line)
{
    LineBlocks *blocks = line_blocks_find(notes, function, source, line);
    if (!blocks)
        return;
    LineCount count = {0};
    line_blocks_ran(blocks, flow);
    line_count_add(&count, blocks, flow, line_is_counted_apart(notes, function, blocks, line));
    line_count_total(&count);
    line_blocks_free(blocks);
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
    g_auto(Flow) flow = {0};
    for (guint f = 0; f < notes.functions->len; f++) {
        const NotesFunction *function = &g_array_index(notes.functions, NotesFunction, f);
        // The file's own bytes serve as counters.
        if (!flow_build(&flow, &notes, function) ||
            flow.graph.counter_count > input.size / sizeof(uint64_t) ||
            !flow_solve(&flow, (ArcCounters){input.data, flow.graph.counter_count}))
            continue;
        flow_calls(&flow);
        flow_is_negative(&flow);
        for (guint s = 0; s < MIN(notes.sources->len, SOURCES_TRIED); s++) {
            count_line(&notes, function, &flow, notes.sources->pdata[s], ANY_LINE);
            count_line(&notes, function, &flow, notes.sources->pdata[s], function->line + 2);
        }
    }
}
