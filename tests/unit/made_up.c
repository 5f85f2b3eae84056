#include "tests/unit/made_up.h"

static void put(GByteArray *image, const uint32_t *words, size_t size)
{
    wire_put_raw(image, words, size);
}
#define PUT(image, ...) put(image, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}))
#define HALVES(counter) (uint32_t)(counter), (uint32_t)((counter) >> 32)

Counts made_up(MadeObject object)
{
    static GSList *images;
    GByteArray *image = g_byte_array_new();
    PUT(image, 0x67636461, 0x4232322a, object.stamp, 0); // "gcda", "B22*"
    PUT(image, 0xa1000000, 8, object.runs, object.sum_max);
    for (const MadeFunction *function = object.functions; function->key; function++) {
        PUT(image, 0x01000000, 12, function->key, 1, function->cfg_checksum);
        PUT(image, 0x01a10000, 16, HALVES(function->arcs[0]), HALVES(function->arcs[1]));
        if (function->calls)
            PUT(image, 0x01a90000, 32, HALVES(function->calls), 1, 0, HALVES(function->target),
                HALVES(function->calls));
    }
    PUT(image, 0);
    images = g_slist_prepend(images, g_byte_array_free_to_bytes(image));
    return parsed(images->data);
}

void assert_arcs(const Counts *counts, uint32_t function, uint64_t first, uint64_t second)
{
    const ArcCounters arcs = counts_arcs(counts, &counts->layout.functions[function]);
    assert_int_equal(arcs.count, 2);
    assert_int_equal(payload_counter(arcs.counters, 0), first);
    assert_int_equal(payload_counter(arcs.counters, 1), second);
}
