// A gmon.out file: whatever is accepted can be merged, and gives a file with twice its calls.
#include "merge/formats/gmon/gmon.h"
#include "merge/base/wire.h"
#include "tests/fuzz/support.h"

// A histogram of two bins over the addresses 0 to 8, and one arc, as a 64-bit program writes them.
void fuzz_start(void)
{
    g_autoptr(GByteArray) seed = g_byte_array_new();
    wire_put_raw(seed, GMON_MAGIC, strlen(GMON_MAGIC));
    wire_put_raw(seed, (const uint32_t[]){1, 0, 0, 0}, 4 * sizeof(uint32_t));
    wire_put(seed, 0);
    wire_put_raw(seed, (const uint64_t[]){0, 8}, 2 * sizeof(uint64_t));
    wire_put_raw(seed, (const uint32_t[]){2, 100}, 2 * sizeof(uint32_t));
    wire_put_raw(seed, "seconds\0\0\0\0\0\0\0\0s", 16);
    wire_put_raw(seed, (const uint16_t[]){40000, 1}, 2 * sizeof(uint16_t));
    wire_put(seed, 1);
    wire_put_raw(seed, (const uint64_t[]){2, 4}, 2 * sizeof(uint64_t));
    wire_put_raw(seed, &(const uint32_t){3000000000}, sizeof(uint32_t));
    g_auto(Counts) dump = {0};
    g_assert(!format_parse(&dump, span_of(seed)).kind);
    fuzz_seed(span_of(seed));
}

void fuzz_one(Span input)
{
    g_auto(Counts) dump = {0};
    if (format_parse_file(&dump, "gmon.out", input).kind)
        return;
    g_autoptr(Tally) tally = tally_new(&dump.layout);
    tally_add_counts(tally, &dump);
    tally_add_counts(tally, &dump);
    g_autoptr(GBytes) image = format_write(tally, 0);
    g_auto(Counts) again = {0};
    g_assert(!format_parse(&again, span_of_bytes(image)).kind);
    g_assert(layout_matches(&dump.layout, &again.layout));
    g_assert(again.arcs == 2 * dump.arcs);
}
