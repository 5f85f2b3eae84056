// A raw or indexed file of LLVM: each module that is accepted can be added up, and keeps its counts
// in a file of its own and in an index.
#include "merge/formats/modules.h"
#include "merge/counts/compare.h"
#include "tests/fuzz/support.h"

void fuzz_start(void)
{
    fuzz_each_sample("llvm/*/run1.profraw", fuzz_seed);
    fuzz_each_sample("llvm/odd/*.profraw", fuzz_seed);
    fuzz_each_sample("llvm/*/merged.profdata", fuzz_seed);
}

static void check_module(const Counts *counts, void *context)
{
    (void)context;
    g_assert(format_can_hold(&counts->layout));
    g_auto(GStrv) names = module_function_names(&counts->layout);
    g_assert(g_strv_length(names) == counts->layout.function_count);
    g_autoptr(Tally) tally = tally_new(&counts->layout);
    tally_add_counts(tally, counts);

    g_autoptr(GBytes) image = format_write(tally, counts->stamp);
    g_auto(Counts) again = {0};
    g_assert(!format_parse(&again, span_of_bytes(image)).kind);
    if (!module_came_from_index(&counts->layout))
        g_assert(layout_matches(&counts->layout, &again.layout) && again.stamp == counts->stamp &&
                 again.arcs == counts->arcs);

    g_autoptr(GBytes) index = modules_write_index((IndexPart[]){{tally}, {tally}}, 2);
    g_assert(!format_parse(&again, span_of_bytes(index)).kind);
    g_assert(again.arcs <= count_times(counts->arcs, 2));
}

static GBytes *sample;

static void keep_sample(Span content)
{
    sample = g_bytes_new(content.data, content.size);
}

// A parser reuses the layout that it has just read, which must make no difference.
static void check_after_sample(Span input)
{
    if (!sample)
        fuzz_each_sample("llvm/clang19-pgo/run1.profraw", keep_sample);
    g_auto(Counts) fresh = {0};
    g_auto(Counts) used = {0};
    g_assert(!format_parse(&used, span_of_bytes(sample)).kind);
    const ParseErrorKind kind = format_parse(&fresh, input).kind;
    g_assert(format_parse(&used, input).kind == kind);
    g_assert(kind || counts_are_identical(&fresh, &used));
}

void fuzz_one(Span input)
{
    if (modules_recognise(input))
        check_after_sample(input);
    g_auto(Counts) scratch = {0};
    for (int is_continuous = 0; is_continuous < 2; is_continuous++)
        modules_each(input, &scratch,
                     &(ModuleVisitor){.take = check_module, .is_continuous = is_continuous});
}
