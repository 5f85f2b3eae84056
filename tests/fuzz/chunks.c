// The description of an object and its counters, as any process of a command may have sent them.
#include "merge/counts/chunks.h"
#include "merge/formats/format.h"
#include "tests/fuzz/support.h"

// A few bytes can describe millions of counters, and the file of old versions has them all.
enum { FILE_SIZE_MAX = 1 << 20 };

static void put_description(GByteArray *out, const Counts *counts)
{
    const Layout *layout = &counts->layout;
    uint32_t in_use = 0;
    for (uint32_t r = 0; r < layout->record_count; r++)
        in_use |= 1U << layout->records[r].kind;
    const uint32_t head[] = {layout->dialect->stamp_is_a_hash,
                             layout->version,
                             counts->stamp,
                             layout->checksum,
                             in_use,
                             layout->function_count};
    for (size_t i = 0; i < G_N_ELEMENTS(head); i++)
        wire_put(out, head[i]);
    for (uint32_t i = 0; i < layout->function_count; i++) {
        const Function *function = &layout->functions[i];
        wire_put(out, function->key);
        wire_put(out, function->line_checksum);
        wire_put(out, function->cfg_checksum);
        for (uint32_t r = 0; r < function->record_count; r++)
            wire_put(out, layout->records[function->first_record + r].size);
    }
}

static void seed_with_dump(Span dump)
{
    g_auto(Counts) counts = {0};
    g_assert(!format_parse(&counts, dump).kind);
    g_autoptr(GByteArray) description = g_byte_array_new();
    g_autoptr(GByteArray) seed = g_byte_array_new();
    put_description(description, &counts);
    wire_put_span(seed, span_of(description));
    for (uint32_t r = 0, last = 0;
         (r = counts_next_payload(&counts, r)) < counts.layout.record_count; last = r++) {
        const uint64_t count = payload_length(&counts.layout, counts.layout.records[r],
                                              counts.payloads[r], COUNTERS_MAX);
        wire_put(seed, r - last + 1);
        wire_put(seed, 0);
        wire_put(seed, count << 2 | 3);
        wire_put_raw(seed, counts.payloads[r], count * sizeof(uint64_t));
    }
    wire_put(seed, 0);
    fuzz_seed(span_of(seed));
}

void fuzz_start(void)
{
    fuzz_each_sample("gcc1[0-6]/profile-generate/run-a.gcda", seed_with_dump);
    fuzz_each_sample("clang19/coverage/run-a.gcda", seed_with_dump);
}

// What passes the check must add, and give a file that parses.
void fuzz_one(Span input)
{
    Wire in = wire_open(input);
    g_auto(Counts) zeros = {0};
    if (!format_of_name("x.gcda")->parse_description(&zeros, wire_get_span(&in)))
        return;
    const Span chunks = chunks_of_one_dump(&zeros.layout, &in);
    if (in.failed || counts_size(&zeros) > FILE_SIZE_MAX)
        return;
    g_autoptr(Tally) tally = tally_new(&zeros.layout);
    g_assert(tally_add_chunks(tally, chunks));
    g_autoptr(GBytes) file = format_write(tally, zeros.stamp);
    g_auto(Counts) parsed = {0};
    g_assert(!format_parse(&parsed, span_of_bytes(file)).kind);
    g_assert(layout_matches(&parsed.layout, &zeros.layout) && parsed.arcs == tally->totals.arcs);
}
