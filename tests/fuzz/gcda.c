// A dump: whatever is accepted can be merged, and gives a file that is accepted in turn.
#include "merge/counts/packing.h"
#include "merge/formats/format.h"
#include "merge/formats/gmon/gmon.h"
#include "tests/fuzz/support.h"

// Sites gain their fixed slots, and a file its summary, which may have a bucket for each counter.
enum { GROWTH_MAX = 4, ADDED_MAX = 128 };

// These are close enough to GCC 7 for the fuzzer to find the rest.
static void seed_with_older_gccs(Span sample)
{
    static const char versions[][4] = {"*704", "*804", "*904", "*405"};
    g_autofree uint8_t *older = g_memdup2(sample.data, sample.size);
    for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
        memcpy(older + FORMAT_MAGIC_SIZE, versions[i], sizeof versions[i]);
        fuzz_seed((Span){older, sample.size});
    }
}

void fuzz_start(void)
{
    fuzz_each_sample("*/*/run-a.gcda", fuzz_seed);
    fuzz_each_sample("gcc7/*/run-a.gcda", seed_with_older_gccs);
}

void fuzz_one(Span input)
{
    if (input.size >= FORMAT_MAGIC_SIZE && gmon_format.recognise(input))
        return;
    size_t cursor = 0;
    format_is_complete((Span){input.data, input.size / 2}, &cursor);
    const bool complete = format_is_complete(input, &cursor);
    g_auto(Counts) dump = {0};
    const ParseError error = format_parse(&dump, input);
    if (error.kind) {
        g_free(parse_error_describe(error));
        return;
    }
    g_assert(complete || dump.runs == 0); // Only a file without a summary needs no end mark.

    g_autoptr(Tally) tally = tally_new(&dump.layout);
    tally_add_counts(tally, &dump);
    tally_add_counts(tally, &dump);
    g_autoptr(GBytes) image = format_write(tally, dump.stamp);
    g_assert(g_bytes_get_size(image) <= GROWTH_MAX * input.size + ADDED_MAX);
    g_auto(Counts) again = {0};
    g_assert(!format_parse(&again, span_of_bytes(image)).kind);
    g_assert(layout_matches(&dump.layout, &again.layout));

    g_autoptr(GByteArray) packed = g_byte_array_new();
    tally_pack(tally, packed);
    g_autoptr(Tally) unpacked = tally_new(&dump.layout);
    g_assert(tally_add_packed(unpacked, span_of(packed), 1));
    g_autoptr(GBytes) same = format_write(unpacked, dump.stamp);
    g_assert(g_bytes_equal(image, same));

    tally_add(unpacked, tally, 3);
    tally_make_reproducible(unpacked);
    g_autoptr(GBytes) weighted = format_write(unpacked, dump.stamp);
    g_assert(!format_parse(&again, span_of_bytes(weighted)).kind);
}
