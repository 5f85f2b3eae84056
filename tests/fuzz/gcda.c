// A dump: whatever is accepted can be merged, and gives a file that is accepted in turn.
#include "merge/counts/packing.h"
#include "merge/formats/gcov/write.h"
#include "merge/formats/gmon/gmon.h"
#include "tests/fuzz/support.h"

// Sites gain their fixed slots, and a file its summary.
enum { GROWTH_MAX = 2, ADDED_MAX = 64 };

void fuzz_start(void)
{
    fuzz_each_sample("*/*/run-a.gcda", fuzz_seed);
}

void fuzz_one(Span input)
{
    if (is_gmon(input))
        return;
    size_t cursor = 0;
    dump_is_complete((Span){input.data, input.size / 2}, &cursor);
    const bool complete = dump_is_complete(input, &cursor);
    g_auto(Dump) dump = {0};
    const Fault fault = dump_parse(&dump, input);
    if (fault.kind) {
        g_free(fault_describe(fault));
        return;
    }
    g_assert(complete);

    g_autoptr(Tally) tally = tally_new(&dump.layout);
    tally_add_dump(tally, &dump);
    tally_add_dump(tally, &dump);
    g_autoptr(GBytes) image = image_write(tally, dump.stamp);
    g_assert(g_bytes_get_size(image) <= GROWTH_MAX * input.size + ADDED_MAX);
    g_auto(Dump) again = {0};
    g_assert(!dump_parse(&again, span_of_bytes(image)).kind);
    g_assert(layout_matches(&dump.layout, &again.layout));

    g_autoptr(GByteArray) packed = g_byte_array_new();
    tally_pack(tally, packed);
    g_autoptr(Tally) unpacked = tally_new(&dump.layout);
    g_assert(tally_add_packed(unpacked, span_of(packed), 1));
    g_autoptr(GBytes) same = image_write(unpacked, dump.stamp);
    g_assert(g_bytes_equal(image, same));
}
